//! An attempt in Harbor's Agent Trajectory Interchange Format.

use std::collections::{BTreeMap, HashSet};
use std::mem::take;

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use proctor_core::task::Task;
use proctor_core::transcript::chat::{Message, Tool, ToolResult, Turn, Usage};
use proctor_core::transcript::{Blobs, Call, Origin, Reply};
use proctor_run::AttemptResult;
use serde_json::{Value, json};

use crate::record::{RunRecord, model};
use crate::steps::{self, Description, Exchange, Figure, Part, Step, StepKind, SubAgent};

const SCHEMA_VERSION: &str = "ATIF-v1.7";

pub struct Trajectory {
    pub json: Value,
    /// These are the files that the trajectory refers to, which belong beside it.
    pub figures: HashSet<Figure>,
}

/// Without `with_figures`, each figure is only named, and the JSON stands alone.
pub fn trajectory(
    record: &RunRecord,
    task: &Task,
    attempt: &AttemptResult,
    with_figures: bool,
) -> Result<Trajectory> {
    let (outline, steps) = steps::read(&record.folder.transcript(&attempt.id));
    outline.damage.map_or(Ok(()), Err)?;
    let prompt = outline
        .start
        .as_ref()
        .map(|start| start.assignment.prompt.clone());
    let mut writer = Writer {
        blobs: record.folder.blobs(),
        began: outline.start.map(|start| start.time),
        figures: with_figures.then(HashSet::new),
        steps: Vec::new(),
        tools: Vec::new(),
        acting: None,
    };
    writer.push(
        0,
        "user",
        json!({"message": prompt.unwrap_or_else(|| task.prompt())}),
    );
    let mut by_agent = StepsByAgent::new();
    for step in &steps {
        let agent = step.sub_agent.as_ref().map(|agent| agent.number);
        by_agent.entry(agent).or_default().push(step);
    }
    let sub_agents = writer.write(None, &by_agent);

    let (manifest, usage) = (&record.manifest, attempt.usage);
    let conditions = &manifest.config.conditions;
    let (agent, digest) = (&conditions.agent, conditions.agent.digest.to_string());
    let json = json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": format!("{}-{}", manifest.created.format("%Y%m%dT%H%M%S%.3fZ"), attempt.id),
        "agent": present(json!({
            "name": agent.name,
            "version": conditions.agent_version().unwrap_or(&digest),
            "model_name": model(&record.manifest),
            "tool_definitions": (!writer.tools.is_empty()).then_some(&writer.tools),
        })),
        "steps": writer.steps,
        "subagent_trajectories": sub_agents,
        "final_metrics": present(json!({
            "total_prompt_tokens": prompt_tokens(usage),
            "total_completion_tokens": usage.output.saturating_add(usage.reasoning),
            "total_cached_tokens": usage.cached,
            "total_cost_usd": attempt.cost_usd,
            "total_steps": writer.steps.len(),
        })),
        "extra": {
            "run": manifest.name,
            "grader": record.scores.summary.grader_in_words(),
            "network": record.manifest.network(),
            "result": attempt,
        },
    });
    let figures = writer.figures.unwrap_or_default();
    let json = present(json);
    Ok(Trajectory { json, figures })
}

/// The main agent has no number.
type StepsByAgent<'a> = BTreeMap<Option<usize>, Vec<&'a Step>>;

struct Writer {
    blobs: Blobs,
    began: Option<DateTime<Utc>>,
    figures: Option<HashSet<Figure>>,
    steps: Vec<Value>,
    tools: Vec<Value>,
    /// This is the place of the last model turn, while its tool calls are being carried out.
    acting: Option<usize>,
}

impl Writer {
    /// Writes one agent's steps, and returns the trajectories of the sub-agents that it started.
    fn write(&mut self, agent: Option<usize>, all: &StepsByAgent<'_>) -> Option<Vec<Value>> {
        let own = all.get(&agent).into_iter().flatten();
        own.for_each(|step| self.add(step));
        let others = all.values().filter_map(|steps| steps[0].sub_agent.as_ref());
        let children = others.filter(|other| {
            let mut upwards = other.lineage.iter().rev();
            upwards.nth(1).map(|(_, parent)| *parent) == agent
        });
        let embedded = Vec::from_iter(children.map(|child| self.embed(child, all)));
        (!embedded.is_empty()).then_some(embedded)
    }

    fn embed(&mut self, agent: &SubAgent, all: &StepsByAgent<'_>) -> Value {
        let id = format!("sub-agent-{}", agent.number);
        self.refer(&agent.call_id, &id);
        let parents = (take(&mut self.steps), take(&mut self.tools));
        self.acting = None;
        let sub_agents = self.write(Some(agent.number), all);
        let tools = (!self.tools.is_empty()).then_some(&self.tools);
        let trajectory = json!({
            "schema_version": SCHEMA_VERSION,
            "trajectory_id": id,
            "agent": present(json!({"name": id, "version": "", "tool_definitions": tools})),
            "steps": self.steps,
            "subagent_trajectories": sub_agents,
        });
        (self.steps, self.tools) = parents;
        present(trajectory)
    }

