//! Who is ended when a disk comes down to its reserve, and who is not.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Cache, IMAGE, Slot, WAIT, docker, exec, steps};
use crate::support::{CAPSULE, Desk, Ran, Running, SmallDisk, wait_for};

const MIB: u64 = 1 << 20;

/// A cache on a disk of 400 MiB, whose reserve is 80.
struct Machine {
    _disk: SmallDisk,
    cache: Cache,
    desk: Desk,
}

impl Machine {
    fn new() -> Self {
        let desk = Desk::with_capsule();
        let cache = Cache::of(&desk);
        let _disk = SmallDisk::mount(cache.0.clone(), "400m");
        Self { _disk, cache, desk }
    }

    fn start(&self, level: &str, steps: Value, flags: &[&str]) -> Running {
        let command = self.desk.puppet_command(level, steps, flags);
        Running::start(&mut self.cache.used_by(command))
    }

    /// An attempt that wrote enough to be blamed while there was room, and waits to write again.
    fn neighbour(&self) -> (Running, Slot) {
        let steps = json!([
            {"write": "large", "text": {"of": "x", "times": 11 * MIB}},
            exec(WAIT),
            {"write": "small", "text": "x"},
        ]);
        let running = self.start("hard", steps, &[]);
        (running, self.cache.slot_with("ready"))
    }

    fn free(&self) -> u64 {
        let stats = rustix::fs::statvfs(&self.cache.0).unwrap();
        stats.f_bavail * stats.f_frsize
    }

    /// Takes all but so many bytes at one stroke, as some other program might.
    fn fill_to(&self, free: u64) {
        let mut options = fs::File::options();
        let file = options
            .create(true)
            .append(true)
            .open(self.cache.0.join("filler"))
            .unwrap();
        let (flags, end) = (
            rustix::fs::FallocateFlags::empty(),
            file.metadata().unwrap().len(),
        );
        rustix::fs::fallocate(file, flags, end, self.free() - free).unwrap();
    }

    fn make_room(&self) {
        fs::remove_file(self.cache.0.join("filler")).unwrap();
    }
}

#[track_caller]
fn finish((running, slot): (Running, Slot)) -> Ran {
    fs::write(slot.workspace().join("go"), "").unwrap();
    let ran = running.wait().ok();
    assert_eq!(ran.attempt()["ending"], "finished", "{ran:?}");
    ran
}

#[track_caller]
pub(super) fn assert_blamed(culprit: Running) {
    let ran = culprit.wait().ok();
    assert_eq!(ran.attempt()["ending"], "resource-limit", "{ran:?}");
    let end = ran.transcript().all("end")[0].to_string();
    assert!(end.contains("the host's disk"), "{end}");
}

