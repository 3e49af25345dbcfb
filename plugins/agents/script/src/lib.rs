//! Runs its `commands` option as one bash command.

use proctor_sdk::{Agent, Assignment, Result, shell};

struct Script;
proctor_sdk::export_agent!(Script);

impl Agent for Script {
    fn run(Assignment { options, .. }: Assignment) -> Result {
        options.allow_only(&["commands", "timeout"])?;
        let commands = options
            .get("commands")
            .ok_or("nothing to run: pass --agent-option commands=COMMAND, or commands=@FILE")?;
        shell::exec_within(commands, options.parse::<u32>("timeout")?)?;
        Ok(())
    }
}
