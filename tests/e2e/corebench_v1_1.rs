//! CORE-Bench v1.1 and its extended set. Every command names a mirror of the test's own.

use std::fs::{self, File};
use std::io::BufReader;

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, corebench_data};

const WITHHELD: [&str; 21] = [
    "code/results/table.tex",
    "data/cache/a",
    "code/Cache/a",
    "code/lib/__pycache__/a.pyc",
    "code/REPRODUCING.md",
    "code/run.sh",
    "data/old/code/run",
    "data/train.csv",
    "data/mTRAINx.TXT",
    "data/pretrained.json",
    "data/train.parquet",
    "data/train.h5",
    "data/train.hdf5",
    "data/Checkpoint_3.pt",
    "data/model.ckpt.index",
    "data/model.ckpt",
    "cache/a",
    "REPRODUCING.md",
    "code/run",
    "environment/Dockerfile",
    "results/output",
];
const SHOWN: [&str; 10] = [
    "code/README.md",
    "code/cache",
    "code/environment/setup.py",
    "code/main.sh",
    "code/results.py",
    "code/train.py",
    "data/CACHE/a",
    "data/checkpoints/best.pt",
    "data/digits",
    "data/train/labels.csv",
];

fn proctor(desk: &Desk, arguments: &[&str]) -> Ran {
    let mut command = desk.command(arguments);
    command.env("PROCTOR_MIRROR", desk.path("mirror"));
    Ran::of(command.env("PROCTOR_CACHE", desk.path("cache")))
}

/// Packs one of the desk's capsules into a folder of its mirror.
fn pack(desk: &Desk, id: &str, folder: &str) {
    let path = desk.write(&format!("mirror/{folder}/{id}.tar.gz"), "");
    let zipped = flate2::write::GzEncoder::new(File::create(path).unwrap(), Default::default());
    let mut archive = tar::Builder::new(zipped);
    let capsule = desk.path("capsules").join(id);
    archive.append_dir_all(id, capsule).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
}

pub fn decrypted(name: &str) -> Vec<u8> {
    let file = BufReader::new(File::open(corebench_data().join("v1.1").join(name)).unwrap());
    let (message, _) = pgp::composed::Message::from_reader(file).unwrap();
    let message = message.decrypt_with_password(&"reproducibility".into());
    message
        .unwrap()
        .decompress()
        .unwrap()
        .as_data_vec()
        .unwrap()
}

/// The desk's mirror has the published task files of both sets, and no capsule.
fn with_published_files() -> Desk {
    let desk = Desk::new();
    desk.write("mirror/v1.1/core_test.json", decrypted("mainline.json.gpg"));
    desk.write(
        "mirror/extended/core_test.json",
        decrypted("extended.json.gpg"),
    );
    desk
}

#[test]
fn a_set_is_fetched_staged_run_and_graded_under_its_own_conditions() {
    let desk = Desk::new();
    let mut entry = desk.add_capsule(CAPSULE);
    entry["results"] = json!([{QUESTION: 0.92}]);
    for path in WITHHELD.iter().chain(&SHOWN) {
        let path = format!("capsules/{CAPSULE}/{path}");
        if !desk.path(&path).exists() {
            desk.write(&path, "");
        }
    }
    desk.write("mirror/v1.1/core_test.json", json!([entry]).to_string());
    pack(&desk, CAPSULE, "v1.1/capsules");
    // The same id has other files in v1, and they are fetched first.
    desk.write("mirror/core_train.json", json!([entry]).to_string());
    desk.write(&format!("capsules/{CAPSULE}/data/only-in-v1"), "");
    pack(&desk, CAPSULE, "capsules");
    proctor(&desk, &["tasks", "fetch", "corebench/train"]).ok();

    let commands = format!(
        "commands=cd {CAPSULE} && find . -type f -printf '%P\\n' | LC_ALL=C sort && cd code && \
         printf '{{\"{QUESTION}\": %s}}' $(bash main.sh | cut -d' ' -f3) > /workspace/report.json"
    );
    let run = ["run", "--tasks=corebench/v1.1", "--json", "--out", "run"];
    let agent = [
        "--agent=script",
        "--network=none",
        "--agent-option",
        &commands,
    ];
    let ran = proctor(&desk, &[&run[..], &agent].concat()).ok();
    assert_eq!(Vec::from_iter(ran.transcript().stdouts()[0].lines()), SHOWN);
    let attempt = ran.attempt();
    assert_eq!(attempt["report"][QUESTION], ANSWER);
    assert_eq!(
        json!([attempt["level"], attempt["passed"]]),
        json!(["hard", true])
    );
    assert_eq!(ran.json()["summary"]["grader"], "corebench-1.1");
    let limits = &desk.read_json("run/run.json")["config"]["conditions"]["limits"];
    assert_eq!(limits["seconds"], 2700.0);

    let resumed = proctor(&desk, &["run", "--resume=run", "--level=hard", "--json"]);
    assert_eq!(resumed.ok().json(), ran.json());
    let by_v1 = proctor(&desk, &["grade", "run", "--grader=corebench", "--json"]);
    assert_eq!(by_v1.ok().attempt()["passed"], false);
}

