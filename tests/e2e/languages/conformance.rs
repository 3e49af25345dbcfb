//! One test for every SDK. Each guest in tests/guests/conformance makes the same calls, and logs
//! what came back. A line that starts with `~` differs from run to run.

use std::path::Path;
use std::process::Command;

use super::project::{Project, logs, printed};
use crate::support::provider::{Provider, Reply, Tokens, Wire};
use crate::support::{Ran, install};

const CAPSULE: &str = "capsule-0000004";
const TEXT: &str = "é日本🙂";
/// A link to itself is what makes a read fail.
const COMMAND: &str = "ln -s link é/link; mkfifo é/pipe; cat é/sub/*; printf é >&2; (exit 3)";

const EXPECTED: &str = r#"task: easy capsule-0000004 fig Report the label of the y axis of Figure 1.
prompt: 1 1
budget: 1 2.5 100000
read: feff
text: é日本🙂
exec: 3 é日本🙂 é 0
timeout: 1 1
entry: data file 256
entry: link symlink 0
entry: pipe other 0
entry: sub directory 0
ask: 2 images, é日本🙂
chat: Calling. echo {"text":"é日本🙂"}
reply: 1 1
again: 2 images, result é日本🙂
error: not-found 1
error: not-found 1
error: failed 1
error: invalid 1
error: invalid 1
error: context-full 1
error: exhausted 1"#;

/// The fixture that was built for 1.0.0 cannot make these calls.
const EXPECTED_OF_ADDITIONS: &str = "ask: 1 images, é日本🙂
error: invalid 1
batch: 0 images, é日本🙂 0
error: context-full 1
batch: Calling. 1
empty: 0";

#[test]
fn rust_conforms() {
    let guest = Guest::built("rust");
    guest.makes_each_call();
    guest.makes_the_added_calls();
    guest.bears_a_load();
}

#[test]
fn go_conforms() {
    let guest = Guest::built("go");
    guest.conforms_with_wasi();
    guest.makes_the_added_calls();
}

#[test]
fn c_conforms() {
    let guest = Guest::built("c");
    guest.conforms_with_wasi();
    guest.makes_the_added_calls();
}

#[test]
fn python_conforms() {
    let guest = Guest::built("python");
    guest.conforms_with_wasi();
    guest.makes_the_added_calls();

    let ran = guest.run(&["part=python"], &[]);
    let expected = [
        "lazy: 42",
        "dependency: 1\t2",
        "strptime: 60",
        "codecs: €é",
        "asyncio: ['slow', 'quick']",
        r#"async tool: ["slow", "quick"]"#,
        "mistake: timeout must be from 0 to 4294967295, not -1",
        "mistake: expected a str, not int",
    ];
    let traceback = printed(&ran.transcript());
    assert_eq!(logs(&ran.transcript()), expected, "{traceback}");
    assert_eq!(ran.attempt()["ending"], "agent-error");
    for part in [
        "agent.py\", line",
        r#"log(1 // len(""))"#,
        "ZeroDivisionError",
    ] {
        assert!(traceback.contains(part), "{traceback}");
    }
}

/// Here cargo makes the component, and Proctor has no hand in it.
#[test]
fn a_wasip2_component_from_cargo_runs_as_it_is() {
    install("wasi-libc");
    let project = Project::new("rust", "wasip2", &[]);
    project.overlay("tests/guests/conformance/rust");
    // With rustup this is `cargo build --target wasm32-wasip2`. The pinned toolchain lacks that
    // target, so it builds the standard library too.
    let mut cargo = Command::new("cargo");
    cargo.current_dir(project.desk.path(&project.name));
    cargo.args([
        "build",
        "--release",
        "--target=wasm32-wasip2",
        "-Zbuild-std=std,panic_abort",
    ]);
    cargo.args([
        "--config=profile.release.lto=false",
        "--config=profile.release.opt-level=0",
    ]);
    cargo.env("RUSTC_BOOTSTRAP", "1");
    cargo.env(
        "RUSTFLAGS",
        "-Clink-self-contained=no -L/usr/lib/wasm32-wasi",
    );
    Ran::of(project.with_toolchain(&mut cargo)).ok();

    let target = cargo
        .get_envs()
        .find(|(name, _)| *name == "CARGO_TARGET_DIR");
    let built =
        Path::new(target.unwrap().1.unwrap()).join("wasm32-wasip2/release/rust_wasip2.wasm");
    let component = built.to_str().unwrap().to_owned();
    Guest { project, component }.conforms_with_wasi();
}

pub struct Guest {
    pub project: Project,
    pub component: String,
}

impl Guest {
    fn built(language: &'static str) -> Self {
        let project = Project::new(language, "conformance", &[]);
        project.overlay(&format!("tests/guests/conformance/{language}"));
        project.build().ok();
        let component = project.file("agent.wasm");
        Self { project, component }
    }

