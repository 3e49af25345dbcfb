//! Finds which of a crate's files import which, from the paths that each one names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::graph::Graph;

/// A macro's `use` of its own name would otherwise be followed for ever.
const REEXPORT_DEPTH: usize = 8;

macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
    };
}
pattern!(
    COMMENT_OR_LITERAL,
    r###"(?s)//[^\n]*|r##".*?"##|r#".*?"#|\br".*?"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'"###
);
pattern!(UNIT_TESTS, r"#\[cfg\(test\)\]\s*mod \w+ \{");
pattern!(USE, r"\buse\s+([^;]+);");
pattern!(INNERMOST_GROUP, r"([\w:]*)\{([^{}]*)\}");
pattern!(PATH, r"\w+(?:::\w+)+");
pattern!(ITEM, r"\b(?:fn|struct|enum|trait|const|static|type|impl)\b");

type Path = Vec<String>;

struct Module {
    file: String,
    /// Each name that a `use` brings in has the path that it stands for.
    uses: Vec<(String, Path)>,
    /// These are all the paths that it names. A file that only declares and re-exports names none.
    paths: Vec<Path>,
}

/// Takes each file's text by its path under `src/`. An item counts for the file that defines it.
pub fn graph(files: &[(String, String)]) -> Graph {
    let modules: BTreeMap<Path, Module> = (files.iter())
        .map(|(file, text)| (module_path(file), Module::parse(file, text)))
        .collect();
    let imports = |(at, module): (&Path, &Module)| {
        let paths = module.paths.iter();
        let found = paths.filter_map(|path| resolve(&modules, at.clone(), path, REEXPORT_DEPTH));
        let others = found.filter(|&file| file != module.file).map(str::to_owned);
        (module.file.clone(), others.collect())
    };
    modules.iter().map(imports).collect()
}

impl Module {
    fn parse(file: &str, text: &str) -> Self {
        let code = COMMENT_OR_LITERAL.replace_all(text, "");
        let code = UNIT_TESTS.split(&code).next().unwrap();
        let uses: Vec<_> = USE
            .captures_iter(code)
            .flat_map(|it| flatten(&it[1]))
            .collect();
        let mut paths = Vec::new();
        if ITEM.is_match(code) {
            let rest = USE.replace_all(code, "");
            paths.extend(uses.iter().map(|(_, path)| path.clone()));
            paths.extend(PATH.find_iter(&rest).map(|it| segments(it.as_str())));
        }
        Self {
            file: file.to_owned(),
            uses,
            paths,
        }
    }
}

fn module_path(file: &str) -> Path {
    let parts = file.trim_end_matches(".rs").split('/');
    let parts = parts.filter(|part| !["lib", "mod"].contains(part));
    parts.map(str::to_owned).collect()
}

fn segments(path: &str) -> Path {
    let parts = path.split("::").filter(|part| *part != "self");
    parts.map(str::to_owned).collect()
}

/// Turns `a::{b, c as d}` into the names `b` and `d`, each with its whole path.
fn flatten(tree: &str) -> Vec<(String, Path)> {
    let mut tree: String = tree.replace(" as ", "@").split_whitespace().collect();
    while let Some(group) = INNERMOST_GROUP.captures(&tree) {
        let leaves = group[2].split_terminator(',');
        let leaves: Vec<_> = leaves.map(|leaf| format!("{}{leaf}", &group[1])).collect();
        tree.replace_range(group.get(0).unwrap().range(), &leaves.join(","));
    }
    let named = |leaf: &str| match leaf.split_once('@') {
        Some((path, alias)) => (alias.to_owned(), segments(path)),
        None => (segments(leaf).pop().unwrap(), segments(leaf)),
    };
    tree.split(',').map(named).collect()
}

/// Returns the file that defines `path`, as the module `at` sees it.
fn resolve<'a>(
    modules: &'a BTreeMap<Path, Module>,
    mut at: Path,
    path: &[String],
    depth: usize,
) -> Option<&'a str> {
    for (index, name) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            _ if modules.contains_key(&child) => at = child,
            _ => match modules.get(&at)?.uses.iter().find(|(own, _)| own == name) {
                Some((_, target)) if depth > 0 => {
                    let path = [target, &path[index + 1..]].concat();
                    return resolve(modules, at, &path, depth - 1);
                }
                _ => break,
            },
        }
    }
    Some(&modules.get(&at)?.file)
}
