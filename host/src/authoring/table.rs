//! Recognises tabular data by its shape, whatever its file is called.

use std::ops::Range;

const DELIMITERS: [char; 5] = ['\t', ';', '|', ',', ' '];
const MIN_ROWS: usize = 10;
/// The most lines of header and comments that may come before the rows.
const MAX_PREAMBLE: usize = 200;

pub struct Table<'a> {
    /// All before the first row.
    pub preamble: &'a str,
    /// Each with its line ending, if it has one.
    pub rows: Vec<&'a str>,
    /// Blank lines after the last row.
    pub trailer: &'a str,
    delimiter: char,
}

impl<'a> Table<'a> {
    /// The rows are the closing run of records with one number of cells, and a number in each.
    pub fn parse(text: &'a str) -> Option<Self> {
        let tables = DELIMITERS
            .iter()
            .filter_map(|&delimiter| Self::split(text, delimiter));
        // Of equals the last is taken, and the earlier delimiters are the surer.
        tables
            .rev()
            .max_by_key(|table| (table.cells(table.rows[0]).len() > 1, table.rows.len()))
    }

    fn split(text: &'a str, delimiter: char) -> Option<Self> {
        let mut rows = records(text);
        let mut end = text.len();
        while let Some(blank) = rows.pop_if(|row| row.trim().is_empty()) {
            end -= blank.len();
        }
        let width = cells(rows.last()?, delimiter).len();
        let count_numbers = |row: &str| {
            let cells = cells(row, delimiter).into_iter();
            cells
                .filter(|cell| number(&row[cell.clone()]).is_some())
                .count()
        };
        let fits = |row: &&&str| cells(row, delimiter).len() == width && count_numbers(row) > 0;
        let mut first = rows.len() - rows.iter().rev().take_while(fits).count();
        // A header may hold numbers, such as years. With none above it, the first row could be one.
        if first == 0 {
            first = 1;
        }
        if first > MAX_PREAMBLE || rows.len() < first + MIN_ROWS.max(first) {
            return None;
        }
        let start = rows.drain(..first).map(str::len).sum();
        Some(Self {
            preamble: &text[..start],
            rows,
            trailer: &text[end..],
            delimiter,
        })
    }

    pub fn cells(&self, row: &str) -> Vec<Range<usize>> {
        cells(row, self.delimiter)
    }
}

/// A cell's value. Its point may be a comma, and it may be quoted.
pub fn number(cell: &str) -> Option<f64> {
    let value = cell
        .trim_matches('"')
        .replacen(',', ".", 1)
        .parse::<f64>()
        .ok();
    value.filter(|value| value.is_finite())
}

/// Lines, but for those that a quoted cell joins.
fn records(text: &str) -> Vec<&str> {
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    // With an odd number of quote marks, they do not quote.
    let has_quoting = text.matches('"').count().is_multiple_of(2);
    let mut is_quoted = false;
    let ends_record = |c| {
        is_quoted ^= has_quoting && c == '"';
        c == ending && !is_quoted
    };
    text.split_inclusive(ends_record).collect()
}

/// Without the space around them. As a delimiter, a space stands for any run of white space.
fn cells(row: &str, delimiter: char) -> Vec<Range<usize>> {
    let (mut is_quoted, mut start) = (false, 0);
    let ends_cell = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && (c == delimiter || (delimiter == ' ' && c == '\t'))
    };
    let mut cells = Vec::new();
    for cell in row.split(ends_cell) {
        let from = start + cell.len() - cell.trim_start().len();
        if delimiter != ' ' || !cell.trim().is_empty() {
            cells.push(from..from + cell.trim().len());
        }
        start += cell.len() + 1;
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_known_by_its_shape() {
        for (preamble, row, cells) in [
            ("a,b\n", "1,2.5\n", vec!["1", "2.5"]),
            ("\u{feff}a;b\r\n", "1,5;2,5\r\n", vec!["1,5", "2,5"]),
            ("# note\n# more\na\tb\n", "x y\t2\n", vec!["x y", "2"]),
            ("a b\n", "  1   -2e3\n", vec!["1", "-2e3"]),
            ("a,b\n", "\"x,\ny\",2\n", vec!["\"x,\ny\"", "2"]),
            ("a|b\r", "1|\r", vec!["1", ""]),
            ("name,2020\n", "x,3\n", vec!["x", "3"]),
            ("7\n", "8\n", vec!["8"]),
        ] {
            let text = format!("{preamble}{}", row.repeat(12));
            let table = Table::parse(&text).unwrap_or_else(|| panic!("{text:?}"));
            assert_eq!((table.preamble, &table.rows), (preamble, &vec![row; 12]));
            let found: Vec<_> = table
                .cells(row)
                .into_iter()
                .map(|cell| &row[cell])
                .collect();
            assert_eq!(found, cells);
        }
    }

    #[test]
    fn prose_and_short_lists_are_not_tables() {
        assert!(Table::parse(&"Some words, and more.\n".repeat(30)).is_none());
        assert!(Table::parse("a,b\n1,2\n3,4\n").is_none());
        assert!(Table::parse("\n\n").is_none());
    }
}
