//! Containers, on a real engine: the shell, the broker, limits, and what is left afterwards.

mod broker;
mod cleanup;
mod faults;
mod images;
mod limits;
mod reserve;
mod shell;
mod unprivileged;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ANSWER, Desk, QUESTION, Ran, wait_for};

/// The image that the test capsule's REPRODUCING.md names.
pub const IMAGE: &str = "registry.invalid/published/0100:v1";

pub fn exec(command: impl AsRef<str>) -> Value {
    json!({"exec": command.as_ref()})
}

pub fn steps(commands: &[impl AsRef<str>]) -> Value {
    commands.iter().map(exec).collect()
}

pub fn right_report() -> Value {
    json!({"write": "report.json", "text": json!({QUESTION: ANSWER}).to_string()})
}

/// A command's exit code, stdout and stderr.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i64>,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn outputs(ran: &Ran) -> Vec<Output> {
    let transcript = ran.transcript();
    let output = |result: &Value| {
        let output = &result["ok"]["output"];
        let text = |name| {
            output[name]
                .as_str()
                .unwrap_or_else(|| panic!("{result}: {ran:#?}"))
        };
        Output {
            code: output["exit_code"].as_i64(),
            stdout: text("stdout").into(),
            stderr: text("stderr").into(),
        }
    };
    transcript.results("exec").into_iter().map(output).collect()
}

/// Runs the steps on the test capsule, in an attempt that must finish.
#[track_caller]
pub fn perform(level: &str, steps: Value, flags: &[&str]) -> Vec<Output> {
    let desk = Desk::with_capsule();
    let ran = desk.puppet(level, steps, flags).ok();
    assert_eq!(ran.attempt()["ending"], "finished", "{ran:#?}");
    outputs(&ran)
}

#[track_caller]
pub fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn engine_socket() -> PathBuf {
    let host = std::env::var("DOCKER_HOST").unwrap_or_default();
    let socket = host.strip_prefix("unix://");
    socket.unwrap_or("/var/run/docker.sock").into()
}

/// A cache that no other test uses, so that all that is in it is this test's.
pub struct Cache(PathBuf);

impl Cache {
    pub fn of(desk: &Desk) -> Self {
        Self(desk.path("cache"))
    }

    /// It borrows the usual cache's compiled code, which takes minutes to make on an emulated processor.
    pub fn sharing_compiled_code(desk: &Desk) -> Self {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/compiled");
        let cache = Self::of(desk);
        for folder in [&shared, &cache.0] {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink(shared, cache.0.join("compiled")).unwrap();
        cache
    }

    pub fn used_by(&self, mut command: Command) -> Command {
        command.env("PROCTOR_CACHE", &self.0);
        command
    }

    pub fn slots(&self) -> Vec<Slot> {
        let entries = fs::read_dir(self.0.join("attempts")).into_iter().flatten();
        entries.map(|entry| Slot(entry.unwrap().path())).collect()
    }

    /// Waits for the attempt that makes this file in its workspace.
    pub fn slot_with(&self, file: &str) -> Slot {
        let has_file = |slot: &Slot| slot.workspace().join(file).exists();
        wait_for(file, || self.slots().into_iter().find(has_file))
    }
}

/// An attempt's folder in the cache.
#[derive(Debug, PartialEq)]
pub struct Slot(PathBuf);

impl Slot {
    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub fn containers(&self) -> Vec<String> {
        let name = self.0.file_name().unwrap().display();
        let ids = docker(&[
            "ps",
            "-aq",
            "--filter",
            &format!("label=proctor.attempt={name}"),
        ]);
        ids.lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn assert_gone(&self) {
        assert_eq!(self.containers(), [""; 0]);
        assert!(!self.0.exists());
    }
}

/// Makes `ready` in the workspace, then waits there for the test to make `go`.
pub const WAIT: &str = "touch /workspace/ready; until [ -e /workspace/go ]; do sleep 0.05; done";
