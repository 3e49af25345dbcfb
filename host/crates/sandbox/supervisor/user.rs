//! This runs a command as a user of the image.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

/// `user` is `NAME[:GROUP]`, each a name or a number.
pub fn switch(command: &mut Command, user: &str) -> io::Result<()> {
    let (name, group) = user.split_once(':').unwrap_or((user, ""));
    let account = find("/etc/passwd", name);
    let column = |index| account.as_ref()?.get(index).map(String::as_str);
    let number = |text: &str| {
        let unknown = |_| io::Error::other(format!("the image has no user or group {text}"));
        text.parse::<u32>().map_err(unknown)
    };
    command.uid(number(column(2).unwrap_or(name))?);
    command.gid(match (group, find("/etc/group", group)) {
        ("", _) => number(column(3).unwrap_or("0"))?,
        (_, Some(row)) => number(&row[2])?,
        (_, None) => number(group)?,
    });
    command.env("HOME", column(5).unwrap_or("/"));
    Ok(())
}

/// This finds the row of a table such as `/etc/passwd` with this name or number.
pub fn find(table: &str, key: &str) -> Option<Vec<String>> {
    let text = fs::read_to_string(table).ok()?;
    let mut rows = (text.lines()).map(|line| line.split(':').map(String::from).collect::<Vec<_>>());
    rows.find(|row| row.len() > 2 && (row[0] == key || row[2] == key))
}
