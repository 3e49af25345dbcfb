use std::cell::{Cell, RefCell};

use super::*;
use crate::Options;
use crate::model::ToolResult;

type Model<'a> = Box<dyn FnMut(usize, &Request) -> Result<Reply, Error> + 'a>;

/// Answers as `model` does, given the count of its replies so far, and holds each request to the providers' rules.
struct Fake<'a> {
    model: Model<'a>,
    answered: Vec<Request>,
    logs: Vec<String>,
    budget: Budget,
    /// Taken from the budget at each look at it.
    seconds_a_look: u64,
}

impl Host for Fake<'_> {
    fn chat(&mut self, request: &Request) -> Result<Reply, Error> {
        assert_well_formed(request);
        let reply = (self.model)(self.answered.len(), request)?;
        self.answered.push(request.clone());
        self.budget.usd = self.budget.usd.map(|usd| usd - 1.0);
        self.budget.tokens = self.budget.tokens.map(|tokens| tokens - 1000);
        Ok(reply)
    }

    fn remaining(&mut self) -> Budget {
        self.budget.seconds = self.budget.seconds.saturating_sub(self.seconds_a_look);
        self.budget
    }

    fn log(&mut self, message: &str) {
        self.logs.push(message.into());
    }
}

fn assert_well_formed(request: &Request) {
    assert!(
        matches!(&request.messages[..], [Message::System(_), Message::User(task), ..] if task.text.starts_with("The task."))
    );
    assert!(!matches!(
        request.messages.last(),
        Some(Message::Assistant(_))
    ));
    for pair in request.messages[1..].windows(2) {
        let is_user = matches!(pair[1], Message::User(_));
        match &pair[0] {
            Message::Assistant(_) => assert!(!matches!(pair[1], Message::Assistant(_))),
            before => assert!(!is_user, "a user's message follows {before:?}"),
        }
    }
    let mut unanswered = Vec::new();
    for message in &request.messages {
        match message {
            Message::Tool(result) => assert_eq!(unanswered.remove(0), &result.call_id),
            _ if !unanswered.is_empty() => panic!("no result for {unanswered:?}"),
            Message::Assistant(reply) => {
                assert!(!reply.text.is_empty() || !reply.tool_calls.is_empty());
                unanswered.extend(reply.tool_calls.iter().map(|call| &call.id));
            }
            _ => {}
        }
    }
    assert!(unanswered.is_empty());
}

impl<'a> Fake<'a> {
    fn new(model: impl FnMut(usize, &Request) -> Result<Reply, Error> + 'a) -> Self {
        let budget = Budget {
            seconds: 8100,
            usd: None,
            tokens: None,
        };
        Self {
            model: Box::new(model),
            answered: Vec::new(),
            logs: Vec::new(),
            budget,
            seconds_a_look: 0,
        }
    }

    /// Makes these calls, a slice a turn, and then finishes.
    fn scripted(turns: &'a [&'a [(&'a str, &'a str)]]) -> Self {
        Self::new(|turn, _| calls(turns.get(turn).copied().unwrap_or(&[(FINISH, "")])))
    }

    fn results(&self) -> Vec<&ToolResult> {
        let messages = self.answered.last().unwrap().messages.iter();
        messages
            .filter_map(|message| {
                if let Message::Tool(result) = message {
                    Some(result)
                } else {
                    None
                }
            })
            .collect()
    }

    /// The turn in which the model was told to wrap up, which happens only once.
    fn warned_at(&self) -> Option<usize> {
        let warnings = |request: &Request| text_of(request).matches(WRAP_UP).count();
        assert!(self.answered.iter().all(|request| warnings(request) <= 1));
        self.answered
            .iter()
            .position(|request| warnings(request) == 1)
    }
}

fn calls(calls: &[(&str, &str)]) -> Result<Reply, Error> {
    let calls = calls
        .iter()
        .enumerate()
        .map(|(index, &(name, arguments))| ToolCall {
            id: format!("call-{index}"),
            name: name.into(),
            arguments: arguments.into(),
        });
    Ok(Reply {
        text: String::new(),
        tool_calls: calls.collect(),
        id: None,
        details: "{}".into(),
    })
}

fn echo(text: impl ToString, times: usize) -> Result<Reply, Error> {
    calls(&[(
        "echo",
        &json!({"text": text.to_string(), "times": times}).to_string(),
    )])
}

fn text_of(request: &Request) -> String {
    format!("{:?}", request.messages)
}

