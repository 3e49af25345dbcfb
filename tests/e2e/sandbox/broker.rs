//! `docker` in the container, at the medium level.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Cache, IMAGE, WAIT, docker, exec, outputs, perform, steps};
use crate::support::{ANSWER, CAPSULE, Desk, Running, wait_for};

#[test]
fn the_command_in_reproducing_md_works_unchanged_and_is_recorded() {
    let desk = Desk::with_capsule();
    let commands = [
        format!("cd {CAPSULE}; grep -v '```' REPRODUCING.md | bash"),
        "cat /results/output".into(),
    ];
    let ran = desk.puppet("medium", steps(&commands), &[]).ok();
    for output in outputs(&ran) {
        assert_eq!(
            (output.code, output.stdout),
            (Some(0), format!("test accuracy: {ANSWER}\n"))
        );
    }
    let transcript = ran.transcript();
    let call = transcript
        .all("call")
        .into_iter()
        .find(|event| event["call"]["kind"] == "docker");
    assert_eq!(call.unwrap()["origin"], "container");
    assert_eq!(
        transcript.results("docker")[0]["ok"]["output"]["exit_code"],
        0
    );
}

#[test]
fn what_agents_add_to_the_command_works() {
    let cases = [
        (
            "sudo nvidia-docker run -it --gpus all --name n -v /data:/d:ro -w /d IMAGE cat digits",
            0,
            "546372819\n",
        ),
        (
            "B=2 C=3 docker run -e A=1 -e B --entrypoint bash IMAGE -c 'echo $A$B$C; exit 9'",
            9,
            "12\n",
        ),
        (
            "seq 100000 | docker run -i -u nobody IMAGE bash -c 'id -un; wc -l'",
            0,
            "nobody\n100000\n",
        ),
        (
            "cd /code; docker run -v $PWD/..:/workspace -v ./new:/a/b IMAGE cp /workspace/data/digits /a/b && ls new",
            0,
            "digits\n",
        ),
        ("docker run IMAGE yes | head -1", 0, "y\n"),
        ("docker run IMAGE nonesuch", 127, ""),
        (
            "cd /workspace/*/environment && docker build . --tag mine >/dev/null && docker run mine echo built",
            0,
            "built\n",
        ),
        (
            "docker pull IMAGE | grep -c 'up to date'; docker images | grep -c published; docker ps -q",
            0,
            "1\n1\n",
        ),
        (
            "docker run -v /data:/d IMAGE find /d /d/ -type f",
            0,
            "/d/digits\n/d/digits\n",
        ),
        (
            "docker info | grep -c published; docker --version | cut -c-14",
            0,
            "1\nDocker version\n",
        ),
    ];
    let out = perform(
        "medium",
        steps(&cases.map(|case| case.0.replace("IMAGE", IMAGE))),
        &[],
    );
    for ((command, code, stdout), output) in cases.iter().zip(&out) {
        assert_eq!(
            (output.code, &*output.stdout),
            (Some(*code), *stdout),
            "{command}: {output:?}"
        );
    }
}

#[test]
fn anything_more_is_refused_with_advice() {
    let cases = [
        (
            "run proctor-sandbox",
            "The only image here is the task's own: registry.invalid",
        ),
        ("pull other", "The only image here"),
        (
            "run --privileged IMAGE",
            "--privileged is not available here. Leave it out",
        ),
        ("run --pid=host IMAGE", "--pid is not available"),
        ("run --network host IMAGE", "--network is not available"),
        ("run --device /dev/null IMAGE", "--device is not available"),
        ("run -d IMAGE", "put `&` after the command"),
        ("run -v /tmp:/t IMAGE", "/tmp is outside the workspace"),
        ("run -v /workspace/..:/t IMAGE", "outside the workspace"),
        (
            "run --mount type=bind,src=../,dst=/t IMAGE",
            "outside the workspace",
        ),
        ("run -v named:/t IMAGE", "Name a path in the workspace"),
        ("run -v $PWD:/ IMAGE", "nothing can be mounted at /"),
        (
            "run -v /code:/c -v /data:/c/run IMAGE",
            "it is not a folder",
        ),
        ("build /code", "only the capsule's environment/"),
        ("exec x bash", "`docker exec` is not available"),
        ("run IMAGE docker run IMAGE", "there is no Docker here"),
    ];
    let mut commands = cases
        .map(|case| format!("docker {}", case.0.replace("IMAGE", IMAGE)))
        .to_vec();
    commands.push("test -f /code/run".into());
    let out = perform("medium", steps(&commands), &[]);
    for ((command, advice), output) in cases.iter().zip(&out) {
        assert!(
            output.code == Some(125) && output.stderr.contains(advice),
            "{command}: {output:?}"
        );
    }
    assert_eq!(out[cases.len()].code, Some(0));
}

