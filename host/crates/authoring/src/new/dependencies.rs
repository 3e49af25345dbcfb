//! Reads what a repository needs, as recipes to try in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use proctor_core::text;
use regex::Regex;
use serde::Deserialize;

use super::recipe::{Recipe, list};
use crate::files;
use crate::limits::INCLUDE_DEPTH;

/// Most packages of the years before the default image's Python have wheels for this one.
const OLDER_PYTHON: &str = "3.8";
const BASE_R: &str = "base compiler datasets graphics grDevices grid methods parallel splines \
    stats stats4 tcltk tools utils renv";

/// Returns the file that says most about the environment.
pub fn find(capsule: &Path, language: &str) -> Option<PathBuf> {
    let own = if language == "R" {
        "renv.lock"
    } else {
        "requirements.txt"
    };
    let names = [
        "Dockerfile",
        "environment.yml",
        "environment.yaml",
        "conda.yml",
        "conda.yaml",
        own,
    ];
    let folders = [
        "environment",
        "code",
        "",
        "code/binder",
        "code/.binder",
        "code/docker",
    ];
    let paths = names
        .iter()
        .flat_map(|name| folders.map(|folder| capsule.join(folder).join(name)));
    paths.into_iter().find(|path| path.is_file())
}

/// Reads a conda file, an R lock file or pip's requirements. `python` is the author's choice.
pub fn recipes(file: &Path, code: &Path, python: Option<&str>) -> Result<Vec<Recipe>> {
    let name = file.file_name().unwrap_or_default().display();
    let content =
        files::read_text(file).with_context(|| format!("cannot read {}", file.display()))?;
    if files::has_extension(file, &["yml", "yaml"]) {
        return Ok(vec![Recipe {
            description: name.to_string(),
            conda_yaml: content,
            ..Recipe::default()
        }]);
    }
    if files::has_extension(file, &["lock"]) {
        return from_lock(content).with_context(|| format!("{name} is no lock file of renv's"));
    }
    let root = if file.starts_with(code) {
        code
    } else {
        file.parent().unwrap_or(code)
    };
    let pip = requirements(file, root, INCLUDE_DEPTH)?;
    let mut versions = match python {
        Some(chosen) => vec![Some(chosen.to_owned())],
        None => Vec::from_iter(declared_python(code).map(Some).into_iter().chain([None])),
    };
    if python.is_none() && !versions.contains(&Some(OLDER_PYTHON.into())) {
        versions.push(Some(OLDER_PYTHON.into()));
    }
    let recipe = |version: Option<String>| Recipe {
        pip: pip.clone(),
        ..with_python(&name.to_string(), version.as_deref())
    };
    Ok(versions.into_iter().map(recipe).collect())
}

/// With no list, R's packages are those that the code loads. Python's cannot be told from its imports.
pub fn unlisted(code: &Path, language: &str, python: Option<&str>) -> Result<Vec<Recipe>> {
    let bare = with_python("the default one", python);
    let packages = if language == "R" {
        loaded_in_r(code)?
    } else {
        BTreeSet::new()
    };
    if packages.is_empty() {
        return Ok(vec![bare]);
    }
    let debian = Recipe {
        description: "Debian's builds of the packages that the code loads".into(),
        apt: list(packages.iter().map(|name| format!("r-cran-{name}"))),
        ..Recipe::default()
    };
    let conda = Recipe {
        description: "conda's builds of the packages that the code loads".into(),
        conda: list(packages.iter().map(|name| format!("r-{name}"))),
        ..Recipe::default()
    };
    Ok(vec![debian, conda, bare])
}

fn with_python(what: &str, version: Option<&str>) -> Recipe {
    Recipe {
        description: version.map_or(what.into(), |it| format!("{what}, with Python {it}")),
        conda: version.map_or(String::new(), |it| format!("python={it}\npip\n")),
        ..Recipe::default()
    }
}

/// The image is built without the repository, so included files are copied in and its own packages left out.
fn requirements(file: &Path, root: &Path, depth: usize) -> Result<String> {
    let is_inside = file
        .canonicalize()
        .is_ok_and(|file| root.canonicalize().is_ok_and(|root| file.starts_with(root)));
    let content = files::read_text(file).filter(|_| is_inside || depth == INCLUDE_DEPTH);
    let content = content.with_context(|| {
        format!(
            "the requirements include {}, which is not in the repository",
            file.display()
        )
    })?;
    ensure!(depth > 0, "the requirements include each other");
    let mut kept = String::new();
    for line in content.lines().map(str::trim) {
        let included = line
            .strip_prefix("--requirement")
            .or_else(|| line.strip_prefix("-r"));
        let target = line
            .trim_start_matches("--editable")
            .trim_start_matches("-e")
            .trim_start();
        if let Some(name) = included {
            let name = name
                .trim_start_matches('=')
                .split(" #")
                .next()
                .unwrap_or_default();
            kept += &requirements(&file.with_file_name(name.trim()), root, depth - 1)?;
        } else if target.starts_with(['.', '/']) || line.starts_with("-c") {
            tracing::warn!(
                "left {line:?} out of the image; the code can import its own folders where they are"
            );
        } else if !line.is_empty() && !line.starts_with('#') {
            kept += &list(line.split(" @ file:").next());
        }
    }
    Ok(kept)
}

