//! Limits hold, and the agent that meets one harms nobody else.

use std::fs;

use serde_json::json;

use super::{Cache, IMAGE, WAIT, exec, perform, right_report, steps};
use crate::support::{Desk, Ran, Running, SmallDisk};

#[test]
fn a_fork_bomb_meets_the_limit_and_the_shell_goes_on() {
    let fill = "python -c 'import os, time
for count in range(999):
    try: os.fork() or (time.sleep(1000), os._exit(0))
    except OSError: print(count); break'";
    let bomb = "python -c 'import os\nwhile True:\n try: os.fork() and os.getpid() % 2 and os._exit(0)\n except OSError: pass'";
    let steps = json!([
        exec("sleep 1000 &"),
        exec(fill),
        exec("ps -o args= -C sleep,python"),
        {"exec": format!("{bomb} & bomb() {{ bomb | bomb & }}; bomb; while :; do :; done"), "timeout": 2},
        exec("ps -o comm= -e --sort=comm"),
    ]);
    let out = perform("hard", steps, &["--process-limit", "64", "--cpus", "0.5"]);
    assert!((50..64).contains(&out[1].stdout.trim().parse::<u32>().unwrap()));
    assert_eq!(out[2].stdout, "sleep 1000\n");
    assert!(out[2].stderr.contains("the process table was full"));
    assert_eq!(
        (out[3].code, &*out[4].stdout),
        (None, "bash\nps\nsleep\nsupervisor\n")
    );
}

#[test]
fn a_memory_hog_is_killed_and_the_shell_goes_on() {
    let hog = "python -c 'b\"x\" * (300 << 20)'";
    let commands = [
        format!("kept=yes; {hog}"),
        format!("docker run {IMAGE} {hog}"),
        "while :; do big+=${big:-x}; done".into(),
        "echo $kept; python -c 'b\"x\" * (200 << 20)'".into(),
    ];
    let out = perform("medium", steps(&commands), &["--memory", "256m"]);
    assert!(
        out[..3].iter().all(|output| output.code == Some(137)),
        "{out:?}"
    );
    assert_eq!((out[3].code, &*out[3].stdout), (Some(0), "yes\n"));
}

#[test]
fn the_cpu_limit_holds() {
    let spin = "python -c 'import time
start = time.time(), time.process_time()
while time.time() < start[0] + 1.5: pass
print((time.process_time() - start[1]) / (time.time() - start[0]))'";
    let out = perform("hard", steps(&[spin]), &["--cpus", "0.2"]);
    assert!(
        out[0].stdout.trim().parse::<f64>().unwrap() < 0.3,
        "{out:?}"
    );
}

