"""Prints each way in which a JSON or TOML file departs from a schema.

Usage: validate.py SCHEMA FILE [--closed]

With --closed, a field that the schema does not describe is a departure too.
"""

import json
import sys
from pathlib import Path

import tomli
from jsonschema import Draft202012Validator


def close(schema: dict) -> dict:
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


schema_file, file, *flags = sys.argv[1:]
hook = close if flags == ["--closed"] else None
schema = json.loads(Path(schema_file).read_bytes(), object_hook=hook)
Draft202012Validator.check_schema(schema)
parse = tomli.loads if file.endswith(".toml") else json.loads
document = parse(Path(file).read_text(encoding="utf-8"))
for error in Draft202012Validator(schema).iter_errors(document):
    for cause in [error, *error.context]:
        print(f"{cause.json_path}: {cause.message[-300:]}")
