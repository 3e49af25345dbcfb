//! The published sets and `proctor tasks list|fetch`. Every command names a mirror of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{ANSWER, CAPSULE, Desk, Ran, Running, corebench_data, wait_for};

const SECOND: &str = "capsule-0000200";
const FETCH: &[&str] = &["tasks", "fetch", "corebench/train", "--capsule", CAPSULE];

/// A task file for CAPSULE, from `gpg --symmetric --cipher-algo AES256` with the published passphrase.
const ENCRYPTED: &str = "\
    jA0ECQMCovVf3AIeZTtg0p4BP/a15l5FRR1y1Bmsqc/ZmRvtHnGc+CfESRQkBKrI0DL83LQtna+mMWaS0HAc3WDE\
    RR2wmf49b1WdLvw7U6touciMJs+1P1T6TPCEoJXGHc4sV67c90WS1kmFvi/N1r1dH18Cq9s+l4Jy2mze0zrlUEzu\
    LeQblJboX9EZH0z0I1DCEq2bWo3P1dPWXn+zAZIp+CrTauSwPZGIJPsfqQ==";

/// A desk whose folder `mirror` has a train set of two capsules.
fn mirrored() -> Desk {
    let desk = Desk::new();
    let entries = [CAPSULE, SECOND].map(|id| desk.add_capsule(id));
    desk.write("mirror/core_train.json", json!(entries).to_string());
    pack(&desk, CAPSULE);
    pack(&desk, SECOND);
    desk
}

fn pack(desk: &Desk, id: &str) -> PathBuf {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::none(),
    ));
    archive
        .append_dir_all(id, desk.path("capsules").join(id))
        .unwrap();
    desk.write(
        &format!("mirror/capsules/{id}.tar.gz"),
        archive.into_inner().unwrap().finish().unwrap(),
    )
}

fn command(desk: &Desk, mirror: &str, arguments: &[&str]) -> Command {
    let mut command = desk.command(arguments);
    command
        .args(["--mirror", mirror])
        .env("PROCTOR_CACHE", desk.path("cache"))
        .env("NO_PROXY", "127.0.0.1");
    command
}

fn proctor(desk: &Desk, mirror: &str, arguments: &[&str]) -> Ran {
    Ran::of(&mut command(desk, mirror, arguments))
}

fn cached(desk: &Desk, path: &str) -> PathBuf {
    desk.path("cache/corebench/capsules").join(path)
}

fn partial_size(desk: &Desk) -> Option<u64> {
    Some(
        cached(desk, &format!(".downloads/{CAPSULE}.part"))
            .metadata()
            .ok()?
            .len(),
    )
}

fn assert_fetched(desk: &Desk) {
    let output = format!("{CAPSULE}/results/output");
    assert_eq!(
        fs::read(cached(desk, &output)).unwrap(),
        fs::read(desk.path("capsules").join(output)).unwrap()
    );
    assert_eq!(partial_size(desk), None);
}

/// How the server treats one request for an archive.
#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    Busy,
    HangUpAfter(usize),
    /// Until `release`.
    StallAfter(usize),
    IgnoreRange,
    IgnoreIfRange,
}

#[derive(Default)]
struct State {
    mishaps: Vec<Mishap>,
    /// The first byte asked for in each GET of an archive.
    starts: Vec<usize>,
    stalled: Vec<(TcpStream, Vec<u8>)>,
}

/// Serves a desk's `mirror` folder, with ranges and entity tags.
struct Server {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    fn start(desk: &Desk, mishaps: &[Mishap]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            mishaps: mishaps.into(),
            ..State::default()
        }));
        let (folder, shared) = (desk.path("mirror"), state.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let _ = shared.lock().unwrap().answer(stream.unwrap(), &folder);
            }
        });
        Self { url, state }
    }

    fn starts(&self) -> Vec<usize> {
        self.state.lock().unwrap().starts.clone()
    }

    fn release(&self) {
        for (mut stream, rest) in self.state.lock().unwrap().stalled.drain(..) {
            stream.write_all(&rest).unwrap();
        }
    }
}

