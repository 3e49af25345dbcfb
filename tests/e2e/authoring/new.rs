use std::process::Command;

use serde_json::{Value, json};

use super::read;
use super::terminal::Terminal;
use crate::support::{Desk, Ran};

const ANALYSIS: &str = r#"import random
depths = [float(line) for line in open("data/depths.txt")]
print("Run-time: 12.5")
print("noise:", random.random())
print("mean depth:", sum(depths) / len(depths))
open("summary.csv", "w").write(f"site,deepest,range\nlake,{max(depths) + 0.125},{max(depths) - min(depths)}\n")
"#;
const MEAN: &str = "Report \"mean depth\".";

fn desk_with_repository() -> Desk {
    let desk = Desk::new();
    desk.write(
        "paper/README.md",
        "# Lake depths\n\nThe mean depth is 41.25.\nEnjoy.\n",
    );
    desk.write("paper/main.py", ANALYSIS);
    desk.write("paper/data/depths.txt", "40\n42.5\n");
    desk
}

fn new(desk: &Desk, source: &str, flags: &[&str]) -> Ran {
    desk.proctor(&[&["tasks", "new", source, "--tasks", "set"], flags].concat())
}

fn bash(desk: &Desk, script: &str) {
    Ran::of(
        Command::new("bash")
            .args(["-ec", script])
            .current_dir(desk.path("")),
    )
    .ok();
}

fn answers(desk: &Desk, entry: usize) -> Value {
    desk.read_json("set/tasks.json")[entry]["results"].clone()
}

/// Removes the images that a test built, and no layer that another has.
struct Built(String);

impl Drop for Built {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}

#[test]
fn a_git_repository_becomes_a_task_that_the_oracle_passes() {
    let desk = desk_with_repository();
    desk.write("private", "the host's own");
    bash(
        &desk,
        "cd paper; ln -s ../private run; git init -q; git add .
        git -c user.name=test -c user.email=test@example.invalid commit -qm paper",
    );
    let url = format!("file://{}", desk.path("paper").display());
    let ran = new(&desk, &url, &["--pick", "mean depth", "--json"]).ok();
    assert!(
        !ran.stderr.contains("noise") && !ran.stderr.contains("Run-time"),
        "{}",
        ran.stderr
    );
    assert!(
        ran.stderr
            .contains("\"deepest\" for \"lake\" in summary.csv.  42.625"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        ran.json()["removed"],
        json!(["removed an answer from line 3 of code/README.md"])
    );
    assert_eq!(answers(&desk, 0), json!(vec![json!({MEAN: 41.25}); 3]));
    assert_eq!(
        desk.read_json("set/tasks.json")[0]["capsule_title"],
        "Lake depths"
    );
    assert_eq!(read(&desk, "private"), "the host's own");
    assert!(
        !desk.path("set/capsules/paper/code/.git").exists()
            && !desk.path("paper/summary.csv").exists()
    );

    desk.proctor(&["tasks", "check", "--tasks", "set"]).ok();
    let oracle = desk
        .run(&["--tasks", "set", "--agent", "oracle", "--level", "medium"])
        .ok();
    assert_eq!(
        [&oracle.attempt()["ending"], &oracle.attempt()["passed"]],
        [&json!("finished"), &json!(true)]
    );
    new(&desk, &url, &["--yes"]).refused("another --id");
}

#[test]
fn the_author_picks_at_a_prompt() {
    let desk = desk_with_repository();
    let mut terminal = Terminal::start(desk.command(&["tasks", "new", "paper", "--tasks", "set"]));
    terminal.expect("Which questions?");
    terminal.press("99\r");
    terminal.expect("there is no question 99");
    terminal.press("1\r");
    terminal.exits(0);
    assert_eq!(answers(&desk, 0)[0], json!({MEAN: 41.25}));
}

#[test]
fn a_zipped_export_keeps_its_layout_and_its_workbook_is_read() {
    let desk = Desk::new();
    let sheet = "<worksheet xmlns='http://schemas.openxmlformats.org/spreadsheetml/2006/main'>\
        <row><c t='inlineStr'><t>gap</t></c><c t='inlineStr'><t>yield</t></c></row>\
        <row><c><v>5</v></c><c><v>{}</v></c></row></worksheet>";
    let program = format!(
        "import zipfile\nwith zipfile.ZipFile('out.xlsx', 'w') as book:\n    \
         book.writestr('xl/worksheets/sheet1.xml', \"{sheet}\".format(int(open('/built').read()) / 8))\n"
    );
    desk.write("export/code/main.py", program);
    desk.write(
        "export/code/run",
        "#!/bin/bash\nset -ex\npython -u main.py \"$@\"",
    );
    desk.write(
        "export/metadata/metadata.yml",
        "name: A long\n  title\nauthors: []\n",
    );
    desk.write(
        "export/environment/Dockerfile",
        "FROM registry.invalid/base:1\nRUN echo 99 >/built\nENTRYPOINT [\"false\"]\n",
    );
    bash(&desk, "python3 -m zipfile -c capsule-7.zip export");
    let flags = [
        "--image-for",
        "registry.invalid/base:1=proctor-sandbox",
        "--question",
        "Report the yield for a gap of 5.=12.375",
    ];
    new(&desk, "capsule-7.zip", &flags).ok();
    let entry = &desk.read_json("set/tasks.json")[0];
    let _image = Built(entry["image"].as_str().unwrap().into());
    assert_eq!(entry["capsule_title"], "A long title");
    assert_eq!(
        entry["task_prompt"],
        "In the folder code, run: python -u main.py"
    );
    assert!(
        desk.path("set/capsules/capsule-7/results/out.xlsx")
            .is_file()
    );
    let oracle = desk
        .run(&["--tasks", "set", "--agent", "oracle", "--level", "medium"])
        .ok();
    assert_eq!(oracle.attempt()["ending"], "finished");
}

#[test]
fn requirements_are_pinned_to_what_was_installed() {
    let desk = desk_with_repository();
    // The default image has it, so nothing is downloaded.
    desk.write("paper/requirements.txt", "numpy>=1\n");
    new(&desk, "paper", &["--yes"]).ok();
    let pinned = read(&desk, "set/capsules/paper/environment/requirements.txt");
    assert!(
        pinned.contains("numpy==") && !pinned.contains(">="),
        "{pinned}"
    );
}

#[test]
fn what_cannot_become_a_task_is_refused_and_nothing_is_written() {
    let desk = desk_with_repository();
    desk.write("two/a.R", "1");
    desk.write("two/b.R", "2");
    desk.write("notes.txt", "no archive");
    for (source, flags, cause) in [
        ("missing", &[][..], "there is no folder"),
        ("notes.txt", &[], "zip or tar"),
        ("two", &[], "--command \"Rscript a.R\""),
        ("two", &["--command", "echo broken >&2; false"], "broken"),
        ("two", &["--command", "echo nothing"], "no labelled value"),
        ("paper", &[], "--pick"),
        (
            "paper",
            &["--question", "Report the width.=7.77"],
            "no sure place",
        ),
    ] {
        new(&desk, source, flags).refused(cause);
        assert!(!desk.path("set").exists());
    }
}
