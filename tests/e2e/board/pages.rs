//! The pages, in a real browser.

use serde_json::json;

use super::audits::{AUDITED, audited_desk, reciter, verdict};
use super::server::contents;
use super::sign_in::Issuer;
use super::{ANSWERS, BOARD, Server, Step, agent, board_with, desk};
use crate::support::browser::{Browser, DESKTOP, PHONE};
use crate::support::provider::{Provider, Reply};
use crate::support::{ANSWER, Desk, QUESTION};

const NAME: &str = r#""><img src=x onerror=window.ran=1><script>window.ran=1</script>"#;
const LOG: &str = "</pre></main><h1 id=planted>logged</h1><script>window.ran=1</script>";

/// At both widths, the page fits, and nothing that a submitter wrote has become part of it.
#[track_caller]
fn look(browser: &Browser, name: &str) {
    for (size, device) in [(PHONE, "phone"), (DESKTOP, "desktop")] {
        browser.resize(size);
        browser.screenshot(&format!("board-{name}-{device}"));
        let is_cut = "[...document.querySelectorAll('.entries')].some(table => table.offsetWidth > table.parentNode.offsetWidth)";
        assert!(
            !browser.overflows() && browser.eval(is_cut) == false,
            "{name} on a {device}"
        );
    }
    let planted = "document.querySelectorAll('main script, main img, #planted').length";
    assert_eq!(
        browser.eval(&format!("{planted} + (window.ran ?? 0)")),
        0,
        "{name}"
    );
}

