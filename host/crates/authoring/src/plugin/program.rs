//! Finds and runs a toolchain's programs.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::project::Project;

/// A project keeps tools of its own in these folders, which come before `PATH`.
const OWN_TOOLS: [&str; 2] = [".venv/bin", "node_modules/.bin"];

/// Returns a command for the first of these programs that is installed, to run in the project's
/// folder.
pub fn find(project: &Project, names: &[&str]) -> Option<Command> {
    let mut folders = Vec::from(OWN_TOOLS.map(|own| project.folder.join(own)));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let is_program = |path: &PathBuf| {
        let metadata = path.metadata();
        metadata.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let mut paths = names
        .iter()
        .flat_map(|name| folders.iter().map(move |at| at.join(name)));
    let mut command = Command::new(std::path::absolute(paths.find(is_program)?).ok()?);
    command.current_dir(&project.folder).stdin(Stdio::null());
    Some(command)
}

pub fn require(project: &Project, names: &[&str], install: &str) -> Result<Command> {
    find(project, names).with_context(|| format!("{} is not installed; {install}", names[0]))
}

/// All that it prints goes to stderr, as progress.
pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(std::io::stderr())).map(drop)
}

/// Returns its stdout.
pub fn output(command: &mut Command) -> Result<String> {
    let ended = command.stderr(Stdio::inherit()).output();
    let name = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .display();
    let ended = ended.with_context(|| format!("cannot run {name}"))?;
    ensure!(
        ended.status.success(),
        "{name} failed, for the reason above"
    );
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}
