//! What is accepted as a plugin.

use crate::support::{Desk, guest};

fn refusal_of(bytes: impl AsRef<[u8]>, cause: &str) {
    let desk = Desk::new();
    desk.write("agent.wasm", bytes);
    let ran = desk.run(&["--agent", "agent.wasm"]).refused(cause);
    assert!(
        ran.stderr.contains("agent.wasm is refused"),
        "{}",
        ran.stderr
    );
    assert!(!ran.folder.exists());
}

/// Exports a `run` that takes nothing.
fn component(imports: &str) -> Vec<u8> {
    let run = r#"(core module $m (func (export "run")))
        (core instance $i (instantiate $m))
        (func (export "run") (canon lift (core func $i "run")))"#;
    wat::parse_str(format!("(component {imports} {run})")).unwrap()
}

#[test]
fn what_is_not_a_component_is_refused() {
    refusal_of("print('hello')", "not WebAssembly");
    refusal_of("", "not WebAssembly");
    refusal_of(wat::parse_str("(module)").unwrap(), "core Wasm module");
    let whole = std::fs::read(guest("puppet")).unwrap();
    refusal_of(&whole[..whole.len() / 2], "does not compile");
}

#[test]
fn an_unknown_import_is_refused_by_name() {
    let other = r#"(import "acme:secrets/keys@1.0.0" (instance (export "get" (func))))"#;
    refusal_of(component(other), "it imports acme:secrets/keys@1.0.0");
    refusal_of(component(r#"(import "bare" (func))"#), "it imports bare");
    let later = r#"(import "proctor:eval/browser@1.9.0" (instance (export "open" (func))))"#;
    refusal_of(component(later), "proctor:eval/browser@1.9.0");
}

#[test]
fn the_wrong_world_is_refused() {
    refusal_of(
        wat::parse_str("(component)").unwrap(),
        "does not export `run`",
    );
    refusal_of(component(""), "does not fit proctor:eval@1.1.0");
    Desk::new()
        .run(&["--agent", "corebench"])
        .refused("pass it as --grader");
    Desk::new()
        .run(&["--grader", "script"])
        .refused("pass it as --agent");
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let desk = Desk::with_capsule();
    let run = || {
        let mut command = desk.puppet_command("easy", serde_json::json!([]), &[]);
        crate::support::Ran::of(command.env("PROCTOR_CACHE", desk.path("cache"))).ok()
    };
    run();
    let compiled: Vec<_> = desk.path("cache/compiled").read_dir().unwrap().collect();
    assert_eq!(compiled.len(), 2);
    for entry in compiled {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(run().attempt()["ending"], "finished");
}
