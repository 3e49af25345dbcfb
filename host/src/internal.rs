//! What `child::run` starts: work on hostile bytes, from standard input to standard output.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Compile,
    Picture { page: u32 },
}

pub fn run(command: Command) -> ExitCode {
    match convert(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn convert(command: Command) -> Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let output = match command {
        Command::Compile => proctor_wasm::precompile(&input)?,
        Command::Picture { page } => proctor_model::picture::convert_confined(input, page)?,
    };
    let mut stdout = io::stdout();
    stdout.write_all(&output)?;
    Ok(stdout.flush()?)
}
