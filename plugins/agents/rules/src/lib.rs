//! The baseline with no model: it runs the code as the capsule says, and matches questions against the text output.

mod dependencies;
mod plan;

use heuristics::{printed, reproducing};
use proctor_sdk::{Agent, Assignment, Result, files, task};

const MAX_FILES: usize = 5000;
const MAX_README_BYTES: usize = 1 << 20;
const MAX_INSTALLS: usize = 20;

struct Rules;
proctor_sdk::export_agent!(Rules);

impl Agent for Rules {
    fn run(assignment: Assignment) -> Result {
        assignment.options.allow_only(&[])?;
        let console = match &*assignment.level {
            "easy" => Ok(String::new()),
            "medium" => reproducing::run(&assignment.capsule)
                .map(|output| printed(&output))
                .or_else(|error| {
                    task::log(error);
                    follow_readme(&assignment)
                }),
            _ => follow_readme(&assignment),
        };
        heuristics::write_report(&assignment, console.as_deref().unwrap_or_default())?;
        console.map(drop)
    }
}

/// Runs the capsule's scripts, installing what they turn out to lack. Returns what they printed.
fn follow_readme(assignment: &Assignment) -> Result<String> {
    let code = format!("{}/code", assignment.capsule);
    let found = files::walk(&code, MAX_FILES)?;
    let paths: Vec<_> = found
        .iter()
        .map(|file| &file.name[code.len() + 1..])
        .collect();
    let request = assignment.details["task_prompt"]
        .as_str()
        .unwrap_or_default();
    let commands = plan::commands(request, &readmes(&[&code, &assignment.capsule])?, &paths);
    if commands.is_empty() {
        task::log("Found no script to run.");
    }

    let run = |command: &str| heuristics::run_in(&code, &format!("MPLBACKEND=Agg {command}"));
    let can_install = assignment.details["network"] != "none";
    let mut installer = dependencies::Installer::new(&paths);
    let mut console = String::new();
    for command in commands {
        let mut output = run(&command)?;
        for _ in 0..MAX_INSTALLS {
            let lacking =
                (can_install && !output.succeeded()).then(|| installer.remedy(&printed(&output)));
            let Some(install) = lacking.flatten() else {
                break;
            };
            run(&install)?;
            output = run(&command)?;
        }
        console += &printed(&output);
    }
    Ok(console)
}

fn readmes(folders: &[&str]) -> Result<String> {
    let mut text = String::new();
    for folder in folders {
        for entry in files::entries(folder)? {
            let name = entry.name.to_ascii_lowercase();
            if entry.kind == files::Kind::File
                && name.starts_with("readme")
                && !name.ends_with(".pdf")
            {
                text += &String::from_utf8_lossy(&files::read_up_to(
                    &format!("{folder}/{}", entry.name),
                    MAX_README_BYTES,
                )?);
                text.push('\n');
            }
        }
    }
    Ok(text)
}
