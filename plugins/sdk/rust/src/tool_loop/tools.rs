//! The standard tools.

use std::fmt::Write;

use super::ToolLoop;
use crate::files::Kind;
use crate::model::Tool;
use crate::{Result, Value, files, json, shell, task, vision};

const READ_BYTES: u32 = 12_000;
const PAGED_FORMATS: [&str; 4] = [".pdf", ".ps", ".tif", ".tiff"];
const PATHS: &str = "Relative to the folder that the shell starts in, wherever it is now.";
const REGION: &str = "Optional. The part to see at full resolution: left, top, right and bottom, as fractions from 0 to 1. The top right quarter is [0.5, 0, 1, 0.5].";

/// What the model passed to a tool. The errors are written for the model.
pub struct Arguments {
    pub(super) values: Value,
    pub(super) reserved_seconds: u64,
}

impl Arguments {
    /// Null if it is missing.
    pub fn get(&self, name: &str) -> &Value {
        &self.values[name]
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        Ok(self
            .get(name)
            .as_str()
            .ok_or_else(|| format!("The argument `{name}` is required, as a string."))?)
    }

    /// A list of strings. Models often pass a lone one bare.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        let value = self.get(name);
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts = items
            .iter()
            .map(Value::as_str)
            .collect::<Option<Vec<_>>>()
            .filter(|texts| !texts.is_empty());
        Ok(texts
            .ok_or_else(|| format!("The argument `{name}` is required, as a list of strings."))?)
    }

    /// An optional whole number. Models often quote one, or give it a fraction.
    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let number = match self.get(name) {
            Value::Null => return Ok(None),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        match number {
            Some(number) if number >= 0.0 => Ok(Some(number.ceil() as u64)),
            _ => Err(format!("The argument `{name}` must be a whole number, zero or more.").into()),
        }
    }
}

pub fn add_standard(tool_loop: ToolLoop<'_>) -> ToolLoop<'_> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let number = |description: &str| json!({"type": "integer", "description": description});
    let timeout =
        number("Kill it after this long. By default it may take nearly all the time that is left.");
    let tool = |name, description, required: &[&str], properties: Value| {
        Tool::new(
            name,
            description,
            &json!({"type": "object", "properties": properties, "required": required}),
        )
    };
    let shell = tool(
        "shell",
        "Run a bash command, with no input. The folder and variables carry over to the next. The middle of long output is left out.",
        &["command"],
        json!({"command": text("The command."), "timeout_seconds": timeout}),
    );
    let python = tool(
        "python",
        "Run Python code in the shell's current folder, and see what it prints. Nothing carries over to the next call.",
        &["code"],
        json!({"code": text("The program."), "timeout_seconds": timeout}),
    );
    let read = tool(
        "read_file",
        "Read a text file, a part at a time.",
        &["path"],
        json!({"path": text(PATHS), "offset": number("The byte to start at.")}),
    );
    let write = tool(
        "write_file",
        "Create or replace a file.",
        &["path", "content"],
        json!({"path": text(PATHS), "content": text("The whole text.")}),
    );
    let list = tool(
        "list_folder",
        "List a folder, with each file's size.",
        &["path"],
        json!({"path": text(PATHS)}),
    );
    let look = tool(
        "query_vision_language_model",
        "Ask a vision model about figures: PNG, JPEG, TIFF, SVG, EPS, a page of a PDF and the like. It sees only these and your prompt. A large figure is scaled down, so give a region to read small print or one panel.",
        &["prompt", "image_paths"],
        json!({
            "prompt": text("The question."),
            "image_paths": {"type": "array", "items": {"type": "string"}, "description": PATHS},
            "page": number("For a PDF, PostScript or TIFF, the page, counted from 1."),
            "region": {"type": "array", "items": {"type": "number"}, "description": REGION},
        }),
    );
    tool_loop
        .tool(shell, |arguments| {
            run(arguments.text("command")?, arguments)
        })
        .tool(python, run_python)
        .tool(read, read_file)
        .tool(write, write_file)
        .tool(list, list_folder)
        .tool(look, query_vision)
}

fn run(command: &str, arguments: &Arguments) -> Result<String> {
    let asked = arguments.number("timeout_seconds")?;
    let seconds = timeout(asked, task::remaining().seconds, arguments.reserved_seconds);
    Ok(describe(&shell::exec_within(command, seconds)?, seconds))
}

/// Keeps the reserve free. Once into it, a command may have half of what is left.
fn timeout(asked: Option<u64>, left: u64, reserved: u64) -> u32 {
    let most = left.saturating_sub(reserved).max(left / 2).max(1);
    let seconds = asked
        .filter(|&seconds| seconds > 0)
        .map_or(most, |seconds| seconds.min(most));
    seconds.try_into().unwrap_or(u32::MAX)
}

fn describe(output: &shell::Output, seconds: u32) -> String {
    let mut text = match output.exit_code {
        Some(code) => format!("Exit status {code}."),
        None => format!("Killed after {seconds} seconds."),
    };
    if output.omitted_bytes > 0 {
        text += &format!(" {} bytes of output were left out.", output.omitted_bytes);
    }
    for (name, printed) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        if !printed.trim().is_empty() {
            // A progress bar redraws its line after each carriage return, and only its last state is worth tokens.
            let lines = printed
                .lines()
                .filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next());
            text += &format!("\n{name}:\n{}", lines.collect::<Vec<_>>().join("\n"));
        }
    }
    text
}

fn run_python(arguments: &Arguments) -> Result<String> {
    let code = shell::quote(arguments.text("code")?);
    run(
        &format!("\"$(command -v python || echo python3)\" -c {code}"),
        arguments,
    )
}

