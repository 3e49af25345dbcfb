#!/usr/bin/env python3
"""Loads the ranking page of a board with 1,000 submissions, while evaluations run.

It starts a server of its own on loopback, and needs `wrk`. It needs no Docker and no model.
"""

import argparse
import http.client
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

AGENT = Path(__file__).resolve().parents[2] / "plugins/built/rules.wasm"
PATIENCE_SECONDS = 900
SETTINGS = """
uploads_per_hour = 1_000_000

[boards.ranked]
tasks = "sample"
levels = ["easy"]
quotas = { submissions_per_day = 1_000_000, unfinished = 1_000_000 }
"""
# Unscored submissions to keep in hand. Each that ends changes the page, which is then made again.
BACKLOG = 20
MILLISECONDS = {"us": 0.001, "ms": 1.0, "s": 1000.0, "m": 60_000.0}


class Board:
    def __init__(self, address: str, token: str) -> None:
        self.address = address
        self.token = token
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        self.submitted = 0

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        if time.monotonic() > self.deadline:
            sys.exit(f"gave up after {PATIENCE_SECONDS} s")
        connection = http.client.HTTPConnection(self.address, timeout=300)
        headers = {"Authorization": f"Bearer {self.token}"}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        if response.status >= 300:
            sys.exit(f"{path}: {response.status} {answer!r}")
        return answer

    def submit(self) -> None:
        self.submitted += 1
        path = f"/api/v1/boards/ranked/submissions?name=agent-{self.submitted}"
        self.ask(path, AGENT.read_bytes())

    def scored(self) -> int:
        ranking: dict[str, Any] = json.loads(self.ask("/api/v1/boards/ranked/ranking"))
        return int(ranking["total"])


@contextmanager
def serve(proctor: Path) -> Iterator[Board]:
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        Path(folder, "boards.toml").write_text(SETTINGS)
        command = [str(proctor), "serve", "--data", f"{folder}/data"]
        token = subprocess.check_output([*command, "token", "issue", "load"], stderr=log, text=True)
        command += ["--config", f"{folder}/boards.toml", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
            try:
                assert server.stdout
                address = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())
                if not address:
                    sys.exit(Path(log.name).read_text())
                yield Board(address[0], token.strip())
            finally:
                server.terminate()


def measure(board: Board, seconds: int, connections: int) -> str:
    """Returns what wrk printed. Meanwhile it keeps the queue from running dry."""
    command = ["wrk", "--latency", "--threads=1", f"--connections={connections}"]
    command += [f"--duration={seconds}s", f"http://{board.address}/boards/ranked"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        while wrk.poll() is None:
            for _ in range(BACKLOG - (board.submitted - board.scored())):
                board.submit()
            time.sleep(0.1)
        return wrk.communicate()[0]


def milliseconds(report: str, percentile: int) -> float:
    found = re.search(rf"^ +{percentile}% +([\d.]+)(\w+)", report, re.MULTILINE)
    assert found, report
    return float(found[1]) * MILLISECONDS[found[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proctor", type=Path, metavar="PROCTOR_BINARY")
    parser.add_argument("--submissions", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--connections", type=int, default=16)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    if not shutil.which("wrk"):
        sys.exit("this needs wrk: apt-get install wrk")

    with serve(arguments.proctor.resolve()) as board:
        began = time.monotonic()
        for _ in range(arguments.submissions + BACKLOG):
            board.submit()
        while (before := board.scored()) < arguments.submissions:
            time.sleep(0.1)
        print(f"{before} submissions scored in {time.monotonic() - began:.0f} s")
        report = measure(board, arguments.seconds, arguments.connections)
        during, size = board.scored() - before, len(board.ask("/boards/ranked"))

    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"some requests failed:\n{report}")
    print(f"the page has {size} bytes; {during} more submissions were scored under the load")
    print(f"{float(rate[1]):.0f} requests a second on {arguments.connections} connections")
    median, tail = milliseconds(report, 50), milliseconds(report, 99)
    print(f"median {median:.2f} ms, 99th percentile {tail:.2f} ms")
    if not during:
        sys.exit("no evaluation ended under the load; raise --seconds")


if __name__ == "__main__":
    main()
