//! The steps of a build that need no outside tool: bindings for C, and a component from a module.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, WorldId};

use super::project::Project;

fn interface(project: &Project) -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::new();
    let folder = project.folder.join("wit");
    let parsed = resolve.push_path(&folder);
    let (package, _) = parsed.with_context(|| format!("cannot read {}", folder.display()))?;
    let world = resolve.select_world(&[package], Some(&project.world()))?;
    Ok((resolve, world))
}

/// Writes `bindings.h` and `bindings.c`.
pub fn write_c_bindings(project: &Project, folder: &Path) -> Result<()> {
    let (mut resolve, world) = interface(project)?;
    let options = wit_bindgen_c::Opts {
        rename_world: Some("bindings".into()),
        ..Default::default()
    };
    let mut files = wit_bindgen_core::Files::default();
    options.build().generate(&mut resolve, world, &mut files)?;
    for (name, contents) in files.iter() {
        fs::write(folder.join(name), contents)?;
    }
    Ok(())
}

/// Says which world a module is for, where its toolchain cannot.
pub fn declare_world(project: &Project, module: &mut Vec<u8>) -> Result<()> {
    let (resolve, world) = interface(project)?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
}

/// Leaves a component as it is.
pub fn from_wasm(wasm: Vec<u8>) -> Result<Vec<u8>> {
    if !wasm.starts_with(b"\0asm\x01\0\0\0") {
        return Ok(wasm);
    }
    let encode = || {
        ComponentEncoder::default()
            .validate(true)
            .module(&wasm)?
            .adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )?
            .encode()
    };
    encode().context("the module does not make a component")
}
