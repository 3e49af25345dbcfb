//! Bounds on what reports and pages read and show.

/// Planned attempts in one run.
pub const ATTEMPTS: usize = 1_000_000;
