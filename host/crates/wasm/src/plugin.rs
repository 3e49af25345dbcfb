//! Finds a plugin, and refuses one that could not run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use proctor_core::digest::Digest;
use proctor_core::{storage, text};
use tokio::sync::Mutex;

use crate::limits::{COMPONENT_BYTES, ERROR_CHARACTERS};
use crate::process::Process;
use crate::protocol::Description;
use crate::world::World;
use crate::{builtin, cache};

/// A compiled component, and the process that runs it. Clones share that process.
#[derive(Clone)]
pub struct Plugin {
    /// A built-in's name, or the path as it was given.
    pub name: String,
    pub digest: Digest,
    pub bytes: Bytes,
    description: Arc<Description>,
    process: Arc<Mutex<Arc<Process>>>,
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

    /// This is safe on a stranger's bytes, which only confined processes look at.
    pub async fn compile(name: &str, bytes: Bytes) -> Result<Self> {
        let digest = Digest::of(&bytes);
        let started = async {
            check_header(&bytes)?;
            cache::start(&bytes, digest).await
        };
        let (process, description) = started
            .await
            .with_context(|| format!("{name} is refused"))?;
        Ok(Self {
            name: name.to_owned(),
            digest,
            bytes,
            description: Arc::new(description),
            process: Arc::new(Mutex::new(Arc::new(process))),
        })
    }

    pub fn exports(&self, world: World) -> bool {
        self.linked(world).is_some()
    }

    /// Each imported interface, with the functions that the plugin takes from it.
    pub fn imports(&self) -> Vec<(String, Vec<String>)> {
        self.description.imports.clone()
    }

    /// Refuses a plugin that could not run in `world`.
    pub(crate) fn check(&self, world: World) -> Result<()> {
        let (other, export) = (world.other(), world.export());
        let reason = match self.linked(world) {
            Some(Ok(())) => return Ok(()),
            Some(Err(reason)) => anyhow!("{}", text::clip(reason, ERROR_CHARACTERS)),
            None if self.exports(other) => {
                anyhow!("it has the world `{other}`, not `{world}`; pass it as --{other}")
            }
            None => anyhow!(
                "it does not export `{export}`; build it for the world `{world}` of proctor:eval"
            ),
        };
        Err(reason.context(format!("{} is refused", self.name)))
    }

    /// A new process takes the place of one that has died.
    pub(crate) async fn process(&self) -> Result<Arc<Process>> {
        let mut process = self.process.lock().await;
        if !process.is_alive() {
            let started = cache::start(&self.bytes, self.digest).await;
            *process = Arc::new(
                started
                    .with_context(|| format!("cannot restart {}", self.name))?
                    .0,
            );
        }
        Ok(process.clone())
    }

    fn linked(&self, world: World) -> Option<&Result<(), String>> {
        match world {
            World::Agent => self.description.agent.as_ref(),
            World::Grader => self.description.grader.as_ref(),
        }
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
