from pathlib import PurePosixPath

import pytest

import proctor
from proctor import Conversation, Question, Submission, files, model, shell, vision
from proctor.files import Entry
from proctor.shell import Output
from proctor.testing import FakeHost, Unscripted, call
from proctor.vision import Figure


def test_paths_mean_what_they_do_in_a_run() -> None:
    with FakeHost(files={"capsule/data/a.csv": "é", "task.txt": b"\xff"}):
        for path in ("/data/a.csv", "/workspace/capsule/data/a.csv", "./capsule/x/../data/a.csv"):
            assert files.read_text(PurePosixPath(path)) == "é"
        assert files.read_text("task.txt") == "\ufffd"
        assert files.entries() == [Entry("capsule", "directory", 0), Entry("task.txt", "file", 1)]
        assert list(files.walk()) == ["capsule/data/a.csv", "task.txt"]
        with pytest.raises(proctor.NotFound):
            files.entries("missing")
        with pytest.raises(proctor.Denied):
            files.write("../outside", "")


def test_a_large_file_is_read_in_pieces() -> None:
    contents = bytes(range(251)) * 10_000
    with FakeHost(files={"big": contents}):
        assert files.read_bytes("big") == contents
        assert files.read_bytes("big", offset=7, limit=2_000_000) == contents[7:2_000_007]
        assert files.read_bytes("big", offset=len(contents)) == b""


def test_it_answers_from_its_script_and_keeps_what_was_asked() -> None:
    host = FakeHost(files={"a.png": ""}, commands={"make": Output(exit_code=2)}, sights=["Red."])
    with host:
        assert not shell.run("make").ok
        assert vision.ask("Colour?", "a.png") == "Red."
        proctor.submit({"é": [1]})
        with pytest.raises(proctor.Denied):
            model.ask("Hello")
    assert (host.executed, host.looks) == (["make"], [("Colour?", [Figure("a.png")])])
    assert host.report == {"é": [1]}


def test_an_unforeseen_command_fails_the_test_even_inside_a_tool() -> None:
    with FakeHost(commands={}, replies=[call("run", command="ls")]), pytest.raises(Unscripted):
        Conversation(tools=[shell.run]).run("Go.")


def test_outside_a_host_the_error_says_how_to_get_one() -> None:
    with FakeHost():
        pass
    with pytest.raises(RuntimeError, match="FakeHost"):
        proctor.log("Hello")


@pytest.mark.parametrize("report", [None, "", "[1]", "{", "[" * 100_000], ids=range(5))
def test_a_malformed_report_has_no_answers(report: str | None) -> None:
    assert Submission([Question("?", [1])], report).answers() == {}


def test_a_batch_has_an_outcome_for_each_request() -> None:
    spent = proctor.Exhausted("spent")
    second = model.Request([model.User("Two?")], settings={"model": "small"})
    with FakeHost(replies=["One.", spent]) as host:
        assert model.chat_batch(["One?", second]) == [model.Reply("One."), spent]
    assert host.requests == [model.Request([model.User("One?")]), second]


def test_a_region_is_another_figure() -> None:
    with FakeHost(files={"a.pdf": ""}):
        assert vision.load("a.pdf", page=2, region=(0.5, 0, 1, 1)) == Figure("a.pdf#2@0.5,0,1,1")
