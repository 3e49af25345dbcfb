//! A user who is not root, and whose only privilege is the engine's socket.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Cache, IMAGE, engine_socket, exec, outputs};
use crate::support::{ANSWER, Desk, PROCTOR, QUESTION, Ran, Running, guest};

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
    let hide = "mkdir -m 700 a a/b; head -c 60M /dev/zero > a/b/file; sleep 1000";
    let ran = user
        .puppet("hard", json!([exec(hide)]), &["--disk", "20m"])
        .wait()
        .ok();
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    assert_eq!(user.cache.slots(), []);
}

#[test]
fn doctor_passes() {
    let ran = Ran::of(&mut User::new().command(&["doctor"])).ok();
    assert!(
        ran.stdout.contains("the host read what it wrote"),
        "{ran:?}"
    );
}
