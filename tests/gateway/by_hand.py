"""Requests that a careless or greedy program might send. It prints each one's status."""

import base64
import json
import os
import socket
import urllib.error
import urllib.request
from time import sleep
from typing import Any

BASE = os.environ["OPENAI_BASE_URL"]


def post(name: str, path: str, body: Any) -> None:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        status = urllib.request.urlopen(BASE + path, data).status
    except urllib.error.HTTPError as error:
        status = error.code
    print(f"{name}: {status}")


def saying(content: Any, **more: Any) -> dict[str, Any]:
    return {"model": "a-dearer-model", "messages": [{"role": "user", "content": content}], **more}


def image(url: str) -> list[Any]:
    return [{"type": "image_url", "image_url": {"url": url}}]


def hang_up() -> None:
    """Leaves before the reply, which the provider holds back."""
    body = json.dumps(saying("Slowly."))
    with socket.create_connection(("127.0.0.1", 3129)) as connection:
        connection.sendall(
            f"POST /v1/messages HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        sleep(2)


CHAT = "/chat/completions"
picture = "data:image/png;base64," + base64.b64encode(b"P6 1 1 255 abc").decode()
post("extras", CHAT, saying("Hi.", n=9, web_search_options={}, service_tier="priority"))
post("picture", CHAT, saying(image(picture)))
post("link", CHAT, saying(image(BASE + "/picture.png")))
post("not JSON", CHAT, b"{")
post("not an object", "/messages", [1])
post("too many values", CHAT, saying("Hi.", padding=[0] * 300_000))
post("stored response", "/responses", {"input": "Hi.", "previous_response_id": "resp_1"})
post("other API", "/embeddings", {"input": "Hi."})
hang_up()
post("afterwards", CHAT, saying("Hi."))
