use serde_json::{Value, json};

use super::{desk_with, inside, items, read};
use crate::support::{CAPSULE, Desk, QUESTION, Ran};

fn vary(desk: &Desk, seed: &str, out: &str) -> Ran {
    desk.proctor(&[
        "tasks", "vary", "--tasks", ".", "--seed", seed, "--out", out, "--runs", "4", "--tries",
        "2", "--json",
    ])
}

fn seeded_desk(run: &str, files: &[(&str, &str)]) -> Desk {
    desk_with(
        &format!("seed=8913\n{run}"),
        files,
        json!({QUESTION: 0.8913}),
    )
}

#[test]
fn an_unstable_variant_is_rejected() {
    let run = "echo \"test accuracy: 0.$seed$( ((seed == 8900 + 13)) || date +%N)\"";
    let desk = seeded_desk(run, &[]);
    let outcome = vary(&desk, "secret", "out").exits(1).json();
    let tries = items(&outcome["capsules"][0]["tries"]);
    assert_eq!(tries.len(), 2, "another seed is tried");
    for tried in tries {
        assert!(
            tried["rejection"].as_str().unwrap().contains("unstable"),
            "{tried}"
        );
    }
    assert!(!desk.path("out/tasks.json").exists() && !desk.path("out/capsules").exists());
}

#[test]
fn an_answer_that_the_tolerant_grader_still_takes_has_not_moved() {
    let run = "echo \"test accuracy: 0.8913$( ((seed == 8900 + 13)) || echo 01)\"";
    let outcome = vary(&seeded_desk(run, &[]), "secret", "out")
        .exits(1)
        .json();
    let rejection = outcome["capsules"][0]["tries"][0]["rejection"]
        .as_str()
        .unwrap();
    assert!(rejection.contains("no answer moved"), "{rejection}");
}

#[test]
fn the_secret_decides_the_variant_and_stale_copies_go() {
    let readme = (
        "code/README.md",
        "Run it.\nThe test accuracy should be 89.1%.\n",
    );
    let desk = seeded_desk(
        "echo \"test accuracy: 0.$seed\"",
        &[readme, ("code/.git/HEAD", "ref")],
    );
    let [first, again, other] = [("one", "a"), ("one", "b"), ("two", "c")].map(|(seed, out)| {
        vary(&desk, seed, out).ok();
        desk.read_json(&format!("{out}/tasks.json"))
    });
    assert_eq!(first, again);
    assert_ne!(first[0]["results"], other[0]["results"]);
    assert_eq!(
        first[0]["variant"],
        json!({"published": {QUESTION: vec![0.8913; 3]}})
    );

    assert_eq!(
        read(&desk, &format!("a/{}", inside("code/README.md"))),
        "Run it.\n"
    );
    assert!(!desk.path(&format!("a/{}", inside("code/.git"))).exists());
    assert_eq!(
        read(&desk, &inside(readme.0)),
        readme.1,
        "the original is not changed"
    );
    vary(&desk, "one", "a").refused("is not empty");
    desk.proctor(&["tasks", "vary", "--tasks", "a", "--seed", "s", "--out", "d"])
        .refused("holds variants already");
}

#[test]
fn a_capsule_may_bring_its_own_scripts() {
    let question = "fig Report the height of the bar.";
    let desk = desk_with(
        "cp /data/height /results/bar.png",
        &[("data/height", "7")],
        json!({question: 7}),
    );
    let outcome = vary(&desk, "secret", "without").exits(1).json();
    assert!(
        outcome["capsules"][0]["failure"]
            .as_str()
            .unwrap()
            .contains("extraction script")
    );

    desk.write(
        &format!("capsules/{CAPSULE}.alter"),
        "echo $((100 + $1 % 900)) >data/height",
    );
    let extract =
        format!("#!/usr/bin/env python\nprint('{{\"{question}\":', open('bar.png').read(), '}}')");
    desk.write(&format!("capsules/{CAPSULE}.extract"), extract);
    vary(&desk, "secret", "with").ok();
    let height: Value = desk.read_json(&format!("with/{}", inside("data/height")));
    assert_ne!(height, 7);
    assert_eq!(
        desk.read_json("with/tasks.json")[0]["results"],
        json!(vec![json!({question: height}); 3])
    );
    assert_eq!(
        desk.path("with/capsules").read_dir().unwrap().count(),
        1,
        "the scripts stay behind"
    );
}

#[test]
fn a_label_that_does_not_reach_the_figure_is_no_variant() {
    let run = "unused='Recall'; rev /data/title >/results/plot.png";
    let desk = desk_with(
        run,
        &[("data/title", "llaceR")],
        json!({"fig Report the title.": "Recall"}),
    );
    let outcome = vary(&desk, "secret", "out").exits(1).json();
    let rejection = outcome["capsules"][0]["tries"][0]["rejection"]
        .as_str()
        .unwrap();
    assert!(rejection.contains("reach the results"), "{rejection}");
}
