//! Uploads and requests that are turned away, and leave nothing behind.

use std::fs;
use std::io::Read;

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};

use super::server::Answer;
use super::{BOARD, Server, Step, agent, board_with, desk, silence};
use crate::support::guest;
use crate::support::provider::Provider;

const NAMED: &[(&str, &str)] = &[("name", "agent")];

fn bundle(name: &str, mode: u32, size: u64) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        Default::default(),
    ));
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_mode(mode);
    header.set_size(size);
    header.set_cksum();
    archive
        .append(&header, std::io::repeat(0).take(size))
        .unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn an_upload_that_could_not_run_is_refused_with_the_cause() {
    let desk = desk();
    let closed = BOARD.replace("main", "past") + "closed = true";
    let server = Server::start(&desk, &format!("upload_limit = '1m'\n{BOARD}{closed}"));
    let (token, good) = (server.token("team"), agent(&[]));
    for (file, status, cause) in [
        (Vec::new(), 422, "not WebAssembly"),
        (
            b"\x7fELF, as precompiled code begins".to_vec(),
            422,
            "not WebAssembly",
        ),
        (wat::parse_str("(module)").unwrap(), 422, "core Wasm module"),
        ([&good[..8], b"junk"].concat(), 422, "does not compile"),
        (
            fs::read(guest("puppet-grader")).unwrap(),
            422,
            "the world `grader`",
        ),
        (
            bundle("run", 0o644, 1),
            422,
            "needs an executable file `run`",
        ),
        (
            bundle("../run", 0o755, 1),
            422,
            "not in a folder of the archive",
        ),
        (
            bundle("run", 0o755, 5 << 20),
            422,
            "unpacks to more than 4 MiB",
        ),
        (
            super::bundle(&[("run", "#!/bin/sh\r\n")]),
            422,
            "Windows line endings",
        ),
        (
            super::bundle(&[(&format!("{}run", "a/".repeat(101)), "")]),
            422,
            "100 folders deep",
        ),
        (b"PK\x03\x04".to_vec(), 422, "it is a zip archive"),
        (vec![0x1f, 0x8b, 0, 0], 422, "not a sound tar archive"),
        (vec![0; 3 << 20], 413, "limit of 1 MiB"),
    ] {
        server
            .post(&token, "main", NAMED, &file)
            .refused(status, cause);
    }
    for (query, cause) in [
        (&[][..], "missing field `name`"),
        (&[("name", " ")], "a name is one line"),
        (&[("name", "a\u{1b}[2J")], "a name is one line"),
        (
            &[("name", "a"), ("model", "openai/gpt-4o")],
            "board allows: none",
        ),
        (
            &[("name", "a"), ("agent", "claude-code")],
            "takes no named agent",
        ),
        (
            &[("name", "a"), ("time_limit", "9h")],
            "unknown field `time_limit`",
        ),
    ] {
        server
            .post(&token, "main", query, &good)
            .refused(400, cause);
    }
    server
        .post(&token, "past", NAMED, &good)
        .refused(403, "no more submissions");
    server
        .post(&token, "absent", NAMED, &good)
        .refused(404, "no such board");

    let file = |size| Part::bytes(vec![0; size]);
    let start = || {
        Form::new()
            .text("token", token.clone())
            .text("name", "kept")
    };
    let post = |form| {
        Answer::of(
            server
                .request(Method::POST, "/boards/main/submit")
                .multipart(form),
        )
    };
    post(start().part("agent", file(3 << 20))).refused(413, r#"value="kept""#);
    post(start().text("model", "m".repeat(2000))).refused(400, "short fields");
    post(start()).refused(400, "then the file");
    assert!(!post(start().part("agent", file(9))).text().contains(&token));

    assert_eq!(server.used(&token)["submissions"], 0);
    for folder in ["proctor-data/uploads", "proctor-data/scratch"] {
        assert_eq!(fs::read_dir(desk.path(folder)).unwrap().count(), 0);
    }
    assert_eq!(
        server.get("/api/v1/submissions/x").json()["error"]["code"],
        "invalid"
    );
    assert_eq!(
        server.get("/api/v1/absent").json()["error"]["code"],
        "not-found"
    );
    server
        .get("/boards/main?page=0")
        .refused(404, "no such page");
}

#[test]
fn each_quota_holds_and_a_request_sent_twice_counts_once() {
    let (provider, talker) = (
        Provider::script([silence()]),
        agent(&[Step::Chat("Hello?")]),
    );
    for (quota, cause) in [
        ("submissions = 2", "submissions to this board is 2"),
        ("submissions_per_day = 2", "in 24 hours is 2"),
        ("unfinished = 2", "unfinished submissions is 2"),
        (
            "spend_usd = 40",
            "may cost $16.00, and your spend quota has $8.00 left",
        ),
    ] {
        let desk = desk();
        let server = Server::start(&desk, &format!("{}quotas.{quota}", board_with(&provider)));
        let token = server.token("team");
        let post = |name| server.post(&token, "main", &[("name", name)], &talker);
        let mut answers = std::thread::scope(|scope| {
            let posts = ["a", "b", "c", "d"].map(|name| scope.spawn(move || post(name)));
            posts.map(|post| post.join().unwrap())
        });
        answers.sort_by_key(|answer| answer.status);
        assert_eq!(
            answers.each_ref().map(|answer| answer.status),
            [201, 201, 429, 429]
        );
        answers[2].refused(429, cause);

        let first = answers[0].json();
        let again = post(first["name"].as_str().unwrap());
        assert_eq!((again.status, &again.json()["id"]), (200, &first["id"]));
        server.submit(&server.token("another"), "a", &talker);
    }
}

#[test]
fn requests_and_uploads_have_a_rate() {
    let desk = desk();
    let rates = "requests_per_minute = 2\nuploads_per_hour = 1\n";
    let server = Server::start(&desk, &format!("{rates}{BOARD}"));
    let token = server.token("team");
    server
        .post(&token, "main", NAMED, b"junk")
        .refused(422, "not WebAssembly");
    server
        .post(&token, "main", NAMED, b"junk")
        .refused(429, "too many uploads");

    let for_client = |address| {
        Answer::of(
            server
                .request(Method::GET, "/health")
                .header("x-forwarded-for", address),
        )
    };
    let refusal = (0..20)
        .map(|_| for_client("192.0.2.1"))
        .find(|answer| answer.status != 200);
    let refusal = refusal.unwrap();
    refusal.refused(429, "many requests");
    assert!(refusal.headers.contains_key("retry-after"));
    assert_eq!(for_client("192.0.2.2").status, 200);
}

#[test]
fn submit_names_what_is_wrong() {
    let desk = desk();
    let second = BOARD.replace("main", "second");
    let server = Server::start(&desk, &format!("upload_limit = '8k'\n{BOARD}{second}"));
    let token = server.token("team");
    desk.write("good.wasm", agent(&[]));
    desk.write("bad.wasm", "text");
    desk.write("large.wasm", [0; 9 << 10]);
    let submit = |token: &str, more: &[&str]| {
        desk.proctor(&[&["submit", "--server", &server.url, "--token", token], more].concat())
    };
    submit(&token, &["good.wasm"]).refused("--board: main, second");
    submit("wrong", &["good.wasm", "--board", "main"]).refused("wrong or revoked");
    submit(&token, &["bad.wasm", "--board", "main"]).refused("not WebAssembly");
    submit(&token, &["large.wasm", "--board", "main"]).refused("limit is 8 KiB");
    submit(&token, &["absent.wasm"]).refused("there is no agent");
    submit(&token, &["capsules"]).refused("no `run` in it");
    let accepted = submit(&token, &["good.wasm", "--board", "second", "--json"])
        .ok()
        .json();
    assert_eq!([&accepted["name"], &accepted["board"]], ["good", "second"]);
}
