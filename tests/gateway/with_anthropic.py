"""A tool-calling exchange on the anthropic client, then more until the money is gone."""

from typing import Any

import anthropic
from common import MODEL, SCHEMA, TASK, report, shell

client = anthropic.Anthropic()
TOOLS = [
    {"name": "shell", "description": "Run a command.", "input_schema": SCHEMA},
    {"name": "web_search", "type": "web_search_20250305"},
]


def exchange(streamed: bool) -> str:
    messages: list[Any] = [{"role": "user", "content": TASK}]
    request: Any = {"model": MODEL, "system": "Be brief.", "messages": messages, "tools": TOOLS}
    assert client.messages.count_tokens(**request).input_tokens > 0
    while True:
        if streamed:
            with client.messages.stream(**request, max_tokens=2000) as stream:
                message = stream.get_final_message()
        else:
            message = client.messages.create(**request, max_tokens=2000)
        assert message.usage.input_tokens == 100
        if message.stop_reason != "tool_use":
            return message.content[0].text
        calls = [block for block in message.content if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": shell(**call.input)}
            for call in calls
        ]
        messages.extend(
            [
                {"role": "assistant", "content": message.content},
                {"role": "user", "content": results},
            ]
        )


report("by_messages", exchange(streamed=False))
report("by_messages, streamed", exchange(streamed=True))
try:
    while True:
        exchange(streamed=True)
except anthropic.APIStatusError as error:
    print(f"stopped: {error.status_code}")
