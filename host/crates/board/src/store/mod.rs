//! The server and the operator's commands share one database, and talk through nothing else.

mod acceptance;
mod database;
mod operator;
mod queue;
mod submissions;
#[cfg(test)]
mod tests;
mod tokens;

pub use acceptance::{Accepted, NewSubmission};
pub use database::{Store, now_ms, time};
pub use operator::Order;
pub use submissions::{Kind, State, Submission};
pub use tokens::Submitter;
