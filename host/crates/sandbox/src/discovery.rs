//! This finds the engine's socket: as Docker's client would, or else in the usual places.

use std::env;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::text;
use serde_json::Value;

const DOCKER_SOCKET: &str = "/var/run/docker.sock";
const PODMAN_SOCKET: &str = "/run/podman/podman.sock";
const START_PODMAN: &str =
    "`systemctl --user enable --now podman.socket`, or `podman system service --time 0 &`";

/// The socket that is returned has just accepted a connection.
pub fn find_socket() -> Result<PathBuf, Fault> {
    let sockets = match named_host()? {
        Some((setting, host)) => vec![socket_of(&setting, &host)?],
        None => usual_sockets(),
    };
    let mut failures = Vec::new();
    for socket in sockets {
        match UnixStream::connect(&socket) {
            Ok(_) => return Ok(socket),
            Err(error) => failures.push((socket, error)),
        }
    }
    // A socket that is there tells more than one that is not.
    let is_there = |(socket, _): &(PathBuf, io::Error)| socket.exists();
    let (socket, error) = failures.swap_remove(failures.iter().position(is_there).unwrap_or(0));
    Err(Fault::EngineDown(explain(&socket, &error)))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// This returns the setting that names an engine, and the engine's address.
fn named_host() -> Result<Option<(String, String)>, Fault> {
    let from_variable = |name: &str| Some((name.to_owned(), variable(name)?));
    if let Some(named) = from_variable("DOCKER_HOST") {
        return Ok(Some(named));
    }
    let current = || docker_setting("config.json", "/currentContext");
    let context = variable("DOCKER_CONTEXT").or_else(current);
    let Some(context) = context.filter(|name| !name.is_empty() && name != "default") else {
        return Ok(from_variable("CONTAINER_HOST"));
    };
    let file = format!("contexts/meta/{}/meta.json", Digest::of(&context));
    let setting = format!("the Docker context {}", text::one_line(&context, 80));
    match docker_setting(&file, "/Endpoints/docker/Host") {
        Some(host) => Ok(Some((setting, host))),
        None => Err(Fault::EngineDown(format!(
            "{setting} does not exist: choose another with `docker context use`"
        ))),
    }
}

fn docker_setting(file: &str, pointer: &str) -> Option<String> {
    let folder = variable("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")))?;
    let settings: Value = text::parse_json(&std::fs::read(folder.join(file)).ok()?).ok()?;
    Some(settings.pointer(pointer)?.as_str()?.into())
}

fn socket_of(setting: &str, host: &str) -> Result<PathBuf, Fault> {
    let socket = host.strip_prefix("unix://").map(PathBuf::from);
    socket.ok_or_else(|| {
        Fault::EngineDown(format!(
            "{setting} is {}, but the engine must share this machine's files: set DOCKER_HOST to a unix:// socket",
            text::one_line(host, 80)
        ))
    })
}

fn usual_sockets() -> Vec<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let own = PathBuf::from(variable("XDG_RUNTIME_DIR").unwrap_or(format!("/run/user/{user}")));
    vec![
        DOCKER_SOCKET.into(),
        own.join("docker.sock"),
        own.join("podman/podman.sock"),
        PODMAN_SOCKET.into(),
    ]
}

fn explain(socket: &Path, error: &io::Error) -> String {
    let is_podman = socket.ends_with("podman.sock");
    let socket = socket.display();
    match (error.kind(), is_podman) {
        (ErrorKind::PermissionDenied, true) => {
            format!("you may not use Podman at {socket}: start your own with {START_PODMAN}")
        }
        (ErrorKind::PermissionDenied, false) => format!(
            "you may not use the Docker engine at {socket}: join the docker group, then log in again"
        ),
        (_, true) => format!("Podman is not listening at {socket}: start it with {START_PODMAN}"),
        (_, false) if is_installed("podman") => format!(
            "no Docker engine is running at {socket}: install or start Docker, or start Podman's service with {START_PODMAN}"
        ),
        (_, false) => format!(
            "no Docker engine is running at {socket}: install or start Docker or Podman, or set DOCKER_HOST to its socket"
        ),
    }
}

pub fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).exists())
}
