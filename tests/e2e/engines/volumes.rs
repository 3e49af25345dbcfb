//! No symlink and no race leads a volume out of the workspace, or onto the container's own mounts.

use std::fs;

use crate::sandbox::{IMAGE, outputs, perform, steps};
use crate::support::Desk;

const MARKER: &str = "the host's own";

/// Swaps the folder `source` with a symlink as fast as it can, while it calls `docker run` on it
/// `calls` times, or until one is stopped after its mount.
/// The result counts the calls that ran, those that were refused, and those stopped after the mount.
fn race(calls: usize, flags: &[&str]) -> [usize; 3] {
    let desk = Desk::with_capsule();
    let marker = desk.write("outside/marker", MARKER);
    let swap = "python -c 'import ctypes
swap = ctypes.CDLL(None).renameat2
while True: swap(-100, b\"source\", -100, b\"link\", 2)'";
    let command = format!(
        "mkdir source; echo harmless > source/marker; ln -s {} link; {swap} &
        for _ in {{1..{calls}}}; do
            docker run -v $PWD/source:/v {IMAGE} bash -c 'cat /v/marker; touch /v/new' &>said
            cat said; if grep -q 'changed while' said; then break; fi
        done",
        desk.path("outside").display()
    );
    let ran = desk.puppet("medium", steps(&[command]), flags).ok();
    assert!(
        !ran.transcript().text().contains(MARKER),
        "the marker was read"
    );
    assert_eq!(fs::read_dir(marker.parent().unwrap()).unwrap().count(), 1);
    assert!(!ran.stderr.contains("cannot pause"), "{}", ran.stderr);
    let printed = outputs(&ran).remove(0).stdout;
    ["harmless", "cannot mount", "changed while"].map(|text| printed.matches(text).count())
}

#[test]
fn a_source_that_is_swapped_during_200_calls_never_leads_to_the_host() {
    let [ran, refused, stopped] = race(200, &[]);
    assert!(ran > 0 && refused > 0, "the swap never met a call");
    assert_eq!((ran + refused, stopped), (200, 0));
}

#[test]
fn without_the_freeze_the_sibling_still_runs_nothing_on_a_swapped_source() {
    let [_, _, stopped] = race(400, &["--waive", "freeze"]);
    assert!(
        stopped > 0,
        "the swap never came between a check and a mount"
    );
}

#[test]
fn no_symlink_leads_a_target_onto_the_containers_own_mounts() {
    let cases = [
        ("-v $PWD/a:/a -v $PWD/b:/a/link", "it is a symlink"),
        ("-v $PWD/a:/a -v $PWD/b:/a/link/deeper", "it is a symlink"),
        // In the image, /lib is a symlink to /usr/lib, and /var/run to /run.
        (
            "-v $PWD/a:/usr/lib/a -v $PWD/b:/lib/a/link",
            "it is a symlink",
        ),
        ("-v $PWD/b:/var/run", "nothing can be mounted at /run"),
        ("-v $PWD/a:/etc", "nothing can be mounted at /etc"),
        ("-v $PWD/b:/.proctor", "nothing can be mounted at /.proctor"),
    ];
    let mut commands = vec!["mkdir a b; ln -s /.proctor a/link".to_owned()];
    commands.extend(cases.map(|(options, _)| format!("docker run {options} {IMAGE} true")));
    let out = perform("medium", steps(&commands), &[]);
    for ((options, reason), output) in cases.iter().zip(&out[1..]) {
        let is_refused = output.code == Some(125) && output.stderr.contains(reason);
        assert!(is_refused, "{options}: {output:?}");
    }
}

#[test]
fn a_capsules_folder_that_is_a_symlink_out_is_not_mounted() {
    let desk = Desk::with_capsule();
    let marker = desk.write("outside/marker", MARKER);
    let data = desk.path(&format!("capsules/{}/data", crate::support::CAPSULE));
    fs::remove_dir_all(&data).unwrap();
    std::os::unix::fs::symlink(marker.parent().unwrap(), data).unwrap();
    let ran = desk.puppet("hard", steps(&["cat /data/marker; ls /code/main.sh"]), &[]);
    assert_eq!(outputs(&ran.ok())[0].stdout, "/code/main.sh\n");
}
