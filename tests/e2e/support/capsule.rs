//! The smallest task set: one capsule with one question.

use serde_json::{Value, json};

use super::Desk;

pub const CAPSULE: &str = "capsule-0000100";
pub const QUESTION: &str = "Report the test accuracy.";
/// Found nowhere but in the references and the capsule's `results/output`.
pub const ANSWER: f64 = 0.918273645;

impl Desk {
    /// A desk with `tasks.json` and `capsules/CAPSULE`, which a test may change further.
    pub fn with_capsule() -> Self {
        let desk = Self::new();
        desk.write_tasks(&[desk.add_capsule(CAPSULE)]);
        desk
    }

    /// Makes the capsule's folder, and returns its entry for `write_tasks`.
    pub fn add_capsule(&self, id: &str) -> Value {
        let reproducing = "```shell\ndocker run --platform linux/amd64 --rm --workdir /code \\\n  \
            --volume \"$PWD/data\":/data --volume \"$PWD/code\":/code \\\n  \
            --volume \"$PWD/results\":/results registry.invalid/published/0100:v1 bash run\n```\n";
        for (path, text) in [
            ("REPRODUCING.md", reproducing),
            ("code/README.md", "Run `bash main.sh`.\n"),
            ("code/run", "bash main.sh | tee ../results/output\n"),
            (
                "code/main.sh",
                "echo \"test accuracy: 0.$(rev ../data/digits)\"\n",
            ),
            ("data/digits", "546372819\n"),
            ("environment/Dockerfile", "FROM proctor-sandbox\n"),
            ("results/output", &format!("test accuracy: {ANSWER}\n")),
        ] {
            self.write(&format!("capsules/{id}/{path}"), text);
        }
        json!({
            "field": "Computer Science",
            "language": "Python",
            "capsule_title": "A small capsule",
            "capsule_id": id,
            "task_prompt": "Run main.sh.",
            "image": "proctor-sandbox",
            "results": vec![json!({QUESTION: ANSWER}); 3],
        })
    }

    pub fn write_tasks(&self, entries: &[Value]) {
        self.write("tasks.json", serde_json::to_vec_pretty(entries).unwrap());
    }
}
