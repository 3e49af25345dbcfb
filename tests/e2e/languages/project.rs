//! A new plugin's folder, and the toolchains that build it.

use std::env;
use std::fs;
use std::process::Command;

use walkdir::WalkDir;

use crate::support::{Desk, Ran, Transcript, repository, tool};

pub struct Project {
    pub desk: Desk,
    /// Rust projects share a target folder, so no two tests may use one name.
    pub name: String,
    pub language: &'static str,
}

impl Project {
    pub fn new(language: &'static str, purpose: &str, more: &[&str]) -> Self {
        let (desk, name) = (Desk::new(), format!("{language} {purpose} ü"));
        desk.proctor(&[&["plugin", "new", "--lang", language, &name], more].concat())
            .ok();
        Self {
            desk,
            name,
            language,
        }
    }

    /// A path in the project, as the desk knows it.
    pub fn file(&self, path: &str) -> String {
        format!("{}/{path}", self.name)
    }

    /// Copies a folder of the repository over the template's files.
    pub fn overlay(&self, folder: &str) {
        let folder = repository(folder);
        for file in WalkDir::new(&folder).into_iter().map(Result::unwrap) {
            if file.file_type().is_file() {
                let path = file.path().strip_prefix(&folder).unwrap().to_str().unwrap();
                self.desk
                    .write(&self.file(path), fs::read(file.path()).unwrap());
            }
        }
    }

    pub fn build(&self) -> Ran {
        let mut command = self.desk.command(&["plugin", "build", &self.name]);
        Ran::of(self.with_toolchain(&mut command))
    }

    pub fn with_toolchain<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let toolchain = tool(match self.language {
            "rust" => "rust-wasm/bin",
            "go" => "go/bin",
            "javascript" => "componentize-qjs/bin",
            _ => "python-plugins/bin",
        });
        let inherited = env::var_os("PATH").unwrap();
        let path = [toolchain].into_iter().chain(env::split_paths(&inherited));
        let target = env::var_os("PROCTOR_WASM_TARGET_DIR").map(Into::into);
        command
            .env("PATH", env::join_paths(path).unwrap())
            .env(
                "CARGO_TARGET_DIR",
                target.unwrap_or(repository("plugins/target")),
            )
            .env_remove("CARGO_BUILD_BUILD_DIR")
            .env("CFLAGS", "-Wextra -Werror")
            .env("GOPROXY", "off")
    }

    /// `proctor run` on one sample task, at the level that keeps its results.
    pub fn run_command(&self, capsule: &str, arguments: &[&str]) -> Command {
        let task = ["--capsule", capsule, "--level", "easy"];
        self.desk.run_command(&[&task, arguments].concat())
    }

    pub fn run(&self, capsule: &str, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.run_command(capsule, arguments)).ok()
    }

    pub fn assert_replays(&self, ran: &Ran) {
        let replayed = self.desk.proctor(&["replay", "--json", ran.folder()]).ok();
        assert_eq!(replayed.json()["summary"]["same"], 1);
    }
}

pub fn logs(transcript: &Transcript) -> Vec<String> {
    let calls = transcript.all("call").into_iter();
    let messages = calls.filter_map(|event| event["call"]["message"].as_str());
    messages.map(str::to_owned).collect()
}

pub fn printed(transcript: &Transcript) -> String {
    let prints = transcript.all("print").into_iter();
    prints.filter_map(|event| event["text"].as_str()).collect()
}
