//! Runs the command in REPRODUCING.md under the run's real policy, to show which capsules run at a site.

use heuristics::reproducing;
use proctor_sdk::{Agent, Assignment, Result};

struct Oracle;
proctor_sdk::export_agent!(Oracle);

impl Agent for Oracle {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&[])?;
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