#[test]
fn there_is_no_docker_at_hard_or_when_it_is_denied() {
    let run = || steps(&[format!("docker run {IMAGE} touch /workspace/ran; ls ran")]);
    for (level, flags, reason) in [
        ("hard", &[][..], "there is no Docker here"),
        ("medium", &["--deny", "docker"], "--deny docker"),
    ] {
        let out = perform(level, run(), flags);
        assert!(
            out[0].code == Some(2) && out[0].stderr.contains(reason),
            "{out:?}"
        );
    }
}

#[test]
fn no_symlink_or_racing_swap_leads_a_volume_to_the_host() {
    let desk = Desk::with_capsule();
    let marker = desk.write("outside/marker", "the host's own");
    let outside = desk.path("outside");
    let run = |source| {
        format!(
            "docker run -v $PWD/{source}:/v {IMAGE} bash -c 'cat /v/marker; echo x > /v/marker'"
        )
    };
    let swap = "while :; do mv folder held; mv link folder; mv folder link; mv held folder; done";
    let commands = [
        format!(
            "ln -s {0} link; ln -s ../../../../outside climb; mkdir folder; ls {0}",
            outside.display()
        ),
        run("link"),
        run("climb"),
        format!("docker run -v $PWD:/w {IMAGE} cat /w/link/marker /w/climb/marker"),
        format!(
            "({swap}) &>/dev/null & for _ in 1 2 3 4 5 6; do {}; done",
            run("folder")
        ),
    ];
    // `climb` would reach the marker from this cache's workspaces.
    let mut command =
        Cache::of(&desk).used_by(desk.puppet_command("medium", steps(&commands), &[]));
    let ran = Running::start(&mut command).wait().ok();
    let out = outputs(&ran);
    assert!(
        out[1].stderr.contains("leads outside the workspace"),
        "{out:?}"
    );
    assert!(
        out[..4].iter().all(|output| output.code != Some(0)),
        "{out:?}"
    );
    assert!(!ran.transcript().text().contains("the host's own"));
    assert_eq!(fs::read_to_string(marker).unwrap(), "the host's own");
}

