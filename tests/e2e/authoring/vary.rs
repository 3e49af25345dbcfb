use std::fs::File;
use std::time::UNIX_EPOCH;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{desk_with, inside, items, read};
use crate::support::{CAPSULE, Desk, QUESTION, Ran, Running, wait_for};

fn vary(desk: &Desk, seed: &str, out: &str) -> Ran {
    desk.proctor(&[
        "tasks", "vary", "--tasks", ".", "--seed", seed, "--out", out, "--runs", "4", "--tries",
        "2", "--json",
    ])
}

/// The analysis is in `main.sh`, which an agent gets at every level.
fn desk_running(main: &str, files: &[(&str, &str)], answers: Value) -> Desk {
    let desk = desk_with("bash main.sh", files, answers);
    desk.write(&inside("code/main.sh"), main);
    desk
}

fn seeded_desk(main: &str, files: &[(&str, &str)]) -> Desk {
    desk_running(
        &format!("seed=8913\n{main}"),
        files,
        json!({QUESTION: 0.8913}),
    )
}

/// What became of the only capsule, which gets no variant.
fn refusal(desk: &Desk) -> Value {
    vary(desk, "secret", "out").exits(1).json()["capsules"][0].clone()
}

#[track_caller]
fn assert_says(reason: &Value, words: &str) {
    assert!(reason.as_str().unwrap().contains(words), "{reason}");
}

