//! The `files` capability, as far as it is more than the workspace's own reads and listings.

use super::Bridge;
use crate::failure::Failure;
use crate::sandbox::over_disk_limit;

impl Bridge {
    /// An agent with no container has no guard on its disk but this.
    pub(super) async fn write(&self, path: &str, contents: &[u8]) -> Result<(), Failure> {
        self.workspace.write(path, contents).await?;
        let limit = self.gate.limits().disk_bytes;
        if self.workspace.added_bytes() > limit {
            Err(over_disk_limit(limit))?;
        }
        Ok(())
    }
}
