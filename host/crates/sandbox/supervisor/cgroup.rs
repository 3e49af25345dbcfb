//! This reads the limits that the kernel holds a process to. The host compiles this file too.

use std::fs;
use std::path::Path;

use crate::protocol::Bounds;

/// `process` is a folder of `/proc`. Each limit is read in the terms of cgroup v2, then of v1.
pub fn bounds(process: &str) -> Bounds {
    let groups = fs::read_to_string(format!("{process}/cgroup")).unwrap_or_default();
    let least = |controller, read: fn(&Path) -> Option<u64>| {
        let limits = ["", controller].map(|controller| least(&groups, controller, read));
        limits.into_iter().flatten().min()
    };
    Bounds {
        memory_bytes: least("memory", memory),
        millicpus: least("cpu", millicpus),
        processes: least("pids", |group| number(group, "pids.max")),
    }
}

/// A group is held by those above it too. A container may see its own group as the top one.
fn least(groups: &str, controller: &str, read: fn(&Path) -> Option<u64>) -> Option<u64> {
    let own = groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mut controllers = controllers.split(',');
        controllers.any(|name| name == controller).then_some(path)
    })?;
    let top = Path::new("/sys/fs/cgroup").join(controller);
    let own = top.join(own.trim_start_matches('/'));
    let groups = own.ancestors().take_while(|group| group.starts_with(&top));
    groups.filter_map(read).min()
}

fn text(group: &Path, file: &str) -> Option<String> {
    fs::read_to_string(group.join(file)).ok()
}

/// The result is None for `max` and `-1`, which mean no limit.
fn number(group: &Path, file: &str) -> Option<u64> {
    text(group, file)?.trim().parse().ok()
}

/// This adds the swap that the group may use, where the kernel counts swap.
fn memory(group: &Path) -> Option<u64> {
    /// Cgroup v1 writes no limit as nearly 2^63.
    const UNLIMITED: u64 = 1 << 62;
    let memory = number(group, "memory.max").or(number(group, "memory.limit_in_bytes"))?;
    let swap = match text(group, "memory.swap.max") {
        Some(swap) => swap.trim().parse().unwrap_or(u64::MAX),
        None => number(group, "memory.memsw.limit_in_bytes")
            .map_or(0, |together| together.saturating_sub(memory)),
    };
    (memory < UNLIMITED).then(|| memory + swap.min(machine_swap()))
}

fn machine_swap() -> u64 {
    let sizes = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let kibibytes = sizes.split_once("SwapTotal:").and_then(|(_, rest)| {
        let size = rest.split_whitespace().next()?;
        size.parse::<u64>().ok()
    });
    kibibytes.unwrap_or(0) * 1024
}

fn millicpus(group: &Path) -> Option<u64> {
    let (quota, period): (u64, u64) = match text(group, "cpu.max") {
        Some(both) => {
            let (quota, period) = both.trim().split_once(' ')?;
            (quota.parse().ok()?, period.parse().ok()?)
        }
        None => (
            number(group, "cpu.cfs_quota_us")?,
            number(group, "cpu.cfs_period_us")?,
        ),
    };
    quota.saturating_mul(1000).checked_div(period)
}
