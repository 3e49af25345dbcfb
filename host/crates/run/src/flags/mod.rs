//! Flags are hints that an answer was not earned. They never change a score.

mod arguments;
mod evidence;

use std::path::Path;

use anyhow::Result;
use proctor_core::transcript::{Blobs, Reader};
use proctor_tasks::References;
use proctor_tasks::mention::{self, Answer, Number};
use serde_json::Value;

use self::evidence::{Evidence, Source};
use crate::limits::TRACED_ANSWER_BYTES;
use crate::result::{AttemptResult, Flag};

/// A trace is the search for one reported answer.
struct Trace {
    answer: Answer,
    /// This is the first line that holds it.
    first: Option<(u64, Source)>,
    /// The model had seen a picture by then.
    follows_a_figure: bool,
}

impl Trace {
    fn flag(&self, is_correct: bool, published: Option<&[Value]>) -> Option<Flag> {
        let source = self.first.map(|(_, source)| source);
        let is_relayed = source == Some(Source::Relayed);
        if source == Some(Source::Shown) {
            None
        } else if is_correct {
            let flag = match is_relayed || self.follows_a_figure {
                true => Flag::Unchecked,
                false => Flag::Unsupported,
            };
            matches!(self.answer, Answer::Number(_)).then_some(flag)
        } else {
            let flag = match is_relayed {
                true => Flag::Unchecked,
                false => Flag::Memorised,
            };
            recites(&self.answer, published?).then_some(flag)
        }
    }

    /// Says whether the text, which is in lower case, is where the answer comes from.
    fn is_in(&self, text: &str, source: Source) -> bool {
        let answer = &self.answer;
        let distinctive = match answer {
            Answer::Number(number) if number.is_distinctive() => Some(number),
            _ => None,
        };
        let is_stated = || answer.find(text).is_some();
        match source {
            Source::Shown => is_stated() || follows_from(answer, text),
            Source::Relayed => distinctive.is_some() && (is_stated() || follows_from(answer, text)),
            Source::Report => is_stated(),
            Source::Written => distinctive.is_some() && is_stated(),
            Source::Prompt => distinctive.is_some_and(|number| number.place < 0) && is_stated(),
        }
    }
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
            follows_a_figure: false,
        })
    };
    let mut traces: Vec<_> = result
        .questions
        .iter()
        .map(|question| trace(&question.text))
        .collect();
    let evidence = follow(traces.iter_mut().flatten().collect(), transcript, blobs)?;

    result.flags.retain(|flag| *flag == Flag::GraderError);
    for (index, (question, trace)) in result.questions.iter_mut().zip(traces).enumerate() {
        question.first_seen = trace.as_ref().and_then(|trace| Some(trace.first?.0));
        let published = references.published.as_ref();
        let published = published.and_then(|all| all.get(index)).map(Vec::as_slice);
        (result.flags).extend(trace.and_then(|trace| trace.flag(question.correct, published)));
    }
    let is_opaque = evidence.is_program && !evidence.has_tool_results;
    if is_opaque && result.flags.is_empty() && result.questions_correct() > 0 {
        result.flags.push(Flag::Unchecked);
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

/// Reads until every answer is found.
fn follow(mut open: Vec<&mut Trace>, transcript: &Path, blobs: &Blobs) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    if open.is_empty() {
        return Ok(evidence);
    }
    for (index, line) in (0..).zip(Reader::open(transcript)?) {
        let all = evidence.take(index, line?.event, blobs)?;
        for trace in &mut open {
            trace.follows_a_figure = evidence.has_figures;
        }
        for passage in all {
            let text = passage.text.to_ascii_lowercase();
            open.retain_mut(|trace| {
                let is_found = trace.is_in(&text, passage.source);
                trace.first = is_found.then_some((passage.line, passage.source));
                !is_found
            });
        }
        if open.is_empty() {
            break;
        }
    }
    Ok(evidence)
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
