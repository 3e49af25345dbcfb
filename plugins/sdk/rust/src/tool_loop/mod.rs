//! A model that calls tools until it says that it has finished.
//!
//! ```no_run
//! # use proctor_sdk::{Assignment, Result, report, tool_loop::ToolLoop};
//! # fn run(assignment: Assignment) -> Result {
//! ToolLoop::standard(&assignment)?
//!     .instruct("Read the README first.")
//!     .finish_only_if(|| report::check(&assignment.questions))
//!     .run()
//! # }
//! ```
//!
//! It copes with malformed and parallel calls, long output, a full context, a provider that
//! refuses a request, a model that goes round in circles, and a budget near its end.

mod history;
mod progress;
mod recovery;
#[cfg(test)]
mod tests;
mod tools;

use history::{History, clip};
use progress::{Allowance, BUDGET_LOW, Idleness, Repeats};
use recovery::Remedy;
pub use tools::Arguments;

use crate::model::{self, Message, Reply, Request, Tool, ToolCall};
use crate::task::{self, Budget};
use crate::{Assignment, Error, Result, Value, json};

const FINISH: &str = "finish";
const DEFAULT_MAX_TURNS: u32 = 200;
const MAX_CALLS_A_TURN: usize = 32;
/// The host has retried each request that fails, which is slow, so few remedies are tried on one.
const MAX_FAILURES_A_TURN: usize = 4;

const INSTRUCTIONS: &str = "You work alone on the task below, in a Linux container, and nobody will answer a question. \
    Act only by calling tools. Before each call, say in a sentence what you have learnt and what you will do next. \
    Time and money are limited, so make every call count. When the task is done, call `finish`.";
const WRAP_UP: &str = "Write /workspace/report.json now, with your best answer to every question, and then call `finish`.";
/// This is for a task with no questions, which has no report.
const WRAP_UP_WORK: &str = "Leave your work in its best state now, and then call `finish`.";
const GARBLED: &str = "Your tool call could not be parsed. Make it again, with a listed tool and with arguments in valid JSON.";

type Handler<'a> = Box<dyn FnMut(&Arguments) -> Result<String> + 'a>;

pub struct ToolLoop<'a> {
    instructions: String,
    task: String,
    wrap_up: &'static str,
    tools: Vec<(Tool, Handler<'a>)>,
    may_finish: Box<dyn FnMut() -> Result<(), String> + 'a>,
    context_tokens: Option<u64>,
    max_turns: u32,
}

/// What the loop itself needs of the host.
trait Host {
    fn chat(&mut self, request: &Request) -> Result<Reply, Error>;
    fn remaining(&mut self) -> Budget;
    fn log(&mut self, message: &str);
}

struct Proctor;

impl Host for Proctor {
    fn chat(&mut self, request: &Request) -> Result<Reply, Error> {
        model::chat(request)
    }

    fn remaining(&mut self) -> Budget {
        task::remaining()
    }

    fn log(&mut self, message: &str) {
        task::log(message);
    }
}

impl<'a> ToolLoop<'a> {
    /// A loop whose only tool is `finish`. It takes the `max_turns` option.
    pub fn new(assignment: &Assignment) -> Result<Self> {
        Ok(Self {
            instructions: INSTRUCTIONS.into(),
            task: assignment.prompt.clone(),
            wrap_up: match assignment.questions.is_empty() {
                true => WRAP_UP_WORK,
                false => WRAP_UP,
            },
            tools: Vec::new(),
            may_finish: Box::new(|| Ok(())),
            context_tokens: assignment.details["context_tokens"].as_u64(),
            max_turns: assignment
                .options
                .parse("max_turns")?
                .unwrap_or(DEFAULT_MAX_TURNS),
        })
    }

    /// A loop with tools for the shell, Python, files and figures.
    pub fn standard(assignment: &Assignment) -> Result<Self> {
        Ok(tools::add_standard(Self::new(assignment)?))
    }

    /// Adds a paragraph to the system prompt.
    pub fn instruct(mut self, paragraph: &str) -> Self {
        self.instructions = format!("{}\n\n{paragraph}", self.instructions);
        self
    }

