//! One instance's surroundings: inert WASI, bounded memory, and a line to the host.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use proctor_core::digest::Digest;
use proctor_core::transcript::Stream;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::channel::Channel;
use super::clock::{VirtualClock, WallClock};
use super::stdio::Printer;
use crate::limits;

#[derive(Debug, thiserror::Error)]
#[error("the component is over its limit on memory")]
pub struct MemoryLimit;

pub struct Guest {
    pub(super) channel: Arc<Channel>,
    pub(super) clock: Arc<VirtualClock>,
    pub(super) table: ResourceTable,
    printers: [Printer; 2],
    wasi: WasiCtx,
    pub(super) allocated_bytes: usize,
}

impl Guest {
    /// With the same `time`, `seed` and replies, a guest does the same again.
    pub(super) fn store(
        engine: &Engine,
        channel: Arc<Channel>,
        time: DateTime<Utc>,
        seed: Digest,
    ) -> Store<Self> {
        let clock = Arc::new(VirtualClock::new());
        let printers = [Stream::Stdout, Stream::Stderr].map(|to| Printer::new(to, channel.clone()));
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
            channel,
            clock,
            table,
            printers,
            wasi,
            allocated_bytes: 0,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(limits::CALL_BYTES as usize);
        store.set_epoch_deadline(1);
        // A spinning guest must let the others run, and must notice when it is cancelled.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }

    pub(super) fn drain_printers(&self) {
        self.printers.iter().for_each(Printer::drain);
    }

    /// One allowance covers every memory and table, of which a component can have many.
    fn allocate(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
        if self.allocated_bytes as u64 > limits::MEMORY_BYTES {
            return Err(MemoryLimit.into());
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
