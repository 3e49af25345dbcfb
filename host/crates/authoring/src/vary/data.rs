//! Alterations of tabular data, which keep every byte that they do not mean to change.

use proctor_tasks::mention;
use rand::{Rng, RngExt};

use crate::table::{self, Table};

const SHARE_LEFT_OUT: f64 = 0.12;
/// A column with fewer different values holds codes or categories.
const MIN_DISTINCT: usize = 8;
/// A value may move this far, as a share of its column's interquartile range.
const REACH: f64 = 0.3;

/// Rows are drawn from the end, so with one seed, files of features and of labels lose the same ones.
pub fn leave_out_rows(table: &Table, random: &mut impl Rng) -> String {
    // The last stays, since it may have no line ending.
    let mut rows = table.rows.iter().rev().copied();
    let mut kept: Vec<&str> = rows.next().into_iter().collect();
    kept.extend(rows.filter(|_| !random.random_bool(SHARE_LEFT_OUT)));
    kept.reverse();
    [table.preamble, &kept.concat(), table.trailer].concat()
}

/// Moves measurements within their column's range, and writes each as it was written.
pub fn perturb_cells(table: &Table, random: &mut impl Rng) -> String {
    let mut columns = vec![Vec::new(); table.width];
    for row in &table.rows {
        for (column, cell) in columns.iter_mut().zip(table.cells(row)) {
            column.extend(table::number(&row[cell]));
        }
    }
    let spreads: Vec<_> = columns.into_iter().map(Spread::of_measurements).collect();
    let mut text = table.preamble.to_owned();
    for row in &table.rows {
        let mut done = 0;
        for (spread, cell) in spreads.iter().zip(table.cells(row)) {
            let (Some(spread), Some(value)) = (spread, table::number(&row[cell.clone()])) else {
                continue;
            };
            let moved = value + spread.reach * random.random_range(-1.0..1.0);
            // The ends of the range stay, since a zero or a -999 often means something.
            if [value, moved]
                .iter()
                .all(|&value| spread.low < value && value < spread.high)
            {
                text += &row[done..cell.start];
                text += &spell_like(&row[cell.clone()], moved);
                done = cell.end;
            }
        }
        text += &row[done..];
    }
    text + table.trailer
}

struct Spread {
    low: f64,
    high: f64,
    reach: f64,
}

impl Spread {
    /// Returns None for a column of codes, of identifiers or of times.
    fn of_measurements(mut values: Vec<f64>) -> Option<Self> {
        let count = values.len();
        let is_in_order = values.is_sorted();
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        values.sort_by(f64::total_cmp);
        let reach = REACH * (values.get(3 * count / 4)? - values[count / 4]);
        values.dedup();
        let are_identifiers = is_whole && values.len() == count;
        (!is_in_order && !are_identifiers && values.len() >= MIN_DISTINCT).then(|| Self {
            low: values[0],
            high: values[values.len() - 1],
            reach,
        })
    }
}

fn spell_like(cell: &str, value: f64) -> String {
    let bare = cell.trim_matches('"');
    let (mantissa, is_scientific) = match bare.split_once(['e', 'E']) {
        Some((mantissa, _)) => (mantissa, true),
        None => (bare, false),
    };
    let decimals = mantissa
        .split_once(['.', ','])
        .map_or(0, |(_, after)| after.len())
        .min(20);
    let mut spelled = format!("{value:.decimals$}");
    if is_scientific {
        let plain = format!("{value:.decimals$e}");
        let (mantissa, exponent) = plain.split_once('e').unwrap_or((&plain, "0"));
        let letter = if bare.contains('E') { 'E' } else { 'e' };
        let exponent: i32 = exponent.parse().unwrap_or_default();
        spelled = format!("{mantissa}{letter}{exponent:+03}");
    } else if mention::numbers(&spelled).all(|number| number.digits == 0) {
        spelled = spelled.replace('-', "");
    }
    if bare.contains(',') {
        spelled = spelled.replace('.', ",");
    }
    cell.replace(bare, &spelled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use rand_chacha::ChaCha20Rng;

    fn random() -> ChaCha20Rng {
        ChaCha20Rng::seed_from_u64(1)
    }

    #[test]
    fn parallel_files_lose_the_same_rows_and_keep_their_headers() {
        let features: String = (0..99).map(|row| format!("{row},0.5\r\n")).collect();
        let labels: String = (0..99).map(|row| format!("{row}\n")).collect();
        let [features, labels] = [
            format!("# made\nid,x\r\n{features}"),
            format!("id\n{labels}"),
        ]
        .map(|text| leave_out_rows(&Table::parse(&text).unwrap(), &mut random()));
        let rows = features.strip_prefix("# made\nid,x\r\n").unwrap();
        assert_eq!(format!("id\n{}", rows.replace(",0.5\r", "")), labels);
        assert!((75..98).contains(&rows.lines().count()));
    }

    #[test]
    fn only_measurements_move_and_they_keep_their_form() {
        let row =
            |row: usize| format!("{};{};\"{},25\";NA\n", row * 7 % 40, row % 2, row * 11 % 40);
        let text: String = std::iter::once("id;sex;x;y\n".into())
            .chain((0..40).map(row))
            .collect();
        let altered = perturb_cells(&Table::parse(&text).unwrap(), &mut random());
        assert_ne!(altered, text);
        let measurement = regex::Regex::new(r#""\d+,\d\d""#).unwrap();
        assert_eq!(
            measurement.replace_all(&altered, ""),
            measurement.replace_all(&text, "")
        );
        assert_eq!(spell_like("1.50E-03", 0.0123), "1.23E-02");
        assert_eq!(spell_like("0.1", -0.01), "0.0");
    }
}
