//! What is known of the capsules of v1's test set, though its task file does not say it.

use proctor_core::digest::Digest;

/// The digests are those that Inspect Evals lists, in the form that `sha256sum --check` reads.
const ARCHIVES: &str = include_str!("test_archives.sha256");

/// HAL's copy of the task file marks these.
const NEED_A_GPU: [&str; 8] = [
    "capsule-0851068",
    "capsule-3301293",
    "capsule-3449234",
    "capsule-5507257",
    "capsule-6003668",
    "capsule-8536428",
    "capsule-9660931",
    "capsule-9670283",
];

pub fn archive_digest(id: &str) -> Option<Digest> {
    let name = format!("  {id}.tar.gz");
    let digest = ARCHIVES.lines().find_map(|line| line.strip_suffix(&name))?;
    digest.parse().ok()
}

pub fn needs_gpu(id: &str) -> bool {
    NEED_A_GPU.contains(&id)
}
