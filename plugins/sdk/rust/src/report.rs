//! `report.json`, which holds the agent's answers.

use crate::{Error, Value, files};

pub const PATH: &str = "report.json";

/// Replaces the report with these pairs of a question and its answer.
pub fn write(
    answers: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
) -> Result<(), Error> {
    files::write(PATH, format!("{:#}\n", Value::from_iter(answers)))
}

/// Whether the report is a JSON object with just these keys. The error tells a model what to mend.
pub fn check(questions: &[String]) -> Result<(), String> {
    match files::read_to_string(PATH) {
        Ok(text) => check_text(&text, questions),
        Err(Error::NotFound(_)) => Err(format!("/workspace/{PATH} does not exist.")),
        // With `files` withheld the shell may still have written it, and refusing for ever would help nobody.
        Err(Error::Denied(_)) => Ok(()),
        Err(error) => Err(format!("/workspace/{PATH} cannot be read ({error}).")),
    }
}

fn check_text(text: &str, questions: &[String]) -> Result<(), String> {
    let answers = match text.trim_start_matches('\u{feff}').parse() {
        Ok(Value::Object(answers)) => answers,
        Ok(_) => {
            return Err(format!(
                "{PATH} must be one JSON object, from each question to its answer."
            ));
        }
        Err(error) => return Err(format!("{PATH} is not valid JSON: {error}.")),
    };
    let missing = questions
        .iter()
        .filter(|question| !answers.contains_key(*question));
    let unexpected = answers.keys().filter(|key| !questions.contains(key));
    let problems: Vec<_> = (missing.map(|key| ("Missing", key)))
        .chain(unexpected.map(|key| ("Unexpected", key)))
        .map(|(problem, key)| format!("{problem}: {}", Value::from(key.as_str())))
        .collect();
    if problems.is_empty() {
        return Ok(());
    }
    Err(format!(
        "The keys of {PATH} must be exactly the questions.\n{}",
        problems.join("\n")
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_report_needs_exactly_the_questions_as_its_keys() {
        let check = |text| super::check_text(text, &["fig Say \"a\".".into()]);
        assert_eq!(check("\u{feff}{\"fig Say \\\"a\\\".\": 1}"), Ok(()));
        let problems = check(r#"{"Say a": 1}"#).unwrap_err();
        assert!(
            problems.ends_with("Missing: \"fig Say \\\"a\\\".\"\nUnexpected: \"Say a\""),
            "{problems}"
        );
        assert!(check("[]").unwrap_err().contains("one JSON object"));
        assert!(check("{'a': 1}").unwrap_err().contains("line 1 column 2"));
    }
}
