//! This finds the images that a Dockerfile builds on, so that others can take their places.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// This matches an `ARG`, a `FROM` or a `COPY --from`. `~` stands for the space between two words.
const INSTRUCTION: &str = r"(?mi)^\x{feff}?[ \t]*(?:ARG~(?<argument>\w+)=(?<default>\S*)|FROM~(?:--\S+~)*(?<base>[^\s\\]+)(?:~AS~(?<stage>\S+))?|COPY~(?:--\S+~)*?--from=(?<copied>\S+))";

static INSTRUCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&INSTRUCTION.replace('~', r"(?:[ \t]|\\[ \t]*\r?\n)+")).expect("a valid pattern")
});
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})").expect("a valid pattern"));

#[derive(Debug, PartialEq)]
pub struct Base {
    /// The name has its variables expanded.
    pub name: String,
    /// The name is written in these bytes of the Dockerfile.
    pub place: Range<usize>,
}

/// `arguments` are the build's, which override the Dockerfile's defaults.
pub fn bases(dockerfile: &str, arguments: &BTreeMap<String, String>) -> Vec<Base> {
    let (mut variables, mut bases) = (arguments.clone(), Vec::new());
    let (mut stages, mut has_begun) = (vec!["scratch".to_owned()], false);
    for found in INSTRUCTIONS.captures_iter(dockerfile) {
        if let Some(written) = found.name("base").or(found.name("copied")) {
            // A line of Python in a long `RUN` may start with `from` too.
            if dockerfile[written.end()..].starts_with(" import ") {
                continue;
            }
            let (name, place) = (expand(written.as_str(), &variables), written.range());
            if !stages.contains(&name.to_lowercase()) && name.parse::<u32>().is_err() {
                bases.push(Base { name, place });
            }
            stages.extend(
                found
                    .name("stage")
                    .map(|stage| stage.as_str().to_lowercase()),
            );
            has_begun = true;
        } else if !has_begun {
            let default = expand(&found["default"], &variables);
            variables.entry(found["argument"].into()).or_insert(default);
        }
    }
    bases
}

fn expand(word: &str, variables: &BTreeMap<String, String>) -> String {
    let value = |found: &Captures<'_>| {
        let name = found.get(1).or(found.get(2));
        let value = name.and_then(|name| variables.get(name.as_str()));
        let default = found.get(3).map_or("", |default| default.as_str());
        value.map_or(default, String::as_str).to_owned()
    };
    VARIABLE
        .replace_all(word.trim_matches(['"', '\'']), value)
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bases_are_found_through_arguments_and_stages_are_not_bases() {
        let dockerfile = "# FROM comment\r\nARG HOST=unused\r\nARG TAG=\"3\"\r\n\
            FROM --platform=linux/amd64 $HOST/r:${TAG} AS First\r\nARG LATE=1\r\n\
            from \\\r\n  first\r\nCOPY --chown=1 --from=tools:${LATE:-2} /a /a\r\n\
            COPY --from=0 /b /b\r\nfrom os import path\r\nFROM scratch\r\n";
        let bases = bases(dockerfile, &[("HOST".into(), "a.example".into())].into());
        let found = (bases.iter()).map(|base| (&*base.name, &dockerfile[base.place.clone()]));
        assert_eq!(
            Vec::from_iter(found),
            [
                ("a.example/r:3", "$HOST/r:${TAG}"),
                ("tools:2", "tools:${LATE:-2}")
            ]
        );
    }
}
