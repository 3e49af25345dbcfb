//! A program's calls through the gateway overlap. `batches` has those of a component.

use std::sync::Arc;

use tokio::sync::Barrier;

use super::outcomes;
use crate::support::Desk;
use crate::support::provider::{Provider, Reply, Wire};

#[test]
fn four_calls_through_the_gateway_are_at_the_provider_together_and_the_run_replays() {
    let call = r#"curl -sm 150 $OPENAI_BASE_URL/chat/completions -o $n.json \
        -d '{"model": "'$PROCTOR_MODEL'", "messages": [{"role": "user", "content": "call-'$n'"}]}'"#;
    let command = format!(
        "--agent-option=command=for n in 1 2 3 4; do {call} & done; wait; grep -o 'call-.' ?.json"
    );
    // The first is passed through, and the second is translated.
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let all_four = Arc::new(Barrier::new(4));
        let provider =
            Provider::answering(move |request| Reply::text(request.last_text()).meeting(&all_four));
        let (desk, agent) = (
            Desk::with_capsule(),
            ["--level=easy", "--agent=command", &command],
        );
        let ran = desk.run(&[&agent[..], &provider.flags(wire)].concat()).ok();
        let echoes = "1.json:call-1\n2.json:call-2\n3.json:call-3\n4.json:call-4\n";
        assert_eq!(ran.transcript().stdouts(), [echoes]);
        assert_eq!(outcomes(&ran, "chat"), ["ok"; 4]);
        let replayed = desk.proctor(&["replay", "--json", ran.folder()]).ok();
        assert_eq!(replayed.json()["summary"]["same"], 1);
    }
}
