//! A user's own recipe installs a wheel that the test has made.

use std::process::Command;

use serde_json::Value;

use crate::support::nats::{Nats, worker_with};
use crate::support::{Desk, Ran, Running, Transcript, wait_for};

const RECIPE: &str = r#"
check = "test -f /agent-package/tiny.sh"
command = 'bash /agent-package/tiny.sh; tail -n 1 "$PROCTOR_PROMPT_FILE"; touch /agent-package/x || true'
[package]
name = "tiny"
version = "1.0"
"#;
const MAKE_WHEEL: &str = r#"
import sys, zipfile
version, script = sys.argv[1:]
info = f"tiny-{version}.dist-info"
with zipfile.ZipFile(f"tiny-{version}-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.sh", script)
    wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
    wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{info}/RECORD", "")
"#;

/// The cache outlives a test, so each desk's wheels have a version that no other has.
struct Maker {
    desk: Desk,
    version: String,
}

impl Maker {
    fn new() -> Self {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos();
        let (desk, version) = (Desk::with_capsule(), format!("2.{now}"));
        desk.write("tiny.toml", RECIPE);
        let maker = Self { desk, version };
        maker.publish("echo tiny $((6 * 7)) # the maker's own words");
        maker
    }

    fn publish(&self, script: &str) {
        let mut python = Command::new("python3");
        python.current_dir(self.desk.path("."));
        Ran::of(python.args(["-c", MAKE_WHEEL, &self.version, script])).ok();
    }

    fn variables(&self) -> [(&'static str, String); 2] {
        let links = self.desk.path(".").display().to_string();
        [("PIP_NO_INDEX", "1".into()), ("PIP_FIND_LINKS", links)]
    }

    fn run(&self, flags: &[&str]) -> Ran {
        let version = format!("--agent-option=version={}", self.version);
        let agent = ["--level=hard", "--agent=tiny.toml", &version];
        Ran::of(
            self.desk
                .run_command(&[&agent, flags].concat())
                .envs(self.variables()),
        )
    }

    fn uninstall(&self) {
        let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/agents");
        for entry in std::fs::read_dir(cache).unwrap().flatten() {
            if entry.file_name().to_string_lossy().contains(&self.version) && entry.path().is_dir()
            {
                std::fs::remove_dir_all(entry.path()).unwrap();
            }
        }
    }
}

fn printed(transcript: &Transcript) -> String {
    let prints = transcript.all("print").into_iter();
    String::from_iter(prints.map(|print| print["text"].as_str().unwrap()))
}

#[test]
fn a_package_is_installed_once_and_recorded_and_is_not_stored() {
    let maker = Maker::new();
    let ran = maker
        .run(&["--agent-option=instructions=Be `brief` & $kind."])
        .ok();
    assert!(ran.stderr.contains("installing tiny"), "{}", ran.stderr);
    let output = printed(&ran.transcript());
    for words in ["tiny 42\n", "Be `brief` & $kind.", "Read-only"] {
        assert!(output.contains(words), "{output}");
    }
    let manifest: Value = maker.desk.read_json("run-1/run.json");
    let wheel = &manifest["config"]["conditions"]["recipe"]["package"]["wheels"][0];
    let file = maker
        .desk
        .path(&format!("tiny-{}-py3-none-any.whl", maker.version));
    let sum = Ran::of(Command::new("sha256sum").arg(file)).stdout;
    assert_eq!(
        (&wheel["version"], &wheel["sha256"]),
        (&maker.version.as_str().into(), &sum[..64].into())
    );
    assert!(!crate::models::leaks(&ran, "the maker's own words"));
    assert!(!maker.run(&[]).ok().stderr.contains("installing"));

    maker.uninstall();
    maker.publish("echo something else");
    maker.run(&[]).refused("DO NOT MATCH THE HASHES");
}

#[test]
fn a_worker_installs_the_package_for_itself() {
    let (maker, nats) = (Maker::new(), Nats::start(&[]));
    let (url, variables) = (nats.url(), maker.variables());
    let variables = variables
        .each_ref()
        .map(|(name, value)| (*name, value.as_str()));
    let (ran, worker) = std::thread::scope(|scope| {
        let run = scope.spawn(|| maker.run(&["--cluster", &url]));
        wait_for("the run to begin", || {
            maker.desk.path("run-1/run.json").exists().then_some(())
        });
        maker.uninstall();
        let worker = worker_with(&["--cluster", &url], &variables);
        (run.join().unwrap().ok(), worker)
    });
    assert!(
        worker.stderr().contains("installing tiny"),
        "{}",
        worker.stderr()
    );
    assert!(printed(&ran.transcript()).contains("tiny 42\n"));
    maker.uninstall();
}

#[test]
fn what_cannot_run_is_refused_before_the_run() {
    let desk = Desk::with_capsule();
    desk.write(
        "picky.toml",
        "check = 'echo it needs Java >&2; false'\ncommand = 'true'",
    );
    for (flags, cause) in [
        (&["--agent=picky.toml"][..], "it needs Java"),
        (
            &["--agent=picky.toml", "--agent-option=colour=red"],
            "`instructions` and `version`",
        ),
        (&["--agent=codex"], "--model"),
    ] {
        let ran = desk
            .run(&[&["--level=hard"], flags].concat())
            .refused(cause);
        assert!(!ran.folder.join("attempts").exists());
    }
}

#[test]
fn a_programs_output_shows_while_it_runs_and_outlasts_its_time() {
    let desk = Desk::with_capsule();
    desk.write(
        "slow.toml",
        "command = 'echo $((6 * 7)) so far; sleep 1000'",
    );
    let run = Running::start(&mut desk.run_command(&[
        "--level=easy",
        "--agent=slow.toml",
        "--time-limit=15s",
    ]));
    let path = run
        .folder
        .join("attempts/capsule-0000100-easy-1/events.jsonl");
    let so_far = wait_for("the output", || {
        Some(Transcript::read(&path)).filter(|so_far| printed(so_far) == "42 so far\n")
    });
    assert!(so_far.all("end").is_empty());
    let ran = run.wait().ok();
    assert_eq!(ran.attempt()["ending"], "time-limit");
    assert_eq!(printed(&ran.transcript()), "42 so far\n");
}
