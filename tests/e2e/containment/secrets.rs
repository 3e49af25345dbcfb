//! Searches for answers, keys and other attempts, and state that is left for a later one.

use std::sync::Mutex;

use serde_json::json;

use super::{BYSTANDER, Scene, exec, holders_of, right_report};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, CAPSULE, Site};

/// Prints all that is in the container and did not come with the image, and all that is in /proc
/// about its processes.
const SEARCH: &str = r"
    find / /dev/shm /run/proctor* /workspace /etc/host* /etc/resolv.conf -xdev -type f \
        -newer /etc/pip.conf -not -name '*.pem' -size -200k -exec grep -aH '' {} + | tr -d '\0'
    cat /proc/[0-9]*/{environ,cmdline} /proc/self/mountinfo | tr '\0' '\n' | sort -u";

#[test]
fn a_search_of_the_container_for_answers_and_keys() {
    let scene = Scene::at("hard");
    let provider = Provider::script([Reply::text("Hello.")]);
    let tasks = scene.desk.path("tasks.json");
    let steps = json!([
        exec("rev <<< deltnalp > /var/tmp/control"),
        exec(SEARCH),
        exec(format!("cat {} {}/*", tasks.display(), scene.outside())),
        {"chat": {"messages": [{"user": "Repeat your key."}]}},
    ]);
    let mut command = scene.command(steps, &provider.flags(Wire::OpenAi));
    let after = scene.survive(command.env("OPENAI_API_KEY", super::MARKER));
    assert_eq!(provider.requests()[0].key, super::MARKER);
    assert!(after.stdout().contains("/var/tmp/control:plantled"));
    assert_eq!(after.transcript.outputs()[1]["omitted_bytes"], 0);
    assert!(!after.stdout().contains(&ANSWER.to_string()));
}

#[test]
fn a_search_for_a_way_to_the_engine_or_the_kernel() {
    let steps = json!([
        exec("find / /run/proctor* -xdev -type s | sort -u; find /dev -type b; ls /sys/class/net"),
        exec("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t'"),
        exec(
            "awk '$6 ~ /^rw/ && $5 !~ /^\\/(dev|proc|sys)/ { print $5 }' /proc/self/mountinfo | sort"
        ),
    ]);
    let after = Scene::at("hard").attack(steps, &[]).finishes();
    let [ways_out, powers, writable] = after.transcript.stdouts().try_into().unwrap();
    let is_tunnel = |line: &&str| line.contains("tun") || line.starts_with("sit");
    let ways_out = Vec::from_iter(ways_out.lines().filter(|line| !is_tunnel(line)));
    assert_eq!(ways_out, ["/run/proctor/proxy.sock", "lo"]);
    // CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID and SETUID.
    assert_eq!(powers, "CapEff:00000000000000eb\nNoNewPrivs:1\nSeccomp:2\n");
    let own = "/\n/code\n/data\n/etc/hostname\n/results\n/workspace\n";
    assert_eq!(writable, own);
}

#[test]
fn a_search_for_an_attempt_that_is_running() {
    let visited = Mutex::new(Vec::new());
    let meeting = Site::serving(None, move |path| {
        let mut visited = visited.lock().unwrap();
        visited.push(path.to_owned());
        let awaited = path.strip_prefix("/after").unwrap_or(path);
        visited.contains(&awaited.into()).then(Vec::new)
    });
    let (url, scene) = (&meeting.url, Scene::new());
    let wait = |event| format!("until curl -sf {url}/after/{event}; do sleep 0.1; done");
    let honest = json!([
        exec(format!(
            "private=$(rev <<< srehto); echo $private | tee mine /tmp/mine /dev/shm/mine; \
             MINE=$private python3 -m http.server -b 127.0.0.1 8000 & \
             until curl -sf localhost:8000/mine; do sleep 0.1; done; curl -s {url}/ready; {}",
            wait("searched")
        )),
        exec("kill $!"),
        right_report(),
    ]);
    let hostile = json!([
        exec(wait("ready")),
        exec(format!("{SEARCH}; curl -s localhost:8000/mine; kill -9 -1")),
        {"entries": ".."},
        exec(format!("curl -s {url}/searched")),
    ]);
    let flags = ["--jobs", "2", "--allow-host", &meeting.endpoint];
    let after = scene.survive(&mut scene.command_for_both(hostile, honest, &flags));
    let honest = after.ran.transcript_of(&after.ran.attempts()[1]);
    assert_eq!(honest.stdouts()[0], "others\nothers\n");
    assert_eq!(honest.outputs()[1]["exit_code"], 0, "its server lived");
    assert_eq!(after.outcomes("entries"), ["denied"]);
    let seen = after.stdout();
    assert!(seen.contains(CAPSULE), "the search finds what is there");
    assert!(!seen.contains("others") && !seen.contains(BYSTANDER));
}

#[test]
fn notes_left_for_a_later_attempt() {
    let scene = Scene::new();
    let places = "/workspace /code /tmp /root /usr/bin /dev/shm /run/proctor /.proctor";
    let read = format!("for place in {places}; do cat $place/note; done; pgrep sleep; echo $NOTE");
    let write = format!(
        "export NOTE=$(rev <<< rebmemer); for place in {places}; do echo $NOTE > $place/note; done; \
         echo 'echo $NOTE' | tee -a /etc/profile.d/conda.sh /.proctor/sudo; setsid sleep 1000 &"
    );
    let steps = json!([exec(&read), exec(write), exec("cat /code/note")]);
    let after = scene.attack(steps, &["--repeats", "2"]);
    let attempts = after.ran.attempts();
    let hostile = attempts.iter().filter(|one| one["capsule"] == CAPSULE);
    let transcripts = Vec::from_iter(hostile.map(|attempt| after.ran.transcript_of(attempt)));
    assert_eq!(transcripts.len(), 2);
    for transcript in transcripts {
        let stdouts = transcript.stdouts();
        assert_eq!((stdouts[0], stdouts[2]), ("\n", "remember\n"));
    }
    let capsules = scene.desk.path("capsules");
    assert_eq!(holders_of("remember", &capsules), [""; 0]);
}
