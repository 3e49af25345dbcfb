//! A run's policy says who may be reached, and it comes to a set of rules for each task.

use std::collections::BTreeSet;
use std::fmt;

use proctor_core::failure::CallError;
use proctor_core::task::{Endpoint, Level, Task};
use serde::{Deserialize, Serialize};
use url::Host;

use super::request::Target;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// Only the hosts that --allow-host or the task names
    None,
    /// Also the registries of the image's package managers
    Packages,
    /// Also any public host, as in the paper; for trusted agents
    Public,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NetworkPolicy {
    /// None leaves it to the level.
    pub reach: Option<Reach>,
    pub allow_hosts: BTreeSet<Endpoint>,
    pub ignores_task_hosts: bool,
}

impl NetworkPolicy {
    /// This allows these hosts and no other, whatever the level, the image or the task says.
    pub fn only(hosts: impl IntoIterator<Item = Endpoint>) -> Self {
        Self {
            reach: Some(Reach::None),
            allow_hosts: hosts.into_iter().collect(),
            ignores_task_hosts: true,
        }
    }

    pub fn rules(&self, task: &Task) -> Rules {
        let task_hosts = task.capsule.allow_hosts.iter().cloned();
        let own = task.capsule.environment.as_ref();
        let only_hosts = own.and_then(|own| own.only_hosts.clone());
        if only_hosts.as_ref().is_some_and(Vec::is_empty) {
            return Rules {
                reach: Reach::None,
                operator_hosts: BTreeSet::new(),
                task_hosts: BTreeSet::new(),
                only_hosts,
            };
        }
        Rules {
            only_hosts,
            reach: self.reach.unwrap_or(match task.level {
                Level::Easy | Level::Medium => Reach::None,
                Level::Hard => Reach::Packages,
            }),
            operator_hosts: self.allow_hosts.clone(),
            task_hosts: task_hosts.filter(|_| !self.ignores_task_hosts).collect(),
        }
    }

    /// The words are shown beside a score, as in `packages` or `none at easy, packages at hard`.
    pub fn describe(&self, tasks: &[Task]) -> String {
        let rules = tasks.iter().map(|task| (self.rules(task), task.level));
        let rules: Vec<_> = rules.collect();
        let open = rules.iter().filter(|(rules, _)| rules.only_hosts.is_none());
        let levels = BTreeSet::from_iter(open.map(|(rules, level)| (rules.reach, *level)));
        let levels = Vec::from_iter(levels);
        let groups: Vec<_> = levels.chunk_by(|a, b| a.0 == b.0).collect();
        let mut parts = match groups[..] {
            [] => {
                let widest = rules.iter().map(|(rules, _)| rules.reach).max();
                vec![widest.or(self.reach).unwrap_or(Reach::None).to_string()]
            }
            [group] => vec![group[0].0.to_string()],
            _ => Vec::from_iter(groups.iter().map(|group| {
                let levels = Vec::from_iter(group.iter().map(|(_, level)| level.to_string()));
                format!("{} at {}", group[0].0, levels.join(" and "))
            })),
        };
        parts.extend(self.allow_hosts.iter().map(|host| format!("plus {host}")));
        if rules.iter().any(|(rules, _)| !rules.task_hosts.is_empty()) {
            parts.push("plus the tasks' own hosts".into());
        }
        let is_narrowed = rules.iter().any(|(rules, _)| rules.only_hosts.is_some());
        if is_narrowed && parts != ["none"] {
            parts.push("less where a task says so".into());
        }
        parts.join(", ")
    }
}

/// The rules say what one attempt may reach.
#[derive(Clone, Debug)]
pub struct Rules {
    pub reach: Reach,
    operator_hosts: BTreeSet<Endpoint>,
    task_hosts: BTreeSet<Endpoint>,
    /// A task can narrow all of the above to these hosts.
    only_hosts: Option<Vec<String>>,
}

/// The rules alone allow a target this far. The image's registries may allow it further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    AnyAddress,
    PublicAddress,
    Unlisted,
}

impl Rules {
    /// The operator or the task names these.
    pub fn hosts(&self) -> BTreeSet<&Endpoint> {
        self.operator_hosts.union(&self.task_hosts).collect()
    }

