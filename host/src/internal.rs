//! The child processes that work on hostile bytes. Each confines itself before it looks at them.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use proctor_core::confinement;
use proctor_model::picture;
use proctor_wasm::runtime;

#[derive(clap::Subcommand)]
pub enum Command {
    Pages,
    Compile,
    Picture { page: u32, region: String },
    Wasm { code: PathBuf },
}

pub fn run(command: Command) -> ExitCode {
    match dispatch(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command) -> Result<()> {
    confinement::close_inherited_files()?;
    match command {
        Command::Pages => picture::serve_page_count(),
        Command::Compile => runtime::serve_compiler(),
        Command::Picture { page, region } => picture::serve(page, &region),
        Command::Wasm { code } => runtime::serve(&code),
    }
}
