"""Run these with `pytest`. They need no build, no container and no model."""

import agent
from proctor import Task
from proctor.model import ToolResult
from proctor.testing import FakeHost, call

TASK = Task(prompt="Report the accuracy.", questions=["Accuracy?"])
FILES = {"capsule/results/output": "accuracy 0.93"}


def test_it_runs_commands_and_submits() -> None:
    replies = [call("bash", command="cat /results/output"), call("submit", answers=[0.93])]
    commands = {"cat /results/output": "accuracy 0.93"}
    with FakeHost(files=FILES, commands=commands, replies=replies) as host:
        agent.run(TASK)

    seen = host.requests[-1].messages[-1]
    assert isinstance(seen, ToolResult)
    assert seen.content == "accuracy 0.93"
    assert host.report == {"Accuracy?": 0.93}


def test_without_a_model_it_still_reports() -> None:
    with FakeHost(files=FILES) as host:
        agent.run(TASK)

    assert host.logs[0] == "capsule holds: results"
    assert host.report == {"Accuracy?": "unknown"}
