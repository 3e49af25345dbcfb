//! A recipe says what to install on the default image.

use std::path::Path;

use anyhow::Result;
use proctor_sandbox::recipe::DEFAULT_IMAGE;

use crate::files;

/// This writes what an image holds, in the files that [`Recipe::pinned`] reads.
pub const LIST_INSTALLED: &str = r#"cd /workspace
    dpkg-query -W -f '${db:Status-Abbrev}${Package}=${Version}\n' 'r-cran-*' | sed -n 's/^ii *//p' >apt.txt
    python -m pip freeze --all >requirements.txt
    micromamba env export -n base --explicit >conda.txt"#;

const CONDA: &str = "micromamba install -y -n base -f FILE && micromamba clean -ay";

/// Each field is the text of a file, and is empty if there is nothing of its kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipe {
    /// This tells the author where the packages come from.
    pub description: String,
    pub apt: String,
    pub conda: String,
    pub conda_yaml: String,
    pub pip: String,
    pub renv: String,
}

impl Recipe {
    /// Replaces `folder` with a Dockerfile and the lists that it installs.
    pub fn write(&self, folder: &Path) -> Result<()> {
        files::remove(folder)?;
        let steps = [
            (
                "apt.txt",
                &self.apt,
                "apt-get update && xargs -a FILE apt-get install -y --no-install-recommends",
            ),
            ("conda.txt", &self.conda, CONDA),
            ("environment.yml", &self.conda_yaml, CONDA),
            (
                "requirements.txt",
                &self.pip,
                "python -m pip install --no-cache-dir -r FILE",
            ),
            (
                "renv.lock",
                &self.renv,
                r#"Rscript -e 'renv::restore(lockfile = "FILE", library = .Library, prompt = FALSE)'"#,
            ),
        ];
        let mut dockerfile = format!(
            "FROM {DEFAULT_IMAGE}\n\
             # Every pip is to trust the image's certificates, which may include a mirror's.\n\
             ARG PIP_CERT=/etc/ssl/certs/ca-certificates.crt\n\
             # With no network, renv could not fill a project's own library.\n\
             ENV RENV_CONFIG_AUTOLOADER_ENABLED=FALSE RENV_ACTIVATE_PROJECT=FALSE\n"
        );
        for (name, list, command) in steps.into_iter().filter(|(_, list, _)| !list.is_empty()) {
            files::write(&folder.join(name), list)?;
            let command = command.replace("FILE", &format!("/environment/{name}"));
            dockerfile += &format!("COPY {name} /environment/\nRUN {command}\n");
        }
        files::write(&folder.join("Dockerfile"), &dockerfile)
    }

    /// Returns a recipe for just the versions that [`LIST_INSTALLED`] wrote in `folder`.
    pub fn pinned(&self, folder: &Path) -> Self {
        let read = |name, is_used: bool| {
            let list = is_used.then(|| files::read_text(&folder.join(name)));
            list.flatten().unwrap_or_default()
        };
        let has_yaml = !self.conda_yaml.is_empty();
        let installed = read("requirements.txt", has_yaml || !self.pip.is_empty());
        let is_index = |line: &&str| {
            ["-i", "-f", "--index", "--extra", "--find"]
                .iter()
                .any(|it| line.starts_with(it))
        };
        // What came from a file is conda's, and is in its list.
        let from_pip = installed.lines().filter(|line| !line.contains("@ file:"));
        let pip = self.pip.lines().filter(is_index).chain(from_pip);
        Self {
            description: "the versions that were just installed".into(),
            apt: read("apt.txt", !self.apt.is_empty()),
            conda: read("conda.txt", has_yaml || !self.conda.is_empty()),
            conda_yaml: String::new(),
            pip: list(pip),
            renv: self.renv.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        [
            &self.apt,
            &self.conda,
            &self.conda_yaml,
            &self.pip,
            &self.renv,
        ]
        .iter()
        .all(|it| it.is_empty())
    }
}

/// Puts each item on a line.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let line = |text: String, item: &str| text + item + "\n";
    (items.into_iter()).fold(String::new(), |text, item| line(text, item.as_ref()))
}
