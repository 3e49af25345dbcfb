//! Real files and outputs are held against docs/schemas, by Python's jsonschema.

mod files;
mod outputs;

use std::path::Path;
use std::process::Command;

use crate::support::{Ran, repository, tool};

/// Returns a line for each way in which the file departs from the schema.
fn departures(schema: &str, file: &Path, flags: &[&str]) -> String {
    let mut validate = Command::new(tool("jsonschema/bin/python"));
    validate
        .arg(repository("tests/e2e/schemas/validate.py"))
        .arg(repository(&format!("docs/schemas/{schema}.json")));
    Ran::of(validate.arg(file).args(flags)).ok().stdout
}
