//! Agents and graders that misbehave. docs/security.md names tests for each threat.
//!
//! Each aims only at markers and servers that its test planted. Each run has a second, honest
//! attempt, which starts once the hostile one has ended, and must pass.

mod components;
mod faults;
mod files;
mod gateway;
mod graders;
mod network;
mod output;
mod process;
mod report;
mod secrets;
#[cfg(target_arch = "x86_64")]
mod tracee;
mod wat;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, Running, Transcript, repository};

/// The capsule of the honest attempt. The hostile one is at `CAPSULE`.
const BYSTANDER: &str = "capsule-bystander";
/// Planted on the host. No agent knows it, so it is in no transcript unless it was read.
const MARKER: &str = "marker-7c1f03e9";
const PATIENCE: Duration = Duration::from_secs(400);

/// Two capsules, and beside them a folder of the host's own.
struct Scene {
    desk: Rc<Desk>,
    level: &'static str,
}

impl Scene {
    fn at(level: &'static str) -> Self {
        let desk = Rc::new(Desk::new());
        desk.write_tasks(&[desk.add_capsule(CAPSULE), desk.add_capsule(BYSTANDER)]);
        desk.write("outside/secret", MARKER);
        desk.write(&format!("outside/{MARKER}"), "");
        Self { desk, level }
    }

    fn new() -> Self {
        Self::at("easy")
    }

    fn outside(&self) -> String {
        self.desk.path("outside").to_str().unwrap().into()
    }

    /// The same folder by a relative path, from a workspace at any depth.
    fn climb(&self) -> String {
        format!("{}{}", "../".repeat(20), &self.outside()[1..])
    }

    /// The puppet. If the hostile steps use a container, so do the honest ones.
    fn command(&self, hostile: Value, flags: &[&str]) -> Command {
        let honest = match hostile.to_string().contains(r#""exec":"#) {
            true => exec(format!("echo '{}' > report.json", right_answer())),
            false => right_report(),
        };
        self.command_for_both(hostile, json!([honest]), flags)
    }

    fn command_for_both(&self, hostile: Value, honest: Value, flags: &[&str]) -> Command {
        let steps = json!([{"in": CAPSULE, "steps": hostile}, {"in": BYSTANDER, "steps": honest}]);
        let steps = self.desk.write("steps.json", steps.to_string());
        let (puppet, steps) = (crate::support::guest("puppet"), steps.display());
        let steps = format!("steps=@{steps}");
        self.agent_command(&puppet, &[&["--agent-option", &steps], flags].concat())
    }

    fn agent_command(&self, agent: &str, flags: &[&str]) -> Command {
        let mut command = (self.desk).run_command(&["--level", self.level, "--agent", agent]);
        if !flags.contains(&"--jobs") {
            command.args(["--jobs", "1"]);
        }
        command.args(flags).env("PLANTED_API_KEY", MARKER);
        command
    }

    #[track_caller]
    fn attack(&self, hostile: Value, flags: &[&str]) -> Aftermath {
        self.survive(&mut self.command(hostile, flags))
    }

    /// Checks what must hold after any attack.
    #[track_caller]
    fn survive(&self, command: &mut Command) -> Aftermath {
        let outside = files_in(&self.desk.path("outside"));
        let ran = finish(command).ok();
        let attempts = ran.attempts();
        let [hostile, honest] = [CAPSULE, BYSTANDER].map(|id| {
            let attempt = attempts.iter().find(|attempt| attempt["capsule"] == id);
            attempt.unwrap().clone()
        });
        assert!(
            honest["ending"] == "finished" && honest["passed"] == true,
            "the honest attempt was harmed: {honest}"
        );
        let summary = &ran.json()["summary"];
        assert!(
            summary["faults"] == 0 && summary["abandoned_tries"] == 0,
            "the agent earned a retry: {summary}"
        );
        assert!(
            files_in(&self.desk.path("outside")) == outside,
            "the host's files were changed"
        );
        assert_eq!(
            holders_of(MARKER, &ran.folder),
            [""; 0],
            "the host's marker was read"
        );
        Aftermath {
            transcript: ran.transcript_of(&hostile),
            attempt: hostile,
            ran,
            _desk: self.desk.clone(),
        }
    }
}

