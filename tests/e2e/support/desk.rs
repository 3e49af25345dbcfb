//! A folder of a test's own, in which it runs `proctor` as a user would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::tools::install_image_for;
use super::{PROCTOR, Ran, guest};

pub struct Desk {
    folder: TempDir,
    runs: AtomicU32,
}

impl Desk {
    pub fn new() -> Self {
        Self {
            folder: tempfile::Builder::new()
                .prefix("proctor-test-")
                .tempdir()
                .unwrap(),
            runs: AtomicU32::new(0),
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read_json(&self, path: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap()
    }

    /// The command, to run here. All tests share one cache, so that a component compiles once.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROCTOR);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command.env(
            "PROCTOR_CACHE",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
        // No test may try the real Bioconductor.
        command.env("PROCTOR_NO_BIOCONDUCTOR_PROBE", "1");
        command
    }

    pub fn proctor(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// `proctor run --json` into a new folder, on this desk's `tasks.json` if it has one.
    pub fn run_command(&self, arguments: &[&str]) -> Command {
        let out = format!("run-{}", self.runs.fetch_add(1, Ordering::Relaxed) + 1);
        let mut command = self.command(&["run", "--json", "--out", &out]);
        if self.path("tasks.json").exists() && !arguments.contains(&"--tasks") {
            command.args(["--tasks", "tasks.json"]);
        }
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.run_command(arguments))
    }

    /// The agent `script`, with one bash command.
    pub fn script(&self, level: &str, commands: &str, more: &[&str]) -> Ran {
        let commands = format!("commands={commands}");
        let agent = [
            "--level",
            level,
            "--agent",
            "script",
            "--agent-option",
            &commands,
        ];
        self.run(&[&agent, more].concat())
    }

    /// The agent tests/guests/puppet, which does as its steps say.
    pub fn puppet_command(&self, level: &str, steps: Value, more: &[&str]) -> Command {
        let (puppet, steps) = (guest("puppet"), format!("steps={steps}"));
        let agent = [
            "--level",
            level,
            "--agent",
            &puppet,
            "--agent-option",
            &steps,
        ];
        self.run_command(&[&agent, more].concat())
    }

    pub fn puppet(&self, level: &str, steps: Value, more: &[&str]) -> Ran {
        Ran::of(&mut self.puppet_command(level, steps, more))
    }
}

/// A command in the background. It is killed when this is dropped.
pub struct Running {
    child: Child,
    output: TempDir,
    /// The run's folder, if the command names one.
    pub folder: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        install_image_for(command);
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        Self {
            child: command
                .stdout(file("stdout"))
                .stderr(file("stderr"))
                .spawn()
                .unwrap(),
            folder: run_folder(command),
            output,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// So far.
    pub fn stdout(&self) -> String {
        self.printed("stdout")
    }

    /// So far.
    pub fn stderr(&self) -> String {
        self.printed("stderr")
    }

    pub fn wait(mut self) -> Ran {
        Ran {
            status: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            folder: self.folder.clone(),
        }
    }

    fn printed(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn run_folder(command: &Command) -> PathBuf {
    let mut arguments = command
        .get_args()
        .skip_while(|&flag| flag != "--out" && flag != "--resume");
    let desk = command.get_current_dir().unwrap_or(Path::new("."));
    desk.join(arguments.nth(1).unwrap_or_default())
}
