//! Lays a repository out as a capsule, with a run script and REPRODUCING.md.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use proctor_core::task::Capsule;
use walkdir::WalkDir;

use super::request::Request;
use crate::files;

const RUN_SCRIPTS: [&str; 2] = ["run", "run.sh"];
const USUAL_NAMES: [&str; 4] = ["main", "run", "run_all", "reproduce"];

/// This is what a capsule's files say of it.
pub struct Layout {
    pub title: String,
    pub language: &'static str,
    pub prompt: String,
}

/// Moves `source` to `capsule`. A Code Ocean export keeps its folders, and anything else becomes `code/`.
pub fn make(source: &Path, capsule: &Path, id: &str, request: &Request) -> Result<Layout> {
    let has_folder = |name| {
        source
            .join(name)
            .symlink_metadata()
            .is_ok_and(|it| it.is_dir())
    };
    let marks = ["environment", "metadata", "REPRODUCING.md", "code/run"];
    let is_export = has_folder("code") && marks.iter().any(|mark| source.join(mark).exists());
    let code = capsule.join("code");
    fs::create_dir_all(capsule)?;
    fs::rename(source, if is_export { capsule } else { &code })?;
    files::remove(&capsule.join("results"))?;
    remove_stray_links(capsule)?;

    let command = request
        .command
        .clone()
        .map_or_else(|| find_command(&code), Ok)?;
    let steps = steps(&code, &command);
    let script = write_run_script(&code, &command)?;
    write_instructions(capsule, id, script, request.image.as_deref())?;
    let title = request
        .title
        .clone()
        .or_else(|| title(capsule))
        .unwrap_or_else(|| id.to_owned());
    let prompt =
        (request.prompt.clone()).unwrap_or_else(|| format!("In the folder code, run: {steps}"));
    if readme(capsule).is_none() {
        files::write(&code.join("README.md"), &format!("# {title}\n\n{prompt}\n"))?;
    }
    let language = language(capsule, &steps)?;
    Ok(Layout {
        title,
        language,
        prompt,
    })
}

/// Through a link that leads out of the capsule, the host would read or write a file of its own.
fn remove_stray_links(capsule: &Path) -> Result<()> {
    let root = capsule.canonicalize()?;
    for entry in WalkDir::new(&root) {
        let entry = entry?;
        let is_inside = || {
            entry
                .path()
                .canonicalize()
                .is_ok_and(|to| to.starts_with(&root))
        };
        if entry.path_is_symlink() && !is_inside() {
            let name = entry.path().strip_prefix(&root)?.display();
            tracing::warn!("left out {name}, a link to something that is not in the repository");
            files::remove(entry.path())?;
        }
    }
    Ok(())
}

fn find_command(code: &Path) -> Result<String> {
    if let Some(script) = RUN_SCRIPTS.iter().find(|name| code.join(name).is_file()) {
        return Ok(format!("bash {script}"));
    }
    let mut programs = files::list(code)?;
    programs.retain(|name| files::has_extension(name, &["py", "r"]) && !name.ends_with("setup.py"));
    programs.retain(|name| !name.ends_with("__init__.py") && !name.starts_with("renv"));
    programs.sort_by_key(|name| name.components().count());
    let is_usual = |name: &Path| {
        let name = name.with_extension("").to_string_lossy().to_lowercase();
        USUAL_NAMES.contains(&name.as_str())
    };
    let likely = Vec::from_iter(
        programs
            .iter()
            .filter(|name| programs.len() == 1 || is_usual(name)),
    );
    let command = |program: &Path| -> Result<String> {
        let interpreter = if files::has_extension(program, &["r"]) {
            "Rscript"
        } else {
            "python"
        };
        Ok(format!(
            "{interpreter} {}",
            shlex::try_quote(&program.to_string_lossy())?
        ))
    };
    match (&likely[..], programs.first()) {
        ([only], _) => command(only),
        (_, Some(first)) => bail!(
            "cannot tell what to run; give --command, as in --command {:?}",
            command(first)?
        ),
        (_, None) => bail!("cannot tell what to run; give --command"),
    }
}

