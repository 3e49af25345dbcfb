//! This parses Docker's command line, as far as it is granted. An option that is not listed here is
//! refused.

use std::collections::VecDeque;

use proctor_core::failure::CallError;
use proctor_core::text;

use super::volume::Volume;
use crate::limits::{DOCKER_OPTIONS, PATH_BYTES};

#[derive(Debug, PartialEq)]
pub enum Command {
    Run(Box<Run>),
    Pull(String),
    Inspect(String),
    Build {
        context: String,
        tags: Vec<String>,
    },
    Images {
        is_quiet: bool,
    },
    Containers {
        is_quiet: bool,
    },
    /// A container is gone as soon as it ends, so there is nothing to remove.
    Remove,
    Version,
    Help,
}

#[derive(Debug, Default, PartialEq)]
pub struct Run {
    pub image: String,
    pub command: Vec<String>,
    pub entrypoint: Option<String>,
    pub workdir: Option<String>,
    pub user: Option<String>,
    /// Each is `NAME=VALUE` or `NAME`.
    pub environment: Vec<String>,
    /// Their paths are as written.
    pub volumes: Vec<Volume>,
    pub is_interactive: bool,
    pub wants_gpu: bool,
}

/// A subcommand's options are the long names that stand alone, those that take a value, and the
/// letters.
struct Grammar {
    switches: &'static str,
    valued: &'static str,
    letters: &'static [(char, &'static str)],
}

const RUN: Grammar = Grammar {
    switches: "rm interactive tty init quiet sig-proxy",
    valued: "volume mount workdir env user entrypoint gpus runtime network net platform name hostname \
             label pull attach memory memory-swap cpus shm-size ulimit stop-timeout mac-address",
    letters: &[
        ('a', "attach"),
        ('d', "detach"),
        ('e', "env"),
        ('h', "hostname"),
        ('i', "interactive"),
        ('l', "label"),
        ('m', "memory"),
        ('p', "publish"),
        ('q', "quiet"),
        ('t', "tty"),
        ('u', "user"),
        ('v', "volume"),
        ('w', "workdir"),
    ],
};

const BUILD: Grammar = Grammar {
    switches: "no-cache pull quiet rm force-rm load",
    valued: "tag file platform progress build-arg",
    letters: &[('f', "file"), ('q', "quiet"), ('t', "tag")],
};

const QUERY: Grammar = Grammar {
    switches: "all quiet no-trunc digests",
    valued: "platform",
    letters: &[('a', "all"), ('q', "quiet")],
};

pub fn parse(arguments: &[String]) -> Result<Command, CallError> {
    let mut words: VecDeque<&str> = arguments.iter().map(String::as_str).collect();
    let mut name = words.pop_front().unwrap_or("help");
    if ["image", "container", "system", "buildx"].contains(&name) {
        name = match (name, words.pop_front().unwrap_or("help")) {
            ("image", "ls" | "list") => "images",
            ("container", "ls" | "list") => "ps",
            ("image", "rm") => "rmi",
            (_, name) => name,
        };
    }
    if words.front() == Some(&"--help") {
        name = "help";
    }
    Ok(match name {
        "run" => Command::Run(Box::new(parse_run(words)?)),
        "build" => {
            let (options, operands) = BUILD.split(words)?;
            let tags = options.into_iter().filter(|(name, _)| *name == "tag");
            Command::Build {
                context: only(&operands, "the folder to build")?,
                tags: tags.map(|(_, tag)| text::one_line(tag, 255)).collect(),
            }
        }
        "pull" => Command::Pull(only(&QUERY.split(words)?.1, "an image")?),
        "inspect" => Command::Inspect(only(&QUERY.split(words)?.1, "an image")?),
        "images" | "ps" => {
            let is_quiet = QUERY
                .split(words)?
                .0
                .iter()
                .any(|(name, _)| *name == "quiet");
            match name {
                "images" => Command::Images { is_quiet },
                _ => Command::Containers { is_quiet },
            }
        }
        "rm" => Command::Remove,
        "version" | "--version" | "-v" => Command::Version,
        "info" | "help" | "--help" | "-h" => Command::Help,
        _ => Err(CallError::Denied(format!(
            "`docker {}` is not available. Use `docker run`, as in REPRODUCING.md; `docker help` says more.",
            text::one_line(name, 40)
        )))?,
    })
}

