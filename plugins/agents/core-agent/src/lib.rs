//! The paper's CORE-Agent: the general tool loop, plus hints for each level, and no finishing without a valid report.

mod hints;

use proctor_sdk::tool_loop::ToolLoop;
use proctor_sdk::{Agent, Assignment, Result, report};

struct CoreAgent;
proctor_sdk::export_agent!(CoreAgent);

impl Agent for CoreAgent {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&["max_turns"])?;
        let tool_loop = ToolLoop::standard(&assignment)?;
        // The hints and the report are CORE-Bench's, and a task with no questions is not.
        if assignment.questions.is_empty() {
            return tool_loop.run();
        }
        tool_loop
            .instruct(&hints::for_level(&assignment.level))
            .finish_only_if(|| report::check(&assignment.questions))
            .run()
    }
}
