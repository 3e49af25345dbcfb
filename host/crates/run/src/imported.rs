//! Result files of the original harness and of HAL become attempts to grade.

mod entry;
mod hal;
mod original;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use proctor_attempt::limits::REPORT_BYTES;
use proctor_attempt::{Outcome, PluginConfig};
use proctor_core::digest::Digest;
use proctor_core::task::{Level, Task};
use proctor_core::{storage, text};
use proctor_tasks::TaskSet;

use self::entry::{Counts, Entry};
use super::{AttemptResult, Config, Manifest, Scores};
use crate::limits::RESULT_FILE_BYTES;

/// These are the attempts in a result file. A capsule that comes again is a repeat.
pub struct Imported {
    /// Each result is ungraded and has its report, unless the file has verdicts instead.
    pub attempts: Vec<(AttemptResult, Option<Vec<u8>>)>,
    /// The file has HAL's verdicts and no answer, so the results are as HAL graded them.
    pub has_only_verdicts: bool,
}

impl Imported {
    /// An entry's level is its own, or else `level`, or else the one in the file's name. With
    /// `level`, those at another are left out.
    pub fn read(path: &Path, tasks: &TaskSet, level: Option<Level>) -> Result<Self> {
        let entries = read_entries(path, tasks)?;
        let assumed = level.or(level_in_name(path)).or(tasks.defaults.level);
        if assumed.is_none() && entries.iter().any(|entry| entry.level.is_none()) {
            tracing::info!(
                "the file does not say its level, so it is shown as hard; --level sets it"
            );
        }
        let imported = Self::of(entries, tasks, assumed.unwrap_or(Level::Hard));
        let mut imported = imported.with_context(|| format!("cannot grade {}", path.display()))?;
        if let Some(level) = level {
            (imported.attempts).retain(|(result, _)| result.id.level == level);
            ensure!(
                !imported.attempts.is_empty(),
                "{} has no result at the level {level}",
                path.display()
            );
        }
        Ok(imported)
    }

    fn of(entries: Vec<Entry>, tasks: &TaskSet, assumed: Level) -> Result<Self> {
        let levels: Result<Vec<_>> = entries.iter().map(own_level).collect();
        let mut entries = Vec::from_iter(entries.into_iter().zip(levels?));
        let ids = entries.iter().map(|(entry, _)| entry.capsule_id.as_str());
        warn_of_unknown(ids.collect(), tasks)?;
        entries.retain(|(entry, _)| tasks.get(&entry.capsule_id).is_ok());

        let has_only_verdicts = entries.iter().all(|(entry, _)| entry.counts.is_some());
        let mut repeats: HashMap<(String, Level), u32> = HashMap::new();
        let mut attempts = Vec::new();
        for (entry, level) in entries {
            let task = task(tasks, &entry.capsule_id, level.unwrap_or(assumed))?;
            let repeat = repeats.entry((entry.capsule_id.clone(), task.level));
            let repeat = *repeat.and_modify(|count| *count += 1).or_insert(1);
            attempts.push(attempt(entry, &task, repeat)?);
        }
        Ok(Self {
            attempts,
            has_only_verdicts,
        })
    }

    /// Sums up the verdicts that the file came with.
    pub fn own_scores(self, tasks: &TaskSet) -> Scores {
        let results = self.attempts.into_iter().map(|(result, _)| result);
        Scores::new(results.collect(), &outsider("HAL"), tasks.digest)
    }
}

impl Manifest {
    /// Describes a run that planned just the tasks of a result file. Its conditions are not known.
    pub fn of_imported(name: String, scores: &Scores, set: &TaskSet) -> Result<Self> {
        let ids = || scores.attempts.iter().map(|attempt| &attempt.id);
        let mut config = Config::new(outsider("unknown"), outsider(&scores.summary.grader), set);
        config.repeats = ids().map(|id| id.repeat).max().unwrap_or(1);
        let firsts = ids().filter(|id| id.repeat == 1);
        let tasks = firsts.map(|id| task(set, &id.capsule, id.level));
        let manifest = Self::new(name, config, tasks.collect::<Result<_>>()?);
        manifest.check().map(|()| manifest)
    }
}

/// Names an agent or a grader whose component Proctor never had.
fn outsider(name: &str) -> PluginConfig {
    PluginConfig {
        name: name.to_owned(),
        digest: Digest::of(""),
        options: Vec::new(),
    }
}

