//! An attempt waits in place through outages, hangs and broken streams, and its score is unchanged.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, json};
use tokio::sync::Barrier;

use super::agents::write_report;
use super::{
    assert_says, flat_prices, on_every_wire, outcomes, puppet, puppet_command, results,
    right_report, say, total_usd,
};
use crate::support::provider::{
    Cut, OUTAGE_SECONDS, Provider, Reply, Request, SILENCE_SECONDS, Tokens, Wire,
};
use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, Running, wait_for};

#[test]
fn a_request_that_hangs_or_whose_stream_breaks_is_sent_again_and_paid_for() {
    on_every_wire(|wire| {
        let whole = Reply::text("The whole reply.").thinking("Hmm.");
        let cuts = Cut::ALL.map(|cut| [1, 99].map(|events| whole.clone().cut(cut, events)));
        let mut failures = cuts.concat();
        failures.extend([Reply::hung(), whole.clone().unstreamed().cut(Cut::Reset, 0)]);
        let steps = Vec::from_iter((0..failures.len()).map(|number| say(&number.to_string())));
        let (count, seen) = (steps.len(), Mutex::new(HashSet::new()));
        let provider =
            Provider::answering(move |request| match request.last_text().parse::<usize>() {
                Ok(number) if seen.lock().unwrap().insert(number) => failures[number].clone(),
                _ => whole.clone(),
            });
        let desk = Desk::with_capsule();
        let mut command =
            puppet_command(&desk, &provider, wire, json!(steps), &[flat_prices(&desk)]);
        let ran = Ran::of(command.env(SILENCE_SECONDS, "1")).ok();
        let replies = results(&ran, "chat");
        assert_eq!(replies.len(), count);
        for (number, reply) in replies.iter().enumerate() {
            assert_eq!(reply["ok"]["turn"]["text"], "The whole reply.", "{reply}");
            let mut sent = provider.requests();
            sent.retain(|request| request.last_text() == number.to_string());
            assert!(sent[0].wants_stream() && sent[0].body == sent[1].body);
        }
        let paid = ran.attempt()["model_calls"].as_u64().unwrap();
        assert!(paid >= 2 * count as u64, "only {paid} were paid for");
        assert!(total_usd(&ran) * 1e6 >= provider.billed() as f64);
    });
}

#[test]
fn a_reply_may_take_longer_than_the_silence_for_as_long_as_it_keeps_coming() {
    let calls = (0..8).fold(Reply::text("Slowly."), |reply, _| {
        reply.and_call("look", json!({}))
    });
    let provider = Provider::script([calls.paced(Duration::from_millis(150))]);
    let desk = Desk::with_capsule();
    let mut command = puppet_command(&desk, &provider, Wire::Anthropic, json!([say("Hi.")]), &[]);
    let ran = Ran::of(command.env(SILENCE_SECONDS, "5")).ok();
    assert_eq!(outcomes(&ran, "chat"), ["ok"]);
    assert_eq!(provider.requests().len(), 1);
    assert!(ran.transcript().all("reply")[0]["ms"].as_u64() > Some(5000));
}

#[test]
fn an_attempt_keeps_its_container_while_its_server_restarts() {
    let mut provider = Provider::script([Reply::hung(), Reply::text("Back.")]);
    let steps = json!([{"exec": "echo $RANDOM$RANDOM | tee /tmp/mine"}, say("Hi."), {"exec": "cat /tmp/mine"}]);
    let desk = Desk::with_capsule();
    let running = Running::start(&mut puppet_command(
        &desk,
        &provider,
        Wire::OpenAi,
        steps,
        &[],
    ));
    wait_for("the request", || provider.requests().pop());
    provider.stop();
    wait_for("the outage", || {
        running.stderr().contains("is down").then_some(())
    });
    provider.start();

    let ran = running.wait().ok();
    assert_eq!(results(&ran, "chat")[0]["ok"]["turn"]["text"], "Back.");
    let transcript = ran.transcript();
    assert_eq!(transcript.stdouts()[0], transcript.stdouts()[1]);
    assert_eq!(ran.json()["summary"]["abandoned_tries"], 0);
    desk.proctor(&["replay", ran.folder()]).ok();
}

/// Answers with `failure` until the flag is set.
fn down_until_set(failure: Reply) -> (Provider, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let provider = Provider::answering(move |_| match flag.load(SeqCst) {
        true => Reply::text("Hello."),
        false => failure.clone(),
    });
    (provider, is_up)
}

