//! Recognises what tells an agent how to set a capsule up and run it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// This says what a command is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Setup,
    Analysis,
}

/// The patterns match files' names, lines that install or pin something, and other commands.
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?ix) ^ (?: (?: .*requirements.* | constraints | dependencies | packages | install.* )
                \. (?: txt | in | r | sh | ya?ml )
            | (?: .*env.* | conda.* ) \. ya?ml | setup \. (?: py | cfg ) | (?:py)?project \. toml
            | .* \. lock | pipfile | description | dockerfile | postinstall ) $",
        r"(?x) \b (?: pip[\d.]* | conda | mamba | apt | apt-get | brew ) \ + (?: -\S+ \ + )* (?: install | create ) \b
            | \b (?: install[._]\w+ | \w+::install | p_load ) \( | \b docker \ + (?: run | build | pull ) \b
            | ^ [-*\s]* [\w.-]+ [=>~]= \d+ \. [\w.]+ \s* $",
        r"(?x) \b (?: python[\d.]* | Rscript | bash | sh | jupyter | julia ) \ + \S | \b source \(
            | (?: ^ | [\s`] ) (?: \./ | -- ) \w | (?: ^ \s* | ` ) (?: \$ | make | cd | R ) \ + \S",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

pub fn lists_dependencies(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.starts_with("environment") || (!path.starts_with("data") && PATTERNS[0].is_match(&name))
}

/// Returns each line with its ending, and its purpose if it is part of a command or of a fenced
/// block.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, Option<Purpose>)> {
    let [_, installs, runs] = &*PATTERNS;
    let (mut is_fenced, mut continued) = (false, None);
    text.split_inclusive('\n').map(move |line| {
        is_fenced ^= (line.matches("```").count() + line.matches("~~~").count()) % 2 == 1;
        let purpose = match continued {
            _ if installs.is_match(line) => Some(Purpose::Setup),
            Some(purpose) => Some(purpose),
            None => (is_fenced || runs.is_match(line)).then_some(Purpose::Analysis),
        };
        continued = purpose.filter(|_| line.trim_end().ends_with(['\\', ',', '(']));
        (line, purpose)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_from_prose() {
        for (text, purpose) in [
            ("sudo apt-get -y install \\\n  pandoc", Some(Purpose::Setup)),
            ("```\nxgboost==1.2.0", Some(Purpose::Setup)),
            ("Then run `python fit.py LASSO`.", Some(Purpose::Analysis)),
            ("Pass `--model LASSO`.", Some(Purpose::Analysis)),
            ("```r\nfit('LASSO')", Some(Purpose::Analysis)),
            ("```\nfit\n```\nWe make a `LASSO` model in Python.", None),
        ] {
            assert_eq!(lines(text).last().unwrap().1, purpose, "{text}");
        }
    }
}
