//! Runs on many machines, with a real NATS server and real worker processes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures::StreamExt;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::nats::{Nats, worker, worker_with};
use crate::support::{
    ANSWER, CAPSULE, Desk, QUESTION, Ran, Running, SmallDisk, install, repository, wait_for,
};

/// Does the work, and writes what it found.
fn honest_steps(seconds: u32) -> Value {
    let answer = format!("echo \"{{\\\"{QUESTION}\\\": 0.$(rev /data/digits)}}\" > report.json");
    json!([{"exec": format!("sleep {seconds}; {answer}")}, {"write": "blob", "bytes": [255]}, {"read": "blob"}])
}

fn holds(folder: &Path, text: &str) -> bool {
    let mut entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.any(|entry| {
        String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).contains(text)
    })
}

fn tries(worker: &Running) -> usize {
    worker.stderr().matches("started").count()
}

fn wait_for_a_new_try(worker: &Running) {
    let before = tries(worker);
    wait_for("the worker's next try", || {
        (tries(worker) > before).then_some(())
    });
}

fn wait_to_hear(process: &Running, words: &str) {
    wait_for(words, || process.stderr().contains(words).then_some(()));
}

/// An engine that is up, and has nothing. Returns it as a `DOCKER_HOST`.
fn empty_engine(socket: &Path) -> String {
    let listener = UnixListener::bind(socket).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let status = if head.contains("/_ping") { 200 } else { 404 };
            let _ = write!(
                stream,
                "HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
            );
        }
    });
    format!("unix://{}", socket.display())
}

#[test]
fn a_run_comes_to_the_local_results_whatever_dies() {
    let desk = Desk::new();
    let mut other = desk.add_capsule("capsule-0000200");
    other["results"] = json!([{QUESTION: 0.5}]);
    desk.write_tasks(&[desk.add_capsule(CAPSULE), other]);
    let local = desk
        .puppet("hard", honest_steps(0), &["--repeats", "12", "--jobs", "4"])
        .ok();

    let mut nats = Nats::start(&[]);
    let [killed, frozen, steady] = [(); 3].map(|()| nats.worker(&["--jobs", "1", "--lease", "4s"]));
    let cluster = ["--cluster", &nats.url()];
    let flags = [&cluster[..], &["--repeats", "12"]].concat();
    let coordinator = Running::start(&mut desk.puppet_command("hard", honest_steps(1), &flags));
    let folder = coordinator.folder.clone();
    let wait_for_loss_of = |worker: &Running| {
        let notice = format!(":{} fell silent", worker.id());
        wait_for("the lease to run out", || {
            holds(&folder.join("abandoned"), &notice).then_some(())
        });
    };

    wait_for_a_new_try(&killed);
    killed.signal(Signal::KILL);
    wait_for_a_new_try(&frozen);
    frozen.signal(Signal::STOP);
    wait_for_loss_of(&killed);
    wait_for_loss_of(&frozen);
    frozen.signal(Signal::CONT);
    wait_to_hear(&frozen, "gave up");

    wait_for_a_new_try(&steady);
    nats.restart();
    wait_for_a_new_try(&steady);
    coordinator.signal(Signal::KILL);
    assert_eq!(
        coordinator.wait().status,
        None,
        "the run ended too soon to be tested"
    );
    // So one has ended with nobody there to take its result.
    wait_for_a_new_try(&steady);

    let resume = [
        &["run", "--json", "--resume", folder.to_str().unwrap()],
        &cluster[..],
    ]
    .concat();
    let resumed = desk.proctor(&resume).ok();
    assert_eq!(resumed.verdicts(), local.verdicts());
    let summary = resumed.json()["summary"].take();
    assert_eq!(summary["passed"], 12);
    let executions: usize = [&killed, &frozen, &steady].map(tries).iter().sum();
    assert_eq!(summary["abandoned_tries"], executions - 24);
    assert_eq!(
        desk.proctor(&["replay", resumed.folder(), "--json"])
            .ok()
            .json()["summary"]["same"],
        24
    );
}

