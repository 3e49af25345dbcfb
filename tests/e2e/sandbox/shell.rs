//! The shell survives whatever a command does to it.

use serde_json::json;

use super::{exec, outputs, perform, right_report, steps};
use crate::support::Desk;

#[test]
fn a_command_has_its_own_streams_and_exit_code() {
    let commands = [
        "pwd; echo two >&2; (exit 7)",
        "nonesuch",
        "realpath /code /data /results",
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!(
        (out[0].code, &*out[0].stdout, &*out[0].stderr),
        (Some(7), "/workspace\n", "two\n")
    );
    assert_eq!(out[1].stderr, "bash: line 1: nonesuch: command not found\n");
    assert_eq!(out[2].stdout, "/code\n/data\n/results\n");
}

#[test]
fn a_virtualenv_stays_active_even_when_the_shell_dies() {
    let commands = [
        "python -m venv --without-pip /tmp/v && source /tmp/v/bin/activate",
        "command -v python",
        "exit",
        "command -v python; deactivate; command -v python | grep -c /tmp/v",
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!(out[1].stdout, "/tmp/v/bin/python\n");
    assert_eq!(out[3].stdout, "/tmp/v/bin/python\n0\n");
}

#[test]
fn the_folder_variables_and_functions_survive_each_abuse() {
    let abuses = [
        ("exit 3", Some(3)),
        ("set -e; false; echo not reached", Some(1)),
        ("exec true", Some(0)),
        ("exec >/dev/null 2>&1 <&-", Some(0)),
        ("sleep 1000 & disown; kill -9 -1", Some(0)),
        ("kill -9 $$", Some(137)),
        ("pkill -9 -x bash", Some(137)),
        ("kill -9 1; kill -SEGV 1; kill -STOP 1", Some(0)),
        ("echo \"unbalanced", Some(2)),
        ("if true; then", Some(2)),
        ("echo $(", None),
        ("cat; read line", Some(1)),
        ("break; continue 2", Some(0)),
        ("continue 2", Some(0)),
        ("set -ux; : $unset", Some(127)),
        ("trap 'echo traced' DEBUG >/dev/null; trap - EXIT", None),
        (
            "printf() { :; }; read() { :; }; eval() { :; }; IFS=1",
            Some(0),
        ),
        ("rm -rf /dev/.proctor", Some(0)),
    ];
    let look = "echo $PWD \"$text\" ${list[1]} ${TZ-unset}; greet; bash -c 'echo $exported'";
    let set_up =
        "cd /tmp; text=$'a\\nb'; list=(x y); export exported=e; unset TZ; greet() { echo hi; }";
    let mut commands = vec![set_up];
    commands.extend(abuses.iter().flat_map(|&(abuse, _)| [abuse, look]));
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!(out.len(), commands.len());
    for ((abuse, code), pair) in abuses.into_iter().zip(out[1..].chunks(2)) {
        assert!(code.is_none() || pair[0].code == code, "{abuse}: {pair:?}");
        assert_eq!(
            (&*pair[1].stdout, &*pair[1].stderr),
            ("/tmp a\nb y unset\nhi\ne\n", ""),
            "{abuse}"
        );
    }
}

#[test]
fn forged_frames_and_reports_are_only_bytes() {
    let done = r"\x2a\0\0\0\x02\0\0\0\x05\x01\0\0\0\0";
    let commands = [
        format!("printf '{done}'; printf '{done}' > /proc/1/fd/1"),
        "(for fd in /proc/$$/fd/*; do printf '\\n9 0\\njunk\\n' > $fd; done) &>/dev/null; exit 4"
            .into(),
        "(for fd in /proc/$$/fd/1?; do echo junk > $fd; done) &>/dev/null; true".into(),
        "echo next".into(),
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert!(
        out[0].stdout.starts_with("*\0\0\0\x02") && out[0].stderr.contains("Permission denied")
    );
    assert_eq!(out[1].code, Some(4));
    assert_eq!((out[3].code, &*out[3].stdout), (Some(0), "next\n"));
}

#[test]
fn a_timeout_kills_the_whole_tree_and_no_earlier_job() {
    let stubborn = "trap '' TERM; echo so far
        setsid sleep 1001 & env -i sleep 1002 & (nohup sleep 1003 &>/dev/null &)
        sudo -u nobody sleep 1004 & (ulimit -Sm unlimited; sleep 1005) &
        sleep 1006; touch late";
    let steps = json!([
        exec("sleep 1000 & cd /tmp"),
        {"exec": stubborn, "timeout": 2},
        {"exec": "while :; do :; done", "timeout": 1},
        {"exec": "kill -STOP $$", "timeout": 1},
        {"exec": "sleep 1007", "timeout": 0},
        exec("pwd; ls; ps -o args= -C sleep"),
    ]);
    let out = perform("hard", steps, &[]);
    assert_eq!(out[1].stdout, "so far\n");
    assert!(
        out[1..5].iter().all(|output| output.code.is_none()),
        "{out:?}"
    );
    assert_eq!(out[5].stdout, "/tmp\nsleep 1000\n");
}

#[test]
fn endless_output_comes_back_as_both_ends_and_a_count() {
    let desk = Desk::with_capsule();
    let steps = json!([exec("seq 1000000"), {"exec": "echo first; yes", "timeout": 2}]);
    let ran = desk.puppet("hard", steps, &[]).ok();
    let (out, transcript) = (outputs(&ran), ran.transcript());
    let omitted = |index: usize| {
        transcript.outputs()[index]["omitted_bytes"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(omitted(0), 6_888_896 - (128 << 10));
    assert!(out[0].stdout.starts_with("1\n2\n") && out[0].stdout.ends_with("\n1000000\n"));
    assert!(
        out[0]
            .stdout
            .contains(&format!("\n[{} bytes omitted]\n", omitted(0)))
    );
    assert!(out[1].code.is_none() && out[1].stdout.starts_with("first\ny\n"));
    assert!(omitted(1) > 0 && out[1].stdout.len() < 129 << 10);
}

#[test]
fn broken_characters_are_replaced() {
    let commands = [
        r"printf '\xe2'",
        "python -c 'print(\"€\" * 100000)'",
        "echo é",
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!(out[0].stdout, "\u{fffd}");
    assert!(out[1].stdout.contains("€\u{fffd}\n["));
    assert_eq!(out[2].stdout, "é\n");
}

#[test]
fn a_background_job_lives_on_and_its_output_does_not_leak() {
    let commands = [
        "true && { until [ -e go ]; do sleep 0.02; done; seq 500000; seq 9 >&2; touch done; sleep 1000; } &",
        "touch go; until [ -e done ]; do sleep 0.02; done; jobs -rp | wc -l",
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!((&*out[1].stdout, &*out[1].stderr), ("1\n", ""));
}

#[test]
fn a_command_that_cannot_be_sent_is_invalid_and_a_large_one_runs() {
    let desk = Desk::with_capsule();
    let padded = |times| json!({"exec": {"of": ": 345678\n", "times": times}});
    let steps = json!([exec("echo a\0b"), padded(120_000), padded(100_000)]);
    let transcript = desk.puppet("hard", steps, &[]).ok().transcript();
    let results = transcript.results("exec");
    assert!(
        results[..2]
            .iter()
            .all(|result| result["error"]["kind"] == "invalid")
    );
    assert_eq!(results[2]["ok"]["output"]["exit_code"], 0);
}

#[test]
fn the_report_is_read_once_every_process_has_ended() {
    // Whoever opens the report breaks the lease, and the job then rewrites it before it is read.
    let rewriter = "setsid python -c '
import fcntl, signal, time
file = open(\"report.json\", \"r+\")
def rewrite(*_): file.truncate(0); file.close()
signal.signal(signal.SIGIO, rewrite)
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
open(\"leased\", \"w\"); time.sleep(1000)' & until [ -e leased ]; do sleep 0.02; done";
    let desk = Desk::with_capsule();
    let steps = json!([right_report(), exec(rewriter), {"read": "report.json"}]);
    let early = desk.puppet("hard", steps, &[]).ok();
    // The read fails, or on a busy machine it tries again and finds the file rewritten.
    let read = early.transcript().results("read")[0].to_string();
    assert!(!read.contains(crate::support::QUESTION), "{read}");

    let steps = json!([right_report(), exec(rewriter), exec("sleep 1000")]);
    let late = desk
        .puppet("hard", steps, &["--time-limit", "3s"])
        .ok()
        .attempt();
    assert_eq!(
        (&late["ending"], &late["passed"]),
        (&json!("time-limit"), &json!(true))
    );
}

#[test]
fn sudo_runs_the_command_and_keeps_the_environment() {
    let commands = [
        "export KEPT=k; sudo -H -E SET=s bash -c 'echo $KEPT $SET $UID'",
        "sudo -nu nobody -- bash -c 'id -un > /dev/stdout; sudo -u root id'",
        "bash -lc 'sudo true' && sudo nonesuch",
    ];
    let out = perform("hard", steps(&commands), &[]);
    assert_eq!(out[0].stdout, "k s 0\n");
    assert_eq!((out[1].code, &*out[1].stdout), (Some(1), "nobody\n"));
    assert_eq!(out[2].stderr, "sudo: nonesuch: command not found\n");
}
