//! The paper's general agent: a model in a tool loop, with no advice about the benchmark.

use proctor_sdk::tool_loop::ToolLoop;
use proctor_sdk::{Agent, Assignment, Result};

struct AutoGpt;
proctor_sdk::export_agent!(AutoGpt);

impl Agent for AutoGpt {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&["max_turns"])?;
        ToolLoop::standard(&assignment)?.run()
    }
}
