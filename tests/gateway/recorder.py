"""Runs a command with its requests relayed to the gateway, and adds them to report.json."""

import http.client
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

GATEWAY = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://")
sent: list[Any] = []


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent.append({"path": self.path, "headers": headers, "body": json.loads(body)})
        gateway = http.client.HTTPConnection(GATEWAY)
        gateway.request("POST", self.path, body, headers)
        response = gateway.getresponse()
        self.send_response(response.status)
        self.send_header("content-type", response.headers["content-type"])
        self.end_headers()
        self.wfile.write(response.read())

    def log_message(self, *_: Any) -> None:
        pass


relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
threading.Thread(target=relay.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{relay.server_port}"
variables = {"ANTHROPIC_BASE_URL": address, "OPENAI_BASE_URL": f"{address}/v1"}
subprocess.run(sys.argv[1:], env=os.environ | variables, check=False)
report = Path("report.json")
answers = json.loads(report.read_text()) if report.exists() else {}
report.write_text(json.dumps(answers | {"sent": sent}))
