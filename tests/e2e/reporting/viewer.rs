//! `proctor view`. With PROCTOR_SCREENSHOTS set, these tests leave pictures of the pages there.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{ATTEMPT, MARKUP, client, get, read_output, run_with_model, view, write_report};
use crate::support::browser::{Browser, DESKTOP, PHONE};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, Desk, Running, wait_for};

/// The page fits a phone, and the browser found nothing in it to block.
#[track_caller]
pub fn look_over(browser: &Browser, name: &str) {
    browser.screenshot(name);
    browser.resize(PHONE);
    browser.set_dark(true);
    browser.screenshot(&format!("{name}-phone"));
    assert!(!browser.overflows(), "{name} is wider than a phone");
    browser.set_dark(false);
    browser.resize(DESKTOP);
    assert_eq!(browser.errors(), [""; 0]);
}

const FIGURE_WIDTH: &str =
    "(f => (f.scrollIntoView(), f.naturalWidth))(document.querySelector('img.figure'))";

#[test]
fn a_reader_goes_from_runs_to_steps_searches_and_compares() {
    let desk = Desk::with_capsule();
    run_with_model(&desk);
    let steps = json!([{"log": MARKUP}, {"read": MARKUP}, write_report(MARKUP), {"fail": MARKUP}]);
    desk.puppet("easy", steps, &["--name", "<b>rival</b>"]).ok();
    let (_viewer, url) = view(&desk, &["."]);
    let browser = Browser::start(Some(&url));

    browser.open(&url);
    assert_eq!(browser.texts("td a"), ["core-agent", "<b>rival</b>"]);
    assert_eq!(browser.texts(".plot circle").len(), 2);
    look_over(&browser, "runs");

    browser.click("td a");
    assert!(browser.text(".tiles").contains("100.0%"));
    assert!(browser.text(".facts").contains("openai/gpt-4o"));
    look_over(&browser, "run");
    browser.type_into("[data-filter]", "failed");
    assert_eq!(browser.texts("#attempts tr").len(), 0);
    browser.follow("Statistics");
    assert!(browser.text("#tables").contains("Task accuracy by field"));
    look_over(&browser, "statistics");

    browser.type_into("[name=q]", "FALLING curves\n");
    browser.wait_for_text(".hits", "Two falling curves.");
    assert_eq!(browser.texts("mark")[0], "falling curves");
    look_over(&browser, "search");
    browser.click(".hits a");
    assert!(browser.text(".step:target").contains("What is drawn?"));
    wait_for("the figure", || {
        browser
            .eval(FIGURE_WIDTH)
            .as_u64()
            .filter(|&width| width > 100)
    });
    look_over(&browser, "figure");

    browser.open(&format!("{url}/run-1/{ATTEMPT}.html"));
    assert!(browser.text(".facts").contains("Model calls\n6"));
    assert!(browser.text(".steps").contains("The log first."));
    assert!(browser.text(".questions").contains("correct") && !browser.text(".reason").is_empty());
    look_over(&browser, "attempt");
    browser.follow("first seen in step");
    assert!(
        browser
            .text(".step:target")
            .contains(&format!("test accuracy: {ANSWER}"))
    );

    browser.follow("Runs");
    browser.click("form button");
    browser.wait_for_text("#tasks", "agent-error");
    assert!(browser.text("main").contains("-100.0"));
    look_over(&browser, "compare");
    browser.click("#tasks a");
    assert_eq!(
        browser.texts(".sides .questions .badge"),
        ["correct", "wrong"]
    );
    look_over(&browser, "side-by-side");

    browser.click(".sides section:last-child h2 a");
    for place in [".notice", ".answer", "#step-1", "#step-2"] {
        assert!(browser.text(place).contains(MARKUP), "{place}");
    }
    assert_eq!(
        browser.eval("document.querySelectorAll('#planted, main script').length"),
        0
    );
    // Had markup got in, the policy would still stop it.
    browser.eval("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))");
    assert!(browser.eval("window.ran").is_null());
    assert!(browser.errors()[0].contains("Content Security Policy"));
}

#[test]
fn a_page_follows_a_run_and_keeps_what_the_reader_opened() {
    let desk = Desk::with_capsule();
    let has_go = Arc::new(AtomicBool::new(false));
    let may_answer = has_go.clone();
    let provider = Provider::answering(move |_| match may_answer.load(Ordering::Relaxed) {
        true => Reply::text("At last."),
        false => Reply::text("Never sent.").after(Duration::from_secs(3600)),
    });
    let steps =
        json!([read_output(), {"chat": {"messages": [{"user": "Well?"}]}}, write_report(ANSWER)]);
    let run =
        Running::start(&mut desk.puppet_command("easy", steps, &provider.flags(Wire::OpenAi)));
    wait_for("the model call", || provider.requests().pop());

    let (_viewer, url) = view(&desk, &["run-1"]);
    let browser = Browser::start(Some(&url));
    browser.open(&url);
    assert!(browser.text("#attempts").contains("started") && browser.text(".pulse") == "Live");
    browser.click("#attempts a");
    assert!(browser.text("#step-2").contains("no reply"));
    browser.click("#step-1 .subject");
    browser.eval("window.notReloaded = true");

    drop(run);
    browser.wait_for_text("h1", "interrupted");
    assert!(browser.texts(".pulse").is_empty());
    has_go.store(true, Ordering::Relaxed);
    desk.proctor(&["run", "--resume", "run-1"]).ok();
    browser.wait_for_text("h1", "passed");
    assert!(browser.text("#step-2").contains("At last."));
    assert_eq!(browser.texts(".step").len(), 3);
    assert_eq!(browser.eval("window.notReloaded"), true);
    assert!(browser.text("#step-1 pre").contains("test accuracy"));
    assert!(browser.texts(".pulse").is_empty());
    browser.follow("Abandoned try 1");
    assert!(browser.text("#step-2").contains("no reply"));
}

