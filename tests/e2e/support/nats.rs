//! A real NATS server on loopback, and workers for it.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use tempfile::TempDir;

use super::{Desk, Running, install, wait_for};

pub struct Nats {
    pub port: u16,
    pub store: TempDir,
    flags: Vec<String>,
    server: Option<Running>,
}

impl Nats {
    pub fn start(flags: &[&str]) -> Self {
        install("nats-server");
        let mut nats = Self {
            port: TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port(),
            store: tempfile::tempdir().unwrap(),
            flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
            server: None,
        };
        nats.restart();
        nats
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    /// Kills the server, and starts another on the same data.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new("nats-server");
        // Debian puts it here, which is not on an ordinary user's path.
        command.env(
            "PATH",
            format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
        );
        command.args([
            "-js",
            "-a",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-sd",
        ]);
        let server = Running::start(command.arg(self.store.path()).args(&self.flags));
        wait_for("the NATS server", || {
            server
                .stderr()
                .contains("Server is ready")
                .then(|| TcpStream::connect(("127.0.0.1", self.port)).ok())?
        });
        self.server = Some(server);
    }

    pub fn log(&self) -> String {
        self.server.as_ref().unwrap().stderr()
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn worker(&self, more: &[&str]) -> Running {
        worker(&[&["--cluster", &self.url()], more].concat())
    }
}

pub fn worker(arguments: &[&str]) -> Running {
    worker_with(arguments, &[])
}

/// It runs far from any test's files.
pub fn worker_with(arguments: &[&str], variables: &[(&str, &str)]) -> Running {
    let mut command = Desk::new().command(&[&["worker"], arguments].concat());
    command.envs(variables.iter().copied());
    let mut worker = Running::start(command.current_dir("/"));
    wait_for("the worker", || {
        assert!(!worker.has_ended(), "{}", worker.stderr());
        worker.stderr().contains("ready for").then_some(())
    });
    worker
}
