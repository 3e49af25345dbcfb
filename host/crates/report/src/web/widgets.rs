//! Parts that several pages show.

use maud::{Markup, html};
use proctor_core::text;

use crate::Accuracy;
use crate::format::percent;
use crate::tables::{self, Cell, Table};

/// Shows a share, with its interval in figures and as a bar.
pub fn accuracy(accuracy: Option<Accuracy>) -> Markup {
    let Some(found) = accuracy else {
        return html! { span.muted { "–" } };
    };
    let [value, low, high] = [found.value, found.low, found.high].map(|n| (n * 100.0).round());
    html! {
        span.accuracy title={(found.correct) " of " (found.total) ", with its 95% interval"} {
            b { (percent(found.value)) } " "
            small { (tables::interval(&found)) }
            svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true" {
                rect.track y="2" width="100" height="2" {}
                rect.range x=(low) y="1" width=(high - low) height="4" {}
                rect.value x=(value * 0.97) width="3" height="6" {}
            }
        }
    }
}

/// Shows names and values, side by side.
pub fn facts(facts: &[(&str, String)]) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts { div { dt { (name) } dd { (text::one_line(value, 120)) } } }
        }
    }
}

pub fn table(table: &Table) -> Markup {
    linked_table(table, |_| None)
}

/// `link` gives where each row's first cell leads.
pub fn linked_table(table: &Table, link: impl Fn(usize) -> Option<String>) -> Markup {
    let content = |cell: &Cell| match cell {
        Cell::Accuracy(found) => accuracy(*found),
        other => html! { (other.plain()) },
    };
    html! {
        section.card {
            h3 { (text::one_line(&table.title, 200)) }
            div.scroll { table {
                thead { tr {
                    @for (column, name) in table.header.iter().enumerate() {
                        th.number[table.is_numeric(column)] { (name) }
                    }
                } }
                tbody { @for (index, row) in table.rows.iter().enumerate() { tr {
                    @for (column, cell) in row.iter().enumerate() {
                        td.number[table.is_numeric(column)] {
                            @match link(index).filter(|_| column == 0) {
                                Some(link) => a href=(link) { (content(cell)) },
                                None => (content(cell)),
                            }
                        }
                    }
                } } }
            } }
        }
    }
}
