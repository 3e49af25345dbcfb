//! Variants: secretly altered capsules, whose true answers differ from the published ones.

mod alteration;
mod binary;
mod counts;
mod data;
mod label;
mod question;
mod relabel;
mod seeds;
mod trial;
mod workshop;

pub use crate::limits::{VARIANT_RUNS, VARIANT_TRIES};
pub use trial::Fate;
pub use workshop::{Decision, Try, Workshop};
