//! `proctor sign` and `proctor verify`.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{CAPSULE, Desk, Ran, repository, tool};

/// With a report, and a try that was abandoned.
fn signed_run(desk: &Desk) -> Ran {
    let ran = desk
        .puppet("easy", json!([{"write": "report.json", "text": "{}"}]), &[])
        .ok();
    fs::remove_file(
        ran.folder
            .join(format!("attempts/{CAPSULE}-easy-1/result.json")),
    )
    .unwrap();
    let ran = desk.proctor(&["run", "--resume", ran.folder()]).ok();
    desk.proctor(&["sign", ran.folder(), "--key", "key", "--new-key"])
        .ok();
    ran
}

fn verify(desk: &Desk, ran: &Ran) -> Ran {
    desk.proctor(&["verify", ran.folder(), "--public-key", "key.pub"])
}

#[test]
fn one_changed_byte_in_any_file_fails_and_names_it() {
    let desk = Desk::with_capsule();
    let ran = signed_run(&desk);
    fs::remove_dir_all(ran.folder.join("grading")).unwrap();
    assert_eq!(
        verify(&desk, &ran).ok().stdout,
        "All 7 files are as they were signed.\n"
    );

    let entries = walkdir::WalkDir::new(&ran.folder)
        .into_iter()
        .map(Result::unwrap);
    let files: Vec<_> = entries
        .map(|entry| entry.path().to_owned())
        .filter(|path| path.is_file())
        .collect();
    assert_eq!(files.len(), 8);
    for path in files {
        let original = fs::read(&path).unwrap();
        let mut changed = original.clone();
        changed[original.len() / 2] ^= 1;
        fs::write(&path, changed).unwrap();
        let name = path.strip_prefix(&ran.folder).unwrap().to_str().unwrap();
        assert!(verify(&desk, &ran).exits(1).stderr.contains(name), "{name}");
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn a_file_that_was_added_or_removed_fails() {
    let desk = Desk::with_capsule();
    let ran = signed_run(&desk);
    fs::remove_dir_all(ran.folder.join("abandoned")).unwrap();
    fs::write(ran.folder.join("attempts/extra"), "").unwrap();
    let stderr = verify(&desk, &ran).exits(1).stderr;
    assert!(stderr.contains(&format!(
        "abandoned/{CAPSULE}-easy-1.1/events.jsonl is missing"
    )));
    assert!(stderr.contains("attempts/extra was added"));
}

#[test]
fn another_key_fails_and_no_key_is_overwritten() {
    let desk = Desk::with_capsule();
    let ran = signed_run(&desk);
    desk.proctor(&["sign", ran.folder(), "--key", "key", "--new-key"])
        .refused("exists");
    desk.proctor(&["sign", ran.folder(), "--key", "key.pub"])
        .refused("not an unencrypted Ed25519 private key");
    desk.proctor(&["sign", ran.folder(), "--key", "other", "--new-key"])
        .ok();
    assert!(verify(&desk, &ran).exits(1).stderr.contains("another key"));
}

#[test]
fn securesystemslib_accepts_the_envelope_and_both_keys() {
    let desk = Desk::with_capsule();
    let ran = signed_run(&desk);
    let mut check = Command::new(tool("dsse/bin/python"));
    check
        .arg(repository("tests/e2e/signing.py"))
        .arg(ran.folder.join("signature.json"));
    let statement = Ran::of(check.args([desk.path("key"), desk.path("key.pub")]))
        .ok()
        .json();
    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(statement["predicate"]["summary"]["abandoned_tries"], 1);
}

#[test]
fn an_envelope_with_many_signatures_is_refused() {
    let desk = Desk::with_capsule();
    let ran = signed_run(&desk);
    let path = format!("{}/signature.json", ran.folder());
    let mut envelope = desk.read_json(&path);
    envelope["signatures"] = json!(vec![envelope["signatures"][0].clone(); 9]);
    desk.write(&path, envelope.to_string());
    let stderr = verify(&desk, &ran).exits(1).stderr;
    assert!(stderr.contains("more than 8 signatures"), "{stderr}");
}
