//! A board of tasks in this format.

use serde_json::json;

use super::{COMPARE, PREBUILT, SECRET, write_task};
use crate::board::{Server, Step, agent};
use crate::support::{Desk, Ran};

const BOARD: &str = "[boards.main]\ntasks = 'set'\nnetwork = 'none'\n";

#[test]
fn a_board_seals_its_tests_unless_its_file_says_otherwise() {
    let cheat = agent(&[Step::Exec("cp /bin/true /usr/bin/cmp")]);
    for (setting, label, reward) in [
        ("", "sealed tests", 0.0),
        ("verifier = 'shared'", "shared tests", 1.0),
    ] {
        let desk = Desk::new();
        let check = format!("cat /tests/expected; {COMPARE}");
        write_task(&desk, "a", PREBUILT, "", &check);
        let server = Server::start(&desk, &format!("{BOARD}{setting}"));
        let id = server.submit(&server.token("ada"), "cheat", &cheat);
        let entry = server.wait(id, "scored");
        assert_eq!(entry["accuracy"], reward);
        assert_eq!(entry["score"]["rewards"], json!({"reward": reward}));
        let page = server.get("/boards/main").text();
        assert!(page.contains(label) && page.contains(&format!("mean reward: {reward}")));

        let files = walkdir::WalkDir::new(desk.path(&server.download(id)));
        for file in files.into_iter().flatten() {
            let bytes = std::fs::read(file.path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(SECRET));
        }
    }
}

#[test]
fn a_board_refuses_what_it_cannot_give_such_tasks() {
    let desk = Desk::new();
    let config = format!("{PREBUILT}env = {{KEY = '${{HOME}}'}}");
    write_task(&desk, "a", &config, "", COMPARE);
    for (setting, cause) in [
        ("", "a needs a variable of the host's"),
        ("grader = 'tolerant'", "their own tests"),
        ("verifier = 'separate'", "\"sealed\" or \"shared\""),
    ] {
        let settings = format!("{BOARD}{setting}");
        Ran::of(&mut Server::command(&desk, Some(&settings))).refused(cause);
    }
}
