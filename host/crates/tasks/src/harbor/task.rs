//! One task's folder is split into what its agent may know, and its tests and solution.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use proctor_core::limits::{INSTRUCTIONS_BYTES, MIB};
use proctor_core::task::{Capsule, Environment, Healthcheck, Variables};
use proctor_core::{storage, text, values};

use super::config::{self, Config, EnvironmentMode, Machine, NetworkMode, Phase, Table, User};
use crate::limits::{LONGEST_TASK_SECONDS, TASK_FILE_BYTES};
use crate::task_tests::{Artifact, CollectCommand, Solution, TaskTests};

pub const CONFIG_FILE: &str = "task.toml";
const INSTRUCTION_FILE: &str = "instruction.md";
pub const PARTS: [&str; 5] = [
    CONFIG_FILE,
    INSTRUCTION_FILE,
    "environment",
    "tests",
    "solution",
];
const ARTIFACTS: &str = "/logs/artifacts";
const OPEN_FOLDERS: [&str; 3] = ["/logs/agent", ARTIFACTS, TaskTests::REWARDS];
/// These are Harbor's defaults.
const TEST_SECONDS: f64 = 600.0;
const COLLECT_SECONDS: f64 = 60.0;

pub struct HarborTask {
    pub capsule: Capsule,
    pub pristine: PathBuf,
    pub tests: TaskTests,
}

/// The error says why the task cannot run.
pub fn read(name: &str, folder: &Path) -> Result<HarborTask> {
    let config = parse(&read_text(&folder.join(CONFIG_FILE), TASK_FILE_BYTES)?)?;
    ensure!(
        config.steps.is_empty(),
        "it has several steps, which Proctor does not run"
    );
    let (machine, mut pristine) = (&config.environment, folder.join("environment"));
    let own = environment(machine, machine.docker_image.as_ref(), &pristine)?;
    if !pristine.is_dir() {
        pristine = storage::cache("empty")?;
    }
    let tests = tests(&config, folder, &own, &pristine)?;
    let instruction = read_text(&folder.join(INSTRUCTION_FILE), INSTRUCTIONS_BYTES)?;
    let category = config.metadata.get("category").and_then(|it| it.as_str());
    let capsule = Capsule {
        id: name.into(),
        title: config.task.description.clone(),
        field: category.unwrap_or("Unknown").into(),
        language: "Unknown".into(),
        task_prompt: without_canary(&instruction.replace("\r\n", "\n")),
        questions: Vec::new(),
        gpu: Some(own.gpu || tests.environment.gpu),
        image: None,
        allow_hosts: Vec::new(),
        benchmark_version: Default::default(),
        environment: Some(in_phase(own, &config.agent)?),
    };
    Ok(HarborTask {
        capsule,
        pristine,
        tests,
    })
}

fn read_text(path: &Path, limit: u64) -> Result<String> {
    let name = path.file_name().unwrap_or_default().display();
    ensure!(path.is_file(), "it has no {name}");
    let bytes = storage::read(path, limit)?;
    let text = text::decode(&bytes).with_context(|| format!("bad {name}"))?;
    Ok(text.into_owned())
}

fn parse(text: &str) -> Result<Config> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("bad {CONFIG_FILE}, at line {line}: {}", error.message())
    })
}

/// A canary marks a benchmark's files in training data, and is not for the agent.
fn without_canary(instruction: &str) -> String {
    let is_canary = |line: &&str| {
        let line = line.trim().to_lowercase();
        let is_html = line.starts_with("<!--") && line.ends_with("-->");
        line.contains("canary") && (is_html || line.starts_with('#'))
    };
    let lines = instruction.split_inclusive('\n').skip_while(is_canary);
    lines.skip_while(|line| line.trim().is_empty()).collect()
}

