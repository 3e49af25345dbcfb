//! This finds the image in a REPRODUCING.md, whose commands need not be ones that a shell accepts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::image_name;

/// These options of `docker run` and `docker build` take no value. Any other is taken to have one.
const SWITCHES: &str = "detach disable-content-trust force-rm init interactive load no-cache \
    no-healthcheck oom-kill-disable privileged publish-all quiet read-only rm sig-proxy squash tty";
const SWITCH_LETTERS: &str = "diPqt";

/// Applied in order, these leave each command on a line of its own, with no comment.
static REWRITES: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        // A comment may stand in backquotes, so that the command can go on after it.
        (r"`#[^`\n]*`|\r", ""),
        // A substitution or a placeholder is one word, whose value is of no interest.
        (r"\$\([^)\n]*\)|`pwd`|<[^<>\n]*>", "_"),
        (r"(?m)(^|[ \t\\])#.*?(\\?)[ \t]*$", "$1 $2"),
        // Bash, Windows' cmd and PowerShell each continue a line in their own way.
        (r"([\\^][ \t]*)+\n[ \t\n]*|[ \t]`[ \t]*\n", " "),
        (r"\n[ \t\n]*(--[a-z])", " $1"),
    ]
    .map(|(pattern, text)| (Regex::new(pattern).expect("a valid pattern"), text))
});

#[derive(Debug, PartialEq)]
pub struct NamedImage {
    pub name: String,
    /// These are the arguments of the `docker build` that makes it, if one does.
    pub build: Option<BTreeMap<String, String>>,
}

/// A command that mounts a volume is preferred, since prose and examples mention others.
pub fn named_image(instructions: &str) -> Option<NamedImage> {
    let rewrite = |text: String, (pattern, new): &(Regex, &str)| {
        pattern.replace_all(&text, *new).into_owned()
    };
    let text = REWRITES.iter().fold(instructions.into(), rewrite);
    let commands = Vec::from_iter(text.split(['\n', '`', ';', '&']).filter_map(docker_words));
    let of_kind = |kind| {
        let commands = commands.iter().filter(move |words| words[0] == kind);
        commands.map(|words| &words[1..])
    };
    let runs = of_kind("run").filter_map(split_at_image);
    let (_, name) = runs.min_by_key(|(options, _)| {
        let mounts = ["-v", "--volume", "--mount"].map(|name| values(options, name).len());
        (mounts == [0; 3], options.is_empty())
    })?;
    let builds_it = |words: &&[String]| {
        let mut tags = ["-t", "--tag"]
            .into_iter()
            .flat_map(|name| values(words, name));
        tags.any(|tag| image_name::is_same(tag, name))
    };
    let build = of_kind("build").find(builds_it).map(|words| {
        let arguments = values(words, "--build-arg").into_iter();
        let arguments = arguments.filter_map(|argument| argument.split_once('='));
        BTreeMap::from_iter(arguments.map(|(name, value)| (name.into(), value.into())))
    });
    let name = name.into();
    Some(NamedImage { name, build })
}

/// The words start with the subcommand.
fn docker_words(line: &str) -> Option<Vec<String>> {
    let (_, rest) = line.split_once("docker ").or(line.split_once("podman "))?;
    let unquoted = || {
        rest.split_whitespace()
            .map(|word| word.replace(['"', '\''], ""))
    };
    let words = shlex::split(rest).unwrap_or_else(|| unquoted().collect());
    let words = words
        .iter()
        .map(|word| word.trim())
        .filter(|word| !word.is_empty());
    let words = words.skip_while(|word| ["container", "image", "buildx"].contains(word));
    Some(Vec::from_iter(words.map(String::from))).filter(|words| !words.is_empty())
}

/// This returns the options of a `docker run`, and its image.
fn split_at_image(words: &[String]) -> Option<(&[String], &str)> {
    let mut index = 0;
    loop {
        let word = words.get(index)?;
        if image_name::is_valid(word) {
            return Some((&words[..index], word));
        }
        let takes_value = match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(name), _) => !name.contains('=') && !SWITCHES.split(' ').any(|one| one == name),
            (_, Some(letters)) => {
                letters
                    .trim_start_matches(|c| SWITCH_LETTERS.contains(c))
                    .len()
                    == 1
            }
            _ => return None,
        };
        let has_value = words
            .get(index + 1)
            .is_some_and(|next| !next.starts_with('-'));
        index += 1 + usize::from(takes_value && has_value);
    }
}

/// An option's value follows a space or `=`.
fn values<'a>(words: &'a [String], option: &str) -> Vec<&'a str> {
    let value = |(index, word): (usize, &'a String)| match word.strip_prefix(option)? {
        "" => words.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    };
    words.iter().enumerate().filter_map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "host.example/published/a1:v1";

    #[test]
    fn the_image_is_found_whatever_stands_among_the_options() {
        for lines in [
            "",
            "--gpus all \\\n",
            "--mac-address=02:00:00:00:00:01 \\ # yours, if it's needed\n",
            "--mac-address 02:00:00:00:00:01 `# yours; it's needed` \\\n",
            "--mac-address=<your MAC address> # yours \\\n",
            "# --volume \"$PWD/a.lic\":/a.lic \\\n",
            "# Only if you have one:\n--volume \"$PWD/a.lic\":/a.lic \\  \n\n",
            "-v `pwd`/a:/a -v $(realpath ../b):/b -v \"%cd%/c\":/c ^\n",
            "--env KEY=value -e TOKEN --env-file a.env -u $(id -u):$(id -g) `\n",
            "--privileged -itp 8888:8888 -p80:80 --ipc host --unheard-of \\\n",
            "--shm-size 8g\n",
            "--volume \"$PWD/unclosed:/u \\\n",
        ] {
            for (program, ending) in [
                ("docker", "\n"),
                ("sudo nvidia-docker", "\r\n"),
                ("podman container", "\n"),
            ] {
                let text = format!(
                    "# Steps\nThe docker run command needs Docker. Try `docker run --rm hello-world`.\n\
                     ```shell\n{program} run --platform linux/amd64 --rm \\\n  {lines}  \
                     --volume \"$PWD/code\":/code \\\n  {NAME} \\\n  bash run '' it's\n```\n"
                );
                let found = named_image(&text.replace('\n', ending));
                let (name, build) = (NAME.into(), None);
                assert_eq!(found, Some(NamedImage { name, build }), "{text}");
            }
        }
        assert_eq!(named_image("Install docker first. Use `docker run`."), None);
    }

    #[test]
    fn a_build_is_found_with_its_arguments() {
        let text = "cd environment && docker build . --tag abc --build-arg HOST=a.example; cd ..\n\n\
                    docker run --rm abc:latest";
        let build = named_image(text).unwrap().build;
        assert_eq!(build, Some([("HOST".into(), "a.example".into())].into()));
        assert_eq!(
            named_image("docker build -t a .\ndocker run b")
                .unwrap()
                .build,
            None
        );
    }
}
