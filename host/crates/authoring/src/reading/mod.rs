//! Reads a new run's answer from the place where a known answer stood.

mod located;
mod number;
mod offers;
mod outline;
mod output;
mod phrase;
mod reader;
#[cfg(test)]
mod tests;
mod words;

pub use offers::{Offer, offers};
pub use outline::column_name;
pub use output::{Output, undated_digest};
pub use reader::{Reader, interval};
pub use words::{Topic, is_common, split as split_words};
