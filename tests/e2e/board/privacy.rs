//! What a private board gives away, to anyone, by any address.

use regex::Regex;
use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use serde_json::json;

use super::server::{Answer, contents};
use super::{ANSWERS, BOARD, CAPSULES, Server, Step, agent, board_with, desk, silence};
use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, QUESTION, Site, wait_for};

const PRIVATE: &str = "private = true\nround_to = 50\nquotas.spend_usd = 100\n";
const SOON: &str = "release_after = '0.2s'\n";
const SMUGGLED: &str = "what the agent saw";

/// Every route, for the board `main` and its submission 1, and ways round them.
const PATHS: [&str; 44] = [
    "/",
    "/boards/main",
    "/boards/main?page=2",
    "/boards/main?group=true&sort=cost",
    "/boards/main?audit=failed",
    "/boards/main/ranking.csv",
    "/boards/main/matrix",
    "/boards/main/matrix.csv",
    "/boards/main/submissions",
    "/boards/main/submit",
    "/submissions/1",
    "/submissions/1/run.tar.gz",
    "/submissions/1/run/",
    "/submissions/1/run/index.html",
    "/submissions/1/run/run.json",
    "/submissions/1/run/capsule-7100-easy-1.html",
    "/submissions/1/run/capsule-0000-easy-1.html",
    "/submissions/1/run/grading/capsule-7100-easy-1.json",
    "/submissions/2/run/..%2f1.1%2frun.json",
    "/submissions/..%2fboard.db",
    "/runs/1.1/run.json",
    "/submissions/1/run/..%2f..%2faudits%2f1.1%2fvariants%2frun.json",
    "/audits/1.1/variants/run.json",
    "/keys/1",
    "/sealing.key",
    "/account",
    "/account/tokens",
    "/account/revoke",
    "/sign-in/lab/callback",
    "/sign-out",
    "/board.db",
    "/signing.key",
    "/style.css",
    "/page.js",
    "/icon.svg",
    "/health",
    "/metrics",
    "/api/v1/boards",
    "/api/v1/boards/main",
    "/api/v1/boards/main/ranking",
    "/api/v1/boards/main/submissions",
    "/api/v1/submissions/1",
    "/api/v1/submissions/1/run",
    "/api/v1/me",
];

/// The status, headers and body of every answer, by every method, with each of the tokens.
pub fn everything(server: &Server<'_>, tokens: &[Option<&str>]) -> String {
    let mut all = String::new();
    for (token, path) in tokens
        .iter()
        .flat_map(|token| PATHS.map(|path| (token, path)))
    {
        for method in [Method::GET, Method::HEAD, Method::POST, Method::DELETE] {
            let mut request = server.request(method.clone(), path);
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let mut answer = Answer::of(request);
            answer.headers.remove("date");
            let mut text = answer.text();
            // These count the test's own requests.
            if path == "/metrics" {
                let lines = text
                    .lines()
                    .filter(|line| !line.starts_with("proctor_request"));
                let mut lines = Vec::from_iter(lines);
                lines.sort();
                text = lines.join("\n");
                answer.headers.remove("content-length");
            }
            all += &format!("{method} {} {:?}\n{text}\n", answer.status, answer.headers);
        }
    }
    all
}

/// A server on which `owner` has submitted an agent, with the tokens to look at it with.
struct Scene<'a> {
    server: Server<'a>,
    tokens: [String; 3],
}

impl<'a> Scene<'a> {
    fn new(desk: &'a Desk, settings: &str, steps: &[Step<'_>]) -> Self {
        let server = Server::start(desk, settings);
        let tokens = ["owner", "other", "revoked"].map(|submitter| server.token(submitter));
        server.operate(&["token", "revoke", "revoked"]).ok();
        server.submit(&tokens[0], "agent", &agent(steps));
        Self { server, tokens }
    }

    /// Without the times of submission, which the submitter chose, and those that follow from them.
    fn view(&self) -> String {
        let [owner, other, revoked] = self.tokens.each_ref().map(|token| Some(token.as_str()));
        let all = everything(&self.server, &[None, owner, other, revoked]);
        let time = Regex::new(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?").unwrap();
        time.replace_all(&all, "TIME").into_owned()
    }
}

#[track_caller]
pub fn assert_same(a: &str, b: &str) {
    a.lines().zip(b.lines()).for_each(|(a, b)| assert_eq!(a, b));
    assert_eq!(a.len(), b.len());
}

fn secrets() -> Vec<String> {
    let words = [
        QUESTION,
        SMUGGLED,
        "A small capsule",
        "Computer Science",
        "tasks.json",
        "proctor-test-",
    ];
    let words = words.into_iter().chain(CAPSULES).map(str::to_owned);
    words
        .chain(ANSWERS.map(|answer| answer.to_string()))
        .collect()
}

const LOUD: [Step<'_>; 6] = [
    Step::Read("task.txt"),
    Step::Log(SMUGGLED),
    Step::Chat(SMUGGLED),
    Step::Chat(SMUGGLED),
    Step::Report(ANSWERS[1]),
    Step::Trap,
];