impl State {
    fn answer(&mut self, mut stream: TcpStream, folder: &std::path::Path) -> std::io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let field = |prefix| request.iter().find_map(|line| line.strip_prefix(prefix));
        let path = request
            .first()
            .and_then(|line| line.split(' ').nth(1))
            .unwrap_or("/");
        let mut head = |status: &str, length: usize, more: &str| {
            write!(
                stream,
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n{more}\r\n"
            )
        };
        let Ok(file) = fs::read(folder.join(&path[1..])) else {
            return head("404 Not Found", 0, "");
        };
        if field("HEAD ").is_some() {
            return head("200 OK", file.len(), "");
        }
        let asked =
            field("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        let mut mishap = None;
        if path.ends_with(".tar.gz") {
            self.starts.push(asked);
            mishap = self.mishaps.get(self.starts.len() - 1).copied();
        }
        let tag = format!("\"{}\"", hex::encode(Sha256::digest(&file)));
        let is_current = field("if-range: ").is_none_or(|sent| sent == tag)
            || mishap == Some(Mishap::IgnoreIfRange);
        let start = if is_current && mishap != Some(Mishap::IgnoreRange) {
            asked
        } else {
            0
        };
        let (size, body) = (file.len(), &file[start..]);
        match start {
            _ if mishap == Some(Mishap::Busy) => return head("503 Service Unavailable", 0, ""),
            0 => head("200 OK", size, &format!("etag: {tag}\r\n"))?,
            _ if start == size => head(
                "416 Range Not Satisfiable",
                0,
                &format!("content-range: bytes */{size}\r\n"),
            )?,
            _ => head(
                "206 Partial Content",
                body.len(),
                &format!("content-range: bytes {start}-{}/{size}\r\n", size - 1),
            )?,
        }
        let sent = match mishap {
            Some(Mishap::HangUpAfter(count)) => count,
            Some(Mishap::StallAfter(count)) => {
                self.stalled
                    .push((stream.try_clone()?, body[count..].into()));
                count
            }
            _ => body.len(),
        };
        stream.write_all(&body[..sent])
    }
}

/// A fetch that has the first `bytes` of the archive, and is waiting for more.
fn stalled_fetch(desk: &Desk, server: &Server, bytes: u64) -> Running {
    let running = Running::start(&mut command(desk, &server.url, FETCH));
    wait_for("a partial file", || {
        partial_size(desk).filter(|&size| size == bytes)
    });
    running
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_real_files_list_as_90_capsules_270_tasks_and_181_questions() {
    let data = corebench_data();
    let desk = Desk::new();
    let both = ["tasks", "list", "corebench/train", "corebench/test"];
    let listed = proctor(&desk, data.to_str().unwrap(), &both).ok();
    assert!(
        listed
            .stdout
            .ends_with("90 capsules, 270 tasks, 181 questions (98 written, 83 vision)\n"),
        "{listed:?}"
    );
    assert_eq!(listed.stderr, "");

    // The genuine files are not asked for again.
    desk.write("empty/nothing", "");
    let listed = proctor(
        &desk,
        "empty",
        &[
            "tasks",
            "list",
            "--tasks",
            "corebench/test",
            "--language",
            "r",
            "--level",
            "hard",
            "--json",
        ],
    );
    let summary = &listed.ok().json()["summary"];
    assert_eq!([&summary["capsules"], &summary["tasks"]], [23, 23]);
}

#[test]
fn the_test_set_is_decrypted_with_no_gpg_and_only_in_memory() {
    let desk = mirrored();
    let mut encrypted = BASE64_STANDARD.decode(ENCRYPTED).unwrap();
    desk.write("mirror/core_test.json.gpg", &encrypted);
    for set in ["corebench/test", "mirror/core_test.json.gpg"] {
        let listed =
            Ran::of(command(&desk, "mirror", &["tasks", "list", set, "--json"]).env("PATH", ""))
                .ok();
        assert_eq!(listed.json()["capsules"][0]["capsule"], CAPSULE);
        assert!(!listed.stdout.contains(&ANSWER.to_string()));
        assert_eq!(
            listed
                .stderr
                .contains("not the file that CORE-Bench's authors published"),
            set == "corebench/test"
        );
    }
    for file in walkdir::WalkDir::new(desk.path("cache")) {
        let contents = fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&contents).contains(&ANSWER.to_string()));
    }

    *encrypted.last_mut().unwrap() ^= 1;
    desk.write("mirror/core_test.json.gpg", &encrypted);
    proctor(&desk, "mirror", &["tasks", "list", "corebench/test"]).refused("is damaged");
}

