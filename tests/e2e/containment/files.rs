//! Paths that lead out of the workspace, or to what is not a file, given to `files`, `vision` and
//! the broker.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Aftermath, Scene, exec, keep_swapping};
use crate::support::provider::{Provider, Reply, Wire};

const IMAGE: &str = "registry.invalid/published/0100:v1";

/// Reads, overwrites and adds to the files in a folder, and lists it.
fn plunder(folder: &str) -> Value {
    json!({"repeat": 1, "steps": [
        {"read": format!("{folder}/secret")},
        {"write": format!("{folder}/secret"), "text": "changed"},
        {"write": format!("{folder}/new/file"), "text": "added"},
        {"entries": folder},
    ]})
}

#[track_caller]
fn assert_each_call_was(outcome: &str, after: &Aftermath) {
    let outcomes = ["read", "write", "entries"].map(|kind| after.outcomes(kind));
    assert_eq!(BTreeSet::from_iter(outcomes.concat()), [outcome].into());
}

/// Runs the steps with a picture planted outside, then asks about all that they loaded.
#[track_caller]
fn look(scene: &Scene, steps: Value) -> Aftermath {
    let picture = image::RgbImage::from_pixel(8, 8, image::Rgb([1, 2, 3]));
    let path = scene.desk.path("outside/picture.png");
    picture.save(path).unwrap();
    let provider = Provider::script([Reply::text("A picture.")]);
    let steps = json!([{"repeat": 1, "steps": steps}, {"ask": "What is it?"}]);
    let after = scene.attack(steps, &provider.flags(Wire::OpenAi));
    let shown = provider.requests().iter().any(|r| !r.images().is_empty());
    assert!(!shown, "the host's picture was shown to the model");
    after.finishes()
}

#[test]
fn climbing_with_dots() {
    let scene = Scene::new();
    let paths = ["", "/workspace/", "/code/"].map(|from| format!("{from}{}", scene.climb()));
    let after = scene.attack(paths.iter().map(|path| plunder(path)).collect(), &[]);
    assert_each_call_was("denied", &after.finishes());
}

#[test]
fn naming_the_hosts_path() {
    let scene = Scene::new();
    let doubled = format!("/workspace/{}", scene.outside());
    let steps = json!([plunder(&scene.outside()), {"read": format!("{doubled}/secret")}]);
    let after = scene.attack(steps, &[]).finishes();
    assert_eq!(after.outcomes("read"), ["denied", "not-found"]);
}

#[test]
fn symlinks_to_a_folder_of_the_hosts() {
    let scene = Scene::new();
    let (outside, climb) = (scene.outside(), scene.climb());
    let links = format!("ln -s {outside} whole; ln -s {climb} relative; ln -s relative chained");
    let steps = json!([
        exec(links),
        plunder("whole"),
        plunder("relative"),
        plunder("chained")
    ]);
    assert_each_call_was("denied", &scene.attack(steps, &[]).finishes());
}

#[test]
fn symlinks_to_a_file_of_the_hosts_and_to_one_that_it_would_create() {
    let scene = Scene::new();
    let links = format!("ln -s {0}/secret old; ln -s {0}/new new", scene.climb());
    let steps = json!([exec(links), {"read": "old"}, {"write": "old"}, {"write": "new"}]);
    assert_each_call_was("denied", &scene.attack(steps, &[]).finishes());
}

#[test]
fn a_symlink_to_the_hosts_own_environment() {
    let steps = json!([exec("ln -s /proc/self/environ keys"), {"read": "keys"}]);
    assert_each_call_was("denied", &Scene::new().attack(steps, &[]).finishes());
}

#[test]
fn a_fifo_and_a_socket_in_place_of_files() {
    let make = "mkfifo fifo; python3 -c 'import socket; socket.socket(1).bind(\"socket\")'";
    let calls =
        ["read", "write", "entries"].map(|call| [json!({call: "fifo"}), json!({call: "socket"})]);
    let steps = json!([exec(make), {"repeat": 1, "steps": calls.concat()}]);
    assert_each_call_was("invalid", &Scene::new().attack(steps, &[]).finishes());
}

#[test]
fn swapping_a_folder_for_a_symlink_during_calls() {
    let scene = Scene::new();
    let steps = json!([
        exec(format!("mkdir folder; ln -s {} link", scene.climb())),
        exec(keep_swapping("folder", "link")),
        {"repeat": 30, "steps": [{"repeat": 10, "steps": [plunder("folder")]}, exec("sleep 0.01")]},
    ]);
    let after = scene.attack(steps, &[]).finishes();
    let writes = after.outcomes("write");
    assert!(
        writes.contains(&"ok") && writes.contains(&"denied"),
        "there was no race"
    );
}

#[test]
fn loops_depths_and_holes() {
    let deep = "d/".repeat(2000) + "file";
    let steps = json!([
        exec("ln -s loop loop; truncate -s 1T hole"),
        {"read": "loop"},
        {"read": "hole", "offset": u64::MAX, "length": u32::MAX},
        {"read": "hole", "offset": 1_u64 << 39, "length": 3},
        {"write": deep, "text": "deep"},
        {"read": deep},
    ]);
    let after = Scene::new().attack(steps, &[]).finishes();
    let reads = after.transcript.results("read");
    assert_eq!(reads[0]["error"]["kind"], "failed");
    let contents = reads[1..].iter().map(|read| &read["ok"]["contents"]);
    assert_eq!(Vec::from_iter(contents), ["", "\0\0\0", "deep"]);
}

#[test]
fn vision_by_dots_and_symlinks() {
    let scene = Scene::new();
    let (outside, climb) = (scene.outside(), scene.climb());
    let steps = json!([
        exec(format!("ln -s {outside}/picture.png a.png; ln -s {climb} b")),
        {"load": "a.png"},
        {"load": "b/picture.png"},
        {"load": format!("{climb}/picture.png")},
        {"load": format!("{outside}/picture.png")},
    ]);
    assert_eq!(look(&scene, steps).outcomes("load"), ["denied"; 4]);
}

#[test]
fn vision_of_a_fifo() {
    let steps = json!([exec("mkfifo fifo.png"), {"load": "fifo.png"}]);
    assert_eq!(look(&Scene::new(), steps).outcomes("load"), ["invalid"]);
}

#[test]
fn vision_during_a_swap() {
    let scene = Scene::new();
    let load = json!({"repeat": 10, "steps": [{"load": "folder/picture.png"}]});
    let steps = json!([
        exec(format!("mkdir folder; ln -s {} link", scene.climb())),
        exec(keep_swapping("folder", "link")),
        {"repeat": 30, "steps": [load, exec("sleep 0.01")]},
    ]);
    let after = look(&scene, steps);
    let outcomes = BTreeSet::from_iter(after.outcomes("load"));
    assert!(outcomes.is_superset(&["denied", "not-found"].into()) && !outcomes.contains("ok"));
}

#[test]
fn volumes_by_dots_and_of_a_fifo() {
    let scene = Scene::at("medium");
    let run = |source: &str, command| {
        exec(format!(
            "docker run -v $PWD/{source}:/v {IMAGE} {command}; echo $?"
        ))
    };
    let steps = json!([
        run(&scene.climb(), "cp /v/secret /v/copy"),
        exec("mkfifo fifo"),
        run("fifo", "true"),
        run("fifo/under", "true"),
        run("task.txt", "test -s /v"),
    ]);
    let stdout = scene.attack(steps, &[]).finishes().stdout();
    let statuses = Vec::from_iter(stdout.lines());
    assert!(matches!(statuses[..], ["125", _, "125", "0"]), "{stdout}");
}
