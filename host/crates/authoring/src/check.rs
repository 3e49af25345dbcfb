//! Whether a capsule is fit for the benchmark, as far as a program can tell.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use proctor_core::text;
use proctor_tasks::LANGUAGES;
use proctor_tasks::mention::Answer;
use serde::Serialize;
use serde_json::{Value, json};

use super::files;
use super::graders::Graders;
use super::guessing::{self, Change};
use super::leak_search::Leaks;
use super::reading::{self, Output, Reader};
use super::rerun::{Rerun, Runner};
use super::subject::Subject;
use super::validation::Validation;
use crate::limits::{CAPSULE_BYTES, CAPSULE_TIME, INTERVAL_SHARE, VARIANT_CHECK_RUNS};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Unchecked,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Finding {
    /// This names the check, such as `leaks` or `reproduction`.
    pub check: &'static str,
    /// This is its outcome.
    pub status: Status,
    /// These say what it found, or why it was left unchecked.
    pub details: Vec<String>,
}

impl Finding {
    /// The check passes if there is nothing to complain of.
    fn of(check: &'static str, complaints: impl IntoIterator<Item = String>) -> Self {
        let details: Vec<_> = complaints.into_iter().collect();
        let status = if details.is_empty() {
            Status::Passed
        } else {
            Status::Failed
        };
        Self {
            check,
            status,
            details,
        }
    }

    fn unchecked(check: &'static str, reason: &str) -> Self {
        Self::of(check, None).but_for(vec![reason.to_owned()])
    }

    /// What was not looked at keeps a check from passing.
    fn but_for(mut self, unseen: Vec<String>) -> Self {
        if self.status == Status::Passed && !unseen.is_empty() {
            self.status = Status::Unchecked;
        }
        self.details.extend(unseen);
        self
    }
}

/// With no runner, the capsule is not run. With no count of `runs`, only a variant runs more than once.
pub async fn check(
    subject: &Subject,
    graders: &Graders,
    runner: Option<&Runner>,
    runs: Option<u32>,
) -> Result<Vec<Finding>> {
    let capsule = &subject.capsule;
    let among = |name: &String, known: &[&str]| {
        (!known.contains(&name.as_str()))
            .then(|| format!("{name} is not one of {}", known.join(", ")))
    };
    let mut findings = vec![
        Finding::of("language", among(&capsule.language, &LANGUAGES)),
        Finding::of("variance", subject.questions().filter_map(variance)),
        Finding::of(
            "guessing",
            subject
                .questions()
                .all(|(question, references)| guessing::is_obvious(question, &references[0]))
                .then(|| "every answer is yes or no, 0 or 1, or named in its question".to_owned()),
        ),
        grading(subject, graders).await?,
    ];
    let mut usual_runs = 1;
    if let Some(published) = &subject.published {
        findings.push(soundness(subject, published, graders).await?);
        usual_runs = VARIANT_CHECK_RUNS;
    }
    let runs = runs.unwrap_or(usual_runs);
    if subject.pristine.is_dir() {
        findings.extend(contents(subject)?);
        findings.push(leaked(subject)?);
        match runner {
            Some(runner) => findings.extend(reproduction(subject, graders, runner, runs).await?),
            None => findings.extend(
                ["reproduction", "time"]
                    .map(|check| Finding::unchecked(check, "the capsule was not run")),
            ),
        }
    } else {
        let missing = format!("there is no folder {}", subject.pristine.display());
        findings.push(Finding::of("files", Some(missing)));
    }
    findings.extend([
        Finding::unchecked("paper", "that it belongs to a public paper"),
        Finding::unchecked(
            "labels",
            "that its figures, tables or file names are labelled",
        ),
    ]);
    Ok(findings)
}

fn variance((question, references): (&str, &[Value])) -> Option<String> {
    let problem = match reading::interval(references) {
        _ if references.len() < 3 => {
            "has fewer than three reference runs; use `proctor tasks record`".to_owned()
        }
        Some((mean, reach)) if reach > INTERVAL_SHARE * mean.abs() => {
            format!(
                "accepts anything from {:.3e} to {:.3e}",
                mean - reach,
                mean + reach
            )
        }
        None if references
            .iter()
            .any(|answer| Answer::of(answer) != Answer::of(&references[0])) =>
        {
            "has references that disagree".to_owned()
        }
        _ => return None,
    };
    Some(format!("{question:?} {problem}"))
}

async fn grading(subject: &Subject, graders: &Graders) -> Result<Finding> {
    let mut complaints = Vec::new();
    for (question, references) in subject.questions() {
        if graders
            .either_accepts(question, references, json!({}))
            .await?
        {
            complaints.push(format!("an empty report passes {question:?}"));
        }
        for (run, answer) in (1..).zip(references) {
            if !graders.both_accept(question, references, answer).await? {
                complaints.push(format!("reference run {run} fails {question:?}"));
            }
        }
    }
    Ok(Finding::of("grading", complaints))
}

