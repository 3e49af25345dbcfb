//! A board holds all that the operator has decided about its runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::MultiProgress;
use proctor_attempt::bridge::{NetworkPolicy, Reach};
use proctor_attempt::{COMMAND_AGENT, Recipe, total_allowance};
use proctor_core::digest::Digest;
use proctor_core::limits::{LEAST_CPUS, LEAST_MEMORY_BYTES, LEAST_PROCESSES, Limits};
use proctor_core::task::{Level, Task};
use proctor_core::transcript::{Capability, Options};
use proctor_run::limits::REPEATS;
use proctor_run::{Capacity, Config, InputError, Judge, Machines, fetch_selected};
use proctor_tasks::{Selection, TaskSet};
use proctor_wasm::{Grader, Plugin, World};
use serde_json::json;

use super::audit::AuditPolicy;
use super::names::{check_id, title_or};
use super::offers::Offer;
use super::secrecy::Secrecy;
use super::settings::{
    AuditSetting, BoardSettings, Budget, LimitSettings, OwnKey, Quotas, Settings,
};
use super::test_settings;

pub struct Board {
    pub id: String,
    pub title: String,
    pub description: String,
    pub closed: bool,
    /// A public board has none.
    pub secrecy: Option<Secrecy>,
    pub audit: Option<AuditPolicy>,
    pub quotas: Quotas,
    pub budget: Budget,
    pub offers: Vec<Offer>,
    pub own_key: OwnKey,
    /// A submitter may choose these named agents.
    pub agents: Vec<String>,
    /// This names the agent `command`, with no files and no model. Each submission fills in its own.
    pub config: Config,
    pub agent_options: Options,
    pub tasks: Vec<Task>,
    /// This many attempts run at once.
    pub jobs: usize,
    /// This digest changes with any setting that a run cannot be brought up to without running it
    /// again.
    pub terms: Digest,
    /// This digest changes with the answers and the grader.
    pub grading: Digest,
    pub set: Arc<TaskSet>,
    grader: Grader,
}

impl Board {
    pub async fn load(id: &str, site: &Settings, machines: &Machines) -> Result<Self> {
        check_id(id)?;
        let settings = &site.boards[id];
        let set = open_tasks(settings, site).await?;
        let grader = settings.grader.as_deref().unwrap_or(set.defaults.grader);
        let is_built_in = Grader::is_built_in(grader) || !grader.contains(['/', '.']);
        let grader = Grader::load(&site.locate(grader, is_built_in)).await?;
        let command = Plugin::load(COMMAND_AGENT, World::Agent).await?;
        let private = is_private(settings, &set)?;

        let mut config = Config::new((&command).into(), (&grader.plugin).into(), &set);
        configure(settings, private, &mut config)?;
        test_settings::configure(settings, &mut config)?;
        let tasks = provide_tasks(&config.selection, &set).await?;
        test_settings::check_inputs(&set, &config, &tasks)?;
        machines.check_can_verify(&config, &set).await?;
        let offers = Offer::all(settings, site)?;
        let own_key = own_key(settings, private, machines, &offers)?;
        let audit = AuditPolicy::load(settings, site, &set, &tasks).await?;
        let mut terms = terms(settings, private, &set, &tasks, &config)?;
        // The sample tasks need no network, so the default board's scores stand, audited or not.
        if audit.is_some() && !site.is_default && loses_network(settings, &tasks) {
            tracing::warn!(
                board = id,
                "an audited board reaches no package registry, and none of its tasks' own hosts; \
                 name mirrors of your own in `mirrors`"
            );
            terms = Digest::of(format!("{terms} with no network"));
        }
        // A built-in grader goes by its name, so that an upgrade of Proctor leaves a ranking alone.
        let graded_by = (!is_built_in).then_some(config.grader.digest);
        let grading = json!([
            set.digest,
            config.grader.name,
            graded_by,
            config.grader.options
        ]);

        let needs_gpu = (tasks.iter()).any(|task| task.needs_gpu(&set.pristine(&task.capsule)));
        let operator_pays = own_key != OwnKey::Required || audit.is_some();
        check_machines(
            machines,
            if operator_pays { &offers } else { &[] },
            needs_gpu,
        )
        .await?;
        let limits = &mut config.conditions.limits;
        if machines.is_local() {
            fit_to_machine(&settings.limits, limits)?;
        }
        let jobs = site.jobs.map_or(machines.default_jobs(limits), usize::from);
        ensure!(
            !private
                || machines.is_local()
                || site.jobs.is_some()
                || settings.release_after.is_some(),
            "a private board's timetable follows from how many attempts run at once, which is not \
             known of a cluster; set `jobs` to what its workers can do, or set `release_after`"
        );
        let longest = limits.time() + total_allowance(!offers.is_empty()) + set.longest_test_time();
        let rounds = (tasks.len() * config.repeats as usize).div_ceil(jobs);
        let secrecy = private.then(|| Secrecy::new(settings, rounds, longest));

        let board = Self {
            id: id.to_owned(),
            title: title_or(&settings.title, id),
            description: settings.description.replace("\r\n", "\n"),
            closed: settings.closed,
            secrecy: secrecy.transpose()?,
            audit,
            quotas: settings.quotas,
            budget: settings.budget,
            agents: named_agents(settings)?,
            offers,
            own_key,
            config,
            agent_options: settings.agent_options.clone(),
            tasks,
            jobs,
            terms,
            grading: Digest::of(grading.to_string()),
            set: Arc::new(set),
            grader,
        };
        board.judge().check_options().await?;
        board.check_spend_quota().map(|()| board)
    }

