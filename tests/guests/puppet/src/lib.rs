//! An agent that does as its `steps` option says: a JSON array of these.
//!
//! | Step | What it does |
//! |---|---|
//! | `{"exec": COMMAND, "timeout": 1}` | `shell.exec`. The timeout is optional. |
//! | `{"read": PATH, "offset": 0, "length": 9}` | `files.read`, by default 64 KiB from the start. |
//! | `{"write": PATH, "text": TEXT}` | `files.write`. Or `"bytes": [255, 0]`. |
//! | `{"entries": PATH}` | `files.entries` |
//! | `{"load": PATH, "page": 1, "region": [0, 0, 1, 1]}` | `vision.load`, or with a region `vision.load-region`. The page is optional. |
//! | `{"ask": TEXT, "figures": FIGURES}` | `vision.ask`, by default about every figure loaded. |
//! | `{"chat": {"messages": [...], "tools": [...], "settings": {...}}}` | `model.chat`. Each key is optional. |
//! | `{"batch": [...]}` | `model.chat-batch`, on requests like that of `chat`. |
//! | `{"log": TEXT}` | `task.log` |
//! | `{"remaining": true}` | `task.remaining` |
//! | `{"repeat": 100, "steps": [...]}` | Those steps, that many times. |
//! | `{"in": CAPSULE, "steps": [...]}` | Those steps, only in an attempt at that capsule. |
//! | `{"converse": 20, "file": PATH}` | A conversation that grows by a `files.read` (of `task.txt` by default) and a `model.chat` each turn. It ends at the first error. |
//! | `"trap"`, `{"panic": TEXT}` | Traps; panics. |
//! | `"spin"`, `"recurse"`, `"grow"` | Uses up its time; its stack; its memory. |
//! | `{"fail": TEXT}` | Returns that error. |
//!
//! A call that fails does not stop the steps, and nothing is logged unasked: read replies from the transcript.
//!
//! Any string may be `{"of": "x", "times": 1000000}`. In FIGURES, a number is an index among the figures
//! loaded so far, and a string is sent as it is. A tool is `{"name", "description", "parameters"}`.
//! `settings`, `parameters` and `arguments` are JSON, or a string that is sent as it is. A message is one of:
//!
//! | Message | What is sent |
//! |---|---|
//! | `{"system": TEXT}` | |
//! | `{"user": TEXT, "figures": FIGURES}` | |
//! | `{"assistant": TEXT, "tool_calls": [{"id", "name", "arguments"}], "id": ID}` | A turn that the agent wrote. |
//! | `{"tool": TEXT, "call_id": ID, "figures": FIGURES, "is_error": true}` | With no `call_id`, one for each call in the last reply. |
//! | `"last"` | The last reply, unchanged. |
//! | `"history"` | The messages of the last request that was answered, and then its reply. |

mod chat;

use std::hint::black_box;

use proctor_sdk::{Agent, Assignment, Result, Value, files, serde_json, shell, task, vision};

const READ_BYTES: u32 = 64 << 10;

#[derive(Default)]
struct Puppet {
    capsule: String,
    figures: Vec<vision::Figure>,
    history: Vec<proctor_sdk::model::Message>,
}
proctor_sdk::export_agent!(Puppet);

impl Agent for Puppet {
    fn run(assignment: Assignment) -> Result {
        let steps = assignment.options.parse("steps")?;
        let mut puppet = Self {
            capsule: assignment.capsule,
            ..Self::default()
        };
        puppet.perform_all(&steps.unwrap_or_default())
    }
}

impl Puppet {
    fn perform_all(&mut self, steps: &Value) -> Result {
        list(steps).iter().try_for_each(|step| self.perform(step))
    }

    fn perform(&mut self, step: &Value) -> Result {
        const VERBS: [&str; 15] = [
            "exec",
            "read",
            "write",
            "entries",
            "load",
            "ask",
            "chat",
            "batch",
            "log",
            "remaining",
            "repeat",
            "in",
            "converse",
            "panic",
            "fail",
        ];
        let verb = step
            .as_str()
            .or(VERBS.into_iter().find(|verb| step.get(verb).is_some()))
            .unwrap_or_default();
        let subject = &step[verb];
        let number = |key: &str| step[key].as_u64().map(|number| number as u32);
        match verb {
            "exec" => _ = shell::exec_within(&text(subject), number("timeout")),
            "read" => {
                let offset = step["offset"].as_u64().unwrap_or(0);
                _ = files::read_at(
                    &text(subject),
                    offset,
                    number("length").unwrap_or(READ_BYTES),
                );
            }
            "write" => {
                let mut contents = text(&step["text"]).into_bytes();
                contents.extend(
                    list(&step["bytes"])
                        .iter()
                        .filter_map(|byte| Some(byte.as_u64()? as u8)),
                );
                _ = files::write(&text(subject), contents);
            }
            "entries" => _ = files::entries(&text(subject)),
            "load" => {
                let (path, page) = (text(subject), number("page"));
                let edges: Option<[f64; 4]> = serde_json::from_value(step["region"].clone())?;
                self.figures.extend(match edges {
                    Some(edges) => vision::load_region(&path, page, edges.into()),
                    None => vision::load(&path, page),
                });
            }
            "ask" => {
                let figures = match step.get("figures") {
                    Some(figures) => self.pick_figures(figures)?,
                    None => self.figures.clone(),
                };
                _ = vision::ask(&text(subject), &figures);
            }
            "chat" => self.chat(subject)?,
            "batch" => self.batch(list(subject))?,
            "log" => task::log(text(subject)),
            "remaining" => _ = task::remaining(),
            "repeat" => {
                for _ in 0..subject.as_u64().unwrap_or(0) {
                    self.perform_all(&step["steps"])?;
                }
            }
            "in" if *subject == self.capsule => self.perform_all(&step["steps"])?,
            "in" => {}
            "converse" => {
                _ = chat::converse(
                    number(verb).unwrap_or(0),
                    step["file"].as_str().unwrap_or("task.txt"),
                )
            }
            "trap" => std::process::abort(),
            "panic" => panic!("{}", text(subject)),
            "spin" => loop {
                black_box(());
            },
            "recurse" => _ = recurse(0),
            "grow" => loop {
                black_box(vec![1_u8; 16 << 20].leak());
            },
            "fail" => return Err(text(subject).into()),
            _ => return Err(format!("unknown step {step}").into()),
        }
        Ok(())
    }

    fn pick_figures(&self, figures: &Value) -> Result<Vec<vision::Figure>> {
        let pick = |figure: &Value| match figure.as_u64() {
            Some(index) => Ok(self
                .figures
                .get(index as usize)
                .ok_or(format!("figure {index} was not loaded"))?
                .clone()),
            None => Ok(text(figure)),
        };
        list(figures).iter().map(pick).collect()
    }
}

/// Through a pointer and with no locals in memory, so that it is the host's own stack that runs out.
fn recurse(depth: u64) -> u64 {
    static AGAIN: fn(u64) -> u64 = recurse;
    // SAFETY: a reference is valid to read.
    let again = unsafe { std::ptr::read_volatile(&AGAIN) };
    again(depth + 1) ^ depth
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    match (value["of"].as_str(), value["times"].as_u64()) {
        (Some(piece), Some(times)) => piece.repeat(times as usize),
        _ => value.as_str().unwrap_or_default().into(),
    }
}
