//! This finds where a path leads, though it may not exist yet. The host compiles this file too.

use std::path::{Component, Path, PathBuf};

/// This bounds the names that one path and its symlinks may have, and so ends a loop of symlinks.
const NAMES: usize = 256;

/// This follows each symlink in an absolute path. The result is None if that does not end.
pub fn follow(path: &Path, read_link: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let (mut real, mut rest) = (PathBuf::new(), path.to_owned());
    for _ in 0..NAMES {
        let mut names = rest.components();
        let Some(name) = names.next() else {
            return Some(real);
        };
        let mut link = PathBuf::new();
        match name {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            _ => {
                real.push(name);
                if let Some(target) = read_link(&real) {
                    real.pop();
                    link = target;
                }
            }
        }
        rest = link.join(names);
    }
    None
}
