//! A limit counts only once it has been read back from the kernel. An engine's word is not enough.

use std::collections::BTreeSet;

use proctor_core::limits::{Limit, Limits};
use proctor_core::text;

use super::engine_info::EngineInfo;
use super::protocol::Bounds;

/// systemd rounds a CPU quota up to a hundredth of a CPU.
const MILLICPU_ROUNDING: u64 = 10;

/// This lists the limits that the kernel's bounds do not keep, each with what was found.
pub fn exceeded(found: &Bounds, asked: &Limits) -> Vec<(Limit, String)> {
    let compare = |limit, found: Option<u64>, asked: u64, margin, show: fn(u64) -> String| {
        let is_kept = found.is_some_and(|found| found <= asked.saturating_add(margin));
        let found = found.map_or("none".into(), show);
        (!is_kept).then(|| (limit, format!("{found} in place of {}", show(asked))))
    };
    let millicpus = (asked.cpus * 1000.0).ceil() as u64;
    let cpus = |millicpus| (millicpus as f64 / 1000.0).to_string();
    let processes = asked.processes.max(1).into();
    let findings = [
        compare(
            Limit::Memory,
            found.memory_bytes,
            asked.memory_bytes,
            0,
            text::size,
        ),
        compare(
            Limit::Cpus,
            found.millicpus,
            millicpus,
            MILLICPU_ROUNDING,
            cpus,
        ),
        compare(Limit::Processes, found.processes, processes, 0, |count| {
            count.to_string()
        }),
    ];
    findings.into_iter().flatten().collect()
}

/// This finds the limit for whose sake an engine would not start a container, in the engine's words.
pub fn named_in(error: &str) -> Option<Limit> {
    let error = error.to_lowercase();
    let signs = ["controller", ".max", "cgroup is not mounted"];
    let names = [
        ("memory", Limit::Memory),
        ("pids", Limit::Processes),
        ("cpu", Limit::Cpus),
    ];
    let (_, limit) = names.into_iter().find(|(name, _)| error.contains(name))?;
    signs
        .iter()
        .any(|sign| error.contains(sign))
        .then_some(limit)
}

/// This says which limits do not hold, and what would make them hold on this engine.
pub fn refusal(engine: &EngineInfo, unheld: &[(Limit, String)]) -> String {
    let causes = unheld.iter().map(|(limit, why)| format!("{limit} ({why})"));
    let remedies = BTreeSet::from_iter(unheld.iter().map(|(limit, _)| remedy(engine, *limit)));
    let names = unheld.iter().map(|(limit, _)| limit.to_string());
    format!(
        "{} does not enforce these limits: {}. {} For an agent that you trust, --waive {} runs without them",
        engine.name(),
        Vec::from_iter(causes).join(", "),
        Vec::from_iter(remedies).join(" "),
        Vec::from_iter(names).join(",")
    )
}

fn remedy(engine: &EngineInfo, limit: Limit) -> &'static str {
    match limit {
        Limit::Seccomp if engine.is_podman => {
            "Take `seccomp_profile = \"unconfined\"` out of containers.conf."
        }
        Limit::Seccomp => "Take `seccomp-profile` out of Docker's daemon.json.",
        Limit::Signals => {
            "Let the engine's AppArmor, SELinux or seccomp profile allow signals within a container, or try --runtime runc."
        }
        _ if engine.has("rootless") && engine.cgroup_version != "2" => {
            "Without root, limits need cgroup v2: boot with systemd.unified_cgroup_hierarchy=1."
        }
        _ if engine.has("rootless") => {
            "Have root put `Delegate=cpu memory pids` under `[Service]` in /etc/systemd/system/user@.service.d/delegate.conf and run `systemctl daemon-reload`, then log in again and start the engine with `systemctl --user`."
        }
        _ => "Give the engine the cgroup controllers for memory, CPU, processes and freezing.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_holds_only_if_it_is_there_and_no_higher() {
        let asked = Limits::default();
        let unheld = |memory_bytes, millicpus, processes| {
            let found = Bounds {
                memory_bytes,
                millicpus,
                processes,
            };
            Vec::from_iter(exceeded(&found, &asked).into_iter().map(|(limit, _)| limit))
        };
        let all = [Limit::Memory, Limit::Cpus, Limit::Processes];
        assert_eq!(unheld(Some(16 << 30), Some(2010), Some(100)), []);
        assert_eq!(unheld(Some(17 << 30), Some(2011), Some(2049)), all);
        assert_eq!(unheld(None, None, None), all);
    }

    #[test]
    fn a_missing_controller_is_recognised_and_the_remedy_fits_the_engine() {
        for error in [
            "crun: the requested cgroup controller `cpu` is not available",
            "NanoCPUs can not be set, as your kernel does not support CPU CFS scheduler or the cgroup is not mounted",
            "openat2 /sys/fs/cgroup/user.slice/a.scope/cpu.max: no such file or directory",
        ] {
            assert_eq!(named_in(error), Some(Limit::Cpus), "{error}");
        }
        assert_eq!(
            named_in("init was OOM-killed (memory limit too low?)"),
            None
        );
        let said = |version: &str| {
            let engine = EngineInfo {
                is_podman: true,
                security_options: Some(vec!["name=rootless".into()]),
                cgroup_version: version.into(),
                ..EngineInfo::default()
            };
            refusal(&engine, &[(Limit::Cpus, "none in place of 2".into())])
        };
        assert!(said("2").starts_with("rootless Podman") && said("2").contains("Delegate="));
        assert!(said("1").contains("cgroup v2") && said("1").contains("--waive cpus"));
    }
}
