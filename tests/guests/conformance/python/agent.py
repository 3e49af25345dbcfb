"""Makes each call and logs what came back. tests/e2e/languages/conformance.rs knows what should."""

import asyncio
import importlib
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress

import proctor
from proctor import Task, Tool, files, log, model, shell, vision
from proctor.model import Message, System, ToolCall, ToolResult, User


async def run(task: Task) -> None:
    if task.options["part"] == "python":
        await python()
    else:
        {"calls": calls, "additions": additions, "load": load}[task.options["part"]](task)


def calls(task: Task) -> None:
    text = task.options["text"]
    log(f"task: {task.level} {task.capsule} {task.questions[-1]}")
    log(f"prompt: {int(task.questions[-1] in task.prompt)} {int('model' in task.details)}")
    budget = proctor.remaining()
    log(f"budget: {int(budget.seconds > 60)} {budget.usd:.1f} {budget.tokens}")

    files.write("é/data", bytes(range(256)))
    files.write("é/sub/日本", text)
    log(f"read: {files.read_bytes('é/data', offset=254, limit=4).hex()}")
    log(f"text: {files.read_text('é/sub/日本')}")

    output = shell.run(task.options["command"])
    log(f"exec: {output.exit_code} {output.stdout} {output.stderr} {output.omitted_bytes}")
    output = shell.run("seq 1000000; sleep 600", timeout=2)
    log(f"timeout: {int(output.exit_code is None)} {int(output.omitted_bytes > 0)}")
    for entry in files.entries("é"):
        log(f"entry: {entry.name} {entry.kind} {entry.size if entry.kind == 'file' else 0}")

    figures = [vision.load("/results/figure1.png"), vision.load("/results/figure2.pdf", page=1)]
    log(f"ask: {vision.ask(text, *figures)}")

    tools = [Tool("echo", text, {"type": "object"}, print)]
    messages: list[Message] = [System(f"system {text}"), User(f"user {text}", figures[:1])]
    reply = model.chat(messages, tools, max_tokens=77)
    [call] = reply.tool_calls
    log(f"chat: {reply.text} {call.name} {call.arguments}")
    log(f"reply: {int(reply.id is not None)} {int('usage' in reply.details)}")
    messages += [reply, ToolResult(call.id, f"result {text}", figures[1:], is_error=True)]
    log(f"again: {model.chat(messages, tools).text}")

    fails(lambda: files.read_bytes("missing"))
    fails(lambda: files.entries("missing"))
    fails(lambda: files.read_bytes("é/link"))
    fails(lambda: vision.load("/results/figure2.pdf", page=99))
    fails(lambda: model.ask(text, nonsense=1))
    fails(lambda: model.ask("overflow"))
    model.ask("spend")
    fails(lambda: model.ask(text))

    before = time.monotonic()
    time.sleep(0.05)
    log(f"slept: {int(time.monotonic() - before >= 0.05)}")
    log(f"~ {time.time_ns()} {random.random()} \ud800")
    print(f"printed {text}")


def additions(task: Task) -> None:
    """These are the calls that 1.1.0 added."""
    text, pdf = task.options["text"], "/results/figure2.pdf"
    log(f"ask: {vision.ask(text, vision.load(pdf, page=1, region=(0.125, 0.25, 0.5, 1)))}")
    fails(lambda: vision.load(pdf, region=(float("nan"), 0, 1, 1)))
    for outcome in model.chat_batch([text, "overflow", model.Request([User("user")])]):
        if isinstance(outcome, proctor.CallError):
            log_error(outcome)
        else:
            log(f"batch: {outcome.text} {len(outcome.tool_calls)}")
    log(f"empty: {len(model.chat_batch([]))}")


def load(task: Task) -> None:
    fails(lambda: shell.run("true"))
    fails(lambda: vision.ask("?"))
    fails(lambda: model.ask("?"))
    log(f"~ {random.random()}")
    contents = bytes(range(256)) * 256
    files.write("data", contents)
    replies = range(int(task.options["replies"]))
    log(f"intact: {sum(files.read_bytes('data', limit=65536) == contents for _ in replies)}")
    raise RuntimeError(task.options["text"])


def fails(call: Callable[[], object]) -> None:
    try:
        call()
    except proctor.CallError as error:
        log_error(error)


def log_error(error: proctor.CallError) -> None:
    kind = re.sub("(?<=.)(?=[A-Z])", "-", type(error).__name__).lower()
    log(f"error: {kind} {int(bool(str(error)))}")


async def python() -> None:
    """What only this SDK promises. Nothing here is imported until it runs."""
    import sqlite3

    from tabulate import tabulate

    log(f"lazy: {sqlite3.connect(':memory:').execute('select 6 * 7').fetchone()[0]}")
    log(f"dependency: {tabulate([[1, 2]], tablefmt='tsv')}")
    for name in ("csv", "decimal", "difflib", "gzip", "statistics", "xml.etree.ElementTree"):
        importlib.import_module(name)
    log(f"strptime: {time.strptime('2024-02-29', '%Y-%m-%d').tm_yday}")
    log("codecs: " + b"\x80".decode("cp1252") + b"\xff\xfe\xe9\x00".decode("utf-16"))

    async def both() -> tuple[str, str]:
        return await asyncio.gather(asyncio.sleep(0.02, "slow"), asyncio.sleep(0, "quick"))

    log(f"asyncio: {await both()}")
    log(f"async tool: {Tool.of(both).run(ToolCall('1', 'both', '')).content}")
    with suppress(OSError), open("task.txt"):
        log("open reached a file")
    # Each of these would trap inside the bindings.
    for mistake in (lambda: shell.run("true", timeout=-1), lambda: shell.run(eval("7"))):
        try:
            mistake()
        except (TypeError, ValueError) as error:
            log(f"mistake: {error}")
    log(1 // len(""))
