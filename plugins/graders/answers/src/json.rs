//! JSON as Python's `json.loads` reads it: with `NaN`, `Infinity`, numbers of any size and repeated keys.
//!
//! A list or an object stays as text until it is walked, so a hostile report costs no more memory than its size.

use std::collections::BTreeMap;

/// About where Python runs out of recursion.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// As written.
    Number(&'a str),
    Text(String),
    List(Nested<'a>),
    Object(Nested<'a>),
}

/// The text of a list or an object, which is known to be valid.
#[derive(Clone, Copy, Debug)]
pub struct Nested<'a>(&'a str);

/// The error says where the text stops being JSON.
pub fn parse(text: &str) -> Result<Value<'_>, String> {
    let mut parser = Parser { rest: text };
    match parser.value(0) {
        Some(value) if parser.skip_space().is_empty() => Ok(value),
        _ => {
            let before = &text[..text.len() - parser.rest.len()];
            let line = before.split('\n').count();
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            Err(format!("not valid JSON at line {line}, column {column}"))
        }
    }
}

impl<'a> Nested<'a> {
    pub fn items(self) -> impl Iterator<Item = Value<'a>> {
        self.walk(|parser| parser.value(0))
    }

    /// In the order written, repeated keys included.
    pub fn members(self) -> impl Iterator<Item = (String, Value<'a>)> {
        self.walk(|parser| Some((parser.key()?, parser.value(0)?)))
    }

    fn walk<T>(self, next: fn(&mut Parser<'a>) -> Option<T>) -> impl Iterator<Item = T> {
        let mut parser = Parser { rest: &self.0[1..] };
        std::iter::from_fn(move || {
            parser.eat(",");
            next(&mut parser)
        })
    }
}

impl Value<'_> {
    /// To Python, `true` is the number 1.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Bool(truth) => Some(u8::from(*truth).into()),
            Self::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// Python's `==`, as it applies inside a list, where `NaN` equals itself.
    pub fn equals(&self, reference: &Value) -> bool {
        match (self, reference) {
            (Self::Null, Value::Null) => true,
            (Self::Text(one), Value::Text(other)) => one == other,
            (Self::List(one), Value::List(other)) => one.matches(*other, Value::equals),
            (Self::Object(one), Value::Object(other)) => {
                let expected: BTreeMap<_, _> = other.members().collect();
                let mut found = BTreeMap::new();
                for (key, value) in one.members() {
                    let Some((key, wanted)) = expected.get_key_value(&key) else {
                        return false;
                    };
                    found.insert(key, value.equals(wanted));
                }
                found.len() == expected.len() && found.into_values().all(|equal| equal)
            }
            _ => match (self.as_number(), reference.as_number()) {
                (Some(one), Some(other)) if one == other => {
                    one == 0.0 || self.exactly(one) == reference.exactly(other)
                }
                (Some(one), Some(other)) => one.is_nan() && other.is_nan(),
                _ => false,
            },
        }
    }

    /// Every digit before the point: an integer is not rounded to a float to be compared.
    fn exactly(&self, rounded: f64) -> String {
        match self {
            Self::Number(digits) if !digits.contains(['.', 'e', 'E', 'I']) => (*digits).into(),
            _ => format!("{rounded:.0}"),
        }
    }

    /// For a reason: a long value is cut short.
    pub fn show(&self) -> String {
        const MAX_CHARS: usize = 200;
        let (quote, text) = match self {
            Self::Null => ("", "null"),
            Self::Bool(true) => ("", "true"),
            Self::Bool(false) => ("", "false"),
            Self::Text(text) => ("\"", text.as_str()),
            Self::Number(text) | Self::List(Nested(text)) | Self::Object(Nested(text)) => {
                ("", *text)
            }
        };
        match text.char_indices().nth(MAX_CHARS) {
            Some((end, _)) => format!("{quote}{}…{quote}", &text[..end]),
            None => format!("{quote}{text}{quote}"),
        }
    }
}

