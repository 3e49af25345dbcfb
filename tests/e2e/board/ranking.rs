//! The ranking as a researcher uses it.

use std::collections::HashMap;

use serde_json::json;

use super::server::contents;
use super::{ANSWERS, Server, Step, agent, board_with, desk};
use crate::support::provider::{Provider, Reply};

#[test]
fn it_tells_claims_from_facts_and_sorts_filters_groups_and_downloads() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let description = "description = 'Read [the rules](https://example.org/rules).'";
    let server = Server::start(&desk, &(board_with(&provider) + description));
    let [team, rival] = ["team", "rival"].map(|name| server.token(name));
    let talker = agent(&[Step::Chat("Hello?"), Step::Report(ANSWERS[2])]);
    for name in ["Zebra", "Yak"] {
        server.wait(server.submit(&team, name, &talker), "scored");
    }
    let claims = |source| {
        let query = [
            ("name", "=Claude()"),
            ("organisation", "A Lab"),
            ("source", source),
        ];
        server.post(&rival, "main", &query, &agent(&[Step::Report(ANSWERS[0])]))
    };
    claims("javascript:alert(1)").refused(400, "starts with https://");
    claims("https://example.org/agent");
    let entry = server.wait(3, "scored");
    assert_eq!(entry["model_name"], "openai/gpt-4o");
    assert_eq!(entry["model_called"], false);

    let page = server.get("/boards/main").text();
    for shown in [
        r#"<a href="https://example.org/rules">the rules</a>"#,
        r#"<bdi class="claimed">A Lab</bdi>"#,
        r#"<span class="verified"><bdi>rival</bdi>"#,
        "never called openai/gpt-4o",
        "You need a token",
    ] {
        assert!(page.contains(shown), "{shown}");
    }
    for (query, ids) in [
        ("", &[1, 2, 3][..]),
        ("sort=cost", &[3, 1, 2]),
        ("sort=name", &[3, 2, 1]),
        ("sort=date&search=TEAM", &[2, 1]),
        ("model=none", &[3]),
        ("agent=claude-code", &[]),
    ] {
        let ranking = server.api(&format!("/boards/main/ranking?{query}"));
        let entries = ranking["submissions"].as_array().unwrap().iter();
        let found = Vec::from_iter(entries.map(|entry| &entry["id"]));
        assert_eq!(json!(found), json!(ids), "{query}");
    }
    assert!(
        server
            .get("/boards/main?group=true")
            .text()
            .contains("2 runs")
    );
    server
        .get("/boards/main?sort=luck")
        .refused(400, "accuracy");

    let rows = |name: &str| -> Vec<HashMap<String, String>> {
        let file = server.get(&format!("/boards/main/{name}.csv")).body;
        let mut file = csv::Reader::from_reader(&file[..]);
        file.deserialize().map(Result::unwrap).collect()
    };
    let last = &rows("ranking")[2];
    let cells = ["claimed_name", "rank", "accuracy", "model_called"].map(|key| &*last[key]);
    assert_eq!(cells, ["'=Claude()", "3", "0.25", "0"]);
    let passed = Vec::from_iter(
        rows("matrix")
            .iter()
            .map(|row| row["capsule-7100-easy"].clone()),
    );
    assert_eq!(passed, ["0", "0", "1"]);
    let cell = "/submissions/3/run/capsule-7100-easy-1.html";
    assert!(server.get("/boards/main/matrix").text().contains(cell));
    assert_eq!(server.get(cell).status, 200);
}

#[test]
fn an_agent_may_choose_an_extra_model_and_is_shown_with_the_one_that_it_called() {
    let desk = desk();
    let [main, other] = [(); 2].map(|()| Provider::script([Reply::text("Hello.")]));
    let extra = "extra_models = { small = 'openai/gpt-4o-mini', far = 'elsewhere' }\nbase_url";
    let elsewhere = "[models.elsewhere]\nmodel = 'anthropic/claude-sonnet-4-5'\nbase_url";
    let board = board_with(&main).replace("base_url", extra);
    let server = Server::start(&desk, &format!("{elsewhere} = '{}'\n{board}", other.url()));
    let steps = [r#"{"model": "small"}"#, r#"{"model": "far"}"#].map(Step::ChatWith);
    server.submit(&server.token("team"), "agent", &agent(&steps));
    let entry = server.wait(1, "scored");
    let called = json!(["anthropic/claude-sonnet-4-5", "openai/gpt-4o-mini"]);
    assert_eq!(entry["score"]["other_models"], called);
    assert_eq!(entry["model_called"], false);
    assert_eq!([main.requests().len(), other.requests().len()], [4, 4]);
    let offer = server.api("/boards/main")["models"][0].take();
    assert_eq!(offer["extra_models"]["small"], "openai/gpt-4o-mini");
    assert_eq!(offer["takes_own_key"], false);
    assert!(!contents(&desk, &server.download(1)).contains(other.url()));
}
