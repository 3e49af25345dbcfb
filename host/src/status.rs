//! A command's exit status says whether it did all that was asked.

/// A command that had no error exits with one of these. An error is bad usage or input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// The work is done, whatever the score.
    Done = 0,
    /// A check failed, or attempts are missing.
    Failed = 1,
    Interrupted = 130,
}

impl Status {
    pub fn done_if(complete: bool) -> Self {
        if complete { Self::Done } else { Self::Failed }
    }
}