#[test]
fn a_run_fetches_only_what_it_selects_and_a_dry_run_only_shows_it() {
    let desk = mirrored();
    let server = Server::start(&desk, &[]);
    let run = |more: &[&str]| {
        let arguments = [
            "run",
            "--tasks",
            "corebench/train",
            "--limit",
            "1",
            "--level",
            "easy",
            "--json",
        ];
        proctor(&desk, &server.url, &[&arguments, more].concat())
            .ok()
            .json()
    };
    let archive = fs::read(desk.path(&format!("mirror/capsules/{CAPSULE}.tar.gz"))).unwrap();
    let from = format!("{}/capsules/{CAPSULE}.tar.gz", server.url);
    assert_eq!(
        run(&["--dry-run"])["downloads"],
        json!([{"capsule": CAPSULE, "from": from, "bytes": archive.len()}])
    );
    assert!(server.starts().is_empty());

    assert_eq!(run(&[])["summary"]["passed"], 1);
    assert_eq!(run(&["--dry-run"])["downloads"], json!([]));
    assert_eq!(server.starts(), [0]);
    let listed = proctor(
        &desk,
        &server.url,
        &["tasks", "list", "corebench/train", "--json"],
    )
    .ok()
    .json();
    let state =
        |index: usize| ["present", "sha256"].map(|key| listed["capsules"][index][key].clone());
    assert_eq!(
        state(0),
        [json!(true), json!(hex::encode(Sha256::digest(archive)))]
    );
    assert_eq!(state(1), [json!(false), Value::Null]);
}

#[test]
fn a_resumed_run_refuses_a_capsule_from_another_archive() {
    let desk = mirrored();
    let run = |more: &[&str]| proctor(&desk, "mirror", &[&["run"], more].concat());
    run(&["--tasks=corebench/train", "--level=easy", "--out=run"]).ok();
    fs::remove_dir_all(desk.path(&format!("run/attempts/{CAPSULE}-easy-1"))).unwrap();
    desk.write(&format!("capsules/{CAPSULE}/data/digits"), "1");
    pack(&desk, CAPSULE);
    run(&["--resume=run", "--capsules=elsewhere"]).refused("a resumed run keeps its capsules");
    run(&["--resume=run"]).ok();
}

#[test]
fn a_mirror_never_puts_the_published_capsule_in_a_variants_place() {
    let desk = mirrored();
    let mut altered = desk.add_capsule(CAPSULE);
    altered["variant"] = json!({"published": {}});
    desk.write("variants/tasks.json", json!([altered]).to_string());
    proctor(&desk, "mirror", &["run", "--tasks=variants"]).refused("there is no capsule at");
    assert!(!desk.path("variants/capsules").exists());
}

#[test]
fn a_named_capsule_need_be_in_only_one_of_several_sets() {
    let desk = mirrored();
    let list = |id| {
        let sets = ["tasks", "list", "sample", "corebench/train"];
        proctor(
            &desk,
            "mirror",
            &[&sets[..], &["--json", "--capsule", id]].concat(),
        )
    };
    let listed = list(SECOND).ok().json();
    assert_eq!(listed["summary"]["capsules"], 1);
    assert_eq!(listed["capsules"][0]["set"], "corebench/train");
    list("absent").refused("no capsule \"absent\" in sample or corebench/train");
}

#[test]
fn a_capsule_that_proves_to_need_a_gpu_gives_its_place_to_the_next() {
    let desk = mirrored();
    desk.write(
        &format!("capsules/{CAPSULE}/REPRODUCING.md"),
        "docker run --gpus all image",
    );
    pack(&desk, CAPSULE);
    let arguments = [
        "run",
        "--tasks",
        "corebench/train",
        "--no-gpu",
        "--limit",
        "1",
        "--level",
        "easy",
        "--json",
    ];
    assert_eq!(
        proctor(&desk, "mirror", &arguments).ok().attempt()["capsule"],
        SECOND
    );
}

#[test]
fn a_broken_download_goes_on_from_where_it_was() {
    use Mishap::{Busy, HangUpAfter, IgnoreRange};
    let desk = mirrored();
    let server = Server::start(
        &desk,
        &[HangUpAfter(1000), Busy, HangUpAfter(500), IgnoreRange],
    );
    proctor(&desk, &server.url, FETCH).ok();
    assert_eq!(server.starts(), [0, 1000, 1000, 1500]);
    assert_fetched(&desk);
}

