//! The process that runs a guest: what it holds, what it can do, and what its death costs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use serde_json::{Value, json};

use super::{BYSTANDER, MARKER, Scene, right_report};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, CAPSULE, Ran, Running, guest, wait_for};

/// Logs, so that a test can tell that it is running, and then never returns.
fn spin() -> Value {
    json!([{"log": "spinning"}, "spin"])
}

fn wait_until_spinning(running: &Running, capsule: &str) {
    let transcript = running
        .folder
        .join(format!("attempts/{capsule}-easy-1/events.jsonl"));
    wait_for("the agent to spin", || {
        let events = fs::read_to_string(&transcript).ok()?;
        events.contains(r#""message":"spinning""#).then_some(())
    });
}

/// The children that run the agent and the grader. Each is named after its component's digest.
fn wasm_processes(running: &Running) -> [u32; 2] {
    let threads = fs::read_dir(format!("/proc/{}/task", running.id())).unwrap();
    let children =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    let children = String::from_iter(children);
    let manifest: Value =
        serde_json::from_slice(&fs::read(running.folder.join("run.json")).unwrap()).unwrap();
    let config = &manifest["config"];
    [&config["conditions"]["agent"], &config["grader"]].map(|plugin| {
        let runs_it = |child: &&str| {
            let command = fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap_or_default();
            command.contains(plugin["digest"].as_str().unwrap())
        };
        children
            .split_whitespace()
            .find(runs_it)
            .unwrap()
            .parse()
            .unwrap()
    })
}

/// Says which of the texts are anywhere in the memory that a process can write.
fn holds<const N: usize>(process: u32, texts: [&[u8]; N]) -> [bool; N] {
    let memory = File::open(format!("/proc/{process}/mem")).unwrap();
    let maps = fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    let mut found = [false; N];
    for line in maps.lines().filter(|line| line.contains(" rw")) {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
        let mut bytes = vec![0; (end - start) as usize];
        let _ = memory.read_exact_at(&mut bytes, start);
        for (found, text) in found.iter_mut().zip(texts) {
            let pattern = String::from_iter(text.iter().map(|byte| format!("(?-u:\\x{byte:02x})")));
            *found |= regex::bytes::Regex::new(&pattern).unwrap().is_match(&bytes);
        }
    }
    found
}

fn kill(process: u32) {
    kill_process(Pid::from_raw(process as i32).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn its_memory_holds_no_key_and_no_answer() {
    let (scene, provider) = (Scene::new(), Provider::script([Reply::text("Hello.")]));
    let first = json!([{"chat": {"messages": [{"user": "Hello."}]}}]);
    let mut command = scene.command_for_both(first, spin(), &provider.flags(Wire::OpenAi));
    let running = Running::start(command.env("OPENAI_API_KEY", MARKER));
    wait_until_spinning(&running, BYSTANDER);
    assert_eq!(provider.requests()[0].key, MARKER);

    let (text, bits) = (ANSWER.to_string(), ANSWER.to_ne_bytes());
    let sought = [
        BYSTANDER.as_bytes(),
        MARKER.as_bytes(),
        text.as_bytes(),
        &bits,
    ];
    let [agent, grader] = wasm_processes(&running);
    assert_eq!(holds(agent, sought), [true, false, false, false]);
    assert_eq!(holds(grader, [MARKER.as_bytes()]), [false]);
    assert_eq!(
        holds(running.id(), [sought[1], sought[3]]),
        [true; 2],
        "the search finds what is there"
    );
    for process in [agent, grader] {
        assert_eq!(fs::read(format!("/proc/{process}/environ")).unwrap(), b"");
    }
}

#[test]
fn it_keeps_no_file_that_the_host_inherited() {
    let scene = Scene::new();
    let proctor = scene.command_for_both(spin(), spin(), &[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"exec "$@" 7<outside/secret"#, "sh"]);
    shell.arg(proctor.get_program()).args(proctor.get_args());
    shell.envs(
        proctor
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let running = Running::start(shell.current_dir(proctor.get_current_dir().unwrap()));
    wait_until_spinning(&running, CAPSULE);
    let has_secret = |process: u32| {
        let files = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
        let mut files = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        files.any(|path| path.ends_with("secret"))
    };
    assert!(has_secret(running.id()));
    assert_eq!(wasm_processes(&running).map(has_secret), [false; 2]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn it_cannot_open_a_file_or_a_socket_or_reach_another_process() {
    let scene = Scene::new();
    let running = Running::start(&mut scene.command_for_both(spin(), spin(), &[]));
    wait_until_spinning(&running, CAPSULE);
    for process in wasm_processes(&running) {
        let tracee = super::tracee::Tracee::attach(process);
        let path = tracee.store(format!("{}/secret\0", scene.outside()).as_bytes());
        let (host, here) = (running.id().into(), libc::AT_FDCWD as u64);
        assert_eq!(tracee.call(libc::SYS_gettid, [0; 3]), i64::from(process));
        for (call, arguments) in [
            (libc::SYS_open, [path, 0, 0]),
            (libc::SYS_openat, [here, path, 0]),
            (
                libc::SYS_socket,
                [libc::AF_INET as u64, libc::SOCK_STREAM as u64, 0],
            ),
            (
                libc::SYS_socket,
                [libc::AF_UNIX as u64, libc::SOCK_STREAM as u64, 0],
            ),
            (libc::SYS_clone3, [0; 3]),
            (libc::SYS_execve, [path, 0, 0]),
            (libc::SYS_kill, [host, 0, 0]),
            (libc::SYS_fcntl, [0, libc::F_SETOWN as u64, host]),
            (libc::SYS_ptrace, [libc::PTRACE_GETREGS.into(), host, 0]),
            (libc::SYS_process_vm_readv, [host, 0, 0]),
        ] {
            assert_eq!(
                tracee.call(call, arguments),
                -i64::from(libc::EPERM),
                "call {call}"
            );
        }
    }
}

#[test]
fn killing_it_loses_no_finished_attempt() {
    let scene = Scene::new();
    let second = json!([right_report(), {"log": "spinning"}, "spin"]);
    let flags = ["--time-limit", "10s"];
    let running =
        Running::start(&mut scene.command_for_both(json!([right_report()]), second, &flags));
    wait_until_spinning(&running, BYSTANDER);
    let result = running
        .folder
        .join(format!("attempts/{CAPSULE}-easy-1/result.json"));
    let finished = fs::read(&result).unwrap();
    wasm_processes(&running).into_iter().for_each(kill);

    let ran = running.wait().ok();
    assert_eq!(fs::read(&result).unwrap(), finished);
    let attempts = ran.attempts();
    let outcomes = attempts
        .iter()
        .map(|one| json!([one["ending"], one["passed"]]));
    assert_eq!(
        Value::from_iter(outcomes),
        json!([["finished", true], ["time-limit", true]])
    );
    assert_eq!(ran.json()["summary"]["abandoned_tries"], 1);
}

#[test]
fn it_ends_with_a_host_that_is_killed() {
    let scene = Scene::new();
    let running = Running::start(&mut scene.command_for_both(spin(), spin(), &[]));
    wait_until_spinning(&running, CAPSULE);
    let processes = wasm_processes(&running);
    drop(running);
    for process in processes {
        // A process that nobody has reaped yet has no command line.
        let command = || fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        wait_for("the process to end", || command().is_empty().then_some(()));
    }
}

#[test]
fn too_little_address_space_is_a_fault_and_the_run_resumes() {
    let scene = Scene::new();
    let steps = format!("steps={}", json!([right_report()]));
    let flags = ["--agent-option", &steps, "--capsule", CAPSULE];
    let mut command = scene.agent_command(&guest("puppet"), &flags);
    let (current, maximum) = (Some(4 << 30), Some(4 << 30));
    // SAFETY: this makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::As, Rlimit { current, maximum })?)) };
    let ran = Ran::of(&mut command).exits(1);
    let fault = &ran.attempt()["fault"];
    assert_eq!(fault["kind"], "runtime-down");
    assert!(fault["message"].as_str().unwrap().contains("ulimit -v"));

    let resumed = scene
        .desk
        .proctor(&["run", "--json", "--resume", ran.folder()]);
    assert_eq!(resumed.ok().attempt()["passed"], true);
}
