//! Every link within the manual leads somewhere, and so does every mention of it in the source.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

#[test]
fn every_relative_link_in_the_manual_resolves() {
    let link = Regex::new(r"(?m)`[^`\n]*`|\]\(([^)\s]+)|^\[[^\]]+\]: (\S+)").unwrap();
    let mut links = Vec::new();
    for page in files(&["README.md", "CONTRIBUTING.md", "docs"]).filter(|file| is_page(file)) {
        for found in link.captures_iter(&prose(&page)) {
            let target = found.get(1).or(found.get(2)).map(|target| target.as_str());
            if let Some(target) = target.filter(|target| !target.contains(':')) {
                let base = match target.starts_with('#') {
                    true => page.display().to_string(),
                    false => format!("{}/", page.parent().unwrap().display()),
                };
                links.push((page.clone(), base + target));
            }
        }
    }
    assert_resolve(&links);
}

#[test]
fn every_page_that_the_source_names_exists() {
    let mention = Regex::new(r"\bdocs/[\w/-]+\.md(#[\w-]+)?").unwrap();
    let source = [
        ".ci",
        "Cargo.toml",
        "deny.toml",
        "host",
        "plugins",
        "scripts",
        "tests",
        "wit",
    ];
    let mut links = Vec::new();
    for file in files(&source) {
        let bytes = fs::read(&file).unwrap();
        for found in mention.find_iter(&String::from_utf8_lossy(&bytes)) {
            let target = root().join(found.as_str()).display().to_string();
            links.push((file.clone(), target));
        }
    }
    assert_resolve(&links);
}

/// Each link is the file that holds it, and a path that may end in an anchor.
#[track_caller]
fn assert_resolve(links: &[(PathBuf, String)]) {
    assert!(!links.is_empty());
    let broken = links.iter().filter(|(_, target)| !resolves(target));
    let broken = broken.map(|(file, target)| format!("{}: {target}\n", file.display()));
    let broken = String::from_iter(broken).replace(&format!("{}/", root().display()), "");
    assert!(broken.is_empty(), "these lead nowhere:\n{broken}");
}

fn resolves(target: &str) -> bool {
    match target.split_once('#') {
        None => Path::new(target).exists(),
        Some((page, anchor)) => {
            let page = Path::new(page);
            page.is_file() && anchors(page).iter().any(|one| one == anchor)
        }
    }
}

/// GitHub drops a heading's punctuation, joins its words with hyphens, and numbers its repeats.
fn anchors(page: &Path) -> Vec<String> {
    let heading = Regex::new(r"(?m)^#+ (.*)").unwrap();
    let dropped = Regex::new(r"\]\([^)]*\)|[^\w -]").unwrap();
    let (text, mut seen) = (prose(page), HashMap::new());
    Vec::from_iter(heading.captures_iter(&text).map(|found| {
        let words = dropped.replace_all(found[1].trim(), "");
        let anchor = words.to_lowercase().replace(' ', "-");
        match *seen
            .entry(anchor.clone())
            .and_modify(|n| *n += 1)
            .or_insert(0)
        {
            0 => anchor,
            repeat => format!("{anchor}-{repeat}"),
        }
    }))
}

/// Returns a page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    String::from_iter(text.split("```").step_by(2))
}

fn is_page(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "md")
}

/// Returns the files under these paths, less what builds and tools leave there.
fn files(paths: &[&str]) -> impl Iterator<Item = PathBuf> {
    let walks = paths.iter().flat_map(|path| {
        let walk = WalkDir::new(root().join(path)).into_iter();
        walk.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let is_left = ["target", "__pycache__"].contains(&&*name) || name.starts_with('.');
            entry.depth() == 0 || !is_left
        })
    });
    let entries = walks.map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
