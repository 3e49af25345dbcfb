use serde_json::json;

use super::{desk_with, inside, read};
use crate::support::{Desk, QUESTION};

const RECORD: [&str; 4] = ["tasks", "record", "--tasks", "tasks.json"];

#[test]
fn references_follow_the_place_where_the_old_answers_stood() {
    let (noisy, seen) = ("Report the noise.", "fig Report the title.");
    let run = "echo train accuracy 0.95 test accuracy 0.725; echo noise 1.$(date +%N)1";
    let old = [
        (
            "results/output",
            "train accuracy 0.5 test accuracy 0.5\nnoise 1.5\n",
        ),
        ("results/old.csv", ""),
    ];
    let desk = desk_with(run, &old, json!({}));
    let mut tasks = desk.read_json("tasks.json");
    tasks[0]["results"] = json!([{QUESTION: 0.5, noisy: 1.5, seen: "Loss"}]);
    tasks[0]["note"] = "the author's own".into();
    desk.write("tasks.json", tasks.to_string());
    desk.proctor(&RECORD).ok();

    let task = &desk.read_json("tasks.json")[0];
    let answers = |question: &str| [0, 1, 2].map(|run| task["results"][run][question].clone());
    assert_eq!(answers(QUESTION), [0.725; 3]);
    assert_eq!(answers(seen), ["Loss"; 3]);
    assert!(answers(noisy).windows(2).all(|pair| pair[0] != pair[1]));
    assert_eq!(task["note"], "the author's own");
    assert!(read(&desk, &inside("results/output")).contains("0.725"));
    assert!(!desk.path(&inside("results/old.csv")).exists());
}

#[test]
fn a_recording_that_fails_loses_nothing() {
    for (run, cause) in [
        ("echo no module numpy; exit 1", "no module numpy"),
        ("echo done", "is gone"),
    ] {
        let output = ("results/output", "test accuracy 0.5\n");
        let desk = desk_with(run, &[output], json!({QUESTION: 0.5}));
        let before = read(&desk, "tasks.json");
        let ran = desk.proctor(&RECORD).exits(1);
        assert!(ran.stdout.contains(cause), "{}", ran.stdout);
        assert_eq!(read(&desk, "tasks.json"), before);
        assert_eq!(read(&desk, &inside(output.0)), output.1);
    }
    Desk::new()
        .proctor(&["tasks", "record"])
        .refused("is built in");
}

#[test]
fn a_new_capsule_gets_results_to_take_its_answers_from() {
    let desk = desk_with("echo test accuracy 0.725", &[], json!({QUESTION: 0}));
    let ran = desk.proctor(&RECORD).exits(1);
    assert!(
        ran.stdout.contains("Copy the answer from results/"),
        "{}",
        ran.stdout
    );
    assert_eq!(
        read(&desk, &inside("results/output")),
        "test accuracy 0.725\n"
    );
}

#[test]
fn only_a_number_may_differ_between_runs() {
    let old = [("results/output", "model: first\n")];
    let answers = json!({"Report the model.": "first"});
    let desk = desk_with("echo model: m$(date +%N)", &old, answers);
    let ran = desk.proctor(&RECORD).exits(1);
    assert!(ran.stdout.contains("the runs disagree"), "{}", ran.stdout);
}

#[test]
fn a_capsule_runs_in_the_image_that_it_names_unless_another_is_given() {
    // It cannot be built, which shows that it was asked for.
    let files = [
        (
            "REPRODUCING.md",
            "cd environment && docker build . --tag own\n\ndocker run own bash run\n",
        ),
        ("environment/Dockerfile", "NONSENSE\n"),
    ];
    let desk = desk_with("echo test accuracy 0.725", &files, json!({QUESTION: 0.725}));
    let mut tasks = desk.read_json("tasks.json");
    tasks[0].as_object_mut().unwrap().remove("image");
    desk.write("tasks.json", tasks.to_string());
    let ran = desk.proctor(&RECORD).exits(1);
    assert!(
        ran.stdout.contains("cannot get the image"),
        "{}",
        ran.stdout
    );
    desk.proctor(&[&RECORD[..], &["--image", "proctor-sandbox"]].concat())
        .ok();
}