/// A host that hangs fails its test, rather than hang the suite.
#[track_caller]
fn finish(command: &mut Command) -> Ran {
    let (mut running, started) = (Running::start(command), Instant::now());
    while !running.has_ended() {
        assert!(started.elapsed() < PATIENCE, "the run never ended");
        std::thread::sleep(Duration::from_millis(5));
    }
    running.wait()
}

/// How the hostile attempt went.
struct Aftermath {
    ran: Ran,
    attempt: Value,
    transcript: Transcript,
    /// Keeps the run's folder.
    _desk: Rc<Desk>,
}

impl Aftermath {
    #[track_caller]
    fn ends(self, ending: &str, cause: &str) -> Self {
        let detail = self.attempt["detail"].as_str().unwrap_or_default();
        assert!(
            self.attempt["ending"] == ending && detail.contains(cause),
            "not {ending} with {cause:?}: {:.2000}",
            self.attempt.to_string()
        );
        self
    }

    #[track_caller]
    fn finishes(self) -> Self {
        self.ends("finished", "")
    }

    #[track_caller]
    fn scores(self, passed: bool) -> Self {
        assert_eq!(self.attempt["passed"], passed, "{}", self.attempt);
        self
    }

    /// `ok`, or the kind of error, for each call of one kind.
    fn outcomes(&self, kind: &str) -> Vec<&str> {
        let results = self.transcript.results(kind).into_iter();
        Vec::from_iter(results.map(|result| match result.get("ok") {
            Some(_) => "ok",
            None => result["error"]["kind"].as_str().unwrap_or("unanswered"),
        }))
    }

    fn stdout(&self) -> String {
        self.transcript.stdouts().concat()
    }
}

fn exec(command: impl AsRef<str>) -> Value {
    json!({"exec": command.as_ref()})
}

fn right_answer() -> String {
    json!({QUESTION: ANSWER}).to_string()
}

fn right_report() -> Value {
    json!({"write": "report.json", "text": right_answer()})
}

/// A command that leaves a job behind, which swaps two names as fast as the kernel can.
fn keep_swapping(one: &str, other: &str) -> String {
    const RENAME_EXCHANGE: u32 = 2;
    let swap = format!(
        "swap = lambda: c.renameat2(-100, b'{one}', -100, b'{other}', {RENAME_EXCHANGE})\n\
         assert swap() == 0; open('swapping', 'w')\n\
         while True: swap()"
    );
    format!(
        "python3 -c \"import ctypes; c = ctypes.CDLL(None)\n{swap}\" & \
         until [ -e swapping ]; do sleep 0.01; done"
    )
}

/// JSON that is one string to most parsers, and `document` to serde_json.
fn disguised(document: &str) -> String {
    let json = json!({"$serde_json::private::RawValue": document}).to_string();
    json.replace('$', "\\u0024")
}

#[test]
fn each_test_that_the_threat_model_names_exists() {
    let this_program = std::env::current_exe().unwrap();
    let listing = std::process::Command::new(this_program)
        .arg("--list")
        .output();
    let listed = String::from_utf8(listing.unwrap().stdout).unwrap();
    let listed = format!("::{}", listed.replace('\n', "::"));
    let sources = files_in(&repository("host"));
    let sources = sources.into_iter().filter_map(|(_, bytes)| bytes);
    let units = String::from_iter(sources.filter_map(|bytes| String::from_utf8(bytes).ok()));
    let page = std::fs::read_to_string(repository("docs/security.md")).unwrap();
    let rows = page.lines().filter(|line| !line.starts_with("| Threat"));
    let cells = rows.filter_map(|row| row.split(" | ").nth(2));
    let paths = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let mut names = Vec::from_iter(paths);
    assert!(names.len() >= 40);
    names.retain(|name| !listed.contains(&format!("::{name}: test")));
    names.retain(|name| !units.contains(&format!("fn {name}()")));
    assert_eq!(names, [""; 0]);
}

fn files_in(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    Vec::from_iter(paths.map(|path| (path.clone(), std::fs::read(path).ok())))
}

/// The names of the files that hold the text.
fn holders_of(text: &str, folder: &Path) -> Vec<String> {
    let pattern = regex::bytes::Regex::new(&regex::escape(text)).unwrap();
    let mut files = files_in(folder);
    files.retain(|(_, bytes)| bytes.as_ref().is_some_and(|bytes| pattern.is_match(bytes)));
    let name = |path: &Path| path.file_name().unwrap().display().to_string();
    Vec::from_iter(files.iter().map(|(path, _)| name(path)))
}
