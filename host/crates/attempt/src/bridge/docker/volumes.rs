//! A volume's two paths are only text here. The sandbox follows their symlinks, and mounts them.

use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_sandbox::protocol::WORKSPACE;
use proctor_sandbox::{Volume, relative_path};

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

/// This gives a volume as it was written a source in the workspace, and a target free of `..`.
pub fn locate_both(volume: &Volume, folder: &str, capsule: &str) -> Result<Volume, CallError> {
    let target = volume.target.strip_prefix('/').and_then(simplify);
    let target = target.ok_or_else(|| {
        CallError::Invalid(format!(
            "nothing can be mounted at {}. Choose an absolute path, such as /data.",
            text::one_line(&volume.target, 200)
        ))
    })?;
    Ok(Volume {
        source: locate(&volume.source, folder, capsule)?,
        target: format!("/{target}"),
        ..volume.clone()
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
    fn a_target_is_absolute_and_does_not_climb() {
        let target =
            |path| locate_both(&Volume::new("/data", path), "/", "c").map(|one| one.target);
        assert_eq!(target("/a/../workspace//a/").as_deref(), Ok("/workspace/a"));
        assert!(target("data").is_err() && target("/..").is_err());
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