fn echo_loop<'a>(context_tokens: Option<u64>, max_turns: u32) -> ToolLoop<'a> {
    let assignment = Assignment {
        prompt: "The task.".into(),
        questions: vec!["How many?".into()],
        options: Options(vec![("max_turns".into(), max_turns.to_string())]),
        details: json!({ "context_tokens": context_tokens }),
        ..Assignment::default()
    };
    ToolLoop::new(&assignment).unwrap().tool(
        Tool::new("echo", "", &json!({"type": "object"})),
        |arguments| {
            Ok(arguments
                .text("text")?
                .repeat(arguments.number("times")?.unwrap_or(1) as usize))
        },
    )
}

fn run(host: &mut Fake) {
    echo_loop(None, 200).run_on(host).unwrap();
}

#[test]
fn parallel_calls_are_answered_in_order_and_malformed_ones_are_explained() {
    let mut host = Fake::scripted(&[&[
        ("echo", r#"{"text": "a"}"#),
        ("echo", r#"{"text": "#),
        ("echo", "[1]"),
        ("echo", ""),
        ("ehco", "{}"),
        ("echo", r#"{"text": "b"}"#),
    ]]);
    run(&mut host);
    let expected = [
        "a",
        "not valid JSON",
        "one JSON object",
        "`text` is required",
        "are: echo, finish",
        "b",
    ];
    assert_eq!(host.results().len(), expected.len());
    for (result, text) in host.results().into_iter().zip(expected) {
        assert!(result.content.contains(text), "{result:?}");
        assert_eq!(result.is_error, text.len() > 1);
    }
}

#[test]
fn a_flood_of_calls_is_answered_but_not_all_run() {
    let flood = [("count", "{}"); 100];
    let (turns, count) = ([&flood[..]], Cell::new(0));
    let mut host = Fake::scripted(&turns);
    let counting = echo_loop(None, 9).tool(Tool::new("count", "", &json!({})), |_| {
        Ok(count.replace(count.get() + 1).to_string())
    });
    counting.run_on(&mut host).unwrap();
    assert_eq!((count.get(), host.results().len()), (MAX_CALLS_A_TURN, 100));
}

#[test]
fn finish_is_refused_until_the_check_passes_and_is_weighed_after_the_calls_beside_it() {
    let report = RefCell::new(String::new());
    let mut host = Fake::scripted(&[
        &[(FINISH, "{")],
        &[(FINISH, "{}"), ("write", r#"{"text": "right"}"#)],
    ]);
    echo_loop(None, 9)
        .tool(Tool::new("write", "", &json!({})), |arguments| {
            Ok(report.replace(arguments.text("text")?.into()))
        })
        .finish_only_if(|| {
            if *report.borrow() == "right" {
                Ok(())
            } else {
                Err("Wrong keys.".into())
            }
        })
        .run_on(&mut host)
        .unwrap();
    assert_eq!(host.answered.len(), 2);
    assert_eq!(
        host.results()[0].content,
        "You cannot finish yet. Wrong keys."
    );
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let mut host = Fake::scripted(&[&[("echo", r#"{"text": "<€€>", "times": 100001}"#)]]);
    run(&mut host);
    let content = &host.results()[0].content;
    assert!(
        content.starts_with("<€")
            && content.ends_with("€>")
            && content.contains("[784008 bytes left out]")
    );
    assert_eq!(clip("€€€€", 8), "€\n[6 bytes left out]\n€");
}

#[test]
fn a_known_context_is_never_overrun_and_the_cache_is_seldom_lost() {
    let mut host = Fake::new(|turn, _| {
        if turn < 150 {
            echo(format!("{turn:4}"), 500)
        } else {
            calls(&[(FINISH, "")])
        }
    });
    echo_loop(Some(16_000), 200).run_on(&mut host).unwrap();
    assert!(
        host.answered
            .iter()
            .all(|request| text_of(request).len() < 16_000 * 3)
    );
    assert_eq!(host.results().last().unwrap().content.len(), 2000);
    let changes = host
        .answered
        .windows(2)
        .filter(|pair| !pair[1].messages.starts_with(&pair[0].messages))
        .count();
    assert!((1..20).contains(&changes), "{changes}");
    assert!(text_of(host.answered.last().unwrap()).contains("The last calls in them began"));
}

#[test]
fn a_full_context_is_shortened_until_it_fits() {
    let mut host = Fake::new(|turn, request| match turn {
        _ if text_of(request).len() > 6000 => Err(Error::ContextFull("too long".into())),
        20 => echo("a huge call ".repeat(1000), 1),
        40 => calls(&[(FINISH, "")]),
        _ => echo(turn, 5000),
    });
    run(&mut host);
    assert_eq!(host.answered.len(), 41);
}

#[test]
fn a_model_that_cannot_be_used_is_an_error_with_the_cause() {
    for error in [
        Error::Denied,
        Error::ContextFull,
        Error::Invalid,
        Error::Failed,
    ] {
        for after in [0, 5] {
            let mut host = Fake::new(|turn, _| {
                if turn < after {
                    echo(turn, 900)
                } else {
                    Err(error("the cause".into()))
                }
            });
            let failure = echo_loop(None, 200).run_on(&mut host).unwrap_err();
            assert!(failure.to_string().ends_with("the cause"));
        }
    }
}

#[test]
fn a_turn_that_the_provider_refuses_is_taken_back() {
    let mut host = Fake::new(|turn, request| match turn {
        _ if text_of(request).contains("poison") => Err(Error::Invalid("filtered".into())),
        0 => echo("sound", 1),
        1 => echo("poison", 1),
        _ => calls(&[(FINISH, "")]),
    });
    run(&mut host);
    assert_eq!(host.results().len(), 1);
    assert!(text_of(&host.answered[2]).contains("refused it (invalid: filtered)"));
}

fn refusal() -> Result<Reply, Error> {
    Err(Error::Invalid("in words that nobody knows".into()))
}

fn reply_tokens(request: &Request) -> u64 {
    let settings: Value = request.settings.parse().unwrap();
    settings["max_tokens"].as_u64().unwrap_or(16_384)
}

/// Returns a reply with no call, which stopped for this reason.
fn stopped(reason: &str) -> Result<Reply, Error> {
    Ok(Reply {
        details: json!({"stop": reason}).to_string(),
        ..calls(&[])?
    })
}

#[test]
fn a_full_context_in_unknown_words_loses_old_turns_and_never_the_newest() {
    for error in [Error::Invalid, Error::Failed] {
        let mut host = Fake::new(|turn, request| match turn {
            _ if text_of(request).len() > 40_000 => Err(error("no".into())),
            30 => calls(&[(FINISH, "")]),
            _ => echo(format!("{turn:4}"), 3000),
        });
        run(&mut host);
        assert_eq!(host.answered.len(), 31);
        for request in &host.answered[1..] {
            let newest = request.messages.last();
            assert!(
                matches!(newest, Some(Message::Tool(result)) if result.content.len() == 12_000)
            );
            assert_eq!(request.settings, "{}");
        }
    }
}

#[test]
fn a_result_that_is_too_long_by_itself_is_cut_down() {
    let mut host = Fake::new(|turn, request| match turn {
        _ if text_of(request).len() > 6000 => refusal(),
        0 => echo("long", 3000),
        _ => calls(&[(FINISH, "")]),
    });
    run(&mut host);
    assert!(host.results()[0].content.contains("bytes left out"));
}

#[test]
fn a_server_that_counts_the_reply_against_its_context_gets_a_shorter_one() {
    for (context, tokens, error) in [
        (12_000, 4096, Error::Invalid as fn(String) -> Error),
        (4000, 1024, Error::Invalid),
        (4000, 1024, Error::ContextFull),
    ] {
        let mut host = Fake::new(|turn, request| match turn {
            _ if text_of(request).len() as u64 / 4 + reply_tokens(request) > context => {
                Err(error("no".into()))
            }
            40 => calls(&[(FINISH, "")]),
            _ => echo(format!("{turn:4}"), 400),
        });
        run(&mut host);
        assert_eq!(host.answered.len(), 41);
        assert!(
            host.answered
                .iter()
                .all(|sent| reply_tokens(sent) == tokens)
        );
    }
}

#[test]
fn a_limit_on_the_reply_is_lifted_once_it_cuts_one_short() {
    let mut refusals = 3;
    let mut host = Fake::new(|turn, _| match turn {
        0 if refusals > 0 => {
            refusals -= 1;
            refusal()
        }
        0 => stopped("length"),
        _ => calls(&[(FINISH, "")]),
    });
    run(&mut host);
    let limits = Vec::from_iter(host.answered.iter().map(reply_tokens));
    assert_eq!(limits, [4096, 16_384]);
}

#[test]
fn a_refused_call_of_the_models_is_asked_for_again_and_nothing_is_lost() {
    for is_deterministic in [false, true] {
        let mut was_refused = false;
        let mut host = Fake::new(|turn, request| {
            let was_told = text_of(request).contains("make it again");
            match turn {
                0 | 1 => echo(turn, 5000),
                _ if !std::mem::replace(&mut was_refused, true) => refusal(),
                _ if is_deterministic && !was_told => refusal(),
                _ => calls(&[(FINISH, "")]),
            }
        });
        run(&mut host);
        let lengths = host.results().into_iter().map(|one| one.content.len());
        assert_eq!(Vec::from_iter(lengths), [5000; 2]);
    }
}

#[test]
fn a_model_whose_calls_cannot_be_parsed_is_told_so_for_eight_turns() {
    let mut host = Fake::new(|_, _| stopped("malformed-tool-call"));
    run(&mut host);
    assert_eq!(host.answered.len(), 8);
    assert!(text_of(&host.answered[1]).contains(GARBLED));
}

#[test]
fn the_request_for_the_report_outlives_a_turn_that_is_taken_back() {
    let mut host = Fake::new(|turn, request| match turn {
        _ if text_of(request).contains("poison") => refusal(),
        0 => echo("poison", 1),
        _ => calls(&[(FINISH, "")]),
    });
    echo_loop(None, 4).run_on(&mut host).unwrap();
    assert_eq!(host.warned_at(), Some(1));
}

#[test]
fn a_task_with_no_questions_is_asked_for_no_report() {
    let assignment = Assignment {
        prompt: "The task.".into(),
        options: Options(vec![("max_turns".into(), "1".into())]),
        ..Assignment::default()
    };
    let mut host = Fake::scripted(&[]);
    ToolLoop::new(&assignment)
        .unwrap()
        .run_on(&mut host)
        .unwrap();
    let asked = text_of(&host.answered[0]);
    assert!(asked.contains(WRAP_UP_WORK) && !asked.contains("report"));
}

#[test]
fn a_model_that_only_talks_or_says_nothing_is_nudged_and_then_left() {
    for text in ["I am done.", ""] {
        let mut host = Fake::new(|_, _| {
            Ok(Reply {
                text: text.into(),
                ..calls(&[])?
            })
        });
        echo_loop(None, 200)
            .finish_only_if(|| Err("No report.".into()))
            .run_on(&mut host)
            .unwrap();
        assert_eq!(host.answered.len(), 3);
        assert!(text_of(&host.answered[1]).contains("not done. No report."));
    }
}

#[test]
fn a_cycle_is_pointed_out_and_then_ended() {
    let mut host = Fake::new(|turn, _| echo(turn % 2, 1));
    run(&mut host);
    let remarked = host
        .results()
        .iter()
        .position(|result| result.content.contains("same call"));
    assert_eq!(
        (remarked, host.warned_at(), host.answered.len()),
        (Some(4), Some(15), 18)
    );
}

#[test]
fn waiting_for_a_job_is_not_a_cycle() {
    let mut host = Fake::new(|turn, _| {
        if turn < 20 {
            echo("still running", 1)
        } else {
            calls(&[(FINISH, "")])
        }
    });
    host.seconds_a_look = 60;
    run(&mut host);
    assert_eq!((host.warned_at(), host.answered.len()), (None, 21));
}

#[test]
fn the_model_is_warned_while_it_can_still_write_its_report() {
    let warned_at = |max_turns, limit: fn(&mut Fake)| {
        let mut host = Fake::new(|turn, _| {
            if turn < 10 {
                echo(turn, 1)
            } else {
                Err(Error::Exhausted("spent".into()))
            }
        });
        limit(&mut host);
        echo_loop(None, max_turns).run_on(&mut host).unwrap();
        assert!(host.logs.last().unwrap().starts_with("Stopping"));
        host.warned_at()
    };
    assert_eq!(warned_at(200, |_| {}), None);
    assert_eq!(warned_at(10, |_| {}), Some(7));
    assert_eq!(warned_at(200, |host| host.budget.usd = Some(10.0)), Some(7));
    assert_eq!(
        warned_at(200, |host| host.budget.tokens = Some(10_000)),
        Some(7)
    );
    assert_eq!(
        warned_at(200, |host| (host.budget.seconds, host.seconds_a_look) =
            (105, 5)),
        Some(9)
    );
}

#[test]
fn the_warning_allows_for_what_the_host_holds_back_from_a_cached_prompt() {
    let mut host = Fake::new(|turn, _| {
        // Each call costs 1 of the 30, and the host wants 10 left.
        if turn > 20 {
            return Err(Error::Exhausted("spent".into()));
        }
        Ok(Reply {
            details: json!({"reserve_usd": 10}).to_string(),
            ..echo(turn, 1)?
        })
    });
    host.budget.usd = Some(30.0);
    run(&mut host);
    assert_eq!(host.warned_at(), Some(12));
}

#[test]
fn a_budget_that_runs_out_unforeseen_still_buys_a_shorter_call_for_the_report() {
    let mut host = Fake::new(|turn, request| match turn {
        0..4 => echo(turn, 5000),
        4 if text_of(request).len() < 4000 => echo("the report", 1),
        _ => Err(Error::Exhausted("spent".into())),
    });
    run(&mut host);
    assert_eq!((host.warned_at(), host.answered.len()), (Some(4), 5));
}
