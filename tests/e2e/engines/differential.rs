//! Ordinary `docker run` commands do the same through Proctor as through the real client.

use std::process::Command;

use crate::sandbox::{IMAGE, outputs, steps};
use crate::support::{CAPSULE, Desk};

const PREPARE: &str = "mkdir -p trial/{code/lib,data/deep,results,'two words'}; cd trial; chmod 777 results
    echo one > data/a; echo two > data/deep/b; echo conf > file; ln -s data link; ln -s ../data/a code/alias
    printf '#!/bin/bash\\necho \"$@\" > ../results/out\\n' > code/run; chmod +x code/run; export PASSED=through";
const LIST_FILES: &str = "find . -printf '%p %y %l\\n' -type f -exec cat {} ';' | LC_ALL=C sort";

/// `RUN` stands for `docker run --rm`, and `CAPSULE` for the three usual volumes.
const COMMANDS: [&str; 32] = [
    "RUN IMAGE bash -c 'echo out; echo err >&2; exit 7'",
    "RUN IMAGE nonesuch",
    "RUN IMAGE /etc/passwd",
    "RUN -e A=1 -e PASSED -e UNSET --env 'B=x y=z' IMAGE bash -c 'echo $A $PASSED ${UNSET-none} $B'",
    "RUN --entrypoint printf IMAGE '[%s]' '' 'a b' --rm",
    "RUN -w /made/here IMAGE pwd",
    "RUN -u nobody IMAGE bash -c 'id -u; id -g; echo $HOME'",
    "seq 5000 | RUN -i IMAGE tail -n 2",
    "echo unread | RUN IMAGE cat",
    "RUN IMAGE bash -c 'getent hosts $(hostname) | wc -l'",
    "RUN CAPSULE -w /code IMAGE ./run a b",
    "RUN CAPSULE -w /code IMAGE bash -c 'cat ../../data/a alias > ../../results/climbed; pwd -P'",
    "RUN CAPSULE IMAGE bash -c 'find /data | sort; stat -c %F /data; realpath /data/..'",
    "RUN CAPSULE IMAGE cp -r /data /results/copy",
    "RUN CAPSULE IMAGE bash -c 'tar c /data | tar t | sort'",
    "RUN CAPSULE IMAGE bash -c 'mv /data/deep/b /results/moved; ln /data/a /results/hard'",
    "RUN CAPSULE IMAGE bash -c 'cat /results/out; rm -rf /results; mkdir /results; echo kept > /results/after'",
    "RUN CAPSULE -u 1234:5678 IMAGE bash -c 'touch /results/owned; stat -c %u:%g /results/owned'",
    "RUN -v $PWD/data:/data:ro IMAGE bash -c 'cat /data/a; rm /data/a; touch /data/new'",
    "RUN --mount type=bind,source=$PWD/data,target=/d,readonly IMAGE touch /d/new",
    "RUN --mount type=bind,src=$PWD/data,dst=/d,readonly=false IMAGE touch /d/mounted",
    "RUN --mount type=bind,src=$PWD/missing,dst=/d IMAGE true",
    "RUN -v $PWD/new/folder:/n IMAGE touch /n/file",
    "RUN -v $PWD/file:/etc/my.conf IMAGE bash -c 'echo more >> /etc/my.conf; rm /etc/my.conf'",
    "RUN -v $PWD/data:/code/inner:ro -v $PWD/code:/code IMAGE bash -c 'cat /code/inner/a; touch /code/{x,inner/x}'",
    "RUN -v $PWD/code:/code:ro -v $PWD/results:/code/lib IMAGE touch /code/y /code/lib/y",
    "RUN -v $PWD/file:/code/settings -v $PWD/code:/code IMAGE cat /code/settings",
    "RUN -v $PWD/link/:/l/ -v \"$PWD/two words:/a b\" IMAGE cp /l/a '/a b'",
    "RUN -v $PWD/code/../data:/lib/data -v $PWD/code:/usr/share IMAGE ls /usr/lib/data /usr/share",
    "RUN -v $PWD:/workspace -w /workspace IMAGE ls",
    "RUN -v $PWD/code:/same -v $PWD/data:/same IMAGE true",
    "RUN -v $PWD/data:/data:nonsense IMAGE true",
];

fn script(image: &str) -> String {
    let volumes = "-v $PWD/code:/code -v $PWD/data:/data -v $PWD/results:/results";
    let step = |command: &&str| {
        let run = command
            .replace("RUN", "docker run --rm")
            .replace("CAPSULE", volumes);
        // Each client words its own failures in its own way.
        format!(
            "{} 2>../errors; status=$?; echo \"status $status\"; ((status >= 125)) || cat ../errors
            {LIST_FILES}; echo ====\n",
            run.replace("IMAGE", image)
        )
    };
    format!(
        "export LC_ALL=C; {PREPARE}\n{}",
        String::from_iter(COMMANDS.iter().map(step))
    )
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn each_command_has_the_same_output_status_and_files() {
    let desk = Desk::with_capsule();
    let commands = [format!("cd {CAPSULE}; {}", script(IMAGE))];
    let ran = desk.puppet("medium", steps(&commands), &[]).ok();
    let through_proctor = outputs(&ran).remove(0).stdout;

    let mut bash = Command::new("bash");
    bash.args(["-c", &script("proctor-sandbox")])
        .current_dir(desk.path(""));
    let real = String::from_utf8(bash.output().unwrap().stdout).unwrap();

    let [ours, theirs] =
        [&through_proctor, &real].map(|all| Vec::from_iter(all.split_terminator("====\n")));
    assert_eq!([ours.len(), theirs.len()], [COMMANDS.len(); 2]);
    assert!(
        theirs[0].starts_with("out\nstatus 7\nerr\n"),
        "{}",
        theirs[0]
    );
    for ((command, ours), theirs) in COMMANDS.iter().zip(ours).zip(theirs) {
        assert_eq!(ours, theirs, "{command}");
    }
}