fn wait_until_frozen(slot: &Slot) {
    let container = slot.containers().remove(0);
    let is_paused = || docker(&["inspect", "-f", "{{.State.Paused}}", &container]) == "true";
    wait_for("the freeze", || is_paused().then_some(()));
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_siblings_deleted_file_ends_its_own_attempt_and_not_a_neighbour() {
    let machine = Machine::new();
    let neighbour = machine.neighbour();
    let hide =
        "cd /workspace; exec 5> big; rm big; while head -c 4M /dev/zero >&5; do sleep 0.03; done";
    let hide = format!("docker run {IMAGE} bash -c '{hide}; sleep 1000'");
    assert_blamed(machine.start("medium", steps(&[hide]), &[]));
    finish(neighbour);
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn of_two_attempts_that_have_grown_alike_only_one_is_ended() {
    let machine = Machine::new();
    machine.fill_to(150 * MIB);
    let grow = |name| {
        let command = format!("head -c 20M /dev/zero > held; touch {name}; {WAIT}");
        let running = machine.start("hard", steps(&[command]), &[]);
        (running, machine.cache.slot_with(name))
    };
    let mut attempts = vec![grow("first"), grow("second")];
    machine.fill_to(70 * MIB);
    let ended = wait_for("one to end", || {
        (attempts.iter_mut()).position(|(running, _)| running.has_ended())
    });
    assert_blamed(attempts.remove(ended).0);
    finish(attempts.remove(0));
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn space_that_no_measurement_finds_is_blamed_on_the_attempt_that_frees_it() {
    let machine = Machine::new();
    // The supervisor cannot see another user's open files.
    let hide = "sudo -u nobody python -c 'import os, tempfile, time
disk, file = os.statvfs(\".\"), tempfile.TemporaryFile(dir=\".\")
os.write(file.fileno(), bytes(disk.f_bavail * disk.f_frsize - (20 << 20))); time.sleep(1000)'";
    assert_blamed(machine.start("hard", steps(&[hide]), &[]));
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn writes_that_left_nothing_on_the_disk_hide_no_growth() {
    let machine = Machine::new();
    let rewrite = json!([
        {"write": "file", "text": {"of": "x", "times": 11 * MIB}},
        {"write": "file", "text": ""},
    ]);
    let steps = json!([
        {"repeat": 3, "steps": rewrite},
        exec(format!("touch started; until [ -e filled ]; do sleep 0.05; done; head -c 20M /dev/zero > held; {WAIT}")),
    ]);
    let running = machine.start("hard", steps, &[]);
    let slot = machine.cache.slot_with("started");
    machine.fill_to(90 * MIB);
    fs::write(slot.workspace().join("filled"), "").unwrap();
    assert_blamed(running);
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn an_attempt_that_has_not_grown_stops_the_run_with_no_result() {
    let machine = Machine::new();
    // So low a limit has it measured as it sleeps, while there is still room.
    let commands = ["head -c 20M /dev/zero > held; sleep 3", WAIT];
    let running = machine.start("hard", steps(&commands), &["--disk", "32m"]);
    machine.cache.slot_with("ready");
    machine.fill_to(20 * MIB);
    let ran = running.wait();
    assert!(ran.stderr.contains("make room, then resume"), "{ran:?}");
    let result = format!("attempts/{CAPSULE}-hard-1/result.json");
    assert!(ran.status != Some(0) && !ran.folder.join(result).exists());
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_freeze_is_off_the_agents_clock() {
    let machine = Machine::new();
    let running = machine.start("hard", steps(&["true", WAIT]), &[]);
    let slot = machine.cache.slot_with("ready");
    let since = Instant::now();
    machine.fill_to(60 * MIB);
    wait_until_frozen(&slot);
    std::thread::sleep(Duration::from_secs(3));
    machine.make_room();
    let waited = since.elapsed();
    let transcript = finish((running, slot)).transcript();
    let clock = |reply: usize| transcript.all("reply")[reply]["clock_ns"].as_u64().unwrap();
    assert!(Duration::from_nanos(clock(1) - clock(0)) < waited);
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn what_was_written_while_there_was_room_is_not_growth() {
    let machine = Machine::new();
    let (running, slot) = machine.neighbour();
    machine.fill_to(75 * MIB);
    wait_until_frozen(&slot);
    finish((running, slot));
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn staging_stops_within_the_reserve_and_goes_on_once_there_is_room() {
    let machine = Machine::new();
    let data = machine.desk.path(&format!("capsules/{CAPSULE}/data/large"));
    let size = 70 * MIB + 5;
    fs::File::create(data).unwrap().set_len(size).unwrap();
    machine.fill_to(120 * MIB);
    let stopped = machine
        .start("easy", json!([{"entries": "/data"}]), &[])
        .wait();
    assert!(
        stopped.stderr.contains("less than 60 MiB free; make room"),
        "{stopped:?}"
    );
    assert_eq!(machine.cache.slots(), []);

    machine.make_room();
    let resume = ["run", "--json", "--resume", stopped.folder()];
    let resumed = Ran::of(&mut machine.cache.used_by(machine.desk.command(&resume))).ok();
    let transcript = resumed.transcript();
    assert_eq!(
        transcript.results("entries")[0]["ok"]["entries"][1]["size"],
        size
    );
}
