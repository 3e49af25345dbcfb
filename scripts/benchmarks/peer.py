"""Proctor beside Inspect AI and the bare Engine API. Run it through scripts/bench."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import engine
from harness import (
    Measured,
    ProcessTable,
    Proctor,
    family,
    family_mb,
    measure,
    median_of,
    processes,
)

ROUNDS = 3
# This is long enough for either harness to start its tenth container before its first one ends.
HOLD_SECONDS = 20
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


@dataclass
class Load:
    tasks: int = 1
    commands: int = 1
    at_once: int = 1
    # Each command sleeps for this long, or with 0 is `true`.
    seconds: int = 0
    watch: Callable[[int], None] | None = None


Work = Callable[[Load], Measured]


def inspect_in(folder: Path) -> Work:
    shutil.copy(Path(__file__).with_name("inspect_task.py"), folder)
    (folder / "compose.yaml").write_text(json.dumps(COMPOSE))
    inspect = Path(os.environ["PROCTOR_TOOLS"]) / "inspect/bin/inspect"

    def work(load: Load) -> Measured:
        shutil.rmtree(folder / "logs", ignore_errors=True)
        arguments = [
            f"-Tsamples={load.tasks}",
            f"-Tcount={load.commands}",
            f"-Tseconds={load.seconds}",
            f"-Tcompose={folder}/compose.yaml",
        ]
        limits = [f"--max-samples={load.at_once}", f"--max-sandboxes={load.at_once}"]
        flags = ["--model=mockllm/model", "--display=plain", *arguments, *limits]
        measured = measure([inspect, "eval", "inspect_task.py", *flags], folder, load.watch)
        if "accuracy  1.000" not in measured.stdout:
            raise SystemExit(f"Inspect did not finish:\n{measured.stdout}")
        return measured

    return work


def proctor_in(proctor: Proctor) -> Work:
    def work(load: Load) -> Measured:
        if not load.commands:
            return proctor.run("--level", "easy", "--limit", load.tasks)
        command = f"sleep {load.seconds}" if load.seconds else "true"
        steps = [{"repeat": load.commands, "steps": [{"exec": command}]}]
        flags = ["--repeats", load.tasks, "--jobs", load.at_once]
        measured = proctor.puppet(steps, *flags, watch=load.watch)
        results = [event["result"] for event in proctor.events() if event["event"] == "reply"]
        if [result["ok"]["output"]["exit_code"] for result in results] != [0] * load.commands:
            raise SystemExit("a command failed")
        return measured

    return work


def one_more(seconds: Callable[[int], float], more: int) -> float:
    """What each unit adds, beyond the first."""
    return (
        median_of(ROUNDS, lambda: seconds(1 + more)) - median_of(ROUNDS, lambda: seconds(1))
    ) / more


def engine_processes(table: ProcessTable) -> set[int]:
    """The daemons, their helpers, and all that runs in containers."""
    names = ("dockerd", "containerd", "fuse-overlayfs")
    return family(table, {pid for pid, (_, name, _) in table.items() if name.startswith(names)})


def peak_memory(work: Work, seconds: int) -> tuple[float, float]:
    """Of the harness with its child processes, and what the engine grew by. It prints where."""
    tables, own = [processes()], [0.0]

    def watch(pid: int) -> None:
        tables.append(processes())
        own.append(family_mb(tables[-1], {pid}))

    def by_name(table: ProcessTable) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for pid in engine_processes(table):
            sizes[table[pid][1]] += round(1000 * table[pid][2])
        return sizes

    work(Load(tasks=10, at_once=10, seconds=seconds, watch=watch))
    peak = max(tables, key=lambda table: by_name(table).total())
    containers = sum(name == "containerd-shim" for _, name, _ in peak.values())
    growth = by_name(peak) - by_name(tables[0])
    parts = ", ".join(f"{name} {kb / 1000:.0f}" for name, kb in growth.most_common(6))
    print(
        f"  With commands of {seconds} s the engine grew by {growth.total() / 1000:.0f} MB, "
        f"with {containers} containers at that moment: {parts}"
    )
    return max(own), growth.total() / 1000


def figures(name: str, work: Work, commands: int, tasks: int) -> list[float]:
    print(name)
    work(Load())
    peak_memory(work, 0)
    memory = peak_memory(work, HOLD_SECONDS)
    return [
        1000 * one_more(lambda count: work(Load(commands=count)).seconds, commands),
        1000 * one_more(lambda count: work(Load(tasks=count)).seconds, tasks),
        1000 * median_of(3 * ROUNDS, lambda: work(Load(commands=0)).seconds),
        *memory,
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = figures(
            "Proctor", proctor_in(Proctor(sys.argv[1], Path(folder))), commands=3000, tasks=20
        )
        floor = [
            1000 * median_of(ROUNDS, lambda: engine.command_seconds(3000)),
            1000 * median_of(ROUNDS, lambda: engine.container_seconds(20)),
        ]
        theirs = figures("Inspect", inspect_in(Path(folder)), commands=50, tasks=5)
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
