use std::fs::{self, File};
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use super::terminal::Terminal;
use crate::support::{CAPSULE, Desk, QUESTION, Ran};

const PROMPT: &str = "/workspace# ";

/// The cache is the test's own, so that all that is in it is this shell's.
fn shell(desk: &Desk, flags: &[&str]) -> Command {
    let mut command =
        desk.command(&[&["shell", "--tasks", ".", "--capsule", CAPSULE], flags].concat());
    command.env("PROCTOR_CACHE", desk.path("cache"));
    command
}

/// Returns the names of the attempts' folders, which are also their containers' labels.
fn attempts(desk: &Desk) -> Vec<String> {
    let entries = fs::read_dir(desk.path("cache/attempts")).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn containers(attempts: &[String]) -> usize {
    let count = |name: &String| {
        let filter = format!("label=proctor.attempt={name}");
        Ran::of(Command::new("docker").args(["ps", "-aq", "--filter", &filter]))
            .ok()
            .stdout
            .lines()
            .count()
    };
    attempts.iter().map(count).sum()
}

#[test]
fn a_person_solves_a_task_at_a_terminal_and_nothing_is_left() {
    let desk = Desk::with_capsule();
    let mut terminal = Terminal::start(shell(&desk, &["--level", "medium"]));
    terminal.expect(QUESTION);
    terminal.expect(PROMPT);
    let running = attempts(&desk);
    assert_eq!(containers(&running), 1);

    terminal.press("sh -c 'echo sleep$((1))ng; exec sleep 1000'\r");
    terminal.expect("sleep1ng");
    terminal.press("\x03");
    terminal.expect(PROMPT);
    terminal.press("echo status $?\r");
    terminal.expect("status 130");

    terminal.resize(37, 191);
    terminal.press("until stty size | grep 191; do sleep 0.1; done\r");
    terminal.expect("37 191");

    terminal.press("(cd capsule-*; grep -v '`' REPRODUCING.md | bash)\r");
    terminal.expect("test accuracy: 0.9");
    terminal.expect(PROMPT);
    let report =
        format!("echo '{{\"{QUESTION}\":' $(cut -d: -f2 /results/output) '}}' >report.json");
    terminal.press(&format!("{report}; nohup sleep 1000 & exit\r"));
    terminal.expect("Passed 1 of 1 attempts");
    terminal.exits(0);
    assert_eq!((containers(&running), attempts(&desk)), (0, vec![]));

    for signal in [Signal::TERM, Signal::HUP] {
        let mut terminal = Terminal::start(shell(&desk, &["--network", "none"]));
        terminal.expect(PROMPT);
        let running = attempts(&desk);
        terminal.signal(signal);
        terminal.exits(130);
        assert_eq!((containers(&running), attempts(&desk)), (0, vec![]));
    }
}

#[test]
fn the_shell_has_just_what_an_agent_has() {
    let desk = Desk::with_capsule();
    let look = "find /workspace | sort; env | grep -vE '^(SHLVL|_)=' | sort; id; nice; ulimit -c
        grep -E 'Cap|Seccomp|NoNewPrivs' /proc/self/status; ls /sys/class/net; docker ps 2>&1
        cat /sys/fs/cgroup/{memory.max,memory/memory.limit_in_bytes} 2>/dev/null
        curl -s http://refused.invalid/ >/dev/null\n";
    let flags = ["--network", "none", "--memory", "300m"];
    let agent = desk.script("hard", look, &flags).ok().transcript();

    let mut command = desk.command(&["shell", "--tasks", ".", "--capsule", CAPSULE]);
    let script = File::open(desk.write("look.sh", look)).unwrap();
    let ran = Ran::of(command.args(flags).stdin(script)).ok();
    let seen = agent.stdouts()[0];
    assert!(
        seen.contains("314572800") && !seen.contains("REPRODUCING"),
        "{seen}"
    );
    assert_eq!(ran.stdout.get(..seen.len()), Some(seen));
    assert!(ran.stdout.contains("Passed 0 of 1"), "{}", ran.stdout);
    assert!(
        ran.stderr.contains("refused.invalid:80 was refused"),
        "{}",
        ran.stderr
    );
}

#[test]
fn the_time_limit_ends_a_shell() {
    let desk = Desk::with_capsule();
    let flags = ["--network", "none", "--time-limit", "2s", "--out", "kept"];
    let mut terminal = Terminal::start(
        desk.command(&[&["shell", "--tasks", ".", "--capsule", CAPSULE], &flags[..]].concat()),
    );
    terminal.expect("time-limit");
    terminal.exits(0);
    let result = desk.read_json(&format!("kept/attempts/{CAPSULE}-hard-1/result.json"));
    assert_eq!(result["ending"], json!("time-limit"));
}

#[test]
fn a_shell_is_one_attempt_with_no_other_agent() {
    let desk = Desk::with_capsule();
    for (flags, cause) in [
        (["--level", "easy,hard"], "one level"),
        (["--agent", "rules"], "you are the agent"),
    ] {
        desk.proctor(&[&["shell", "--tasks", ".", "--capsule", CAPSULE], &flags[..]].concat())
            .refused(cause);
    }
}