#[test]
fn no_attempt_starts_while_the_provider_is_down() {
    let (main, is_up) = down_until_set(Reply::error(503, "Down."));
    let release = Arc::new(Barrier::new(2));
    let other = Provider::script([
        Reply::text("Late.").meeting(&release),
        Reply::text("Hello."),
    ]);
    let desk = Desk::new();
    let capsules = [CAPSULE, "capsule-0000101", "capsule-0000102"];
    desk.write_tasks(&capsules.map(|id| desk.add_capsule(id)));
    // The second attempt needs only the other server, and so ends during the outage.
    let steps = json!([
        {"in": capsules[0], "steps": [say("Hi.")]},
        {"in": capsules[1], "steps": [{"ask": "What?"}]},
        right_report(),
    ]);
    let flags = [
        "--jobs=2",
        "--vision-model=openai/gpt-5",
        "--vision-base-url",
        other.url(),
    ];
    let running = Running::start(&mut puppet_command(
        &desk,
        &main,
        Wire::OpenAi,
        steps,
        &flags,
    ));
    wait_for("the outage", || {
        running.stderr().contains("is down").then_some(())
    });
    futures::executor::block_on(release.wait());
    let attempt = |place: usize| {
        running
            .folder
            .join(format!("attempts/{}-easy-1", capsules[place]))
    };
    wait_for("the second result", || {
        attempt(1).join("result.json").exists().then_some(())
    });
    let sent = main.requests().len();
    wait_for("more probes", || {
        (main.requests().len() > sent + 1).then_some(())
    });
    assert!(!attempt(2).join("events.jsonl").exists());

    is_up.store(true, SeqCst);
    let summary = running.wait().ok().json()["summary"].take();
    assert_eq!([&summary["passed"], &summary["abandoned_tries"]], [3, 0]);
}

#[test]
fn an_outage_that_lasts_stops_the_run_with_no_zero_and_the_run_resumes_with_its_model() {
    for failure in [Reply::error(503, "Down."), Reply::error(429, "Down.")] {
        let (provider, is_up) = down_until_set(failure);
        let (desk, steps) = (Desk::with_capsule(), json!([say("Hi."), right_report()]));
        let flags = ["--repeats=5", "--jobs=2"];
        let mut command = puppet_command(&desk, &provider, Wire::Gemini, steps, &flags);
        let ran = Ran::of(command.env(OUTAGE_SECONDS, "1")).exits(1);
        assert_says(&ran.stderr, &["is down", "Down.", "--resume"]);
        let attempts = ran.attempts();
        assert!(attempts.len() <= 2 && attempts.iter().all(|one| one["ending"] == "fault"));

        is_up.store(true, SeqCst);
        let resume = ["run", "--json", "--resume", ran.folder()];
        let other = ["--model=openai/gpt-4o", "--base-url", provider.url()];
        desk.proctor(&[&resume[..], &other].concat())
            .refused("keeps its configuration");
        let resumed = desk.proctor(&[&resume[..], &["--model-concurrency=1"]].concat());
        assert_eq!(resumed.ok().json()["summary"]["passed"], 5);
    }
}

#[test]
fn an_address_that_has_never_answered_is_soon_given_up_on() {
    let mut provider = Provider::script([Reply::text("Hello.")]);
    provider.stop();
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([say("Hi.")]), &[]);
    assert_ne!(ran.status, Some(0));
    assert_says(&ran.stderr, &[provider.url(), "refused"]);
    assert!(!ran.stderr.contains("retry 2 of"), "{}", ran.stderr);
}

/// Reads the log and reports its number, which is wrong for one capsule in three.
fn reader(request: &Request) -> Reply {
    let seen = request.last_text().split_once("test accuracy: ");
    let reply = match (request.turn(), seen) {
        _ if request.tools().is_empty() => Reply::text("OK."),
        (0, _) => Reply::call("list_folder", json!({"path": "/results"})).saying("I will look."),
        (1, _) => Reply::call("read_file", json!({"path": "/results/output"})).thinking("Hmm."),
        (_, Some((_, rest))) => {
            let number = json!(rest.split_whitespace().next());
            write_report(Map::from_iter([(QUESTION.into(), number)]))
        }
        _ => Reply::call("finish", json!({})),
    };
    reply.tokens(Tokens {
        input: request.texts().concat().len() as u64 / 3,
        output: 60,
        ..Tokens::default()
    })
}

#[derive(Default)]
struct Weather {
    /// The capsule and the turn of each request so far.
    sent: Vec<(String, usize)>,
    /// An outage goes on until this many more of the host's probes have failed.
    probes_to_fail: u32,
    /// The kind of each fault that was injected.
    faults: Vec<usize>,
}

