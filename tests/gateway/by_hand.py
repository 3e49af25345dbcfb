"""Sends each request in /agent/requests.json, and reports the responses.

A request has a `path` and a `body`, which is sent as it is if it is text. It may have `headers`,
and a `timeout` after which the program hangs up.
"""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any


def post(request: dict[str, Any]) -> dict[str, Any]:
    body = request["body"]
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    url = os.environ["OPENAI_BASE_URL"] + request["path"]
    sent = urllib.request.Request(url, data, request.get("headers", {}))
    try:
        response = urllib.request.urlopen(sent, timeout=request.get("timeout"))
    except urllib.error.HTTPError as refusal:
        response = refusal
    except TimeoutError:
        return {"status": 0, "text": ""}
    return {"status": response.status, "text": response.read().decode()}


requests = json.loads(Path("/agent/requests.json").read_text())
Path("report.json").write_text(json.dumps({"responses": [post(one) for one in requests]}))
