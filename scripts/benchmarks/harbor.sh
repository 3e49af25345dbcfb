# shellcheck shell=bash
# The whole of Harbor, and the Compose plugin through which it drives the engine.

conda_env harbor-python python=3.12.11 pip
if ! is_installed harbor-whole harbor==0.26.0; then
    say "Installing harbor==0.26.0"
    "$PROCTOR_TOOLS/harbor-python/bin/python" -m venv --clear "$PROCTOR_TOOLS/harbor-whole"
    "$PROCTOR_TOOLS/harbor-whole/bin/pip" install -q harbor==0.26.0
    mark_installed harbor-whole harbor==0.26.0
fi

if ! docker compose version >/dev/null 2>&1; then
    conda_env compose 'docker-compose=2'
    export DOCKER_CONFIG=$PROCTOR_TOOLS/compose/config
    mkdir -p "$DOCKER_CONFIG/cli-plugins"
    ln -sf "$(find "$PROCTOR_TOOLS/compose" -type f -name docker-compose -print -quit)" "$DOCKER_CONFIG/cli-plugins/"
fi
export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True
