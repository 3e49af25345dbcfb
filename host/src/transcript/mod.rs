//! What happened in an attempt: all of it, in order.

pub mod chat;
