//! The versions of CORE-Bench, and what the later one withholds beyond the hard level.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// A task follows the conditions of one version of the benchmark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BenchmarkVersion {
    #[default]
    #[serde(rename = "1")]
    V1,
    #[serde(rename = "1.1")]
    V1_1,
}

const FOLDERS: [&str; 4] = ["results", "cache", "Cache", "__pycache__"];
const RECIPES: [&str; 3] = ["REPRODUCING.md", "code/run", "code/run.sh"];
const DATA_ENDINGS: [&str; 6] = [".csv", ".txt", ".json", ".parquet", ".h5", ".hdf5"];

impl BenchmarkVersion {
    pub fn is_first(&self) -> bool {
        *self == Self::V1
    }

    /// Says whether the hard level also goes without this file, whose path is relative to the capsule.
    pub fn withholds_file(self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let is_training_data =
            name.contains("train") && DATA_ENDINGS.iter().any(|end| name.ends_with(end));
        let is_checkpoint = name.starts_with("checkpoint") || name.contains(".ckpt");
        let is_recipe = RECIPES.iter().any(|recipe| path.ends_with(recipe));
        (self == Self::V1_1 && (is_training_data || is_checkpoint || is_recipe))
            || (path.ancestors().skip(1)).any(|folder| self.withholds_folder(folder))
    }

    /// Says whether the hard level also goes without this folder, and all that is in it.
    pub fn withholds_folder(self, path: &Path) -> bool {
        self == Self::V1_1 && FOLDERS.iter().any(|name| path.ends_with(name))
    }
}
