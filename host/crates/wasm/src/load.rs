//! Finds a plugin, and refuses one that could not run.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use proctor_core::digest::Digest;
use proctor_core::storage;
use wasmtime::component::Component;

use super::builtin;
use super::compile::{ENGINE, compile};
use crate::limits::COMPONENT_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    Agent,
    Grader,
}

impl World {
    fn export(self) -> &'static str {
        match self {
            Self::Agent => "run",
            Self::Grader => "grade",
        }
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Agent => "agent",
            Self::Grader => "grader",
        })
    }
}

/// A compiled component. `Agent::new` and `Grader::new` check that it links.
#[derive(Clone)]
pub struct Plugin {
    /// A built-in's name, or the path as it was given.
    pub name: String,
    pub digest: Digest,
    pub bytes: Bytes,
    pub(super) component: Component,
}

impl Plugin {
    /// Takes a built-in's name or a file. `world` only shapes the message if it is neither.
    pub async fn load(name: &str, world: World) -> Result<Self> {
        let bytes = match builtin::find(name) {
            Some(bytes) => Bytes::from_static(bytes),
            None if Path::new(name).exists() => {
                storage::read(Path::new(name), COMPONENT_BYTES)?.into()
            }
            None => bail!(
                "there is no {world} {name:?}; name a .wasm file, or one of: {}",
                builtin::names(world).join(", ")
            ),
        };
        Self::compile(name, bytes).await
    }

    /// Safe on a stranger's bytes: they are compiled in a bounded child process, never loaded as code.
    pub async fn compile(name: &str, bytes: Bytes) -> Result<Self> {
        let digest = Digest::of(&bytes);
        let compiled = async {
            check_header(&bytes)?;
            compile(&bytes, digest).await
        };
        let component = compiled
            .await
            .with_context(|| format!("{name} is refused"))?;
        Ok(Self {
            name: name.to_owned(),
            digest,
            bytes,
            component,
        })
    }

    pub fn exports(&self, world: World) -> bool {
        self.component
            .get_export_index(None, world.export())
            .is_some()
    }

    /// Each imported interface, with the functions that the plugin takes from it.
    pub fn imports(&self) -> Vec<(String, Vec<String>)> {
        use wasmtime::component::types::ComponentItem::{ComponentFunc, ComponentInstance};
        let component = self.component.component_type();
        let imports = component.imports(&ENGINE).map(|(name, import)| {
            let mut functions = Vec::new();
            if let ComponentInstance(interface) = import.ty {
                let items = interface.exports(&ENGINE);
                let items = items.filter(|(_, item)| matches!(item.ty, ComponentFunc(_)));
                functions.extend(items.map(|(name, _)| name.to_owned()));
            }
            (name.to_owned(), functions)
        });
        imports.collect()
    }

    pub(super) fn check_world(&self, world: World) -> Result<()> {
        let other = match world {
            World::Agent => World::Grader,
            World::Grader => World::Agent,
        };
        if self.exports(world) {
            return Ok(());
        }
        ensure!(
            !self.exports(other),
            "it has the world `{other}`, not `{world}`; pass it as --{other}"
        );
        bail!(
            "it does not export `{}`; build it for the world `{world}` of proctor:eval",
            world.export()
        )
    }
}

fn check_header(bytes: &[u8]) -> Result<()> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            bail!("it is a core Wasm module, not a component; make one with `proctor plugin build`")
        }
        _ => bail!("it is not WebAssembly; `proctor plugin build` makes a component from source"),
    }
}
