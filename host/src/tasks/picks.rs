//! An author picks among the questions that `tasks new` offers.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use proctor_authoring::new::Choice;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::output;

pub fn describe(choices: &[Choice]) -> String {
    let line = |(number, choice): (u32, &Choice)| {
        let mark = if choice.suggested { '*' } else { ' ' };
        let caution = choice
            .caution
            .map_or(String::new(), |why| format!("  ({why})"));
        format!(
            "{mark}{number:3}  {}  {}{caution}\n",
            choice.question, choice.answer
        )
    };
    (1..).zip(choices).map(line).collect()
}

/// Reads `all`, a list of numbers, or words of a question.
pub fn parse<'a>(pick: &str, choices: &'a [Choice]) -> Result<Vec<&'a Choice>> {
    let pick = pick.trim();
    let items = pick.split([',', ' ']).filter(|item| !item.is_empty());
    let picked: Vec<_> = match items.map(str::parse).collect::<Result<Vec<usize>, _>>() {
        Ok(numbers) => {
            let numbered = |number: usize| {
                let choice = number.checked_sub(1).and_then(|index| choices.get(index));
                choice.with_context(|| {
                    format!(
                        "there is no question {number}; pick from 1 to {}",
                        choices.len()
                    )
                })
            };
            numbers.into_iter().map(numbered).collect::<Result<_>>()?
        }
        Err(_) => {
            let words = pick.to_lowercase();
            let fits = |it: &&Choice| words == "all" || it.question.to_lowercase().contains(&words);
            choices.iter().filter(fits).collect()
        }
    };
    ensure!(
        !picked.is_empty(),
        "no question has the words {pick:?}; pick by number"
    );
    Ok(picked)
}

/// Asks until the answer makes sense, if a person is there to ask again.
pub async fn ask(choices: &[Choice]) -> Result<Vec<&Choice>> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        output::say("Which questions? Give their numbers, or press Enter for those with a star.");
        let line = lines.next_line().await?;
        let line = line.context("no question was picked; give --pick, --question or --yes")?;
        if line.trim().is_empty() {
            return Ok(choices.iter().filter(|choice| choice.suggested).collect());
        }
        match parse(&line, choices) {
            Err(error) if io::stdin().is_terminal() => output::error(&error),
            picked => return picked,
        }
    }
}
