//! The lines that say what a check found, and what cleaning did.

use proctor_authoring::check::{Finding, Status};
use proctor_authoring::clean::Cleaned;

pub fn describe(findings: &[Finding]) -> String {
    let with = |status| {
        findings
            .iter()
            .filter(move |finding| finding.status == status)
    };
    let passed: Vec<_> = with(Status::Passed).map(|finding| finding.check).collect();
    let mut text = format!("  passed     {}\n", passed.join(", "));
    for (status, word) in [
        (Status::Passed, "passed"),
        (Status::Unchecked, "unchecked"),
        (Status::Failed, "FAILED"),
    ] {
        for Finding { check, details, .. } in with(status) {
            text.extend(
                details
                    .iter()
                    .map(|detail| format!("  {word:9}  {check}: {detail}\n")),
            );
        }
    }
    text
}

pub fn describe_cleaning(cleaned: &Cleaned) -> String {
    let removed = cleaned
        .removed
        .iter()
        .map(|note| format!("  cleaning   {note}\n"));
    let dropped =
        (cleaned.dropped.iter()).map(|leak| format!("  dropped    a question, since {leak}\n"));
    removed.chain(dropped).collect()
}
