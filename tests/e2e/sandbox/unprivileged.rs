//! A user who is not root, and whose only privilege is the engine's socket.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::reserve::assert_blamed;
use super::{Cache, IMAGE, engine_socket, exec, outputs};
use crate::support::{ANSWER, Desk, PROCTOR, QUESTION, Ran, Running, SmallDisk, guest};

const USER: u32 = 54321;

/// Makes files that only the container's root can read, change or remove.
const HOARD: &str = "umask 077; mkdir -p closed/inner; echo secret > closed/inner/file
    cp /bin/true setuid; chmod 4755 setuid; mkdir -m 0 shut; chown nobody closed/inner";

struct User {
    desk: Desk,
    cache: Cache,
}

impl User {
    fn new() -> Self {
        let desk = Desk::with_capsule();
        // The build folder may be in root's home.
        let program = desk.path("proctor");
        if fs::hard_link(PROCTOR, &program).is_err() {
            fs::copy(PROCTOR, &program).unwrap();
        }
        fs::copy(guest("puppet"), desk.path("puppet.wasm")).unwrap();
        if rustix::process::geteuid().is_root() {
            chown(desk.path(""), Some(USER), None).unwrap();
        }
        fs::set_permissions(desk.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let cache = Cache::of(&desk);
        Self { desk, cache }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.cache.used_by(Command::new(self.desk.path("proctor")));
        command
            .args(arguments)
            .current_dir(self.desk.path(""))
            .stdin(Stdio::null());
        if rustix::process::geteuid().is_root() {
            command
                .uid(USER)
                .gid(fs::metadata(engine_socket()).unwrap().gid());
        }
        command
    }

    fn puppet(&self, level: &str, steps: Value, flags: &[&str]) -> Running {
        let mut command = self.command(&["run", "--json", "--out", "run", "--tasks", "tasks.json"]);
        command.args([
            "--level",
            level,
            "--agent",
            "./puppet.wasm",
            "--agent-option",
        ]);
        Running::start(command.arg(format!("steps={steps}")).args(flags))
    }
}

fn write_report() -> String {
    format!(
        "umask 077; echo '{}' > report.json",
        json!({QUESTION: ANSWER})
    )
}

#[test]
fn files_that_the_containers_root_made_are_read_written_graded_and_removed() {
    let user = User::new();
    let steps = json!([
        exec(HOARD),
        {"read": "closed/inner/file"},
        {"entries": "shut"},
        exec(format!("docker run -v $PWD:/w -w /w {IMAGE} bash -c 'mkdir -m 700 sibling; touch sibling/file'")),
        {"write": "sibling/new/file", "text": "new"},
        exec(format!("cat sibling/new/file; mkdir -p late/inner; {}", write_report())),
    ]);
    let ran = user.puppet("medium", steps, &[]).wait().ok();
    let transcript = ran.transcript();
    assert!(
        transcript.results("read")[0]["ok"]
            .to_string()
            .contains("secret")
    );
    assert_eq!(transcript.results("entries")[0]["ok"]["entries"], json!([]));
    assert_eq!(outputs(&ran)[2].stdout, "new");
    assert_eq!(ran.attempt()["passed"], true);
    assert_eq!(user.cache.slots(), []);
}

#[test]
fn the_files_of_a_container_that_died_are_graded_and_removed() {
    let user = User::new();
    let command = format!(
        "{HOARD}; {}; prlimit --pid 1 --nofile=0:0; yes",
        write_report()
    );
    let attempt = user
        .puppet("hard", json!([exec(command)]), &[])
        .wait()
        .ok()
        .attempt();
    assert_eq!(
        (&attempt["ending"], &attempt["passed"]),
        (&json!("resource-limit"), &json!(true))
    );
    assert_eq!(user.cache.slots(), []);
}

#[test]
fn clean_removes_the_files_of_a_killed_run() {
    let user = User::new();
    let running = user.puppet(
        "hard",
        json!([exec(format!("{HOARD}; touch ready; sleep 1000"))]),
        &[],
    );
    let slot = user.cache.slot_with("ready");
    drop(running);
    let cleaned = Ran::of(&mut user.command(&["clean"])).ok();
    assert!(cleaned.stdout.starts_with("Leftover attempts removed: 1."));
    slot.assert_gone();
}

#[test]
fn a_closed_folder_hides_nothing_from_the_disk_limit() {
    let user = User::new();
    let long = "n=$(printf 'n%.0s' {1..200}); for _ in {1..30}; do mkdir $n; cd $n; done";
    // An access list that lets in everyone but the host's user.
    let bar = "mkdir a; python -c 'import os, struct
entries = (1, 7, -1), (2, 0, os.stat(\"/.proctor\").st_uid), (4, 5, -1), (16, 5, -1), (32, 5, -1)
packed = b\"\".join(struct.pack(\"<HHi\", *entry) for entry in entries)
os.setxattr(\"a\", \"system.posix_acl_access\", struct.pack(\"<I\", 2) + packed)'; cd a";
    for (enter, reason) in [
        ("mkdir -m 700 a a/b; cd a/b", "20 MiB"),
        (
            &format!("{long}; mkdir -m 700 $'\\xff'; cd $'\\xff'"),
            "20 MiB",
        ),
        (
            "mkdir -m 700 {1..600}; cd $(ls -U | grep -x '[0-9]*' | tail -1)",
            "20 MiB",
        ),
        ("chown root .; chmod 700 .", "20 MiB"),
        (bar, "stays closed"),
    ] {
        let hide = format!("{enter}; head -c 60M /dev/zero > file; sleep 1000");
        let flags = ["--disk", "20m", "--time-limit", "2m"];
        let ran = user.puppet("hard", json!([exec(hide)]), &flags).wait().ok();
        assert_eq!(ran.attempt()["ending"], "resource-limit", "{enter}");
        let end = ran.transcript().all("end")[0].to_string();
        assert!(end.contains(reason), "{enter}: {end}");
        assert_eq!(user.cache.slots(), []);
        fs::remove_dir_all(ran.folder).unwrap();
    }
}

#[test]
fn an_attempt_that_keeps_making_closed_folders_is_measured_and_goes_on() {
    let user = User::new();
    // The first folder changes hands when it is measured. The file never does.
    let make = "mkdir -m 700 first; touch first/file
        while [ -O first ] && [ $(stat -c %u /.proctor) != 0 ]; do mktemp -dp . >&2; sleep 0.01; done
        stat -c %u first/file";
    let flags = ["--disk", "32m", "--time-limit", "2m"];
    let ran = user.puppet("hard", json!([exec(make)]), &flags).wait().ok();
    assert_eq!(ran.attempt()["ending"], "finished");
    assert_eq!(outputs(&ran)[0].stdout, "0\n");
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_closed_folder_hides_nothing_at_the_hosts_reserve() {
    let user = User::new();
    let _disk = SmallDisk::mount(user.cache.0.clone(), "200m");
    let hide = "while d=$(mktemp -dp .) && head -c 2M /dev/zero > $d/file; do sleep 0.02; done
        sleep 1000";
    assert_blamed(user.puppet("hard", json!([exec(hide)]), &[]));
}

#[test]
fn doctor_passes() {
    let ran = Ran::of(&mut User::new().command(&["doctor"])).ok();
    assert!(
        ran.stdout.contains("the host read what it wrote"),
        "{ran:?}"
    );
}
