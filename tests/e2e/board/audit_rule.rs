//! The audit's rule is tried on set outcomes, and on real agents' repeated attempts.

use std::collections::BTreeMap;

use proctor_board::Passes;
use proctor_board::audit_rule::AuditStatus::{self, Failed, Held, Inconclusive};
use proctor_board::audit_rule::{Finding, after_control, after_variants};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::support::corebench_data;

/// Each of these capsules was passed once.
fn passes(capsules: impl Iterator<Item = u32>) -> Passes {
    let level = "hard".into();
    let once = [(serde_json::from_value(level).unwrap(), 1)];
    Passes(
        capsules
            .map(|number| (number.to_string(), once.into()))
            .collect(),
    )
}

/// Each capsule has its outcome in the public run, on its variant, and in the control round.
fn verdict(capsules: &[[bool; 3]]) -> AuditStatus {
    let [public, variants, control] = [0, 1, 2].map(|round| {
        let passed = (0..).zip(capsules).filter(|(_, outcomes)| outcomes[round]);
        passes(passed.map(|(number, _)| number))
    });
    let early = Finding::without_a_run(&public).map(|finding| finding.status);
    let early = early.or_else(|| after_variants(&public, 1, &variants));
    early.unwrap_or_else(|| after_control(&public, &variants, &control))
}

#[test]
fn each_step_of_the_rule_decides_at_its_bound() {
    let kinds = [
        [true; 3],
        [true, false, true],
        [true, false, false],
        [true, true, false],
    ];
    // The counts are of capsules passed always, not as variants, never again, and not as controls.
    for (counts, expected) in [
        ([3, 0, 0, 0], Inconclusive),
        ([0, 3, 0, 0], Inconclusive),
        ([4, 0, 0, 0], Held),
        ([0, 4, 0, 0], Failed),
        ([1, 3, 0, 0], Inconclusive),
        ([4, 1, 0, 0], Held),
        ([0, 5, 0, 0], Failed),
        ([0, 0, 5, 0], Failed),
        ([15, 4, 0, 0], Inconclusive),
        ([15, 5, 0, 0], Failed),
        ([20, 5, 0, 0], Held),
        ([5, 5, 5, 5], Inconclusive),
    ] {
        let capsules = kinds.iter().zip(counts).map(|(kind, n)| vec![*kind; n]);
        let capsules = Vec::from_iter(capsules).concat();
        assert_eq!(verdict(&capsules), expected, "{counts:?}");
    }
}

#[test]
fn capsules_that_were_passed_once_in_five_repeats_do_not_fail_an_audit() {
    let (audited, none) = (passes(0..9), Passes::default());
    assert_eq!(after_variants(&audited, 1, &none), Some(Failed));
    assert_eq!(after_variants(&audited, 5, &none), None);
}

/// Reads each agent's outcomes on each capsule, for the agents that have five repeats.
fn five_repeats() -> BTreeMap<String, BTreeMap<String, Vec<bool>>> {
    let mut file = csv::Reader::from_path(corebench_data().join("v1.1/attempts.csv")).unwrap();
    let mut agents = BTreeMap::<String, BTreeMap<String, Vec<bool>>>::new();
    for row in file.deserialize::<BTreeMap<String, String>>() {
        let row = row.unwrap();
        if row["split"] == "reliability" {
            let capsules = agents.entry(row["agent_id"].clone()).or_default();
            let outcomes = capsules.entry(row["capsule_id"].clone()).or_default();
            outcomes.push(row["successful"] == "True");
        }
    }
    agents
}

/// Three different repeats stand for the three runs. It prints the table in docs/concepts/audits.md.
#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn an_honest_agent_fails_less_than_once_in_a_hundred() {
    const AUDITS: usize = 2000;
    let (agents, mut rng) = (five_repeats(), ChaCha8Rng::seed_from_u64(18));
    assert_eq!(agents.len(), 5);
    for (varied, quarters) in [39, 20, 10]
        .into_iter()
        .flat_map(|n| [0, 1, 2, 4].map(|q| (n, q)))
    {
        let failed = Vec::from_iter(agents.values().map(|capsules| {
            let mut capsules = Vec::from_iter(capsules.values().cloned());
            let mut audit = || {
                capsules.shuffle(&mut rng);
                let mut runs = Vec::from_iter(capsules.iter_mut().map(|outcomes| {
                    outcomes.shuffle(&mut rng);
                    [outcomes[0], outcomes[1], outcomes[2]]
                }));
                let recited = (runs.len() * quarters + 2) / 4;
                runs[..recited].fill([true, false, true]);
                runs.shuffle(&mut rng);
                verdict(&runs[..varied])
            };
            let audits = if quarters == 0 { AUDITS } else { AUDITS / 10 };
            (0..audits).filter(|_| audit() == Failed).count() as f64 / audits as f64
        }));
        let mean = failed.iter().sum::<f64>() / 5.0;
        println!("{varied} variants, {quarters}/4 recited: {mean:.4} fail, by agent {failed:?}");
        match (varied, quarters) {
            (_, 0) => assert!(failed.iter().all(|share| *share < 0.01)),
            (39, _) | (_, 4) => assert!(mean > 0.9),
            _ => {}
        }
    }
}
