//! What the built-in graders share: reading a report as Python does, and the official rule.

pub mod interval;
pub mod json;
pub mod number;
pub mod official;
pub mod report;