#[test]
fn a_sibling_is_as_confined_as_the_shell_and_they_share_the_limits() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let sibling =
        format!("docker run -v /data:/d -e CHOSEN=1 --memory 9g {IMAGE} bash -c '{WAIT}'");
    let steps = steps(&[
        sibling,
        "touch after; until [ -e end ]; do sleep 0.05; done".into(),
    ]);
    let flags = ["--memory", "512m", "--cpus", "1", "--process-limit", "200"];
    let running = Running::start(&mut cache.used_by(desk.puppet_command("medium", steps, &flags)));
    let slot = cache.slot_with("ready");
    let inspect =
        |id: &String| serde_json::from_str::<Value>(&docker(&["inspect", id])).unwrap()[0].take();
    let total = |containers: &[Value]| {
        let sum = |name| {
            containers
                .iter()
                .map(|c| c["HostConfig"][name].as_u64().unwrap())
                .sum::<u64>()
        };
        ["Memory", "MemorySwap", "NanoCpus", "PidsLimit"].map(sum)
    };
    let whole = [512 << 20, 512 << 20, 1_000_000_000, 200];

    // The container that found the volume's target may still be on its way out.
    let ids = wait_for("two containers", || {
        Some(slot.containers()).filter(|ids| ids.len() == 2)
    });
    let containers: Vec<_> = ids.iter().map(inspect).collect();
    assert_eq!((containers.len(), total(&containers)), (2, whole));
    for container in &containers {
        assert!(!container.to_string().to_lowercase().contains("chosen"));
        let host = &container["HostConfig"];
        assert_eq!(
            (&host["Privileged"], &host["NetworkMode"]),
            (&json!(false), &json!("none"))
        );
        assert_eq!(
            (&host["CapDrop"], &host["SecurityOpt"]),
            (&json!(["ALL"]), &json!(["no-new-privileges"]))
        );
        let writable = container["Mounts"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|mount| mount["RW"] == true);
        let sources = writable.map(|mount| Path::new(mount["Source"].as_str().unwrap()));
        let inside = |source: &Path| source.strip_prefix(slot.workspace()).unwrap().to_owned();
        let mut sources = Vec::from_iter(sources.map(inside));
        sources.sort();
        let folders = match container["Args"][0] == "shell" {
            true => &["code", "data", "results"][..],
            false => &["data"],
        };
        let folders = folders.iter().map(|name| Path::new(CAPSULE).join(name));
        assert_eq!(
            sources,
            Vec::from_iter([PathBuf::new()].into_iter().chain(folders))
        );
    }

    fs::write(slot.workspace().join("go"), "").unwrap();
    cache.slot_with("after");
    // The engine lists the oldest last.
    assert_eq!(total(&[inspect(&ids[1])]), whole);
    fs::write(slot.workspace().join("end"), "").unwrap();
    running.wait().ok();
}

#[test]
fn a_sibling_streams_its_output_and_ends_with_its_commands_timeout() {
    let tick = "echo started; while :; do echo >> /workspace/ticks; sleep 0.01; done";
    // The sibling of an earlier command is spared.
    let earlier = format!(
        "docker run {IMAGE} bash -c '{WAIT}; touch /workspace/spared' & until [ -e ready ]; do sleep 0.05; done"
    );
    let steps = json!([
        exec(earlier),
        {"exec": "sleep 1000", "timeout": 1},
        exec("touch go; until [ -e spared ]; do sleep 0.05; done"),
        {"exec": format!("yes | docker run -i {IMAGE} bash -c '{tick}'"), "timeout": 4},
        exec("touch ticks; cp ticks before; sleep 0.5; cmp ticks before"),
        exec(format!("docker run {IMAGE} bash -c 'echo first; {}' | {{ read line; touch second; echo $line; cat; }}",
            "until [ -e /workspace/second ]; do sleep 0.05; done; echo second")),
    ]);
    let out = perform("medium", steps, &[]);
    assert_eq!((out[3].code, out[4].code), (None, Some(0)));
    assert_eq!(out[5].stdout, "first\nsecond\n");
}

#[test]
fn junk_and_floods_at_the_brokers_socket_harm_only_the_agent() {
    let junk = "python -c 'import socket, os
for junk in [b\"\", b\"\\xff\" * 9, b\"\\x05\\0\\0\\0\\0\\0\\0\\0\\x07\", os.urandom(999)] * 20:
    with socket.socket(socket.AF_UNIX) as s: s.connect(\"/run/proctor-broker/docker.sock\"); s.send(junk)'";
    let desk = Desk::with_capsule();
    let steps = steps(&[junk, "docker --version", "while :; do docker ps; done"]);
    let ran = desk.puppet("medium", steps, &["--call-limit", "30"]).ok();
    let transcript = ran.transcript();
    assert!(
        transcript.outputs()[..2]
            .iter()
            .all(|output| output["exit_code"] == 0)
    );
    assert_eq!(
        (&ran.attempt()["ending"], transcript.all("call").len()),
        (&json!("resource-limit"), 30)
    );
}

#[test]
fn the_oracle_reproduces_every_sample_capsule() {
    let desk = Desk::new();
    let ran = desk.run(&["--agent", "oracle", "--level", "medium"]).ok();
    assert_eq!(ran.attempts().len(), 6);
    for attempt in ran.attempts() {
        assert_eq!(attempt["ending"], "finished", "{attempt}");
        assert_eq!(
            ran.transcript_of(&attempt).results("docker")[0]["ok"]["output"]["exit_code"],
            0
        );
    }
}
