# shellcheck shell=bash
# PyPI's model clients, for the Python of the default image, as an author would put them in --agent-files.

gateway_clients=(openai==3.76.1 anthropic==2.25.0 smolagents==1.26.0)
if ! is_installed gateway-packages "${gateway_clients[@]}"; then
    python_env pip pip
    say "Installing ${gateway_clients[*]}"
    rm -rf "$PROCTOR_TOOLS/gateway-packages"
    "$PROCTOR_TOOLS/pip/bin/pip" install -q --no-compile --target "$PROCTOR_TOOLS/gateway-packages" \
        --python-version 3.11 --only-binary :all: "${gateway_clients[@]}"
    mark_installed gateway-packages "${gateway_clients[@]}"
fi
