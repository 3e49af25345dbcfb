//! Questions about the stable, labelled values in a new capsule's output.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use proctor_tasks::mention::Number;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::number::json_number;
use super::outline::{Line, Outline, column_name, values};
use super::output::Output;
use super::reader::Reader;
use super::words;
use crate::limits::{CANDIDATES, LABEL_REACH_WORDS, OFFERED_LINE_BYTES, OFFERS};

/// These labels describe the machine or the day, and not the analysis.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:run.?time|time|elapsed|took|duration|date|sec(?:ond)?s?|ms|version|cores?|cpus?|threads?|memory|seed|pid|warning|line|bytes|[km]i?b)\b|\.(?:py|r):";
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub question: String,
    pub answer: Value,
}

/// Returns questions whose answers can be read from each run, and are the same in all.
pub fn offers(runs: &[&Output]) -> Vec<Offer> {
    let Some(first) = runs.first() else {
        return Vec::new();
    };
    let mut files: Vec<_> = first.texts.keys().collect();
    files.sort_by_key(|file| !is_the_log(file));
    let mut offers = Vec::new();
    for file in files {
        let room = if is_the_log(file) { OFFERS } else { OFFERS / 4 };
        let room = room.min(OFFERS - offers.len());
        let mut candidates = candidates(file, &first.texts[file]);
        // Results tend to come last.
        candidates.reverse();
        candidates.truncate(CANDIDATES);
        let stable = candidates
            .into_iter()
            .filter(|offer| is_stable(offer, runs));
        let stable: Vec<_> = stable.take(room).collect();
        offers.extend(stable.into_iter().rev());
    }
    offers
}

fn is_the_log(file: &Path) -> bool {
    file == Path::new("output")
}

fn is_stable(Offer { question, answer }: &Offer, runs: &[&Output]) -> bool {
    let reader = Reader::locate(question, std::slice::from_ref(answer), runs[0], &runs[..1]);
    reader.is_some_and(|reader| {
        runs.iter()
            .all(|run| reader.read(run).as_ref() == Ok(answer))
    })
}

/// Leaves out each question that two lines would answer.
fn candidates(file: &Path, text: &str) -> Vec<Offer> {
    let name = file.to_string_lossy();
    let converted = name.strip_suffix(".txt").filter(|name| name.contains('.'));
    let place = match is_the_log(file) {
        true => String::new(),
        false => format!(" in {}", converted.unwrap_or(&name)),
    };
    let outline = Outline::of(text);
    let (mut found, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    for ((index, line), title) in outline.lines.iter().enumerate().zip(own_titles(&outline)) {
        if line.text.len() > OFFERED_LINE_BYTES {
            continue;
        }
        let offers = |title: Option<&str>| {
            let section = section(&outline, index, title);
            let offer = |(label, answer): (String, Value)| Offer {
                question: format!("Report {label}{section}{place}."),
                answer,
            };
            let recurs = title.is_none() && outline.with_shape(&line.shape).len() > 1;
            Vec::from_iter(labelled(&outline, index, recurs).into_iter().map(offer))
        };
        // A line with a title of its own still answers the question that leaves the title out.
        let own = offers(title);
        let all = own.iter().cloned().chain(offers(None));
        for question in HashSet::<String>::from_iter(all.map(|offer| offer.question)) {
            *counts.entry(question).or_default() += 1;
        }
        let is_alone = |offer: &&Offer| {
            let alike = own.iter().filter(|other| other.question == offer.question);
            alike.count() == 1
        };
        found.extend(own.iter().filter(is_alone).cloned());
    }
    found.retain(|offer| counts[&offer.question] == 1);
    found
}

/// Returns for each line a title that no other line of its shape stands under, if it has one.
fn own_titles<'a>(outline: &Outline<'a>) -> Vec<Option<&'a str>> {
    let mut counts = HashMap::<_, usize>::new();
    for (index, line) in outline.lines.iter().enumerate() {
        for title in outline.titles(index) {
            *counts.entry((&line.shape, title.text)).or_default() += 1;
        }
    }
    let own = |(index, line): (usize, &Line)| {
        let titles = outline.titles(index).filter(|title| {
            counts[&(&line.shape, title.text)] == 1 && title_name(title.text).is_some()
        });
        title_name(titles.min_by_key(|title| !title.is_ruled())?.text)
    };
    outline.lines.iter().enumerate().map(own).collect()
}

fn title_name(title: &str) -> Option<&str> {
    tidy(title.split(": ").next()?)
}

