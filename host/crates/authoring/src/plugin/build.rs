//! Runs each language's toolchain.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use proctor_core::storage;
use proctor_wasm::limits::COMPONENT_BYTES;
use serde_json::Value;

use super::project::Project;
use super::{Language, component, program};

/// The targets are in order of preference. The second has no clock, randomness or printing.
const RUST_TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];
/// componentize-py embeds this Python.
const PYTHON_VERSION: &str = "3.14";

/// Returns the component. The author's own code runs unconfined here, as in any build.
pub fn build(folder: &Path) -> Result<Vec<u8>> {
    let project = Project::open(folder)?;
    let wasm = match project.language {
        Language::Rust => rust(&project),
        Language::Python => python(&project),
        Language::Go => go(&project),
        Language::C => c(&project),
        Language::JavaScript => javascript(&project),
    };
    component::from_wasm(wasm?)
}

/// Runs a tool that takes `-o FILE` next, and then `inputs`. Returns that file.
fn produce(project: &Project, tool: &mut Command, inputs: &[PathBuf]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir_in(project.scratch("")?)?;
    let output = folder.path().join("plugin.wasm");
    program::run(tool.arg("-o").arg(&output).args(inputs))?;
    storage::read(&output, COMPONENT_BYTES)
}

fn rust(project: &Project) -> Result<Vec<u8>> {
    const INSTALL: &str = "install Rust with rustup, and run `rustup target add wasm32-wasip2`";
    let mut cargo = program::require(project, &["cargo"], INSTALL)?;
    let mut rustc = program::require(project, &["rustc"], INSTALL)?;
    let sysroot = program::output(rustc.args(["--print", "sysroot"]))?;
    let installed = Path::new(sysroot.trim_end()).join("lib/rustlib");
    let target = RUST_TARGETS
        .iter()
        .find(|target| installed.join(target).is_dir());
    let target =
        target.context("Rust has no target for Wasm; run `rustup target add wasm32-wasip2`")?;

    cargo.args(["build", "--release", "--lib", "--target", target]);
    let messages = program::output(cargo.arg("--message-format=json-render-diagnostics"))?;
    let wasm = messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"]
            .as_array()?
            .iter()
            .flat_map(Value::as_str);
        files
            .find(|file| file.ends_with(".wasm"))
            .map(PathBuf::from)
    });
    let wasm = wasm.context(r#"cargo made no Wasm; put `crate-type = ["cdylib"]` under [lib]"#)?;
    storage::read(&wasm, COMPONENT_BYTES)
}

fn python(project: &Project) -> Result<Vec<u8>> {
    let install = "run `pip install componentize-py`";
    let mut componentize = program::require(project, &["componentize-py"], install)?;
    let environment = install_requirements(project)?;
    let world = project.world();
    // The tool takes packages from here. Otherwise it would take whatever this machine has
    // installed.
    componentize.env("VIRTUAL_ENV", environment);
    // The tool's own backtrace would bury the author's.
    componentize.env_remove("RUST_BACKTRACE");
    componentize.args([
        "--quiet",
        "--wit-path",
        "wit",
        "--world",
        &world,
        "componentize",
    ]);
    produce(
        project,
        componentize.arg(format!("proctor._component.{world}")),
        &[],
    )
}

/// Returns an environment that holds just what `requirements.txt` asks for.
fn install_requirements(project: &Project) -> Result<PathBuf> {
    let environment = project.scratch("python")?;
    let packages = environment.join("lib/site-packages");
    let installed = environment.join("installed");
    let wanted = fs::read(project.folder.join("requirements.txt")).unwrap_or_default();
    if packages.is_dir() && fs::read(&installed).is_ok_and(|installed| installed == wanted) {
        return Ok(environment);
    }
    fs::remove_dir_all(&environment)?;
    fs::create_dir_all(&packages)?;
    let text = proctor_core::text::decode(&wanted).context("cannot read requirements.txt")?;
    if text
        .lines()
        .map(str::trim)
        .any(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let mut pip = program::require(project, &["pip3", "pip"], "run `python3 -m ensurepip`")?;
        pip.args([
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--no-compile",
        ]);
        pip.args([
            "--only-binary=:all:",
            "--platform=any",
            "--python-version",
            PYTHON_VERSION,
        ]);
        program::run(pip.args(["--requirement=requirements.txt", "--target"]).arg(&packages))
            .context("each package in requirements.txt, and all that it needs, must have a pure-Python wheel")?;
    }
    fs::write(installed, wanted)?;
    Ok(environment)
}

fn go(project: &Project) -> Result<Vec<u8>> {
    let install = "install Go 1.24 or later, as with `conda install -c conda-forge go`";
    let mut go = program::require(project, &["go"], install)?;
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    go.args([
        "build",
        "-buildmode=c-shared",
        "-buildvcs=false",
        "-trimpath",
    ]);
    // The SDK takes memory from a private function of the runtime.
    let mut module = produce(project, go.arg("-ldflags=-checklinkname=0"), &[])?;
    component::declare_world(project, &mut module)?;
    Ok(module)
}

fn c(project: &Project) -> Result<Vec<u8>> {
    let mut zig = program::require(project, &["zig", "python-zig"], "run `pip install ziglang`")?;
    let bindings = project.scratch("c")?;
    component::write_c_bindings(project, &bindings)?;
    let mut inputs = vec![bindings.join("bindings_component_type.o")];
    for folder in [&project.folder, &project.folder.join("proctor"), &bindings] {
        let files =
            fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()));
        let paths = files?.flatten().map(|file| file.path());
        inputs.extend(paths.filter(|path| path.extension().is_some_and(|it| it == "c")));
    }
    inputs.sort();
    zig.args([
        "cc",
        "-target",
        "wasm32-wasi",
        "-mexec-model=reactor",
        "-Os",
        "-s",
        "-Wall",
    ]);
    // The stack is as large as Rust's. Zig's own default is 16 MiB.
    zig.arg("-Wl,-z,stack-size=1048576");
    zig.arg("-I").arg(&bindings);
    let flags = std::env::var("CFLAGS").unwrap_or_default();
    zig.args(shlex::split(&flags).context("CFLAGS has an unclosed quote")?);
    produce(project, &mut zig, &inputs)
}

fn javascript(project: &Project) -> Result<Vec<u8>> {
    if let Some(mut jco) = program::find(project, &["jco"]) {
        jco.args([
            "componentize",
            "agent.js",
            "--wit",
            "wit",
            "--world-name",
            "agent",
        ]);
        return produce(project, &mut jco, &[]);
    }
    let mut quickjs = program::find(project, &["componentize-qjs"]).context(
        "jco is not installed; in the plugin's folder run \
         `npm install --save-dev @bytecodealliance/jco @bytecodealliance/componentize-js`",
    )?;
    quickjs.args([
        "--sync", "--js", "agent.js", "--wit", "wit", "--world", "agent",
    ]);
    produce(project, &mut quickjs, &[])
}