fn only(operands: &[&str], what: &str) -> Result<String, CallError> {
    match operands {
        [operand] => Ok((*operand).into()),
        _ => Err(CallError::Invalid(format!(
            "this takes one argument: {what}"
        ))),
    }
}

fn parse_run(mut words: VecDeque<&str>) -> Result<Run, CallError> {
    let mut run = Run::default();
    for (name, value) in RUN.take_options(&mut words)? {
        match (name, value) {
            ("volume", _) => run.volumes.push(parse_volume(value)?),
            ("mount", _) => run.volumes.push(parse_mount(value)?),
            ("workdir", _) => run.workdir = Some(value.into()),
            ("env", _) => run.environment.push(value.into()),
            ("user", _) => run.user = Some(value.into()),
            ("entrypoint", _) => run.entrypoint = Some(value.into()),
            ("interactive", _) => run.is_interactive = value != "false",
            ("gpus", _) | ("runtime", "nvidia") => run.wants_gpu = true,
            ("network" | "net", "none" | "bridge" | "default") => {}
            ("network" | "net" | "runtime", _) => return Err(refusal(name)),
            // The rest change nothing: the attempt's own limits and settings hold.
            _ => {}
        }
    }
    let no_image = || CallError::Invalid("`docker run` needs an image after its options".into());
    run.image = words.pop_front().ok_or_else(no_image)?.into();
    run.command = words.into_iter().map(String::from).collect();
    Ok(run)
}

fn parse_volume(volume: &str) -> Result<Volume, CallError> {
    /// All but `ro` change nothing here.
    const MODES: &str = "ro rw z Z cached consistent delegated private rprivate slave rslave";
    let (source, target, modes) = match volume.splitn(4, ':').collect::<Vec<_>>()[..] {
        [source, target] => (source, target, "rw"),
        [source, target, modes] => (source, target, modes),
        _ => return Err(bad_volume(volume)),
    };
    let is_known = modes.split(',').all(|mode| find(MODES, mode).is_some());
    if !is_known || !source.starts_with(['/', '.']) {
        return Err(bad_volume(volume));
    }
    Ok(Volume {
        is_read_only: modes.split(',').any(|mode| mode == "ro"),
        ..Volume::new(source, target)
    })
}

fn parse_mount(mount: &str) -> Result<Volume, CallError> {
    let field = |names: &[&str]| {
        let mut fields =
            (mount.split(',')).map(|field| field.split_once('=').unwrap_or((field, "true")));
        Some(
            fields
                .rfind(|(name, _)| names.contains(&name.to_lowercase().as_str()))?
                .1,
        )
    };
    let (source, target) = (
        field(&["source", "src"]),
        field(&["target", "dst", "destination"]),
    );
    let is_on = |value: &str| !["0", "f", "false"].contains(&value.to_lowercase().as_str());
    match (field(&["type"]), source, target) {
        (Some("bind"), Some(source), Some(target)) => Ok(Volume {
            is_read_only: field(&["readonly", "ro"]).is_some_and(is_on),
            must_exist: true,
            ..Volume::new(source, target)
        }),
        _ => Err(bad_volume(mount)),
    }
}

fn bad_volume(volume: &str) -> CallError {
    CallError::Invalid(format!(
        "`{}` is not a volume that can be mounted. Name a path in the workspace and its place, as in --volume \"$PWD/data\":/data",
        text::one_line(volume, 200)
    ))
}

