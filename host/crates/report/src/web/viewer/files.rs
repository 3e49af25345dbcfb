//! The site as static files.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proctor_attempt::AttemptId;

use super::address::{Address, comparison_folder, run_folder};
use super::attempt::Attempt;
use super::compare::{self, Side};
use super::run::{self, Overview};
use super::site::frame;
use super::{RunPages, Site, runs};
use crate::web::assets;
use crate::{Comparison, Report, RunRecord};

impl Site {
    /// Writes the site into an empty folder.
    pub fn write(&self, out: &Path) -> Result<()> {
        let records = self.records()?;
        for (place, (pages, record)) in self.runs.iter().zip(&records).enumerate() {
            write_run(pages, record, &out.join(run_folder(place)))?;
        }
        let report = Report::of(&records);
        for pair in &report.comparisons {
            let folder = out.join(comparison_folder(pair.baseline, pair.run));
            self.write_comparison([pair.baseline, pair.run], &records, &folder)?;
        }
        for asset in assets::ALL {
            put(out, asset.name, asset.text)?;
        }
        put(
            out,
            "index.html",
            frame("").page("Runs", runs::page(&report, false)).0,
        )
    }

    fn write_comparison(
        &self,
        places: [usize; 2],
        records: &[RunRecord],
        out: &Path,
    ) -> Result<()> {
        let frame = frame("../");
        let sides = places.map(|place| Side {
            place,
            pages: &self.runs[place],
            manifest: &records[place].manifest,
        });
        let records = places.map(|place| &records[place]);
        put(out, "index.html", compare::runs(&sides, records, &frame).0)?;
        for (first, _) in Comparison::pairs(records[0], records[1]).unwrap_or_default() {
            let name = Address::of(&AttemptId::new(first.task, 1)).to_string();
            if let Some(page) = compare::attempts(&sides, &name, &frame)? {
                put(out, &name, page.0)?;
            }
        }
        Ok(())
    }
}

fn write_run(pages: &RunPages, record: &RunRecord, out: &Path) -> Result<()> {
    let (frame, overview) = (frame("../"), Overview::new(pages, record));
    put(out, run::STATISTICS, overview.statistics(&frame).0)?;
    for page in 1..=overview.pages() {
        put(
            out,
            &run::page_name(page),
            overview.attempts(page, &frame).0,
        )?;
    }
    let mut figures = HashSet::new();
    for (id, task) in record.manifest.attempts() {
        for address in pages
            .earlier_tries(&id)
            .into_iter()
            .chain([Address::of(&id)])
        {
            let attempt = Attempt::read(pages, task, &address, |_| true)?;
            for page in 1..=attempt.pages() {
                let html = attempt.page(page, &record.manifest, &frame, &mut figures);
                put(out, &address.at_page(page).to_string(), html.0)?;
            }
        }
    }
    for figure in figures {
        put(
            out,
            &figure.file_name(),
            figure.bytes(&record.folder.blobs())?,
        )?;
    }
    Ok(())
}

fn put(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(name);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}
