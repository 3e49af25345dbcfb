//! A component that is loaded and linked, and the life of one instance of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::DateTime;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_core::transcript::Start;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem::{ComponentFunc, ComponentInstance};
use wasmtime::{Engine, Store, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::channel::Channel;
use super::guest::{Guest, MemoryLimit};
use super::link::link;
use crate::bindings::agent::AgentPre;
use crate::bindings::grader::GraderPre;
use crate::bindings::grader::proctor::eval::grading::{Submission, Verdict};
use crate::limits::ERROR_CHARACTERS;
use crate::protocol::{Description, End, HostMessage, Usage};
use crate::world::World;

/// A grader has a fixed time and seed, so that a report always gets the same verdicts.
const GRADING_TIME: Duration = Duration::from_secs(1_700_000_000);

pub struct Program {
    component: Component,
    /// None if the component does not export that world.
    agent: Option<Result<AgentPre<Guest>>>,
    grader: Option<Result<GraderPre<Guest>>>,
}

/// The outer error is a trap, and the inner one is what the guest returned.
type Returned = wasmtime::Result<Result<Vec<Verdict>, String>>;

impl Program {
    pub fn load(engine: &Engine, code: &[u8]) -> Result<Self> {
        // SAFETY: the code comes from the compiler, by way of a folder that is private to the user.
        // If a component subverted the compiler, it has gained only this confined process.
        let component = unsafe { Component::deserialize(engine, code) }?;
        let exports = |world: World| component.get_export_index(None, world.export()).is_some();
        Ok(Self {
            agent: exports(World::Agent).then(|| link(&component, World::Agent, AgentPre::new)),
            grader: exports(World::Grader).then(|| link(&component, World::Grader, GraderPre::new)),
            component,
        })
    }

    pub fn describe(&self) -> Description {
        fn fit<T>(linked: &Result<T>) -> Result<(), String> {
            linked
                .as_ref()
                .map(drop)
                .map_err(|error| format!("{error:#}"))
        }
        let (engine, component) = (self.component.engine(), self.component.component_type());
        let imports = component.imports(engine).map(|(name, import)| {
            let mut functions = Vec::new();
            if let ComponentInstance(interface) = import.ty {
                let items = interface.exports(engine);
                let items = items.filter(|(_, item)| matches!(item.ty, ComponentFunc(_)));
                functions.extend(items.map(|(name, _)| name.to_owned()));
            }
            (name.to_owned(), functions)
        });
        Description {
            imports: imports.collect(),
            agent: self.agent.as_ref().map(fit),
            grader: self.grader.as_ref().map(fit),
        }
    }

    pub async fn run(&self, work: HostMessage, channel: Arc<Channel>) -> (End, Usage) {
        let (time, seed) = match &work {
            HostMessage::Run(start) => (start.time, start.seed),
            _ => (DateTime::UNIX_EPOCH + GRADING_TIME, Digest::of("grader")),
        };
        let mut store = Guest::store(self.component.engine(), channel, time, seed);
        let mut usage = Usage::default();
        let returned = match (work, &self.agent, &self.grader) {
            (HostMessage::Run(start), Some(Ok(agent)), _) => {
                run_agent(agent, &mut store, start, &mut usage).await
            }
            (HostMessage::Grade(submission), _, Some(Ok(grader))) => {
                run_grader(grader, &mut store, &submission).await
            }
            _ => Ok(Err("it is not a plugin of that world".into())),
        };
        store.data().drain_printers();
        usage.memory_bytes = store.data().allocated_bytes;
        let end = match returned {
            Ok(Ok(verdicts)) => End::Returned(verdicts),
            Ok(Err(message)) => failed(&message),
            Err(trap) => end_of(&trap),
        };
        (end, usage)
    }
}

async fn run_agent(
    agent: &AgentPre<Guest>,
    store: &mut Store<Guest>,
    start: Start,
    usage: &mut Usage,
) -> Returned {
    let since = Instant::now();
    let instance = agent.instantiate_async(&mut *store).await?;
    usage.start_microseconds = since.elapsed().as_micros() as u64;
    let returned = instance.call_run(store, &start.assignment.into()).await?;
    Ok(returned.map(|()| Vec::new()))
}

async fn run_grader(
    grader: &GraderPre<Guest>,
    store: &mut Store<Guest>,
    submission: &Submission,
) -> Returned {
    let instance = grader.instantiate_async(&mut *store).await?;
    instance.call_grade(store, submission).await
}

fn end_of(trap: &wasmtime::Error) -> End {
    let cause = trap.root_cause();
    if trap.is::<MemoryLimit>() {
        End::MemoryLimit
    } else if let Some(I32Exit(status)) = trap.downcast_ref() {
        End::Failed(format!(
            "it exited with status {status} instead of returning"
        ))
    } else if let Some(backtrace) = trap.downcast_ref::<WasmBacktrace>() {
        failed(&format!("{cause}\n{backtrace}"))
    } else if trap.is::<rustix::io::Errno>()
        || trap.is::<std::io::Error>()
        || trap.is::<wasmtime::OutOfMemory>()
    {
        End::NotStarted(format!("{trap:#}"))
    } else {
        failed(&cause.to_string())
    }
}

fn failed(message: &str) -> End {
    End::Failed(text::clip(message, ERROR_CHARACTERS).into_owned())
}
