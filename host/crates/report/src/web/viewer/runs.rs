//! The first page: every run, ranked among those on the same tasks.

use maud::{Markup, html};
use proctor_core::text;

use super::address::{comparison_folder, run_folder};
use crate::plot::{self, Point};
use crate::web::widgets;
use crate::{Report, tables};

/// With `can_choose`, any two runs can be compared, and not only the report's own pairs.
pub fn page(report: &Report, can_choose: bool) -> Markup {
    let link = |run: usize| format!("{}/index.html", run_folder(run));
    let name = |run: usize| text::one_line(&report.runs[run].name, 60);
    let point = |&run: &usize| {
        let link = Some(link(run));
        Some(Point {
            link,
            ..report.runs[run].point()?
        })
    };
    let choice = |field: &str, label: &str, chosen: usize| {
        html! {
            select name=(field) aria-label=(label) {
                @for run in 0..report.runs.len() { option value=(run + 1) selected[run == chosen] { (name(run)) } }
            }
        }
    };
    html! {
        h1 { "Runs" }
        div #rankings data-live {
            @for ranking in &report.rankings {
                (widgets::linked_table(&tables::of_ranking(report, ranking), |row| Some(link(ranking.runs[row]))))
                @let points = Vec::from_iter(ranking.runs.iter().filter_map(point));
                @if points.len() > 1 {
                    section.card {
                        h3 { "Accuracy against cost" }
                        div.scroll { (plot::svg(&points)) }
                    }
                }
            }
            p.remark { (tables::METHOD) @if report.rankings.len() > 1 { " " (tables::APART) } }
        }
        @if let Some(first) = report.comparisons.first() {
            h2 { "Side by side" }
            @if can_choose {
                form.row action="compare" {
                    (choice("a", "The first run", first.baseline))
                    (choice("b", "The second run", first.run))
                    button { "Compare" }
                }
            } @else {
                @for pair in &report.comparisons {
                    p { a href={(comparison_folder(pair.baseline, pair.run)) "/index.html"} {
                        (name(pair.baseline)) " and " (name(pair.run))
                    } }
                }
            }
        }
    }
}
