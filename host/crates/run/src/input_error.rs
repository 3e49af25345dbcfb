//! These errors have a remedy that depends on the caller: a flag, or a key in a board's file.

use std::path::PathBuf;

use proctor_core::digest::Digest;

/// An input error names only its cause. The caller adds the remedy, in its own terms.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("{} already holds a run", .0.display())]
    FolderHoldsRun(PathBuf),
    #[error("{} is not empty", .0.display())]
    FolderNotEmpty(PathBuf),
    #[error("there is no capsule at {}", .folder.display())]
    NoCapsule { folder: PathBuf, is_variant: bool },
    #[error(
        "a resumed run keeps its capsules, but the archive of {capsule} had SHA-256 {was} and now \
         has {now}"
    )]
    OtherArchive {
        capsule: String,
        was: Digest,
        now: Digest,
    },
    #[error("there is no key {}", .0.display())]
    NoKey(PathBuf),
}
