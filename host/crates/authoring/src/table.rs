//! Recognises tabular data by its shape, whatever its file is called.

use std::collections::BTreeMap;
use std::ops::Range;

const DELIMITERS: [char; 5] = ['\t', ';', '|', ',', ' '];
const MIN_ROWS: usize = 10;

pub struct Table<'a> {
    /// This is all the text before the first row.
    pub preamble: &'a str,
    /// Each row keeps its line ending, if it has one.
    pub rows: Vec<&'a str>,
    /// This is all the text after the last row.
    pub trailer: &'a str,
    pub width: usize,
    delimiter: char,
}

impl<'a> Table<'a> {
    /// Nearly all rows have one number of cells. Titles, headers and footnotes may surround them.
    pub fn parse(text: &'a str) -> Option<Self> {
        let records = records(text);
        let tables = DELIMITERS
            .iter()
            .filter_map(|&delimiter| Self::split(text, &records, delimiter));
        // Of equals the last is taken, and the earlier delimiters are the surer.
        tables.rev().max_by_key(|table| table.width > 1)
    }

    fn split(text: &'a str, records: &[&'a str], delimiter: char) -> Option<Self> {
        let shape = |record: &&str| {
            let cells = cells(record, delimiter);
            (
                cells.len(),
                cells
                    .into_iter()
                    .any(|cell| number(&record[cell]).is_some()),
            )
        };
        let shapes: Vec<_> = records.iter().map(shape).collect();
        let mut counts = BTreeMap::new();
        for (&shape, _) in shapes
            .iter()
            .zip(records)
            .filter(|(_, record)| !record.trim().is_empty())
        {
            *counts.entry(shape).or_insert(0) += 1;
        }
        let filled: usize = counts.values().sum();
        let (usual @ (width, has_numbers), count) =
            counts.into_iter().max_by_key(|&(_, count)| count)?;
        let is_prose = !has_numbers && (delimiter == ' ' || width < 3);
        let first = shapes.iter().position(|&shape| shape == usual)?;
        let last = shapes.iter().rposition(|&shape| shape == usual)?;
        if is_prose || count <= MIN_ROWS || 4 * count < 3 * filled {
            return None;
        }
        // With no header above it, the first row could be one: a header may hold years.
        let has_header = shapes[..first].iter().any(|&(cells, _)| cells == width);
        let first = first + usize::from(!has_header);
        let length = |records: &[&str]| records.iter().map(|record| record.len()).sum();
        Some(Self {
            preamble: &text[..length(&records[..first])],
            rows: records[first..=last].to_vec(),
            trailer: &text[length(&records[..=last])..],
            width,
            delimiter,
        })
    }

    /// A row of another width has no cells.
    pub fn cells(&self, row: &str) -> Vec<Range<usize>> {
        let cells = cells(row, self.delimiter);
        if cells.len() == self.width {
            cells
        } else {
            Vec::new()
        }
    }
}

/// Returns a cell's value. Its point may be a comma, and it may be quoted.
pub fn number(cell: &str) -> Option<f64> {
    let value = cell
        .trim_matches('"')
        .replacen(',', ".", 1)
        .parse::<f64>()
        .ok();
    value.filter(|value| value.is_finite())
}

/// Splits the text into lines, but for those that a quoted cell joins.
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

/// Returns the cells without the space around them. As a delimiter, a space stands for any run of
/// white space.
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
            ("a,b,c\n", "yes,no,no\n", vec!["yes", "no", "no"]),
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
    fn titles_gaps_and_footnotes_do_not_hide_a_table() {
        let rows = format!("{0}\n,\n3,4,5\n{0}", "1,2\n".repeat(10));
        let text = format!("Survey of 2020\n\nx,y\n{rows}Source: made up\n");
        let table = Table::parse(&text).unwrap();
        assert_eq!(
            (table.rows.concat(), table.trailer),
            (rows, "Source: made up\n")
        );
    }

    #[test]
    fn prose_and_short_lists_are_not_tables() {
        assert!(Table::parse(&"Some words, and more.\n".repeat(30)).is_none());
        assert!(Table::parse("a,b\n1,2\n3,4\n").is_none());
        assert!(Table::parse("\n\n").is_none());
    }
}
