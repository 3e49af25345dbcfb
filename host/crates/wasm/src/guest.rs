//! One instance's surroundings: inert WASI, bounded memory, and a host to answer its calls.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use proctor_core::digest::Digest;
use proctor_core::failure::Stop;
use proctor_core::text;
use proctor_core::transcript::{Call, CallResult, Stream};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Store, UpdateDeadline, WasmBacktrace};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

use super::clock::{VirtualClock, WallClock};
use super::compile::ENGINE;
use super::stdio::Printer;
use crate::limits;

/// The world beyond an instance: the bridge in a run, and the transcript in a replay.
#[async_trait]
pub trait Host: Send + Sync {
    async fn call(&self, call: Call) -> Result<CallResult, Stop>;
    fn print(&self, stream: Stream, text: String) -> Result<(), Stop>;
    async fn sleep(&self, length: Duration);
}

/// Why a plugin gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Exit {
    /// It trapped, or returned an error.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl Exit {
    pub(super) fn failed(message: &str) -> Self {
        Self::Failed(text::clip(message, limits::ERROR_CHARACTERS).into_owned())
    }
}

impl From<wasmtime::Error> for Exit {
    fn from(error: wasmtime::Error) -> Self {
        if let Some(stop) = error.downcast_ref::<Stop>() {
            return Self::Stopped(stop.clone());
        }
        if let Some(I32Exit(status)) = error.downcast_ref() {
            return Self::Failed(format!(
                "it exited with status {status} instead of returning"
            ));
        }
        let cause = error.root_cause();
        match error.downcast_ref::<WasmBacktrace>() {
            Some(backtrace) => Self::failed(&format!("{cause}\n{backtrace}")),
            None => Self::failed(&cause.to_string()),
        }
    }
}

pub struct Guest {
    pub(super) host: Arc<dyn Host>,
    pub(super) clock: Arc<VirtualClock>,
    pub(super) table: ResourceTable,
    printers: [Printer; 2],
    wasi: WasiCtx,
    pub(super) allocated_bytes: usize,
}

impl Guest {
    /// With the same `time`, `seed` and replies, a guest does the same again.
    pub(super) fn store(host: Arc<dyn Host>, time: DateTime<Utc>, seed: Digest) -> Store<Self> {
        let clock = Arc::new(VirtualClock::new());
        let printers = [Stream::Stdout, Stream::Stderr].map(|to| Printer::new(to, host.clone()));
        let mut random = ChaCha20Rng::from_seed(seed.bytes());
        let wasi = WasiCtx::builder()
            .stdout(printers[0].clone())
            .stderr(printers[1].clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .wall_clock(WallClock {
                clock: clock.clone(),
                since_epoch: (time - DateTime::UNIX_EPOCH).to_std().unwrap_or_default(),
            })
            .max_random_size(limits::RANDOM_BYTES)
            .insecure_random_seed(random.random())
            .insecure_random(ChaCha20Rng::from_rng(&mut random))
            .secure_random(random)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);

        let guest = Self {
            host,
            clock,
            table,
            printers,
            wasi,
            allocated_bytes: 0,
        };
        let mut store = Store::new(&ENGINE, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(limits::CALL_BYTES as usize);
        store.set_epoch_deadline(1);
        // Tokio's own yield also serves its timers and sockets, which a spinning guest would starve.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }

    pub(super) fn drain_printers(&self) -> Result<(), Stop> {
        self.printers.iter().try_for_each(Printer::drain)
    }

    /// One allowance covers every memory and table, of which a component can have many.
    fn allocate(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
        if self.allocated_bytes as u64 > limits::MEMORY_BYTES {
            let limit = text::size(limits::MEMORY_BYTES);
            let message = format!("the component needed more than its {limit} of memory");
            return Err(Stop::ResourceLimit(message).into());
        }
        Ok(true)
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allocate(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allocate(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        limits::CORE_ITEMS
    }

    fn tables(&self) -> usize {
        limits::CORE_ITEMS
    }

    fn memories(&self) -> usize {
        limits::MEMORIES
    }
}