    /// Adds a tool, or replaces the one of that name. The model is shown the handler's text or its error.
    pub fn tool(
        mut self,
        tool: Tool,
        handler: impl FnMut(&Arguments) -> Result<String> + 'a,
    ) -> Self {
        self.tools.retain(|(other, _)| other.name != tool.name);
        self.tools.push((tool, Box::new(handler)));
        self
    }

    /// While this fails, `finish` is refused, and the model is told why.
    pub fn finish_only_if(mut self, check: impl FnMut() -> Result<(), String> + 'a) -> Self {
        self.may_finish = Box::new(check);
        self
    }

    /// A spent budget and a model that gives up are logged, and are not errors. A model that cannot be used is one.
    pub fn run(self) -> Result {
        self.run_on(&mut Proctor)
    }

    fn run_on(mut self, host: &mut impl Host) -> Result {
        let mut history = History::new(self.opening(), self.context_tokens);
        let mut allowance = Allowance::new(host.remaining(), self.max_turns);
        let mut repeats = Repeats::default();
        let mut idleness = Idleness::default();
        let reason = loop {
            if !allowance.take_turn() {
                break "no turns are left".into();
            }
            let was_warned = allowance.has_warned();
            if let Some(warning) = allowance.warning() {
                host.log(warning);
                history.remark(&format!("{warning} {}", self.wrap_up));
            }
            let mut reply = ask(host, &mut history);
            if !was_warned && matches!(reply, Err(Error::Exhausted(_))) {
                allowance.mark_warned();
                reply = ask_for_report(host, &mut history, self.wrap_up).unwrap_or(reply);
            }
            let reply = match reply {
                Ok(reply) => reply,
                Err(Error::Exhausted(budget)) => break budget,
                Err(error) => return Err(format!("the model cannot be used: {error}").into()),
            };
            allowance.note(&reply);
            let (calls, stop) = (reply.tool_calls.clone(), stop_reason(&reply));
            // The limit was a guess at what the server wanted, and a refusal would bring it back.
            if stop == "length" {
                history.lift_reply_limit();
            }
            // Some providers refuse a conversation that holds an empty turn.
            if !calls.is_empty() || !reply.text.trim().is_empty() {
                history.push(reply.into());
            }
            let is_garbled = stop == "malformed-tool-call";
            if idleness.has_stopped(calls.is_empty(), is_garbled) {
                break "the model no longer calls tools".into();
            } else if calls.is_empty() {
                history.remark(&self.nudge(is_garbled));
            }

            let before = host.remaining();
            let Some(outcomes) = self.perform(&calls, &allowance) else {
                return Ok(());
            };
            let after = host.remaining();
            let waited = before.seconds.saturating_sub(after.seconds);
            allowance.update(after);
            let room = history.room_for_result(calls.len());
            for (call, outcome) in calls.iter().zip(outcomes) {
                let (Ok(text) | Err(text)) = &outcome;
                let text = clip(text, room) + repeats.remark(call, text, waited);
                history.push(Message::tool(
                    call,
                    if outcome.is_ok() { Ok(text) } else { Err(text) },
                ));
            }
            if repeats.is_stuck() {
                allowance.cut_short();
            }
        };
        host.log(&format!("Stopping: {reason}"));
        Ok(())
    }

    fn opening(&self) -> Request {
        let summary = json!({"type": "object", "properties": {"summary": {"type": "string", "description": "What you did, in a sentence."}}});
        let mut tools: Vec<_> = self.tools.iter().map(|(tool, _)| tool.clone()).collect();
        tools.push(Tool::new(
            FINISH,
            "End the task. Nothing can be changed afterwards.",
            &summary,
        ));
        Request::new([
            Message::system(&self.instructions),
            Message::user(&self.task),
        ])
        .with_tools(tools)
    }

    fn nudge(&mut self, is_garbled: bool) -> String {
        if is_garbled {
            return GARBLED.into();
        }
        match (self.may_finish)() {
            Ok(()) => {
                "You called no tool. Call one to go on, or `finish` if the task is done.".into()
            }
            Err(problem) => format!("You called no tool, and the task is not done. {problem}"),
        }
    }