/// Makes a variant in `out`, and returns the alteration that was kept and the new answer.
fn varied(desk: &Desk) -> (Value, Value) {
    let outcome = vary(desk, "secret", "out").ok().json();
    let kept = items(&outcome["capsules"][0]["tries"]).last().unwrap();
    let answer = desk.read_json("out/tasks.json")[0]["results"][0][QUESTION].clone();
    (kept["alteration"].clone(), answer)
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
    let desk = desk_running(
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

#[test]
fn cells_move_where_no_row_can_be_spared() {
    let main = r#"[ $(wc -l </data/t.csv) = 101 ] || exit 1
        sum=0
        for x in $(tail -n 100 /data/t.csv | cut -d, -f2 | tr -d .); do ((sum += x)); done
        echo "test accuracy: 0.$((1000 + sum % 9000))""#;
    let answer = |table: &str| {
        let cell = |row: &str| row.split_once(',').unwrap().1.replace('.', "");
        let cells = table.lines().skip(1).map(cell);
        let sum: u32 = cells.map(|cell| cell.parse::<u32>().unwrap()).sum();
        json!(f64::from(1000 + sum % 9000) / 1e4)
    };
    let mut table = String::from("id,x\n");
    for row in 0..100 {
        table += &format!("{row},{}.{}\n", 10 + row * 37 % 101, 11 + row % 7);
    }
    let desk = desk_running(
        main,
        &[("data/t.csv", table.as_str())],
        json!({QUESTION: answer(&table)}),
    );
    let kept = varied(&desk);
    let altered = read(&desk, &format!("out/{}", inside("data/t.csv")));
    assert_eq!(kept, (json!("cells"), answer(&altered)));
}

#[test]
fn a_loop_count_falls_and_no_timestamp_shows_it() {
    let main = "epochs=1000\necho \"test accuracy: 0.$((epochs * 9 - 87))\"";
    let desk = desk_running(main, &[], json!({QUESTION: 0.8913}));
    let age = |path: &str| {
        let file = File::open(desk.path(path)).unwrap();
        file.set_modified(UNIX_EPOCH).unwrap();
    };
    age(&inside("data/digits"));
    let kept = varied(&desk);
    let copy = |path: &str| format!("out/{}", inside(path));
    let epochs: u32 = read(&desk, &copy("code/main.sh"))[7..10].parse().unwrap();
    assert_eq!(
        kept,
        (json!("counts"), json!(f64::from(epochs * 9 - 87) / 1e4))
    );

    let time = |path: &str| {
        desk.path(&copy(path))
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    assert!(time("code/main.sh") <= time("data/digits"));
    age(&copy("data/digits"));
    let old_files = "find capsule-* -type f -mtime +1 | wc -l";
    let ran = desk.script("hard", old_files, &["--tasks", "out"]).ok();
    assert_eq!(ran.transcript().stdouts(), ["0\n"]);
}

#[test]
fn a_seed_that_the_hard_level_withholds_stays() {
    let run = "seed=8913\necho \"test accuracy: 0.$seed\"";
    let capsule = refusal(&desk_with(run, &[], json!({QUESTION: 0.8913})));
    assert_says(&capsule["failure"], "it has no table, seed");
}

#[test]
fn an_answer_that_is_unstable_unaltered_is_not_varied() {
    let main = "echo \"test accuracy: 0.1$(date +%N)\"";
    let desk = seeded_desk(main, &[("results/output", "test accuracy: 0.8913\n")]);
    assert_says(&refusal(&desk)["failure"], "reproduced in a sure place");
}

#[test]
fn cleaning_that_changes_an_answer_makes_no_variant() {
    let main = "echo \"test accuracy: 0.$((seed - 1 + $(cat *.txt | wc -l)))\"";
    let desk = seeded_desk(main, &[("code/prior.txt", "accuracy 0.8913\n")]);
    assert_says(&refusal(&desk)["failure"], "line 1 of code/prior.txt");
}

#[test]
fn a_label_stays_if_the_new_one_would_be_false_or_given_away() {
    let plain = "fig Report the title.";
    for (question, file, reason) in [
        (plain, ("data/d.bin", "\0Recall"), "data/d.bin holds it"),
        (
            plain,
            ("code/README.md", "Run `bash main.sh Recall`."),
            "needs it",
        ),
        (
            "fig Is the title Recall or Loss?",
            ("data/d", ""),
            "the task names it",
        ),
    ] {
        let main = "echo Recall >/results/plot.png";
        let desk = desk_running(main, &[file], json!({question: "Recall"}));
        assert_says(&refusal(&desk)["tries"][0]["rejection"], reason);
    }
}

#[test]
fn a_variant_that_a_guess_passes_is_rejected() {
    let recall = "Report the recall at depth 7.";
    for (accuracy, guess) in [
        ("100.0", "100"),
        ("0", "0"),
        ("7.0", "7"),
        ("0.655", "0.655"),
        ("0.$seed", "the same answer"),
    ] {
        let main = format!(
            "seed=8913\nif ((seed == 8900 + 13)); then a=0.$((seed)) r=0.$((600 + 55)); else a={accuracy} r=0.$seed; fi
            echo test accuracy: $a; echo recall: $r"
        );
        let desk = desk_running(&main, &[], json!({QUESTION: 0.8913, recall: 0.655}));
        let rejection = &refusal(&desk)["tries"][0]["rejection"];
        assert_says(rejection, &format!("a guess of {guess}"));
    }
}

#[test]
fn an_unstable_try_raises_the_runs_that_the_next_needs() {
    let main = "epochs=1000
        if ((seed == 8900 + 13)); then a=$((epochs * 9 - 87)); else a=2$(date +%N); fi
        echo test accuracy: 0.$a";
    let desk = seeded_desk(main, &[]);
    assert_eq!(varied(&desk).0, "counts");
    assert_eq!(
        desk.read_json("out/tasks.json")[0]["validation"],
        json!({"runs": 30, "failure_bound": 0.099, "confidence": 0.95})
    );
}

#[test]
fn a_variant_set_is_validated_again_by_check() {
    let desk = seeded_desk("echo \"test accuracy: 0.$seed\"", &[]);
    vary(&desk, "secret", "out").ok();
    let mut tasks = desk.read_json("out/tasks.json");
    assert_eq!(tasks[0]["validation"]["runs"], 4);
    let check =
        |flags: &[&str]| desk.proctor(&[&["tasks", "check", "--tasks", "out"], flags].concat());
    assert!(check(&[]).ok().stdout.contains("all 8 runs pass"));

    let drift = "echo \"test accuracy: 0.1$(date +%N)\"";
    desk.write(&format!("out/{}", inside("code/main.sh")), drift);
    assert!(
        check(&["--runs", "2"])
            .exits(1)
            .stdout
            .contains("2 of 2 runs fail")
    );
    for (answer, flaw) in [(0.8913, "no answer moved"), (100.0, "a guess of 100")] {
        tasks[0]["results"] = json!(vec![json!({QUESTION: answer}); 3]);
        desk.write("out/tasks.json", tasks.to_string());
        assert!(check(&["--no-run"]).exits(1).stdout.contains(flaw));
    }
}

#[test]
fn a_finished_capsule_outlives_an_interruption_and_the_rest_is_resumed() {
    let desk = Desk::new();
    let main = "seed=8913\necho \"test accuracy: 0.$seed\"";
    let entries = ["slow", "quick"].map(|id| {
        let mut entry = desk.add_capsule(id);
        entry["results"] = json!(vec![json!({QUESTION: 0.8913}); 3]);
        desk.write(&format!("capsules/{id}/code/main.sh"), main);
        entry
    });
    desk.write_tasks(&entries);
    desk.write("capsules/slow/code/main.sh", "sleep 1000");
    let vary = [
        "tasks", "vary", "--tasks", ".", "--seed", "s", "--out", "out", "--runs", "4", "--jobs",
        "2",
    ];
    let running = Running::start(&mut desk.command(&vary));
    wait_for("a variant", || {
        desk.path("out/tasks.json").exists().then_some(())
    });
    running.signal(Signal::INT);
    assert!(running.wait().exits(130).stdout.contains("quick: varied"));

    desk.write("capsules/slow/code/main.sh", main);
    let resumed = desk.proctor(&[&vary[..], &["--resume"]].concat()).ok();
    assert!(resumed.stdout.contains("2 of 2") && !resumed.stdout.contains("quick"));
    let tasks = desk.read_json("out/tasks.json");
    assert_eq!(
        [&tasks[0]["capsule_id"], &tasks[1]["capsule_id"]],
        ["slow", "quick"]
    );
}