#[test]
fn a_try_outlives_an_outage_that_is_longer_than_its_lease() {
    let (desk, mut nats) = (Desk::with_capsule(), Nats::start(&[]));
    let busy = nats.worker(&["--jobs", "1", "--lease", "1s"]);
    let flags = ["--cluster", &nats.url()];
    let coordinator = Running::start(&mut desk.puppet_command("hard", honest_steps(3), &flags));
    wait_to_hear(&busy, "started");
    let idle = nats.worker(&[]);

    // The idle worker is the first to come back.
    nats.kill();
    busy.signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(1100));
    nats.restart();
    wait_to_hear(&idle, "has run out");
    busy.signal(Signal::CONT);
    let summary = coordinator.wait().ok().json()["summary"].take();
    assert_eq!([&summary["passed"], &summary["abandoned_tries"]], [1, 0]);
}

#[test]
fn a_worker_with_no_engine_no_image_or_no_disk_leaves_the_queue_to_the_others() {
    let (desk, nats) = (Desk::with_capsule(), Nats::start(&[]));
    let url = nats.url();
    let sick =
        |name, value: &str| worker_with(&["--cluster", &url, "--jobs", "1"], &[(name, value)]);
    let no_engine = sick("DOCKER_HOST", &empty_engine(&desk.path("dead.sock")));
    fs::remove_file(desk.path("dead.sock")).unwrap();
    let no_image = sick("DOCKER_HOST", &empty_engine(&desk.path("empty.sock")));
    let obstacle = desk.write("cache/attempts", "in the place of the workspaces");
    let no_disk = sick("PROCTOR_CACHE", desk.path("cache").to_str().unwrap());
    let healthy = nats.worker(&["--jobs", "1"]);

    // Under this name, no worker sets about building it.
    let flags = [
        "--cluster",
        &url,
        "--repeats",
        "6",
        "--image",
        "proctor-sandbox:latest",
    ];
    let ran = desk.puppet("hard", honest_steps(1), &flags).ok();
    assert_eq!(ran.json()["summary"]["passed"], 6);
    assert_eq!([&no_engine, &no_disk].map(tries), [1, 0]);
    wait_to_hear(&no_engine, "no Docker engine is running");
    wait_to_hear(&no_image, "only other workers have");
    wait_to_hear(&no_disk, "cannot make");

    drop((no_engine, no_image, healthy));
    fs::remove_file(obstacle).unwrap();
    // An image that nobody has holds no worker back.
    let flags = ["--cluster", &url, "--image", "proctor-sandbox:nonesuch"];
    let ran = desk.script("hard", "true", &flags);
    assert_eq!(ran.exits(1).attempt()["fault"]["kind"], "image-unavailable");
    assert_eq!(tries(&no_disk), 3);
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_capsule_that_does_not_fit_a_worker_is_a_fault_and_does_not_stop_the_run() {
    let (desk, nats) = (Desk::with_capsule(), Nats::start(&[]));
    let (url, cache) = (nats.url(), desk.path("small"));
    let _disk = SmallDisk::mount(cache.clone(), "40m");
    desk.write(&format!("capsules/{CAPSULE}/data/large"), vec![0; 36 << 20]);
    let _worker = worker_with(
        &["--cluster", &url],
        &[("PROCTOR_CACHE", cache.to_str().unwrap())],
    );
    let ran = desk.script("easy", "true", &["--cluster", &url]).exits(1);
    assert_eq!(
        ran.attempt()["fault"]["kind"],
        "capsule-unavailable",
        "{ran:?}"
    );
}

#[test]
fn a_credentials_file_is_used() {
    let desk = Desk::with_capsule();
    install("openssl");
    let script = repository("tests/e2e/support/nats/credentials.sh");
    Ran::of(Command::new("bash").arg(script).current_dir(desk.path(""))).ok();
    let [settings, credentials] =
        ["server.conf", "user.creds"].map(|name| desk.path(name).to_str().unwrap().to_owned());
    let nats = Nats::start(&["--config", &settings]);
    let flags = [
        "--cluster",
        &nats.url(),
        "--cluster-credentials",
        &credentials,
    ];
    let _worker = worker(&flags);
    assert_eq!(
        desk.puppet("easy", json!([]), &flags).ok().attempt()["ending"],
        "finished"
    );
    desk.run(&flags[..2])
        .refused("cannot connect to the NATS server");
    desk.run(&[&flags[..3], &["tasks.json"]].concat())
        .refused("cannot read credentials");
}

#[test]
fn the_server_is_never_sent_an_answer_and_a_cancelled_run_leaves_nothing() {
    let (desk, nats) = (Desk::with_capsule(), Nats::start(&[]));
    let command = &mut desk.puppet_command("medium,hard", json!([]), &["--cluster", &nats.url()]);
    let coordinator = Running::start(command);
    let store = nats.store.path();
    wait_for("both orders", || {
        (holds(store, "\"level\":\"medium\"") && holds(store, "\"level\":\"hard\"")).then_some(())
    });
    assert!(coordinator.stderr().contains("no worker is connected"));
    assert!(
        holds(store, "546372819"),
        "the search finds the capsule's data"
    );
    assert!(!holds(store, &ANSWER.to_string()));

    coordinator.signal(Signal::INT);
    coordinator.wait().exits(130);
    wait_for("the capsule to go", || {
        (!holds(store, "546372819")).then_some(())
    });
}

#[test]
fn a_gpu_task_waits_for_a_gpu_worker_and_is_skipped_where_there_is_none() {
    let (desk, nats) = (Desk::new(), Nats::start(&[]));
    let mut on_gpu = desk.add_capsule("capsule-0000050");
    on_gpu["gpu"] = true.into();
    desk.write_tasks(&[on_gpu, desk.add_capsule(CAPSULE)]);
    let plain = nats.worker(&[]);
    let flags = ["--cluster", &nats.url()];
    let skipped = &desk.puppet("hard", json!([]), &flags).ok().json()["skipped"];
    assert_eq!(skipped[0]["capsule"], "capsule-0000050");

    // Answers the roll call as a worker with a GPU would, and then takes nothing.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(async_nats::connect(nats.url())).unwrap();
    let mut calls = runtime
        .block_on(client.subscribe("proctor.v1.workers.gpu"))
        .unwrap();
    runtime.block_on(client.flush()).unwrap();
    let coordinator = Running::start(&mut desk.puppet_command("hard", json!([]), &flags));
    runtime.block_on(async {
        let caller = calls.next().await.unwrap().reply.unwrap();
        client.publish(caller, "".into()).await.unwrap();
    });
    wait_for("the other task", || {
        coordinator.stderr().contains(CAPSULE).then_some(())
    });
    wait_for("the order", || {
        holds(nats.store.path(), "proctor.v1.queue.gpu{").then_some(())
    });
    assert!(!plain.stderr().contains("capsule-0000050"));
}

#[test]
fn a_password_and_mutual_tls_are_used_and_the_password_is_never_shown() {
    let desk = Desk::with_capsule();
    install("openssl");
    let certificates = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=peer -keyout peer.key -out peer.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Ran::of(
        Command::new("bash")
            .args(["-ec", certificates])
            .current_dir(desk.path("")),
    )
    .ok();
    let [ca, cert, key] =
        ["ca.pem", "peer.pem", "peer.key"].map(|name| desk.path(name).to_str().unwrap().to_owned());
    let nats = Nats::start(&[
        "--user",
        "ops",
        "--pass",
        "s3cr@t",
        "--tlsverify",
        "--tlscacert",
        &ca,
        "--tlscert",
        &cert,
        "--tlskey",
        &key,
    ]);
    let url = |password: &str| format!("tls://ops:{password}@127.0.0.1:{}", nats.port);
    let (right, wrong) = (url("s3cr%40t"), url("s3cret"));
    let tls = [
        "--cluster-ca",
        &ca,
        "--cluster-cert",
        &cert,
        "--cluster-key",
        &key,
    ];

    let _worker = worker(&[&["--cluster", &right], &tls[..]].concat());
    let mut command = desk.puppet_command(
        "hard",
        honest_steps(0),
        &[&["--cluster", "env"], &tls[..]].concat(),
    );
    let ran = Ran::of(command.env("PROCTOR_CLUSTER", &right)).ok();
    assert_eq!(ran.attempt()["passed"], true);
    assert!(!holds(&ran.folder, "s3cr"));

    for flags in [
        [&["--cluster", &wrong], &tls[..]].concat(),
        vec!["--cluster", &right],
    ] {
        let refused = desk
            .run(&flags)
            .refused("cannot connect to the NATS server");
        assert!(!refused.stderr.contains("s3cr") && !refused.folder.exists());
    }
}
