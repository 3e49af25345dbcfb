//! Runs an agent.

use std::sync::Arc;

use anyhow::Result;
use proctor_core::failure::Stop;
use proctor_core::transcript::Start;

use crate::host::{Exit, Host};
use crate::instance;
use crate::plugin::Plugin;
use crate::protocol::HostMessage;
use crate::world::World;

#[derive(Clone)]
pub struct Agent {
    pub plugin: Plugin,
}

impl Agent {
    pub fn new(plugin: Plugin) -> Result<Self> {
        plugin.check(World::Agent)?;
        Ok(Self { plugin })
    }

    /// Runs a fresh instance until it returns, or until this future is dropped.
    pub async fn run(&self, start: &Start, host: Arc<dyn Host>) -> Result<(), Exit> {
        let work = HostMessage::Run(start.clone());
        let process = instance::live_process(&self.plugin)
            .await
            .map_err(Stop::from)?;
        instance::run(&process, work, &*host).await.map(drop)
    }
}
