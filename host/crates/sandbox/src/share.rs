//! The shell and a sibling divide the attempt's limits between them.

use proctor_core::limits::{Limits, MIB};

/// The result is None if the shell's share would hardly hold its memory. Cgroup v2 would lower the
/// limit all the same, and the kernel would kill the container.
pub fn divide_if_room(whole: &Limits, memory: u64, threads: u64) -> Option<(Limits, Limits)> {
    let (kept, rest) = divide(whole, memory, threads);
    (memory <= kept.memory_bytes - kept.memory_bytes / 16).then_some((kept, rest))
}

/// The shell gets what it holds and a little more, and the sibling gets the rest.
pub fn divide(whole: &Limits, memory: u64, threads: u64) -> (Limits, Limits) {
    let share = |whole: u64, needed: u64| needed.clamp(whole / 16, whole - whole / 4);
    let kept = Limits {
        memory_bytes: share(
            whole.memory_bytes,
            memory.saturating_add(memory / 4 + 48 * MIB),
        ),
        processes: share(
            whole.processes.into(),
            threads.saturating_mul(2).saturating_add(16),
        ) as u32,
        cpus: whole.cpus / 8.0,
        ..whole.clone()
    };
    let rest = Limits {
        memory_bytes: whole.memory_bytes - kept.memory_bytes,
        processes: whole.processes - kept.processes,
        cpus: whole.cpus - kept.cpus,
        ..whole.clone()
    };
    (kept, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_add_up_whatever_the_container_claims_to_hold() {
        let whole = Limits::default();
        for claim in [0, 100, 1 << 33, u64::MAX] {
            let (kept, rest) = divide(&whole, claim, claim);
            assert_eq!(kept.memory_bytes + rest.memory_bytes, whole.memory_bytes);
            assert_eq!(kept.processes + rest.processes, whole.processes);
            assert_eq!(kept.cpus + rest.cpus, whole.cpus);
            // The engine reads zero as no limit.
            assert!(kept.memory_bytes.min(rest.memory_bytes) >= whole.memory_bytes / 16);
            assert!(kept.processes.min(rest.processes) >= whole.processes / 16);
        }
    }

    #[test]
    fn the_shells_limit_is_never_lowered_to_what_it_holds() {
        let whole = Limits::default();
        let kept = |held| divide_if_room(&whole, held, 1).map(|(kept, _)| kept.memory_bytes);
        assert_eq!(kept(11 << 30), Some(12 << 30));
        assert_eq!([kept(12 << 30), kept(u64::MAX)], [None; 2]);
    }
}
