"""Proctor beside Inspect AI and the bare Engine API. Run it through scripts/bench."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import engine
from harness import Measured, Proctor, family_mb, measure, median_of, processes

ROUNDS = 3
COMPOSE = {
    "services": {
        "default": {
            "image": "proctor-sandbox",
            "x-local": True,
            "command": "tail -f /dev/null",
            "network_mode": "none",
            # Without this, each container takes a second longer to stop.
            "stop_grace_period": "0s",
        }
    }
}
Watch = Callable[[int], None]
Work = Callable[[int, int, int, Watch | None], Measured]


def inspect_in(folder: Path) -> Work:
    shutil.copy(Path(__file__).with_name("inspect_task.py"), folder)
    (folder / "compose.yaml").write_text(json.dumps(COMPOSE))
    inspect = Path(os.environ["PROCTOR_TOOLS"]) / "inspect/bin/inspect"

    def work(tasks: int, commands: int, at_once: int, watch: Watch | None) -> Measured:
        shutil.rmtree(folder / "logs", ignore_errors=True)
        arguments = [
            f"-Tsamples={tasks}",
            f"-Tcount={commands}",
            f"-Tcompose={folder}/compose.yaml",
        ]
        limits = [f"--max-samples={at_once}", f"--max-sandboxes={at_once}"]
        flags = ["--model=mockllm/model", "--display=plain", *arguments, *limits]
        measured = measure([inspect, "eval", "inspect_task.py", *flags], folder, watch)
        if "accuracy  1.000" not in measured.stdout:
            raise SystemExit(f"Inspect did not finish:\n{measured.stdout}")
        return measured

    return work


def proctor_in(proctor: Proctor) -> Work:
    def work(tasks: int, commands: int, at_once: int, watch: Watch | None) -> Measured:
        if not commands:
            return proctor.run("--level", "easy", "--limit", tasks)
        steps = [{"repeat": commands, "steps": [{"exec": "true"}]}]
        measured = proctor.puppet(steps, "--repeats", tasks, "--jobs", at_once, watch=watch)
        results = [event["result"] for event in proctor.events() if event["event"] == "reply"]
        if [result["ok"]["output"]["exit_code"] for result in results] != [0] * commands:
            raise SystemExit("a command failed")
        return measured

    return work


def one_more(seconds: Callable[[int], float], more: int) -> float:
    """What each unit adds, beyond the first."""
    return (
        median_of(ROUNDS, lambda: seconds(1 + more)) - median_of(ROUNDS, lambda: seconds(1))
    ) / more


def engine_mb(table: dict[int, tuple[int, str, float]]) -> float:
    """The daemons, their helpers, and all that runs in containers."""
    names = ("dockerd", "containerd", "fuse-overlayfs")
    return family_mb(table, {pid for pid, (_, name, _) in table.items() if name.startswith(names)})


def peak_memory(work: Work) -> tuple[float, float]:
    """Of the harness with its child processes, and what the engine grew by."""
    idle = engine_mb(processes())
    own, engines = [0.0], [idle]

    def watch(pid: int) -> None:
        table = processes()
        own.append(family_mb(table, {pid}))
        engines.append(engine_mb(table))

    work(10, 1, 10, watch)
    return max(own), max(engines) - idle


def figures(work: Work, commands: int, tasks: int) -> list[float]:
    work(1, 1, 1, None)
    memory = [peak_memory(work) for _ in range(ROUNDS)]
    return [
        1000 * one_more(lambda count: work(1, count, 1, None).seconds, commands),
        1000 * one_more(lambda count: work(count, 1, 1, None).seconds, tasks),
        1000 * median_of(3 * ROUNDS, lambda: work(1, 0, 1, None).seconds),
        *sorted(memory)[ROUNDS // 2],
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = figures(proctor_in(Proctor(sys.argv[1], Path(folder))), commands=3000, tasks=20)
        floor = [
            1000 * median_of(ROUNDS, lambda: engine.command_seconds(3000)),
            1000 * median_of(ROUNDS, lambda: engine.container_seconds(20)),
        ]
        theirs = figures(inspect_in(Path(folder)), commands=50, tasks=5)
    names = [
        "One shell command, ms",
        "One more task with a container, ms",
        "Start to result, no container, ms",
        "Peak memory with 10 tasks, MB",
        "The engine's share on top, MB",
    ]
    print(f"Engine {engine.call('GET', '/version')['Version']}")
    print(f"{'':36}{'Proctor':>10}{'Inspect':>10}{'Ratio':>8}{'Floor':>10}")
    for row, (name, proctor, inspect) in enumerate(zip(names, ours, theirs, strict=False)):
        bare = f"{floor[row]:10.2f}" if row < len(floor) else ""
        print(f"{name:36}{proctor:10.2f}{inspect:10.2f}{inspect / proctor:8.1f}{bare}")


if __name__ == "__main__":
    main()
