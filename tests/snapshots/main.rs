//! Snapshots of what the command line prints. `scripts/test --update-snapshots` rewrites them.
//!
//! The help of every command is the manual's reference page. Each file in `errors/` starts with its
//! own command, so a new case is a new file of one line. The commands run in a copy of `inputs/`,
//! with no engine.

mod schemas;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[test]
fn the_reference_has_every_commands_help() {
    let mut page = "# The command line\n\nThis page is what `--help` prints. \
                    `scripts/test --update-snapshots` writes it.\n"
        .to_owned();
    for (command, help) in helps() {
        page += &format!("\n## {command}\n\n```text\n{help}```\n");
    }
    assert_snapshot("../../docs/reference/command-line.md", &page);
}

#[test]
fn the_main_errors() {
    for file in fs::read_dir(path("errors")).unwrap().map(Result::unwrap) {
        let stored = fs::read_to_string(file.path()).unwrap();
        let command = stored
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("$ "));
        let error = run(command.expect("the first line is `$ proctor ARGUMENTS`"));
        let is_refusal = ["1]\n", "2]\n"].map(|end| format!("[exit status: {end}"));
        assert!(is_refusal.iter().any(|end| error.ends_with(end)), "{error}");
        assert_snapshot(file.path(), &error);
    }
}

fn path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots")).join(name)
}

/// Returns every command, with its help.
fn helps() -> Vec<(String, String)> {
    let (mut all, mut commands) = (Vec::new(), vec!["proctor".to_owned()]);
    while let Some(command) = commands.pop() {
        let printed = run(&format!("{command} --help"));
        let help = printed.split_once('\n').unwrap().1;
        let help = help.strip_suffix("[exit status: 0]\n").expect(&printed);
        let inner = Vec::from_iter(subcommands(help).map(|name| format!("{command} {name}")));
        commands.extend(inner.into_iter().rev());
        all.push((command, help.to_owned()));
    }
    all
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let list = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    list.map_while(|line| line.strip_prefix("  "))
        .filter_map(|line| line.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
}

/// Gives the command, what it printed and its status. Nothing in that depends on the machine.
fn run(command: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    for input in fs::read_dir(path("inputs")).unwrap().map(Result::unwrap) {
        fs::copy(input.path(), home.join(input.file_name())).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_proctor-under-test"))
        .args(command.split_whitespace().skip(1))
        .current_dir(&home)
        .env_clear()
        .env("HOME", &home)
        .env(
            "DOCKER_HOST",
            format!("unix://{}/docker.sock", home.display()),
        )
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let printed = printed.replace(home.to_str().unwrap(), "~");
    let lines = printed.lines().map(|line| format!("{}\n", line.trim_end()));
    let printed = String::from_iter(lines);
    format!("$ {command}\n{printed}[{}]\n", output.status)
}

fn assert_snapshot(file: impl AsRef<Path>, text: &str) {
    let (stored, fresh) = (path(file), tempfile::NamedTempFile::new().unwrap());
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&stored, text).unwrap();
    }
    fs::write(&fresh, text).unwrap();
    let mut diff = Command::new("diff");
    let difference = diff.arg("-uN").arg(stored).arg(fresh.path());
    let difference = difference.output().unwrap();
    assert!(
        difference.status.success(),
        "{}\nIf this change is meant, run `scripts/test --update-snapshots`.",
        String::from_utf8_lossy(&difference.stdout)
    );
}
