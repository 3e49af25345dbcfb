//! An agent for Proctor: a model that has the SDK's standard tools, and one more to answer with.

use proctor_sdk::model::Tool;
use proctor_sdk::tool_loop::{Arguments, ToolLoop};
use proctor_sdk::{Agent, Assignment, Result, files, json, report, task};

struct Reproducer;
proctor_sdk::export_agent!(Reproducer);

impl Agent for Reproducer {
    fn run(assignment: Assignment) -> Result {
        let questions = &assignment.questions;
        let entries = files::entries(&assignment.capsule)?;
        let names: Vec<_> = entries.into_iter().map(|entry| entry.name).collect();
        let listing = format!("{} holds: {}", assignment.capsule, names.join(", "));
        task::log(&listing);

        if assignment.details["model"].is_null() {
            task::log("Without a model I cannot answer: pass --model");
            report::write(questions.iter().map(|question| (question, "unknown")))?;
            return Ok(());
        }

        let submit_tool = Tool::new(
            "submit",
            "Writes the report. Give a bare number, string or list for each question, in order.",
            &json!({
                "type": "object",
                "properties": {"answers": {"type": "array", "items": {}}},
                "required": ["answers"],
            }),
        );
        ToolLoop::standard(&assignment)?
            .instruct("Read before you run. Call submit before finish, and guess if you must.")
            .instruct(&listing)
            .tool(submit_tool, |arguments| submit(questions, arguments))
            .finish_only_if(|| report::check(questions))
            .run()
    }
}

fn submit(questions: &[String], arguments: &Arguments) -> Result<String> {
    match arguments.get("answers").as_array() {
        Some(answers) if answers.len() == questions.len() => {
            report::write(questions.iter().zip(answers.clone()))?;
            Ok("Written.".into())
        }
        _ => Err(format!("Give one answer for each of these: {questions:?}").into()),
    }
}
