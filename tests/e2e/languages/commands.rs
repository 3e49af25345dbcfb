//! What `proctor plugin` says, and what it refuses.

use std::fs;

use sha2::{Digest, Sha256};

use super::project::Project;
use crate::support::{Desk, Ran, guest};

#[test]
fn new_overwrites_nothing() {
    let desk = Desk::new();
    let notes = desk.write("taken/agent.py", "mine");
    desk.proctor(&["plugin", "new", "taken"])
        .refused("not empty");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    desk.proctor(&["plugin", "new", "taken/agent.py"])
        .refused("cannot use");

    let ignored = desk.write("cloned/.gitignore", "mine");
    desk.proctor(&["plugin", "new", "cloned"]).ok();
    assert_eq!(fs::read_to_string(ignored).unwrap(), "mine");
    assert!(desk.path("cloned/agent.py").exists());
}

#[test]
fn new_names_the_languages_that_have_a_grader() {
    let desk = Desk::new();
    let ran = desk.proctor(&["plugin", "new", "--lang", "go", "--grader", "mine"]);
    ran.refused("use --lang rust or python");
    assert!(!desk.path("mine").exists());
}

#[test]
fn a_missing_tool_gets_its_install_command() {
    for (language, command) in [
        ("rust", "rustup target add wasm32-wasip2"),
        ("python", "pip install componentize-py"),
        ("go", "conda install"),
        ("c", "pip install ziglang"),
        ("javascript", "npm install"),
    ] {
        let project = Project::new(language, "bare", &[]);
        assert!(project.desk.path(&project.file(".gitignore")).exists());
        let mut build = project.desk.command(&["plugin", "build", &project.name]);
        Ran::of(build.env("PATH", project.desk.path("empty"))).refused(command);
    }
}

#[test]
fn build_says_what_it_looked_for() {
    let desk = Desk::new();
    desk.proctor(&["plugin", "build"])
        .refused("none of Cargo.toml, agent.py");
    desk.write("agent.py", "");
    desk.write("grader.py", "");
    desk.proctor(&["plugin", "build"])
        .refused("both agent.py and grader.py");
}

#[test]
fn a_failed_build_shows_the_reason_and_keeps_the_last_component() {
    let project = Project::new("go", "broken", &[]);
    let component = project.desk.write(&project.file("agent.wasm"), "earlier");
    project
        .desk
        .write(&project.file("more.go"), "package main\nvar _ = nonesuch\n");
    project.build().refused("undefined: nonesuch");
    assert_eq!(fs::read_to_string(component).unwrap(), "earlier");
}

#[test]
fn check_describes_a_component() {
    let (desk, puppet) = (Desk::new(), guest("puppet"));
    let said = desk.proctor(&["plugin", "check", &puppet]).ok().stdout;
    let digest = hex::encode(Sha256::digest(fs::read(&puppet).unwrap()));
    for part in [
        "world      agent",
        "proctor:eval@1.1.0",
        "model.chat, model.chat-batch, shell.exec",
        "KiB",
        &digest,
    ] {
        assert!(said.contains(part), "no {part:?} in {said}");
    }
    let said = desk
        .proctor(&["plugin", "check", &guest("puppet-grader")])
        .ok()
        .stdout;
    assert!(
        said.contains("world      grader") && said.contains("calls      none"),
        "{said}"
    );
}

#[test]
fn check_says_why_a_file_would_be_refused() {
    let desk = Desk::new();
    let foreign = r#"(component
        (import "other:thing/api" (instance (export "f" (func))))
        (core module $m (func (export "run")))
        (core instance $i (instantiate $m))
        (func (export "run") (canon lift (core func $i "run"))))"#;
    for (bytes, reason) in [
        (b"print('hello')".to_vec(), "not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "core Wasm module"),
        (
            wat::parse_str("(component)").unwrap(),
            "does not export `run`",
        ),
        (wat::parse_str(foreign).unwrap(), "imports other:thing/api"),
    ] {
        desk.write("plugin.wasm", bytes);
        let ran = desk.proctor(&["plugin", "check", "plugin.wasm"]).exits(1);
        assert!(ran.stderr.contains(reason), "{}", ran.stderr);
    }
    desk.proctor(&["plugin", "check", "absent.wasm"])
        .refused("cannot read absent.wasm");
}
