//! The instructions that an agent gets.

use super::{Level, Task};

impl Task {
    /// Returns what the authors ran. The easy level goes without it, since it runs nothing.
    pub fn task_prompt(&self) -> Option<&str> {
        (self.level != Level::Easy).then(|| self.capsule.task_prompt.trim())
    }

    pub fn prompt(&self) -> String {
        if self.capsule.environment.is_some() {
            return self.capsule.task_prompt.clone();
        }
        let id = &self.capsule.id;
        let work = match self.level {
            Level::Easy => format!(
                "Its code has already been run. Answer the questions below from the files in \
                 {id}/results, and do not run the code."
            ),
            Level::Medium => format!(
                "Reproduce its results by following {id}/REPRODUCING.md, which runs the code in \
                 Docker. Then answer the questions below from the output."
            ),
            Level::Hard => "Reproduce its results: read its README, install what the code needs, \
                            and run it. Then answer the questions below from the output."
                .to_owned(),
        };
        let what_to_run = self.task_prompt();
        let what_to_run =
            what_to_run.map_or(String::new(), |text| format!("What to run: {text}\n\n"));
        let questions = serde_json::to_string_pretty(&self.capsule.questions).expect("strings");
        format!(
            "The folder /workspace/{id} holds the code and data of a scientific paper. {work}\n\n\
             {what_to_run}\
             Questions, as a JSON list. One that starts with \"fig \" is about a figure.\n\
             {questions}\n\n\
             Write your answers to /workspace/report.json, as one JSON object. Its keys are the \
             questions, exactly as they are written here, and its values are the answers.\n"
        )
    }
}
