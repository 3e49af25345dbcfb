use serde_json::{Value, json};

use super::{Output, Reader};

fn reread(question: &str, reference: Value, old: &str, new: &str) -> Option<Value> {
    let old = Output::of_log(old);
    let reader = Reader::locate(question, &[reference], &old, &[&old])?;
    reader.read(&Output::of_log(new)).ok()
}

#[test]
fn a_repeated_value_is_told_apart_by_the_question() {
    let question = "Report the test recall of SVM.";
    for (old, new) in [
        (
            "SVM train recall 100.0 test recall 100.0\nkNN train recall 100.0 test recall 100.0",
            "SVM train recall 99.0 test recall 97.5\nkNN train recall 98.0 test recall 96.0",
        ),
        (
            "model,recall,precision\nkNN,100.0,100.0\nSVM,100.0,100.0",
            "model,recall,precision\nSVM,97.5,95.0\nkNN,99.0,98.0",
        ),
        (
            "    precision recall\nSVM 100.0 100.0\nkNN 100.0 100.0",
            "    precision recall\nSVM 91.0 97.5\nkNN 92.0 93.0",
        ),
        (
            "kNN\nrecall: 100.0\nSVM\nrecall: 100.0",
            "SVM\nrecall: 97.5\nkNN\nrecall: 90.0",
        ),
    ] {
        assert_eq!(
            reread(question, json!(100.0), old, new),
            Some(json!(97.5)),
            "{old}"
        );
    }
}

#[test]
fn the_name_of_a_row_does_not_favour_its_first_number() {
    let line =
        |train, test| format!("random forest model: train recall {train} test recall {test}");
    for (split, answer) in [("train", 0.9), ("test", 0.8)] {
        let question = format!("Report the {split} recall of the random forest model.");
        let found = reread(&question, json!(1.0), &line(1.0, 1.0), &line(0.9, 0.8));
        assert_eq!(found, Some(json!(answer)));
    }
}

#[test]
fn places_that_fit_equally_must_agree() {
    let read = |new| {
        reread(
            "Report the score.",
            json!(0.5),
            "a score 0.5\nb score 0.5",
            new,
        )
    };
    assert_eq!(read("a score 0.7\nb score 0.7"), Some(json!(0.7)));
    assert_eq!(read("a score 0.7\nb score 0.8"), None);
}

#[test]
fn the_text_around_an_answer_may_change() {
    let old = "n = 200, took 3 s\nage  0.4312  0.05  <2e-16 ***\n";
    let new = "warning\nn = 181, took 12 s\nage -0.0127 0.051 0.31\n";
    assert_eq!(
        reread("Report the estimate for age.", json!(0.4312), old, new),
        Some(json!(-0.0127))
    );
}

#[test]
fn the_new_answer_is_spelled_like_the_old() {
    let read = |reference| {
        reread(
            "Report the accuracy.",
            reference,
            "accuracy 0.93\naccuracy is 0.93126",
            "accuracy 0.91\naccuracy is 0.90874",
        )
    };
    assert_eq!(read(json!(0.93126)), Some(json!(0.90874)));
    assert_eq!(read(json!(0.931)), Some(json!(0.909)));
    assert_eq!(read(json!(93.126)), Some(json!(90.874)));
    let old = "accuracy 1.0\naccuracy is 1.0000";
    assert_eq!(
        reread(
            "Report the accuracy.",
            json!(1),
            old,
            "accuracy 1.0\naccuracy is 0.9712"
        ),
        Some(json!(0.9712))
    );
}

#[test]
fn nothing_is_guessed() {
    for (question, reference, old, new) in [
        // A small number with no word of the question near it.
        (
            "Report the number of clusters.",
            json!(3),
            "took 3 s",
            "took 4 s",
        ),
        // One of a series that is now longer.
        (
            "Report the loss.",
            json!(0.125),
            "loss 0.5\nloss 0.125",
            "loss 0.5\nloss 0.2\nloss 0.1",
        ),
        // Rows that have changed places.
        (
            "Report the error for k = 5.",
            json!(0.125),
            "k,error\n5,0.125\n9,0.3",
            "k,error\n9,0.1\n5,0.2",
        ),
        // Another row may be the best now.
        (
            "Report the highest accuracy.",
            json!(0.925),
            "SVM 0.925\nkNN 0.9",
            "SVM 0.8\nkNN 0.9",
        ),
        (
            "Report the model that won.",
            json!("SVM"),
            "model SVM 0.9\nmodel kNN 0.8",
            "model SVM 0.7\nmodel kNN 0.8",
        ),
        ("Report the loss.", json!(0.125), "loss 0.125", "loss nan"),
    ] {
        assert_eq!(reread(question, reference, old, new), None, "{question}");
    }
}

#[test]
fn strings_and_lists_are_read_from_their_lines() {
    let read = |reference, old, new| reread("Report the best models.", reference, old, new);
    assert_eq!(
        read(
            json!("svm"),
            "Best model of 4: SVM (0.9)",
            "Best model of 3: Random forest (0.85)"
        ),
        Some(json!("Random forest"))
    );
    assert_eq!(
        read(
            json!(["a", "b"]),
            "best models ['a', 'b']",
            "best models ['c', 'a', 'd']"
        ),
        Some(json!(["c", "a", "d"]))
    );
    assert_eq!(
        read(
            json!([0.1, 2]),
            "best models: 0.10 2",
            "best models: 0.25  3"
        ),
        Some(json!([0.25, 3]))
    );
}

#[test]
fn an_answer_that_varies_is_found_within_its_interval() {
    let references = [json!(0.51), json!(0.52), json!(0.53)];
    let reader = Reader::locate(
        "Report the error.",
        &references,
        &Output::of_log("rate 0.5\nerror 0.505"),
        &[],
    );
    assert_eq!(
        reader.unwrap().read(&Output::of_log("rate 0.5\nerror 0.7")),
        Ok(json!(0.7))
    );
}