/// The hard level withholds a run script, so an agent is told what is in it.
fn steps(code: &Path, command: &str) -> String {
    let script = ["bash ", "sh ", "./"]
        .iter()
        .fold(command.trim(), |rest, it| rest.trim_start_matches(it));
    let script = RUN_SCRIPTS
        .contains(&script)
        .then(|| files::read_text(&code.join(script)));
    let Some(script) = script.flatten() else {
        return command.trim().to_owned();
    };
    let is_step =
        |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("set ");
    let steps = Vec::from_iter(script.lines().map(str::trim).filter(is_step));
    steps.join("\n").replace(" \"$@\"", "")
}

/// Returns the script's name. The repository's own scripts stay as they are.
fn write_run_script(code: &Path, command: &str) -> Result<&'static str> {
    let Some(name) = RUN_SCRIPTS
        .into_iter()
        .find(|name| !code.join(name).exists())
    else {
        let own = RUN_SCRIPTS
            .into_iter()
            .find(|name| command == format!("bash {name}"));
        return own.context("the repository has both run and run.sh, so --command must be `bash run` or `bash run.sh`");
    };
    let script = include_str!("run.sh").replace("# The analysis goes here.\n    :", command.trim());
    files::write(&code.join(name), &script).map(|()| name)
}

fn write_instructions(capsule: &Path, id: &str, script: &str, image: Option<&str>) -> Result<()> {
    let words = id.split(['.', '_', '-']).filter(|word| !word.is_empty());
    let tag = Vec::from_iter(words).join("-").to_lowercase() + "-environment";
    let build = match image {
        Some(_) => String::new(),
        None => format!(
            "Build the image:\n\n```shell\ncd environment && docker build . --tag {tag}; cd ..\n```\n\n"
        ),
    };
    let had_gpu = Capsule::instructions(capsule).is_some_and(|old| old.contains("--gpus"));
    let (gpus, image) = (
        if had_gpu { " --gpus all" } else { "" },
        image.unwrap_or(&tag),
    );
    let volumes =
        ["data", "code", "results"].map(|name| format!("  --volume \"$PWD/{name}\":/{name} \\\n"));
    let text = format!(
        "# Reproducing the results\n\nGive these commands in this folder.\n\n{build}\
         Run the analysis, which writes to `results`:\n\n\
         ```shell\ndocker run --rm{gpus} --workdir /code \\\n{}  {image} bash {script}\n```\n",
        volumes.concat()
    );
    files::write(&capsule.join("REPRODUCING.md"), &text)
}

fn readme(capsule: &Path) -> Option<String> {
    let entries = [capsule.to_owned(), capsule.join("code")].map(fs::read_dir);
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    files::read_text(
        &paths
            .filter(|path| files::is_readme(path) && path.is_file())
            .min()?,
    )
}

fn title(capsule: &Path) -> Option<String> {
    let named = || {
        let metadata = files::read_text(&capsule.join("metadata/metadata.yml"))?;
        let mut lines = metadata
            .lines()
            .skip_while(|line| !line.starts_with("name:"));
        let first = lines.next()?.trim_start_matches("name:");
        let rest = lines.take_while(|line| line.starts_with(' '));
        let words = rest.fold(first.to_owned(), |name, line| name + " " + line.trim());
        Some(words.trim().trim_matches(['\'', '"']).to_owned())
    };
    let headed = || {
        let readme = readme(capsule)?;
        let heading = readme.lines().find(|line| line.starts_with('#'))?;
        Some(heading.trim_matches(['#', ' ']).to_owned())
    };
    named().or_else(headed).filter(|title| !title.is_empty())
}

fn language(capsule: &Path, steps: &str) -> Result<&'static str> {
    let names = files::list(&capsule.join("code"))?;
    let count = |extensions| {
        names
            .iter()
            .filter(|name| files::has_extension(name, extensions))
            .count()
    };
    let is_r = match (steps.contains("Rscript"), steps.contains("python")) {
        (true, false) => true,
        (false, true) => false,
        _ => count(&["r", "rmd"]) > count(&["py", "ipynb"]),
    };
    Ok(if is_r { "R" } else { "Python" })
}
