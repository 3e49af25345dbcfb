//! The `shell` capability.

use std::time::Duration;

use proctor_core::failure::Failure;
use proctor_core::transcript::Output;

use super::Bridge;

impl Bridge {
    pub(super) async fn exec(
        &self,
        command: &str,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, Failure> {
        let sandbox = self.container.sandbox().await?;
        let timeout = timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        // With no limit of its own, a command ends with its attempt.
        let timeout = timeout.unwrap_or(self.gate.limits().time());
        let mut output = sandbox.exec(command, timeout).await?;
        output.stderr.push_str(&self.gate.take_untold());
        Ok(output)
    }
}
