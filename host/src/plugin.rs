//! `proctor plugin` starts, builds and checks agents and graders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use proctor_authoring::plugin::{Description, Language, build, create};
use proctor_core::{storage, text};
use proctor_wasm::World;
use proctor_wasm::limits::COMPONENT_BYTES;

use super::output;
use super::status::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start an agent or a grader from a template
    New {
        /// The folder to make
        folder: PathBuf,
        #[arg(long, ignore_case = true, default_value = "python")]
        lang: Language,
        /// Start a grader, in Rust or Python
        #[arg(long)]
        grader: bool,
    },
    /// Build a plugin's folder into agent.wasm or grader.wasm, in that folder
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Say what a component is and what it may call, or why it would be refused
    Check { file: PathBuf },
}

pub async fn run(command: Command) -> Result<Status> {
    match command {
        Command::New {
            folder,
            lang,
            grader,
        } => {
            let world = if grader { World::Grader } else { World::Agent };
            create(&folder, lang, world)?;
            let (shown, run) = (word(&folder), run_command(&folder, world));
            output::say(format_args!(
                "Made a {lang} {world} in {shown}. Next:\n  proctor plugin build {shown}\n  {run}"
            ));
        }
        Command::Build { folder } => {
            let component = Bytes::from(build(&folder)?);
            let description = Description::of("the component", component.clone()).await?;
            storage::write_atomically(&component_path(&folder, description.world), &component)?;
            output::print(&description)?;
            let run = run_command(&folder, description.world);
            output::say(format_args!("Built. Next:\n  {run}"));
        }
        Command::Check { file } => {
            let bytes = storage::read(&file, COMPONENT_BYTES)?;
            match Description::of(&file.to_string_lossy(), bytes.into()).await {
                Ok(description) => output::print(text::printable(&description.to_string()))?,
                Err(refusal) => {
                    output::error(&refusal);
                    return Ok(Status::Failed);
                }
            }
        }
    }
    Ok(Status::Done)
}

fn component_path(folder: &Path, world: World) -> PathBuf {
    folder.join(format!("{world}.wasm"))
}

fn run_command(folder: &Path, world: World) -> String {
    let file = word(&component_path(folder, world));
    let model = match world {
        World::Agent => " --model PROVIDER/NAME",
        World::Grader => "",
    };
    format!("proctor run --{world} {file} --level easy{model}")
}

/// Quotes a path as one word of a command.
fn word(path: &Path) -> String {
    let path = path.to_string_lossy();
    text::printable(&shlex::try_quote(&path).unwrap_or_default()).into_owned()
}
