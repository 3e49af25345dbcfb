//! Lower layers name an error's cause, and the command line names the flag that mends it.

use proctor_run::{CostLimitReached, InputError};

pub fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    if error.is::<CostLimitReached>() {
        return Some("resume it with a higher --run-cost-limit");
    }
    Some(match error.downcast_ref()? {
        InputError::FolderHoldsRun(_) => "continue it with --resume, or name another --out",
        InputError::FolderNotEmpty(_) => "--out names a new folder for the run",
        InputError::NoCapsule { is_variant, .. } if *is_variant => {
            "name the folder of capsules with --capsules"
        }
        InputError::NoCapsule { .. } => {
            "name the folder of capsules with --capsules, or a source of archives with --mirror. \
             The sets `corebench/train` and `corebench/test` fetch their own"
        }
        InputError::OtherArchive { .. } => "name the run's own with --capsules, or start a new run",
        InputError::NoKey(_) => "--new-key makes one",
    })
}
