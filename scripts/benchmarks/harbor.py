"""Proctor beside Harbor, on the same tasks, engine and image. Run it through scripts/bench."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import engine
from harness import Proctor, measure, median_of

TASKS = Path(__file__).resolve().parents[2] / "tasks/harbor"
ROUNDS = 3
MORE_TASKS = 5
# By default Harbor makes a network for each task, and waits ten seconds for its container to stop.
TUNED = {"services": {"main": {"network_mode": "none", "stop_grace_period": "0s"}}}

Rewards = list[tuple[str, dict[str, float]]]
# It takes the tasks, whether to run their solutions, and the repeats. It also gives the seconds.
Work = Callable[[Path, bool, int], tuple[Rewards, float]]


def proctor_in(proctor: Proctor) -> Work:
    def work(tasks: Path, solves: bool, repeats: int) -> tuple[Rewards, float]:
        agent = ["oracle"] if solves else ["script", "--agent-option", "commands=:"]
        flags = ["--network", "none", "--repeats", repeats, "--jobs", 1]
        measured = proctor.run("--tasks", tasks, "--agent", *agent, *flags)
        attempts = json.loads(measured.stdout)["attempts"]
        return [(one["capsule"], one["rewards"]) for one in attempts], measured.seconds

    return work


def harbor_in(folder: Path, *flags: object) -> Work:
    harbor = Path(os.environ["PROCTOR_TOOLS"]) / "harbor-whole/bin/harbor"

    def work(tasks: Path, solves: bool, repeats: int) -> tuple[Rewards, float]:
        jobs = Path(tempfile.mkdtemp(dir=folder))
        agent = ["--agent", "oracle" if solves else "nop", "--n-attempts", repeats]
        where = ["--path", tasks, "--jobs-dir", jobs, "--n-concurrent", 1]
        measured = measure([harbor, "run", "--yes", "--quiet", *agent, *where, *flags], folder)
        trials = [json.loads(path.read_text()) for path in jobs.glob("*/*/result.json")]
        if errors := [trial["exception_info"] for trial in trials if trial["exception_info"]]:
            raise SystemExit(f"Harbor did not finish: {errors[0]}")
        rewards = [
            (trial["task_name"].split("/")[-1], trial["verifier_result"]["rewards"])
            for trial in trials
        ]
        return rewards, measured.seconds

    return work


def compare_rewards(ours: Work, theirs: Work) -> None:
    for solves in [True, False]:
        found, expected = (dict(work(TASKS, solves, 1)[0]) for work in [ours, theirs])
        if found != expected or not found:
            raise SystemExit(f"Proctor gave {found}, and Harbor {expected}")
        print(f"Both give {'the solutions' if solves else 'an idle agent'} {found}")


def write_small_task(folder: Path) -> Path:
    """Neither harness builds an image for it, and its own work takes no time."""
    for name, text in {
        "task.toml": '[environment]\ndocker_image = "proctor-sandbox"\ncpus = 1\n',
        "instruction.md": "Make /tmp/done.\n",
        "solution/solve.sh": "#!/bin/bash\ntouch /tmp/done\n",
        "tests/test.sh": "#!/bin/bash\n[[ -f /tmp/done ]] && echo 1 >/logs/verifier/reward.txt\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "environment").mkdir()
    return folder


def one_more(work: Work, task: Path) -> float:
    def seconds(repeats: int) -> float:
        rewards, taken = work(task, True, repeats)
        if rewards != [(task.name, {"reward": 1})] * repeats:
            raise SystemExit(f"not every attempt passed: {rewards}")
        return taken

    many = median_of(ROUNDS, lambda: seconds(1 + MORE_TASKS))
    return (many - median_of(ROUNDS, lambda: seconds(1))) / MORE_TASKS


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tuned.yaml").write_text(json.dumps(TUNED))
        proctor = proctor_in(Proctor(sys.argv[1], folder))
        tuned = harbor_in(folder, "--extra-docker-compose", folder / "tuned.yaml")
        print(f"Engine {engine.call('GET', '/version')['Version']}")
        compare_rewards(proctor, tuned)
        task = write_small_task(folder / "small")
        ours = one_more(proctor, task)
        print(f"{'One more task':32}{'ms':>8}{'Ratio':>8}")
        print(f"{'Proctor, sealed':32}{1000 * ours:8.0f}")
        for label, work in [("Harbor, tuned", tuned), ("Harbor, as it comes", harbor_in(folder))]:
            theirs = one_more(work, task)
            print(f"{label:32}{1000 * theirs:8.0f}{theirs / ours:8.1f}")


if __name__ == "__main__":
    main()
