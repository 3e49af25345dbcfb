//! This static program is process 1 in each of Proctor's containers.
//!
//! Under other names it is the container's `docker` and `sudo`.

mod capture;
mod cgroup;
mod channel;
mod docker;
mod files;
mod filter;
mod forwarder;
mod identity;
mod mounts;
mod os;
mod ownership;
mod processes;
mod protocol;
mod server;
mod session;
mod shell;
mod sibling;
mod sudo;
mod symlinks;
mod sys;
mod terminal;
mod threads;
mod user;

use std::path::Path;
use std::{env, fs, io, process};

use os::to_text;
use protocol::{ALIASES, HOSTNAME, Message, PROGRAMS, Readings, Reclaim, SUPERVISOR};

fn main() {
    let mut arguments = env::args_os();
    let program = arguments.next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default();
    let result = match name.to_str() {
        Some("sudo") => sudo::run(arguments.collect()),
        Some("docker" | "nvidia-docker") => docker::run(arguments.map(to_text).collect()),
        // Anywhere but in a container of its own, it would kill processes that are not its to kill.
        Some(SUPERVISOR) if process::id() == 1 => {
            supervise(&arguments.map(to_text).collect::<Vec<_>>()).or_else(|error| {
                channel::tell_host(Message::Failed(error.to_string()));
                Ok(1)
            })
        }
        Some(SUPERVISOR) if env::args_os().nth(1).is_some_and(|role| role == "terminal") => {
            terminal::run()
        }
        _ => Err(io::Error::other("only Proctor starts this program")),
    };
    process::exit(result.unwrap_or_else(|error| {
        eprintln!("{}: {error}", name.display());
        1
    }));
}

fn supervise(arguments: &[String]) -> io::Result<i32> {
    let ready = Message::Ready(Readings {
        bounds: cgroup::bounds("/proc/self"),
        is_filtered: sys::has_seccomp_filter(),
        can_signal: sys::can_kill_a_child()?,
    });
    sys::forgo_new_privileges()?;
    sys::shield_self()?;
    filter::install()?;
    match arguments {
        [role, process_limit] if role == "shell" => {
            furnish()?;
            let process_limit = process_limit.parse().map_err(io::Error::other)?;
            let server = server::Server::start(process_limit)?;
            channel::tell_host(ready);
            server.run()
        }
        [role] if role == "sibling" => {
            furnish()?;
            channel::tell_host(ready);
            sibling::run()
        }
        [role] if role == Reclaim::Everything.role() => reclaim(ready, Reclaim::Everything),
        [role] if role == Reclaim::ClosedFolders.role() => reclaim(ready, Reclaim::ClosedFolders),
        _ => Err(io::Error::other("unknown arguments")),
    }
}

fn reclaim(ready: Message, what: Reclaim) -> io::Result<i32> {
    channel::tell_host(ready);
    channel::tell_host(Message::Count(ownership::reclaim_all(what)?));
    Ok(0)
}

/// This gives the container `docker`, `sudo`, its names, its thread pools' size and the forwarded ports.
fn furnish() -> io::Result<()> {
    let path = env::var("PATH").unwrap_or_else(|_| "/usr/local/bin:/usr/bin:/bin".into());
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("PATH", format!("{PROGRAMS}:{path}")) };
    // SAFETY: there is no other thread yet.
    unsafe { threads::size_pools() };
    // The links are for a login shell, which sets a PATH of its own.
    for alias in ALIASES {
        let _ = std::os::unix::fs::symlink(
            format!("{PROGRAMS}/{alias}"),
            format!("/usr/local/bin/{alias}"),
        );
    }
    let hosts =
        format!("127.0.0.1\tlocalhost\n127.0.0.1\t{HOSTNAME}\n::1\tlocalhost ip6-localhost\n");
    let _ = fs::write("/etc/hosts", hosts);
    forwarder::start()
}
