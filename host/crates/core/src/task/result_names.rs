//! The hint that the original harness can give: which files a faithful run produces.

use std::fs;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

/// Lists the files in the `pristine` capsule's results, by name alone, as the original does.
pub fn write_result_names(pristine: &Path, workspace: &Path) -> Result<()> {
    let (results, mut names) = (pristine.join("results"), Vec::new());
    if results.is_dir() {
        let entries = WalkDir::new(results).follow_root_links(false).min_depth(1);
        for entry in entries.sort_by_file_name() {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
    }
    let list = workspace.join("correct_result_paths.txt");
    Ok(fs::write(list, names.join("\n"))?)
}