/// Without an `image`, `folder` must hold a Dockerfile.
fn environment(machine: &Machine, image: Option<&String>, folder: &Path) -> Result<Environment> {
    check_supported(machine, folder)?;
    let has_dockerfile = folder.join("Dockerfile").is_file();
    ensure!(
        image.is_some() || has_dockerfile,
        "it has neither environment/Dockerfile nor a docker_image"
    );
    let workdir = machine.workdir.clone();
    ensure!(
        workdir.as_ref().is_none_or(|path| path.starts_with('/')),
        "its workdir must be an absolute path"
    );
    let offline = (machine.allow_internet == Some(false)).then_some(NetworkMode::NoNetwork);
    let mode = machine.network_mode.or(offline);
    Ok(Environment {
        image: image.cloned(),
        copies_folder: !has_dockerfile && folder.is_dir(),
        build_seconds: positive("build_timeout_sec", machine.build_timeout_sec)?,
        workdir,
        variables: variables(&machine.env)?,
        open_folders: OPEN_FOLDERS.map(String::from).into(),
        healthcheck: machine.healthcheck.as_ref().map(healthcheck).transpose()?,
        cpus: positive("cpus", machine.cpus)?,
        memory_bytes: bytes(machine.memory_mb, &machine.memory).context("bad memory")?,
        disk_bytes: bytes(machine.storage_mb, &machine.storage).context("bad storage")?,
        gpu: machine.gpus > 0,
        only_hosts: hosts(mode.unwrap_or(NetworkMode::Public), &machine.allowed_hosts)?,
        ..Environment::default()
    })
}

fn check_supported(machine: &Machine, folder: &Path) -> Result<()> {
    let is_linux = |os: &String| os.eq_ignore_ascii_case("linux");
    let unsupported = if let Some(os) = machine.os.as_ref().filter(|os| !is_linux(os)) {
        format!("the system {os:?}")
    } else if !machine.mcp_servers.is_empty() {
        "MCP servers".into()
    } else if folder.join("docker-compose.yaml").exists() {
        "Docker Compose".into()
    } else if machine.tpu.is_some() {
        "a TPU".into()
    } else {
        return Ok(());
    };
    bail!("it needs {unsupported}, which Proctor does not provide")
}

fn in_phase(base: Environment, phase: &Phase) -> Result<Environment> {
    Ok(Environment {
        user: phase.user.as_ref().map(User::name),
        seconds: positive("timeout_sec", phase.timeout_sec)?,
        variables: base.variables.with(&variables(&phase.env)?),
        only_hosts: match phase.network_mode {
            Some(mode) => hosts(mode, &phase.allowed_hosts)?,
            None => base.only_hosts.clone(),
        },
        ..base
    })
}

fn tests(config: &Config, folder: &Path, own: &Environment, pristine: &Path) -> Result<TaskTests> {
    let (verifier, tests) = (&config.verifier, folder.join("tests"));
    let machine = verifier.environment.as_ref();
    let mode = verifier.environment_mode;
    ensure!(
        machine.is_none() || mode != Some(EnvironmentMode::Shared),
        "its verifier is shared, and yet has an environment of its own"
    );
    let is_separate = machine.is_some() || mode == Some(EnvironmentMode::Separate);
    let image = machine.and_then(|machine| machine.docker_image.as_ref());
    let has_image = is_separate && (image.is_some() || tests.join("Dockerfile").is_file());
    let (base, environment_folder) = match machine.unwrap_or(&config.environment) {
        machine if has_image => {
            let mut own = environment(machine, image, &tests)?;
            own.copies_folder = false;
            (own, tests.clone())
        }
        machine => {
            let folder = folder.join("environment");
            let like_the_agents = environment(machine, own.image.as_ref(), &folder)?;
            (like_the_agents, pristine.to_owned())
        }
    };
    let mut environment = in_phase(base, verifier)?;
    environment.seconds.get_or_insert(TEST_SECONDS);
    if !has_image {
        check_test_script(&tests.join("test.sh"))?;
    }
    Ok(TaskTests {
        folder: (!has_image).then_some(tests),
        environment,
        environment_folder,
        collect: verifier
            .collect
            .iter()
            .map(collect)
            .collect::<Result<_>>()?,
        artifacts: is_separate.then(|| artifacts(config)).transpose()?,
        solution: solution(config, folder.join("solution"))?,
    })
}

