//! Real models, served by llama.cpp. `scripts/test --models` installs them and runs these.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use super::results;
use crate::support::{Desk, Running, tool, wait_for};

const TASK: &str = "--capsule=capsule-0000001";

/// Starts a server on files in the tools' `models` folder. Returns its base URL.
fn serve(files: &[(&str, &str)]) -> (Running, String) {
    let free = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = Command::new(tool("llama/bin/llama-server"));
    command.args([
        "--jinja",
        "--parallel",
        "1",
        "--ctx-size",
        "8192",
        "--host",
        "127.0.0.1",
    ]);
    command.args(["--port", &free.port().to_string()]);
    for (flag, file) in files {
        command.arg(flag).arg(tool(&format!("models/{file}")));
    }
    let mut server = Running::start(&mut command);
    wait_for("llama-server", || {
        assert!(!server.has_ended(), "{}", server.stderr());
        let health = reqwest::blocking::get(format!("http://{free}/health")).ok()?;
        health.status().is_success().then_some(())
    });
    (server, format!("http://{free}/v1"))
}

#[test]
#[ignore = "needs scripts/test --models"]
fn a_real_vision_model_answers_a_samples_vision_question() {
    let (_server, url) = serve(&[("--model", "vision.gguf"), ("--mmproj", "projector.gguf")]);
    let steps = json!([
        {"load": "/results/training.png"},
        {"ask": "Report the label of the y axis of the training curve."},
    ]);
    let model = [
        "--vision-model=openai/SmolVLM-256M-Instruct",
        "--base-url",
        &url,
    ];
    let options = [
        TASK,
        "--model-option=temperature=0",
        "--model-option=max_tokens=60",
    ];
    let desk = Desk::new();
    let ran = desk.puppet("easy", steps, &[model, options].concat()).ok();
    let answer = results(&ran, "ask")[0].to_string();
    println!("The vision model answered: {answer}");
    assert!(answer.to_lowercase().contains("cross entropy"));
}

#[test]
#[ignore = "needs scripts/test --models"]
fn a_real_chat_model_drives_the_shell_through_core_agent() {
    let (_server, url) = serve(&[
        ("--model", "chat.gguf"),
        ("--chat-template-file", "chat.jinja"),
    ]);
    let agent = [
        "--agent=core-agent",
        "--agent-option=max_turns=4",
        "--level=hard",
    ];
    let model = ["--model=openai/SmolLM2-1.7B-Instruct", "--base-url", &url];
    let options = [
        TASK,
        "--model-option=temperature=0",
        "--model-option=max_tokens=150",
    ];
    let desk = Desk::new();
    let ran = desk.run(&[agent, model, options].concat()).ok();
    for reply in results(&ran, "chat") {
        println!("The chat model answered: {reply}");
    }
    let transcript = ran.transcript();
    println!("The shell answered: {:?}", transcript.outputs());
    println!("The attempt: {}", ran.attempt());
    assert!(
        transcript
            .outputs()
            .iter()
            .any(|output| output["exit_code"].is_number())
    );
}
