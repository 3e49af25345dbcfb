//! End-to-end tests. They drive the command line, with real components and a real engine.

mod authoring;
mod board;
mod builtin_agents;
mod cluster;
mod containment;
mod corebench_v1_1;
mod downloads;
mod engines;
mod graders;
mod languages;
mod loading;
mod models;
mod named_agents;
mod network;
mod packaging;
mod regrading;
mod replaying;
mod report_file;
mod reporting;
mod resuming;
mod running;
mod sandbox;
mod signing;
mod staging;
mod stored_runs;
mod support;
