//! A volume's two paths are only ever text here: the host opens neither, and the engine sees neither.

use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_sandbox::protocol::{PROGRAMS, SIBLING_WORKSPACE, SOCKETS, WORKSPACE};
use proctor_sandbox::relative_path;

/// `docker` was given the path in `folder`. The result is relative to the workspace and free of `..`.
pub fn locate(path: &str, folder: &str, capsule: &str) -> Result<String, CallError> {
    let absolute = match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("{folder}/{path}"),
    };
    let relative = relative_path(&absolute, Some(capsule)).ok();
    relative.as_deref().and_then(simplify).ok_or_else(|| {
        CallError::Denied(format!(
            "{} is outside the workspace. Only what is under {WORKSPACE} can be mounted, so copy it there.",
            text::one_line(path, 200)
        ))
    })
}

/// A volume's place in the sibling must leave the container's own mounts alone.
pub fn target(path: &str) -> Result<String, CallError> {
    let own = [
        "/proc",
        "/sys",
        "/dev",
        PROGRAMS,
        SIBLING_WORKSPACE,
        SOCKETS,
    ];
    let is_free = |target: &String| {
        let target = std::path::Path::new(target);
        let overlaps =
            |own: &&str| target.starts_with(own) || std::path::Path::new(own).starts_with(target);
        !own.iter().any(overlaps)
    };
    let target = path
        .strip_prefix('/')
        .and_then(simplify)
        .map(|path| format!("/{path}"));
    target.filter(is_free).ok_or_else(|| {
        CallError::Invalid(format!(
            "nothing can be mounted at {}. Choose another absolute path, such as /data.",
            text::one_line(path, 200)
        ))
    })
}

/// The result is None if the path climbs above its start.
fn simplify(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_source_is_found_as_the_shell_would_find_it() {
        let locate = |path| locate(path, "/workspace/c/code", "c").ok();
        assert_eq!(locate("../data").as_deref(), Some("c/data"));
        assert_eq!(locate("/code/../results/").as_deref(), Some("c/results"));
        assert_eq!(locate("/workspace").as_deref(), Some(""));
        for outside in [
            "/",
            "/etc",
            "/workspace/..",
            "../../..",
            "/workspaces",
            "/database",
        ] {
            assert_eq!(locate(outside), None, "{outside}");
        }
    }

    #[test]
    fn a_target_spares_the_containers_own_mounts() {
        assert_eq!(target("/workspace//a/").as_deref(), Ok("/workspace/a"));
        for taken in ["/", "data", "/a/../.workspace/b", "/run", "/dev/shm", "/.."] {
            assert!(target(taken).is_err(), "{taken}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn no_source_is_absolute_or_climbs(
            path in "(/workspace|/code|\\.)?(/{1,2}(\\.|\\.\\.|a|workspace))*",
            folder in "(/workspace)?(/(\\.\\.|a))*",
        ) {
            if let Ok(source) = locate(&path, &folder, "c") {
                prop_assert!(!source.starts_with('/') && !source.split('/').any(|name| name == ".."));
            }
        }
    }
}