/// Returns the newest version that the first file to name one names.
fn declared_python(code: &Path) -> Option<String> {
    let patterns = [
        (".python-version", r"^3\.(\d+)"),
        ("runtime.txt", r"^python-3\.(\d+)"),
        ("pyproject.toml", r":: Python :: 3\.(\d+)"),
        ("setup.cfg", r":: Python :: 3\.(\d+)"),
        ("setup.py", r":: Python :: 3\.(\d+)"),
    ];
    patterns.into_iter().find_map(|(name, pattern)| {
        let content = files::read_text(&code.join(name))?;
        let pattern = Regex::new(pattern).expect("a valid pattern");
        let minors = pattern
            .captures_iter(&content)
            .filter_map(|found| found[1].parse::<u32>().ok());
        Some(format!("3.{}", minors.max()?))
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Lock {
    r: Versioned,
    #[serde(default)]
    packages: BTreeMap<String, Versioned>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Versioned {
    version: String,
}

/// Conda's builds come first, since they need no compiling and bring their own libraries.
fn from_lock(content: String) -> Result<Vec<Recipe>> {
    let mut lock: Lock = text::parse_json(content.as_bytes())?;
    lock.packages.remove("renv");
    let r = format!(
        "r-base={}\n",
        Vec::from_iter(lock.r.version.split('.').take(2)).join(".")
    );
    let names = || {
        lock.packages
            .keys()
            .map(|name| format!("r-{}", name.to_lowercase()))
    };
    let versions = lock
        .packages
        .values()
        .map(|it| it.version.replace('-', "_"));
    let exact = names()
        .zip(versions)
        .map(|(name, version)| format!("{name}=={version}"));
    let recipe = |description: &str, conda, renv| Recipe {
        description: description.into(),
        conda,
        renv,
        ..Recipe::default()
    };
    Ok(vec![
        recipe(
            "conda's builds of the versions in renv.lock",
            r.clone() + &list(exact),
            String::new(),
        ),
        recipe("renv.lock, restored from source", r + "r-renv\n", content),
        recipe(
            "conda's builds of the packages in renv.lock, in other versions",
            list(names()) + "r-base\n",
            String::new(),
        ),
    ])
}

/// Returns the packages' names in lower case.
fn loaded_in_r(code: &Path) -> Result<BTreeSet<String>> {
    static LOAD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"\b(?:library|require)\(\s*["']?([A-Za-z][A-Za-z0-9.]+)["']?\s*(?:\)|,\s*(?:quiet|warn))|\b([A-Za-z][A-Za-z0-9.]+)::\w"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut packages = BTreeSet::new();
    for name in files::list(code)? {
        if files::has_extension(&name, &["r", "rmd"]) && !name.starts_with("renv") {
            let content = files::read_text(&code.join(name)).unwrap_or_default();
            let code = content.lines().filter_map(|line| line.split('#').next());
            let found = code.flat_map(|line| LOAD.captures_iter(line));
            packages.extend(
                found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_lowercase())),
            );
        }
    }
    packages.retain(|name| {
        BASE_R
            .split_whitespace()
            .all(|base| !base.eq_ignore_ascii_case(name))
    });
    Ok(packages)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, files: &[(&str, &[u8])]) -> Result<Vec<Recipe>> {
        let folder = tempfile::tempdir().unwrap();
        let code = folder.path().join("code");
        files::write_all(&code, files);
        files::write_all(folder.path(), &[("private.txt", "secret")]);
        recipes(&code.join(name), &code, None)
    }

    #[test]
    fn requirements_are_read_as_people_save_them() {
        let main = files::utf16("# Pins\r\n-r more.txt\r\n-e .\r\nsix @ file:///build/six\r\n");
        let setup = b"'Language :: Python :: 3.10', 'Language :: Python :: 3.7'";
        let files: [(_, &[u8]); 3] = [
            ("requirements.txt", &main),
            ("more.txt", b"numpy~=1.16"),
            ("setup.py", setup),
        ];
        let found = read("requirements.txt", &files).unwrap();
        assert_eq!(found[0].pip, "numpy~=1.16\nsix\n");
        let pythons = Vec::from_iter(found.iter().map(|recipe| recipe.conda.as_str()));
        assert_eq!(pythons, ["python=3.10\npip\n", "", "python=3.8\npip\n"]);
    }

    #[test]
    fn requirements_include_nothing_from_outside_the_repository() {
        for (content, cause) in [
            ("-r ../private.txt", "not in the repository"),
            ("-r a.txt", "each other"),
        ] {
            let error = read("a.txt", &[("a.txt", content.as_bytes())]).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn the_locked_versions_of_r_come_first() {
        let lock = br#"{"R": {"Version": "4.3.1"}, "Packages": {"MASS": {"Version": "7.3-60"}, "renv": {"Version": "1.0"}}}"#;
        let found = read("renv.lock", &[("renv.lock", lock)]).unwrap();
        assert_eq!(found[0].conda, "r-base=4.3\nr-mass==7.3_60\n");
        assert_eq!(found[1].renv.as_bytes(), lock);
        assert_eq!(found[2].conda, "r-mass\nr-base\n");
    }

    #[test]
    fn without_a_lock_the_packages_are_those_that_the_code_loads() {
        let folder = tempfile::tempdir().unwrap();
        let code = "library(MASS); require('stats')\n# library(old)\nlibrary(each, character.only = TRUE)\nboot::boot(x)";
        files::write_all(folder.path(), &[("a.R", code)]);
        assert_eq!(
            unlisted(folder.path(), "R", None).unwrap()[0].apt,
            "r-cran-boot\nr-cran-mass\n"
        );
    }
}
