"""Has each maker's own client read the streams of the tests' provider. Usage: read_streams.py URL

Each client checks every event against its own types, and puts the reply together itself.
"""

import json
import sys
import warnings
from collections.abc import Callable

import anthropic
import openai
from google import genai

URL = sys.argv[1]
HOST = URL.removesuffix("/v1")
STRICT = {"api_key": "none", "max_retries": 0, "_strict_response_validation": True}
# Google's client only warns of a value that it does not know.
warnings.simplefilter("error", UserWarning)


def said(prompt: str) -> list[dict]:
    return [{"role": "user", "content": prompt}]


def chat(prompt: str) -> dict:
    client = openai.OpenAI(base_url=URL, **STRICT)
    options = {"include_usage": True}
    with client.chat.completions.stream(
        model="m", messages=said(prompt), stream_options=options
    ) as stream:
        whole = stream.get_final_completion()
    message = whole.choices[0].message
    calls = [call.function for call in message.tool_calls or []]
    return {
        "text": message.content or "",
        "thought": getattr(message, "reasoning_content", ""),
        "calls": [[call.name, json.loads(call.arguments)] for call in calls],
        "refused": bool(message.refusal),
        "tokens": [whole.usage.prompt_tokens, whole.usage.completion_tokens],
    }


def responses(prompt: str) -> dict:
    client = openai.OpenAI(base_url=URL, **STRICT)
    with client.responses.stream(model="m", input=said(prompt)) as stream:
        events = list(stream)
        whole = stream.get_final_response()

    def deltas(name: str) -> str:
        return "".join(event.delta for event in events if event.type == f"response.{name}.delta")

    calls = [item for item in whole.output if item.type == "function_call"]
    assert deltas("output_text") == whole.output_text
    assert deltas("function_call_arguments") == "".join(call.arguments for call in calls)
    return {
        "text": whole.output_text,
        "thought": deltas("reasoning_summary_text"),
        "calls": [[call.name, json.loads(call.arguments)] for call in calls],
        "refused": bool(deltas("refusal")),
        "tokens": [whole.usage.input_tokens, whole.usage.output_tokens],
    }


def messages(prompt: str) -> dict:
    client = anthropic.Anthropic(base_url=HOST, **STRICT)
    with client.messages.stream(model="m", max_tokens=100, messages=said(prompt)) as stream:
        whole = stream.get_final_message()

    def blocks(kind: str) -> list:
        return [block for block in whole.content if block.type == kind]

    assert all(block.signature == f"signed:{block.thinking}" for block in blocks("thinking"))
    return {
        "text": "".join(block.text for block in blocks("text")),
        "thought": "".join(block.thinking for block in blocks("thinking")),
        "calls": [[block.name, block.input] for block in blocks("tool_use")],
        "refused": whole.stop_reason == "refusal",
        "tokens": [whole.usage.input_tokens, whole.usage.output_tokens],
    }


def gemini(prompt: str) -> dict:
    options = {"base_url": HOST, "retry_options": {"attempts": 1}}
    with genai.Client(api_key="none", vertexai=False, http_options=options) as client:
        chunks = list(client.models.generate_content_stream(model="m", contents=prompt))
    parts = [part for chunk in chunks for part in chunk.parts or []]
    calls = [part.function_call for part in parts if part.function_call]
    last, usage = chunks[-1], chunks[-1].usage_metadata
    assert last.prompt_feedback or last.candidates[0].finish_reason == "STOP"
    return {
        "text": "".join(part.text or "" for part in parts if not part.thought),
        "thought": "".join(part.text for part in parts if part.thought),
        "calls": [[call.name, call.args] for call in calls],
        "refused": bool(last.prompt_feedback and last.prompt_feedback.block_reason),
        "tokens": [usage.prompt_token_count, usage.candidates_token_count],
    }


def raises(read: Callable[[str], dict], prompt: str) -> bool:
    try:
        read(prompt)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        return "Overloaded." in str(error)
    except RuntimeError as error:
        # OpenAI's client passes the error event of Responses on, and then finds no end to the reply.
        return "response.completed" in str(error)
    return False


readings = {
    read.__name__: [read("Answer."), read("Refuse."), raises(read, "Fail.")]
    for read in [chat, responses, messages, gemini]
}
print(json.dumps(readings))