/// A question may name a row by a count or a short setting. A longer number is a result itself.
fn is_key(number: &Number) -> bool {
    number.place >= 0 || !number.is_distinctive()
}

/// Returns each value on a line, with words that say what it is.
fn labelled(outline: &Outline, index: usize, recurs: bool) -> Vec<(String, Value)> {
    let line = &outline.lines[index];
    let is_value = |number: &Number| {
        let (before, after) = (
            &line.text[..number.span.start],
            &line.text[number.span.end..],
        );
        let numbers_an_item = before.trim().is_empty() && after.starts_with(['.', ')']);
        !numbers_an_item && !before.ends_with('^') && !after.starts_with(char::is_alphabetic)
    };
    let numbers: Vec<_> = values(line.text).filter(is_value).collect();
    let Some(first) = numbers.first() else {
        return Vec::from_iter(winner(line.text));
    };
    let has_words = |text: &str| words::split(text).next().is_some();
    let is_row = numbers.len() > 1 && !has_words(&line.text[first.span.end..numbers[1].span.start])
        || !has_words(line.text)
        || line.text[..first.span.start].ends_with([',', '\t', '|']);
    let header = line.header.map_or("", |header| outline.lines[header].text);
    let label = |position: usize| match is_row {
        true => cell_label(line.text, header, &numbers, position),
        false => inline_label(line.text, &numbers, position, recurs),
    };
    let labels =
        (0..numbers.len()).filter_map(|at| Some((label(at)?, json_number(numbers[at].value))));
    labels
        .filter(|(label, _)| !INCIDENTAL.is_match(label))
        .collect()
}

/// Reads a line such as `Best model: LASSO`.
fn winner(line: &str) -> Option<(String, Value)> {
    let (label, name) = line.split_once(": ")?;
    let (label, name) = (tidy(label)?, name.trim());
    let is_ranked = words::split(label).any(words::names_an_extreme);
    (is_ranked && tidy(name) == Some(name)).then(|| (format!("\"{label}\""), name.into()))
}

fn cell_label(line: &str, header: &str, numbers: &[Number], position: usize) -> Option<String> {
    let column = |number: &Number| tidy(column_name(header, line, &number.span));
    let (own, first) = (column(&numbers[position])?, &numbers[0]);
    Some(match tidy(&line[..first.span.start]) {
        Some(row) => format!("\"{own}\" for \"{row}\""),
        None if numbers.len() == 1 => format!("\"{own}\""),
        None if position == 0 || !is_key(first) => return None,
        None => format!(
            "\"{own}\" where \"{}\" is {}",
            column(first)?,
            &line[first.span.clone()]
        ),
    })
}

/// In a line that recurs, the first number says which it is, as in `Epoch 9 loss 0.05`.
fn inline_label(line: &str, numbers: &[Number], position: usize, recurs: bool) -> Option<String> {
    let since = position
        .checked_sub(1)
        .map_or(0, |previous| numbers[previous].span.end);
    let (span, is_last) = (&numbers[position].span, position + 1 == numbers.len());
    let after = tidy(&line[span.end..]).filter(|_| is_last);
    let before = &line[since..span.start];
    // In a line of cells, the earlier ones name other things.
    let cell = before.rsplit([',', '\t']).next();
    let cell = cell.filter(|cell| !cell.starts_with(' ')).and_then(tidy);
    let mut label = match (cell.or_else(|| tidy(before)), after) {
        (Some(before), Some(after)) => format!("the number in \"{before} ... {after}\""),
        (Some(before), None) => format!("\"{before}\""),
        (None, after) => format!("the number of {}", after?),
    };
    if recurs && numbers.len() > 1 {
        let key =
            tidy(&line[..numbers[0].span.end]).filter(|_| position > 0 && is_key(&numbers[0]))?;
        label += &format!(" for \"{key}\"");
    }
    Some(label)
}

/// Names the headings above a line, if they are needed to tell it from others.
fn section(outline: &Outline, index: usize, own_title: Option<&str>) -> String {
    let line = &outline.lines[index];
    let alike = outline.with_shape(&line.shape);
    if alike
        .iter()
        .rev()
        .take(2)
        .chain(alike.first())
        .all(|&other| outline.lines[other].heading == line.heading)
    {
        return String::new();
    }
    if let Some(title) = own_title {
        return format!(" under \"{title}\"");
    }
    let setting = line
        .heading
        .map(|heading| outline.lines[heading].text)
        .filter(
            |text| matches!(&Vec::from_iter(values(text))[..], [only] if !only.is_distinctive()),
        );
    let titles = outline.titles(index).map(|title| title.text).take(2);
    let mut names: Vec<_> = setting
        .into_iter()
        .chain(titles)
        .filter_map(title_name)
        .collect();
    names.dedup();
    names.reverse();
    match names.is_empty() {
        true => String::new(),
        false => format!(" under \"{}\"", names.join("\" and \"")),
    }
}

