//! Numbers in text, as Python's `float` reads them.

/// The zero of each of Unicode 14's runs of ten decimal digits.
const ZEROS: &[u32] = &[
    0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66,
    0xde6, 0xe50, 0xed0, 0xf20, 0x1040, 0x1090, 0x17e0, 0x1810, 0x1946, 0x19d0, 0x1a80, 0x1a90,
    0x1b50, 0x1bb0, 0x1c40, 0x1c50, 0xa620, 0xa8d0, 0xa900, 0xa9d0, 0xa9f0, 0xaa50, 0xabf0, 0xff10,
    0x104a0, 0x10d30, 0x11066, 0x110f0, 0x11136, 0x111d0, 0x112f0, 0x11450, 0x114d0, 0x11650,
    0x116c0, 0x11730, 0x118e0, 0x11950, 0x11c50, 0x11d50, 0x11da0, 0x16a60, 0x16ac0, 0x16b50,
    0x1d7ce, 0x1d7d8, 0x1d7e2, 0x1d7ec, 0x1d7f6, 0x1e140, 0x1e2f0, 0x1e950, 0x1fbf0,
];

/// Beyond Rust's own syntax, this takes outer space, `_` between digits, and the digits of any script.
pub fn parse(text: &str) -> Option<f64> {
    let text: String = text.trim().chars().map(ascii_digit).collect();
    let is_digit = |c: char| c.is_ascii_digit();
    let mut underscores = text.match_indices('_');
    if !underscores
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
    {
        return None;
    }
    text.replace('_', "").parse().ok()
}

fn ascii_digit(c: char) -> char {
    let zero = ZEROS.iter().take_while(|&&zero| zero <= c as u32).last();
    zero.and_then(|zero| char::from_digit(c as u32 - zero, 10))
        .unwrap_or(c)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_what_float_does() {
        for (text, number) in [
            (" 1.5\n", 1.5),
            ("+.5e1", 5.0),
            ("5.", 5.0),
            ("1_000", 1e3),
            ("１٢", 12.0),
        ] {
            assert_eq!(super::parse(text), Some(number), "{text}");
        }
        assert_eq!(super::parse("-iNfinity"), Some(f64::NEG_INFINITY));
        for text in [
            "", ".", "1,000", "_1", "1_", "1__0", "1_.0", "0x10", "1 2", "−1", "²",
        ] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
