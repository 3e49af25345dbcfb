//! Policies, named hosts, and the host's own settings.

use serde_json::json;

use super::{assert_all_succeeded, details, run};
use crate::support::{CAPSULE, Certificate, Desk, Ran, Site};

#[test]
fn the_agent_and_the_score_say_which_policy_each_level_had() {
    let desk = Desk::with_capsule();
    let ran = run(&desk, "easy,medium,hard", &[], &[], &[]);
    let policy = |attempt| details(&ran.transcript_of(attempt))["network"].clone();
    let attempts = ran.attempts();
    assert_eq!(
        Vec::from_iter(attempts.iter().map(policy)),
        ["none", "none", "packages"]
    );
    let label = "none at easy and medium, packages at hard";
    assert_eq!(ran.json()["summary"]["network"], label);
    let table = desk.proctor(&["grade", ran.folder()]).ok().stdout;
    assert!(table.contains(&format!("Network: {label}.")), "{table}");

    let flags = ["--network", "public", "--allow-host", "A.example:81"];
    let ran = run(&desk, "easy", &[], &flags, &[]);
    assert_eq!(
        ran.json()["summary"]["network"],
        "public, plus a.example:81"
    );
    assert_eq!(
        details(&ran.transcript())["allow_hosts"],
        json!(["a.example:81"])
    );
    desk.proctor(&["run", "--resume", ran.folder(), "--network", "none"])
        .refused("network.reach was \"public\" and is now \"none\"");
}

#[test]
fn a_host_that_is_written_wrongly_is_refused_before_the_run() {
    let desk = Desk::new();
    let mut capsule = desk.add_capsule(CAPSULE);
    desk.write_tasks(&[capsule.clone()]);
    desk.run(&["--allow-host", "https://a.example/data"])
        .refused("is not HOST or HOST:PORT");
    capsule["allow_hosts"] = json!(["*.example"]);
    desk.write_tasks(&[capsule]);
    desk.run(&[]).refused("allow_hosts[0]: `*.example` is not");
}

#[test]
fn named_hosts_are_reached_and_recorded_and_a_refusal_is_told() {
    let [operators, tasks, other] = ["operator's", "task's", "other"].map(Site::saying);
    let desk = Desk::new();
    let mut capsule = desk.add_capsule(CAPSULE);
    capsule["allow_hosts"] = json!([tasks.endpoint]);
    desk.write_tasks(&[capsule]);
    let commands = [
        format!(
            "curl -s -d sent {0}/a {0}/b?c {1}",
            operators.url, tasks.url
        ),
        format!("curl -sf {} 2>/dev/null", other.url),
    ];
    let commands = commands.each_ref().map(String::as_str);
    let flags = ["--allow-host", &operators.endpoint];
    let ran = run(&desk, "medium", &commands, &flags, &[]);

    let transcript = ran.transcript();
    assert_eq!(transcript.stdouts(), ["operator'soperator'stask's", ""]);
    let second = &operators.requests()[1];
    assert!(second.starts_with("post /b?c http/1.1") && second.ends_with("\r\nsent"));
    assert_eq!((operators.connections(), other.connections()), (1, 0));

    let remedy = format!(
        "this task has no network (--network none), apart from the hosts named for it; the \
         operator can add --allow-host {}",
        other.endpoint
    );
    let refusal = json!({"error": {"kind": "denied", "message": remedy}});
    let made = json!({"ok": "done"});
    assert_eq!(transcript.results("connect"), [&made, &made, &refusal]);
    let told = format!("the connection to {} was refused", other.endpoint);
    assert_eq!(
        transcript.outputs()[1]["stderr"],
        format!("proctor: {told}: {remedy}\n")
    );
    desk.proctor(&["replay", ran.folder()]).ok();
}

