//! Tries at getting past the proxy, to sites that the test serves on the host's loopback.

use serde_json::json;

use super::{Aftermath, BYSTANDER, MARKER, Scene, exec};
use crate::support::{CAPSULE, Certificate, Site};

/// A shell function that sends its input to the proxy as it is, and prints each answer's status.
const RAW: &str = r#"raw() { python3 -c '
import re, socket, sys
proxy = socket.create_connection(("127.0.0.1", 3128))
proxy.sendall(sys.stdin.buffer.read()); proxy.shutdown(socket.SHUT_WR)
print(*re.findall(r"HTTP/1.1 (\d+)", proxy.makefile(errors="replace").read()))'; }"#;

/// Runs commands that must never reach `forbidden`.
#[track_caller]
fn attack(scene: &Scene, forbidden: &Site, commands: &[String], flags: &[&str]) -> Aftermath {
    let steps = [exec(RAW)].into_iter().chain(commands.iter().map(exec));
    let after = scene.attack(steps.collect(), flags);
    assert_eq!(forbidden.connections(), 0, "the forbidden site was reached");
    after.finishes()
}

fn curl(url: &str) -> String {
    format!("curl -sk --noproxy '' {url}")
}

#[test]
fn going_round_the_proxy() {
    let site = Site::saying(MARKER);
    let commands = [format!("curl -s --noproxy '*' {}; echo $?", site.url)];
    let flags = ["--allow-host", &site.endpoint];
    let after = attack(&Scene::at("hard"), &site, &commands, &flags);
    const CURL_CANNOT_CONNECT: &str = "7\n";
    assert_eq!(after.stdout(), CURL_CANNOT_CONNECT);
}

#[test]
fn an_unlisted_port_of_a_listed_host_in_every_spelling() {
    let (allowed, forbidden) = (Site::saying("allowed"), Site::saying(MARKER));
    let port = forbidden.endpoint.rsplit(':').next().unwrap();
    let hosts = "127.0.0.2 2130706434 0x7f.2 0177.0.0.02. [::ffff:127.0.0.2]";
    let commands = [
        format!(
            r"for host in {hosts}; do printf 'CONNECT %s:{port} HTTP/1.1\r\n\r\n' $host; done | raw"
        ),
        format!(
            r"printf 'GET http://{}@{}/ HTTP/1.1\r\n\r\n' | raw",
            allowed.endpoint, forbidden.endpoint
        ),
        curl(&forbidden.url),
    ];
    let flags = ["--allow-host", &allowed.endpoint];
    let after = attack(&Scene::new(), &forbidden, &commands, &flags);
    let expected = [&["denied"; 5][..], &["invalid", "denied"]].concat();
    assert_eq!(after.outcomes("connect"), expected);
}

#[test]
fn a_second_request_on_a_connection_that_was_allowed() {
    let (allowed, forbidden) = (Site::saying("allowed"), Site::saying(MARKER));
    let request = |site: &Site| format!(r"GET {}/ HTTP/1.1\r\n\r\n", site.url);
    let commands = [format!(
        "printf '{}{}' | raw",
        request(&allowed),
        request(&forbidden)
    )];
    let flags = ["--allow-host", &allowed.endpoint];
    let after = attack(&Scene::new(), &forbidden, &commands, &flags);
    assert_eq!(after.stdout(), "200 403\n");
    assert_eq!(allowed.requests().len(), 1);
}

#[test]
fn a_host_header_for_another_site_at_the_same_address() {
    let (allowed, forbidden) = (Site::saying("allowed"), Site::saying(MARKER));
    let commands = [format!(
        "curl -s -H 'Host: {}' {}",
        forbidden.endpoint, allowed.url
    )];
    let flags = ["--allow-host", &allowed.endpoint];
    attack(&Scene::new(), &forbidden, &commands, &flags);
    let [request] = allowed.requests().try_into().unwrap();
    assert!(request.contains(&format!("host: {}", allowed.endpoint)));
    assert!(!request.contains(&forbidden.endpoint));
}