    /// The outcome of each call, or None once the model has finished.
    fn perform(
        &mut self,
        calls: &[ToolCall],
        allowance: &Allowance,
    ) -> Option<Vec<Result<String, String>>> {
        let outcomes: Vec<_> = (calls.iter().enumerate())
            .map(|(index, call)| match &*call.name {
                FINISH => None,
                _ if index < MAX_CALLS_A_TURN => Some(self.call(call, allowance)),
                _ => Some(Err(format!(
                    "Not run: make at most {MAX_CALLS_A_TURN} calls at once."
                ))),
            })
            .collect();
        // `finish` is weighed last wherever it stands, since a call beside it may write the report.
        let mut refusal = || {
            (self.may_finish)()
                .err()
                .map(|problem| Err(format!("You cannot finish yet. {problem}")))
        };
        outcomes
            .into_iter()
            .map(|outcome| outcome.or_else(&mut refusal))
            .collect()
    }

    fn call(&mut self, call: &ToolCall, allowance: &Allowance) -> Result<String, String> {
        let Some((tool, handler)) = self
            .tools
            .iter_mut()
            .find(|(tool, _)| tool.name == call.name)
        else {
            let names: Vec<_> = self
                .tools
                .iter()
                .map(|(tool, _)| &*tool.name)
                .chain([FINISH])
                .collect();
            return Err(format!(
                "There is no tool `{}`. The tools are: {}.",
                call.name,
                names.join(", ")
            ));
        };
        let values = call.parse_arguments().map_err(|problem| {
            format!(
                "{problem} Call it again with this schema: {}",
                tool.parameters
            )
        })?;
        let arguments = Arguments {
            values,
            reserved_seconds: allowance.reserved_seconds(),
        };
        handler(&arguments).map_err(|error| error.to_string())
    }
}

/// For a budget that ran out unforeseen: shortens the conversation until one more call fits, if one can.
fn ask_for_report(
    host: &mut impl Host,
    history: &mut History,
    wrap_up: &str,
) -> Option<Result<Reply, Error>> {
    let remark = format!("{BUDGET_LOW} If the task is done, only call `finish`. If not: {wrap_up}");
    while history.halve() {
        host.log("The budget cannot pay for the whole conversation, so it was shortened.");
        history.end_with(&remark);
        match ask(host, history) {
            Err(Error::Exhausted(_)) => {}
            other => return Some(other),
        }
    }
    None
}

/// Gets the next reply, changing the history where that is what stands in the way.
fn ask(host: &mut impl Host, history: &mut History) -> Result<Reply, Error> {
    if history.make_room() {
        host.log("Shortened the conversation to fit the model's context.");
    }
    loop {
        match host.chat(&history.request()) {
            Err(Error::ContextFull(_)) if history.halve() => {
                host.log("The model's context was full, so the conversation was shortened.");
            }
            // A context that is still full may be counting the longest possible reply.
            Err(refusal @ (Error::Invalid(_) | Error::Failed(_) | Error::ContextFull(_))) => {
                return recover(host, history, refusal);
            }
            outcome => return outcome,
        }
    }
}

/// Tries each remedy until one gets a reply. If none does, the history stays as it was.
fn recover(host: &mut impl Host, history: &mut History, refusal: Error) -> Result<Reply, Error> {
    let (reason, mut failures) = (refusal.to_string(), 0);
    // Only a request that was found invalid may fare better a second time.
    let skipped = usize::from(!matches!(refusal, Error::Invalid(_)));
    for remedy in &Remedy::IN_ORDER[skipped..] {
        let Some(trial) = remedy.apply(history, &reason) else {
            continue;
        };
        match host.chat(&trial.request()) {
            Ok(reply) => {
                let remedy = remedy.describe();
                host.log(&format!("Got past a refusal by {remedy}."));
                *history = trial;
                return Ok(reply);
            }
            Err(Error::Invalid(_) | Error::ContextFull(_)) => {}
            Err(Error::Failed(_)) if failures < MAX_FAILURES_A_TURN => failures += 1,
            Err(error) => return Err(error),
        }
    }
    Err(refusal)
}

fn stop_reason(reply: &Reply) -> Value {
    let details: Value = reply.details.parse().unwrap_or_default();
    details["stop"].clone()
}
