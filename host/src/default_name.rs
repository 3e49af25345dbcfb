//! An agent and a run's folder get these names when the user gives none.

use std::path::{Path, PathBuf};

use proctor_core::text;
use proctor_run::Manifest;

/// `my-agent/agent.wasm` is called `my-agent`.
pub fn of_agent(path: &Path) -> String {
    let folder = path.parent().and_then(Path::file_name);
    let name = path.file_stem().filter(|stem| *stem != "agent").or(folder);
    name.map_or("agent".into(), |name| name.to_string_lossy().into_owned())
}

pub fn of_folder(manifest: &Manifest) -> PathBuf {
    let name = manifest.name.replace(|c: char| !c.is_alphanumeric(), "-");
    let stem = format!(
        "runs/{}-{}",
        manifest.created.format("%Y%m%d-%H%M%S"),
        text::clip(&name, 40)
    );
    let mut path = PathBuf::from(&stem);
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path = format!("{stem}-{number}").into();
    }
    path
}