#[test]
fn static_pages_work_as_files_and_leave_out_what_the_grader_said() {
    let desk = Desk::with_capsule();
    desk.puppet("easy", json!([write_report(0.5)]), &[]).ok();
    let holds_answer = |site: &str| {
        let files = walkdir::WalkDir::new(desk.path(site)).into_iter();
        let mut pages = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
        pages.any(|page| page.contains(&ANSWER.to_string()))
    };
    desk.proctor(&["view", "run-1", "run-1", "--out", "plain"])
        .ok();
    desk.proctor(&["view", "run-1", "--out", "told", "--with-reasons"])
        .ok();
    assert_eq!(["plain", "told"].map(holds_answer), [false, true]);

    run_with_model(&desk);
    desk.proctor(&["view", "run-1", "run-2", "--out", "a b/site"])
        .ok();
    let browser = Browser::start(None);
    browser.open(&format!(
        "file://{}",
        desk.path("a b/site/index.html").display()
    ));
    browser.follow("puppet and core-agent");
    browser.click("#tasks a");
    wait_for("the figure", || {
        browser
            .eval(FIGURE_WIDTH)
            .as_u64()
            .filter(|&width| width > 100)
    });
    browser.click(".sides section:last-child h2 a");
    assert_eq!(
        browser.eval("getComputedStyle(document.body).margin"),
        "0px"
    );
    browser.type_into("[data-filter]", "CHART.png");
    let steps = browser.texts(".step");
    assert!(
        steps.len() == 2 && steps.iter().all(|step| step.contains("chart.png")),
        "{steps:?}"
    );
    browser.follow("Runs");
    assert_eq!(browser.text("h1"), "Runs");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_long_transcript_is_paged_and_its_links_find_their_step() {
    let desk = Desk::with_capsule();
    let steps =
        json!([{"repeat": 9998, "steps": [{"log": "again"}]}, read_output(), write_report(ANSWER)]);
    desk.puppet("easy", steps, &[]).ok();
    let (_viewer, url) = view(&desk, &["run-1"]);
    let page = |name: &str| get(&format!("{url}/run-1/{name}"));

    let (_, first) = page(&format!("{ATTEMPT}.html"));
    let link = format!("{ATTEMPT}.page-100.html#step-9999");
    assert!(first.contains("10,000 steps") && first.contains(&link));
    assert_eq!(first.matches("class=\"step\"").count(), 100);
    assert!(page(&link).1.contains("id=\"step-9999\""));
    assert_eq!(page(&format!("{ATTEMPT}.page-101.html")).0, 404);
    assert!(page("search.html?q=test+accuracy%3A").1.contains(&link));
    assert!(
        page("search.html?q=again")
            .1
            .contains("Found in 200 steps. The search stopped")
    );
}

#[test]
fn the_viewer_answers_only_to_local_names_and_serves_only_pages() {
    let desk = Desk::with_capsule();
    let report = desk
        .puppet("easy", json!([write_report(MARKUP)]), &[])
        .ok()
        .attempt()["report_digest"]
        .take();
    let (_viewer, url) = view(&desk, &["run-1"]);
    assert!(url.starts_with("http://127.0.0.1:"));
    for (host, status) in [
        ("localhost:9", 200),
        ("viewer.invalid", 403),
        ("localhost.invalid", 403),
    ] {
        let response = client()
            .get(format!("{url}/index.html"))
            .header("host", host)
            .send()
            .unwrap();
        assert_eq!(response.status(), status, "{host}");
        let policy = response.headers()["content-security-policy"]
            .to_str()
            .unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    for path in [
        "run-1/run.json",
        "run-1/..%2Ftasks.json",
        "run-1/..%2F..%2Fcapsule-0000100-easy-1.html",
        "run-1/capsule-0000100-easy-2.html",
        "run-1/capsule-0000100-easy-1.try-1.html",
        "run-1/index.page-0.html",
        "run-1/index.page-18446744073709551615.html",
        &format!("run-1/figure-{}.png", report.as_str().unwrap()),
        "run-0/index.html",
        "compare-1-2/index.html",
    ] {
        assert_eq!(get(&format!("{url}/{path}")).0, 404, "{path}");
    }
    let port = url.rsplit(':').next().unwrap();
    desk.proctor(&["view", "run-1", "--port", port])
        .refused("--port");
    desk.proctor(&["view", "capsules"])
        .refused("no run at capsules");
}
