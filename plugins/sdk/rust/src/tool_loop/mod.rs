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
//! It copes with malformed and parallel calls, long output, a full context, a model that
//! goes round in circles, and a budget near its end.

mod history;
mod progress;
#[cfg(test)]
mod tests;
mod tools;

use history::{History, clip};
use progress::{Allowance, BUDGET_LOW, Repeats};
pub use tools::Arguments;

use crate::model::{self, Message, Reply, Request, Tool, ToolCall};
use crate::task::{self, Budget};
use crate::{Assignment, Error, Result, json};

const FINISH: &str = "finish";
const DEFAULT_MAX_TURNS: u32 = 200;
const MAX_CALLS_A_TURN: usize = 32;
/// Replies in a row with no tool call, after which the model is taken to have stopped.
const MAX_IDLE_TURNS: u32 = 3;
/// Turns that are taken back, one after another, when the provider refuses the conversation.
const MAX_RETRACTIONS: u32 = 2;

const INSTRUCTIONS: &str = "You work alone on the task below, in a Linux container, and nobody will answer a question. \
    Act only by calling tools. Before each call, say in a sentence what you have learnt and what you will do next. \
    Time and money are limited, so make every call count. When the task is done, call `finish`.";
const WRAP_UP: &str = "Write /workspace/report.json now, with your best answer to every question, and then call `finish`.";

type Handler<'a> = Box<dyn FnMut(&Arguments) -> Result<String> + 'a>;

pub struct ToolLoop<'a> {
    instructions: String,
    task: String,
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
        let mut idle_turns = 0;
        let reason = loop {
            if !allowance.take_turn() {
                break "no turns are left".into();
            }
            let was_warned = allowance.has_warned();
            if let Some(warning) = allowance.warning() {
                host.log(warning);
                history.push(Message::user(format!("{warning} {WRAP_UP}")));
            }
            let mut reply = ask(host, &mut history);
            if !was_warned && matches!(reply, Err(Error::Exhausted(_))) {
                allowance.mark_warned();
                reply = ask_for_report(host, &mut history).unwrap_or(reply);
            }
            let reply = match reply {
                Ok(reply) => reply,
                Err(Error::Exhausted(budget)) => break budget,
                Err(error) => return Err(format!("the model cannot be used: {error}").into()),
            };
            allowance.note(&reply);
            let calls = reply.tool_calls.clone();
            // Some providers refuse a conversation that holds an empty turn.
            if !calls.is_empty() || !reply.text.trim().is_empty() {
                history.push(reply.into());
            }
            idle_turns = if calls.is_empty() { idle_turns + 1 } else { 0 };
            if idle_turns == MAX_IDLE_TURNS {
                break "the model no longer calls tools".into();
            } else if calls.is_empty() {
                history.push(Message::user(self.nudge()));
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

    fn nudge(&mut self) -> String {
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
fn ask_for_report(host: &mut impl Host, history: &mut History) -> Option<Result<Reply, Error>> {
    let remark = format!(
        "{BUDGET_LOW} If you have written the report, only call `finish`. If not: {WRAP_UP}"
    );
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
    let mut retractions = 0;
    loop {
        match host.chat(history.request()) {
            Err(Error::ContextFull(_)) if history.halve() => {
                host.log("The model's context was full, so the conversation was shortened.");
            }
            Err(Error::Invalid(why)) if retractions < MAX_RETRACTIONS && history.retract(&why) => {
                host.log("The conversation was refused, so its last turn was taken back.");
                retractions += 1;
            }
            other => return other,
        }
    }
}
