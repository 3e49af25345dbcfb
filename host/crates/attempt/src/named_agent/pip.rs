//! The host's pip unpacks wheels for the container, under the user's own index settings.
//!
//! It takes only wheels, and compiles nothing, so none of a package's code runs on the host.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::{storage, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use crate::limits::{PACKAGE_GLIBC_MINOR, PIP_REPORT_BYTES};

/// The files end up in this folder of the scratch folder.
pub const TARGET: &str = "files";
const REPORT: &str = "report.json";
const REQUIREMENTS: &str = "requirements.txt";
/// A wheel that only carries a program fits any Python, so the host's own must not decide.
const ANY_PYTHON: &str = "3.11";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wheel {
    pub name: String,
    pub version: String,
    pub sha256: Digest,
}

/// A recipe may come with a stranger's run, and pip would take a path, a link or a flag here too.
pub fn requirement(name: &str, version: &str) -> Result<String> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    ensure!(is_name, "{:?} is no package's name", text::clip(name, 80));
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version.ends_with(|c: char| c.is_ascii_digit())
        && (version.chars()).all(|c| c.is_ascii_digit() || ".abrcpostdev".contains(c));
    ensure!(
        is_version,
        "{:?} is not an exact version, such as 1.2.3",
        text::clip(version, 80)
    );
    Ok(format!("{name}=={version}"))
}

/// This installs a package, with its dependencies if it has a `python`, and lists what it got.
pub async fn resolve(
    scratch: &Path,
    name: &str,
    version: &str,
    python: Option<&str>,
) -> Result<Vec<Wheel>> {
    let mut pip = command(scratch, python);
    pip.args(python.is_none().then_some("--no-deps"));
    run(pip.args(["--report", REPORT, &requirement(name, version)?])).await?;
    let report: Value = text::parse_json(&storage::read(&scratch.join(REPORT), PIP_REPORT_BYTES)?)?;
    let installed = report["install"].as_array().into_iter().flatten();
    let wheels = installed.map(wheel).collect::<Option<Vec<_>>>();
    let wheels = wheels.filter(|wheels| !wheels.is_empty());
    wheels.context("pip did not report each wheel's SHA-256; upgrade pip")
}

fn wheel(item: &Value) -> Option<Wheel> {
    let archive = &item["download_info"]["archive_info"];
    // Debian 12's pip has only the older key.
    let older = || archive["hash"].as_str()?.strip_prefix("sha256=");
    let sha256 = archive["hashes"]["sha256"].as_str().or_else(older)?;
    Some(Wheel {
        name: item["metadata"]["name"].as_str()?.to_owned(),
        version: item["metadata"]["version"].as_str()?.to_owned(),
        sha256: sha256.parse().ok()?,
    })
}

/// This installs just these wheels. pip refuses one whose digest differs.
pub async fn reinstall(scratch: &Path, wheels: &[Wheel], python: Option<&str>) -> Result<()> {
    let mut lines = String::new();
    for wheel in wheels {
        let requirement = requirement(&wheel.name, &wheel.version)?;
        lines += &format!("{requirement} --hash=sha256:{}\n", wheel.sha256);
    }
    std::fs::write(scratch.join(REQUIREMENTS), lines)?;
    let exactly = ["--no-deps", "--require-hashes", "-r", REQUIREMENTS];
    run(command(scratch, python).args(exactly)).await
}

fn command(scratch: &Path, python: Option<&str>) -> Command {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--target", TARGET])
        .args(["--only-binary", ":all:", "--no-compile", "--no-input"])
        .args(["--no-user", "--no-warn-conflicts"])
        .args(["--python-version", python.unwrap_or(ANY_PYTHON)])
        .args(platforms().map(|platform| format!("--platform={platform}")));
    // pip unpacks into TMPDIR first, and from there its last move is only a rename.
    pip.current_dir(scratch).env("TMPDIR", scratch);
    pip.env("PIP_REQUIRE_VIRTUALENV", "false");
    pip.env("PIP_DISABLE_PIP_VERSION_CHECK", "true");
    pip.env("PIP_ROOT_USER_ACTION", "ignore");
    pip
}

/// These are the container's platforms, the newest first. The host's own glibc may be newer still.
fn platforms() -> impl Iterator<Item = String> {
    let recent = (17..=PACKAGE_GLIBC_MINOR).rev();
    let tags = recent.map(|minor| format!("manylinux_2_{minor}"));
    let older = ["manylinux2014", "manylinux_2_12", "manylinux_2_5"].map(String::from);
    (tags.chain(older)).map(|tag| format!("{tag}_{}", std::env::consts::ARCH))
}

async fn run(pip: &mut Command) -> Result<()> {
    // pip draws its own progress bars, and Proctor's standard output is for results.
    let progress = match io::stderr().is_terminal() {
        true => Stdio::from(io::stderr()),
        false => Stdio::null(),
    };
    pip.stdin(Stdio::null()).stdout(progress);
    let child = pip.stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let child = child.context("a named agent needs python3 and pip on this machine")?;
    let output = child.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(complaint.lines().map(|line| text::one_line(line, 300)));
    let last = &lines[lines.len().saturating_sub(6)..];
    ensure!(output.status.success(), "pip says: {}", last.join("\n"));
    Ok(())
}
