//! The engine is found as Docker's client would find it. The conformance suite covers the usual sockets.

use std::process::Command;

use crate::sandbox::engine_socket;
use crate::support::{Desk, Ran};

#[test]
fn a_docker_context_names_the_engine() {
    let desk = Desk::new();
    let settle = |command: &mut Command| {
        command.env("DOCKER_CONFIG", desk.path("docker"));
        command
            .env_remove("DOCKER_HOST")
            .env_remove("DOCKER_CONTEXT");
    };
    let context = |arguments: &[&str]| {
        let mut command = Command::new("docker");
        settle(&mut command);
        assert!(
            command
                .arg("context")
                .args(arguments)
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    let doctor = |variables: &[(&str, &str)]| {
        let mut command = desk.command(&["doctor"]);
        settle(&mut command);
        Ran::of(command.envs(variables.iter().copied()))
    };
    let (own, dead) = (desk.path("own.sock"), desk.path("podman.sock"));
    std::os::unix::fs::symlink(engine_socket(), &own).unwrap();
    let [own, dead] = [own, dead].map(|socket| socket.display().to_string());
    context(&["create", "own", "--docker", &format!("host=unix://{own}")]);
    context(&["create", "dead", "--docker", &format!("host=unix://{dead}")]);
    context(&["use", "own"]);

    assert!(doctor(&[]).ok().stdout.contains(&own));
    for (variable, value, cause) in [
        ("DOCKER_CONTEXT", "dead", "Podman is not listening"),
        (
            "DOCKER_CONTEXT",
            "nonesuch",
            "the Docker context nonesuch does not exist",
        ),
        (
            "DOCKER_HOST",
            "ssh://elsewhere.invalid",
            "must share this machine's files",
        ),
    ] {
        let ran = doctor(&[(variable, value)]).exits(1);
        assert!(ran.stdout.contains(cause), "{ran:?}");
    }
}
