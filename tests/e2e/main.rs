//! End-to-end tests. They drive the command line, with real components and a real engine.

mod support;
