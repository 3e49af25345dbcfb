//! Where a text states an answer. Every search takes time in step with the text.

use std::ops::Range;

use serde_json::Value;

/// A number with fewer significant digits turns up by chance in any text.
const DISTINCTIVE_DIGITS: usize = 3;

/// This is a number as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    pub span: Range<usize>,
    /// This is the power of ten of its last digit.
    pub place: i32,
    /// This counts significant digits.
    pub digits: usize,
    /// The number is part of a name, as in `F1`.
    pub in_name: bool,
}

impl Number {
    /// Returns the value in its shortest spelling.
    pub fn of(value: f64) -> Option<Self> {
        numbers(&format!("{value:e}")).next()
    }

    pub fn is_distinctive(&self) -> bool {
        self.digits >= DISTINCTIVE_DIGITS
    }

    pub fn equals(&self, other: &Self) -> bool {
        (self.value - other.value).abs() <= 4.0 * f64::EPSILON * other.value.abs()
    }

    /// Says whether `other` is this number, perhaps with fewer decimals. A whole number is exact.
    pub fn rounds_to(&self, other: &Self) -> bool {
        let half_a_digit = || 0.500_000_1 * 10f64.powi(other.place);
        self.equals(other)
            || (self.place < other.place
                && other.place < 0
                && (self.value - other.value).abs() <= half_a_digit())
    }

    /// Moves the point right, as from a share to a percentage.
    pub fn shifted(&self, places: i32) -> Self {
        Self {
            value: self.value * 10f64.powi(places),
            place: self.place.saturating_add(places),
            ..self.clone()
        }
    }

    /// Returns the number as it stands, as a percentage, and as a share.
    pub fn scales(&self) -> [Self; 3] {
        [0, 2, -2].map(|places| self.shifted(places))
    }
}

/// Returns the numbers in a text, in order. A comma always separates two.
pub fn numbers(text: &str) -> impl Iterator<Item = Number> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let digits_end = move |at: usize| (at..).find(|&at| !is_digit(at)).unwrap_or(at);
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let first = (end..bytes.len()).find(|&at| is_digit(at))?;
            let bare_point =
                first > end && bytes[first - 1] == b'.' && !ends_word(&text[..first - 1]);
            let start = first - usize::from(bare_point);
            end = digits_end(start);
            let mut decimals = 0;
            if bytes.get(end) == Some(&b'.') && is_digit(end + 1) {
                decimals = digits_end(end + 1) - end - 1;
                end += decimals + 1;
            }
            let mantissa = bytes[start..end]
                .iter()
                .filter(|byte| byte.is_ascii_digit());
            let digits = mantissa.skip_while(|&&byte| byte == b'0').count();
            let mut exponent = 0i32;
            if matches!(bytes.get(end), Some(b'e' | b'E')) {
                let after_sign =
                    end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
                if is_digit(after_sign) {
                    let exponent_end = digits_end(after_sign);
                    exponent = text[end + 1..exponent_end].parse().unwrap_or(i32::MAX);
                    end = exponent_end;
                }
            }
            let Some(size) = text[start..end]
                .parse::<f64>()
                .ok()
                .filter(|size| size.is_finite())
            else {
                continue;
            };
            let before = &text[..start];
            let unsigned = before
                .strip_suffix(['-', '−'])
                .filter(|rest| !ends_word(rest));
            return Some(Number {
                value: if unsigned.is_some() { -size } else { size },
                span: unsigned.map_or(start, str::len)..end,
                place: exponent.saturating_sub(decimals.try_into().unwrap_or(i32::MAX)),
                digits,
                in_name: ends_word(before),
            });
        }
    })
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// In a string literal or a notebook, the `n` of `\n` is no letter.
fn ends_word(text: &str) -> bool {
    text.ends_with(is_word) && !text.ends_with("\\n") && !text.ends_with("\\t")
}

/// Returns each place where `phrase` stands as whole words.
pub fn phrases<'a>(text: &'a str, phrase: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let spans = text
        .match_indices(phrase)
        .map(|(at, _)| at..at + phrase.len());
    spans.filter(move |span| {
        let joins_before = phrase.starts_with(is_word) && ends_word(&text[..span.start]);
        let joins_after = phrase.ends_with(is_word) && text[span.end..].starts_with(is_word);
        !(joins_before || joins_after)
    })
}

/// This is an answer, as something to look for.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Number(Number),
    /// The text is in lower case.
    Text(String),
    List(Vec<Answer>),
}

