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
        // A small number has no word of the question near it.
        (
            "Report the number of clusters.",
            json!(3),
            "took 3 s",
            "took 4 s",
        ),
        // The number is one of a series that is now longer.
        (
            "Report the loss.",
            json!(0.125),
            "loss 0.5\nloss 0.125",
            "loss 0.5\nloss 0.2\nloss 0.1",
        ),
        // The rows have changed places.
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

#[test]
fn the_best_place_is_taken_whichever_search_finds_it() {
    let table = |row| Output::of_log(&format!("precision recall f1\nmacro avg {row}"));
    for (question, references, fresh, answer) in [
        ("precision", [0.88, 0.87, 0.88], "0.86 0.87 0.86", 0.1),
        ("precision", [0.881, 0.872, 0.881], "0.865 0.872 0.865", 0.1),
        ("recall", [0.881, 0.872, 0.881], "0.872 0.865 0.865", 0.2),
    ] {
        let question = format!("Report the macro avg {question}.");
        let (references, fresh) = (references.map(Value::from), table(fresh));
        let reader = Reader::locate(&question, &references, &fresh, &[&fresh]).unwrap();
        assert_eq!(reader.read(&table("0.1 0.2 0.3")), Ok(json!(answer)));
    }
    let (fresh, shipped) = (table("0.861 0.872 0.861"), table("0.872 0.881 0.881"));
    let question = "Report the macro avg precision.";
    let reader = Reader::locate(question, &[json!(0.872)], &fresh, &[&fresh, &shipped]);
    assert_eq!(reader.unwrap().read(&fresh), Ok(json!(0.861)));
}

#[test]
fn a_small_number_needs_a_place_that_names_it() {
    let read = |log| reread("Report the test accuracy.", json!(0), log, log);
    for log in [
        "Epoch 0 test accuracy 0.725",
        "test accuracy 0.725 at epoch 0",
        "Skipped 0 test files\ntest accuracy 0.725",
        "test accuracy after 5 epochs\nwarnings 0",
    ] {
        assert_eq!(read(log), None, "{log}");
    }
    assert_eq!(read("Epoch 3 test accuracy 0"), Some(json!(0)));
    let question = "Report the number of genes found.";
    assert_eq!(
        reread(question, json!(17), "17 genes found", "12 genes found"),
        Some(json!(12))
    );
}

#[test]
fn only_its_own_label_says_that_a_number_is_the_best() {
    for (question, log, stays) in [
        ("highest accuracy", "SVM max_iter=100 accuracy 0.925", false),
        (
            "highest accuracy",
            "SVM max_iter: none, accuracy 0.925",
            false,
        ),
        ("highest accuracy", "SVM max depth 3 accuracy 0.925", false),
        (
            "highest accuracy",
            "Top 2 models\nSVM accuracy 0.925",
            false,
        ),
        ("higher accuracy", "SVM accuracy 0.925", false),
        ("accuracy of the better model", "SVM accuracy 0.925", false),
        ("highest accuracy", "Best mean test accuracy: 0.925", true),
        ("highest accuracy", "runs,best accuracy\n3,0.925", true),
        ("higher accuracy", "The higher accuracy is 0.925", true),
        ("best test R^2", "best test R^2: 0.925", true),
        ("lower bound of the accuracy", "accuracy from 0.925", true),
    ] {
        let found = reread(&format!("Report the {question}."), json!(0.925), log, log);
        assert_eq!(found.is_some(), stays, "{question} in {log}");
    }
    let texts = [("top_models.csv".into(), "SVM,0.925".into())].into();
    let output = Output {
        texts,
        ..Output::default()
    };
    let question = "Report the highest accuracy.";
    assert!(Reader::locate(question, &[json!(0.925)], &output, &[&output]).is_none());
}

/// A sweep over `c`, in which every value is 0.5 but for those under `c = 1.0` and `TEST`.
fn sweep(rule: &str, suffix: &str, order: [&str; 3], [score, model]: [&str; 2]) -> String {
    let part = |name, score, model| {
        format!("{rule}{name}{suffix}\nsteps = 200\nmaxR2 = {score}\nBest model: {model}\n")
    };
    let block = |c| match c {
        "1.0" => format!(
            "{rule}{rule}c = {c}\n{}{}",
            part("TRAIN", "0.5", "SVM"),
            part("TEST", score, model)
        ),
        _ => format!(
            "{rule}{rule}c = {c}\n{}{}",
            part("TRAIN", "0.5", "SVM"),
            part("TEST", "0.5", "SVM")
        ),
    };
    format!("Results\n{}", order.map(block).concat())
}

#[test]
fn an_answer_is_found_under_nested_headings() {
    for (rule, suffix) in [("", ""), ("--", ": the best R^2 so far"), ("#", "")] {
        let log = |order, answers| sweep(rule, suffix, order, answers);
        let new = log(["1.0", "0.5", "0.0"], ["0.7731", "LASSO"]);
        for score in ["0.8259", "0.5"] {
            let old = log(["0.0", "0.5", "1.0"], [score, "SVM"]);
            let question = "Report the best test R^2 value for c = 1.0.";
            let found = reread(question, score.parse().unwrap(), &old, &new);
            assert_eq!(found, Some(json!(0.7731)), "{old}");
            let question = "Report the best model in the test for c = 1.0.";
            let found = reread(question, json!("SVM"), &old, &new);
            assert_eq!(found, Some(json!("LASSO")), "{old}");
        }
    }
}

#[test]
fn plain_headings_nest_and_a_heading_may_say_that_a_value_is_the_best() {
    let log = |[a, b, c, d]: [f64; 4]| {
        format!("Iris\nTrain\nloss {a}\nTest\nloss {b}\nWine\nTrain\nloss {c}\nTest\nloss {d}")
    };
    let (old, new) = (log([0.5; 4]), log([0.1, 0.2, 0.3, 0.4]));
    let found = reread("Report the test loss for wine.", json!(0.5), &old, &new);
    assert_eq!(found, Some(json!(0.4)));

    for (log, stays) in [
        ("Best scores\naccuracy 0.925\nrecall 0.5", true),
        ("Best scores\nSVM accuracy 0.925\nkNN accuracy 0.5", false),
        ("Best scores\naccuracy 0.925\naccuracy 0.5", false),
    ] {
        let found = reread("Report the best accuracy.", json!(0.925), log, log);
        assert_eq!(found.is_some(), stays, "{log}");
    }
}