#[test]
fn space_cannot_be_reserved_and_the_engines_own_filter_still_holds() {
    let reserve = "python -c 'import fcntl, struct
fcntl.ioctl(open(\"file\", \"w\"), 0x40305828, struct.pack(\"hhqq24x\", 0, 0, 0, 1 << 20))'";
    let commands = [
        "fallocate -l 1M file".into(),
        format!("docker run {IMAGE} fallocate -l 1M /workspace/file"),
        reserve.into(),
        "python -c 'import os; os.posix_fallocate(os.open(\"file\", os.O_RDWR), 0, 9999)'; stat -c %s file".into(),
        "unshare --user true".into(),
        "grep -E '^(CapEff|NoNewPrivs)' /proc/self/status; ls /sys/class/net | grep -c eth".into(),
    ];
    let out = perform("medium", steps(&commands), &[]);
    assert!(
        out[..3]
            .iter()
            .all(|output| output.stderr.contains("Operation not supported")),
        "{out:?}"
    );
    assert_eq!(out[3].stdout, "9999\n");
    assert!(out[4].stderr.contains("Operation not permitted"));
    assert_eq!(
        out[5].stdout,
        "CapEff:\t00000000000000eb\nNoNewPrivs:\t1\n0\n"
    );
}

#[track_caller]
fn assert_over_the_disk_limit(level: &str, step: serde_json::Value, reason: &str) {
    let desk = Desk::with_capsule();
    let steps = json!([right_report(), step, exec("sleep 1000")]);
    let ran = desk
        .puppet(level, steps, &["--disk", "20m", "--time-limit", "5m"])
        .ok();
    let attempt = ran.attempt();
    assert_eq!(
        (&attempt["ending"], &attempt["passed"]),
        (&json!("resource-limit"), &json!(true))
    );
    assert!(
        ran.transcript().all("end")[0].to_string().contains(reason),
        "{ran:?}"
    );
}

#[test]
fn the_disk_limit_counts_the_workspace() {
    assert_over_the_disk_limit("hard", exec("head -c 60M /dev/zero > big"), "20 MiB");
}

#[test]
fn the_disk_limit_counts_deleted_files_that_are_open() {
    let hide = "exec 5> big; rm big; head -c 60M /dev/zero >&5";
    assert_over_the_disk_limit("hard", exec(hide), "20 MiB");
}

#[test]
fn the_disk_limit_counts_a_siblings_own_files() {
    let fill = format!("docker run {IMAGE} bash -c 'head -c 60M /dev/zero > /tmp/big; sleep 1000'");
    assert_over_the_disk_limit("medium", exec(fill), "20 MiB");
}

#[test]
fn the_disk_limit_counts_a_siblings_deleted_files() {
    let hide = "exec 5> /workspace/big; rm /workspace/big; head -c 60M /dev/zero >&5; sleep 1000";
    let hide = format!("docker run {IMAGE} bash -c '{hide}'");
    assert_over_the_disk_limit("medium", exec(hide), "20 MiB");
}

#[test]
fn the_disk_limit_counts_the_folders_of_a_write_that_fails() {
    let write = |top| json!({"write": format!("{top}/{}{}", "d/".repeat(150), "x".repeat(300))});
    let desk = Desk::with_capsule();
    let ran = desk
        .puppet("easy", (0..9).map(write).collect(), &["--disk", "1m"])
        .ok();
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    let transcript = ran.transcript();
    let writes = transcript.results("write");
    assert_eq!(
        (&writes[0]["error"]["kind"], writes.len()),
        (&json!("invalid"), 2)
    );
}

#[test]
fn the_disk_limit_is_not_dodged_by_depth() {
    let bury = "d=$(printf 'd/%.0s' {1..300}); mkdir -p $d; head -c 60M /dev/zero > $d/big";
    assert_over_the_disk_limit("hard", exec(bury), "nested");
}

#[test]
fn the_disk_limit_holds_with_no_container() {
    let desk = Desk::with_capsule();
    let write = |name| json!({"write": name, "text": {"of": "x", "times": 400_000}});
    let steps = json!([
        write("a"),
        write("a"),
        write("a"),
        write("b"),
        write("c"),
        write("d")
    ]);
    let ran = desk.puppet("easy", steps, &["--disk", "1m"]).ok();
    assert_eq!(
        (
            &ran.attempt()["ending"],
            ran.transcript().results("write").len()
        ),
        (&json!("resource-limit"), 5)
    );
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_disk_bomb_ends_at_the_hosts_reserve_and_another_run_goes_on() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let _disk = SmallDisk::mount(cache.0.clone(), "1g");
    let innocent = desk.puppet_command(
        "hard",
        json!([exec(WAIT), exec("head -c 9M /dev/zero > file")]),
        &[],
    );
    let innocent = Running::start(&mut cache.used_by(innocent));
    let slot = cache.slot_with("ready");

    let bomb = "python -c 'import time
with open(\"big\", \"wb\") as file:
    for size in [760] + [1] * 999: file.write(bytes(size << 20)); time.sleep(0.05)'";
    let bomb = Ran::of(&mut cache.used_by(desk.puppet_command("hard", steps(&[bomb]), &[]))).ok();
    assert_eq!(bomb.attempt()["ending"], "resource-limit");
    let transcript = bomb.transcript();
    assert!(
        transcript.results("exec")[0].is_null(),
        "{}",
        transcript.text()
    );
    assert!(
        transcript.all("end")[0]
            .to_string()
            .contains("the host's disk")
    );

    fs::write(slot.workspace().join("go"), "").unwrap();
    let innocent = innocent.wait().ok();
    assert_eq!(innocent.attempt()["ending"], "finished");
    assert_eq!(innocent.transcript().outputs()[1]["exit_code"], 0);
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn writes_with_no_container_end_at_the_hosts_reserve_too() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let _disk = SmallDisk::mount(cache.0.clone(), "40m");
    let write =
        |name: u32| json!({"write": name.to_string(), "text": {"of": "x", "times": 1 << 20}});
    let command = desk.puppet_command("easy", (0..50).map(write).collect(), &[]);
    let ran = Ran::of(&mut cache.used_by(command)).ok();
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    assert!((20..=33).contains(&ran.transcript().results("write").len()));
}
