#!/usr/bin/env python3
"""Times what the gateway adds to a request of 1 MB, passed through and translated.

Usage: gateway.py PROCTOR_BINARY

A program in the container sends a growing conversation to a provider on loopback, which answers at
once. The same client then sends it straight to that provider. The exit status is 1 if a target is missed.
"""

import json
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import Proctor, measure

MOST_MS = 10
CLIENT = """
import http.client, json, os, statistics, sys, time

line = 'epoch 12: loss 0.2997, "accuracy" 0.8913, $HOME/results\\n'
messages = [{"role": "user", "content": "Run it."}]

def add_turn(lines):
    name = f"call_{len(messages)}"
    call = {"type": "tool_use", "id": name, "name": "shell", "input": {"command": "ls"}}
    result = {"type": "tool_result", "tool_use_id": name, "content": line * lines}
    messages.append({"role": "assistant", "content": [call]})
    messages.append({"role": "user", "content": [result]})

def once():
    add_turn(1)
    tools = [{"name": "shell", "input_schema": {"type": "object"}}]
    body = json.dumps({"max_tokens": 100, "tools": tools, "messages": messages}).encode()
    assert len(body) >= 1_000_000
    began = time.perf_counter()
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request("POST", "/v1/messages", body)
    response = connection.getresponse()
    text = response.read()
    assert response.status == 200, text
    return (time.perf_counter() - began) * 1000

for _ in range(100):
    add_turn(170)
print(statistics.median(once() for _ in range(100)))
"""
REPLIES = {
    "/v1/messages": {
        "content": [{"type": "text", "text": "OK."}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "/v1/chat/completions": {
        "choices": [{"message": {"content": "OK."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1},
    },
}


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(REPLIES[self.path]).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def through_gateway(proctor: Proctor, model: str, address: str) -> float:
    proctor.run(
        *("--tasks", "tasks.json", "--level", "hard", "--agent-files", "agent"),
        *("--agent-option", "command=python3 /agent/client.py 127.0.0.1:3129"),
        *("--model", model, "--base-url", f"http://{address}/v1", "--cost-limit", 100),
    )
    printed = [event for event in proctor.events() if event["event"] == "print"]
    return float("".join(event["text"] for event in printed))


def main(binary: str, folder: Path) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"127.0.0.1:{server.server_port}"
    proctor = Proctor(binary, folder)
    (folder / "agent").mkdir()
    (folder / "agent/client.py").write_text(CLIENT)
    direct = float(measure([sys.executable, "agent/client.py", address], folder).stdout)
    print(f"1 MB straight to the provider: {direct:.1f} ms")
    added = []
    for way, model in [
        ("passed through", "anthropic/claude-haiku-4-5"),
        ("translated", "openai/gpt-5.6-sol"),
    ]:
        added.append(through_gateway(proctor, model, address) - direct)
        print(f"the gateway adds, {way}: {added[-1]:.1f} ms (target: under {MOST_MS})")
    return int(max(added) >= MOST_MS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], Path(scratch)))
