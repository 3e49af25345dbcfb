"""Writes the built-in price table. It needs `pip install --upgrade genai-prices`."""

import datetime
import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers

TABLE = Path(__file__).resolve().parent.parent / "host/crates/model/src/prices.toml"
TODAY = datetime.date.today()
# Each provider has its name in Proctor, and a pattern for the models that it serves itself.
PROVIDERS = {
    "openai": ("openai", r"(chat)?gpt-(\d|chat)|o\d|codex"),
    "anthropic": ("anthropic", r"claude-"),
    "google": ("gemini", r"gemini-\d"),
    "azure": ("azure", r"o\d|phi-"),
    "openrouter": ("openrouter", r"\w[\w.-]*/"),
}
NOT_FOR_CHAT = re.compile(r"audio|tts|transcribe|realtime|live|image|embed|search-|\.ft-|:")
RATES = {
    "input": "input_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "output": "output_mtok",
}
Row = dict[str, Any]


def rates(prices: Any, prompt: int) -> Row:
    """Returns the rates for a prompt of this many tokens."""
    row: Row = {}
    for name, key in RATES.items():
        rate: Any = getattr(prices, key, None)
        if hasattr(rate, "tiers"):
            rate = [rate.base, *(tier.price for tier in rate.tiers if prompt > tier.start)][-1]
        if rate is not None:
            row[name] = float(rate)
    # Google's models bill a cache's storage there, on top of the input.
    if row.get("cache_write", float("inf")) < row.get("input", 0):
        del row["cache_write"]
    return row


def tiered(prices: Any) -> Row:
    tiers = (getattr(getattr(prices, key, None), "tiers", []) for key in RATES.values())
    row = last = rates(prices, 0)
    for start in sorted({tier.start for each in tiers for tier in each}):
        last["long"] = {"above": start, **rates(prices, start + 1)}
        last = last["long"]
    return row


def dated(model: Any) -> Row:
    """Returns today's rates, followed by those that are announced. Off-peak rates are left out."""
    if not isinstance(model.prices, list):
        return tiered(model.prices)
    periods = {
        getattr(price.constraint, "start_date", datetime.date.min): price.prices
        for price in model.prices
        if price.constraint is None or hasattr(price.constraint, "start_date")
    }
    row = last = tiered(periods[max(day for day in periods if day <= TODAY)])
    for day in sorted(day for day in periods if day > TODAY):
        last["later"] = {"from": day.isoformat(), **tiered(periods[day])}
        last = last["later"]
    return row


def aliases(clause: Any) -> Iterator[str]:
    for inner in getattr(clause, "or_", []):
        yield from aliases(inner)
    for kind in ("equals", "starts_with"):
        if hasattr(clause, kind):
            yield getattr(clause, kind).removesuffix("-latest")


def rows(provider: Any) -> Iterator[tuple[str, Row]]:
    prefix, pattern = PROVIDERS[provider.id]
    names = {model.id.removesuffix("-latest"): model for model in provider.models}
    if provider.id != "openrouter":
        for alias in (alias for model in provider.models for alias in aliases(model.match)):
            # Proctor finds a dated snapshot by its model's name.
            if not re.search(r"[-@.]$|20\d\d-?\d\d-?\d\d", alias):
                names.setdefault(alias, provider.find_model(alias))
    for name, model in sorted(names.items()):
        if model is None or not re.match(pattern, name) or NOT_FOR_CHAT.search(name):
            continue
        row = dated(model)
        if "input" in row and "output" in row:
            context = {"context": model.context_window} if model.context_window else {}
            yield f"{prefix}/{name}", row | context


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + " }"
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value)


def main() -> None:
    lines = [
        "# US dollars for a million tokens, at each provider's standard rate.",
        f"# scripts/update_prices.py wrote this from pydantic's genai-prices {version('genai-prices')}.",
        "version = 1",
        f'date = "{TODAY}"',
        "",
        "[models]",
    ]
    for provider in providers:
        if provider.id in PROVIDERS:
            lines += [f'"{name}" = {inline(row)}' for name, row in rows(provider)]
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