#[test]
fn no_route_shows_a_task_an_answer_or_a_transcript_to_any_token() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let scene = Scene::new(&desk, &(board_with(&provider) + PRIVATE + SOON), &LOUD);
    let entry = scene.server.wait(1, "scored");
    assert_eq!(entry["accuracy"], 0.5);
    assert_eq!(
        entry["cost_band"],
        json!({"from_usd": 0.0, "below_usd": 1.0})
    );
    assert_eq!(scene.server.used(&scene.tokens[0])["spend_usd"], 1.0);

    let (view, kept) = (scene.view(), contents(&desk, "proctor-data/runs"));
    assert!(view.contains("about 50%") && view.contains("under $1"));
    assert!(kept.contains(SMUGGLED) && kept.contains(QUESTION));
    for secret in secrets() {
        assert!(!view.contains(&secret), "{secret}");
    }

    let (server, file) = (&scene.server, agent(&[]));
    for token in ["", "proctor_0", &scene.tokens[2]] {
        server
            .post(token, "main", &[("name", "a")], &file)
            .refused(401, "revoked");
        Answer::of(server.request(Method::GET, "/api/v1/me").bearer_auth(token))
            .refused(401, "revoked");
        let form = Form::new()
            .text("token", token.to_owned())
            .text("name", "a");
        let form = form.part("agent", Part::bytes(file.clone()));
        Answer::of(
            server
                .request(Method::POST, "/boards/main/submit")
                .multipart(form),
        )
        .refused(401, "revoked");
    }
    assert_eq!(server.used(&scene.tokens[1])["submissions"], 0);
}

#[test]
fn two_agents_that_score_the_same_cannot_be_told_apart() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let views = |more: &str| {
        [&[Step::Report(ANSWERS[0])][..], &LOUD].map(|steps| {
            let desk = desk();
            let scene = Scene::new(&desk, &(board_with(&provider) + more), steps);
            scene.server.wait(1, "scored");
            scene.view()
        })
    };
    let [quiet, loud] = views(&format!("{PRIVATE}{SOON}"));
    assert_same(&quiet, &loud);

    // On a public board the same looks do find the signal.
    let [quiet, loud] = views("");
    assert!(!quiet.contains("agent-error") && loud.contains("agent-error"));
}

#[test]
fn until_it_is_due_a_run_that_is_over_looks_like_one_that_hangs_or_has_stalled() {
    let replies = [
        (Reply::text("Hello."), "scored"),
        (silence(), "running"),
        (Reply::error(401, "no such key"), "stalled"),
    ];
    let [over, hanging, stalled] = replies.map(|(reply, state)| {
        let (desk, provider) = (desk(), Provider::script([reply]));
        let scene = Scene::new(&desk, &(board_with(&provider) + PRIVATE), &LOUD);
        wait_for("a call", || provider.requests().pop());
        scene.server.wait_in_truth(1, state);
        // Accepting another brings all that is shown up to date.
        scene.server.submit(&scene.tokens[0], "next", &agent(&[]));
        let entries = [1, 2].map(|id| scene.server.wait(id, "pending"));
        assert_eq!(
            [&entries[0]["queue_position"], &entries[1]["queue_position"]],
            [1, 2]
        );
        assert!(entries[0]["due"].as_str().unwrap() < entries[1]["due"].as_str().unwrap());
        assert_eq!(scene.server.used(&scene.tokens[0])["spend_usd"], 32.0);
        scene.view()
    });
    assert_same(&over, &hanging);
    assert_same(&over, &stalled);
}

#[test]
fn a_tie_is_not_ordered_by_what_rounding_hid() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let scene = Scene::new(&desk, &(board_with(&provider) + PRIVATE + SOON), &LOUD);
    let better_and_cheaper = agent(&[Step::Report(ANSWERS[2])]);
    scene
        .server
        .submit(&scene.tokens[0], "agent", &better_and_cheaper);
    let passed = [1, 2].map(|id| {
        scene.server.wait(id, "scored");
        scene.server.wait_in_truth(id, "scored")["score"]["tasks"]["correct"].take()
    });
    assert_eq!(passed, [1, 2]);
    assert_eq!(scene.server.ranking(), [(1, 1), (1, 2)]);
}

#[test]
fn a_private_run_holds_up_no_public_one() {
    let (desk, provider) = (desk(), Provider::script([silence()]));
    let open = BOARD.replace("main", "open");
    let settings = format!("jobs = 1\n{}{PRIVATE}{open}", board_with(&provider));
    let Scene { server, tokens } = Scene::new(&desk, &settings, &LOUD);
    wait_for("a call", || provider.requests().pop());
    server.post(&tokens[0], "open", &[("name", "stopwatch")], &agent(&[]));
    server.wait(2, "scored");
    assert!(
        server
            .process
            .stderr()
            .contains("will publish capsules of the private board")
    );
}

#[test]
fn a_board_that_is_made_public_does_not_publish_its_private_runs() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let scene = Scene::new(&desk, &(board_with(&provider) + PRIVATE + SOON), &LOUD);
    scene.server.wait(1, "scored");
    drop(scene);
    let server = Server::start(&desk, &board_with(&provider));
    assert_eq!(server.wait(1, "outdated")["accuracy"], json!(null));
    let view = everything(&server, &[None]);
    assert!(!view.contains(SMUGGLED) && !view.contains("agent-error"));
    server
        .get("/submissions/1/run.tar.gz")
        .refused(404, "no such published run");
}

#[test]
fn a_private_board_reaches_its_mirror_and_not_even_the_tasks_own_hosts() {
    let (desk, mirror, other) = (Desk::new(), Site::saying("mirror"), Site::saying("other"));
    let mut task = desk.add_capsule(CAPSULES[0]);
    task["allow_hosts"] = json!([other.endpoint]);
    desk.write_tasks(&[task]);
    let settings = format!("{BOARD}{PRIVATE}{SOON}mirrors = ['{}']", mirror.endpoint);
    let fetch = format!(
        "for url in {} {}; do curl -s --noproxy '' $url; done",
        other.url, mirror.url
    );
    let scene = Scene::new(&desk, &settings, &[Step::Exec(&fetch)]);
    scene.server.wait(1, "scored");
    assert_eq!((mirror.requests().len(), other.connections()), (1, 0));
}
