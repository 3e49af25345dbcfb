//! Each value in a text, with the words around it.

use std::ops::Range;

const MAX_LINE_BYTES: usize = 2000;
const HEADINGS_KEPT: usize = 3;

pub enum Value<'a> {
    Number(f64),
    /// What follows the colon of a `label: value` line.
    Text(&'a str),
}

pub struct Fact<'a> {
    pub value: Value<'a>,
    /// The words that name it: those just before it, or its row and its column.
    pub label: Vec<String>,
    pub line: &'a [String],
    /// The file's name, and the latest lines that read as headings.
    pub context: &'a [String],
}

/// In lower case. A number such as `-1.5e-3` is one word.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for token in text.split(|c| !is_in_token(c)) {
        let token = token.trim_end_matches('.');
        if token.parse::<f64>().is_ok() {
            words.push(token);
        } else {
            words.extend(
                token
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty()),
            );
        }
    }
    words.into_iter().map(str::to_lowercase).collect()
}

fn is_in_token(c: char) -> bool {
    c.is_alphanumeric() || "._^+-".contains(c)
}

pub fn each(name: &str, text: &str, mut visit: impl FnMut(Fact)) {
    let mut headings = Vec::new();
    let mut context = words(name);
    let mut header = "";
    for line in text
        .lines()
        .filter(|line| line.len() <= MAX_LINE_BYTES && line.contains(char::is_alphanumeric))
    {
        let all = words(line);
        let numbers = numbers(line);
        let mut emit = |value, label| {
            visit(Fact {
                value,
                label,
                line: &all,
                context: &context,
            })
        };
        if let Some((label, value)) = line
            .split_once(':')
            .filter(|(_, value)| !value.trim().is_empty())
        {
            emit(Value::Text(value.trim()), words(label));
        }
        let row = &line[..numbers.first().map_or(0, |(span, _)| span.start)];
        let is_table = line.contains('\t')
            || numbers
                .windows(2)
                .any(|pair| line[pair[0].0.end..pair[1].0.start].trim().is_empty());
        let mut previous_end = 0;
        for (span, number) in &numbers {
            let mut label = words(&line[previous_end..span.start]);
            if is_table || label.is_empty() {
                label = if label.is_empty() { words(row) } else { label };
                label.extend(words(column(header, line, span)));
            }
            emit(Value::Number(*number), label);
            previous_end = span.end;
        }
        // "Experiment 2" is a heading, and "Loss: 2" is not.
        let is_heading = match &numbers[..] {
            [] => true,
            [(span, number)] => {
                number.fract() == 0.0 && !is_table && !line[..span.start].contains([':', '='])
            }
            _ => false,
        };
        if is_heading {
            header = line;
            headings.truncate(HEADINGS_KEPT - 1);
            // A numbered heading replaces the earlier ones of its series.
            headings.retain(|earlier: &Vec<String>| earlier.first() != all.first());
            headings.insert(0, all);
            context = [words(name), headings.concat()].concat();
        }
    }
}

/// The part of a table's header that stands over `span`.
fn column<'a>(header: &'a str, line: &str, span: &Range<usize>) -> &'a str {
    if line.contains('\t') {
        // Counted from the right, because the column of row names often has no heading.
        return header
            .rsplit('\t')
            .nth(line[span.end..].matches('\t').count())
            .unwrap_or_default();
    }
    let over = header.floor_char_boundary(span.start)..header.floor_char_boundary(span.end);
    if header[over.clone()].trim().is_empty() {
        return "";
    }
    let start = header[..over.start].rfind(' ').map_or(0, |space| space + 1);
    let end = header[over.end..]
        .find(' ')
        .map_or(header.len(), |space| over.end + space);
    &header[start..end]
}

/// The numbers that stand alone: not the 1 of `F1`, nor the parts of a date or a version.
fn numbers(line: &str) -> Vec<(Range<usize>, f64)> {
    let mut start = 0;
    let mut found = Vec::new();
    for piece in line.split_inclusive(|c| !is_in_token(c)) {
        let token = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_index =
            line[..start].ends_with('[') && line[start + token.len()..].starts_with("] ");
        if let Some(number) = token
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite() && !is_index)
        {
            found.push((start..start + token.len(), number));
        }
        start += piece.len();
    }
    found
}
