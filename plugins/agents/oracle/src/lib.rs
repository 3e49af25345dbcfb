//! Runs the command in REPRODUCING.md under the run's real policy, to show which capsules run at a site.

use heuristics::reproducing;
use proctor_sdk::{Agent, Assignment, Result};

struct Oracle;
proctor_sdk::export_agent!(Oracle);

impl Agent for Oracle {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&[])?;
        // A task with no questions has tests, and the host has put its solution in the container.
        if assignment.questions.is_empty() {
            let command = "DEBIAN_FRONTEND=noninteractive /solution/solve.sh";
            let solved = proctor_sdk::shell::exec(command)?.check();
            return Ok(solved.map_err(|how| format!("the solution {how}"))?);
        }
        if assignment.level == "easy" {
            return heuristics::write_report(&assignment, "");
        }
        let output = reproducing::run(&assignment.capsule)?;
        heuristics::write_report(&assignment, &heuristics::printed(&output))?;
        Ok(output
            .check()
            .map_err(|how| format!("the command in REPRODUCING.md {how}"))?)
    }
}
