use crate::bindings::agent as world;
use crate::{Options, Result, Value, task};

/// Works on one task, and leaves its answers in `report.json`.
pub trait Agent {
    /// An error ends the attempt as `agent-error`. The report is graded either way.
    fn run(assignment: Assignment) -> Result;
}

/// The agent's task. It holds no answers.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// The instructions, also in the workspace as `task.txt`.
    pub prompt: String,
    /// `easy`, `medium` or `hard` in CORE-Bench.
    pub level: String,
    /// The keys that `report.json` must have, exactly as written.
    pub questions: Vec<String>,
    /// The capsule's folder, relative to the workspace.
    pub capsule: String,
    pub options: Options,
    /// An object that may gain keys: `task_prompt`, `network`, `model`, `vision_model`,
    /// `extra_models`, `context_tokens`.
    pub details: Value,
}

/// Makes an [`Agent`] the component's export.
#[macro_export]
macro_rules! export_agent {
    ($agent:ty) => {
        const _: () = {
            use $crate::bindings::agent as world;

            struct Export;

            impl world::Guest for Export {
                fn run(assignment: world::Assignment) -> ::std::result::Result<(), String> {
                    world::run::<$agent>(assignment)
                }
            }

    world::export_agent_world!(Export with_types_in world);
        };
    };
}

pub fn run<A: Agent>(assignment: world::Assignment) -> Result<(), String> {
    // `wasm32-unknown-unknown` has no stderr, so a panic would be a bare trap.
    std::panic::set_hook(Box::new(|panic| task::log(panic)));
    let assignment = Assignment {
        prompt: assignment.prompt,
        level: assignment.level,
        questions: assignment.questions,
        capsule: assignment.capsule,
        options: Options(assignment.options),
        details: assignment.details.parse().unwrap_or_default(),
    };
    A::run(assignment).map_err(|error| error.to_string())
}
