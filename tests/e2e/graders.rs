//! The built-in graders, as the components that ship.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CAPSULE, Desk, QUESTION, corebench_data};

/// For each entry of a result file, whether its task passed, and each of its questions.
fn grade(desk: &Desk, tasks: &str, entries: &[Value], grader: &str) -> Vec<(bool, Vec<bool>)> {
    desk.write("results.json", json!(entries).to_string());
    let graded = desk.proctor(&[
        "grade",
        "results.json",
        "--tasks",
        tasks,
        "--grader",
        grader,
        "--json",
    ]);
    let attempts = graded.ok().attempts();
    assert_eq!(attempts.len(), entries.len());
    let verdicts = entries.iter().enumerate().map(|(index, entry)| {
        let id = &entry["capsule_id"];
        let repeat = entries[..=index]
            .iter()
            .filter(|other| other["capsule_id"] == *id)
            .count();
        let attempt = attempts
            .iter()
            .find(|attempt| attempt["capsule"] == *id && attempt["repeat"] == repeat)
            .unwrap();
        assert_eq!(attempt["flags"], json!([]));
        let questions = attempt["questions"].as_array().unwrap().iter();
        (
            attempt["passed"] == true,
            questions
                .map(|question| question["correct"] == true)
                .collect(),
        )
    });
    verdicts.collect()
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn corebench_agrees_with_the_original_on_750_cases_and_tolerant_accepts_all_that_it_does() {
    let data = corebench_data();
    let cases = fs::read_to_string(data.join("grader-cases.jsonl")).unwrap();
    let cases: Vec<Value> = cases
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(cases.len(), 750);
    let entries: Vec<_> = cases
        .iter()
        .map(|case| json!({"capsule_id": case["capsule_id"], "result_report": case["report"]}))
        .collect();
    let (desk, tasks) = (Desk::new(), data.join("core_train.json"));
    let [official, tolerant] = ["corebench", "tolerant"]
        .map(|grader| grade(&desk, tasks.to_str().unwrap(), &entries, grader));
    for ((case, official), tolerant) in cases.iter().zip(official).zip(tolerant) {
        assert_eq!(
            json!(official),
            json!([case["task_correct"], case["questions_correct"]]),
            "{case}"
        );
        assert!(
            official
                .1
                .iter()
                .zip(&tolerant.1)
                .all(|(official, tolerant)| official <= tolerant),
            "{case}"
        );
    }
}

#[test]
fn the_two_graders_differ_as_the_manual_says() {
    let table = [
        (json!(96.12499135323452), json!({"a.": 96.12}), false, true),
        (json!(96.12499135323452), json!({"a.": 96}), false, false),
        (json!(97.22), json!({"a.": 97.2222}), false, true),
        (json!(1.0), json!({"a.": 1.4}), false, false),
        (json!(131), json!({"a.": 131.4}), false, false),
        (json!(1e-05), json!({"a.": 0.4}), false, false),
        (json!(4.44e-16), json!({"a.": 4.44e-16}), true, true),
        (json!(1000), json!({"a.": "1,000"}), false, true),
        (json!("blue"), json!({"a.": "Blue. "}), false, true),
        (json!("C"), json!({"a.": "C++"}), false, false),
        (
            json!([0.1, 0.05]),
            json!({"a.": "[0.1, 0.05]"}),
            false,
            true,
        ),
        (json!([0.1, 0.05]), json!({}), false, false),
        (json!(1), json!({" a": 1}), false, true),
    ];
    let (mut tasks, mut entries) = (Vec::new(), Vec::new());
    for (index, (reference, report, ..)) in table.iter().enumerate() {
        let id = format!("capsule-{index}");
        tasks.push(json!({"capsule_id": id, "task_prompt": "", "results": vec![json!({"a.": reference}); 3]}));
        entries.push(json!({"capsule_id": id, "result_report": report}));
    }
    let desk = Desk::new();
    desk.write_tasks(&tasks);
    let [official, tolerant] =
        ["corebench", "tolerant"].map(|grader| grade(&desk, "tasks.json", &entries, grader));
    for (index, row) in table.iter().enumerate() {
        assert_eq!(
            (official[index].0, tolerant[index].0),
            (row.2, row.3),
            "{row:?}"
        );
    }
}

#[test]
fn no_report_within_the_limit_makes_a_grader_fail() {
    let desk = Desk::new();
    let runs = vec![json!({QUESTION: [1], "Name it.": "x"}); 3];
    let mut entry = desk.add_capsule(CAPSULE);
    entry["results"] = runs.into();
    desk.write_tasks(&[entry]);
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (answer, other_is_right) in [
        ("NaN".to_owned(), true),
        ("9".repeat(100_000), true),
        (format!("[{}0]", "0,".repeat(1_000_000)), true),
        (nested(990), true),
        (nested(1_000_000), false),
    ] {
        let report = format!(r#"{{"Name it.": 0, "{QUESTION}": {answer}, "Name it.": "x"}}"#);
        let steps = desk.write(
            "steps.json",
            json!([{"write": "report.json", "text": report}]).to_string(),
        );
        let (puppet, steps) = (
            crate::support::guest("puppet"),
            format!("steps=@{}", steps.display()),
        );
        for grader in ["corebench", "tolerant"] {
            let arguments = [
                "--level",
                "easy",
                "--agent",
                &puppet,
                "--agent-option",
                &steps,
                "--grader",
                grader,
            ];
            let attempt = desk.run(&arguments).ok().attempt();
            assert!(
                !attempt["flags"].to_string().contains("grader-error"),
                "{grader} {answer:.20}"
            );
            let correct = [0, 1].map(|index| attempt["questions"][index]["correct"] == true);
            assert_eq!(correct, [false, other_is_right], "{grader} {answer:.20}");
        }
    }
}