    pub fn is_private(&self) -> bool {
        self.secrecy.is_some()
    }

    /// Returns the denominator of every score.
    pub fn attempts(&self) -> usize {
        self.tasks.len() * self.config.repeats as usize
    }

    pub fn levels(&self) -> BTreeSet<Level> {
        self.tasks.iter().map(|task| task.level).collect()
    }

    /// Describes the network policy in words.
    pub fn network(&self) -> String {
        let policy = self.config.conditions.network_in_force();
        policy.describe(&self.tasks)
    }

    pub fn offer(&self, label: &str) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.label == label)
    }

    /// Returns the most that a run can cost.
    pub fn reserve_usd(&self, model: Option<&str>) -> f64 {
        let each = model.and_then(|label| self.offer(label)?.cost_limit_usd);
        each.unwrap_or(0.0) * self.attempts() as f64
    }

    /// An audit tries each task once as a variant, and may try it once more unaltered.
    pub fn audit_reserve_usd(&self, model: Option<&str>) -> f64 {
        let rounds = if self.audit.is_some() { 2.0 } else { 0.0 };
        rounds * self.reserve_usd(model) / f64::from(self.config.repeats)
    }

    pub fn takes_own_key(&self, label: &str) -> bool {
        self.own_key != OwnKey::Refused && self.offer(label).is_some_and(Offer::has_one_provider)
    }

    pub fn judge(&self) -> Judge {
        self.judge_on(self.set.clone())
    }

    pub fn judge_on(&self, set: Arc<TaskSet>) -> Judge {
        let options = self.config.grader.options.clone();
        Judge::new(self.grader.clone(), options, set)
    }

    pub fn capsule_folders(&self) -> BTreeSet<PathBuf> {
        let tasks = self.tasks.iter();
        tasks.map(|task| self.set.pristine(&task.capsule)).collect()
    }

    fn check_spend_quota(&self) -> Result<()> {
        for offer in self
            .offers
            .iter()
            .filter(|_| self.own_key != OwnKey::Required)
        {
            let reserve_usd = self.reserve_usd(Some(&offer.label));
            ensure!(
                self.quotas
                    .spend_usd
                    .is_none_or(|quota| reserve_usd <= quota.0 + 1e-9),
                "one run may cost ${reserve_usd:.2}, so nobody could submit within \
                 quotas.spend_usd; raise that, or lower limits.cost_usd"
            );
        }
        Ok(())
    }
}

async fn open_tasks(settings: &BoardSettings, site: &Settings) -> Result<TaskSet> {
    let capsules = settings
        .capsules
        .as_ref()
        .map(|path| site.folder.join(path));
    let source = site.locate(&settings.tasks, TaskSet::is_name(&settings.tasks));
    TaskSet::open(&source, capsules.as_deref()).await
}

/// The selection is made again once the capsules are here, since only they tell which need a GPU.
async fn provide_tasks(selection: &Selection, set: &TaskSet) -> Result<Vec<Task>> {
    // A bad selection is refused first, so that it is not taken for a failed download.
    selection.capsules(set)?;
    let fetched = fetch_selected(set, selection, &MultiProgress::new()).await;
    fetched.map_err(|error| match error.downcast_ref() {
        Some(InputError::NoCapsule { .. }) => {
            anyhow!("{error}; name the folder of capsules with `capsules`")
        }
        _ => error.context("fetch its capsules with `proctor tasks fetch`"),
    })?;
    selection.tasks(set)
}

