//! Whether a capsule is fit for the benchmark, as far as a program can tell.

use std::path::Path;

use anyhow::Result;
use proctor_core::task::Level;
use proctor_core::text;
use proctor_tasks::mention::Answer;
use proctor_tasks::{FIELDS, LANGUAGES};
use serde::Serialize;
use serde_json::{Value, json};

use super::files;
use super::graders::Graders;
use super::history;
use super::leaks::{self, Kind, Secret};
use super::reading::{self, Output, Reader};
use super::rerun::{Runner, Subject};
use super::text_file::TextFile;
use crate::limits::{CAPSULE_BYTES, CAPSULE_TIME, INTERVAL_SHARE};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Unchecked,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Status,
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

/// With no runner, the capsule is not run.
pub async fn check(
    subject: &Subject,
    graders: &Graders,
    runner: Option<&Runner>,
) -> Result<Vec<Finding>> {
    let capsule = &subject.capsule;
    let among = |name: &String, known: &[&str]| {
        (!known.contains(&name.as_str()))
            .then(|| format!("{name} is not one of {}", known.join(", ")))
    };
    let mut findings = vec![
        Finding::of("field", among(&capsule.field, &FIELDS)),
        Finding::of("language", among(&capsule.language, &LANGUAGES)),
        Finding::of("variance", subject.questions().filter_map(variance)),
        Finding::of(
            "guessing",
            subject
                .questions()
                .all(is_guessable)
                .then(|| "every answer is yes or no, 0 or 1, or named in its question".to_owned()),
        ),
        grading(subject, graders).await?,
    ];
    if subject.pristine.is_dir() {
        findings.extend(contents(subject)?);
        findings.push(leaked(subject)?);
        match runner {
            Some(runner) => findings.extend(reproduction(subject, graders, runner).await?),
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

fn is_guessable((question, references): (&str, &[Value])) -> bool {
    match Answer::of(&references[0]) {
        None => true,
        Some(Answer::Number(number)) if [0.0, 1.0].contains(&number.value) => true,
        Some(Answer::Text(text)) if ["yes", "no", "true", "false"].contains(&text.as_str()) => true,
        Some(answer) => answer.find(&question.to_ascii_lowercase()).is_some(),
    }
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

/// Looks for answers that an agent could find without running anything, at a level that withholds
/// the results.
fn leaked(subject: &Subject) -> Result<Finding> {
    let root = &subject.pristine;
    let secrets: Vec<_> = subject
        .questions()
        .map(|(text, references)| Secret::new(text, references))
        .collect();
    let (mut found, mut unseen, mut documents) = (Vec::new(), Vec::new(), Vec::new());
    let mut search = |place: &str, text: &str, kind| {
        let mut stated = leaks::in_text(text, kind, &secrets);
        stated.sort_by_key(|(_, secret)| &secret.question);
        stated.dedup_by_key(|(_, secret)| &secret.question);
        found.extend(stated.iter().map(|(line, secret)| {
            format!("line {} of {place} answers {:?}", line + 1, secret.question)
        }));
    };
    search("task_prompt", &subject.capsule.task_prompt, Kind::Prose);
    search(
        "the questions",
        &subject.capsule.questions.join("\n"),
        Kind::Source,
    );
    for name in files::list(root)?
        .iter()
        .filter(|name| !Level::Medium.withholds(name))
    {
        match TextFile::read(&root.join(name))? {
            Some(TextFile { content, .. }) => {
                search(&name.to_string_lossy(), &content, Kind::of(name, &content));
                if files::has_extension(name, &["ipynb"])
                    && let Some(prose) = leaks::notebook_prose(&content)
                {
                    search(
                        &format!("the outputs and prose of {}", name.display()),
                        &prose,
                        Kind::Prose,
                    );
                }
            }
            None if (files::is_log(name)
                || files::has_extension(name, &["pdf", "docx", "rdata", "zip", "gz"]))
                && !name.starts_with("data") =>
            {
                documents.push(name.display().to_string());
            }
            None => {}
        }
    }
    if !documents.is_empty() {
        unseen.push(format!(
            "these were not searched: {}",
            text::clip(&documents.join(", "), 200)
        ));
    }
    for (copy, original) in leaks::copied_figures(root, &root.join("results"))? {
        found.push(format!(
            "{} is a copy of results/{}",
            copy.display(),
            original.display()
        ));
    }
    for repository in files::named(root, &[".git"])? {
        let name = repository.strip_prefix(root)?;
        if repository.is_dir() && !Level::Medium.withholds(name) {
            let name = name.display();
            match history::answered(&repository, &secrets) {
                Ok(questions) => found.extend(
                    questions
                        .iter()
                        .map(|question| format!("the history in {name} answers {question:?}")),
                ),
                Err(error) => unseen.push(format!("{name} was not searched: {error:#}")),
            }
        }
    }
    Ok(Finding::of("leaks", found).but_for(unseen))
}

async fn reproduction(
    subject: &Subject,
    graders: &Graders,
    runner: &Runner,
) -> Result<[Finding; 2]> {
    let run = match runner.rerun(subject, &subject.pristine).await? {
        Ok(run) => run,
        Err(reason) => {
            return Ok([
                Finding::of("reproduction", Some(reason)),
                Finding::unchecked("time", "the capsule did not finish"),
            ]);
        }
    };
    let shipped = Output::read(&subject.pristine.join("results"))?;
    let (mut complaints, mut unseen) = (Vec::new(), Vec::new());
    for (question, references) in subject.questions() {
        let reader = Reader::locate(question, references, &run.output, &[&shipped, &run.output]);
        match reader.map(|reader| reader.read(&run.output)) {
            Some(Ok(answer)) if graders.both_accept(question, references, &answer).await? => {}
            Some(Ok(answer)) => complaints.push(format!(
                "a new run answers {answer} to {question:?}, which fails"
            )),
            Some(Err(_)) | None => unseen.push(format!(
                "it runs, but no text of its output surely answers {question:?}"
            )),
        }
    }
    let slow = format!(
        "it took {} minutes, and may take 45",
        run.time.as_secs() / 60
    );
    Ok([
        Finding::of("reproduction", complaints).but_for(unseen),
        Finding::of("time", (run.time > CAPSULE_TIME).then_some(slow)),
    ])
}
