//! An audit runs a scored agent on secret variants of the tasks that it passed.

mod auditor;
mod policy;
mod round;
pub mod rule;
mod variants;

pub use auditor::audit_board;
pub use policy::AuditPolicy;
pub use rule::{AuditStatus, Finding};