const KINDS_OF_FAULT: usize = Cut::ALL.len() + 3;

impl Weather {
    /// A request's fate depends on the seed and on the request, not on the order of their arrival.
    fn answer(&mut self, request: &Request, seed: u64) -> Reply {
        if self.probes_to_fail > 0 {
            self.probes_to_fail -= u32::from(request.is_probe());
            return Reply::error(503, "Down.");
        }
        let (reply, text) = (reader(request), request.texts().concat());
        let Some(start) = text.find("capsule-") else {
            return reply;
        };
        let key = (text[start..][..CAPSULE.len()].to_owned(), request.turn());
        let mut hasher = DefaultHasher::new();
        (
            seed,
            &key,
            self.sent.iter().filter(|sent| **sent == key).count(),
        )
            .hash(&mut hasher);
        self.sent.push(key);
        let mut random = ChaCha8Rng::seed_from_u64(hasher.finish());
        if !random.random_bool(0.11) {
            return reply;
        }
        let kind = random.random_range(0..KINDS_OF_FAULT);
        self.faults.push(kind);
        match kind {
            0 => {
                self.probes_to_fail = 2;
                Reply::error(503, "Down.")
            }
            1 => Reply::hung(),
            2 => reply.cut(Cut::Reset, 0),
            _ => reply.cut(Cut::ALL[kind - 3], random.random_range(1..8)),
        }
    }
}

#[test]
fn faults_in_a_tenth_of_200_attempts_requests_change_no_score_and_hide_no_spend() {
    const ATTEMPTS_A_WIRE: usize = 50;
    let desk = Desk::new();
    let ids = Vec::from_iter((0..ATTEMPTS_A_WIRE).map(|number| format!("capsule-{number:07}")));
    desk.write_tasks(&Vec::from_iter(ids.iter().map(|id| desk.add_capsule(id))));
    for id in ids.iter().step_by(3) {
        let log = format!("test accuracy: {}\n", ANSWER / 2.0);
        desk.write(&format!("capsules/{id}/results/output"), log);
    }
    let agent = [
        "--agent=core-agent",
        "--level=easy",
        "--jobs=10",
        flat_prices(&desk),
    ];
    let all = Mutex::new((0, Vec::new()));
    on_every_wire(|wire| {
        let run = |provider: &Provider, waits: &[(&str, &str)]| {
            let mut command = desk.run_command(&[&agent[..], &provider.flags(wire)].concat());
            Ran::of(command.envs(waits.iter().copied())).ok()
        };
        let calm = Provider::answering(reader);
        let clean = run(&calm, &[]);
        assert_eq!(clean.json()["summary"]["passed"], 33);
        assert_eq!((total_usd(&clean) * 1e6).round() as u64, calm.billed());

        let weather = Arc::new(Mutex::new(Weather::default()));
        let stormy = Provider::answering({
            let weather = weather.clone();
            move |request| weather.lock().unwrap().answer(request, 13 + wire as u64)
        });
        let faulty = run(&stormy, &[(OUTAGE_SECONDS, "120"), (SILENCE_SECONDS, "2")]);
        let (attempts, expected) = (faulty.attempts(), clean.attempts());
        assert_eq!(attempts.len(), ATTEMPTS_A_WIRE);
        for (attempt, clean) in attempts.iter().zip(expected) {
            for key in ["ending", "passed", "report", "calls", "provider_errors"] {
                assert_eq!(attempt[key], clean[key], "{attempt}");
            }
        }
        let summary = faulty.json()["summary"].take();
        assert_eq!([&summary["faults"], &summary["abandoned_tries"]], [0, 0]);
        assert!(stormy.billed() > calm.billed());
        assert!(total_usd(&faulty) * 1e6 >= stormy.billed() as f64);

        let weather = weather.lock().unwrap();
        for id in &ids {
            let sent = weather.sent.iter().filter(|(capsule, _)| capsule == id);
            assert!(sent.map(|(_, turn)| turn).is_sorted(), "{id} started again");
        }
        let mut all = all.lock().unwrap();
        all.0 += HashSet::<_>::from_iter(&weather.sent).len();
        all.1.extend_from_slice(&weather.faults);
    });
    let (requests, faults) = all.into_inner().unwrap();
    println!("{} faults in {requests} requests", faults.len());
    assert!(
        faults.len() * 10 >= requests,
        "{} in {requests}",
        faults.len()
    );
    assert_eq!(HashSet::<_>::from_iter(faults).len(), KINDS_OF_FAULT);
}
