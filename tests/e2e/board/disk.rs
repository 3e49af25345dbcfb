//! What a board keeps on its disks, and what it frees.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::server::contents;
use super::{BOARD, Server, Step, agent, desk};
use crate::support::{Ran, SmallDisk};

#[test]
fn nothing_is_compiled_beyond_a_quota_and_the_least_used_code_makes_room() {
    let desk = desk();
    let mut command = Server::command(&desk, Some(&format!("{BOARD}quotas.submissions = 2")));
    let server = Server::spawn(&desk, command.env("PROCTOR_CACHE", desk.path("cache")));
    let cached = || {
        let files = fs::read_dir(desk.path("cache/compiled")).unwrap();
        Vec::from_iter(files.map(|file| file.unwrap().path()))
    };
    let is_cached = |name: &str| {
        cached()
            .iter()
            .any(|path| path.to_str().unwrap().contains(name))
    };
    let [first, second, third] = ["1", "2", "3"].map(|text| agent(&[Step::Log(text)]));
    let token = server.token("team");
    server.wait(server.submit(&token, "agent", &first), "scored");

    // All that is there grows old, and two sparse files that are a little newer overfill the cache.
    let day = |number: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(number * 86_400);
    for path in cached() {
        File::open(path).unwrap().set_modified(day(1)).unwrap();
    }
    for (name, number) in [("older", 2), ("newer", 3)] {
        let file = File::create(desk.path("cache/compiled").join(name)).unwrap();
        file.set_len(3 << 30).unwrap();
        file.set_modified(day(number)).unwrap();
    }
    server.submit(&server.token("another"), "agent", &first);
    server.wait(server.submit(&token, "agent", &second), "scored");
    let refusal = server.post(&token, "main", &[("name", "agent")], &third);
    refusal.refused(429, "is 2, and it is spent");

    assert_eq!(["older", "newer"].map(is_cached), [false, true]);
    let digests = [first, second, third].map(|file| hex::encode(Sha256::digest(file)));
    assert_eq!(
        digests.map(|digest| is_cached(&digest)),
        [true, true, false]
    );
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_run_is_published_only_where_there_is_room_and_a_withdrawn_ones_archive_goes() {
    let desk = desk();
    let _disk = SmallDisk::mount(desk.path("proctor-data"), "40m");
    let ballast = desk.write("proctor-data/ballast", vec![0; 32 << 20]);
    let server = Server::start(&desk, BOARD);
    server.wait(
        server.submit(&server.token("team"), "agent", &agent(&[])),
        "stalled",
    );
    assert!(
        server
            .operate(&["list"])
            .stdout
            .contains("no room to publish")
    );
    let archive = desk.path("proctor-data/published/1.tar.gz");
    assert!(!archive.exists());

    fs::remove_file(ballast).unwrap();
    let publish = || {
        server.operate(&["rerun", "--unfinished", "1"]).ok();
        server.wait_until(1, |entry| entry["status"] == "scored");
        server.download(1);
    };
    publish();
    server.operate(&["withdraw", "1"]).ok();
    server.wait(1, "withdrawn");
    assert!(!archive.exists() && desk.path("proctor-data/runs/1.1").exists());
    publish();
}

/// An ext4 filesystem in a file. That file holds only what has been sent to the disk.
struct LoopDisk(PathBuf);

impl LoopDisk {
    fn mount(image: &Path, place: PathBuf) -> Self {
        fs::create_dir_all(&place).unwrap();
        Ran::of(
            Command::new("mount")
                .args(["-o", "loop"])
                .arg(image)
                .arg(&place),
        )
        .ok();
        Self(place)
    }
}

impl Drop for LoopDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_scored_run_survives_a_power_cut() {
    let (desk, file) = (desk(), agent(&[Step::Report(super::ANSWERS[2])]));
    let (image, after) = (desk.path("disk.img"), desk.path("after.img"));
    Ran::of(Command::new("mkfs.ext4").arg("-q").arg(&image).arg("32M")).ok();
    let disk = LoopDisk::mount(&image, desk.path("proctor-data"));
    let server = Server::start(&desk, BOARD);
    server.wait(
        server.submit(&server.token("team"), "agent", &file),
        "scored",
    );
    let before = contents(&desk, "proctor-data/runs").len();
    fs::copy(&image, &after).unwrap();
    drop((server, disk));

    let _disk = LoopDisk::mount(&after, desk.path("proctor-data"));
    assert_eq!(contents(&desk, "proctor-data/runs").len(), before);
    let server = Server::start(&desk, BOARD);
    assert_eq!(server.api("/submissions/1")["accuracy"], 0.5);
    server.download(1);
}
