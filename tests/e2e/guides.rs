//! These follow the pages of docs/guides as a reader would, each in an empty folder.
//!
//! - In a `console` block, bash runs each command after `$ `. It must succeed, and print the lines
//!   below it. There `...` stands for any text, or on a line of its own for any lines. Blank lines
//!   and the width of spaces do not count.
//! - A command that ends in `&` keeps running. Its log is not compared.
//! - An `sh` block is not run.
//! - Any other block is a file, whose path is the last `code` before it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use regex::Regex;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::board::Server;
use crate::support::programs::{SAMPLE, solve_sample};
use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, PROCTOR, Ran, Running, install, repository, tool, wait_for};

#[test]
fn the_researcher_compares_two_agents() {
    let provider = Provider::answering(|request| match request.mentions(SAMPLE) {
        true => solve_sample(request),
        false => Reply::text("I give up."),
    });
    Guide::open("researcher")
        .with_model(&provider)
        .with_viewer()
        .follow();
}

#[test]
fn the_agent_author_builds_an_agent_and_submits_it() {
    let provider = Provider::answering(|request| {
        let policy = request.texts().into_iter().rev().find_map(|text| {
            let policy = text.strip_prefix("Report the mean hit ratio of ")?;
            Some(format!("Mean hit ratio of {}: ", &policy[..3]))
        });
        match policy.map(|label| request.last_text().split_once(&label)) {
            Some(Some((_, rest))) => Reply::text(&rest[..6]),
            Some(None) => {
                let command = json!({"command": "cat /results/output"});
                Reply::call(request.tools()[0], command)
            }
            None => Reply::text("unknown"),
        }
    });
    let (operator, url) = (Desk::new(), provider.url());
    let boards = format!(
        "[models.sol]\nmodel = 'openai/gpt-6.1-sol'\nbase_url = '{url}'\n\
         [boards.main]\ntasks = 'sample'\nlevels = ['easy']\nmodels = ['sol']"
    );
    let server = Server::start(&operator, &boards);
    Guide::open("agent-author")
        .with_programs(tool("python-plugins/bin"))
        .with_model(&provider)
        .with_viewer()
        .replacing("https://board.example.org", &server.url)
        .replacing("your-token", &server.token("team"))
        .follow();
}

#[test]
fn the_operator_publishes_an_audited_score_that_others_can_check() {
    let provider = Provider::script([Reply::text("unknown")]);
    let table = format!("[models.sol]\nbase_url = '{}'", provider.url());
    Guide::open("operator")
        .replacing("[models.sol]", &table)
        // Without this, a verdict is held back for up to as long again as its audit took.
        .replacing("audit = true", "audit = true\nrelease_after = '1s'")
        .with_free_port(
            8080,
            "boards.toml &",
            "boards.toml --listen 127.0.0.1:PORT &",
        )
        .follow();
}

#[test]
fn the_benchmark_author_makes_a_task_and_checks_it() {
    Guide::open("benchmark-author").follow();
}

struct Guide {
    text: String,
    desk: Desk,
    /// This holds the link named `proctor`, and the variables that the commands have exported.
    shell: Desk,
    programs: Vec<PathBuf>,
    /// These never listen. They keep other tests off the ports of the guide's servers.
    ports: Vec<TcpSocket>,
}

impl Guide {
    fn open(name: &str) -> Self {
        install("image");
        let shell = Desk::new();
        std::os::unix::fs::symlink(PROCTOR, shell.path("proctor")).unwrap();
        shell.write("variables", "");
        Self {
            text: fs::read_to_string(repository(&format!("docs/guides/{name}.md"))).unwrap(),
            desk: Desk::new(),
            programs: vec![shell.path("")],
            shell,
            ports: Vec::new(),
        }
    }

    #[track_caller]
    fn replacing(mut self, shown: &str, used: &str) -> Self {
        assert!(self.text.contains(shown), "the guide has no {shown:?}");
        self.text = self.text.replace(shown, used);
        self
    }

    fn with_programs(mut self, folder: PathBuf) -> Self {
        self.programs.push(folder);
        self
    }

