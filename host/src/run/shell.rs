//! `proctor shell` is a run of one attempt, whose agent's only command is the user's terminal.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use proctor_attempt::{AttemptId, LocalExecutor};
use proctor_core::task::Level;
use proctor_core::text;
use proctor_core::transcript::{Event, Reader, Reply};
use proctor_run::{AttemptResult, Machines, Observer, Plan, Run, RunFolder, Scores};
use proctor_sandbox::protocol::{TERMINAL, TERMINAL_SOCKET};
use proctor_sandbox::{Engine, Workspace};
use proctor_wasm::{Agent, Plugin, World};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{args, plan, terminal};
use crate::interrupt::on_interrupt;
use crate::output::{self, BARS};
use crate::score_table;
use crate::status::Status;

const AGENT: &str = "script";
/// These flags of `run` mean nothing for one person at one task.
const HIDDEN: [&str; 8] = [
    "agent", "cluster", "resume", "dry_run", "jobs", "repeats", "limit", "name",
];

#[derive(clap::Args)]
#[group(id = "shell")]
#[command(mut_args(adapt))]
pub struct Args {
    #[command(flatten)]
    run: args::Args,
}

fn adapt(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "capsule" => flag.required(true).help("The task's capsule"),
        "level" => flag.help("The task's level [default: hard]"),
        "out" => flag.help("Keep the attempt as a run, in this folder"),
        id if HIDDEN.contains(&id) || id == "agent_option" || id.starts_with("cluster_") => {
            flag.hide(true)
        }
        _ => flag,
    }
}

pub async fn run(Args { run: mut args }: Args) -> Result<Status> {
    let mut plan = plan_one_attempt(&mut args).await?;
    let keep_workspaces = args.keep_workspace;
    plan.check_machines(&Machines::Local { keep_workspaces })
        .await?;
    Engine::connect().await?;
    let cancel = on_interrupt_or_hangup()?;
    match cancel.run_until_cancelled(plan.fetch_capsules(&BARS)).await {
        Some(fetched) => fetched?,
        None => return Ok(Status::Interrupted),
    }
    let scratch = Workspace::create()?;
    let path = args.out.unwrap_or_else(|| scratch.path().join("run"));
    let run = plan.start(&path)?;
    let (folder, manifest) = (run.folder().clone(), run.manifest().clone());
    for task in &manifest.tasks {
        output::say(text::printable(&task.prompt()));
    }
    output::say("Leave the shell with `exit`, and your work is graded.");
    attend(run, &scratch, keep_workspaces, &cancel).await?;
    if cancel.is_cancelled() {
        return Ok(Status::Interrupted);
    }

    let scores = Scores::of_run(&folder, &manifest)?;
    for attempt in &scores.attempts {
        explain(attempt, &folder)?;
    }
    score_table::print(&scores, args.json)?;
    Ok(Status::done_if(scores.is_complete()))
}

async fn plan_one_attempt(args: &mut args::Args) -> Result<Plan> {
    let flags = &mut args.config;
    ensure!(
        flags.agent.is_none()
            && flags.agent_option.is_empty()
            && args.resume.is_none()
            && !args.dry_run
            && !args.cluster.is_given(),
        "you are the agent, on this machine, so leave out --agent, --agent-option, --resume, \
         --dry-run and --cluster"
    );
    flags.agent = Some(AGENT.into());
    flags.agent_option = vec![("commands".into(), terminal::command()?)];
    if flags.tasks.level.is_empty() {
        flags.tasks.level.push(Level::Hard);
    }
    args.name.get_or_insert_with(|| "shell".into());
    let plan = plan::from_flags(args).await?;
    ensure!(
        plan.work().len() == 1,
        "a shell is one attempt, so name one capsule and one level"
    );
    Ok(plan)
}

/// A terminal that closes ends the attempt in good order too.
fn on_interrupt_or_hangup() -> Result<CancellationToken> {
    let (token, mut hangup) = (on_interrupt()?, signal(SignalKind::hangup())?);
    let cancel = token.clone();
    tokio::spawn(async move {
        hangup.recv().await;
        cancel.cancel();
    });
    Ok(token)
}

/// Makes the attempt, with the terminal's socket in its container.
async fn attend(
    run: Run,
    scratch: &Workspace,
    keep_workspaces: bool,
    cancel: &CancellationToken,
) -> Result<()> {
    let sockets = scratch.sockets()?;
    let listener = proctor_sandbox::listen(&sockets, TERMINAL_SOCKET)?;
    let agent = Agent::new(Plugin::load(AGENT, World::Agent).await?)?;
    let conditions = run.manifest().config.conditions.clone();
    let mut executor = LocalExecutor::new(conditions, agent, run.folder().blobs())?;
    executor.keep_workspaces = keep_workspaces;
    executor.mount(sockets, TERMINAL)?;
    let ended = CancellationToken::new();
    let sessions = async {
        // A try that meets a fault is made again, with a new session.
        while let Some(accepted) = ended.run_until_cancelled(terminal::accept(&listener)).await {
            let served = terminal::serve(accepted).await;
            served.inspect_err(|_| cancel.cancel())?;
        }
        anyhow::Ok(())
    };
    let attempt = async {
        let _ending = ended.clone().drop_guard();
        run.execute(Arc::new(executor), 1, Arc::new(Quiet), cancel)
            .await
    };
    let (served, attempted) = tokio::join!(sessions, attempt);
    attempted.and(served.context("cannot use the terminal"))
}

/// Shows what an agent would have been told after its command, such as the proxy's refusals.
fn explain(attempt: &AttemptResult, folder: &RunFolder) -> Result<()> {
    for line in Reader::open(&folder.transcript(&attempt.id))? {
        if let Event::Reply {
            result: Ok(Reply::Output(output)),
            ..
        } = line?.event
            && !output.stderr.is_empty()
        {
            output::say(text::printable(output.stderr.trim_end()));
        }
    }
    if let Some(detail) = &attempt.detail {
        output::say(text::printable(&format!("{}: {detail}", attempt.ending)));
    }
    Ok(())
}

/// A progress bar would draw over the shell.
struct Quiet;

impl Observer for Quiet {
    fn started(&self, _: &AttemptId) {}
    fn ended(&self, _: &AttemptResult) {}
}