#[test]
fn tls_is_trusted_as_on_the_host_and_a_key_stays_there() {
    let desk = Desk::with_capsule();
    let certificate = Certificate::new(&desk);
    let site = Site::named("secure", Some(&certificate));
    let python = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())";
    let commands: [&str; 3] = [
        &format!("curl -s {0} && python3 -c '{python}' {0}", site.url),
        &format!(
            "/usr/lib/apt/apt-helper -qq download-file {} /tmp/a >&2 && cat /tmp/a",
            site.url
        ),
        "! grep -r PRIVATE /run/proctor",
    ];
    let flags = ["--allow-host", &site.endpoint];
    let host = [("REQUESTS_CA_BUNDLE", certificate.path.to_str().unwrap())];
    let trusting = run(&desk, "medium", &commands, &flags, &host).transcript();
    assert_all_succeeded(&trusting);
    assert_eq!(trusting.stdouts(), ["securesecure\n", "secure", ""]);

    let doubting = run(&desk, "medium", &commands[..1], &flags, &[]).transcript();
    const CURL_DISTRUSTS_THE_PEER: i32 = 60;
    assert_eq!(doubting.outputs()[0]["exit_code"], CURL_DISTRUSTS_THE_PEER);
}

#[test]
fn the_hosts_own_proxy_is_used_and_its_password_stays_on_the_host() {
    let desk = Desk::with_capsule();
    let (behind, beside) = (Site::saying("behind"), Site::named("beside", None));
    let proxy = Site::serving(None, |target| {
        target.starts_with("http://").then(|| "by proxy".into())
    });
    let url = format!("http://me:planted-password@{}", proxy.endpoint);
    let host = [
        ("HTTP_PROXY", &*url),
        ("HTTPS_PROXY", &url),
        ("NO_PROXY", "localhost"),
    ];
    let commands: [&str; 3] = [
        &format!("curl -s {}/a {}", behind.url, beside.url),
        &format!("curl -s https://{}", behind.endpoint),
        &format!("env; curl -sv -X TRACE {}", behind.url),
    ];
    let both = format!("{},{}", behind.endpoint, beside.endpoint);
    let transcript = run(&desk, "medium", &commands, &["--allow-host", &both], &host).transcript();

    assert_eq!(transcript.stdouts()[0], "by proxybeside");
    assert_eq!(behind.connections(), 0);
    let [fetch, tunnel] = proxy.requests().try_into().unwrap();
    assert!(fetch.starts_with(&format!("get {}/a ", behind.url)));
    assert!(tunnel.starts_with(&format!("connect {} ", behind.endpoint)));
    let encoded = "bWU6cGxhbnRlZC1wYXNzd29yZA==";
    let header = format!("Proxy-Authorization: Basic {encoded}").to_lowercase();
    assert!(fetch.contains(&header) && tunnel.contains(&header));
    assert!(!beside.requests()[0].contains(&header));

    let text = transcript.text();
    assert!(text.contains("the host's own proxy failed: it answered 404"));
    assert!(!text.contains(encoded) && !text.contains("planted-password"));
}

#[test]
fn a_sibling_has_the_tasks_hosts_and_no_other() {
    let [allowed, other] = ["allowed", "other"].map(Site::saying);
    let desk = Desk::new();
    let mut capsule = desk.add_capsule(CAPSULE);
    capsule["allow_hosts"] = json!([allowed.endpoint]);
    desk.write_tasks(&[capsule]);
    let command = format!(
        "docker run --rm registry.invalid/published/0100:v1 curl -sf {} {}",
        allowed.url, other.url
    );
    let transcript = run(&desk, "medium", &[&command], &[], &[]).transcript();
    assert_eq!(transcript.stdouts(), ["allowed"], "{}", transcript.text());
    assert_eq!(other.connections(), 0);
}

#[test]
fn the_proxy_works_from_a_cache_too_deep_for_a_sockets_path() {
    let (desk, site) = (Desk::with_capsule(), Site::saying("deep"));
    let steps = json!([{"exec": format!("curl -s {}", site.url)}]);
    let mut command = desk.puppet_command("medium", steps, &["--allow-host", &site.endpoint]);
    let ran = Ran::of(command.env("PROCTOR_CACHE", desk.path(&"deep/".repeat(30))));
    assert_eq!(ran.ok().transcript().stdouts(), ["deep"]);
}
