//! The verifier has folders of its own, in which nothing of the agent's may lie.

use std::path::Path;

use proctor_attempt::mirror::Change;
use proctor_tasks::TaskTests;

pub fn is_verifiers(path: &Path) -> bool {
    path.starts_with(TaskTests::TESTS) || path.starts_with(TaskTests::REWARDS)
}

pub fn is_in_verifiers_folder(change: &Change<'_>) -> bool {
    // The tests' folder itself may be made, so that a hook in it is seen for what it is.
    let is_bare = change.path == Path::new(TaskTests::TESTS) && change.was.is_none();
    is_verifiers(change.path) && !(is_bare && change.leaves_a_folder())
}