    fn run(&self, options: &[&str], flags: &[&str]) -> Ran {
        let mut command = self.project.run_command(CAPSULE, flags);
        command.args(["--agent", &self.component]);
        let shared = [format!("text={TEXT}"), format!("command={COMMAND}")];
        for option in shared
            .iter()
            .map(String::as_str)
            .chain(options.iter().copied())
        {
            command.args(["--agent-option", option]);
        }
        Ran::of(command.env("PROCTOR_LOG", "proctor_wasm=debug")).ok()
    }

    /// It also has a clock, randomness and somewhere to print, and still replays.
    pub fn conforms_with_wasi(&self) {
        let transcript = self.makes_each_call().transcript();
        assert!(logs(&transcript).contains(&"slept: 1".to_owned()));
        assert_eq!(printed(&transcript), format!("printed {TEXT}\n"));
        let [first, second] = self.bears_a_load();
        assert_ne!(first, second, "two runs drew the same random number");
    }

    fn makes_each_call(&self) -> Ran {
        let provider = model();
        let limits = vec!["--cost-limit", "2.5", "--token-limit", "100000"];
        let ran = self.run(
            &["part=calls"],
            &[limits, provider.flags(Wire::Anthropic)].concat(),
        );
        let mut lines = logs(&ran.transcript());
        lines.retain(|line| !line.starts_with('~') && !line.starts_with("slept"));
        assert_eq!(
            lines.join("\n"),
            EXPECTED,
            "{}\n{}",
            ran.stdout,
            printed(&ran.transcript())
        );
        assert_eq!(ran.attempt()["ending"], "finished", "{}", ran.stdout);

        let requests = provider.requests();
        let (first, second) = (&requests[1], &requests[2]);
        assert_eq!(
            first.texts(),
            [format!("system {TEXT}"), format!("user {TEXT}")]
        );
        assert_eq!((first.images().len(), first.max_tokens()), (1, Some(77)));
        assert_eq!(first.body["tools"][0]["description"], TEXT);
        // The host restores the reasoning only if the reply's id came back.
        assert!(
            second.body.to_string().contains("signed:Hmm."),
            "{}",
            second.body
        );
        let events = ran.transcript().text();
        assert!(events.contains(r#""is_error":true"#), "{events}");
        self.project.assert_replays(&ran);
        ran
    }

    fn makes_the_added_calls(&self) {
        let provider = model();
        let ran = self.run(&["part=additions"], &provider.flags(Wire::Anthropic));
        let transcript = ran.transcript();
        let lines = logs(&transcript).join("\n");
        assert_eq!(lines, EXPECTED_OF_ADDITIONS, "{}", printed(&transcript));
        let region = r#""page":1,"region":{"left":0.125,"top":0.25,"right":0.5,"bottom":1.0}"#;
        assert!(transcript.text().contains(region), "{}", transcript.text());
        self.project.assert_replays(&ran);
    }

    /// Returns the random number that each of two runs drew.
    fn bears_a_load(&self) -> [String; 2] {
        let denials = ["--deny", "shell", "--deny", "vision", "--deny", "model"];
        let [(few, first), (many, second)] = [500, 5000].map(|replies| {
            let ran = self.run(&["part=load", &format!("replies={replies}")], &denials);
            let mut lines = logs(&ran.transcript());
            assert_eq!(lines[..3], ["error: denied 1"; 3]);
            assert_eq!(lines[4..], [format!("intact: {replies}")], "{}", ran.stdout);
            // Its own error, rather than a trap.
            assert_eq!(ran.attempt()["ending"], "agent-error");
            assert!(ran.attempt()["detail"].as_str().unwrap().ends_with(TEXT));
            (memory_bytes(&ran), lines.remove(3))
        });
        // Keeping the 4,500 further replies would take 281 MiB.
        assert!(
            many <= few + (2 << 20),
            "its memory grew from {few} to {many} bytes"
        );
        [first, second]
    }
}

fn memory_bytes(ran: &Ran) -> u64 {
    let (_, rest) = ran
        .stderr
        .split_once("memory_bytes=")
        .expect("the host logs it");
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn model() -> Provider {
    Provider::answering(|request| match request.last_text() {
        "overflow" => Reply::context_full(),
        "spend" => Reply::text("Spent.").tokens(Tokens {
            input: 100_000,
            ..Tokens::default()
        }),
        text if text.starts_with("user") => Reply::text("Calling.")
            .thinking("Hmm.")
            .and_call("echo", serde_json::json!({"text": TEXT})),
        text => {
            let said = request.tool_results().pop().unwrap_or(text);
            Reply::text(&format!("{} images, {said}", request.images().len()))
        }
    })
}
