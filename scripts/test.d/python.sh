# shellcheck shell=bash
say "Testing the Python SDK and templates"
need python-plugins
for folder in sdk/python templates/python/agent templates/python/grader; do
    # These folders are embedded in the binary, so no cache may be left in them.
    (cd "$ROOT/plugins/$folder" && "$PROCTOR_TOOLS/python-plugins/bin/python" -B -m pytest -q -p no:cacheprovider)
done