fn check_test_script(path: &Path) -> Result<()> {
    ensure!(path.is_file(), "it has no tests/test.sh");
    let script = storage::read(path, TASK_FILE_BYTES)?;
    let first_line = script.split(|&byte| byte == b'\n').next();
    ensure!(
        !first_line.is_some_and(|line| line.ends_with(b"\r")),
        "tests/test.sh has Windows line endings, so no shell can run it; save it with LF"
    );
    Ok(())
}

fn solution(config: &Config, folder: PathBuf) -> Result<Option<Solution>> {
    let variables = variables(&config.solution.env)?;
    let is_there = folder.join("solve.sh").is_file();
    Ok(is_there.then_some(Solution { folder, variables }))
}

fn collect(hook: &config::Collect) -> Result<CollectCommand> {
    Ok(CollectCommand {
        command: hook.command.clone(),
        user: hook.user.as_ref().map(User::name),
        seconds: positive("timeout_sec", hook.timeout_sec)?.unwrap_or(COLLECT_SECONDS),
    })
}

fn artifacts(config: &Config) -> Result<Vec<Artifact>> {
    let mut artifacts = Vec::new();
    for artifact in &config.artifacts {
        let (path, exclude) = match artifact {
            config::Artifact::Path(path) => (PathBuf::from(path), Vec::new()),
            config::Artifact::Table { source, exclude } => (source.into(), exclude.clone()),
        };
        let climbs = path.components().any(|part| part == Component::ParentDir);
        ensure!(!climbs, "the artifact {} has `..` in it", path.display());
        artifacts.push(Artifact { path, exclude });
    }
    if !artifacts.iter().any(|it| it.path == Path::new(ARTIFACTS)) {
        let (path, exclude) = (ARTIFACTS.into(), Vec::new());
        artifacts.insert(0, Artifact { path, exclude });
    }
    Ok(artifacts)
}

fn healthcheck(check: &config::Healthcheck) -> Result<Healthcheck> {
    let grace = check.start_period_sec.filter(|&seconds| seconds != 0.0);
    Ok(Healthcheck {
        command: check.command.clone(),
        interval_seconds: positive("interval_sec", check.interval_sec)?.unwrap_or(5.0),
        timeout_seconds: positive("timeout_sec", check.timeout_sec)?.unwrap_or(30.0),
        grace_seconds: positive("start_period_sec", grace)?.unwrap_or(0.0),
        retries: check.retries.unwrap_or(3),
    })
}

fn hosts(mode: NetworkMode, allowed: &[String]) -> Result<Option<Vec<String>>> {
    ensure!(
        allowed.is_empty() || mode == NetworkMode::Allowlist,
        "it has allowed_hosts, and yet its network_mode is not \"allowlist\""
    );
    if let Some(range) = allowed.iter().find(|host| host.contains('/')) {
        bail!("its allowed_hosts has {range:?}, and Proctor takes only names and single addresses");
    }
    let usual = |host: &String| host.trim().trim_end_matches('.').to_lowercase();
    Ok((mode != NetworkMode::Public).then(|| allowed.iter().map(usual).collect()))
}

fn variables(table: &Table) -> Result<Variables> {
    for (name, value) in table {
        let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        ensure!(is_valid, "its variable {name:?} cannot be set");
    }
    Ok(Variables(table.clone()))
}

fn positive(key: &str, number: Option<f64>) -> Result<Option<f64>> {
    ensure!(
        number.is_none_or(|number| number > 0.0),
        "its {key} must be more than 0"
    );
    Ok(number.map(|number| number.min(LONGEST_TASK_SECONDS)))
}

/// Old tasks write a size as in `2G`.
fn bytes(megabytes: Option<u64>, written: &Option<String>) -> Result<Option<u64>> {
    let written = written.as_deref().map(values::size).transpose();
    let written = written.map_err(|reason| anyhow!(reason))?;
    Ok(megabytes.map(|count| count.saturating_mul(MIB)).or(written))
}
