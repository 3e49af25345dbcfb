import re
from pathlib import Path
from typing import Any

from proctor import Task
from proctor.model import ToolResult
from proctor.testing import FakeHost, call

GUIDE = Path(__file__).parents[4] / "docs/reference/plugins.md"


def test_the_example_in_the_guide_works() -> None:
    [source] = re.findall(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
    example: dict[str, Any] = {}
    exec(source, example)
    files = {"capsule/results/output": "loss 2\naccuracy 0.9\n"}
    with FakeHost(files=files, replies=[call("search", pattern="acc"), "0.9"]) as host:
        example["run"](Task(questions=["Accuracy?"]))
    result = host.requests[-1].messages[-1]
    assert isinstance(result, ToolResult)
    assert result.content == '["accuracy 0.9"]'
    assert host.report == {"Accuracy?": "0.9"}
