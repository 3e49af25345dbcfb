//! A board's runs record the archives that their capsules came from, as any run does.

use std::fs;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{ANSWERS, BOARD, CAPSULES, Server, Step, agent, desk};
use crate::support::Desk;

/// Packs the desk's capsules into its mirror, and returns each archive's digest by its capsule.
fn mirror(desk: &Desk) -> Value {
    let digest = |id: &str| {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let folder = desk.path(&format!("capsules/{id}"));
        tar.append_dir_all(id, folder).unwrap();
        let archive = tar.into_inner().unwrap().finish().unwrap();
        desk.write(&format!("mirror/{id}.tar.gz"), &archive);
        (id.to_owned(), hex::encode(Sha256::digest(archive)).into())
    };
    Map::from_iter(CAPSULES.map(digest)).into()
}

/// Starts a server that fetches its capsules from the mirror, into `folder`.
fn serve<'a>(desk: &'a Desk, folder: &str) -> Server<'a> {
    let settings = format!("{BOARD}capsules = '{folder}'");
    let mut command = Server::command(desk, Some(&settings));
    Server::spawn(desk, command.env("PROCTOR_MIRROR", desk.path("mirror")))
}

/// Scores one submission, and then leaves its run with one attempt to make.
fn leave_half_finished(desk: &Desk) -> PathBuf {
    let server = serve(desk, "fetched");
    let file = agent(&[Step::Report(ANSWERS[2])]);
    server.wait(server.submit(&server.token("team"), "a", &file), "scored");
    drop(server);
    let run = desk.path("proctor-data/runs/1.1");
    fs::remove_dir_all(run.join("attempts/capsule-7400-easy-1")).unwrap();
    desk.proctor(&["serve", "rerun", "--unfinished", "1"]).ok();
    run
}

/// Waits for the score, and returns the name of the run's folder and its signed digests.
fn finish(desk: &Desk, folder: &str) -> (String, Value) {
    let server = serve(desk, folder);
    assert_eq!(server.wait(1, "scored")["accuracy"], 0.5);
    let run = server.wait_in_truth(1, "scored")["run"].take();
    let name = run.as_str().unwrap().rsplit('/').next().unwrap();
    let mut signed = desk.read_json(&format!("{}/run.json", server.download(1)));
    (name.to_owned(), signed["archives"].take())
}

#[test]
fn a_signed_run_has_the_digest_of_each_capsules_archive() {
    let desk = desk();
    let digests = mirror(&desk);
    leave_half_finished(&desk);
    assert_eq!(finish(&desk, "fetched"), ("1.1".into(), digests));
}

#[test]
fn a_run_starts_afresh_if_a_capsule_that_it_needs_comes_from_another_archive() {
    let desk = desk();
    let before = mirror(&desk);
    leave_half_finished(&desk);
    desk.write("capsules/capsule-7400/data/more", "1");
    let after = mirror(&desk);
    assert_ne!(before, after);
    assert_eq!(finish(&desk, "fetched-again"), ("1.2".into(), after));
}

#[test]
fn a_run_that_began_with_no_digests_goes_on_and_claims_none() {
    let desk = desk();
    mirror(&desk);
    let path = leave_half_finished(&desk).join("run.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    manifest["archives"] = Map::new().into();
    fs::write(path, manifest.to_string()).unwrap();
    assert_eq!(finish(&desk, "fetched"), ("1.1".into(), Map::new().into()));
}
