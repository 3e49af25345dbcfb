use std::process::Command;

use serde_json::json;

use super::{inside, read};
use crate::support::{Desk, Ran};

const MOTIFS: &str = "Report the number of motifs found.";
const SCORE: &str = "Report the score.";

#[test]
fn a_clean_copy_has_no_leak_and_says_what_went() {
    let desk = Desk::new();
    let mut entries = ["capsule-0000100", "hopeless", "sound"].map(|id| desk.add_capsule(id));
    entries[0]["results"] = json!(vec![json!({MOTIFS: 23, SCORE: 0.8125}); 3]);
    entries[0]["capsule_doi"] = "10.0/a".into();
    desk.write_tasks(&entries);
    desk.write("capsules/hopeless/code/a.py", "print(0.918273645)");
    let notebook = json!({"cells": [
        {"cell_type": "markdown", "source": ["# Search\n", "It ends with 23 motifs found."]},
        {"cell_type": "code", "source": ["search()"], "outputs": [{"text": ["motifs found: 23"]}]},
    ]});
    for (name, text) in [
        ("code/old.txt", "started\nIn all: 23 motifs found!\n"),
        (
            "code/search.py",
            "log = open('old.txt', 'w')\nscore = 0.8125\n",
        ),
        ("code/search.ipynb", &notebook.to_string()),
        (
            "metadata/metadata.yml",
            "description: We found 23 motifs.\n",
        ),
        ("results/output", "23 motifs found\n"),
    ] {
        desk.write(&inside(name), text);
    }
    let mut git = Command::new("bash");
    git.args(["-c", "git init -q && git add old.txt"]);
    Ran::of(git.current_dir(desk.path(&inside("code")))).ok();
    let check = |set| desk.proctor(&["tasks", "check", "--tasks", set, "--no-run"]);
    check(".").exits(1);

    let clean = || desk.proctor(&["tasks", "clean", "--tasks", ".", "--out", "out"]);
    let said = clean().ok().stdout;
    for note in [
        "removed code/.git",
        "line 2 of code/old.txt",
        "cleared the outputs of code/search.ipynb",
        "line 2 of code/search.py answers \"Report the score.\"",
        "hopeless: left out",
        "2 of 3 capsules were changed, and 2 are in out",
    ] {
        assert!(said.contains(note), "no {note} in {said}");
    }
    check("out").ok();
    let copy = |name| read(&desk, &format!("out/{}", inside(name)));
    assert_eq!(copy("code/old.txt"), "started\n");
    assert_eq!(
        copy("metadata/metadata.yml"),
        "description: We found xx motifs.\n"
    );
    assert_eq!(copy("results/output"), "23 motifs found\n");
    entries[0]["results"] = json!(vec![json!({MOTIFS: 23}); 3]);
    assert_eq!(
        desk.read_json("out/tasks.json"),
        json!([entries[0], entries[2]])
    );
    assert!(read(&desk, &inside("code/old.txt")).contains("23"));
    clean().refused("is not empty");
}
