//! An engine that accepts a limit and drops it is refused.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::sandbox::{IMAGE, engine_socket, outputs, steps};
use crate::support::{Desk, Ran};

/// Has the command use the real engine, but changes each request whose path ends with `action`.
fn through_careless_engine(
    desk: &Desk,
    command: &mut Command,
    action: &'static str,
    change: Value,
) -> Ran {
    let socket = desk.path("careless.sock");
    let _ = std::fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (engine, change) = (
                UnixStream::connect(engine_socket()).unwrap(),
                change.clone(),
            );
            let (mut from, mut to) = (engine.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || {
                let _ = io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Write)
            });
            thread::spawn(move || {
                let _ = pass_requests(client, &engine, action, &change);
                engine.shutdown(Shutdown::Write)
            });
        }
    });
    Ran::of(command.env("DOCKER_HOST", format!("unix://{}", socket.display())))
}

fn pass_requests(
    client: UnixStream,
    mut engine: &UnixStream,
    action: &str,
    change: &Value,
) -> io::Result<u64> {
    let mut client = BufReader::new(client);
    loop {
        let lines = (&mut client).lines().map_while(Result::ok);
        let mut head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let path = head.first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let path = path.split([' ', '?']).nth(1).unwrap().to_owned();
        let length = head
            .extract_if(.., |line| line.starts_with("content-length: "))
            .last();
        let mut body = vec![0; length.map_or(0, |line| line[16..].parse().unwrap())];
        client.read_exact(&mut body)?;
        if path.ends_with(action) {
            let mut request: Value = serde_json::from_slice(&body)?;
            let settings = request.pointer_mut(if action == "/create" {
                "/HostConfig"
            } else {
                ""
            });
            (settings.unwrap().as_object_mut().unwrap())
                .extend(change.as_object().unwrap().clone());
            body = request.to_string().into();
        }
        write!(
            engine,
            "{}\r\ncontent-length: {}\r\n\r\n",
            head.join("\r\n"),
            body.len()
        )?;
        engine.write_all(&body)?;
        if path.ends_with("/attach") {
            return io::copy(&mut client, &mut engine);
        }
    }
}

#[test]
fn a_dropped_limit_stops_the_run_before_any_command_unless_it_is_waived() {
    let deny_kill = json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["kill"], "action": "SCMP_ACT_ERRNO"}]});
    for (limit, change) in [
        (
            "memory",
            json!({"Memory": 900 << 20, "MemorySwap": 900 << 20}),
        ),
        ("cpus", json!({"NanoCpus": 0, "CpuQuota": 0})),
        ("processes", json!({"PidsLimit": -1})),
        ("seccomp", json!({"SecurityOpt": ["seccomp=unconfined"]})),
        (
            "signals",
            json!({"SecurityOpt": [format!("seccomp={deny_kill}")]}),
        ),
    ] {
        let desk = Desk::with_capsule();
        let careless =
            |mut command| through_careless_engine(&desk, &mut command, "/create", change.clone());
        let run = |more: &[&str]| {
            let flags = [&["--memory", "256m", "--network", "none"], more].concat();
            careless(desk.puppet_command("hard", steps(&["echo ran"]), &flags))
        };
        let cause = format!("does not enforce these limits: {limit} (");
        let refused = run(&[]).refused(&cause);
        assert!(
            refused.stderr.contains(&format!("--waive {limit} ")),
            "{refused:?}"
        );
        let doctor = careless(desk.command(&["doctor"])).exits(1);
        assert!(doctor.stdout.contains(&cause), "{doctor:?}");

        let waived = run(&["--waive", limit]).ok();
        assert_eq!(outputs(&waived)[0].stdout, "ran\n");
        assert_eq!(waived.json()["summary"]["waived"], json!([limit]));
        let conditions = &desk.read_json("run-2/run.json")["config"]["conditions"];
        assert_eq!(conditions["waived"], json!([limit]));
    }
}

#[test]
fn no_sibling_starts_beside_a_shell_whose_limits_were_not_lowered() {
    let desk = Desk::with_capsule();
    let run = steps(&[format!("docker run {IMAGE} echo ran; echo $?")]);
    let mut command = desk.puppet_command("medium", run, &[]);
    let ran = through_careless_engine(&desk, &mut command, "/update", json!({"NanoCpus": 0})).ok();
    assert_eq!(outputs(&ran)[0].stdout, "125\n");
    assert!(ran.stderr.contains("ignored a change to cpus"), "{ran:?}");
}

#[test]
fn a_board_cannot_waive_a_limit() {
    let desk = Desk::new();
    for setting in ["waive", "waived"] {
        desk.write(
            "boards.toml",
            format!("[boards.a]\ntasks = 'sample'\n{setting} = ['memory']"),
        );
        desk.proctor(&["serve", "--check", "--config", "boards.toml"])
            .refused(&format!("unknown field `{setting}`"));
    }
}
