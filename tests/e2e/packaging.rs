//! The wheel and the tarball, installed as someone with no Rust would install them.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::{Desk, PROCTOR, Ran, install, repository};

#[test]
fn the_wheel_and_the_tarball_run_in_an_empty_folder_with_no_cargo_on_the_path() {
    install("venv");
    let desk = Desk::new();
    let here = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        Ran::of(command.args(arguments).current_dir(desk.path(""))).ok()
    };
    let flags = ["--binary", PROCTOR, "--out", "dist"];
    let made = here(&repository("scripts/package"), &flags).stdout;
    let [wheel, tarball] = Vec::from_iter(made.lines()).try_into().unwrap();

    // A machine with an older glibc than the tag's refuses the wheel, as its loader would the binary.
    let symbols = here("objdump".as_ref(), &["--dynamic-syms", PROCTOR]).stdout;
    let release = Regex::new(r"GLIBC_2\.(\d+)").unwrap();
    let releases = release.captures_iter(&symbols);
    let newest = releases.map(|found| found[1].parse::<u32>().unwrap()).max();
    let tag = Regex::new(r"-py3-none-manylinux_2_(\d+)_").unwrap();
    let promised: u32 = tag.captures(wheel).expect(wheel)[1].parse().unwrap();
    assert!(promised >= newest.unwrap(), "{wheel} needs {newest:?}");

    here("python3".as_ref(), &["-m", "venv", "venv"]);
    here(
        &desk.path("venv/bin/pip"),
        &["install", "--no-index", wheel],
    );
    assert_runs_the_sample_set(&desk.path("venv/bin"));

    fs::create_dir(desk.path("unpacked")).unwrap();
    let unpack = ["-xf", tarball, "-Cunpacked", "--strip-components=1"];
    here("tar".as_ref(), &unpack);
    let unpacked = desk.path("unpacked/proctor");
    here("cmp".as_ref(), &[PROCTOR, unpacked.to_str().unwrap()]);
    assert_runs_the_sample_set(&desk.path("unpacked"));
}

/// The path holds only this folder, and the home and the cache are new.
fn assert_runs_the_sample_set(path: &Path) {
    let (home, empty) = (Desk::new(), Desk::new());
    let mut run = Command::new("proctor");
    run.env_clear().env("PATH", path).env("HOME", home.path(""));
    run.args(["run", "--level", "easy", "--json"]);
    let attempts = Ran::of(run.current_dir(empty.path(""))).ok().attempts();
    assert!(attempts.iter().all(|one| one["ending"] == "finished"));
    assert!(attempts.iter().any(|one| one["passed"] == true));
}