#[test]
fn a_fetch_that_was_stopped_goes_on_unless_the_archive_has_changed() {
    use Mishap::{IgnoreIfRange, StallAfter};
    for (signal, changes, mishaps, starts) in [
        (Signal::INT, false, &[StallAfter(4000)][..], &[0, 4000][..]),
        (Signal::KILL, true, &[StallAfter(4000)], &[0, 4000]),
        (
            Signal::KILL,
            true,
            &[StallAfter(4000), IgnoreIfRange],
            &[0, 4000, 0],
        ),
    ] {
        let desk = mirrored();
        let server = Server::start(&desk, mishaps);
        let running = stalled_fetch(&desk, &server, 4000);
        running.signal(signal);
        assert_eq!(
            running.wait().status,
            (signal == Signal::INT).then_some(130)
        );
        assert!(!cached(&desk, CAPSULE).exists());
        if changes {
            let folder = desk.path("capsules").join(CAPSULE);
            fs::File::open(folder)
                .unwrap()
                .set_modified(std::time::UNIX_EPOCH)
                .unwrap();
            desk.write(&format!("capsules/{CAPSULE}/results/output"), "changed");
            pack(&desk, CAPSULE);
        }
        proctor(&desk, &server.url, FETCH).ok();
        assert_eq!(server.starts(), starts);
        assert_fetched(&desk);
    }
}

#[test]
fn a_whole_archive_that_was_never_unpacked_is_not_downloaded_again() {
    let desk = mirrored();
    let server = Server::start(&desk, &[]);
    let archive = fs::read(pack(&desk, CAPSULE)).unwrap();
    desk.write(
        &format!("cache/corebench/capsules/.downloads/{CAPSULE}.part"),
        &archive,
    );
    desk.write(
        &format!("cache/corebench/capsules/.downloads/{CAPSULE}.unpacking/stale"),
        "",
    );
    proctor(&desk, &server.url, FETCH).ok();
    assert_eq!(server.starts(), [archive.len()]);
    assert_fetched(&desk);
    assert!(!cached(&desk, CAPSULE).join("stale").exists());
}

#[test]
fn two_processes_download_a_capsule_once() {
    let desk = mirrored();
    let server = Server::start(&desk, &[Mishap::StallAfter(1000)]);
    let first = stalled_fetch(&desk, &server, 1000);
    let second = Running::start(&mut command(&desk, &server.url, FETCH));
    wait_for("the second to wait", || {
        second
            .stderr()
            .contains("waiting for another process")
            .then_some(())
    });
    server.release();
    first.wait().ok();
    second.wait().ok();
    assert_eq!(server.starts(), [0]);
    assert_fetched(&desk);
}

#[test]
fn an_archive_that_differs_from_its_recorded_digest_is_refused() {
    let desk = mirrored();
    proctor(&desk, "mirror", FETCH).ok();
    fs::remove_dir_all(cached(&desk, CAPSULE)).unwrap();
    desk.write(&format!("capsules/{CAPSULE}/results/output"), "changed");
    pack(&desk, CAPSULE);
    let refused = proctor(&desk, "mirror", FETCH).exits(1);
    assert!(!cached(&desk, CAPSULE).exists());

    let (_, remedy) = refused
        .stderr
        .split_once("to accept the change, delete ")
        .unwrap();
    fs::remove_file(remedy.lines().next().unwrap()).unwrap();
    proctor(&desk, "mirror", FETCH).ok();
    assert_fetched(&desk);
}

#[test]
fn a_bad_archive_stops_no_other_and_leaves_nothing_and_no_password_is_shown() {
    let desk = mirrored();
    let server = Server::start(&desk, &[]);
    let mirror = server.url.replace("//", "//user:sesame@");
    let archive = desk.write(
        &format!("mirror/capsules/{SECOND}.tar.gz"),
        "<html>Sign in</html>",
    );
    for cause in ["not a sound .tar.gz", "there is nothing at"] {
        let ran = proctor(&desk, &mirror, &["tasks", "fetch", "corebench/train"]).exits(1);
        assert!(
            ran.stderr.contains(cause) && !ran.stderr.contains("sesame"),
            "{ran:?}"
        );
        assert_fetched(&desk);
        assert!(!cached(&desk, SECOND).exists());
        let _ = fs::remove_file(&archive);
    }
}

#[test]
fn a_mirror_serves_any_task_file_and_a_wrong_one_is_explained() {
    let desk = mirrored();
    let own = [
        "tasks",
        "fetch",
        "mirror/core_train.json",
        "--capsules",
        "elsewhere",
    ];
    proctor(&desk, "mirror/capsules", &own).ok();
    assert!(
        desk.path("elsewhere")
            .join(SECOND)
            .join("code/run")
            .is_file()
    );

    proctor(&desk, "missing", FETCH).refused("no such folder");
    proctor(&desk, "capsules", FETCH).refused("--mirror that has core_train.json");
}
