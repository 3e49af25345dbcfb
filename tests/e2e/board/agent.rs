//! Tiny agents with their steps built in, since a submitter can pass no option.

use serde_json::json;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::support::{QUESTION, repository};

#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// Writes this as the answer.
    Report(f64),
    /// Writes this as the whole report.
    ReportAll(&'a str),
    Log(&'a str),
    Read(&'a str),
    Exec(&'a str),
    /// Says this to the model.
    Chat(&'a str),
    /// Greets the model with these settings, in JSON.
    ChatWith(&'a str),
    Trap,
}

/// Where replies go, where a chat message is laid out, and where the texts begin. `run` returns 0,
/// at which there is only the zero that stands for success.
const REPLY: usize = 64;
const MESSAGE: usize = 256;
const TEXTS: usize = 1024;

pub fn agent(steps: &[Step<'_>]) -> Vec<u8> {
    let mut texts = Vec::new();
    let mut place = |text: &str| {
        texts.extend(text.bytes());
        [TEXTS + texts.len() - text.len(), text.len()]
    };
    let push =
        |numbers: &[usize]| String::from_iter(numbers.iter().map(|n| format!("i32.const {n} ")));
    let mut code = String::new();
    for step in steps {
        code += &match *step {
            Step::Report(answer) => {
                let both = [
                    place("report.json"),
                    place(&json!({QUESTION: answer}).to_string()),
                ];
                push(&both.concat()) + &push(&[REPLY]) + "call $write "
            }
            Step::ReportAll(report) => {
                push(&[place("report.json"), place(report)].concat())
                    + &push(&[REPLY])
                    + "call $write "
            }
            Step::Log(text) => push(&place(text)) + "call $log ",
            Step::Read(path) => {
                push(&place(path)) + "i64.const 0 " + &push(&[4096, REPLY]) + "call $read "
            }
            Step::Exec(command) => push(&place(command)) + &push(&[0, 0, REPLY]) + "call $exec ",
            Step::Chat(text) | Step::ChatWith(text) => {
                let texts = match step {
                    Step::Chat(_) => [text, "{}"],
                    _ => ["Hello?", text],
                };
                let [[start, length], [settings, size]] = texts.map(&mut place);
                let fields = [[MESSAGE, 1], [MESSAGE + 4, start], [MESSAGE + 8, length]];
                String::from_iter(fields.map(|field| push(&field) + "i32.store "))
                    + &push(&[MESSAGE, 1, 0, 0, settings, size, REPLY])
                    + "call $chat "
            }
            Step::Trap => "unreachable ".to_owned(),
        };
    }
    let texts = String::from_iter(texts.iter().map(|byte| format!("\\{byte:02x}")));
    let ints = |count: usize| "i32 ".repeat(count);
    let (five, seven, twelve) = (ints(5), ints(7), ints(12));
    component(&format!(
        r#"(module
            (import "proctor:eval/files@1.1.0" "write" (func $write (param {five})))
            (import "proctor:eval/files@1.1.0" "read" (func $read (param i32 i32 i64 i32 i32)))
            (import "proctor:eval/task@1.1.0" "log" (func $log (param i32 i32)))
            (import "proctor:eval/shell@1.1.0" "exec" (func $exec (param {five})))
            (import "proctor:eval/model@1.1.0" "chat" (func $chat (param {seven})))
            (memory (export "memory") 16)
            (data (i32.const {TEXTS}) "{texts}")
            (global $free (mut i32) (i32.const 65536))
            (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
                global.get $free
                (global.set $free (i32.add (global.get $free)
                    (i32.and (i32.add (local.get $size) (i32.const 7)) (i32.const -8)))))
            (func (export "run") (param {twelve}) (result i32) {code} i32.const 0))"#
    ))
}

fn component(text: &str) -> Vec<u8> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_path(repository("wit")).unwrap();
    let world = resolve.select_world(&[package], Some("agent")).unwrap();
    let mut module = wat::parse_str(text).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    let encoder = ComponentEncoder::default();
    encoder
        .module(&module)
        .unwrap()
        .validate(true)
        .encode()
        .unwrap()
}
