//! These flags make up a run's configuration.
//!
//! Each is laid over a base: the defaults for a new run, and the stored configuration for a resumed
//! one, which must then come out unchanged. So none has a default of its own.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use proctor_core::limits::{LEAST_CPUS, LEAST_MEMORY_BYTES, LEAST_PROCESSES, Limit, Limits};
use proctor_core::transcript::Capability;
use proctor_core::{text, values};
use proctor_run::limits::REPEATS;
use proctor_run::{Capacity, Config};

use super::harbor_args::HarborArgs;
use super::image_for_args::ImageForArgs;
use super::model_args::ModelArgs;
use super::network_args::NetworkArgs;
use super::overlay::{set, set_all};
use super::task_args::TaskArgs;

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// `claude-code`, `codex`, `mini-swe-agent`, another built-in agent, a .toml recipe or a .wasm file [default: rules]
    #[arg(long, value_name = "NAME|FILE")]
    pub agent: Option<String>,
    /// A setting for the agent; may be repeated
    #[arg(long, value_name = "K=V|K=@FILE", value_parser = values::option)]
    pub agent_option: Vec<(String, String)>,
    /// A folder to mount read-only at /agent, for an agent that is a program (see the agent `command`)
    #[arg(long, value_name = "DIR")]
    pub agent_files: Option<PathBuf>,
    /// `corebench`, `corebench-1.1`, `tolerant` or a .wasm file [default: the set's own]
    #[arg(long, value_name = "NAME|FILE")]
    pub grader: Option<String>,
    /// A setting for the grader; may be repeated
    #[arg(long, value_name = "K=V", value_parser = values::option)]
    grader_option: Vec<(String, String)>,
    /// Attempts at each task [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(REPEATS)))]
    repeats: Option<u32>,
    /// Give the agent the names of the capsule's result files, in correct_result_paths.txt
    #[arg(long, alias = "include_correct_result_paths")]
    name_results: bool,
    #[command(flatten)]
    pub tasks: TaskArgs,
    #[command(flatten)]
    pub models: ModelArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    container: ContainerArgs,
    #[command(flatten)]
    network: NetworkArgs,
    #[command(flatten)]
    harbor: HarborArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits for each attempt")]
struct LimitArgs {
    /// [default: the set's own: 45m for v1.1, and 135m for v1]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    time_limit: Option<Duration>,
    /// [default: 16g]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory: Option<u64>,
    /// [default: 2]
    #[arg(long, value_name = "N", value_parser = values::positive)]
    cpus: Option<f64>,
    /// A soft limit, checked as the attempt goes [default: 80g]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    disk: Option<u64>,
    /// [default: 2048]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(i64::from(LEAST_PROCESSES)..))]
    process_limit: Option<u32>,
    /// Calls from the agent and requests from its container [default: 100000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    call_limit: Option<u64>,
    /// [default: 1g]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    transcript_limit: Option<u64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Container")]
struct ContainerArgs {
    /// The image, which is pulled if it is missing [default: proctor-sandbox]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    #[command(flatten)]
    substitutes: ImageForArgs,
    /// The engine's runtime, such as `runsc` for gVisor
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// For an agent that you trust, run without a limit that the engine cannot enforce; may be repeated
    #[arg(long, value_name = "LIMIT", value_delimiter = ',', ignore_case = true)]
    waive: Vec<Limit>,
    /// Withhold a capability; may be repeated
    #[arg(
        long,
        value_name = "CAPABILITY",
        value_delimiter = ',',
        ignore_case = true
    )]
    deny: Vec<Capability>,
}

impl ConfigArgs {
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        set_all(&mut config.conditions.agent.options, &self.agent_option);
        set_all(&mut config.grader.options, &self.grader_option);
        set(&mut config.repeats, self.repeats);
        config.selection = self.tasks.select(config.selection.clone());
        if let Some(folder) = &self.tasks.capsules {
            config.tasks.capsules = Some(std::path::absolute(folder)?);
        }

        let conditions = &mut config.conditions;
        conditions.names_results |= self.name_results;
        self.limits.apply(&mut conditions.limits)?;
        self.models.apply(conditions)?;
        self.network.apply(&mut conditions.network);
        set(&mut conditions.image, self.container.image.clone());
        set(
            &mut conditions.runtime,
            self.container.runtime.clone().map(Some),
        );
        conditions
            .image_for
            .extend(self.container.substitutes.substitutes());
        set_all(&mut conditions.waived, &self.container.waive);
        if !conditions.waived.is_empty() {
            let names = Vec::from_iter(conditions.waived.iter().map(Limit::to_string));
            tracing::warn!("these limits are waived: {}", names.join(", "));
        }
        set_all(&mut conditions.denied, &self.container.deny);
        self.harbor.apply(config, self.grader.is_some())
    }

    /// Lowers the defaults that this machine cannot meet. What a flag asked for is never lowered.
    pub fn fit_to_machine(&self, limits: &mut Limits) -> Result<()> {
        let Capacity { cpus, memory_bytes } = Capacity::of_this_machine();
        if limits.cpus > cpus {
            ensure!(
                self.limits.cpus.is_none(),
                "--cpus is more than this machine's {cpus}"
            );
            tracing::info!(
                "an attempt gets this machine's {cpus} CPU, not the paper's {}",
                limits.cpus
            );
            limits.cpus = cpus;
        }
        if limits.memory_bytes > memory_bytes && self.limits.memory.is_none() {
            let [fitted, paper] = [memory_bytes, limits.memory_bytes].map(text::size);
            tracing::info!(
                "on this machine an attempt gets {fitted} of memory, not the paper's {paper}"
            );
            limits.memory_bytes = memory_bytes;
        }
        Ok(())
    }
}

impl LimitArgs {
    fn apply(&self, limits: &mut Limits) -> Result<()> {
        set(
            &mut limits.seconds,
            self.time_limit.map(|time| time.as_secs_f64()),
        );
        set(&mut limits.memory_bytes, self.memory);
        set(&mut limits.cpus, self.cpus);
        set(&mut limits.disk_bytes, self.disk);
        set(&mut limits.processes, self.process_limit);
        set(&mut limits.calls, self.call_limit);
        set(&mut limits.transcript_bytes, self.transcript_limit);
        ensure!(
            limits.cpus >= LEAST_CPUS,
            "--cpus must be at least {LEAST_CPUS}"
        );
        ensure!(
            limits.memory_bytes >= LEAST_MEMORY_BYTES,
            "--memory must be at least {}; give it a unit, as in 16g",
            text::size(LEAST_MEMORY_BYTES)
        );
        Ok(())
    }
}
