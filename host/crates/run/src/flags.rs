//! Flags are hints that an answer was not earned. They never change a score.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_core::transcript::{Blobs, Call, Content, Event, Reader, Reply};
use proctor_tasks::References;
use proctor_tasks::mention::{self, Answer, Number};
use serde_json::Value;

use super::{AttemptResult, Flag};
use crate::limits::TRACED_ANSWER_BYTES;

/// A trace is the search for one reported answer.
struct Trace {
    answer: Answer,
    /// This is the first event that holds it, and whether that is a reply.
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
        as_graded(reported?).map(|answer| Trace {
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

/// The built-in graders take `"91.8 %"` and `"1,000."` for numbers.
fn as_graded(answer: &Value) -> Option<Answer> {
    let Some(text) = answer.as_str() else {
        return Answer::of(answer);
    };
    let text = text.trim().trim_end_matches('.');
    let bare = mention::without_separators(&text.replace('%', ""));
    let number = bare.trim().parse().ok().and_then(Number::of);
    (number.map(Answer::Number)).or_else(|| Answer::of(&Value::from(text)))
}

/// Says whether honest reading could make this number of a reply that does not state it exactly: by
/// rounding to a whole number, or from a percentage or a number with commas.
fn follows_from(answer: &Answer, reply: &str) -> bool {
    let Answer::Number(given) = answer else {
        return false;
    };
    let reply = mention::without_separators(reply);
    mention::numbers(&reply).any(|found| {
        let gives = |shift: i32| {
            let found = found.shifted(shift);
            found.rounds_to(given)
                || (given.place >= 0 && found.place < 0 && found.value.round() == given.value)
        };
        gives(0)
            || (found.place < 0 && gives(2))
            || (reply[found.span.end..].starts_with('%') && gives(-2))
    })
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
            let is_stated = is_claim(&trace.answer) && trace.answer.find(&text).is_some();
            if is_stated || (said.is_reply && follows_from(&trace.answer, &text)) {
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

/// Finds what the agent wrote into its workspace, or was shown from it. A model's word is neither.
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

/// Says whether it is a published answer, one of them rounded or as a percentage, or a number
/// between them.
fn recites(answer: &Answer, published: &[Value]) -> bool {
    let mut published = published.iter().filter_map(as_graded);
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
            || (given.is_distinctive() && given.scales().iter().any(|given| run.rounds_to(given)))
            || (has_lower && has_higher)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_number_is_one_however_a_grader_lets_it_be_written() {
        for text in ["1,234.5", "%1234.5", " 1234.5 % ", "1234.5."] {
            assert_eq!(
                as_graded(&json!(text)),
                Answer::of(&json!(1234.5)),
                "{text}"
            );
        }
        assert_eq!(as_graded(&json!("1,2")), Some(Answer::Text("1,2".into())));
        for (given, published) in [
            (json!("77.7%"), json!(0.777123)),
            (json!("Blue. "), json!("blue")),
        ] {
            assert!(
                recites(&as_graded(&given).unwrap(), &[published]),
                "{given}"
            );
        }
    }

    #[test]
    fn rounding_what_a_reply_showed_is_honest() {
        for (given, reply, follows) in [
            (96.0, "accuracy 95.996", true),
            (96.0, "accuracy 0.9612", true),
            (0.9, "accuracy 90%", true),
            (1234.6, "n = 1,234.56", true),
            (96.0, "accuracy 95.4", false),
            (100.0, "1 of them", false),
            (0.9, "90 of them", false),
        ] {
            let answer = Answer::of(&json!(given)).unwrap();
            assert_eq!(
                follows_from(&answer, reply),
                follows,
                "{given} from {reply}"
            );
        }
    }
}
