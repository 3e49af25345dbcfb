//! The broker behind the container's `docker` runs the task's own image, and nothing else.

use std::sync::{Arc, Mutex};

use futures::StreamExt;
use proctor_core::failure::{CallError, Failure};
use proctor_core::locking::Locked;
use proctor_core::text;
use proctor_core::transcript::{Call, Origin, Output, Reply};
use proctor_sandbox::docker_command::{Command, Run};
use proctor_sandbox::limits::SUPERVISOR_REPLY;
use proctor_sandbox::protocol::{Invocation, Launch, MAX_FRAME_BYTES, Message};
use proctor_sandbox::task_image::TaskImage;
use proctor_sandbox::{Client, Sandbox, docker_command as arguments, image_name, launch_too_long};
use tokio::net::UnixListener;

use super::{listings, volumes};
use crate::bridge::gate::Gate;
use crate::limits::{DOCKER_CLIENTS, IMAGE_NAMES};

pub struct Broker {
    pub gate: Arc<Gate>,
    pub sandbox: Arc<Sandbox>,
    pub capsule: String,
    pub gpu: bool,
    /// This is None if REPRODUCING.md names none, or the operator withheld `docker`.
    pub image: Option<TaskImage>,
    /// `docker build` has given the image these names.
    pub tags: Mutex<Vec<String>>,
}

