//! Components built for 1.0.0, which every later host must run. Never rebuild them.
//!
//! The agent is the C conformance guest, and the grader is the Rust template, as they were then.

use std::fs;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::conformance::Guest;
use super::project::Project;
use super::templates::grades_by_tolerance;
use crate::support::repository;

fn fixture(name: &str, digest: &str) -> PathBuf {
    let path = repository("tests/fixtures/1.0.0").join(name);
    let found = hex::encode(Sha256::digest(fs::read(&path).unwrap()));
    assert_eq!(found, digest, "{name} was rebuilt; restore it");
    path
}

#[test]
fn an_agent_built_for_1_0_0_still_runs() {
    let digest = "6e779381efe3cec3d28577b9dd2a6332531e4e5705bf9fa583f6228cd638f361";
    let component = fixture("agent.wasm", digest).to_str().unwrap().to_owned();
    let project = Project::new("c", "fixture", &[]);
    Guest { project, component }.conforms_with_wasi();
}

#[test]
fn a_grader_built_for_1_0_0_still_grades() {
    let digest = "bdd1cd1da1b97f50c918a26c1cf9ff2ce7965382384f565d89c0733a54450ca2";
    grades_by_tolerance(&fixture("grader.wasm", digest));
}
