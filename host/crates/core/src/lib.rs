//! What every part of Proctor shares: failures, digests, text, storage, the transcript, and a task as
//! its agent may know it.
//!
//! This crate is internal to Proctor, and any release may change it.

pub mod child;
pub mod confinement;
pub mod digest;
pub mod failure;
pub mod limits;
pub mod locking;
pub mod storage;
pub mod task;
pub mod text;
pub mod transcript;
pub mod values;
