//! A program finds its prompt in a file, since a command line shows in `ps` and to `pkill -f`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proctor_sandbox::protocol::SOCKETS;

const FILE: &str = "prompt.txt";

pub fn variable() -> (String, String) {
    ("PROCTOR_PROMPT_FILE".into(), format!("{SOCKETS}/{FILE}"))
}

/// The container sees the folder of sockets read-only, whatever its working folder and user.
pub fn write(sockets: &Path, prompt: &str, instructions: Option<&str>) -> io::Result<()> {
    let text = match instructions {
        Some(instructions) => format!("{}\n\n{instructions}", prompt.trim_end()),
        None => prompt.to_owned(),
    };
    fs::write(sockets.join(FILE), text)?;
    fs::set_permissions(sockets.join(FILE), Permissions::from_mode(0o644))
}