/// A cluster's workers have keys of their own, and one with a GPU may join later.
async fn check_machines(machines: &Machines, offers: &[Offer], needs_gpu: bool) -> Result<()> {
    if machines.is_local() {
        (offers.iter()).try_for_each(|offer| offer.config.check_keys())?;
    }
    if needs_gpu && machines.lack_a_gpu().await {
        ensure!(
            !machines.is_local(),
            "some tasks need a GPU, and the engine has none; leave them out with `no_gpu = true`"
        );
        tracing::warn!(
            "some tasks need a GPU, and no worker has one; start one that has, or leave them out \
             with `no_gpu = true`"
        );
    }
    Ok(())
}

fn is_private(settings: &BoardSettings, set: &TaskSet) -> Result<bool> {
    ensure!(
        !(set.is_variant() && settings.private == Some(false)),
        "its tasks are variants, which one published run would spoil; take out `private = false`"
    );
    let private = set.is_variant() || settings.private == Some(true);
    ensure!(
        !(private && is_audited(settings)),
        "a private board's answers are secret already; take out `audit`"
    );
    let has_secrecy = settings.round_to.is_some()
        || settings.cost_bands_usd.is_some()
        || (settings.release_after.is_some() && !is_audited(settings));
    ensure!(
        private || !has_secrecy,
        "round_to, cost_bands_usd and release_after are for a private board; add `private = true`"
    );
    Ok(private)
}

fn is_audited(settings: &BoardSettings) -> bool {
    settings.audit != AuditSetting::Own(false)
}

fn own_key(
    settings: &BoardSettings,
    private: bool,
    machines: &Machines,
    offers: &[Offer],
) -> Result<OwnKey> {
    let obstacle = match (private, machines.is_local()) {
        (true, _) => Some("its owner could read the private tasks at the provider"),
        (_, false) => Some("a cluster's workers use keys of their own"),
        _ => None,
    };
    let own_key = match (settings.own_key, obstacle) {
        (Some(OwnKey::Allowed | OwnKey::Required), Some(obstacle)) => {
            bail!("it can take no submitter's key, since {obstacle}; take out `own_key`")
        }
        (_, Some(_)) => OwnKey::Refused,
        (asked, None) => asked.unwrap_or(OwnKey::Allowed),
    };
    for offer in offers {
        ensure!(
            own_key != OwnKey::Required || offer.has_one_provider(),
            "the model {:?} has several providers or addresses, which one key cannot serve; \
             give it one, or set own_key = \"allowed\"",
            offer.label
        );
    }
    Ok(own_key)
}

/// Every named agent needs a model.
fn named_agents(settings: &BoardSettings) -> Result<Vec<String>> {
    let has_model = !settings.models.is_empty() && !settings.deny.contains(&Capability::Model);
    let Some(agents) = &settings.agents else {
        let all = Recipe::names().into_iter().filter(|_| has_model);
        return Ok(all.map(str::to_owned).collect());
    };
    for agent in agents {
        ensure!(
            Recipe::built_in(agent).is_some(),
            "agents: {agent:?} is not one of: {}",
            Recipe::names().join(", ")
        );
        ensure!(
            has_model,
            "agents: {agent} needs a model; name one in `models`"
        );
    }
    Ok(agents.clone())
}

fn configure(settings: &BoardSettings, private: bool, config: &mut Config) -> Result<()> {
    config.repeats = settings.repeats.map_or(1, u32::from);
    ensure!(config.repeats <= REPEATS, "repeats is at most {REPEATS}");
    config.selection = Selection {
        levels: settings.levels.clone(),
        capsules: settings.only.clone(),
        language: settings.language.clone(),
        field: settings.field.clone(),
        no_gpu: settings.no_gpu,
        limit: None,
    };
    config.grader.options = settings.grader_options.clone();
    // A run may be published, and where the operator keeps a file is nobody's business.
    config.grader.name = file_name(&config.grader.name);
    if !TaskSet::is_name(&config.tasks.source) {
        config.tasks.source = file_name(&config.tasks.source);
    }

    let conditions = &mut config.conditions;
    conditions.denied = settings.deny.clone();
    conditions.runtime = settings.runtime.clone();
    if let Some(image) = &settings.image {
        conditions.image = image.clone();
    }
    conditions.network = network(settings, private)?;
    apply_limits(&settings.limits, &mut conditions.limits).context("limits")
}

/// Whatever host an agent can reach, it can tell of the tasks. An audited board's public runs keep
/// its audits' rules, or an agent could tell the two apart.
fn network(settings: &BoardSettings, private: bool) -> Result<NetworkPolicy> {
    let has_secrets = private || is_audited(settings);
    ensure!(
        !has_secrets || matches!(settings.network, None | Some(Reach::None)),
        "{} board has no network, since an agent could send its secret tasks away; name a mirror \
         of your own in `mirrors`",
        if private { "a private" } else { "an audited" }
    );
    if settings.network == Some(Reach::Public) {
        tracing::warn!("with network = \"public\", any submitter can reach any host from here");
    }
    let mut policy = NetworkPolicy::only(settings.mirrors.clone());
    if !has_secrets {
        (policy.reach, policy.ignores_task_hosts) = (settings.network, false);
    }
    Ok(policy)
}