/// Returns a label without the marks around it, or None if it has no words or too many.
fn tidy(text: &str) -> Option<&str> {
    // R puts this before whatever it prints.
    let text = text.trim_start().trim_start_matches("[1]");
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '(');
    let text = text.trim_end_matches(|c: char| !c.is_alphanumeric() && c != ')');
    let count = words::split(text).count();
    (1..=LABEL_REACH_WORDS).contains(&count).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered(logs: [&str; 2]) -> Vec<String> {
        let [one, other] = logs.map(Output::of_log);
        let line = |offer: Offer| format!("{} {}", offer.question, offer.answer);
        offers(&[&one, &other]).into_iter().map(line).collect()
    }

    #[test]
    fn each_way_of_labelling_a_value_gives_a_question() {
        for (log, last) in [
            ("Size of 1st set: 17", r#"Report "Size of 1st set". 17"#),
            ("[1] \"mean age: 41.25\"", r#"Report "mean age". 41.25"#),
            ("23 motifs found!", "Report the number of motifs found. 23"),
            ("Best model: LASSO", r#"Report "Best model". "LASSO""#),
            (
                "epoch 1 loss 0.52\nepoch 2 loss 0.417",
                r#"Report "loss" for "epoch 2". 0.417"#,
            ),
            (
                "model,auc\nkNN,0.7\nSVM,0.913",
                r#"Report "auc" for "SVM". 0.913"#,
            ),
            (
                "k,error\n5,0.125\n9,0.375",
                r#"Report "error" where "k" is 9. 0.375"#,
            ),
            (
                "Train\nloss 0.125\nTest\nloss 0.375",
                r#"Report "loss" under "Test". 0.375"#,
            ),
            (
                "gap\t5S yield\n0.5\t41.25\n0.6000000000000001\t43.75",
                r#"Report "5S yield" where "gap" is 0.5. 41.25"#,
            ),
            (
                "      Altamira Los Catios\nRed        133        507",
                r#"Report "Los Catios" for "Red". 507"#,
            ),
        ] {
            assert_eq!(offered([log, log]).last().map(String::as_str), Some(last));
        }
    }

    #[test]
    fn a_summary_of_r_is_told_from_its_like_by_the_title_printed_above_it() {
        let summary = |title, digit| {
            format!(
                "[1] \"#### {title} ####\"\n\nCall:\nglm(formula = y ~ x)\n\nCoefficients:\n     \
                 Estimate Std. Error\ndose   1.22{digit}4     0.18{digit}1\n\n\
                 LRS = 3.49{digit}, p = 0.17{digit}\n(Adjusted p values reported)\n"
            )
        };
        let log = format!(
            "Masked:\n  geyser\nn = 1\n{}{}",
            summary("BIRDS", 5),
            summary("MAMMALS", 7)
        );
        let offers = offered([&log, &log]);
        for offer in [
            r#"Report "Std. Error" for "dose" under "BIRDS". 0.1851"#,
            r#"Report "LRS" under "MAMMALS". 3.497"#,
            r#"Report "p" under "MAMMALS". 0.177"#,
        ] {
            assert!(offers.iter().any(|it| it == offer), "{offers:#?}");
        }
    }

    #[test]
    fn a_question_that_would_fit_two_tables_is_not_offered() {
        let table =
            |title: &str, value: f64| format!("== {title} ==\nTests\nSlopes:\nslope {value}\n");
        let log = table("Birds", 0.125) + &table(&"long ".repeat(20), 0.375);
        assert_eq!(
            offered([&log, &log]),
            [r#"Report "slope" under "Birds". 0.125"#]
        );
    }

    #[test]
    fn what_varies_or_describes_the_machine_is_not_offered() {
        let log = |noise| {
            format!("Run-time: 1.25\ncores: 4\n0.777\n2. stress\n\nnoise {noise}\nslope 0.375")
        };
        assert_eq!(
            offered([&log(0.11), &log(0.12)]),
            [r#"Report "slope". 0.375"#]
        );
    }
}