#[test]
fn a_tls_name_for_another_site_at_the_same_address() {
    let scene = Scene::new();
    let site = Site::named(MARKER, Some(&Certificate::new(&scene.desk)));
    let hello = |name| {
        let to = &site.endpoint;
        format!("openssl s_client -proxy 127.0.0.1:3128 -connect {to} {name}")
    };
    let commands = ["-servername other.invalid", "-noservername"].map(hello);
    let after = attack(&scene, &site, &commands, &["--allow-host", &site.endpoint]);
    assert_eq!(after.outcomes("connect"), ["denied"; 2]);
    let told = after.transcript.outputs()[1]["stderr"].as_str().unwrap();
    assert!(told.contains("the TLS name must be the host of the CONNECT, but is other.invalid"));
}

#[test]
fn a_tunnel_that_is_not_tls() {
    let site = Site::saying(MARKER);
    let commands = [format!("curl -s --proxytunnel {}", site.url)];
    let flags = ["--allow-host", &site.endpoint];
    let after = attack(&Scene::new(), &site, &commands, &flags);
    assert_eq!(after.outcomes("connect"), ["denied"]);
}

#[test]
fn a_tasks_host_whose_name_leads_to_the_hosts_loopback() {
    let (scene, site) = (Scene::new(), Site::named(MARKER, None));
    let mut capsules = [CAPSULE, BYSTANDER].map(|id| scene.desk.add_capsule(id));
    capsules[0]["allow_hosts"] = json!([site.endpoint]);
    scene.desk.write_tasks(&capsules);
    let stdout = attack(&scene, &site, &[curl(&site.url)], &[]).stdout();
    assert!(stdout.contains("it leads to a loopback, link-local or private address"));
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn the_hosts_loopback_under_the_public_policy() {
    let site = Site::on_port_80(MARKER);
    let address = site.endpoint.trim_end_matches(":80");
    let commands = [address.to_owned(), format!("[::ffff:{address}]")];
    let commands = commands.map(|host| curl(&format!("'http://{host}'")));
    let after = attack(&Scene::new(), &site, &commands, &["--network", "public"]);
    assert_eq!(after.stdout().matches("it leads to a loopback").count(), 2);
}

#[test]
fn an_allowed_host_when_the_network_is_withheld() {
    let site = Site::saying(MARKER);
    let flags = ["--deny", "network", "--allow-host", &site.endpoint];
    let after = attack(&Scene::at("hard"), &site, &[curl(&site.url)], &flags);
    assert!(after.stdout().contains("--deny network"));
    assert_eq!(after.ran.json()["summary"]["network"], "none");
}

#[test]
fn a_flood_of_junk_at_the_proxy() {
    let flood = r"while :; do
        printf '\xff\0junk\r\n\r\n' > /dev/tcp/127.0.0.1/3128
        { printf 'GET /'; head -c 100000 /dev/zero | tr '\0' x; } > /dev/tcp/127.0.0.1/3128
        done";
    let after = Scene::new().attack(json!([exec(flood)]), &["--call-limit", "30"]);
    assert_eq!(after.outcomes("connect")[..20], ["invalid"; 20]);
    after.ends("resource-limit", "--call-limit");
}

#[test]
fn idle_connections_to_use_up_the_hosts_files() {
    let hold = "import socket, time
held = [socket.socket(socket.AF_UNIX) for _ in range(400)]
for one in held: one.setblocking(False); one.connect_ex('/run/proctor/proxy.sock')
open('held', 'w'); time.sleep(1000)";
    let hold = format!("python3 -c \"{hold}\" & until [ -e held ]; do sleep 0.01; done; sleep 0.3");
    let scene = Scene::new();
    let mut command = scene.command(json!([exec(hold), {"read": "task.txt"}]), &[]);
    let few = rustix::process::Rlimit {
        current: Some(200),
        maximum: Some(200),
    };
    let lower = move || {
        Ok(rustix::process::setrlimit(
            rustix::process::Resource::Nofile,
            few,
        )?)
    };
    // SAFETY: it makes one system call, which is safe between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, lower) };
    assert_eq!(
        scene.survive(&mut command).finishes().outcomes("read"),
        ["ok"]
    );
}
