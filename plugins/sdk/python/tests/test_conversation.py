import pytest

from proctor import ContextFull, Conversation, Done, Exhausted, Failed, Invalid, StepLimit, vision
from proctor.model import Message, Reply, System, ToolResult, User
from proctor.testing import FakeHost, call


def repeat(text: str) -> str:
    return text * 100


def stop() -> None:
    raise Done("stopped")


def look() -> str:
    return vision.ask("?")


def results(messages: list[Message]) -> list[str]:
    return [message.content for message in messages if isinstance(message, ToolResult)]


def together(*replies: Reply) -> Reply:
    return Reply(tool_calls=[each for reply in replies for each in reply.tool_calls])


def test_it_runs_tools_until_the_model_stops() -> None:
    first = together(call("repeat", text="a"), call("guess"))
    with FakeHost(replies=[first, "The end."]) as host:
        assert Conversation("Be brief.", [repeat], temperature=0).run("Go.") == "The end."
    request = host.requests[-1]
    assert request.messages[:3] == [System("Be brief."), User("Go."), first]
    assert results(request.messages) == ["a" * 100, "There is no tool guess. Use: repeat."]
    assert request.settings == {"temperature": 0}


def test_it_can_go_on_after_a_tool_has_ended_it() -> None:
    conversation = Conversation(tools=[repeat, stop])
    with FakeHost(replies=[together(call("stop"), call("repeat", text="a")), "More."]) as host:
        assert conversation.run("Go.") == "stopped"
        assert conversation.run("Again.") == "More."
    assert results(host.requests[-1].messages) == ["stopped", "Not run."]


def test_a_spent_budget_reaches_the_author() -> None:
    host = FakeHost(replies=[call("look")], sights=[Exhausted("spent")])
    with host, pytest.raises(Exhausted):
        Conversation(tools=[look]).run("Go.")


def test_a_full_context_loses_the_oldest_results_first() -> None:
    calls = [call("repeat", text=letter) for letter in "abc"]
    with FakeHost(replies=[*calls, ContextFull(), "Fits."]) as host:
        assert Conversation(tools=[repeat]).run("Go.") == "Fits."
    assert results(host.requests[-1].messages) == ["[Dropped to make room.]"] * 2 + ["c" * 100]


def test_it_gives_up_when_nothing_is_left_to_drop() -> None:
    replies = [call("repeat", text="a"), ContextFull(), ContextFull()]
    with FakeHost(replies=replies), pytest.raises(ContextFull):  # type: ignore[arg-type]
        Conversation(tools=[repeat]).run("Go.")


def test_a_users_message_follows_only_a_turn_of_the_models() -> None:
    conversation = Conversation("Be brief.", [stop])
    with FakeHost(replies=[call("stop"), "", "More."]) as host:
        for prompt in ("Go.", "Again.", "And again."):
            conversation.run(prompt)
    roles = [type(message) for message in host.requests[-1].messages]
    assert roles == [System, User, Reply, ToolResult, Reply, User, Reply, User]
    assert Reply("") not in host.requests[-1].messages


@pytest.mark.parametrize(
    ("refusals", "is_told", "max_tokens", "kept"),
    [(1, False, None, 3), (2, True, None, 3), (3, False, 4096, 3), (4, False, None, 1)],
)
def test_an_unknown_refusal_costs_as_little_as_it_can(
    refusals: int, is_told: bool, max_tokens: int | None, kept: int
) -> None:
    script: list[Reply | Invalid | str] = [call("repeat", text=letter) for letter in "abc"]
    with FakeHost(replies=[*script, *[Invalid("no")] * refusals, "Fits."]) as host:
        assert Conversation(tools=[repeat]).run("Go.") == "Fits."
    request = host.requests[-1]
    assert isinstance(request.messages[-1], User) == is_told
    assert request.settings.get("max_tokens") == max_tokens
    assert sum(len(result) == 100 for result in results(request.messages)) == kept


@pytest.mark.parametrize(("error", "requests"), [(Invalid, 10), (Failed, 7)])
def test_a_refusal_that_nothing_cures_is_raised_and_changes_nothing(
    error: type[Invalid | Failed], requests: int
) -> None:
    conversation = Conversation(tools=[repeat])
    first = together(call("repeat", text="a"), call("repeat", text="b"))
    with FakeHost(replies=[first, error("no")]) as host, pytest.raises(error):
        conversation.run("Go.")
    assert len(host.requests) == requests
    assert results(conversation.messages[-2:]) == ["a" * 100, "b" * 100]


def test_a_call_that_the_provider_could_not_parse_is_asked_for_again() -> None:
    garbled = Reply(details={"stop": "malformed-tool-call"})
    with FakeHost(replies=[garbled, "The end."]):
        assert Conversation(tools=[repeat]).run("Go.") == "The end."


def test_steps_are_bounded() -> None:
    with FakeHost(replies=[call("repeat", text="a")] * 9) as host, pytest.raises(StepLimit):
        Conversation(tools=[repeat]).run("Go.", max_steps=3)
    assert len(host.requests) == 3


def test_two_tools_cannot_share_a_name() -> None:
    with pytest.raises(ValueError, match="two tools are named stop"):
        Conversation(tools=[stop, stop])