fn task(set: &TaskSet, capsule: &str, level: Level) -> Result<Task> {
    let capsule = set.get(capsule)?.0.clone();
    Ok(Task { capsule, level })
}

/// HAL's result file gives way to the answers beside it, which can be graded.
fn read_entries(path: &Path, tasks: &TaskSet) -> Result<Vec<Entry>> {
    let parse = |path: &Path| {
        let bytes = storage::read(path, RESULT_FILE_BYTES)?;
        parse(&bytes, tasks).with_context(|| format!("bad result file {}", path.display()))
    };
    let entries = parse(path)?;
    let has_verdicts = entries.iter().any(|entry| entry.counts.is_some());
    let Some(submissions) = hal::submissions_beside(path).filter(|_| has_verdicts) else {
        return Ok(entries);
    };
    tracing::info!("the answers are read from {}", submissions.display());
    let mut answered = parse(&submissions)?;
    for entry in &mut answered {
        entry.level.clone_from(&entries[0].level);
    }
    Ok(answered)
}

fn parse(bytes: &[u8], tasks: &TaskSet) -> Result<Vec<Entry>> {
    let json = text::decode(bytes)?;
    let is_capsule = |key: &str| key.starts_with("capsule-") || tasks.get(key).is_ok();
    let entries = hal::parse(&json, is_capsule)?.map_or_else(|| original::parse(&json), Ok)?;
    ensure!(!entries.is_empty(), "it holds no result");
    Ok(entries)
}

/// The original harness names a file for `codeocean_LEVEL`, and HAL for `corebench_LEVEL`.
fn level_in_name(path: &Path) -> Option<Level> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let name = name.replace("corebench_", "codeocean_");
    let mut levels = Level::ALL.into_iter();
    levels.find(|level| name.contains(&format!("codeocean_{level}")))
}

fn own_level(entry: &Entry) -> Result<Option<Level>> {
    let level = entry.level.as_ref().map(|name| {
        let id = &entry.capsule_id;
        Level::from_str(name.trim(), true)
            .map_err(|_| anyhow!("{id} has the level {name:?}; write easy, medium or hard"))
    });
    level.transpose()
}

/// A file with no capsule of the set is refused, since the set is then the wrong one.
fn warn_of_unknown(ids: BTreeSet<&str>, tasks: &TaskSet) -> Result<()> {
    let unknown = Vec::from_iter(ids.iter().filter(|id| tasks.get(id).is_err()));
    if unknown.len() == ids.len() {
        tasks.get(unknown[0])?;
    }
    for id in unknown {
        let (source, id) = (&tasks.source, text::one_line(id, 100));
        tracing::warn!("{source} has no capsule {id:?}, so its result is left out");
    }
    Ok(())
}

fn attempt(entry: Entry, task: &Task, repeat: u32) -> Result<(AttemptResult, Option<Vec<u8>>)> {
    let mut outcome = Outcome::new(entry.ending, entry.detail);
    outcome.spend.cost_usd = None;
    let mut result = AttemptResult::ungraded(task, repeat, outcome);
    if let Some(counts) = entry.counts {
        mark(&mut result, counts)?;
    }
    let mut report = entry.report.filter(|_| !result.is_fault());
    let too_large = report.take_if(|json| json.len() as u64 > REPORT_BYTES);
    if too_large.is_some() {
        let (id, limit) = (&result.id, text::size(REPORT_BYTES));
        tracing::warn!(
            "the report of {id} is larger than the limit of {limit}, so it answers nothing"
        );
    }
    Ok((result, report.map(String::into_bytes)))
}

/// HAL says how many answers of each kind were right but not which, so the first ones are marked.
fn mark(result: &mut AttemptResult, counts: Counts) -> Result<()> {
    for (is_vision, correct, total) in [
        (
            false,
            counts.correct_written_answers,
            counts.total_written_questions,
        ),
        (
            true,
            counts.correct_vision_answers,
            counts.total_vision_questions,
        ),
    ] {
        // HAL takes any question with these letters in it for one about a figure.
        let questions = result.questions.iter_mut();
        let questions = questions.filter(|question| question.text.contains("fig") == is_vision);
        let questions = Vec::from_iter(questions);
        ensure!(
            questions.len() == total,
            "HAL asked other questions of {} than this set has; name the run's own set with --tasks",
            result.id.capsule
        );
        for question in questions.into_iter().take(correct) {
            question.correct = true;
        }
    }
    result.passed = result.questions.iter().all(|question| question.correct);
    Ok(())
}
