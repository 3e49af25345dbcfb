//! A hook is a file that an interpreter, a shell or a test runner runs or obeys as it starts.

use std::path::Path;

use proctor_attempt::mirror::{Change, name_of};

/// These are hooks in any folder.
const NAMES: &[&str] = &[
    // pytest and Python
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    ".pdbrc",
    ".coveragerc",
    // Shells
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".profile",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    // R, Julia, Node and Ruby
    ".Rprofile",
    ".Renviron",
    "Rprofile.site",
    "Renviron.site",
    "startup.jl",
    ".node_modules",
    ".node_libraries",
    ".rspec",
    // What tests fetch their runner with
    ".curlrc",
    "curlrc",
    ".wgetrc",
    "pip.conf",
    "uv.toml",
    ".npmrc",
    ".condarc",
    // The C library
    "gconv-modules.d",
];
/// Python imports these by name, from a file of any ending or from a folder.
const MODULES: [&str; 2] = ["sitecustomize", "usercustomize"];
/// These are hooks with all that is under them.
pub const PATHS: &[&str] = &[
    "/etc/profile",
    "/etc/profile.d",
    "/etc/bash.bashrc",
    "/etc/bashrc",
    "/etc/zsh",
    "/etc/environment",
    "/etc/ld.so.preload",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/nsswitch.conf",
    "/etc/ssl/openssl.cnf",
    "/etc/wgetrc",
    "/etc/gitconfig",
    "/etc/R",
    "/etc/perl",
    "/etc/apt/apt.conf",
    "/etc/apt/apt.conf.d",
    "/etc/dpkg",
    "/etc/ca-certificates/update.d",
    "/usr/share/python3/runtime.d",
];
/// Git runs a program, or reads more settings, for a line that has one of these.
const GIT_COMMANDS: [&str; 10] = [
    "fsmonitor",
    "hookspath",
    "pager",
    "command",
    "external",
    "textconv",
    "program",
    "[filter",
    "[alias",
    "[include",
];
/// These have other uses too, so they are hooks only where their part for the runner changes.
const SETTINGS: [&str; 4] = ["pyproject.toml", "setup.cfg", "tox.ini", "entry_points.txt"];

pub fn has_settings(path: &Path) -> bool {
    SETTINGS.contains(&name_of(path)) || is_gits_settings(path)
}

fn is_gits_settings(path: &Path) -> bool {
    let endings = [".git/config", ".config/git/config"];
    endings.iter().any(|ending| path.ends_with(ending))
}

/// Says whether it is a hook in any image.
pub fn is_hook(change: &Change<'_>) -> bool {
    let name = change.name();
    let stem = name.split('.').next().unwrap_or_default();
    // Installed packages bring their own tests, which no task's tests load.
    let is_packaged = change.path.ancestors().any(holds_packages);
    let is_compiled = name_of(change.folder()) == "__pycache__";
    NAMES.contains(&name)
        || (MODULES.contains(&stem) && !is_compiled)
        || (name == "conftest.py" && !is_packaged)
        || (change.folder().ends_with(".git/hooks") && !name.ends_with(".sample"))
        || PATHS.iter().any(|path| change.path.starts_with(path))
        || (has_settings(change.path) && changes_settings(change))
}

pub fn holds_packages(folder: &Path) -> bool {
    ["site-packages", "dist-packages"].contains(&name_of(folder))
}

fn changes_settings(change: &Change<'_>) -> bool {
    let Some([was, now]) = &change.texts else {
        return true;
    };
    match change.name() {
        "pyproject.toml" => tools(was) != tools(now),
        "config" => git_commands(was) != git_commands(now),
        "entry_points.txt" => change.now.is_some() && now.contains("pytest11"),
        _ => from_pytests_section(was) != from_pytests_section(now),
    }
}

/// Another parser may make sense of what this one cannot, so such a text counts whole.
fn tools(text: &str) -> Result<[Option<toml::Value>; 2], &str> {
    let table: toml::Table = toml::from_str(text).map_err(|_| text)?;
    Ok(["pytest", "uv"].map(|tool| table.get("tool")?.get(tool).cloned()))
}

fn git_commands(text: &str) -> Vec<&str> {
    let runs = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().to_lowercase();
        GIT_COMMANDS.iter().any(|word| key.contains(word))
    };
    text.lines().filter(runs).collect()
}

fn from_pytests_section(text: &str) -> Option<&str> {
    text.find("pytest]").map(|start| &text[start..])
}
