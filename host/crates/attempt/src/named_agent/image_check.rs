//! A recipe's check finds out whether its program can run in an image, before anything is spent.

use std::path::PathBuf;

use proctor_core::digest::Digest;
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::Limits;
use proctor_core::{storage, text};
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace};

use super::recipe::Recipe;
use crate::limits::{PROBE_MEMORY_BYTES, PROBE_TIME};

impl Recipe {
    /// This installs the package, runs the check in `spec`'s image, and returns what to mount.
    ///
    /// The check has no network and no model. The cache remembers one that has passed.
    pub(crate) async fn prepare(
        &self,
        engine: &Engine,
        image_name: &str,
        mut spec: Spec,
    ) -> Result<Option<(PathBuf, String)>, Stop> {
        let mut mount = None;
        if let Some(mut package) = self.package.clone() {
            mount = Some(package.install().await.map_err(unavailable)?);
        }
        let Some(check) = &self.check else {
            return Ok(mount);
        };
        let key = format!("{:?}", (&spec.image, &spec.runtime, &mount, check));
        let passed = storage::cache("agents/checked").map_err(unavailable)?;
        let passed = passed.join(Digest::of(key).to_string());
        if !passed.exists() {
            spec.mounts.extend(mount.clone());
            if let Some(reason) = complaint(engine, spec, check).await? {
                Err(Fault::ImageUnavailable(format!(
                    "the agent cannot run in the image {image_name}: {reason}"
                )))?;
            }
            storage::write_atomically(&passed, b"").map_err(unavailable)?;
        }
        Ok(mount)
    }
}

/// This returns why the check failed, if it did.
async fn complaint(engine: &Engine, mut spec: Spec, check: &str) -> Result<Option<String>, Stop> {
    spec.limits = Limits {
        cpus: 1.0,
        memory_bytes: PROBE_MEMORY_BYTES,
        ..Limits::default()
    };
    let workspace = Workspace::create().map_err(unavailable)?;
    let checked = async {
        let sandbox = Sandbox::start(engine, &workspace, spec).await?;
        let output = sandbox.exec(check, PROBE_TIME).await;
        sandbox.stop().await;
        output
    };
    let output = checked.await;
    workspace.remove().await;
    let reason = match output {
        Ok(output) if output.exit_code == Some(0) => return Ok(None),
        Ok(output) => format!("its check failed. {} {}", output.stderr, output.stdout),
        Err(Failure::Stop(stop @ (Stop::Fault(_) | Stop::Abort(_)))) => return Err(stop),
        Err(failure) => failure.to_string(),
    };
    Ok(Some(text::one_line(&reason, 600)))
}

/// An agent that could not be made ready has done nothing wrong, so this is a fault.
fn unavailable(error: impl Into<anyhow::Error>) -> Stop {
    Fault::ImageUnavailable(format!("{:#}", error.into())).into()
}
