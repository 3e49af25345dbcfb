"""Runs commands against the clock, and Proctor on generated task sets."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PUPPET = Path(__file__).resolve().parents[2] / "tests/guests/built/puppet.wasm"
CAPSULE = "capsule-1"
# Each process has its parent, its name, and its proportional share of memory in MB.
ProcessTable = dict[int, tuple[int, str, float]]


@dataclass
class Measured:
    seconds: float
    stdout: str


def measure(
    command: Sequence[object], folder: Path, watch: Callable[[int], None] | None = None
) -> Measured:
    """Runs a command to its end. `watch` is given its process id every 50 ms."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command], cwd=folder, stdout=stdout, stderr=stderr
        )
        while not (ended := os.waitpid(process.pid, os.WNOHANG if watch else 0))[0]:
            if watch:
                watch(process.pid)
                time.sleep(0.05)
        seconds = time.perf_counter() - began
        process.returncode = ended[1]
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{stderr.read()[-2000:]}")
        return Measured(seconds, stdout.read())


def processes() -> ProcessTable:
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            name, rest = (folder / "stat").read_text().split("(", 1)[1].rsplit(")", 1)
            kib = (folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0]
            found[int(folder.name)] = (int(rest.split()[1]), name, int(kib) * 1024 / 1e6)
    return found


def family(table: ProcessTable, heads: set[int]) -> set[int]:
    found = heads & table.keys()
    while children := {pid for pid, (parent, _, _) in table.items() if parent in found} - found:
        found |= children
    return found


def family_mb(table: ProcessTable, heads: set[int]) -> float:
    return sum(table[pid][2] for pid in family(table, heads))


def median_of(count: int, sample: Callable[[], float]) -> float:
    return statistics.median(sample() for _ in range(count))


def medians_in_turns(count: int, *samples: Callable[[], float]) -> list[float]:
    """They take turns, since each leaves the filesystem slower for the next."""
    rounds = [[sample() for sample in samples] for _ in range(count)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


class PeakMemory:
    """A `watch` that keeps the most that a process and its children held together."""

    mb = 0.0

    def __call__(self, pid: int) -> None:
        self.mb = max(self.mb, family_mb(processes(), {pid}))


class Proctor:
    """The binary, in a folder that has a set of one small capsule."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary = Path(binary).resolve()
        self.folder = folder
        self.capsule = folder / "capsules" / CAPSULE
        self.runs = 0
        self.capsule.mkdir(parents=True)
        (self.capsule / "README.md").write_text("A capsule.\n")
        task = {"capsule_id": CAPSULE, "task_prompt": "Run it.", "results": [{"Report it.": 1}]}
        (folder / "tasks.json").write_text(json.dumps([task]))
        self.puppet([])

    @property
    def last_run(self) -> Path:
        return self.folder / f"run-{self.runs}"

    def run(self, *flags: object, watch: Callable[[int], None] | None = None) -> Measured:
        self.runs += 1
        measured = measure(
            [self.binary, "run", "--json", "--out", self.last_run, *flags], self.folder, watch
        )
        scores = json.loads(measured.stdout)
        endings = {attempt["ending"] for attempt in scores["attempts"]}
        if endings != {"finished"} or scores["summary"]["abandoned_tries"]:
            raise SystemExit(
                f"not every attempt finished at its first try: {endings}, {scores['summary']}"
            )
        return measured

    def puppet(
        self, steps: list[Any], *flags: object, watch: Callable[[int], None] | None = None
    ) -> Measured:
        """Runs a real component that makes these calls, at the hard level."""
        agent = ["--agent", PUPPET, "--agent-option", f"steps={json.dumps(steps)}"]
        return self.run("--tasks", "tasks.json", "--level", "hard", *agent, *flags, watch=watch)

    def events(self) -> list[dict[str, Any]]:
        """Of the last run's first attempt."""
        transcript = self.last_run / f"attempts/{CAPSULE}-hard-1/events.jsonl"
        return [json.loads(line) for line in transcript.read_text().splitlines()]
