//! A report as text.

use comfy_table::{CellAlignment, presets};
use console::style;
use proctor_core::text;

use super::Report;
use super::tables::{self, APART, Cell, METHOD, Table};

enum Block {
    Heading(String),
    Facts(Vec<(&'static str, String)>),
    Table(Table),
    Note(&'static str),
}

fn blocks(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (place, run) in report.runs.iter().enumerate() {
        blocks.push(Block::Heading(run.name.clone()));
        blocks.push(Block::Facts(tables::conditions(run)));
        blocks.extend(tables::of_run(run).into_iter().map(Block::Table));
        let graders = (report.grader_comparisons.iter()).filter(|graders| graders.run == place);
        blocks.extend(graders.flat_map(tables::of_graders).map(Block::Table));
    }
    if report.runs.len() > 1 {
        blocks.push(Block::Heading("Comparison".to_owned()));
        for ranking in &report.rankings {
            blocks.push(Block::Table(tables::of_ranking(report, ranking)));
            blocks.extend(tables::of_tokens(report, ranking).map(Block::Table));
        }
        for pair in &report.comparisons {
            let [baseline, run] = [pair.baseline, pair.run].map(|run| &report.runs[run].name);
            blocks.push(Block::Table(tables::of_comparison(
                baseline,
                run,
                &pair.comparison,
            )));
        }
    }
    blocks.extend((report.rankings.len() > 1).then_some(Block::Note(APART)));
    blocks.push(Block::Note(METHOD));
    blocks
}

pub fn terminal(report: &Report) -> String {
    let line = |text: &str| text::one_line(text, 200);
    let show = |block: Block| match block {
        Block::Heading(text) => style(format!("== {} ==", line(&text))).bold().to_string(),
        Block::Facts(facts) => {
            let fact = |(name, value): (&str, String)| format!("{name:15}{}", line(&value));
            Vec::from_iter(facts.into_iter().map(fact)).join("\n")
        }
        Block::Table(table) => {
            let mut grid = comfy_table::Table::new();
            grid.load_style(presets::NOTHING).set_header(&table.header);
            for row in &table.rows {
                grid.add_row(row.iter().map(Cell::plain));
            }
            for (index, column) in grid.column_iter_mut().enumerate() {
                column.set_padding((2, 0));
                if table.is_numeric(index) {
                    column.set_cell_alignment(CellAlignment::Right);
                }
            }
            format!("{}\n{}", style(line(&table.title)).bold(), grid.trim_fmt())
        }
        Block::Note(text) => style(text).dim().to_string(),
    };
    Vec::from_iter(blocks(report).into_iter().map(show)).join("\n\n")
}

pub fn markdown(report: &Report) -> String {
    let show = |block: Block| match block {
        Block::Heading(text) => format!("## {}", literal(&text)),
        Block::Facts(facts) => {
            let fact = |(name, value): (&str, String)| format!("- {name}: {}", literal(&value));
            Vec::from_iter(facts.into_iter().map(fact)).join("\n")
        }
        Block::Table(table) => {
            let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
            let rule = |column| {
                if table.is_numeric(column) {
                    "--:"
                } else {
                    "---"
                }
                .to_owned()
            };
            let cell = |cell: &Cell| match cell {
                Cell::Text(text) => literal(text),
                figure => figure.plain(),
            };
            let mut lines = vec![
                format!("### {}\n", literal(&table.title)),
                line(table.header.iter().map(|name| literal(name)).collect()),
                line((0..table.header.len()).map(rule).collect()),
            ];
            lines.extend(
                table
                    .rows
                    .iter()
                    .map(|row| line(row.iter().map(cell).collect())),
            );
            lines.join("\n")
        }
        Block::Note(text) => text.to_owned(),
    };
    Vec::from_iter(blocks(report).into_iter().map(show)).join("\n\n")
}

/// Returns one line in which Markdown finds no markup, no HTML and no end of a cell.
fn literal(text: &str) -> String {
    let mut literal = String::new();
    for c in text::one_line(text, 200).chars() {
        if r"\`*_[]<>|&!#~$".contains(c) {
            literal.push('\\');
        }
        literal.push(c);
    }
    literal
}