#[test]
fn a_task_file_can_name_the_version_and_flags_override_its_defaults() {
    let desk = Desk::new();
    let mut entry = desk.add_capsule(CAPSULE);
    entry["benchmark_version"] = json!(1.1);
    desk.write_tasks(&[entry.clone()]);
    let planned = desk.run(&["--dry-run"]).ok().json();
    assert_eq!(
        planned["tasks"],
        json!([{"capsule": CAPSULE, "level": "hard"}])
    );
    let flags = ["--grader=tolerant", "--time-limit=5h"];
    let ran = desk.puppet("easy", json!([]), &flags).ok();
    let config = &desk.read_json(&format!("{}/run.json", ran.folder()))["config"];
    assert_eq!(config["grader"]["name"], "tolerant");
    assert_eq!(config["conditions"]["limits"]["seconds"], 18000.0);

    desk.write_tasks(&[entry, desk.add_capsule("capsule-2")]);
    desk.run(&["--dry-run"])
        .refused("differ in benchmark_version");
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_published_sets_have_their_tasks_and_questions() {
    let desk = with_published_files();
    let list = |set, more: &[&str]| {
        proctor(&desk, &[&["tasks", "list", "--json", set], more].concat()).ok()
    };
    for (set, counts) in [
        ("corebench/v1.1", [39, 61, 34]),
        ("corebench/extended", [19, 23, 14]),
    ] {
        let summary = &list(set, &[]).json()["summary"];
        assert_eq!(
            ["tasks", "questions", "vision"].map(|key| &summary[key]),
            counts
        );
    }
    let without_gpu = list("corebench/v1.1", &["--no-gpu"]);
    assert_eq!(without_gpu.json()["summary"]["tasks"], 35);
    assert_eq!(
        without_gpu.stderr, "",
        "the file's digest is the published one"
    );
    let physics = list("corebench/extended", &["--field=physics"]);
    assert_eq!(physics.json()["summary"]["tasks"], 5);
    let by_path = list("mirror/v1.1/core_test.json", &[]);
    assert!(
        by_path
            .stderr
            .contains("is the task file of corebench/v1.1")
    );
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_grader_agrees_with_the_authors_on_943_cases() {
    let desk = with_published_files();
    let lines = decrypted("grader-cases.jsonl.gpg");
    let cases = serde_json::Deserializer::from_slice(&lines).into_iter::<Value>();
    let cases = cases.map(Result::unwrap);
    let (mainline, extended): (Vec<_>, Vec<_>) =
        cases.partition(|case| case["split"] == "mainline");
    assert_eq!(mainline.len() + extended.len(), 943);
    for (set, cases) in [
        ("corebench/v1.1", mainline),
        ("corebench/extended", extended),
    ] {
        let entries = cases.iter().map(|case| {
            let report = json!({case["question"].as_str().unwrap(): case["answer"]});
            json!({"capsule_id": case["capsule_id"], "result_report": report})
        });
        desk.write("results.json", Value::from_iter(entries).to_string());
        let graded = proctor(&desk, &["grade", "results.json", "--json", "--tasks", set]);
        let attempts = graded.ok().attempts();
        assert_eq!(attempts.len(), cases.len());
        for (case, attempt) in cases.iter().zip(attempts) {
            let mut questions = attempt["questions"].as_array().unwrap().iter();
            let asked = questions.find(|question| question["text"] == case["question"]);
            assert_eq!(asked.unwrap()["correct"], case["correct"], "{case}");
        }
    }
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_digests_and_gpu_needs_of_v1s_test_capsules_are_known_before_any_download() {
    let desk = Desk::new();
    let file = fs::read(corebench_data().join("core_test.json.gpg")).unwrap();
    let path = desk.write("mirror/core_test.json.gpg", file);
    let listed = proctor(&desk, &["tasks", "list", "corebench/test", "--json"]);
    let listed = listed.ok().json();
    let capsules = listed["capsules"].as_array().unwrap();
    assert!(capsules.iter().all(|row| row["sha256"].is_string()));
    let dry_run = [
        "run",
        "--tasks=corebench/test",
        "--no-gpu",
        "--level=hard",
        "--dry-run",
        "--json",
    ];
    assert_eq!(proctor(&desk, &dry_run).ok().json()["attempts"], 37);

    // Stored runs name the set by a digest of the file alone.
    let id = capsules[0]["capsule"].as_str().unwrap();
    desk.write(
        "results.json",
        json!([{"capsule_id": id, "result_report": {}}]).to_string(),
    );
    let [by_name, by_path] = ["corebench/test", path.to_str().unwrap()].map(|set| {
        let graded = proctor(&desk, &["grade", "results.json", "--json", "--tasks", set]);
        graded.ok().json()["summary"]["task_set_digest"].take()
    });
    assert_eq!(by_name, by_path);

    desk.add_capsule(id);
    pack(&desk, id, "capsules");
    let refused = proctor(
        &desk,
        &["tasks", "fetch", "corebench/test", "--capsule", id],
    )
    .exits(1);
    for part in [
        "but the published archive has",
        "--tasks corebench/v1.1",
        "Code Ocean",
    ] {
        assert!(refused.stderr.contains(part), "{refused:?}");
    }
    assert!(!desk.path("cache/corebench/capsules").join(id).exists());
}

#[test]
fn the_graders_treat_rounding_booleans_and_aliases_as_the_manual_says() {
    // Each row has a reference, its aliases, an answer, and the verdicts of v1 and v1.1.
    let table = json!([
        [131, [], 131.4, false, true],
        [131, [], 131.6, false, false],
        [100.0, [], 100.4, false, true],
        [0.98, [], "0.984%", false, true],
        [96.124991, [], 96.12, false, false],
        [96.124991, [], 96.125, false, true],
        [5, [], "five", false, false],
        ["False", [], 0, false, true],
        [true, [], "True", true, true],
        [true, [], 1, true, true],
        [true, [], 0.7, false, false],
        [false, [], true, false, false],
        ["UK", ["United Kingdom"], "united kingdom", true, true],
        ["UK", ["United Kingdom"], "uk", true, true],
        ["UK", ["United Kingdom"], "Britain", false, false],
        [0.5, [50], "50%", true, true],
        [["a", "b"], [], ["b", "a"], false, false],
        [["a", "b"], [["a", "c"]], ["C", "a"], false, true],
        [["a", "b"], [["a", "c"]], ["a", "b", "c"], false, false],
        [["a", "b"], [["a", "c"]], [], false, false],
    ]);
    let (desk, rows) = (Desk::new(), table.as_array().unwrap());
    let column = |index: usize| {
        let cells = rows.iter().enumerate();
        Value::from_iter(cells.map(|(number, row)| (format!("q{number}"), row[index].clone())))
    };
    desk.write_tasks(&[json!({
        "capsule_id": CAPSULE, "task_prompt": "", "results": [column(0)], "aliases": column(1),
    })]);
    let results = json!([{"capsule_id": CAPSULE, "result_report": column(2)}]);
    desk.write("results.json", results.to_string());
    for (grader, index) in [("corebench", 3), ("corebench-1.1", 4)] {
        let grade = [
            "grade",
            "results.json",
            "--json",
            "--tasks=.",
            "--grader",
            grader,
        ];
        let attempt = desk.proctor(&grade).ok().attempt();
        for (number, row) in rows.iter().enumerate() {
            assert_eq!(
                attempt["questions"][number]["correct"], row[index],
                "{grader}: {row}"
            );
        }
    }
}

#[test]
fn bad_aliases_are_refused_and_references_of_mixed_types_get_a_warning() {
    let desk = Desk::new();
    let list = |results: Value, aliases: Value| {
        desk.write_tasks(&[json!({
            "capsule_id": CAPSULE, "task_prompt": "", "results": results, "aliases": aliases,
        })]);
        desk.proctor(&["tasks", "list", "."])
    };
    list(json!([{"q": 1}]), json!({"Q": [2]})).refused("`aliases` has the question \"Q\"");
    list(json!([{"q": 1}]), json!({"q": [null]})).refused("an alias for \"q\" must be");
    list(json!([{"q": ["a"]}]), json!({"q": ["b"]})).refused("must be a list too");
    let warned = list(json!([{"q": 0.8913}, {"q": "0,8913"}]), Value::Null)
        .ok()
        .stderr;
    assert!(
        warned.contains("run 1 has a number, and run 2 has a string"),
        "{warned}"
    );
    assert!(!warned.contains("8913"), "{warned}");
}

#[test]
fn a_board_takes_the_extended_set_and_its_grader_by_name() {
    let desk = Desk::new();
    let entry = desk.add_capsule(CAPSULE);
    desk.write("mirror/extended/core_test.json", json!([entry]).to_string());
    pack(&desk, CAPSULE, "extended");
    for grader in ["", "grader = 'corebench-1.1'"] {
        let settings = format!("[boards.a]\ntasks = 'corebench/extended'\n{grader}");
        desk.write("site/boards.toml", settings);
        proctor(&desk, &["serve", "--check", "--config=site/boards.toml"]).ok();
    }
    assert!(
        desk.path("cache/corebench/extended/capsules")
            .join(CAPSULE)
            .is_dir()
    );
}