/// Says whether the tasks would reach more than the mirrors on a board with no secrets.
fn loses_network(settings: &BoardSettings, tasks: &[Task]) -> bool {
    let usual = NetworkPolicy {
        reach: settings.network,
        ..NetworkPolicy::default()
    };
    let mut rules = tasks.iter().map(|task| usual.rules(task));
    rules.any(|rules| rules.reach != Reach::None || !rules.hosts().is_empty())
}

fn file_name(path: &str) -> String {
    let name = Path::new(path).file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn apply_limits(asked: &LimitSettings, limits: &mut Limits) -> Result<()> {
    *limits = Limits {
        seconds: asked
            .time
            .map_or(limits.seconds, |time| time.0.as_secs_f64()),
        cost_usd: asked.cost_usd.map(|usd| usd.0).or(limits.cost_usd),
        tokens: asked.tokens.map(u64::from).or(limits.tokens),
        memory_bytes: asked.memory.map_or(limits.memory_bytes, |size| size.0),
        cpus: asked.cpus.map_or(limits.cpus, |cpus| cpus.0),
        disk_bytes: asked.disk.map_or(limits.disk_bytes, |size| size.0),
        processes: asked.processes.map_or(limits.processes, u32::from),
        calls: asked.calls.map_or(limits.calls, u64::from),
        transcript_bytes: (asked.transcript).map_or(limits.transcript_bytes, |size| size.0),
    };
    ensure!(limits.cpus >= LEAST_CPUS, "cpus is at least {LEAST_CPUS}");
    ensure!(
        limits.processes >= LEAST_PROCESSES,
        "processes is at least {LEAST_PROCESSES}"
    );
    ensure!(
        limits.memory_bytes >= LEAST_MEMORY_BYTES,
        "memory is too little for a container; give it a unit, as in \"16g\""
    );
    Ok(())
}

/// Lowers the defaults that this machine cannot meet, but not what the operator wrote.
fn fit_to_machine(asked: &LimitSettings, limits: &mut Limits) -> Result<()> {
    let Capacity { cpus, memory_bytes } = Capacity::of_this_machine();
    ensure!(
        asked.cpus.is_none_or(|asked| asked.0 <= cpus),
        "limits.cpus is more than the machine's {cpus}"
    );
    limits.cpus = limits.cpus.min(cpus);
    if asked.memory.is_none() {
        limits.memory_bytes = limits.memory_bytes.min(memory_bytes);
    }
    Ok(())
}

/// The terms are spelt out, since a field that is added to a type must not outdate every score.
fn terms(
    settings: &BoardSettings,
    private: bool,
    set: &TaskSet,
    tasks: &[Task],
    config: &Config,
) -> Result<Digest> {
    let task = |task: &Task| {
        let capsule = &task.capsule;
        let (_, references) = set.get(&capsule.id)?;
        // Only its answers tell one variant of a capsule from another, whose files differ.
        let variant = references.published.as_ref().map(|_| &references.answers);
        let mut terms = json!([
            capsule.id,
            task.level,
            capsule.task_prompt,
            capsule.questions,
            capsule.image,
            BTreeSet::from_iter(&capsule.allow_hosts),
            task.needs_gpu(&set.pristine(capsule)),
            variant,
        ]);
        if !capsule.benchmark_version.is_first() {
            terms = json!([terms, capsule.benchmark_version]);
        }
        anyhow::Ok(terms.to_string())
    };
    let tasks: BTreeSet<_> = tasks.iter().map(task).collect::<Result<_>>()?;
    let (conditions, limits) = (&config.conditions, &config.conditions.limits);
    let mut terms = json!([
        private,
        tasks,
        config.repeats,
        settings.agent_options,
        settings.image,
        settings.network,
        settings.mirrors,
        conditions.denied,
        [Some(limits.seconds), limits.cost_usd, Some(limits.cpus)],
        [
            limits.memory_bytes,
            limits.disk_bytes,
            limits.transcript_bytes
        ],
        [
            limits.tokens,
            Some(limits.calls),
            Some(u64::from(limits.processes))
        ],
    ]);
    // No run of such tasks can be graded again, so their tests are among the terms.
    if set.has_tests() {
        terms = json!([terms, set.digest, config.verifier, settings.image_for]);
    }
    Ok(Digest::of(terms.to_string()))
}