    /// The result of the call that started a sub-agent names its trajectory.
    fn refer(&mut self, call_id: &str, trajectory_id: &str) {
        let Some(step) = self.steps.iter_mut().find(|step| makes(step, call_id)) else {
            return;
        };
        let reference = json!([{"trajectory_id": trajectory_id}]);
        let results = &mut step["observation"]["results"];
        let mut known = results.as_array_mut().into_iter().flatten();
        match known.find(|result| result["source_call_id"] == call_id) {
            Some(result) => result["subagent_trajectory_ref"] = reference,
            None => {
                let result =
                    json!({"source_call_id": call_id, "subagent_trajectory_ref": reference});
                append(results, result);
            }
        }
    }

    fn push(&mut self, ms: u64, source: &str, fields: Value) {
        let later = TimeDelta::try_milliseconds(i64::from(u32::try_from(ms).unwrap_or(u32::MAX)));
        let time = self
            .began
            .zip(later)
            .and_then(|(began, later)| began.checked_add_signed(later));
        let mut step = json!({
            "step_id": self.steps.len() + 1,
            "timestamp": time.map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true)),
            "source": source,
        });
        if let (Some(step), Value::Object(fields)) = (step.as_object_mut(), fields) {
            step.extend(fields);
        }
        self.steps.push(present(step));
    }

    fn add(&mut self, step: &Step) {
        match &step.kind {
            StepKind::Call(exchange) if matches!(exchange.call, Call::Chat(_)) => {
                self.chat(step.ms, exchange)
            }
            StepKind::Call(exchange) if !matches!(exchange.call, Call::Log { .. }) => {
                self.host_call(step, exchange)
            }
            _ => {
                let Description { kind, subject, .. } = Description::of(step, &self.blobs);
                let source = if kind == "notice" { "system" } else { "agent" };
                let times = (step.times > 1).then_some(step.times);
                let extra = present(json!({"kind": kind, "times": times}));
                let fields = json!({"message": subject, "llm_call_count": 0, "extra": extra});
                self.push(step.ms, source, fields);
            }
        }
    }

    fn chat(&mut self, ms: u64, exchange: &Exchange) {
        if !exchange.tools.is_empty() {
            self.tools = exchange.tools.iter().map(definition).collect();
        }
        for message in &exchange.messages {
            self.message(ms, message);
        }
        self.acting = None;
        match &exchange.result {
            Some(Ok(Reply::Turn(turn))) => {
                let details: Value = serde_json::from_str(&turn.details).unwrap_or_default();
                let mut fields = said(turn);
                fields["reasoning_content"] = details["reasoning"].as_str().into();
                fields["model_name"] = details["model"].as_str().into();
                self.turn(ms, turn, metered(fields, exchange));
                for result in &exchange.tool_results {
                    self.observe(ms, result);
                }
                // A program carries out its own tool calls, so the host's next call is no part of one.
                self.acting
                    .take_if(|_| exchange.origin == Origin::Container);
            }
            other => {
                let error = other.as_ref().and_then(|result| result.as_ref().err());
                let cause = error.map_or("no reply".to_owned(), ToString::to_string);
                let fields = json!({"message": "", "extra": {"error": cause}});
                self.push(ms, "agent", metered(fields, exchange));
            }
        }
    }

    fn turn(&mut self, ms: u64, turn: &Turn, fields: Value) {
        self.acting = (!turn.tool_calls.is_empty()).then_some(self.steps.len());
        self.push(ms, "agent", fields);
    }

    fn message(&mut self, ms: u64, message: &Message) {
        match message {
            Message::System { text } => self.push(ms, "system", json!({"message": text})),
            // The task is the first step already.
            Message::User { text, figures }
                if figures.is_empty()
                    && self
                        .steps
                        .first()
                        .is_some_and(|task| task["message"] == **text) => {}
            Message::User { text, figures } => {
                let message = self.content(text, self.find(figures));
                self.push(ms, "user", json!({"message": message}));
            }
            Message::Assistant(turn) => {
                let mut fields = said(turn);
                fields["llm_call_count"] = 0.into();
                self.turn(ms, turn, fields);
            }
            Message::Tool(result) => self.observe(ms, result),
        }
    }

    /// A result belongs to the step that made the call. One that answers no call stands alone.
    fn observe(&mut self, ms: u64, result: &ToolResult) {
        let mut observed =
            json!({"content": self.content(&result.content, self.find(&result.figures))});
        if result.is_error {
            observed["extra"] = json!({"is_error": true});
        }
        let made_it = |step: &&mut Value| makes(step, &result.call_id);
        match self
            .acting
            .map(|place| &mut self.steps[place])
            .filter(made_it)
        {
            Some(step) => {
                observed["source_call_id"] = result.call_id.as_str().into();
                append(&mut step["observation"]["results"], observed);
            }
            None => self.push(
                ms,
                "system",
                json!({"message": "", "observation": {"results": [observed]}}),
            ),
        }
    }

    /// The work behind a model's tool call goes with that call, so that it is not told twice.
    fn host_call(&mut self, step: &Step, exchange: &Exchange) {
        let description = Description::of(step, &self.blobs);
        let (mut texts, mut figures) = (Vec::new(), Vec::new());
        for part in description.received {
            match part {
                Part::Text(_, text) | Part::Remark(text) => texts.push(text),
                Part::Figure(figure) => figures.push(figure),
            }
        }
        let mut arguments = json!(exchange.call);
        let name = arguments
            .as_object_mut()
            .and_then(|all| all.shift_remove("kind"));
        let id = format!("step-{}", step.number);
        let mut result =
            json!({"source_call_id": id, "content": self.content(&texts.join("\n"), figures)});
        match &exchange.result {
            Some(Ok(Reply::Output(output))) => {
                result["extra"] = json!({"exit_code": output.exit_code})
            }
            Some(Ok(_)) => {}
            _ => result["extra"] = json!({"is_error": true}),
        }
        let call =
            json!({"tool_call_id": id, "function_name": name, "arguments": present(arguments)});
        match self.acting {
            // A call that was paid for is a step of its own, so that the steps add up to the cost.
            Some(place) if exchange.spend.is_none() => append(
                &mut self.steps[place]["extra"]["host_calls"],
                json!({"call": call, "result": result}),
            ),
            _ => {
                let shown = match &exchange.call {
                    Call::Ask { figures, .. } => self.find(figures),
                    _ => Vec::new(),
                };
                let message = self.content("", shown);
                let fields = json!({"message": message, "tool_calls": [call], "observation": {"results": [result]}});
                self.push(step.ms, "agent", metered(fields, exchange));
            }
        }
    }

    fn find(&self, figures: &[String]) -> Vec<Figure> {
        let digests = figures.iter().filter_map(|name| name.parse().ok());
        digests
            .filter_map(|digest| Figure::find(&self.blobs, digest))
            .collect()
    }

    fn content(&mut self, text: &str, figures: Vec<Figure>) -> Value {
        if figures.is_empty() {
            return text.into();
        }
        let words = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
        let pictures = figures.into_iter().map(|figure| match &mut self.figures {
            Some(used) => {
                used.insert(figure);
                let source = json!({"media_type": figure.media_type(), "path": figure.file_name()});
                json!({"type": "image", "source": source})
            }
            None => json!({"type": "text", "text": format!("[{}]", figure.file_name())}),
        });
        words.into_iter().chain(pictures).collect()
    }
}