fn read_file(arguments: &Arguments) -> Result<String> {
    let offset = arguments.number("offset")?.unwrap_or(0);
    let bytes = files::read_at(arguments.text("path")?, offset, READ_BYTES)?;
    if bytes.contains(&0) || bytes.starts_with(b"%PDF") {
        return Err("This is not a text file. Use the vision tool for a picture, and the shell for anything else.".into());
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(match bytes.len() as u32 {
        0 => "[End of the file.]".into(),
        READ_BYTES => format!(
            "{text}\n[The file goes on at offset {}.]",
            offset.saturating_add(READ_BYTES.into())
        ),
        _ => text.into(),
    })
}

fn write_file(arguments: &Arguments) -> Result<String> {
    // Asked for a JSON file, models often pass the object itself.
    let content = match arguments.get("content") {
        json @ (Value::Object(_) | Value::Array(_)) => format!("{json:#}\n"),
        _ => arguments.text("content")?.into(),
    };
    let path = arguments.text("path")?;
    files::write(path, &content)?;
    Ok(format!("Wrote {} bytes to {path}.", content.len()))
}

fn list_folder(arguments: &Arguments) -> Result<String> {
    let mut listing = String::new();
    for entry in files::entries(arguments.text("path").unwrap_or("."))? {
        match entry.kind {
            Kind::File => writeln!(listing, "{} ({} bytes)", entry.name, entry.size),
            Kind::Directory => writeln!(listing, "{}/", entry.name),
            Kind::Symlink => writeln!(listing, "{} (link)", entry.name),
            Kind::Other => writeln!(listing, "{} (special)", entry.name),
        }?;
    }
    Ok(if listing.is_empty() {
        "The folder is empty.".into()
    } else {
        listing
    })
}

fn query_vision(arguments: &Arguments) -> Result<String> {
    let prompt = arguments.text("prompt")?;
    let page = arguments
        .number("page")?
        .map(|page| page.clamp(1, u32::MAX.into()) as u32);
    let region = region(arguments.get("region"))?;
    let load = |path: &str| {
        let name = path.to_ascii_lowercase();
        let page = page.filter(|_| PAGED_FORMATS.iter().any(|end| name.ends_with(end)));
        let figure = match region {
            Some(region) => vision::load_region(path, page, region.into()),
            None => vision::load(path, page),
        };
        figure.map_err(|error| format!("{path}: {error}"))
    };
    let figures = arguments
        .texts("image_paths")?
        .into_iter()
        .map(load)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(vision::ask(prompt, &figures)?)
}

/// Models often quote the list, or fill an optional argument with nothing or with zeroes.
fn region(value: &Value) -> Result<Option<[f64; 4]>> {
    let edges: Option<Vec<f64>> = match value {
        Value::String(text) if text.trim().is_empty() => Some(Vec::new()),
        Value::String(text) => serde_json::from_str(text).ok(),
        Value::Null => Some(Vec::new()),
        list => serde_json::from_value(list.clone()).ok(),
    };
    match edges.as_deref() {
        Some([] | [0.0, 0.0, 0.0, 0.0]) => Ok(None),
        Some(&[left, top, right, bottom]) => Ok(Some([left, top, right, bottom])),
        _ => Err(format!("The argument `region` must be a list of four numbers. {REGION}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_leaves_time_for_the_report() {
        assert_eq!(timeout(None, 1000, 100), 900);
        assert_eq!(timeout(Some(0), 1000, 100), 900);
        assert_eq!(timeout(Some(5000), 1000, 100), 900);
        assert_eq!(timeout(Some(5), 1000, 100), 5);
        assert_eq!(timeout(None, 80, 100), 40);
        assert_eq!(timeout(None, 0, 100), 1);
    }

    #[test]
    fn output_shows_its_ending_and_only_the_last_state_of_a_progress_bar() {
        let output = shell::Output {
            exit_code: None,
            stdout: "1%\r50%\r\nnext\n".into(),
            stderr: "\n".into(),
            omitted_bytes: 7,
        };
        assert_eq!(
            describe(&output, 9),
            "Killed after 9 seconds. 7 bytes of output were left out.\nstdout:\n50%\nnext"
        );
    }

    #[test]
    fn a_region_is_taken_as_models_write_it() {
        for quarter in [json!([0.5, 0, 1, 0.5]), json!("[0.5, 0, 1, 0.5]")] {
            assert_eq!(region(&quarter).unwrap(), Some([0.5, 0.0, 1.0, 0.5]));
        }
        for nothing in [json!(null), json!([]), json!(""), json!([0, 0, 0, 0])] {
            assert_eq!(region(&nothing).unwrap(), None);
        }
        assert!(region(&json!([0.5, 1])).is_err() && region(&json!("top")).is_err());
    }

    #[test]
    fn arguments_are_taken_as_models_write_them() {
        let values = json!({"quoted": "30", "fraction": 0.5, "negative": -1, "one": "a", "many": ["a", "b"], "none": []});
        let arguments = Arguments {
            values,
            reserved_seconds: 0,
        };
        let numbers = ["quoted", "fraction", "absent"].map(|name| arguments.number(name).unwrap());
        assert_eq!(numbers, [Some(30), Some(1), None]);
        assert_eq!(arguments.texts("one").unwrap(), ["a"]);
        assert_eq!(arguments.texts("many").unwrap(), ["a", "b"]);
        assert!(arguments.number("negative").is_err() && arguments.number("one").is_err());
        assert!(arguments.texts("none").is_err() && arguments.text("fraction").is_err());
    }
}
