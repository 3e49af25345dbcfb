//! The `files` capability, as far as it is more than the workspace's own reads and listings.

use proctor_core::failure::Failure;

use super::Bridge;

impl Bridge {
    pub(super) async fn write(&self, path: &str, contents: &[u8]) -> Result<(), Failure> {
        let written = self.workspace.write(path, contents).await;
        // A write that failed may have taken space too.
        let limit = self.gate.limits().disk_bytes;
        self.workspace.check_written(limit)?;
        Ok(written?)
    }
}
