//! The operator's file.

use serde_json::json;

use super::{BOARD, CAPSULES, desk};
use crate::support::nats::Nats;
use crate::support::{Desk, QUESTION, Ran, repository};

const UNPRICED: &str = "[models.local]\nmodel = 'openai/own'\nbase_url = 'http://127.0.0.1:9'\n";

fn check(desk: &Desk, settings: &str) -> Ran {
    desk.write("boards.toml", settings);
    let mut command = desk.command(&["serve", "--check", "--config", "boards.toml"]);
    Ran::of(
        command
            .env_remove("ANTHROPIC_API_KEY")
            .env("OPENAI_API_KEY", "unused"),
    )
}

#[test]
fn a_board_that_could_not_keep_its_promises_is_refused() {
    let desk = desk();
    for (more, cause) in [
        ("privat = true", "unknown field `privat`"),
        ("round_to = 10", "add `private = true`"),
        ("private = true\nround_to = 30", "must divide 100"),
        ("private = true\ncost_bands_usd = [10, 1]", "must rise"),
        (
            "private = true\nnetwork = 'packages'",
            "a private board has no network",
        ),
        (
            "private = true\nnetwork = 'public'",
            "a private board has no network",
        ),
        (
            "audit = true\nnetwork = 'packages'",
            "an audited board has no network",
        ),
        ("audit = true\nprivate = true", "take out `audit`"),
        ("audit = 'tasks.json'", "a reciter would pass it"),
        (
            "private = true\nown_key = 'allowed'",
            "could read the private tasks",
        ),
        ("agents = ['claude']", "not one of: claude-code"),
        (
            "[sign_in.github]\nclient_id = 'a'\nclient_secret_variable = 'UNSET_SECRET'",
            "is not set",
        ),
        ("models = ['absent']", "add a table [models.\"absent\"]"),
        (
            "models = ['anthropic/claude-sonnet-4-5']",
            "ANTHROPIC_API_KEY",
        ),
        ("models = ['local']", "set limits.tokens"),
        (
            "models = ['local']\nquotas.spend_usd = 9",
            "cannot be enforced",
        ),
        (
            "models = ['local']\nbudget.total_usd = 9",
            "cannot be enforced",
        ),
        (
            "models = ['openai/gpt-4o']\nquotas.spend_usd = 9",
            "may cost $16.00",
        ),
        ("grader_options.a = 'b'", "does not take these options"),
        ("limits.memory = 16", "give it a unit"),
        ("limits.cpus = 100000", "more than the machine's"),
        ("capsules = 'absent'", "there is no capsule at"),
        ("[boards.'a/b']\ntasks = 'sample'", "part of its address"),
    ] {
        check(&desk, &format!("{UNPRICED}{BOARD}{more}")).refused(cause);
    }
    let sign_in = "[sign_in.github]\nclient_id = 'a'\nclient_secret_variable = 'OPENAI_API_KEY'";
    let open = format!("sign_up = 'open'\n{sign_in}\n{BOARD}private = true");
    check(&desk, &open).refused("one person can have many accounts");
    check(&desk, &format!("sign_up = 'open'\n{BOARD}")).refused("needs a provider");
    check(&desk, "title = 'Empty'").refused("there is no board");
    check(&desk, &format!("version = 2\n{BOARD}")).refused("upgrade Proctor");
    assert!(!desk.path("proctor-data").exists());
}

/// Any attempt's clock may stand for these seconds, for its container's start and for the disk.
const START_AND_DISK: f64 = 600.0 + 1800.0;

#[test]
fn a_board_of_variants_is_private_unasked() {
    let desk = Desk::new();
    let mut task = desk.add_capsule(CAPSULES[0]);
    task["variant"] = json!({"published": {QUESTION: [0.5]}});
    desk.write_tasks(&[task]);
    let settings = BOARD.replace("easy", "hard") + "repeats = 3\nlimits.time = '10m'\n";
    let board = check(&desk, &format!("jobs = 2\n{settings}")).ok().json()["boards"][0].take();
    assert_eq!([&board["private"], &board["variant"]], [true, true]);
    assert_eq!(
        (&board["network"], &board["tasks"]),
        (&json!("none"), &json!(null))
    );
    assert_eq!(
        board["secrecy"]["release_after_seconds"],
        2.0 * (600.0 + START_AND_DISK + 300.0)
    );
    check(&desk, &(settings + "private = false")).refused("its tasks are variants");
}

#[test]
fn a_private_slot_allows_for_waiting_on_a_model_and_needs_a_clusters_size() {
    let (desk, nats) = (desk(), Nats::start(&[]));
    let check = |settings: &str| {
        desk.write("boards.toml", settings);
        let arguments = ["serve", "--check", "--config", "boards.toml"];
        desk.proctor(&[&arguments[..], &["--cluster", &nats.url()]].concat())
    };
    let slot = |ran: Ran| ran.ok().json()["boards"][0]["secrecy"]["release_after_seconds"].take();
    let board = format!("{BOARD}private = true\nlimits.time = '10m'\nmodels = ['openai/gpt-4o']\n");
    check(&board).refused("set `jobs`");
    assert_eq!(slot(check(&format!("{board}release_after = '1h'"))), 3600.0);
    assert_eq!(
        slot(check(&format!("jobs = 2\n{board}"))),
        2.0 * (600.0 + START_AND_DISK + 3600.0 + 300.0)
    );
}

#[test]
fn the_file_in_the_manual_is_valid_and_its_paths_start_beside_it() {
    let desk = desk();
    let manual = std::fs::read_to_string(repository("docs/reference/leaderboard.md")).unwrap();
    let example = manual
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    desk.write(
        "boards.toml",
        example.replace("variants/tasks.json", "tasks.json"),
    );
    let mut command = desk.command(&["serve", "--check", "--config", "../boards.toml"]);
    let ran = Ran::of(
        command
            .current_dir(desk.path("capsules"))
            .env("OPENAI_API_KEY", "unused")
            .env("GITHUB_CLIENT_SECRET", "unused"),
    );
    let boards = ran.ok().json()["boards"].take();
    assert_eq!(
        [&boards[0]["private"], &boards[1]["private"]],
        [true, false]
    );
}
