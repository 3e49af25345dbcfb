"""A tool-calling exchange on each API of the openai client, then more until the money is gone."""

import json
from typing import Any

import openai
from common import MODEL, SCHEMA, TASK, report, shell

client = openai.OpenAI()
SHELL = {"name": "shell", "description": "Run a command.", "parameters": SCHEMA}


def by_completions(streamed: bool) -> str:
    messages: list[Any] = [{"role": "user", "content": TASK}]
    request: Any = {
        "model": MODEL,
        "messages": messages,
        "tools": [{"type": "function", "function": SHELL}],
    }
    while True:
        if streamed:
            with client.chat.completions.stream(
                **request, stream_options={"include_usage": True}
            ) as stream:
                completion = stream.get_final_completion()
        else:
            completion = client.chat.completions.create(**request)
        assert completion.usage.prompt_tokens == 100
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            output = shell(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})


def by_responses(streamed: bool) -> str:
    items: list[Any] = [{"role": "user", "content": TASK}]
    tools = [{"type": "function", **SHELL}, {"type": "web_search"}]
    request: Any = {"model": "a-dearer-model", "input": items, "tools": tools}
    while True:
        if streamed:
            with client.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(**request)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        items.extend(response.output)
        for call in calls:
            output = shell(**json.loads(call.arguments))
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": output}
            )


assert [model.id for model in client.models.list()] == [MODEL]
for exchange in (by_completions, by_responses):
    report(exchange.__name__, exchange(streamed=False))
    report(f"{exchange.__name__}, streamed", exchange(streamed=True))
try:
    while True:
        by_completions(streamed=True)
except openai.APIStatusError as error:
    print(f"stopped: {error.status_code}")
