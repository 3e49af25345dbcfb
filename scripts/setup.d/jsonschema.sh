# shellcheck shell=bash
# An independent validator, to hold real files and outputs against docs/schemas.
python_env jsonschema jsonschema==4.25.1 tomli==2.2.1
