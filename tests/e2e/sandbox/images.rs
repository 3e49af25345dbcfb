//! A task's image is built or pulled once, from the pristine capsule.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{docker, outputs, steps};
use crate::support::{CAPSULE, Desk};

/// A capsule with these instructions and no stand-in image.
fn desk_with(instructions: &str) -> Desk {
    let desk = Desk::new();
    let mut task = desk.add_capsule(CAPSULE);
    task.as_object_mut().unwrap().remove("image");
    desk.write_tasks(&[task]);
    desk.write(&format!("capsules/{CAPSULE}/REPRODUCING.md"), instructions);
    desk
}

fn image_names(desk: &Desk) -> Vec<String> {
    let manifest = desk.read_json("run-1/run.json");
    let names = manifest["images"].as_object().unwrap().keys();
    names
        .filter(|name| *name != "proctor-sandbox")
        .cloned()
        .collect()
}

#[test]
fn an_image_is_built_from_the_pristine_dockerfile_and_keeps_its_settings() {
    let build = "cd environment && docker build . --tag 0100-abc";
    let desk = desk_with(&format!(
        "```\n{build}; cd ..\ndocker run --rm 0100-abc\n```\n"
    ));
    let mark = desk.path("").display().to_string();
    let dockerfile = format!(
        "FROM scratch\nCOPY root /\nENV MARK={mark}\nUSER 65534\nENTRYPOINT [\"/bin/bash\", \"-c\"]\nCMD [\"echo $MARK $UID\"]\n"
    );
    desk.write(
        &format!("capsules/{CAPSULE}/environment/Dockerfile"),
        dockerfile,
    );
    // Just this machine's bash, since each step on a large base can take seconds.
    let libraries = Command::new("ldd")
        .arg("/bin/bash")
        .output()
        .unwrap()
        .stdout;
    let words = str::from_utf8(&libraries).unwrap().split_whitespace();
    for file in words
        .filter(|word| word.starts_with('/'))
        .chain(["/bin/bash"])
    {
        let copy = desk.write(&format!("capsules/{CAPSULE}/environment/root{file}"), "");
        std::fs::copy(file, copy).unwrap();
    }
    let commands = [
        format!("cd {CAPSULE}; echo ENV MARK=changed >> environment/Dockerfile; {build}"),
        "docker run 0100-abc; docker run --user 0 0100-abc 'echo $UID'".into(),
    ];
    let ran = desk.puppet("medium", steps(&commands), &[]).ok();
    let again = desk.puppet("medium", steps(&["docker images"]), &[]).ok();
    docker(&["rmi", &image_names(&desk)[0]]);
    assert_eq!(outputs(&ran)[1].stdout, format!("{mark} 65534\n0\n"));
    assert_eq!(
        [ran, again].map(|ran| ran.stderr.matches("Building the image in").count()),
        [1, 0]
    );
}

/// Serves one empty image as `capsule:v1`, and counts the requests for its layer.
fn serve_registry(listener: TcpListener, pulls: Arc<AtomicU32>) {
    let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    let name = listener.local_addr().unwrap().port().to_string();
    archive.append_data(&mut header, name, &[][..]).unwrap();
    let layer = archive.into_inner().unwrap();
    let architecture = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "amd64"
    };
    let rootfs = json!({"type": "layers", "diff_ids": [digest(&layer)]});
    let config =
        json!({"architecture": architecture, "os": "linux", "config": {}, "rootfs": rootfs});
    let config = config.to_string().into_bytes();
    let kind = |kind| format!("application/vnd.docker.{kind}");
    let part = |media, bytes: &[u8]| json!({"mediaType": kind(media), "size": bytes.len(), "digest": digest(bytes)});
    let manifest_kind = kind("distribution.manifest.v2+json");
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": manifest_kind,
        "config": part("container.image.v1+json", &config),
        "layers": [part("image.rootfs.diff.tar.gzip", &layer)],
    });
    let manifest = manifest.to_string().into_bytes();

    for mut stream in listener.incoming().flatten() {
        // The engine tries TLS first.
        let mut first = [0];
        if stream.peek(&mut first).is_err() || !first[0].is_ascii_uppercase() {
            continue;
        }
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let (status, body) = match head[0].split(' ').nth(1).unwrap() {
            "/v2/" => (200, &b"{}"[..]),
            path if path.starts_with("/v2/capsule/manifests/") => (200, &manifest[..]),
            path if path.ends_with(&digest(&config)) => (200, &config[..]),
            path if path.ends_with(&digest(&layer)) => {
                pulls.fetch_add(1, Ordering::Relaxed);
                (200, &layer[..])
            }
            _ => (404, &b"{}"[..]),
        };
        let headers = format!(
            "Content-Type: {manifest_kind}\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        let _ = write!(stream, "HTTP/1.1 {status} \r\n{headers}\r\n\r\n")
            .and_then(|()| stream.write_all(body));
    }
}

#[test]
fn an_image_is_pulled_once_and_one_that_is_missing_is_a_fault() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let registry = listener.local_addr().unwrap();
    let pulls = Arc::new(AtomicU32::new(0));
    let counter = pulls.clone();
    std::thread::spawn(move || serve_registry(listener, counter));

    let name = format!("{registry}/capsule:v1");
    let desk = desk_with(&format!("docker run --rm {name} bash run\n"));
    // The image is empty, so the one program in it is the supervisor.
    let run = steps(&[format!(
        "docker run {name} sudo -v; echo $?; docker run {name} bash; echo $?"
    )]);
    let ran = desk.puppet("medium", run.clone(), &["--repeats", "2"]).ok();
    docker(&["rmi", &name]);
    for attempt in ran.attempts() {
        assert_eq!(ran.transcript_of(&attempt).stdouts(), ["0\n127\n"]);
    }
    assert_eq!(
        (pulls.load(Ordering::Relaxed), image_names(&desk)),
        (1, vec![name])
    );

    let desk = desk_with(&format!("docker run --rm {registry}/missing:v1 bash run\n"));
    let ran = desk.puppet("medium", run, &[]).exits(1);
    assert_eq!(ran.attempt()["ending"], "fault");
    assert!(ran.stderr.contains("the task's `image` key"), "{ran:?}");
}
