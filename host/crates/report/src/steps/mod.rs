//! A transcript as a reader takes it: each call together with what came of it.

mod conversations;
mod description;
mod figure;
mod step;
mod walk;

pub use description::{Description, Part, Tone};
pub use figure::Figure;
pub use step::{Exchange, Step, StepKind, SubAgent};
pub use walk::{Outline, read, walk};
