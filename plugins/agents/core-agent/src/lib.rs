//! The paper's CORE-Agent: the general tool loop, plus hints for each level, and no finishing without a valid report.

mod hints;

use proctor_sdk::tool_loop::ToolLoop;
use proctor_sdk::{Agent, Assignment, Result, report};

struct CoreAgent;
proctor_sdk::export_agent!(CoreAgent);

impl Agent for CoreAgent {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&["max_turns"])?;
        ToolLoop::standard(&assignment)?
            .instruct(&hints::for_level(&assignment.level))
            .finish_only_if(|| report::check(&assignment.questions))
            .run()
    }
}