type Options<'a> = Vec<(&'static str, &'a str)>;

impl Grammar {
    /// Options may come among the operands.
    fn split<'a>(
        &self,
        mut words: VecDeque<&'a str>,
    ) -> Result<(Options<'a>, Vec<&'a str>), CallError> {
        let (mut options, mut operands) = (Vec::new(), Vec::new());
        while !words.is_empty() {
            options.extend(self.take_options(&mut words)?);
            operands.extend(words.pop_front());
        }
        Ok((options, operands))
    }

    /// This takes the options before the next operand.
    fn take_options<'a>(&self, words: &mut VecDeque<&'a str>) -> Result<Options<'a>, CallError> {
        let mut options = Vec::new();
        while let Some(word) = words.pop_front_if(|word| word.len() > 1 && word.starts_with('-')) {
            if word == "--" {
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) = long
                    .split_once('=')
                    .map_or((long, None), |(n, v)| (n, Some(v)));
                options.push(self.option(name, value, words)?);
            } else {
                self.take_letters(&word[1..], words, &mut options)?;
            }
            if options.len() > DOCKER_OPTIONS {
                return Err(CallError::Invalid(format!(
                    "more than {DOCKER_OPTIONS} options"
                )));
            }
        }
        Ok(options)
    }

    /// Letters may be written as in `-it`, `-w /code`, `-w/code` and `-itw=/code`.
    fn take_letters<'a>(
        &self,
        letters: &'a str,
        words: &mut VecDeque<&'a str>,
        options: &mut Options<'a>,
    ) -> Result<(), CallError> {
        for (index, letter) in letters.char_indices() {
            let known = self.letters.iter().find(|(known, _)| *known == letter);
            let (_, name) = known.ok_or_else(|| refusal(&letter.to_string()))?;
            let rest = &letters[index + letter.len_utf8()..];
            if rest.starts_with('=') || find(self.valued, name).is_some() {
                let value = rest
                    .strip_prefix('=')
                    .or((!rest.is_empty()).then_some(rest));
                options.push(self.option(name, value, words)?);
                break;
            }
            options.push(self.option(name, None, words)?);
        }
        Ok(())
    }

    fn option<'a>(
        &self,
        name: &str,
        value: Option<&'a str>,
        words: &mut VecDeque<&'a str>,
    ) -> Result<(&'static str, &'a str), CallError> {
        if let Some(name) = find(self.switches, name) {
            return Ok((name, value.unwrap_or("true")));
        }
        let name = find(self.valued, name).ok_or_else(|| refusal(name))?;
        match value.or_else(|| words.pop_front()) {
            Some(value) if name == "env" || value.len() <= 2 * PATH_BYTES => Ok((name, value)),
            Some(_) => Err(CallError::Invalid(format!(
                "the value of --{name} is too long"
            ))),
            None => Err(CallError::Invalid(format!("--{name} needs a value"))),
        }
    }
}