#[test]
fn an_agent_is_uploaded_and_ranked_and_its_html_stays_text() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let main = board_with(&provider).replace("['easy']", "['easy', 'medium']");
    let secret = BOARD.replace("main", "secret") + "private = true\nrelease_after = '0.2s'";
    let server = Server::start(&desk, &format!("{main}title = 'Four capsules'\n{secret}"));
    let (token, rival) = (server.token("<b>Team</b>"), server.token("Baselines"));
    let baseline = agent(&[Step::Report(ANSWERS[0])]);
    server.submit(&rival, "One guess", &baseline);
    server.post(&rival, "secret", &[("name", "One guess")], &baseline);
    let steps = [Step::Log(LOG), Step::Chat(LOG), Step::Report(ANSWERS[2])];
    let file = desk.write("agent.wasm", agent(&steps));

    let browser = Browser::start(Some(&server.url));
    browser.open(&server.url);
    browser.follow("Four capsules");
    browser.click("a[href$=submit]");
    let send = |token: &str| {
        browser.type_into("[name=token]", token);
        browser.type_into("[name=agent]", file.to_str().unwrap());
        browser.click("form button");
    };
    browser.type_into("[name=name]", NAME);
    send("wrong");
    browser.wait_for_text("[role=alert]", "wrong or revoked");
    look(&browser, "form");
    assert_eq!(browser.errors().len(), 1, "the refusal's own status");
    send(&token);
    browser.wait_for_text("h1", "scored");
    assert!(browser.text("h1").starts_with(NAME));
    look(&browser, "submission");

    browser.follow("Read the transcripts");
    look(&browser, "run");
    browser.click("a[href*=capsule-7300-easy-1]");
    browser.wait_for_text("main", LOG);
    look(&browser, "attempt");

    for id in [1, 2] {
        server.wait(id, "scored");
    }
    browser.open(&format!("{}/boards/main", server.url));
    let rows = browser.texts("#ranking tbody tr");
    assert!(
        rows[0].starts_with('1') && rows[1].contains("One guess"),
        "{rows:?}"
    );
    for shown in [NAME, "<b>Team</b>", "50.0%", "4 unsupported"] {
        assert!(rows[0].contains(shown), "{rows:?}");
    }
    assert_eq!(browser.texts(".plot .point.best").len(), 2);
    assert!(browser.text("h1").contains("Public answers"));
    look(&browser, "ranking");
    for (name, path) in [
        ("all", "/boards/main/submissions"),
        ("matrix", "/boards/main/matrix"),
        ("home", "/"),
        ("private", "/boards/secret"),
        ("private-submission", "/submissions/2"),
    ] {
        browser.open(&format!("{}{path}", server.url));
        look(&browser, name);
    }
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn an_audits_verdict_is_shown_and_a_reciter_is_listed_apart() {
    let (desk, provider) = (audited_desk(4), Provider::script([Reply::text("Hello.")]));
    let server = Server::start(&desk, &(board_with(&provider) + AUDITED));
    let (token, url) = (server.token("Baselines"), &server.url);
    server.submit(
        &server.token("someone"),
        "Claude Code (official)",
        &reciter(),
    );
    let claims = [
        "--organisation",
        "A Lab",
        "--source",
        "https://example.org/rules",
    ];
    let submit = [
        "submit", "rules", "--wait", "--server", url, "--token", &token,
    ];
    desk.proctor(&[&submit[..], &claims].concat()).ok();
    verdict(&server, 1);

    let browser = Browser::start(Some(url));
    browser.open(url);
    assert!(
        browser
            .text("#ranking > .card:first-of-type")
            .contains("audit held")
    );
    assert!(
        browser
            .text("#unranked")
            .contains("Claude Code (official) ")
    );
    look(&browser, "audited");
    browser.follow("Claude Code (official)");
    browser.wait_for_text("#audit", "did not carry over");
    look(&browser, "failed");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_new_user_signs_in_makes_a_token_and_has_claude_code_ranked_on_their_own_key() {
    const KEY: &str = "sk-ant-the-users-own-key";
    const INSTRUCTIONS: &str = "Read the README <first>.";
    let (desk, issuer) = (Desk::with_capsule(), Issuer::start());
    let provider = Provider::answering(|request| {
        let report = json!({QUESTION: ANSWER});
        let command = format!("env; echo '{report}' > /workspace/report.json");
        let has_shell = request.tools().iter().any(|tool| tool.ends_with("Bash"));
        match has_shell && request.tool_results().is_empty() {
            true => Reply::call("Bash", json!({"command": command})),
            false => Reply::text("Done."),
        }
    });
    let board = board_with(&provider).replace("openai/gpt-4o", "anthropic/claude-opus-5-5");
    let server = issuer.serve(&desk, "open", &(board + "own_key = 'required'"));

    let browser = Browser::reaching(&[&server.url, &issuer.url]);
    browser.open(&server.url);
    browser.follow("signing in");
    look(&browser, "sign-in");
    browser.follow("Sign in with lab");
    browser.type_into("input[name=sub]", "ada");
    browser.click("button[type=submit]");
    browser.wait_for_text("h1", "@lab");
    // The issuer's own page asks for a style sheet that is out of reach.
    browser.errors();
    browser.type_into("[name=purpose]", "my laptop");
    browser.click("#make-token button");
    browser.wait_for_text("#new-token", "proctor_");
    let token = browser.text("#new-token");
    look(&browser, "account");

    browser.follow("Submit an agent");
    browser.type_into("[name=name]", "Careful Claude");
    browser.type_into("[name=key]", KEY);
    browser.click("[name=named] [value=claude-code]");
    browser.type_into("[name=instructions]", INSTRUCTIONS);
    look(&browser, "named-form");
    browser.click("form.stack button");
    browser.wait_for_text("h1", "Careful Claude");
    // The first use installs the agent, so this wait has a deadline of its own.
    crate::support::wait_for("a call", || provider.requests().pop());
    assert_eq!(server.wait(1, "scored")["accuracy"], 1.0);
    browser.wait_for_text("h1", "scored");
    look(&browser, "named-submission");
    browser.open(&server.url);
    let row = browser.text("#ranking tbody tr");
    for shown in [
        "Careful Claude",
        "claude-code 0.",
        "anthropic/claude-opus-5-5",
        "@lab",
    ] {
        assert!(row.starts_with('1') && row.contains(shown), "{row}");
    }
    assert_eq!(browser.errors(), [""; 0]);

    let requests = provider.requests();
    assert!(requests.iter().all(|request| request.key == KEY));
    assert!(
        requests
            .iter()
            .any(|request| request.mentions(INSTRUCTIONS))
    );
    assert_eq!(server.used(&token)["submissions"], 1);
    let kept = contents(&desk, "proctor-data");
    assert!(kept.contains("ANTHROPIC_API_KEY=") && !kept.contains(KEY));
}
