//! `proctor sign` signs a run, and `proctor verify` checks its signature.

use std::path::PathBuf;

use anyhow::Result;
use proctor_run::RunFolder;

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct SignArgs {
    run: PathBuf,
    /// An Ed25519 private key, in PKCS#8 PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Make the key first, with its public half in FILE.pub
    #[arg(long)]
    new_key: bool,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    run: PathBuf,
    /// The signer's Ed25519 public key, in PEM
    #[arg(long, value_name = "FILE")]
    public_key: PathBuf,
}

pub fn sign(args: SignArgs) -> Result<Status> {
    let folder = RunFolder::open(&args.run)?;
    if args.new_key {
        let public = proctor_run::generate_key(&args.key)?;
        tracing::info!("Publish the public key, {}", public.display());
    }
    let files = proctor_run::sign(&folder, &proctor_run::read_signing_key(&args.key)?)?;
    output::print(format_args!("Signed {files} files."))?;
    Ok(Status::Done)
}

pub fn verify(args: VerifyArgs) -> Result<Status> {
    let key = proctor_run::read_public_key(&args.public_key)?;
    match proctor_run::verify(&RunFolder::open(&args.run)?, &key) {
        Ok(files) => {
            output::print(format_args!("All {files} files are as they were signed."))?;
            Ok(Status::Done)
        }
        Err(problem) => {
            output::error(&problem);
            Ok(Status::Failed)
        }
    }
}
