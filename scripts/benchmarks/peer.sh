# shellcheck shell=bash
# Inspect AI, and an engine that it accepts: it needs Docker 24 or later, with the Compose plugin.

python_env inspect inspect-ai==0.3.298
# As an ordinary install would have. Without its bytecode, Inspect takes far longer to start.
"$PROCTOR_TOOLS/inspect/bin/python" -m compileall -qq -j0 "$PROCTOR_TOOLS/inspect/lib" || true

# Debian 13's engine, unpacked from the mirror that this machine already uses.
unpack_newer_engine() (
    is_installed engine trixie && exit
    folder=$PROCTOR_TOOLS/engine
    mkdir -p "$folder/lists/partial" && cd "$folder" || exit
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User=root)
    "${apt[@]}" update
    "${apt[@]}" download docker.io docker-compose
    for package in *.deb; do dpkg-deb -x "$package" .; done
    mark_installed engine trixie
)

# It has its own namespaces, data and socket and no network, and goes when the benchmark ends.
start_newer_engine() {
    engine=$(mktemp -d)
    local driver
    driver=$(docker info --format '{{.Driver}}')
    echo '{}' >"$engine/daemon.json"
    unshare --mount --net --ipc --uts sh -c 'mount -t tmpfs none /run && exec "$@"' - \
        "$PROCTOR_TOOLS/engine/usr/sbin/dockerd" --config-file "$engine/daemon.json" --host "unix://$engine/socket" \
        --data-root "$engine/data" --exec-root "$engine/run" --pidfile "$engine/pid" --storage-driver "$driver" \
        --bridge none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false >"$engine/log" 2>&1 &
    engine_id=$!
    trap 'kill "$engine_id"; wait "$engine_id"; rm -rf "$engine"' EXIT
    until docker --host "unix://$engine/socket" version >/dev/null 2>&1; do
        kill -0 "$engine_id" || die "the newer engine did not start: $(tail -n 3 "$engine/log")"
        sleep 0.2
    done
    docker save proctor-sandbox | docker --host "unix://$engine/socket" load --quiet >/dev/null
    mkdir "$engine/cli-plugins"
    ln -s "$PROCTOR_TOOLS/engine/usr/libexec/docker/cli-plugins/docker-compose" "$engine/cli-plugins/"
    export DOCKER_HOST=unix://$engine/socket DOCKER_CONFIG=$engine
}

if (($(docker version --format '{{.Server.Version}}' | cut -d. -f1) < 24)) || ! docker compose version >/dev/null 2>&1; then
    { ((EUID == 0)) && has apt-get; } || die "Inspect AI needs Docker 24 or later, with the Compose plugin"
    say "Starting a second, newer engine, for Proctor and Inspect AI alike"
    unpack_newer_engine
    start_newer_engine
fi
