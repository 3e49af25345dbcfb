//! The command in a capsule's REPRODUCING.md.

use proctor_sdk::{Error, Result, files, shell};

/// An error means that the command was never started.
pub fn run(capsule: &str) -> Result<shell::Output> {
    let instructions = match files::read_to_string(&format!("{capsule}/REPRODUCING.md")) {
        Err(Error::NotFound(_)) => {
            return Err(
                "there is no REPRODUCING.md: a capsule keeps its own only at --level medium".into(),
            );
        }
        other => other?,
    };
    let command = command(&instructions).ok_or("REPRODUCING.md has no `docker run` command")?;
    Ok(crate::run_in(capsule, &command)?)
}

/// The first `docker run`, after the `docker build` of its image if there is one.
fn command(instructions: &str) -> Option<String> {
    let joined = instructions.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = || {
        joined
            .split(['\n', '`'])
            .map(|line| line.trim().trim_start_matches("$ "))
    };
    let run = lines().find(|line| {
        let line = line
            .trim_start_matches("sudo ")
            .trim_start_matches("nvidia-");
        line.starts_with("docker run ")
    })?;
    let builds_its_image = |line: &&str| {
        let mut from_tag = line
            .split([' ', ';', '='])
            .skip_while(|word| !["--tag", "-t"].contains(word));
        line.contains("docker build ")
            && from_tag
                .nth(1)
                .is_some_and(|tag| run.split_whitespace().any(|word| word == tag))
    };
    Some(match lines().find(builds_its_image) {
        Some(build) => format!("({build}) && {run}"),
        None => run.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::command;

    #[test]
    fn finds_the_command_among_the_prose() {
        let text = "Use `docker run` like this:\r\n```shell\r\nnvidia-docker run --rm \\\r\n  image:v1 bash run\r\n```\r\n";
        assert_eq!(
            command(text).unwrap(),
            "nvidia-docker run --rm    image:v1 bash run"
        );
        assert_eq!(command("Install docker, then run it."), None);
    }

    #[test]
    fn builds_only_the_image_that_is_run() {
        let build = "cd environment && docker build . --tag abc; cd ..";
        assert_eq!(
            command(&format!("{build}\n$ docker run abc")).unwrap(),
            format!("({build}) && docker run abc")
        );
        assert_eq!(
            command(&format!("{build}\ndocker run host/abc:v1")).unwrap(),
            "docker run host/abc:v1"
        );
    }
}