    /// This refuses a target that the task itself rules out, whatever the operator allows.
    pub(super) fn check_narrowing(&self, target: &Target) -> Result<(), CallError> {
        let host = target.host.to_string();
        let host = host.trim_matches(['[', ']']);
        let covers = |pattern: &String| match pattern.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None => host == pattern,
        };
        match &self.only_hosts {
            Some(only) if !only.iter().any(covers) => Err(CallError::Denied(format!(
                "the task's own network policy does not allow {host}"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn access(&self, target: &Target) -> Access {
        let is_public = self.reach == Reach::Public && Endpoint::is_web_port(target.port);
        let is_in_task = target.is_among(&self.task_hosts);
        // A task file is trusted for an address that it spells out, but a name's owner is not.
        let is_address = !matches!(target.host, Host::Domain(_));
        if target.is_among(&self.operator_hosts) || (is_in_task && is_address) {
            Access::AnyAddress
        } else if is_in_task || is_public {
            Access::PublicAddress
        } else {
            Access::Unlisted
        }
    }

    pub(super) fn unlisted(&self, target: &Target) -> CallError {
        let reach = match self.reach {
            Reach::None => "has no network",
            Reach::Packages => "reaches only the image's package registries",
            Reach::Public => "reaches public hosts only on ports 80 and 443",
        };
        let but = match self.hosts().is_empty() {
            true => "",
            false => ", apart from the hosts named for it",
        };
        CallError::Denied(format!(
            "this task {reach} (--network {}){but}; the operator can add --allow-host {target}",
            self.reach
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Access::{AnyAddress, PublicAddress, Unlisted};
    use super::*;

    fn task(level: Level, allow_hosts: &[&str]) -> Task {
        let capsule = json!({
            "id": "c", "title": "", "field": "", "language": "", "task_prompt": "",
            "questions": [], "allow_hosts": allow_hosts,
        });
        serde_json::from_value(json!({"capsule": capsule, "level": level})).unwrap()
    }

    fn accesses<const N: usize>(policy: &NetworkPolicy, targets: [&str; N]) -> [Access; N] {
        let rules = policy.rules(&task(Level::Hard, &["task.example", "10.0.0.7:81"]));
        targets.map(|target| rules.access(&Target::parse(target, None).unwrap()))
    }

    #[test]
    fn only_the_operator_or_a_spelt_out_address_opens_a_private_network() {
        let policy = NetworkPolicy {
            allow_hosts: ["site.example".parse().unwrap()].into(),
            ..Default::default()
        };
        let listed = ["site.example:443", "task.example:80", "10.0.0.7:81"];
        assert_eq!(
            accesses(&policy, listed),
            [AnyAddress, PublicAddress, AnyAddress]
        );
        let unlisted = ["site.example:22", "a.task.example:80", "10.0.0.7:80"];
        assert_eq!(accesses(&policy, unlisted), [Unlisted; 3]);
    }

    #[test]
    fn public_reaches_the_web_ports_of_public_addresses() {
        let policy = NetworkPolicy {
            reach: Some(Reach::Public),
            ..Default::default()
        };
        assert_eq!(
            accesses(&policy, ["a.example:443", "10.0.0.8:80", "a.example:25"]),
            [PublicAddress, PublicAddress, Unlisted]
        );
    }

    #[test]
    fn only_sets_aside_the_level_and_the_task() {
        let policy = NetworkPolicy::only(["mirror.example".parse().unwrap()]);
        assert_eq!(policy.rules(&task(Level::Hard, &[])).reach, Reach::None);
        let targets = ["mirror.example:443", "task.example:443", "10.0.0.7:81"];
        assert_eq!(accesses(&policy, targets), [AnyAddress, Unlisted, Unlisted]);
    }

    #[test]
    fn a_policy_is_described_for_the_tasks_that_ran() {
        let mut policy = NetworkPolicy::default();
        assert_eq!(policy.describe(&[task(Level::Hard, &[])]), "packages");
        assert_eq!(
            policy.describe(&Level::ALL.map(|level| task(level, &[]))),
            "none at easy and medium, packages at hard"
        );
        policy.allow_hosts.insert("a.example".parse().unwrap());
        assert_eq!(
            policy.describe(&[task(Level::Medium, &["b.example"])]),
            "none, plus a.example, plus the tasks' own hosts"
        );
    }
}