impl Answer {
    /// Returns None for what no text can be said to state, such as `null` or an empty list.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Number::of(number.as_f64()?).map(Self::Number),
            Value::Bool(truth) => Some(Self::Text(truth.to_string())),
            Value::String(text) => {
                let text = text.trim();
                let number = text.trim_end_matches('%').parse().ok().and_then(Number::of);
                let words = || (!text.is_empty()).then(|| Self::Text(text.to_ascii_lowercase()));
                number.map(Self::Number).or_else(words)
            }
            Value::Array(items) if !items.is_empty() => items
                .iter()
                .map(Self::of)
                .collect::<Option<_>>()
                .map(Self::List),
            _ => None,
        }
    }

    /// Says whether chance is a poor explanation for finding it.
    pub fn is_distinctive(&self) -> bool {
        match self {
            Self::Number(number) => number.is_distinctive(),
            Self::Text(text) => text.len() > 3,
            Self::List(items) => items.len() > 2 || items.iter().any(Self::is_distinctive),
        }
    }

    /// Finds where the answer is first stated in a text that is in ASCII lower case. A number may
    /// stand there with more decimals or as a percentage, and a list's items need only be in order.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        match self {
            Self::Number(number) => {
                let scales = number.scales();
                // Otherwise every 1 would state 100.
                let scales = &scales[..if number.digits > 1 { 3 } else { 1 }];
                let states = |found: &Number| scales.iter().any(|scale| found.rounds_to(scale));
                let plain = numbers(text).find(states).map(|found| found.span);
                plain.or_else(|| phrases(text, &with_commas(number.value)?).next())
            }
            Self::Text(phrase) => phrases(text, phrase).next(),
            Self::List(_) => {
                let spans = self.find_items(text)?;
                Some(spans.first()?.start..spans.last()?.end)
            }
        }
    }

    /// Works as `find` does, and returns a span for each item of a list.
    pub fn find_items(&self, text: &str) -> Option<Vec<Range<usize>>> {
        let Self::List(items) = self else {
            return self.find(text).map(|span| vec![span]);
        };
        let mut from = 0;
        let next = |item: &Self| {
            // This skips the second look for commas, which would reread the rest for each item.
            let span = match item {
                Self::Number(number) => {
                    numbers(&text[from..])
                        .find(|found| found.rounds_to(number))?
                        .span
                }
                _ => item.find(&text[from..])?,
            };
            let span = from + span.start..from + span.end;
            from = span.end;
            Some(span)
        };
        items.iter().map(next).collect()
    }
}

/// Removes each comma that stands between a digit and just three more.
pub fn without_separators(text: &str) -> String {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let separates = |at: usize| {
        at > 0 && is_digit(at - 1) && (at + 1..at + 4).all(is_digit) && !is_digit(at + 4)
    };
    let kept = text
        .char_indices()
        .filter(|&(at, c)| c != ',' || !separates(at));
    kept.map(|(_, c)| c).collect()
}

/// Writes a value as `1,234.5`, if it is large enough to have a comma.
fn with_commas(value: f64) -> Option<String> {
    let mut text = value.abs().to_string();
    let whole = text.find('.').unwrap_or(text.len());
    for groups in 1..=whole.checked_sub(1)? / 3 {
        text.insert(whole - 3 * groups, ',');
    }
    (whole > 3).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn numbers_are_read_as_people_and_programs_write_them() {
        let text = "−0.50, p<.05 (4.4E-16) 10-12 F1 x=-3. v1.2.3 1e999";
        let found: Vec<_> = numbers(text)
            .map(|n| (n.value, &text[n.span], n.digits))
            .collect();
        assert_eq!(
            found,
            [
                (-0.5, "−0.50", 2),
                (0.05, ".05", 1),
                (4.4e-16, "4.4E-16", 2),
                (10.0, "10", 2),
                (12.0, "12", 2),
                (1.0, "1", 1),
                (-3.0, "-3", 1),
                (1.2, "1.2", 2),
                (3.0, "3", 1)
            ]
        );
    }

    #[test]
    fn an_answer_is_found_only_where_it_is_stated() {
        for (answer, text, stated) in [
            (json!(0.893), "acc 0.89312", true),
            (json!(0.893), "acc 89.3%", true),
            (json!("89.3%"), "acc 0.893", true),
            (json!(0.8931), "acc 0.893", false),
            (json!(0.893), "acc 10.893", false),
            (json!(0.893), "acc -0.893", false),
            (json!(131), "131.4 and 1310", false),
            (json!(100), "1 of them", false),
            (json!(1234567.5), "n = 1,234,567.5", true),
            (json!("LASSO"), "best: lasso.", true),
            (json!("C"), "cat", false),
            (json!(["b", 2]), "a 1 b 2", true),
            (json!(["b", "a"]), "a 1 b 2", false),
        ] {
            let found = Answer::of(&answer).unwrap().find(text);
            assert_eq!(found.is_some(), stated, "{answer} in {text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn spans_are_in_order_and_hold_their_values(text in "[-+0-9.eE,é− x]{0,40}") {
            let mut end = 0;
            for number in numbers(&text) {
                prop_assert!(number.span.start >= end);
                end = number.span.end;
                prop_assert_eq!(text[number.span].replace('−', "-").parse(), Ok(number.value));
            }
        }
    }
}
