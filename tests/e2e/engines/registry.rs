//! Images are listed, pulled and substituted, with a real registry on loopback that wants a password.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{docker, outputs, steps};
use crate::support::{CAPSULE, Desk, Ran, repository, tool, wait_for};

/// In Base64 this has the two letters in which the alphabets differ.
const PASSWORD: &str = "???>>>~~~";
const PASSWORD_HASH: &str = "$2b$04$w5Mz1QtDC1q4Wza5uG6cI.zocWmobb3NtjKRsQn14PQsyLTNVp2wq";

/// It has one image, whose `/mark` is unlike any other's. The desk's `login` folder has its password.
struct Registry {
    server: Child,
    image: String,
}

impl Registry {
    fn start(desk: &Desk) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let passwords = desk.write("passwords", format!("tester:{PASSWORD_HASH}\n"));
        let settings = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": desk.path("store")}},
            "http": {"addr": address.to_string()},
            "auth": {"htpasswd": {"realm": "test", "path": passwords}},
        });
        let mut server = Command::new(tool("docker-registry/usr/bin/docker-registry"));
        server
            .arg("serve")
            .arg(desk.write("registry.yml", settings.to_string()));
        let log = File::create(desk.path("registry.log")).unwrap();
        let registry = Self {
            server: server.stdout(Stdio::null()).stderr(log).spawn().unwrap(),
            image: format!("{address}/task:v1"),
        };
        wait_for("the registry", || TcpStream::connect(address).ok());

        desk.write("mark", address.to_string());
        let push = "set -e; \"$0\" > image.tar; tar -rf image.tar mark; docker import image.tar $1
            docker login -u tester --password-stdin ${1%/*} <<<\"$2\"; docker push $1; docker rmi $1";
        let mut bash = Command::new("bash");
        bash.args(["-c", push])
            .arg(repository("scripts/engines/small-image"));
        bash.args([&registry.image, PASSWORD])
            .env("DOCKER_CONFIG", desk.path("login"));
        let pushed = bash.current_dir(desk.path("")).output().unwrap();
        assert!(pushed.status.success(), "{pushed:?}");
        registry
    }

    fn mark(&self) -> &str {
        self.image.split_once('/').unwrap().0
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
        let _ = Command::new("docker").args(["rmi", &self.image]).output();
    }
}

fn logged_in(desk: &Desk, mut command: Command) -> Ran {
    Ran::of(command.env("DOCKER_CONFIG", desk.path("login")))
}

fn set_task(desk: &Desk, image: Option<&str>, instructions: &str) {
    let mut task = desk.add_capsule(CAPSULE);
    task["image"] = json!(image);
    desk.write_tasks(&[task]);
    desk.write(&format!("capsules/{CAPSULE}/REPRODUCING.md"), instructions);
}

#[test]
fn a_missing_image_is_shown_and_then_pulled_with_the_users_login() {
    let desk = Desk::new();
    let registry = Registry::start(&desk);
    let image = registry.image.as_str();
    set_task(&desk, Some(image), "docker run --rm published bash run");
    let listed = |present| json!({"name": image, "bases": null, "present": present});
    let own = |ran: Ran| -> Value { ran.ok().json()["images"][0].take() };
    assert_eq!(own(desk.run(&["--dry-run"])), listed(false));
    let list = desk.proctor(&["tasks", "list", "tasks.json"]).ok();
    assert!(
        list.stdout.contains(&format!("To pull: {image}\n")),
        "{list:?}"
    );

    let fetch = || desk.command(&["tasks", "fetch", "tasks.json", "--image", image]);
    let denied = Ran::of(fetch().env("DOCKER_CONFIG", desk.path("none"))).exits(1);
    assert!(
        denied.stderr.contains("needs `docker login 127.0.0.1:"),
        "{denied:?}"
    );
    let fetched = logged_in(&desk, fetch()).ok();
    assert!(fetched.stderr.contains("%)"), "no progress: {fetched:?}");
    assert_eq!(
        own(desk.proctor(&["tasks", "list", "tasks.json", "--json"])),
        listed(true)
    );

    for (level, command, flags) in [
        ("medium", "docker run published cat /mark", &[][..]),
        (
            "hard",
            "cat /mark",
            &["--image", image, "--network", "none"],
        ),
    ] {
        docker(&["rmi", image]);
        let ran = logged_in(&desk, desk.puppet_command(level, steps(&[command]), flags)).ok();
        assert_eq!(outputs(&ran)[0].stdout, registry.mark());
    }
}

#[test]
fn a_substitute_takes_the_place_of_a_named_image_or_a_base() {
    let desk = Desk::new();
    let registry = Registry::start(&desk);
    let host = registry.mark();
    let published = format!("{host}/gone:v1");
    let substitute = format!("{published}={}", registry.image);
    let run = |name: &str, flags: &[&str]| {
        let command = steps(&[format!(
            "docker run {name} bash -c 'cat /mark; echo $BUILT'"
        )]);
        let ran = logged_in(&desk, desk.puppet_command("medium", command, flags)).ok();
        let manifest = desk.read_json(&format!("{}/run.json", ran.folder()));
        let images = manifest["images"].as_object().unwrap().keys();
        for built in images.filter(|name| name.starts_with("proctor-task:")) {
            docker(&["rmi", built]);
        }
        outputs(&ran).remove(0).stdout
    };
    let build = |base: &str| {
        let instructions =
            format!("docker build . --tag own --build-arg HOST={host}\ndocker run own");
        set_task(&desk, None, &instructions);
        let dockerfile = format!("ARG HOST\nFROM $HOST/{base}\nENV BUILT=yes\n");
        desk.write(
            &format!("capsules/{CAPSULE}/environment/Dockerfile"),
            dockerfile,
        );
    };
    // With no substitute, the build pulls its base with the user's login.
    build("task:v1");
    assert_eq!(run("own", &[]), format!("{host}yes\n"));

    build("gone:v1");
    let planned = desk.run(&["--dry-run", "--image-for", &substitute]).ok();
    assert_eq!(
        planned.json()["images"][0]["bases"],
        json!([registry.image])
    );
    assert_eq!(
        run("own", &["--image-for", &substitute]),
        format!("{host}yes\n")
    );

    set_task(
        &desk,
        None,
        &format!("docker run --rm {published} bash run"),
    );
    assert_eq!(
        run(&published, &["--image-for", &substitute]),
        format!("{host}\n")
    );
    desk.run(&["--image-for", "nothing"]).refused("NAME=LOCAL");
}
