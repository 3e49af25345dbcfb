//! What a command did.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::Running;

#[derive(Debug)]
pub struct Ran {
    /// None if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The run's folder, if the command names one.
    pub folder: PathBuf,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).wait()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "{}\n{:.3000}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Bad usage or input, with `cause` in the message.
    #[track_caller]
    pub fn refused(self, cause: &str) -> Self {
        assert!(
            self.stderr.contains(cause),
            "no {cause:?} in: {}",
            self.stderr
        );
        self.exits(2)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn attempts(&self) -> Vec<Value> {
        self.json()["attempts"].as_array().unwrap().clone()
    }

    /// The only one.
    #[track_caller]
    pub fn attempt(&self) -> Value {
        let [attempt] = self.attempts().try_into().expect("one attempt");
        attempt
    }

    /// Of the only attempt.
    #[track_caller]
    pub fn transcript(&self) -> Transcript {
        self.transcript_of(&self.attempt())
    }

    pub fn transcript_of(&self, attempt: &Value) -> Transcript {
        let text = |key: &str| attempt[key].as_str().unwrap();
        let name = format!(
            "{}-{}-{}",
            text("capsule"),
            text("level"),
            attempt["repeat"]
        );
        assert!(self.folder.exists(), "the run went with its desk");
        Transcript::read(&self.folder.join("attempts").join(name).join("events.jsonl"))
    }

    /// What two runs of one agent must agree on.
    pub fn verdicts(&self) -> Vec<Value> {
        let keys = [
            "capsule",
            "level",
            "repeat",
            "ending",
            "passed",
            "report",
            "questions",
            "calls",
        ];
        let pick = |attempt: &Value| keys.iter().map(|key| attempt[key].clone()).collect();
        self.attempts().iter().map(pick).collect()
    }

    pub fn folder(&self) -> &str {
        self.folder.to_str().unwrap()
    }
}

pub struct Transcript {
    pub path: PathBuf,
    pub events: Vec<Value>,
}

impl Transcript {
    /// The whole lines so far, and none if there is no file yet.
    pub fn read(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        let lines = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"));
        Self {
            path: path.to_owned(),
            events: lines
                .map(|line| serde_json::from_slice(line).unwrap())
                .collect(),
        }
    }

    /// The events of one kind, such as `notice`.
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["event"] == kind)
            .collect()
    }

    /// What each call of one kind, such as `read`, came to: `{"ok": ...}`, `{"error": ...}` or null.
    pub fn results(&self, kind: &str) -> Vec<&Value> {
        let replies = self.all("reply");
        let replies: std::collections::HashMap<_, _> = replies
            .iter()
            .map(|reply| (reply["id"].as_u64(), &reply["result"]))
            .collect();
        let calls = self
            .all("call")
            .into_iter()
            .filter(|event| event["call"]["kind"] == kind);
        calls
            .map(|call| *replies.get(&call["id"].as_u64()).unwrap_or(&&Value::Null))
            .collect()
    }

    /// Each command's `exit_code`, `stdout`, `stderr` and `omitted_bytes`.
    pub fn outputs(&self) -> Vec<&Value> {
        self.results("exec")
            .into_iter()
            .map(|result| &result["ok"]["output"])
            .collect()
    }

    pub fn stdouts(&self) -> Vec<&str> {
        let outputs = self.outputs().into_iter();
        outputs
            .map(|output| output["stdout"].as_str().unwrap_or_default())
            .collect()
    }

    pub fn text(&self) -> String {
        std::fs::read_to_string(&self.path).unwrap()
    }
}
