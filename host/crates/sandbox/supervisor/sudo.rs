//! `sudo` is there for instructions that expect it. The shell is root already, so it grants nothing.
//!
//! It keeps the environment, and with it the proxy's settings.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::user;

pub fn run(arguments: Vec<OsString>) -> io::Result<i32> {
    let mut arguments = VecDeque::from(arguments);
    let (mut name, mut group, mut wants_shell) = (None, None, false);
    let is_option = |argument: &mut OsString| argument.as_encoded_bytes().starts_with(b"-");
    while let Some(option) = arguments.pop_front_if(is_option) {
        let option = option.to_string_lossy();
        let (letters, attached) = match option.strip_prefix("--") {
            Some("") => break,
            Some(long) => {
                let (long, value) = long.split_once('=').unwrap_or((long, ""));
                (short_form(long), value)
            }
            None => {
                let end = option
                    .find(['u', 'g', 'p'])
                    .map_or(option.len(), |at| at + 1);
                (&option[1..end], &option[end..])
            }
        };
        for letter in letters.chars() {
            let mut value = || match attached {
                "" => arguments.pop_front().map(crate::os::to_text),
                _ => Some(attached.to_owned()),
            };
            match letter {
                'u' => name = value(),
                'g' => group = value(),
                'p' => drop(value()),
                'i' | 's' => wants_shell = true,
                'A' | 'E' | 'H' | 'K' | 'P' | 'S' | 'k' | 'l' | 'n' | 'v' => {}
                _ => return Err(io::Error::other(format!("{option} is not supported here"))),
            }
        }
    }

    let mut variables = Vec::new();
    while let Some((name, value)) = (arguments.front()).and_then(|a| a.to_str()?.split_once('=')) {
        variables.push((name.to_owned(), value.to_owned()));
        arguments.pop_front();
    }
    let Some(program) = (arguments.pop_front()).or(wants_shell.then(|| "bash".into())) else {
        return Ok(0);
    };
    let mut command = Command::new(&program);
    if name.is_some() || group.is_some() {
        let (name, group) = (name.unwrap_or("0".into()), group.unwrap_or_default());
        user::switch(
            &mut command,
            &format!("{}:{group}", name.trim_start_matches('#')),
        )?;
    }
    let error = command.args(arguments).envs(variables).exec();
    Err(io::Error::other(match error.kind() {
        ErrorKind::NotFound => format!("{}: command not found", program.display()),
        _ => format!("{}: {error}", program.display()),
    }))
}

fn short_form(long: &str) -> &'static str {
    match long {
        "user" => "u",
        "group" => "g",
        "prompt" => "p",
        "login" | "shell" => "s",
        "preserve-env" | "set-home" | "non-interactive" | "stdin" | "validate" => "E",
        _ => "?",
    }
}
