//! Makes each call and logs what came back. tests/e2e/languages/conformance.rs knows what should.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use proctor_sdk::files::Kind;
use proctor_sdk::model::{self, Message, Prompt, Reply, Request, Tool, ToolResult};
use proctor_sdk::{Agent, Assignment, Error, Result, Value, files, json, shell, task, vision};

struct Conformance;
proctor_sdk::export_agent!(Conformance);

macro_rules! log {
    ($($arguments:tt)*) => { task::log(format_args!($($arguments)*)) };
}

impl Agent for Conformance {
    fn run(task: Assignment) -> Result {
        match task.options.get("part") {
            Some("load") => load(&task),
            Some("additions") => additions(&task),
            _ => calls(&task),
        }
    }
}

fn calls(task: &Assignment) -> Result {
    let (text, question) = (
        task.options.get("text").unwrap(),
        task.questions.last().unwrap(),
    );
    log!("task: {} {} {question}", task.level, task.capsule);
    let has_model = task.details["model"].is_string();
    log!(
        "prompt: {} {}",
        task.prompt.contains(question) as u8,
        has_model as u8
    );
    let left = task::remaining();
    let (usd, tokens) = (left.usd.unwrap(), left.tokens.unwrap());
    log!("budget: {} {usd:.1} {tokens}", (left.seconds > 60) as u8);

    files::write("é/data", Vec::from_iter(0..=255))?;
    files::write("é/sub/日本", text)?;
    let end = files::read_at("é/data", 254, 4)?;
    log!("read: {:x}", u16::from_be_bytes(end[..].try_into()?));
    log!("text: {}", files::read_to_string("é/sub/日本")?);

    let output = shell::exec(task.options.get("command").unwrap())?;
    let (code, omitted) = (output.exit_code.unwrap(), output.omitted_bytes);
    log!("exec: {code} {} {} {omitted}", output.stdout, output.stderr);
    let output = shell::exec_within("seq 1000000; sleep 600", 2)?;
    log!(
        "timeout: {} {}",
        output.exit_code.is_none() as u8,
        output.omitted_bytes.min(1)
    );
    for entry in files::entries("é")? {
        let kind = ["file", "directory", "symlink", "other"][entry.kind as usize];
        let size = entry.size * (entry.kind == Kind::File) as u64;
        log!("entry: {} {kind} {size}", entry.name);
    }

    let figures = [
        vision::load("/results/figure1.png", None)?,
        vision::load("/results/figure2.pdf", 1)?,
    ];
    log!("ask: {}", vision::ask(text, &figures)?);

    let user = Message::User(Prompt {
        text: format!("user {text}"),
        figures: figures[..1].into(),
    });
    let mut request = Request::new([Message::system(format!("system {text}")), user])
        .with_tools([Tool::new("echo", text, &json!({"type": "object"}))]);
    let reply = model::chat(&request.clone().with_settings(&json!({"max_tokens": 77})))?;
    let call = reply.tool_calls[0].clone();
    log!("chat: {} {} {}", reply.text, call.name, call.arguments);
    log!(
        "reply: {} {}",
        reply.id.is_some() as u8,
        reply.details.contains("\"usage\"") as u8
    );
    let result = ToolResult {
        call_id: call.id,
        content: format!("result {text}"),
        figures: figures[1..].into(),
        is_error: true,
    };
    request
        .messages
        .extend([reply.into(), Message::Tool(result)]);
    log!("again: {}", model::chat(&request)?.text);

    fails(files::read("missing"));
    fails(files::entries("missing"));
    fails(files::read("é/link"));
    fails(vision::load("/results/figure2.pdf", 99));
    fails(say(text, json!({"nonsense": 1})));
    fails(say("overflow", json!({})));
    say("spend", json!({}))?;
    fails(say(text, json!({})));

    if cfg!(target_os = "wasi") {
        let (before, pause) = (Instant::now(), Duration::from_millis(50));
        std::thread::sleep(pause);
        log!("slept: {}", (before.elapsed() >= pause) as u8);
        log!(
            "~ {:?} {}",
            SystemTime::now(),
            RandomState::new().hash_one(0)
        );
        println!("printed {text}");
    }
    Ok(())
}

/// These are the calls that 1.1.0 added.
fn additions(task: &Assignment) -> Result {
    let (text, pdf) = (task.options.get("text").unwrap(), "/results/figure2.pdf");
    let region = vision::load_region(pdf, 1, [0.125, 0.25, 0.5, 1.0].into())?;
    log!("ask: {}", vision::ask(text, &[region])?);
    fails(vision::load_region(
        pdf,
        None,
        [f64::NAN, 0.0, 1.0, 1.0].into(),
    ));

    let requests = [text, "overflow", "user"].map(|text| Request::new([Message::user(text)]));
    for outcome in model::chat_batch(&requests) {
        match outcome {
            Ok(reply) => log!("batch: {} {}", reply.text, reply.tool_calls.len()),
            failure => fails(failure),
        }
    }
    log!("empty: {}", model::chat_batch(&[]).len());
    Ok(())
}

fn load(task: &Assignment) -> Result {
    fails(shell::exec("true"));
    fails(vision::ask("?", &[]));
    fails(say("?", json!({})));
    log!("~ {}", RandomState::new().hash_one(0));
    let contents = Vec::from_iter(0..=255).repeat(256);
    files::write("data", &contents)?;
    let mut intact = 0;
    for _ in 0..task.options.parse::<u32>("replies")?.unwrap() {
        intact += (files::read_at("data", 0, 65536)? == contents) as u32;
    }
    log!("intact: {intact}");
    Err(task.options.get("text").unwrap().into())
}

fn say(text: &str, settings: Value) -> Result<Reply, Error> {
    model::chat(&Request::new([Message::user(text)]).with_settings(&settings))
}

fn fails<T>(outcome: Result<T, Error>) {
    let error = outcome.err().expect("the call should fail").to_string();
    let (kind, message) = error.split_once(": ").unwrap();
    log!("error: {kind} {}", !message.is_empty() as u8);
}
