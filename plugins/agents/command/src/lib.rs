//! Runs a command-line agent, brought by `--agent-files`, for all the time that is left.

use proctor_sdk::{Agent, Assignment, Result, shell};

const DEFAULT_COMMAND: &str = "/agent/run";
/// What bash exits with when a command cannot be executed, or is not there.
const NOT_STARTED: [i32; 2] = [126, 127];

struct Command;
proctor_sdk::export_agent!(Command);

impl Agent for Command {
    fn run(Assignment { options, .. }: Assignment) -> Result {
        options.allow_only(&["command"])?;
        let chosen = options.get("command");
        let command = chosen.unwrap_or(DEFAULT_COMMAND);
        let output = shell::exec(command)?;
        let remedy = match output.exit_code {
            // The host knows that the time is up, and says so itself.
            None => return Ok(()),
            Some(code) if chosen.is_none() && NOT_STARTED.contains(&code) => {
                "\nPass --agent-files DIR with an executable `run` in it, or --agent-option command=COMMAND."
            }
            Some(_) => "",
        };
        Ok(output
            .check()
            .map_err(|how| format!("the command {how}{remedy}"))?)
    }
}
