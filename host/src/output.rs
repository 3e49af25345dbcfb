//! Results go to stdout, and progress and logs to stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use console::style;
use indicatif::MultiProgress;
use serde::Serialize;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use proctor_core::text;
pub use proctor_report::format::dollars;

use crate::hint;

/// Progress bars are drawn through this, so that a log line does not tear them.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a result. Whatever came from an agent has been through `text::printable`.
pub fn print(result: impl Display) -> Result<()> {
    match writeln!(io::stdout().lock(), "{result}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    print(text::printable_json(&serde_json::to_string_pretty(result)?))
}

/// Prints a line of progress.
pub fn say(line: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

pub fn error(error: &anyhow::Error) {
    let label = style("error:").for_stderr().red().bold();
    let cause = text::printable(&format!("{error:#}")).to_string();
    match hint::remedy(error) {
        Some(remedy) => say(format_args!("{label} {cause}; {remedy}")),
        None => say(format_args!("{label} {cause}")),
    }
}

/// Makes a table with no borders, to be shown with `trim_fmt`.
pub fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table
}

/// `PROCTOR_LOG` takes a filter, such as `proctor=debug`.
pub fn log_filter() -> EnvFilter {
    EnvFilter::try_from_env("PROCTOR_LOG").unwrap_or_else(|_| "proctor=info".into())
}

pub fn start_logging() {
    let logs = tracing_subscriber::fmt().with_env_filter(log_filter());
    logs.with_ansi(false)
        .with_writer(|| AboveBars)
        .event_format(Plain)
        .init();
}

/// Logs one object on each line.
pub fn start_json_logging() {
    let logs = tracing_subscriber::fmt().json().flatten_event(true);
    let logs = logs.with_env_filter(log_filter());
    logs.with_writer(io::stderr).init();
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        say(text::printable(String::from_utf8_lossy(line).trim_end()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        })?;
        context.format_fields(line, event)
    }
}
