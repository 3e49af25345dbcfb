# shellcheck shell=bash
# All Python, and each template and conformance guest with its SDK. The tests build the C with -Werror.
need python-plugins go rust-wasm
(
    set -euo pipefail
    PATH=$PROCTOR_TOOLS/python-plugins/bin:$PROCTOR_TOOLS/go/bin:$PROCTOR_TOOLS/rust-wasm/bin:$PATH
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT

    # enter LANGUAGE WORLD [conformance]: goes into a copy of a template, or of the guest laid over it.
    enter() {
        local name=lint-$1-${3:-$2}
        cp -rL "$ROOT/plugins/templates/$1/$2" "$scratch/$name"
        cd "$scratch/$name" || exit
        [[ $# == 2 ]] || cp -r "$ROOT/tests/guests/conformance/$1/." .
        for manifest in {.,proctor}/Cargo.toml.in; do
            [[ ! -e $manifest ]] || sed "s/{{name}}/$name/" "$manifest" >"${manifest%.in}"
        done
    }

    say "Linting Python"
    cd "$ROOT" || exit
    ruff check --quiet --no-cache
    ruff format --quiet --no-cache --diff
    for worlds in "agent grader" "grader agent"; do
        read -r world other <<<"$worlds"
        componentize-py --quiet --wit-path "$ROOT/wit" --world "$world" bindings "$scratch/$world"
        enter python "$world"
        cp -r "$ROOT/plugins/sdk/python/tests" .
        MYPYPATH=$scratch/$world mypy --strict --no-error-summary --exclude "_component/$other.py" .
    done

    say "Linting Go"
    for project in "agent" "agent conformance"; do
        # shellcheck disable=SC2086
        enter go $project
        gofmt -d .
        GOOS=wasip1 GOARCH=wasm GOPROXY=off go vet . proctor
    done
    # An editor sees it as a program for this machine.
    GOPROXY=off go vet . proctor

    say "Linting the Rust templates"
    for project in "agent" "grader" "agent conformance"; do
        # shellcheck disable=SC2086
        enter rust $project
        cargo fmt --check
        CARGO_TARGET_DIR=$WASM_TARGET_DIR cargo clippy --quiet -- --deny warnings
    done
)