impl Broker {
    pub async fn serve(self, listener: UnixListener) {
        let accept = async |listener: UnixListener| loop {
            match listener.accept().await {
                Ok((stream, _)) => return Some((Client::new(stream), listener)),
                // The host is out of descriptors, for now.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        };
        let clients = futures::stream::unfold(listener, accept);
        let served = clients.for_each_concurrent(DOCKER_CLIENTS, async |client| {
            if let Ok(client) = client {
                self.handle(client).await;
            }
        });
        served.await;
    }

    async fn handle(&self, mut client: Client) {
        let request = tokio::time::timeout(SUPERVISOR_REPLY, client.receive()).await;
        let Ok(Some(Message::Docker(invocation))) = request else {
            return;
        };
        let arguments = invocation.arguments.clone();
        let call = Call::Docker { arguments };
        let work = async { Ok(Reply::Output(self.perform(&invocation, &mut client).await?)) };
        let passed = self.gate.pass(Origin::Container, &call, work).await;
        match passed.map(|passed| passed.result) {
            Ok(Ok(Reply::Output(output))) => {
                client.send(Message::Stdout(output.stdout.into())).await;
                client
                    .send(Message::Exit(output.exit_code.unwrap_or(1)))
                    .await;
            }
            Ok(Err(error)) => client.send(Message::Failed(error.to_string())).await,
            _ => {}
        }
    }

    /// A sibling's output goes straight to the client, and from there into its command's reply.
    async fn perform(
        &self,
        invocation: &Invocation,
        client: &mut Client,
    ) -> Result<Output, Failure> {
        let (stdout, exit_code) = match arguments::parse(&invocation.arguments)? {
            Command::Run(run) => (String::new(), self.run(*run, invocation, client).await?),
            Command::Pull(name) => (listings::pulled(&name, self.find(&name)?), 0),
            Command::Inspect(name) => (listings::inspection(&name, self.find(&name)?), 0),
            Command::Build { context, tags } => (self.build(&context, tags, invocation)?, 0),
            Command::Images { is_quiet } => (listings::images(self.image.as_ref(), is_quiet), 0),
            Command::Containers { is_quiet } => (listings::containers(is_quiet), 0),
            Command::Remove => (String::new(), 0),
            Command::Version => (listings::VERSION.into(), 0),
            Command::Help => (listings::help(self.image.as_ref()), 0),
        };
        Ok(Output {
            exit_code: Some(exit_code),
            stdout,
            ..Output::default()
        })
    }

    fn image(&self) -> Result<&TaskImage, CallError> {
        let none =
            "this task's REPRODUCING.md names no image. Run the code directly, in this shell.";
        self.image.as_ref().ok_or(CallError::NotFound(none.into()))
    }

    fn find(&self, name: &str) -> Result<&TaskImage, CallError> {
        let image = self.image()?;
        let tags = self.tags.locked();
        if image.answers_to(name) || tags.iter().any(|tag| image_name::is_same(tag, name)) {
            return Ok(image);
        }
        Err(CallError::Denied(format!(
            "{} is not available. The only image here is the task's own: {}",
            text::one_line(name, 200),
            image.name
        )))
    }

    /// This builds nothing: the agent may have changed the Dockerfile, and a build is not confined.
    fn build(
        &self,
        context: &str,
        tags: Vec<String>,
        invocation: &Invocation,
    ) -> Result<String, CallError> {
        let image = self.image()?;
        let environment = format!("{}/environment", self.capsule);
        if volumes::locate(context, &invocation.folder, &self.capsule).ok() != Some(environment) {
            return Err(CallError::Denied(format!(
                "only the capsule's environment/ can be built, and that is done already. Run the image {}",
                image.name
            )));
        }
        let report = listings::built(image, &tags);
        let mut known = self.tags.locked();
        known.extend(tags);
        let excess = known.len().saturating_sub(IMAGE_NAMES);
        known.drain(..excess);
        Ok(report)
    }

    async fn run(
        &self,
        run: Run,
        invocation: &Invocation,
        client: &mut Client,
    ) -> Result<i32, Failure> {
        let image = self.find(&run.image)?;
        let launch = self.launch(&run, image, invocation)?;
        let locate = |volume| volumes::locate_both(volume, &invocation.folder, &self.capsule);
        let volumes = run.volumes.iter().map(locate).collect::<Result<_, _>>()?;
        if run.wants_gpu && !self.gpu {
            let warning = "docker: this task is given no GPU, so it runs without one\n";
            client.send(Message::Stderr(warning.into())).await;
        }
        let sibling =
            (self.sandbox).run_sibling(&image.id, launch, volumes, run.is_interactive, client);
        sibling.await
    }

    /// None of this reaches the engine. The supervisor in the sibling applies it.
    fn launch(
        &self,
        run: &Run,
        image: &TaskImage,
        invocation: &Invocation,
    ) -> Result<Launch, CallError> {
        let mut command = match &run.entrypoint {
            Some(program) if program.is_empty() => Vec::new(),
            Some(program) => vec![program.clone()],
            None => image.entrypoint.clone(),
        };
        let is_default = run.command.is_empty() && run.entrypoint.is_none();
        command.extend_from_slice(if is_default {
            &image.command
        } else {
            &run.command
        });
        if command.is_empty() {
            return Err(CallError::Invalid(
                "the image has no command of its own. Put one after its name, such as `bash run`."
                    .into(),
            ));
        }
        let folder = run.workdir.as_ref().unwrap_or(&image.workdir);
        Ok(Launch {
            command,
            folder: format!("/{}", folder.trim_start_matches('/')),
            user: run.user.as_ref().unwrap_or(&image.user).clone(),
            environment: environment(&run.environment, &invocation.environment)?,
        })
    }
}

/// Each setting is `NAME=VALUE` or `NAME`. A short list can name one long variable many times.
fn environment(
    settings: &[String],
    inherited: &[(String, String)],
) -> Result<Vec<(String, String)>, CallError> {
    let variables = settings.iter().filter_map(|setting| {
        setting.split_once('=').or_else(|| {
            let (name, value) = inherited.iter().find(|(name, _)| name == setting)?;
            Some((name.as_str(), value.as_str()))
        })
    });
    let mut bytes = 0;
    let copy = |(name, value): (&str, &str)| {
        bytes += name.len() + value.len();
        match bytes > MAX_FRAME_BYTES {
            true => Err(launch_too_long()),
            false => Ok((name.to_owned(), value.to_owned())),
        }
    };
    variables.map(copy).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_variable_is_not_copied_beyond_what_a_frame_holds() {
        let inherited = [("A".to_owned(), "x".repeat(MAX_FRAME_BYTES / 2))];
        let named = |times| environment(&vec!["A".to_owned(); times], &inherited);
        assert!(named(1).is_ok_and(|variables| variables == inherited));
        assert_eq!(named(256).err(), Some(launch_too_long()));
    }
}