fn makes(step: &Value, call_id: &str) -> bool {
    let mut calls = step["tool_calls"].as_array().into_iter().flatten();
    calls.any(|call| call["tool_call_id"] == call_id)
}

fn said(turn: &Turn) -> Value {
    let calls = turn.tool_calls.iter().map(|call| {
        let mut written =
            json!({"tool_call_id": call.id, "function_name": call.name, "arguments": {}});
        match serde_json::from_str(&call.arguments) {
            Ok(object @ Value::Object(_)) => written["arguments"] = object,
            _ => written["extra"] = json!({"malformed_arguments": call.arguments}),
        }
        written
    });
    let calls = (!turn.tool_calls.is_empty()).then(|| Value::from_iter(calls));
    json!({"message": turn.text, "tool_calls": calls})
}

fn metered(mut fields: Value, exchange: &Exchange) -> Value {
    match exchange.spend {
        Some(spend) => {
            fields["llm_call_count"] = spend.model_calls.max(1).into();
            fields["metrics"] = present(json!({
                "prompt_tokens": prompt_tokens(spend.usage),
                "completion_tokens": spend.usage.output.saturating_add(spend.usage.reasoning),
                "cached_tokens": spend.usage.cached,
                "cost_usd": spend.cost_usd,
            }));
        }
        None if fields["reasoning_content"].is_null() => fields["llm_call_count"] = 0.into(),
        None => {}
    }
    fields
}

fn prompt_tokens(usage: Usage) -> u64 {
    (usage.input.saturating_add(usage.cached)).saturating_add(usage.cache_write)
}

fn definition(tool: &Tool) -> Value {
    let parameters: Value = serde_json::from_str(&tool.parameters).unwrap_or_default();
    json!({
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    })
}

fn append(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

/// Returns an object without its nulls.
fn present(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
