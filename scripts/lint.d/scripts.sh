# shellcheck shell=bash
say "Linting the scripts"
need shellcheck python-plugins
(
    cd "$ROOT" || exit
    # A sourced script shares its variables with the one that sources it.
    git grep -lzE '^(#!.*(ba)?sh$|# shellcheck shell=)' -- .ci scripts host |
        xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR:scripts --exclude=SC1091,SC2154
    "$PROCTOR_TOOLS/python-plugins/bin/mypy" --strict --no-error-summary --cache-dir=/dev/null --ignore-missing-imports \
        --allow-untyped-decorators scripts/benchmarks scripts/*.py scripts/package
)