fn find(names: &'static str, name: &str) -> Option<&'static str> {
    names.split_whitespace().find(|known| *known == name)
}

fn refusal(name: &str) -> CallError {
    let advice = match name {
        "detach" => "To run in the background, put `&` after the command instead.",
        "env-file" => "Pass each variable with --env instead.",
        "ipc" => "Leave it out: shared memory is large already.",
        "network" | "net" | "publish" | "dns" | "add-host" => {
            "Leave it out: the container reaches just what this shell does."
        }
        "privileged" | "cap-add" | "security-opt" | "device" | "pid" | "uts" | "userns"
        | "cgroupns" | "volumes-from" | "runtime" => {
            "Leave it out: no container gets more of the host than this shell has."
        }
        _ => "Leave it out.",
    };
    let dashes = if name.chars().count() == 1 { "-" } else { "--" };
    let name = text::one_line(name, 40);
    CallError::Denied(format!("{dashes}{name} is not available here. {advice}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse_line(line: &str) -> Result<Command, CallError> {
        parse(&shlex::split(line).unwrap())
    }

    #[test]
    fn options_end_at_the_image() {
        let line = "run --rm -it -v /a:/b:ro -w/code --mount type=bind,src=/c,dst=/d image sh --privileged";
        let (mut first, mut second) = (Volume::new("/a", "/b"), Volume::new("/c", "/d"));
        (first.is_read_only, second.must_exist) = (true, true);
        let run = Run {
            image: "image".into(),
            command: vec!["sh".into(), "--privileged".into()],
            workdir: Some("/code".into()),
            volumes: vec![first, second],
            is_interactive: true,
            ..Run::default()
        };
        assert_eq!(parse_line(line), Ok(Command::Run(Box::new(run))));
    }

    #[test]
    fn a_build_takes_its_options_anywhere() {
        let build = || Command::Build {
            context: ".".into(),
            tags: vec!["abc".into()],
        };
        assert_eq!(parse_line("build . --tag abc"), Ok(build()));
        assert_eq!(parse_line("buildx build -qt abc ."), Ok(build()));
    }

    /// This gives one option in each of the ways that Docker lets it be written.
    fn spelling(letter: char, name: &'static str) -> impl Strategy<Value = (String, Vec<String>)> {
        ("[^=\0][^\0]{0,12}", 0..5).prop_map(move |(value, way)| {
            let words = match way {
                0 => vec![format!("--{name}"), value.clone()],
                1 => vec![format!("--{name}={value}")],
                2 => vec![format!("-{letter}"), value.clone()],
                3 => vec![format!("-t{letter}{value}")],
                _ => vec![format!("-{letter}={value}")],
            };
            (value, words)
        })
    }

    fn word() -> impl Strategy<Value = String> {
        let known =
            "run|build|image|ls|--|-|--rm|-it|-v|--mount|-e|--name|--net|host|/a:/b|=|--user=";
        prop_oneof![known, "-{0,2}[a-z=:é]{0,6}", ".{0,8}"]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_arguments_panic_or_put_escapes_in_a_refusal(
            first in "run|build|pull|ps|.{0,4}",
            rest in prop::collection::vec(word(), 0..8),
        ) {
            if let Err(error) = parse(&[vec![first], rest].concat()) {
                prop_assert!(!error.to_string().contains(char::is_control), "{error:?}");
            }
        }

        #[test]
        fn every_spelling_means_the_same(
            (user, user_words) in spelling('u', "user"),
            variables in prop::collection::vec(spelling('e', "env"), 0..4),
            command in prop::collection::vec(word(), 0..4),
        ) {
            let (environment, words): (Vec<_>, Vec<_>) = variables.into_iter().unzip();
            let image = vec!["image".to_owned()];
            let arguments = [vec!["run".into()], words.concat(), user_words, image, command.clone()];
            let run = Run { image: "image".into(), user: Some(user), environment, command, ..Run::default() };
            prop_assert_eq!(parse(&arguments.concat()), Ok(Command::Run(Box::new(run))));
        }

        #[test]
        fn a_privilege_is_refused_wherever_it_stands_among_the_options(
            options in prop::collection::vec(spelling('e', "env"), 0..4),
            place in 0..4_usize,
            privilege in "--privileged(=true)?|--(pid|ipc|uts|userns|net|network|cgroupns)[= ]host|\
                          --(device|cap-add|security-opt|volumes-from|runtime)[= ]x|-t?d|-p 80",
        ) {
            let mut words: Vec<_> = options.into_iter().map(|(_, words)| words).collect();
            words.insert(place.min(words.len()), privilege.split(' ').map(String::from).collect());
            let arguments = [vec!["run".into()], words.concat(), vec!["image".into()]].concat();
            prop_assert!(matches!(parse(&arguments), Err(CallError::Denied(_))));
        }
    }
}