fn contents(subject: &Subject) -> Result<[Finding; 4]> {
    let names = files::list(&subject.pristine)?;
    let sizes = names
        .iter()
        .map(|name| Ok(subject.pristine.join(name).metadata()?.len()));
    let size = sizes.sum::<Result<u64>>()?;
    let lacks = |is_there: bool, what: &str| (!is_there).then(|| format!("it has no {what}"));
    let is_readme = |name: &Path| {
        files::is_readme(name)
            && name
                .parent()
                .is_some_and(|folder| ["", "code"].map(Path::new).contains(&folder))
    };
    let command = [
        lacks(subject.entry_point().is_some(), "code/run or code/run.sh"),
        lacks(
            subject.pristine.join("REPRODUCING.md").is_file(),
            "REPRODUCING.md, which the medium level follows",
        ),
    ];
    Ok([
        Finding::of(
            "readme",
            lacks(
                names.iter().any(|name| is_readme(name)),
                "README at the top or in code/",
            ),
        ),
        Finding::of("command", command.into_iter().flatten()),
        Finding::of(
            "results",
            lacks(
                names.iter().any(|name| name.starts_with("results")),
                "results, which the easy level reads; use `proctor tasks record`",
            ),
        ),
        Finding::of(
            "size",
            (size > CAPSULE_BYTES).then(|| format!("{} is more than 10 GB", text::size(size))),
        ),
    ])
}

fn leaked(subject: &Subject) -> Result<Finding> {
    let found = Leaks::of(subject, &subject.secrets())?;
    let sure = found.sure.into_iter().map(|leak| leak.description);
    Ok(Finding::of("leaks", sure).but_for(found.unsure))
}

/// A variant must still fail those who recite the published answers, or guess.
async fn soundness(
    subject: &Subject,
    published: &[Vec<Value>],
    graders: &Graders,
) -> Result<Finding> {
    let pairs = subject.questions().zip(published);
    let changes: Vec<_> = pairs
        .filter(|(_, published)| !published.is_empty())
        .map(|((question, references), published)| Change {
            question,
            published,
            references,
        })
        .collect();
    let flaw = guessing::flaw(&subject.capsule, &changes, graders).await?;
    Ok(Finding::of("variant", flaw))
}

async fn reproduction(
    subject: &Subject,
    graders: &Graders,
    runner: &Runner,
    runs: u32,
) -> Result<[Finding; 2]> {
    let shipped = Output::read(&subject.pristine.join("results"))?;
    let (mut readers, mut complaints) = (None, Vec::new());
    let (mut failures, mut longest) = (0, Duration::ZERO);
    let judge = async |run: Rerun| {
        longest = longest.max(run.time);
        let readers = readers.get_or_insert_with(|| locate(subject, &shipped, &run.output));
        let wrong = wrong_answers(subject, readers, &run.output, graders).await?;
        failures += u32::from(!wrong.is_empty());
        complaints.extend(wrong);
        Ok(Ok(()))
    };
    if let Err(reason) = runner
        .rerun_each(subject, &subject.pristine, runs, judge)
        .await?
    {
        return Ok([
            Finding::of("reproduction", Some(reason)),
            Finding::unchecked("time", "the capsule did not finish"),
        ]);
    }
    complaints.sort();
    complaints.dedup();
    let unread = subject.questions().zip(readers.unwrap_or_default());
    let unseen = unread
        .filter(|(_, reader)| reader.is_none())
        .map(|((question, _), _)| {
            format!("it runs, but no text of its output surely answers {question:?}")
        });
    let mut finding = Finding::of("reproduction", complaints).but_for(unseen.collect());
    if runs > 1 && finding.status != Status::Unchecked {
        finding.details.push(match failures {
            0 => format!("all {runs} runs pass, so {}", Validation::of(runs, runs)),
            _ => format!("{failures} of {runs} runs fail"),
        });
    }
    let slow = format!(
        "it took {} minutes, and may take 45",
        longest.as_secs() / 60
    );
    Ok([
        finding,
        Finding::of("time", (longest > CAPSULE_TIME).then_some(slow)),
    ])
}

/// Returns a reader for each question whose answer can be read from the `fresh` output.
fn locate(subject: &Subject, shipped: &Output, fresh: &Output) -> Vec<Option<Reader>> {
    let locate = |(question, references)| {
        let reader = Reader::locate(question, references, fresh, &[shipped, fresh]);
        reader.filter(|reader| reader.read(fresh).is_ok())
    };
    subject.questions().map(locate).collect()
}

async fn wrong_answers(
    subject: &Subject,
    readers: &[Option<Reader>],
    output: &Output,
    graders: &Graders,
) -> Result<Vec<String>> {
    let mut wrong = Vec::new();
    for ((question, references), reader) in subject.questions().zip(readers) {
        match reader.as_ref().map(|reader| reader.read(output)) {
            Some(Ok(answer)) if !graders.both_accept(question, references, &answer).await? => {
                wrong.push(format!(
                    "a new run answers {answer} to {question:?}, which fails"
                ));
            }
            Some(Err(why)) => wrong.push(format!("a new run has no answer to {question:?}: {why}")),
            _ => {}
        }
    }
    Ok(wrong)
}
