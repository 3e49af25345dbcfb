//! The server and the operator's commands share one database, and talk through nothing else.

mod acceptance;
mod accounts;
mod audits;
mod database;
mod operator;
mod queue;
mod sessions;
mod spending;
mod submissions;
#[cfg(test)]
mod tests;
mod tokens;

pub use acceptance::{Accepted, NewSubmission, Refusal};
pub use accounts::{Access, Submitter};
pub use database::{Store, now_ms, time};
pub use operator::Order;
pub use spending::Spending;
pub use submissions::{Audit, Kind, State, Submission};
pub use tokens::{Token, TokenCounts};
