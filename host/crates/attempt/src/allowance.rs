//! The table of the waits that stop an attempt's clock, and of how long each may stop it.

use std::time::Duration;

/// The host keeps an agent waiting for one of these reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The host builds or pulls an image, or learns its registries.
    Image,
    ContainerStart,
    /// The containers are frozen at the disk's reserve.
    Disk,
    /// A call waits for a retry, sits out an outage or a long silence, or queues behind other attempts' calls.
    Model,
}

impl Wait {
    pub(crate) const ALL: [Self; 4] = [Self::Image, Self::ContainerStart, Self::Disk, Self::Model];

    /// One attempt is given back this much of the wait in all, and any more is on its clock.
    pub fn allowance(self) -> Option<Duration> {
        match self {
            // A machine keeps the result, and the steps have time limits of their own.
            Self::Image => None,
            Self::ContainerStart => Some(Duration::from_secs(10 * 60)),
            Self::Disk => Some(Duration::from_secs(30 * 60)),
            Self::Model => Some(proctor_model::limits::OUTAGE_TIME),
        }
    }
}

/// An attempt's clock stands for at most this long, on a machine that has its images ready.
pub fn total_allowance(has_model: bool) -> Duration {
    let waits = Wait::ALL.into_iter();
    let possible = waits.filter(|&wait| has_model || wait != Wait::Model);
    possible.filter_map(Wait::allowance).sum()
}
