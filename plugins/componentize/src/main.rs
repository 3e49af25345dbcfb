//! `componentize MODULE COMPONENT`

use std::error::Error;
use std::{env, fs};

use wit_component::ComponentEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, component] = &env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: componentize MODULE COMPONENT".into());
    };
    let mut encoder = ComponentEncoder::default();
    let bytes = encoder
        .validate(true)
        .module(&fs::read(module)?)?
        .encode()?;
    Ok(fs::write(component, bytes)?)
}
