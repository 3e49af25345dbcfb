//! Nothing is left behind, and nothing of a live run is taken.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::{Cache, IMAGE, WAIT, docker, exec, right_report, steps};
use crate::support::{CAPSULE, Desk, Ran, Running, wait_for};

fn start(desk: &Desk, cache: &Cache, level: &str, command: &str) -> Running {
    let command = desk.puppet_command(level, json!([exec(command), right_report()]), &[]);
    Running::start(&mut cache.used_by(command))
}

#[test]
fn a_workspace_is_private_and_nameless_and_goes_with_its_attempt() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let deep = "python -c 'import os\nfor _ in range(10000): os.mkdir(\"d\"); os.chdir(\"d\")'";
    let running = start(&desk, &cache, "hard", &format!("{WAIT}; {deep}"));
    let slot = cache.slot_with("ready");
    assert_eq!(
        fs::metadata(&slot.0).unwrap().permissions().mode() & 0o777,
        0o700
    );
    let description = docker(&[
        "inspect",
        &slot.containers()[0],
        "--format",
        "{{json .Mounts}}",
    ]);
    // The capsule's folder is in the workspace, where the agent sees its name anyway.
    let outside = description.replace(&format!("/workspace/{CAPSULE}"), "");
    assert!(!outside.contains(CAPSULE), "{description}");
    fs::write(slot.workspace().join("go"), "").unwrap();
    running.wait().ok();
    slot.assert_gone();
}

#[test]
fn ctrl_c_leaves_nothing_and_the_run_resumes() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let running = start(
        &desk,
        &cache,
        "medium",
        &format!("docker run {IMAGE} bash -c '{WAIT}'"),
    );
    let slot = cache.slot_with("ready");
    assert_eq!(slot.containers().len(), 2);
    running.signal(Signal::INT);
    let interrupted = running.wait().exits(130);
    slot.assert_gone();

    let resume = desk.command(&["run", "--json", "--resume", interrupted.folder()]);
    let running = Running::start(&mut cache.used_by(resume));
    fs::write(cache.slot_with("ready").workspace().join("go"), "").unwrap();
    assert_eq!(running.wait().ok().attempt()["passed"], true);
}

#[test]
fn after_a_second_ctrl_c_the_container_still_goes() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let mut running = start(&desk, &cache, "hard", "touch ready; sleep 1000");
    let slot = cache.slot_with("ready");
    wait_for("the run to end", || {
        running.signal(Signal::INT);
        running.has_ended().then_some(())
    });
    running.wait().exits(130);
    wait_for("the container to go", || {
        slot.containers().is_empty().then_some(())
    });
    Ran::of(&mut cache.used_by(desk.command(&["clean"]))).ok();
    slot.assert_gone();
}

#[test]
fn after_kill_9_containers_go_at_once_and_the_rest_at_the_next_start() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let live = start(&desk, &cache, "hard", &format!("touch live; {WAIT}"));
    // The sibling's input is blocked, so the host's end is not the next thing that it reads.
    let sibling = format!(
        "yes | docker run -i {IMAGE} bash -c 'sleep 0.5; touch /workspace/busy; sleep 1000'"
    );
    let busy = start(&desk, &cache, "medium", &sibling);
    let paused = start(&desk, &cache, "hard", "touch paused; sleep 1000");
    let slots = ["live", "busy", "paused"].map(|file| cache.slot_with(file));
    docker(&["pause", &slots[2].containers()[0]]);
    drop((busy, paused));
    wait_for("the containers to go", || {
        slots[1].containers().is_empty().then_some(())
    });

    Ran::of(&mut cache.used_by(desk.puppet_command("easy", json!([]), &[]))).ok();
    slots[1].assert_gone();
    slots[2].assert_gone();
    let cleaned = Ran::of(&mut cache.used_by(desk.command(&["clean"]))).ok();
    assert_eq!(
        cleaned.stdout,
        "Leftover attempts removed: 0. Running attempts left alone: 1.\n"
    );
    fs::write(slots[0].workspace().join("go"), "").unwrap();
    assert_eq!(live.wait().ok().attempt()["ending"], "finished");
}

#[test]
fn a_kept_workspace_stays_until_clean_is_told_to_take_it() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let command = desk.puppet_command("hard", steps(&["echo kept > note"]), &["--keep-workspace"]);
    let ran = Ran::of(&mut cache.used_by(command)).ok();
    let (_, rest) = ran.stderr.split_once("is kept in ").unwrap();
    let note = std::path::Path::new(rest.lines().next().unwrap()).join("note");
    Ran::of(&mut cache.used_by(desk.command(&["clean"]))).ok();
    assert_eq!(fs::read_to_string(&note).unwrap(), "kept\n");
    Ran::of(&mut cache.used_by(desk.command(&["clean", "--kept"]))).ok();
    assert!(!note.exists());
}

#[test]
fn clean_finds_a_container_whose_folder_was_deleted() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let running = start(&desk, &cache, "hard", "touch ready; sleep 1000");
    let slot = cache.slot_with("ready");
    docker(&["pause", &slot.containers()[0]]);
    drop(running);
    fs::remove_dir_all(&slot.0).unwrap();
    Ran::of(&mut cache.used_by(desk.command(&["clean"]))).ok();
    slot.assert_gone();
}
