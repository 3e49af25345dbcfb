//! This flag puts an image in the place of one that a task names.

use proctor_sandbox::{Substitutes, image_name};

#[derive(Clone, clap::Args)]
pub struct ImageForArgs {
    /// Use LOCAL wherever a task or its Dockerfile names the image NAME; may be repeated
    #[arg(long, value_name = "NAME=LOCAL", value_parser = substitute)]
    pub image_for: Vec<(String, String)>,
}

impl ImageForArgs {
    pub fn substitutes(&self) -> Substitutes {
        self.image_for.iter().cloned().collect()
    }
}

fn substitute(argument: &str) -> Result<(String, String), &'static str> {
    let names = argument.split_once('=');
    let names =
        names.filter(|(name, local)| image_name::is_valid(name) && image_name::is_valid(local));
    let (name, local) = names.ok_or("write it as NAME=LOCAL, with an image's name on each side")?;
    Ok((name.into(), local.into()))
}
