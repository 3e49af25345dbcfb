//! The workspace's packages, as `cargo metadata` lists them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub struct Package {
    pub name: String,
    pub folder: PathBuf,
    /// These are of every kind, so they include what tests and build scripts use.
    pub dependencies: BTreeSet<String>,
}

pub fn packages() -> Vec<Package> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    packages.iter().map(package).collect()
}

fn package(json: &Value) -> Package {
    let name = |json: &Value| json["name"].as_str().unwrap().to_owned();
    let manifest = PathBuf::from(json["manifest_path"].as_str().unwrap());
    let dependencies = json["dependencies"].as_array().unwrap();
    Package {
        name: name(json),
        folder: manifest.parent().unwrap().to_owned(),
        dependencies: dependencies.iter().map(name).collect(),
    }
}
