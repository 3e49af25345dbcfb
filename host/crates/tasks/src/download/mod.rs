//! Brings files from the benchmark's own addresses, or from a mirror, safely beside other processes.

mod capsules;
mod claim;
mod location;
mod transfer;

pub use capsules::Download;
pub use claim::small_file;
pub use location::Location;
