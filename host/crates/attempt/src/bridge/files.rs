//! The `files` interface works on the workspace, or in the container of a task that has its own.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use proctor_core::failure::CallError;
use proctor_core::transcript::{Entry, EntryKind};
use proctor_sandbox::limits::{FOLDER_ENTRIES, READ_BYTES};
use proctor_sandbox::protocol::FileInfo;
use proctor_sandbox::{Sandbox, Workspace, explain_file_error};

pub enum Files {
    Workspace(Arc<Workspace>),
    /// These go as far as the agent's shell may.
    Container(Arc<Sandbox>),
}

impl Files {
    pub async fn read(&self, path: &str, offset: u64, length: u64) -> Result<Vec<u8>, CallError> {
        match self {
            Self::Workspace(workspace) => workspace.read(path, offset, length).await,
            Self::Container(sandbox) => {
                let (files, length) = (sandbox.files_as_user(), length.min(READ_BYTES));
                explain(path, files.read(path.as_ref(), offset, length).await)
            }
        }
    }

    pub async fn write(&self, path: &str, contents: &[u8]) -> Result<(), CallError> {
        match self {
            Self::Workspace(workspace) => workspace.write(path, contents).await,
            Self::Container(sandbox) => {
                let files = sandbox.files_as_user();
                explain(path, files.write(path.as_ref(), contents).await)
            }
        }
    }

    pub async fn entries(&self, path: &str) -> Result<Vec<Entry>, CallError> {
        let listing = match self {
            Self::Workspace(workspace) => return workspace.entries(path).await,
            Self::Container(sandbox) => sandbox.files_as_user().list(path.as_ref()).await,
        };
        let listing = listing.and_then(|listing| match listing.len() > FOLDER_ENTRIES {
            true => Err(io::Error::new(
                ErrorKind::InvalidInput,
                format!("it has more than {FOLDER_ENTRIES} entries; list it in the shell"),
            )),
            false => Ok(listing.into_values().map(entry).collect()),
        });
        explain(path, listing)
    }
}

fn explain<T>(path: &str, result: io::Result<T>) -> Result<T, CallError> {
    result.map_err(|error| explain_file_error(path, &error))
}

fn entry(file: FileInfo) -> Entry {
    let (kind, size) = match &file {
        file if file.is_regular() => (EntryKind::File, file.size),
        file if file.is_folder() => (EntryKind::Directory, 0),
        file if file.is_link() => (EntryKind::Symlink, 0),
        _ => (EntryKind::Other, 0),
    };
    let name = String::from_utf8_lossy(&file.name).into_owned();
    Entry { name, kind, size }
}
