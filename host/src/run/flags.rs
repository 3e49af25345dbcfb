//! Hints that an answer was not earned. They never change a score.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{AttemptResult, Flag};
use crate::digest::Digest;
use crate::limits::authoring::TRACED_ANSWER_BYTES;
use crate::mention::Answer;
use crate::task::References;
use crate::text;
use crate::transcript::{Blobs, Call, Content, Event, Reader, Reply};

/// The search for one reported answer.
struct Trace {
    answer: Answer,
    /// The first event that holds it, and whether that is a reply.
    first: Option<(u64, bool)>,
}

/// Sets a graded result's flags, and where each of its answers first appeared, in one pass.
pub fn assess(
    result: &mut AttemptResult,
    references: &References,
    transcript: &Path,
    blobs: &Blobs,
) -> Result<()> {
    let trace = |question: &str| {
        let reported = result
            .report
            .get(question)
            .filter(|answer| answer.to_string().len() <= TRACED_ANSWER_BYTES);
        Answer::of(reported?).map(|answer| Trace {
            answer,
            first: None,
        })
    };
    let mut traces: Vec<_> = result
        .questions
        .iter()
        .map(|question| trace(&question.text))
        .collect();
    follow(traces.iter_mut().flatten().collect(), transcript, blobs)?;

    result
        .flags
        .retain(|flag| !matches!(flag, Flag::Memorised | Flag::Unsupported));
    for (index, (question, trace)) in result.questions.iter_mut().zip(traces).enumerate() {
        question.first_seen = trace.as_ref().and_then(|trace| Some(trace.first?.0));
        let Some(Trace {
            answer,
            first: None | Some((_, false)),
        }) = trace
        else {
            continue;
        };
        let published = references
            .published
            .as_ref()
            .and_then(|published| published.get(index));
        if question.correct && matches!(answer, Answer::Number(_)) {
            result.flags.push(Flag::Unsupported);
        } else if !question.correct && published.is_some_and(|runs| recites(&answer, runs)) {
            result.flags.push(Flag::Memorised);
        }
    }
    result.flags.sort();
    result.flags.dedup();
    Ok(())
}

fn follow(mut open: Vec<&mut Trace>, transcript: &Path, blobs: &Blobs) -> Result<()> {
    if open.is_empty() {
        return Ok(());
    }
    // A file that is read again and again is searched once.
    let mut searched = HashSet::new();
    for (index, line) in (0..).zip(Reader::open(transcript)?) {
        let Some(said) = Said::in_event(line?.event, blobs, &mut searched)? else {
            continue;
        };
        let text = said.text.to_ascii_lowercase();
        // The 5 in `head -n 5` is no claim that the answer is 5.
        let is_claim = |answer: &Answer| {
            said.is_reply
                || said.is_report
                || (matches!(answer, Answer::Number(_)) && answer.is_distinctive())
        };
        open.retain_mut(|trace| {
            if is_claim(&trace.answer) && trace.answer.find(&text).is_some() {
                trace.first = Some((index, said.is_reply));
            }
            trace.first.is_none()
        });
        if open.is_empty() {
            break;
        }
    }
    Ok(())
}

/// What the agent wrote into its workspace, or was shown from it. A model's word is neither.
struct Said {
    text: String,
    is_reply: bool,
    is_report: bool,
}

impl Said {
    fn in_event(
        event: Event,
        blobs: &Blobs,
        searched: &mut HashSet<(Digest, bool)>,
    ) -> Result<Option<Self>> {
        let mut text_of = |content: Content, counts_fully| match content {
            Content::Blob { blob, .. } if !searched.insert((blob, counts_fully)) => {
                Ok(String::new())
            }
            _ => content.bytes(blobs).map(|bytes| text::decode_lossy(&bytes)),
        };
        let names_report = |text: &str| text.contains("report.json");
        let (text, is_reply, is_report) = match event {
            Event::Call { call, .. } => match call {
                Call::Exec { command, .. } => {
                    let is_report = names_report(&command);
                    (command, false, is_report)
                }
                Call::Write { path, contents } => (
                    text_of(contents, names_report(&path))?,
                    false,
                    names_report(&path),
                ),
                Call::Ask { question, .. } => (question, false, false),
                _ => return Ok(None),
            },
            Event::Reply {
                result: Ok(reply), ..
            } => match reply {
                Reply::Output(output) => (output.stdout + "\n" + &output.stderr, true, false),
                Reply::Contents(contents) => (text_of(contents, true)?, true, false),
                Reply::Entries(entries) => (
                    entries.into_iter().map(|entry| entry.name + "\n").collect(),
                    true,
                    false,
                ),
                Reply::Text(text) => (text, true, false),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Self {
            text,
            is_reply,
            is_report,
        }))
    }
}

/// Whether it is a published answer, one of them rounded, or a number between them.
fn recites(answer: &Answer, published: &[Value]) -> bool {
    let mut published = published.iter().filter_map(Answer::of);
    let Answer::Number(given) = answer else {
        return published.any(|run| run == *answer);
    };
    let (mut has_lower, mut has_higher) = (false, false);
    published.any(|run| {
        let Answer::Number(run) = run else {
            return false;
        };
        has_lower |= run.value < given.value;
        has_higher |= run.value > given.value;
        run.equals(given)
            || (given.is_distinctive() && run.rounds_to(given))
            || (has_lower && has_higher)
    })
}
