//! A task's `test.sh` shows where the tests run from, and what they install for themselves.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// These packages have programs or modules by other names.
const PROVIDED: [(&str, &[&str]); 8] = [
    ("build-essential", &["gcc", "g++", "cc", "make"]),
    ("nodejs", &["node"]),
    ("r-base", &["R", "Rscript"]),
    ("beautifulsoup4", &["bs4"]),
    ("opencv-python", &["cv2"]),
    ("pillow", &["PIL"]),
    ("pyyaml", &["yaml"]),
    ("scikit-learn", &["sklearn"]),
];

/// It has only what no variable or other file hides.
#[derive(Default)]
pub struct Script {
    /// It names these after `cd`.
    pub folders: Vec<String>,
    /// Each may be a package, a program or a module.
    pub installed: BTreeSet<String>,
    /// It makes a virtual environment, and would take over one that is there.
    pub uses_venv: bool,
    pub uses_uv: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r#"\b(?:cd|pushd) +["']?([\w./-]+)"#,
                r#"(?:\b(?:apt|apt-get|dnf|yum|apk|pip3?|uv|conda|mamba|npm)\s[^\n;&|]*?\b(?:install|add)\s((?:'[^'\n]*'|"[^"\n]*"|[^\n;&|>#])*))|(?:\s(?:--with|-w)[ =]+(\S+))"#,
                r"\buv +(?:venv|pip|run|init|add|sync)\b|-m +venv\b",
            ]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        });
        let ([cd, install, venv], text) = (&*PATTERNS, text.replace("\\\n", " "));
        let lists = install.captures_iter(&text);
        let lists = lists.filter_map(|found| found.get(1).or(found.get(2)));
        let words = lists.flat_map(|list| list.as_str().split([' ', '\t', ',']));
        Self {
            folders: Vec::from_iter(cd.captures_iter(&text).map(|found| found[1].into())),
            installed: words.flat_map(names_of).collect(),
            uses_venv: venv.is_match(&text),
            uses_uv: text
                .split_whitespace()
                .any(|word| word == "uv" || word == "uvx"),
        }
    }
}

/// `word` is as in `'pytest-json-ctrf==0.3'` or `python3-numpy`.
fn names_of(word: &str) -> Vec<String> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c);
    let mut parts = word.trim_matches(['"', '\'']).split(ends_name);
    let name = parts.next().unwrap_or_default().to_lowercase();
    if name.is_empty() || name.starts_with('-') || word.contains('/') || word.ends_with(".txt") {
        return Vec::new();
    }
    let module = name.trim_start_matches("python3-").replace('-', "_");
    let provided = PROVIDED.iter().filter(|(package, _)| *package == name);
    let provided = provided.flat_map(|(_, names)| names.iter().map(ToString::to_string));
    let mut names = Vec::from_iter(provided);
    names.extend([name, module]);
    names
}

#[cfg(test)]
#[test]
fn a_script_names_its_folders_and_what_it_installs() {
    let script = Script::parse(
        "apt-get update && apt-get -y install jq nodejs >/dev/null\ncd \"/app\" # install this\n\
         pip3 install -r /tests/more.txt \\\n  'PyYAML>=6' python3-numpy; echo done\n\
         uvx -p 3.13 --with pytest-json-ctrf==0.3.5 pytest\n",
    );
    let installed = Vec::from_iter(script.installed.iter().map(String::as_str)).join(" ");
    assert_eq!(
        installed,
        "jq node nodejs numpy pytest-json-ctrf pytest_json_ctrf python3-numpy pyyaml yaml"
    );
    assert_eq!(script.folders, ["/app"]);
    assert!(!script.uses_venv && Script::parse("uv run pytest").uses_venv);
}
