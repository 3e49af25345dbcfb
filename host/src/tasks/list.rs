//! `proctor tasks list` lists a set's capsules, and shows no answer.

use anyhow::{Result, bail};
use proctor_core::digest::Digest;
use proctor_core::task::{Level, QuestionKind, Task};
use proctor_core::text;
use proctor_report::format::counted;
use proctor_run::NeededImages;
use proctor_tasks::{Selection, TaskSet};
use serde::Serialize;

use super::images::{self, ImageArgs};
use crate::output;
use crate::status::Status;
use crate::task_args::TaskArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Print the capsules, with their questions, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sets: Sets,
    #[command(flatten)]
    images: ImageArgs,
}

#[derive(clap::Args)]
pub struct Sets {
    /// One or more task sets, each as for --tasks
    #[arg(value_name = "SET", conflicts_with = "tasks")]
    names: Vec<String>,
    #[command(flatten)]
    flags: TaskArgs,
}

impl Sets {
    /// Opens each set, with what is selected of it. A capsule that is named need be in only one.
    pub async fn open(&self) -> Result<Vec<(TaskSet, Selection)>> {
        let selection = self.flags.select(Selection::default());
        if self.names.is_empty() {
            return Ok(vec![(self.flags.open(None).await?, selection)]);
        }
        let (mut sets, mut flags) = (Vec::new(), self.flags.clone());
        let mut unfound = selection.capsules.clone();
        for name in &self.names {
            flags.tasks = Some(name.clone());
            let (set, mut own) = (flags.open(None).await?, selection.clone());
            own.capsules.retain(|id| set.get(id).is_ok());
            unfound.retain(|id| !own.capsules.contains(id));
            if own.capsules.is_empty() == selection.capsules.is_empty() {
                sets.push((set, own));
            }
        }
        if let Some(id) = unfound.first() {
            let names = self.names.join(" or ");
            bail!(
                "there is no capsule {id:?} in {names}; without --capsule, `proctor tasks list` shows them all"
            );
        }
        Ok(sets)
    }
}

/// This lists the selected capsules, with their questions and no answer.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json {
    /// These are the totals.
    summary: Summary,
    /// These capsules were selected.
    capsules: Vec<Row>,
    #[serde(flatten)]
    needed: NeededImages,
    /// These tasks cannot run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Skipped {
    /// This is the task's name.
    capsule: String,
    /// This says why it cannot run.
    reason: String,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Row {
    /// This is the capsule's id.
    capsule: String,
    /// This names its task set.
    set: String,
    /// This is the capsule's title.
    title: String,
    /// This is its field of research.
    field: String,
    /// This is its programming language.
    language: String,
    /// It makes a task at each of these levels.
    levels: Vec<Level>,
    /// It asks these questions.
    questions: Vec<Question>,
    /// It needs a GPU, as far as is known without fetching the capsule.
    gpu: bool,
    /// Its folder is on this machine.
    present: bool,
    /// This describes its archive, if Proctor fetched it or knows the published one.
    sha256: Option<Digest>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Question {
    /// This is the question, as the task file has it.
    text: String,
    /// This says whether the answer is in a figure.
    kind: QuestionKind,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Summary {
    /// This counts the capsules.
    capsules: usize,
    /// This counts the tasks, one for each capsule at each level.
    tasks: usize,
    /// Each question counts once, at however many levels it is asked.
    questions: usize,
    /// This many are written questions.
    written: usize,
    /// This many are vision questions.
    vision: usize,
}

pub async fn run(args: Args) -> Result<Status> {
    let sets = args.sets.open().await?;
    let (mut rows, mut skipped) = (Vec::new(), Vec::new());
    for (set, selection) in &sets {
        let tasks = selection.tasks(set)?;
        skipped.extend_from_slice(selection.skipped(set));
        let by_capsule = tasks.chunk_by(|one, next| one.capsule.id == next.capsule.id);
        rows.extend(by_capsule.map(|tasks| Row::new(set, tasks)));
    }
    let sum = |count: fn(&Row) -> usize| rows.iter().map(count).sum();
    let summary = Summary {
        capsules: rows.len(),
        tasks: sum(|row| row.levels.len()),
        questions: sum(|row| row.questions.len()),
        written: sum(|row| row.count(QuestionKind::Written)),
        vision: sum(|row| row.count(QuestionKind::Vision)),
    };
    let needed = args.images.needed_by(&sets).await?;
    if args.json {
        let skip = |(capsule, reason)| Skipped { capsule, reason };
        output::print_json(&Json {
            summary,
            capsules: rows,
            needed,
            skipped: skipped.into_iter().map(skip).collect(),
        })?;
    } else {
        print_table(&rows, &needed, &summary)?;
        for (name, reason) in skipped {
            output::print(text::printable(&format!("Skipped {name}: {reason}.")))?;
        }
    }
    Ok(Status::Done)
}

impl Row {
    /// `tasks` are those of one capsule.
    fn new(set: &TaskSet, tasks: &[Task]) -> Self {
        let capsule = &tasks[0].capsule;
        let folder = set.pristine(capsule);
        let question = |text: &String| Question {
            text: text.clone(),
            kind: QuestionKind::of(text),
        };
        Self {
            capsule: capsule.id.clone(),
            set: set.source.clone(),
            title: capsule.title.clone(),
            field: capsule.field.clone(),
            language: capsule.language.clone(),
            levels: tasks.iter().map(|task| task.level).collect(),
            questions: capsule.questions.iter().map(question).collect(),
            gpu: capsule.needs_gpu(&folder),
            present: folder.is_dir(),
            sha256: set.archive_digest(capsule),
        }
    }

    fn count(&self, kind: QuestionKind) -> usize {
        self.questions
            .iter()
            .filter(|question| question.kind == kind)
            .count()
    }
}

fn print_table(rows: &[Row], needed: &NeededImages, summary: &Summary) -> Result<()> {
    let mut table = output::table(&[
        "Capsule", "Field", "Language", "Written", "Vision", "GPU", "Present", "Title",
    ]);
    let yes = |truth| if truth { "yes" } else { "no" }.to_owned();
    for row in rows {
        table.add_row([
            row.capsule.clone(),
            text::one_line(&row.field, 20),
            text::one_line(&row.language, 12),
            row.count(QuestionKind::Written).to_string(),
            row.count(QuestionKind::Vision).to_string(),
            yes(row.gpu),
            yes(row.present),
            text::one_line(&row.title, 50),
        ]);
    }
    output::print(format_args!("{}\n", table.trim_fmt()))?;
    images::show(needed)?;
    output::print(format_args!(
        "\n{}, {}, {} ({} written, {} vision)",
        counted(summary.capsules, "capsule"),
        counted(summary.tasks, "task"),
        counted(summary.questions, "question"),
        summary.written,
        summary.vision
    ))
}
