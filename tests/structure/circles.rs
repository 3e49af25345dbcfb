//! No files of a crate import each other, directly or in a circle.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::graph::reachable;
use crate::imports;
use crate::workspace::packages;

fn sources(folder: &Path) -> Vec<(String, String)> {
    let paths = WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "rs"))
        .map(|path| {
            let name = path.strip_prefix(folder).unwrap().display().to_string();
            (name, fs::read_to_string(path).unwrap())
        })
        .collect()
}

/// Returns each import that is part of a circle.
fn circular_imports(files: &[(String, String)]) -> Vec<String> {
    let graph = imports::graph(files);
    let edges = graph
        .iter()
        .flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    edges
        .filter(|(from, to)| reachable(&graph, to).contains(from.as_str()))
        .map(|(from, to)| format!("{from} -> {to}"))
        .collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for package in packages().iter().filter(|it| it.name != "proctor-tests") {
        let imports = circular_imports(&sources(&package.folder.join("src")));
        found.extend(imports.iter().map(|it| format!("{}: {it}", package.name)));
    }
    assert!(
        found.is_empty(),
        "these imports make circles:\n{}",
        found.join("\n")
    );
}

#[test]
fn a_circle_is_found_through_groups_reexports_and_paths() {
    let with = |last: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; pub use a::A; pub use b::C as B;"),
            ("a.rs", "use crate::{B, b::{self}}; pub struct A(B);"),
            ("b/mod.rs", "mod c; pub use self::c::C;"),
            ("b/c.rs", last),
        ];
        circular_imports(&files.map(|(name, text)| (name.to_owned(), text.to_owned())))
    };
    let circle = ["a.rs -> b/c.rs", "b/c.rs -> a.rs"];
    assert_eq!(with("use super::super::A; pub struct C(A);"), circle);
    assert_eq!(with("pub struct C(crate::a::A);"), circle);
    assert!(with("/// See crate::A.\npub const C: &str = \"crate::A\";").is_empty());
    assert!(with("pub struct C; #[cfg(test)] mod tests { use crate::A; }").is_empty());
}
