//! Which commands to run, in the code folder.

use proctor_sdk::shell::quote;

const INTERPRETERS: [&str; 6] = ["python", "python3", "Rscript", "bash", "sh", "jupyter"];
const ENTRY_POINTS: [&str; 4] = ["main", "master", "run", "analysis"];

/// The scripts that the request names, or else the README, or else the likeliest. Each is run as the README says, if it does.
pub fn commands(request: &str, readme: &str, paths: &[&str]) -> Vec<String> {
    let scripts: Vec<_> = paths
        .iter()
        .copied()
        .filter(|path| by_extension(path).is_some())
        .collect();
    let documented = documented_commands(readme);
    let chosen = [request, &documented.join("\n"), readme]
        .into_iter()
        .map(|text| named_in(text, &scripts))
        .find(|named| !named.is_empty())
        .unwrap_or_else(|| likeliest(&scripts));
    let command = |script: &str| {
        let runs_it = |command: &&&str| {
            command
                .split_whitespace()
                .any(|word| word.trim_start_matches("./") == script)
        };
        documented
            .iter()
            .find(runs_it)
            .map(|&command| command.into())
            .or_else(|| by_extension(script))
    };
    chosen.into_iter().filter_map(command).collect()
}

/// Lines and inline code that start an interpreter, and have no placeholder to fill in.
fn documented_commands(readme: &str) -> Vec<&str> {
    let pieces = readme
        .split(['\n', '`'])
        .map(|piece| piece.trim().trim_start_matches("$ "));
    pieces
        .filter(|piece| {
            piece
                .split_once(' ')
                .is_some_and(|(program, _)| INTERPRETERS.contains(&program))
        })
        .filter(|piece| !piece.contains(['<', '[', '{', '\\']))
        .collect()
}

/// In the order of their mention. Of files with one name, that whose path is given wins, and then the shallowest.
fn named_in<'a>(text: &str, scripts: &[&'a str]) -> Vec<&'a str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut mentions = std::collections::BTreeMap::new();
    for &script in scripts {
        let name = script.rsplit('/').next().unwrap_or(script);
        for (start, _) in text.match_indices(name) {
            let end = start + name.len();
            if !text[..start].ends_with(is_name) && !text[end..].starts_with(is_name) {
                let best = mentions.entry(end).or_insert(script);
                if text[..end].ends_with(script)
                    && (script.len() > best.len() || !text[..end].ends_with(*best))
                {
                    *best = script;
                }
            }
        }
    }
    let mut named = Vec::new();
    for script in mentions.into_values() {
        if !named.contains(&script) {
            named.push(script);
        }
    }
    named
}

fn likeliest<'a>(scripts: &[&'a str]) -> Vec<&'a str> {
    let top: Vec<_> = scripts
        .iter()
        .copied()
        .filter(|script| !script.contains('/'))
        .collect();
    let is_entry = |script: &&str| {
        script
            .split('.')
            .next()
            .is_some_and(|stem| ENTRY_POINTS.contains(&&*stem.to_ascii_lowercase()))
    };
    top.iter()
        .copied()
        .find(is_entry)
        .map_or(top, |entry| vec![entry])
}

fn by_extension(path: &str) -> Option<String> {
    let script = quote(&format!("./{path}"));
    Some(match &*path.rsplit_once('.')?.1.to_ascii_lowercase() {
        "py" => format!("python -u {script}"),
        "r" => format!("Rscript {script}"),
        "sh" => format!("bash {script}"),
        "rmd" => format!(
            "Rscript -e 'rmarkdown::render(commandArgs(TRUE), \"html_document\", output_dir = \"/results\")' {script}"
        ),
        "ipynb" => format!(
            "python -m nbconvert --to html --execute --allow-errors --output-dir /results {script}"
        ),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::commands;

    const PATHS: &[&str] = &[
        "README.md",
        "fit.py",
        "main.R",
        "refit.py",
        "two words.sh",
        "a/go.py",
        "b/go.py",
    ];

    #[test]
    fn runs_what_the_request_names_in_its_order() {
        let request = "Run 'two words.sh', then refit.py and b/go.py. Keep refit.py's output.";
        let expected = [
            "bash './two words.sh'",
            "python -u './refit.py'",
            "python -u './b/go.py'",
        ];
        assert_eq!(commands(request, "python fit.py", PATHS), expected);
    }

    #[test]
    fn takes_arguments_from_the_readme_unless_they_are_placeholders() {
        let readme = "Usage:\n\n    python fit.py <data>\n\nFor the paper: `python fit.py --folds 5`. See also main.R.";
        assert_eq!(
            commands("Run fit.py.", readme, PATHS),
            ["python fit.py --folds 5"]
        );
        assert_eq!(commands("", readme, PATHS), ["python fit.py --folds 5"]);
    }

    #[test]
    fn with_no_guidance_runs_the_likeliest_script() {
        assert_eq!(commands("", "", PATHS), ["Rscript './main.R'"]);
        assert_eq!(
            commands("", "", &["only.py", "lib/util.py"]),
            ["python -u './only.py'"]
        );
        assert!(commands("", "", &["notes.txt"]).is_empty());
    }
}
