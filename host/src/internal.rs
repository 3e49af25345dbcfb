//! The child processes that work on hostile bytes. Each confines itself before it looks at them.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use proctor_core::confinement;
use proctor_model::picture;
use proctor_wasm::runtime;

#[derive(clap::Subcommand)]
pub enum Command {
    Compile,
    Picture { page: u32 },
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
        Command::Compile => filter(|component| runtime::compile_confined(&component)),
        Command::Picture { page } => filter(|file| picture::convert_confined(file, page)),
        Command::Wasm { code } => runtime::serve(&code),
    }
}

/// Turns all of standard input into standard output.
fn filter(convert: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>) -> Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let mut stdout = io::stdout();
    stdout.write_all(&convert(input)?)?;
    Ok(stdout.flush()?)
}
