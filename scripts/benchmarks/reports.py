#!/usr/bin/env python3
"""Times `proctor report` on 2,700 and 27,000 attempts, and the viewer on 10,000 steps.

Usage: reports.py PROCTOR_BINARY

The runs are copies of one real attempt, made longer and more numerous. It needs chromedriver, and
no Docker engine. The exit status is 1 if a target is missed.
"""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ATTEMPT = "capsule-0000001-easy-1"
STEPS = 10_000
ROUNDS = 5
MOST_RATIO = 12
MOST_SECONDS = 1.0
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(ROUNDS))


def multiply(pattern: Path, run: Path, capsules: int, repeats: int) -> None:
    manifest = json.loads((pattern / "run.json").read_text())
    result = json.loads((pattern / "attempts" / ATTEMPT / "result.json").read_text())
    capsule = manifest["tasks"][0]["capsule"]
    manifest["config"]["repeats"] = repeats
    manifest["tasks"] = []
    for number in range(capsules):
        name = f"capsule-{number:07}"
        for level in ("easy", "medium", "hard"):
            manifest["tasks"].append({"capsule": capsule | {"id": name}, "level": level})
            for repeat in range(1, repeats + 1):
                folder = run / "attempts" / f"{name}-{level}-{repeat}"
                folder.mkdir(parents=True)
                passed = repeat % 10 < number % 10
                own = {"capsule": name, "level": level, "repeat": repeat, "passed": passed}
                (folder / "result.json").write_text(json.dumps(result | own, indent=2))
                (folder / "events.jsonl").touch()
    (run / "run.json").write_text(json.dumps(manifest))


def time_report(proctor: str, pattern: Path, capsules: int, repeats: int) -> float:
    run = pattern.with_name(f"{capsules}-{repeats}")
    multiply(pattern, run, capsules, repeats)
    seconds = median_seconds(lambda: subprocess.check_output([proctor, "report", run]))
    attempts = capsules * 3 * repeats
    print(
        f"report, {attempts:,} attempts ({capsules} capsules, {repeats} repeats): {seconds:.3f} s"
    )
    shutil.rmtree(run)
    return seconds


def turn(number: int) -> list[dict[str, Any]]:
    """Two steps: a model's reply, and the command that it asked for, with 2 kB of output."""
    command = f"python train.py --seed {number}"
    stdout = "".join(
        f"epoch {epoch:3} of run {number:5}: loss 0.{epoch:04}\n" for epoch in range(54)
    )
    call = {"id": f"call-{number}", "name": "shell", "arguments": json.dumps({"command": command})}
    said = {"text": "I will try the next seed.", "tool_calls": [call], "id": f"turn-{number}"}
    told = {"call_id": call["id"], "content": stdout, "figures": [], "is_error": False}
    output = {"exit_code": 0, "stdout": stdout, "stderr": "", "omitted_bytes": 0}
    chat = {"kind": "chat", "messages": [{"start": 0, "end": 2 * number}], "settings": "{}"}
    events: list[dict[str, Any]] = []
    for step, asked, answered in (
        (2 * number + 1, chat, {"turn": said}),
        (2 * number + 2, {"kind": "exec", "command": command}, {"output": output}),
    ):
        events.append({"event": "call", "id": step, "origin": "agent", "call": asked})
        events.append({"event": "reply", "id": step, "clock_ns": 0, "result": {"ok": answered}})
    for message in ({"role": "assistant"} | said, {"role": "tool"} | told):
        events.append({"event": "message", "message": message})
    return events


def lengthen(transcript: Path) -> None:
    start, *_, end = transcript.read_text().splitlines()
    turns = (json.dumps({"ms": n} | event) for n in range(STEPS // 2) for event in turn(n))
    transcript.write_text("\n".join([start, *turns, end, ""]))


@contextmanager
def serving(command: list[str], announcement: str) -> Iterator[str]:
    """Gives the port that the command announces, and ends it and its children afterwards."""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            ports = (re.search(announcement, line) for line in process.stdout or [])
            yield next(found for found in ports if found)[1]
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def post(url: str, body: dict[str, Any]) -> Any:
    with DIRECT.open(url, json.dumps(body).encode()) as response:
        return json.load(response)["value"]


def time_viewer(proctor: str, run: Path, profile: Path) -> float:
    transcript = run / "attempts" / ATTEMPT / "events.jsonl"
    lengthen(transcript)
    with (
        serving([proctor, "view", str(run), "--port", "0"], r":(\d+)/") as port,
        serving(["chromedriver", "--port=0"], r"successfully on port (\d+)") as driver_port,
    ):
        server = f"127.0.0.1:{port}"
        arguments = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            f"--user-data-dir={profile}",
            f"--host-resolver-rules=MAP {server} {server}, MAP * ~NOTFOUND",
        ]
        wanted = {"alwaysMatch": {"goog:chromeOptions": {"args": arguments}}}
        session = f"http://127.0.0.1:{driver_port}/session"
        session += "/" + post(session, {"capabilities": wanted})["sessionId"]

        def show(page: str, text: str) -> None:
            post(f"{session}/url", {"url": f"http://{server}/run-1/{page}"})
            # Only a page that has been laid out has an innerText.
            script = "return document.body.innerText.includes(arguments[0])"
            if not post(f"{session}/execute/sync", {"script": script, "args": [text]}):
                sys.exit(f"{page} does not show {text!r}")

        show("index.html", "capsule-0000001")
        first = median_seconds(lambda: show(f"{ATTEMPT}.html", f"{STEPS:,} steps"))
        last = median_seconds(lambda: show(f"{ATTEMPT}.page-100.html", f"--seed {STEPS // 2 - 1}"))
    size = transcript.stat().st_size / 1e6
    print(f"view, {STEPS:,} steps ({size:.0f} MB): first page {first:.3f} s, last {last:.3f} s")
    return max(first, last)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    proctor = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        pattern = Path(folder, "pattern")
        selection = ["--level", "easy", "--capsule", "capsule-0000001"]
        subprocess.run(
            [proctor, "run", *selection, "--out", pattern], check=True, capture_output=True
        )
        small = time_report(proctor, pattern, 90, 10)
        ratio = max(time_report(proctor, pattern, *size) for size in ((90, 100), (900, 10))) / small
        seconds = time_viewer(proctor, pattern, Path(folder, "profile"))
    print(f"Ten times the attempts take {ratio:.1f} times as long (target: {MOST_RATIO} at most).")
    print(f"A page of {STEPS:,} steps opens in {seconds:.3f} s (target: under {MOST_SECONDS} s).")
    return int(ratio > MOST_RATIO or seconds >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