    fn with_model(self, provider: &Provider) -> Self {
        self.replacing("--model", &format!("--base-url {} --model", provider.url()))
    }

    fn with_viewer(self) -> Self {
        self.with_free_port(7878, "$ proctor view", "$ proctor view --port PORT")
    }

    /// Moves a server off its usual port, by changing its command to one that names `PORT`.
    fn with_free_port(mut self, usual: u16, shown: &str, used: &str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket.set_reuseaddr(true).unwrap();
        let address = socket.local_addr().unwrap();
        self.ports.push(socket);
        self.replacing(shown, &used.replace("PORT", &address.port().to_string()))
            .replacing(&format!("127.0.0.1:{usual}"), &address.to_string())
    }

    fn follow(&self) {
        let (mut servers, mut commands) = (Vec::new(), 0);
        let pieces = Vec::from_iter(self.text.split("\n```"));
        for pair in pieces.chunks_exact(2) {
            let (prose, (language, block)) = (pair[0], pair[1].split_once('\n').unwrap());
            match language {
                "sh" => {}
                "console" => {
                    for (command, shown) in steps(block) {
                        servers.extend(self.run(&command, &shown));
                        commands += 1;
                    }
                }
                _ => {
                    let path = prose.rsplit('`').nth(1).expect("a path before the file");
                    self.desk.write(path, format!("{block}\n"));
                }
            }
        }
        assert_eq!(commands, self.text.matches("\n$ ").count());
    }

    /// Returns the command's process if it keeps running.
    fn run(&self, command: &str, shown: &str) -> Option<Running> {
        let (printed, server) = match command.strip_suffix(" &") {
            Some(command) => {
                let mut server = Running::start(&mut self.bash(&format!("exec {command}")));
                let printed = wait_for(command, || {
                    assert!(!server.has_ended(), "{}", server.stderr());
                    Some(server.stdout()).filter(|printed| printed.ends_with('\n'))
                });
                (printed, Some(server))
            }
            None => {
                let ran = Ran::of(&mut self.bash(&format!("exec 2>&1\n{command}")));
                assert_eq!(ran.status, Some(0), "$ {command}\n{}", ran.stdout);
                (ran.stdout, None)
            }
        };
        println!("$ {command}\n{printed}");
        assert!(fits(shown, &printed), "the guide shows:\n{shown}");
        server
    }

    fn bash(&self, command: &str) -> Command {
        let variables = self.shell.path("variables");
        let script = format!("source \"$0\"\n{command}\nexport -p >\"$0\"");
        let inherited = env::var_os("PATH").unwrap();
        let path = (self.programs.iter().cloned()).chain(env::split_paths(&inherited));
        let proctor = self.desk.command(&[]);
        let settings = proctor
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", &script])
            .arg(variables)
            .current_dir(self.desk.path(""))
            .stdin(Stdio::null())
            .envs(settings)
            .env("PATH", env::join_paths(path).unwrap())
            .env("no_proxy", without_proxy());
        bash
    }
}

/// Curl would send even a request for loopback to the machine's proxy.
fn without_proxy() -> String {
    format!("127.0.0.1,{}", env::var("no_proxy").unwrap_or_default())
}

/// Splits a `console` block into its commands, each with the output that is shown for it.
fn steps(block: &str) -> Vec<(String, String)> {
    let block = format!("\n{}", block.replace("\\\n", ""));
    let steps = block.split("\n$ ").skip(1);
    let steps = steps.map(|step| step.split_once('\n').unwrap_or((step, "")));
    Vec::from_iter(steps.map(|(command, shown)| (command.into(), shown.into())))
}

fn fits(shown: &str, printed: &str) -> bool {
    let lines = |text: &str| {
        let words = text
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()));
        let lines = words.filter(|words| !words.is_empty());
        Vec::from_iter(lines.map(|words| words.join(" ") + "\n"))
    };
    let pattern = String::from_iter(lines(shown).iter().map(|line| match line.as_str() {
        "...\n" => "(.*\n)*".to_owned(),
        line => regex::escape(line).replace(r"\.\.\.", ".*"),
    }));
    let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
    pattern.is_match(&lines(printed).concat())
}