impl<'a> Nested<'a> {
    /// Whether two lists are of one length, and agree item by item.
    pub fn matches<'b>(
        self,
        other: Nested<'b>,
        agree: impl Fn(&Value<'a>, &Value<'b>) -> bool,
    ) -> bool {
        let mut items = self.items();
        other
            .items()
            .all(|wanted| items.next().is_some_and(|item| agree(&item, &wanted)))
            && items.next().is_none()
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn skip_space(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.skip_space().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        let start = self.skip_space();
        match start.as_bytes().first()? {
            b'"' => self.text().map(Value::Text),
            b'[' => self.nested("]", depth).map(Value::List),
            b'{' => self.nested("}", depth).map(Value::Object),
            b'n' => self.eat("null").then_some(Value::Null),
            b't' => self.eat("true").then_some(Value::Bool(true)),
            b'f' => self.eat("false").then_some(Value::Bool(false)),
            _ => self.number().map(|()| Value::Number(self.since(start))),
        }
    }

    fn nested(&mut self, close: &str, depth: usize) -> Option<Nested<'a>> {
        if depth == MAX_DEPTH {
            return None;
        }
        let start = self.rest;
        self.rest = &start[1..];
        let mut first = true;
        while !self.eat(close) {
            if !first && !self.eat(",") {
                return None;
            }
            first = false;
            if close == "}" {
                self.key()?;
            }
            self.value(depth + 1)?;
        }
        Some(Nested(self.since(start)))
    }

    fn key(&mut self) -> Option<String> {
        let key = self.text()?;
        self.eat(":").then_some(key)
    }

    fn number(&mut self) -> Option<()> {
        if ["NaN", "Infinity", "-Infinity"]
            .iter()
            .any(|word| self.eat(word))
        {
            return Some(());
        }
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        self.rest = unsigned
            .strip_prefix('0')
            .or_else(|| after_digits(unsigned))?;
        if let Some(fraction) = self.rest.strip_prefix('.') {
            self.rest = after_digits(fraction)?;
        }
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']) {
            self.rest = after_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))?;
        }
        Some(())
    }

    fn text(&mut self) -> Option<String> {
        self.eat("\"").then_some(())?;
        let mut text = String::new();
        loop {
            let (plain, rest) = self
                .rest
                .split_at(self.rest.find(|c| c == '"' || c == '\\' || c < ' ')?);
            text += plain;
            self.rest = rest;
            match rest.as_bytes() {
                [b'"', ..] => {
                    self.rest = &rest[1..];
                    return Some(text);
                }
                [b'\\', b'u', ..] => {
                    let mut units = vec![self.code_unit()?];
                    units.extend(std::iter::from_fn(|| self.code_unit()));
                    text += &String::from_utf16_lossy(&units);
                }
                [b'\\', escape, ..] => {
                    let index = br#""\/bfnrt"#.iter().position(|known| known == escape)?;
                    text.push(b"\"\\/\x08\x0c\n\r\t"[index].into());
                    self.rest = &rest[2..];
                }
                _ => return None,
            }
        }
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16)
            .ok()
            .filter(|_| !digits.starts_with('+'))?;
        self.rest = rest;
        Some(unit)
    }
}

/// What follows one or more digits.
fn after_digits(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < text.len()).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_python_does_and_no_more() {
        let valid = [
            "NaN",
            "-Infinity",
            "1e999",
            "-0",
            " [ ] ",
            r#"{"a":1,"a":[{}]}"#,
            r#""\ud800""#,
        ];
        for text in valid {
            assert!(parse(text).is_ok(), "{text}");
        }
        let invalid = [
            "",
            "nan",
            "-NaN",
            "+1",
            "01",
            "1.",
            ".5",
            "1e",
            "- 1",
            "[1,]",
            "[,1]",
            "[1 2]",
            "{1:2}",
            r#"{"a":1,}"#,
            "{'a':1}",
            "\"\n\"",
            r#""\x""#,
            r#""\u+123""#,
            r#""\u12é""#,
            "\"\\é\"",
            "{} {}",
            "[",
        ];
        for text in invalid {
            assert!(parse(text).is_err(), "{text}");
        }
        assert!(parse(&"[".repeat(1_000_000)).is_err());
        assert_eq!(
            parse("{\n \"é\": x}").unwrap_err(),
            "not valid JSON at line 2, column 7"
        );
    }

    #[test]
    fn compares_as_python_does() {
        for (one, other, equal) in [
            ("[1, 2.0, true, -0]", "[1.0, 2, 1, 0]", true),
            ("[NaN, Infinity, null]", "[NaN, 1e999, null]", true),
            (r#"["\u2212\ud83d\ude00\n\/"]"#, r#"["−😀\n/"]"#, true),
            (r#"{"a": 0, "b": 2, "a": 1}"#, r#"{"b": 2, "a": 1}"#, true),
            (r#"{"a": 1}"#, r#"{"a": 1, "b": 2}"#, false),
            ("[9007199254740993]", "[9007199254740992.0]", false),
            ("[1, 2]", "[2, 1]", false),
            ("[1, 2]", "[1]", false),
            (r#"["1"]"#, "[1]", false),
            (r#"["a"]"#, r#"["A"]"#, false),
        ] {
            let (left, right) = (parse(one).unwrap(), parse(other).unwrap());
            assert_eq!(
                (left.equals(&right), right.equals(&left)),
                (equal, equal),
                "{one} {other}"
            );
        }
    }
}
