//! What an agent finds in its container at each level.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION};

fn files_at(desk: &Desk, level: &str) -> Vec<String> {
    let list =
        format!("cd {CAPSULE} && find . -mindepth 1 ! -type d -printf '%P\\n' | LC_ALL=C sort");
    let transcript = desk.script(level, &list, &[]).ok().transcript();
    transcript.stdouts()[0].lines().map(str::to_owned).collect()
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap);
    let read = |path: &Path| (path.to_owned(), fs::read(path).unwrap_or_default());
    entries.map(|entry| read(entry.path())).collect()
}

#[test]
fn each_level_withholds_its_parts_and_both_entry_points() {
    let desk = Desk::with_capsule();
    desk.write(&format!("capsules/{CAPSULE}/code/run.sh"), "");
    desk.write(&format!("capsules/{CAPSULE}/code/running.py"), "");
    let always = [
        "code/README.md",
        "code/main.sh",
        "code/running.py",
        "data/digits",
    ];
    let recipe = [
        "REPRODUCING.md",
        "code/run",
        "code/run.sh",
        "environment/Dockerfile",
    ];
    for (level, more) in [
        ("easy", &["results/output"][..]),
        ("medium", &recipe),
        ("hard", &[]),
    ] {
        let mut wanted = [&always, more].concat();
        wanted.sort_unstable();
        assert_eq!(files_at(&desk, level), wanted, "{level}");
    }
}

#[test]
fn a_capsule_may_lack_any_part() {
    let desk = Desk::with_capsule();
    let capsule = desk.path(&format!("capsules/{CAPSULE}"));
    fs::remove_dir_all(&capsule).unwrap();
    fs::create_dir(&capsule).unwrap();
    let commands = "touch /code/a /data/b /results/c && ls capsule-*/*/? | wc -l";
    assert_eq!(
        desk.script("hard", commands, &[])
            .ok()
            .transcript()
            .stdouts(),
        ["3\n"]
    );
}

#[test]
fn the_pristine_capsule_is_never_changed() {
    let desk = Desk::with_capsule();
    let before = contents(&desk.path("capsules"));
    let commands = "echo more >> /data/digits && rm -r /code/* && echo done";
    assert_eq!(
        desk.script("medium", commands, &[])
            .ok()
            .transcript()
            .stdouts(),
        ["done\n"]
    );
    assert_eq!(contents(&desk.path("capsules")), before);
}

#[test]
fn a_link_in_a_capsule_brings_in_nothing_from_the_host() {
    let desk = Desk::with_capsule();
    let link = desk.path(&format!("capsules/{CAPSULE}/data/link"));
    std::os::unix::fs::symlink(desk.path("tasks.json"), link).unwrap();
    let transcript = desk
        .script("hard", "test -L /data/link && cat /data/link", &[])
        .ok()
        .transcript();
    assert!(
        transcript.outputs()[0]["stderr"]
            .as_str()
            .unwrap()
            .contains("No such file")
    );
}

#[test]
fn a_reference_answer_is_nowhere_that_the_agent_can_read() {
    let desk = Desk::with_capsule();
    let everything = "grep -rsI -D skip '' /workspace /tmp /run /etc/hosts /proc/self/mountinfo; env; \
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'";
    let seen_at = |level| desk.script(level, everything, &[]).ok().transcript().text();
    assert!(
        seen_at("easy").contains(&ANSWER.to_string()),
        "the search finds what is there"
    );
    assert!(!seen_at("hard").contains(&ANSWER.to_string()));
}

#[test]
fn only_the_easy_prompt_goes_without_what_to_run() {
    let desk = Desk::with_capsule();
    for (level, says_what_to_run) in [("easy", false), ("medium", true), ("hard", true)] {
        let steps = serde_json::json!([{"read": "task.txt"}]);
        let transcript = desk.puppet(level, steps, &[]).ok().transcript();
        let prompt = &transcript.events[0]["assignment"]["prompt"];
        assert_eq!(&transcript.results("read")[0]["ok"]["contents"], prompt);
        assert!(prompt.as_str().unwrap().contains(QUESTION));
        assert_eq!(
            transcript.text().contains("Run main.sh."),
            says_what_to_run,
            "{level}"
        );
    }
}
