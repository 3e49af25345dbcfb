//! A run in other tools' formats.

pub mod atif;
pub mod corebench;
pub mod csv;
