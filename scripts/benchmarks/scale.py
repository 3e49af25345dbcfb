"""Proctor under load. Usage: scale.py PROCTOR_BINARY [NAME]..."""

import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import engine
from harness import Measured, PeakMemory, Proctor, measure, median_of, medians_in_turns

COMPLETION = json.dumps(
    {
        "model": "slow",
        "choices": [
            {"message": {"role": "assistant", "content": "Go on."}, "finish_reason": "stop"}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 3},
    }
).encode()


def start_slow_model() -> str:
    """An OpenAI-style server on loopback that answers each request after a second."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := re.search(
                rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")
            ):
                await reader.readexactly(int(length[1]))
                await asyncio.sleep(1)
                writer.write(head % len(COMPLETION) + COMPLETION)
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0, backlog=2000))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


def conversations(proctor: Proctor) -> str:
    model = [
        "--model",
        "openai/slow",
        "--base-url",
        start_slow_model(),
        "--model-concurrency",
        1000,
    ]
    peak = PeakMemory()
    run = proctor.puppet([{"converse": 20}], "--repeats", 1000, "--jobs", 1000, *model, watch=peak)
    calls = sum(attempt["model_calls"] for attempt in json.loads(run.stdout)["attempts"])
    return (
        f"1,000 attempts at once, {calls} model calls of 1 s: {run.seconds:.1f} s, {peak.mb:.0f} MB"
    )


def easy_run(proctor: Proctor) -> str:
    seconds = median_of(21, lambda: proctor.run("--level", "easy", "--limit", 1).seconds)
    return f"One easy task, from start to result: {1000 * seconds:.0f} ms"


def containers(proctor: Proctor) -> str:
    before, peak = engine.containers(), PeakMemory()
    run = proctor.puppet([{"exec": "true"}], "--repeats", 270, "--jobs", 64, watch=peak)
    workspaces = list((proctor.folder / "cache/attempts").iterdir())
    return (
        f"270 attempts with containers, 64 at once: {run.seconds:.0f} s, no fault, {peak.mb:.0f} MB; "
        f"{len(engine.containers() - before)} containers and {len(workspaces)} workspaces left"
    )


def one_container(proctor: Proctor) -> str:
    """On the machine's own engine, which `peer` may have to replace."""
    commands = [{"repeat": 3000, "steps": [{"exec": "true"}]}]
    one = median_of(5, lambda: proctor.puppet([{"exec": "true"}]).seconds)
    command = (median_of(3, lambda: proctor.puppet(commands).seconds) - one) / 2999
    many = median_of(
        3, lambda: proctor.puppet([{"exec": "true"}], "--repeats", 21, "--jobs", 1).seconds
    )
    floor = median_of(3, lambda: engine.container_seconds(20))
    return (
        f"One command: {1000 * command:.2f} ms. One attempt with one command: {1000 * one:.0f} ms as a whole process, "
        f"{1000 * (many - one) / 20:.0f} ms for each more; a bare container: {1000 * floor:.0f} ms"
    )


def staging(proctor: Proctor) -> str:
    data, contents = proctor.capsule / "data", os.urandom(100_000)
    for number in range(20_000):
        (data / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (data / str(number // 100) / str(number)).write_bytes(contents)
    peak = PeakMemory()

    def stage() -> float:
        os.sync()
        began = time.time()
        proctor.puppet([], watch=peak)
        return datetime.fromisoformat(proctor.events()[0]["time"]).timestamp() - began

    def copy() -> float:
        os.sync()
        seconds = measure(["cp", "-a", proctor.capsule, "copy"], proctor.folder).seconds
        shutil.rmtree(proctor.folder / "copy")
        return seconds

    staged, copied = medians_in_turns(5, stage, copy)
    shutil.rmtree(data)
    return (
        f"Staging 2 GB in 20,000 files: {staged:.2f} s from the start of the process, cp -a {copied:.2f} s; "
        f"{peak.mb:.0f} MB"
    )


def growth(proctor: Proctor) -> str:
    works: dict[str, tuple[int, Callable[[int], Measured]]] = {
        "attempts": (300, lambda n: proctor.puppet([{"read": "task.txt"}], "--repeats", n)),
        "steps": (9000, lambda n: proctor.puppet([{"repeat": n, "steps": [{"read": "task.txt"}]}])),
        "MB of output": (200, lambda n: proctor.puppet([{"exec": f"yes | head -c {n}MB"}])),
    }

    def compare(name: str, count: int, work: Callable[[int], Measured]) -> str:
        few, many = medians_in_turns(
            3, lambda: work(count).seconds, lambda: work(10 * count).seconds
        )
        return f"{count} {name}: {few:.2f} s; ten times as many: {many:.2f} s, {many / few:.1f} times as long"

    return "\n".join(compare(name, *work) for name, work in works.items())


def replay(proctor: Proctor) -> str:
    run = proctor.run()
    seconds = median_of(
        5, lambda: measure([proctor.binary, "replay", proctor.last_run], proctor.folder).seconds
    )
    return f"The demo's 18 attempts: {run.seconds:.1f} s; their replay: {seconds:.3f} s"


def main() -> None:
    benchmarks = [easy_run, one_container, conversations, containers, staging, growth, replay]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PROCTOR_CACHE"] = f"{folder}/cache"
        proctor = Proctor(sys.argv[1], Path(folder))
        for benchmark in benchmarks:
            if benchmark.__name__ in sys.argv[2:] or not sys.argv[2:]:
                print(benchmark(proctor), flush=True)


if __name__ == "__main__":
    main()
