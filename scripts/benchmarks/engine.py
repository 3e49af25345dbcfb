"""The floor: the Engine API with nothing on top."""

import http.client
import json
import os
import socket
import time
from typing import Any

SOCKET = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")


def connect() -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(SOCKET)
    return connection


def call(method: str, path: str, body: object = None) -> Any:
    connection = http.client.HTTPConnection("engine")
    connection.sock = connect()
    connection.request(
        method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    reply = response.read()
    if response.status >= 300:
        raise SystemExit(f"{method} {path}: {reply!r}")
    return json.loads(reply or "null")


def start() -> str:
    settings = {"NetworkMode": "none", "LogConfig": {"Type": "none"}}
    body = {"Image": "proctor-sandbox", "Cmd": ["bash"], "OpenStdin": True, "HostConfig": settings}
    container: str = call("POST", "/containers/create", body)["Id"]
    call("POST", f"/containers/{container}/start")
    return container


def remove(container: str) -> None:
    call("DELETE", f"/containers/{container}?force=1")


def container_seconds(count: int) -> float:
    """To create, start and remove one."""
    began = time.perf_counter()
    for _ in range(count):
        remove(start())
    return (time.perf_counter() - began) / count


def command_seconds(count: int) -> float:
    """A line to a bash that is already attached, and a line back."""
    container = start()
    with connect() as stream:
        request = f"POST /containers/{container}/attach?stream=1&stdin=1&stdout=1 HTTP/1.1"
        stream.sendall(
            f"{request}\r\nHost: engine\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
        )
        stream.recv(4096)
        began = time.perf_counter()
        for _ in range(count):
            stream.sendall(b"true; echo done\n")
            while not stream.recv(4096).endswith(b"\n"):
                pass
        seconds = (time.perf_counter() - began) / count
    remove(container)
    return seconds


def containers() -> set[str]:
    return {container["Id"] for container in call("GET", "/containers/json?all=1")}
