//! The components that are embedded in the binary.

use crate::world::World;

const ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugins.tar"));
const GRADERS: [&str; 3] = ["corebench", "corebench-1.1", "tolerant"];

pub fn find(name: &str) -> Option<&'static [u8]> {
    all()
        .into_iter()
        .find(|(own, _)| own == name)
        .map(|(_, bytes)| bytes)
}

pub fn names(world: World) -> Vec<String> {
    let names = all().into_iter().map(|(name, _)| name);
    let is_grader = |name: &String| GRADERS.contains(&name.as_str());
    names
        .filter(|name| is_grader(name) == (world == World::Grader))
        .collect()
}

fn all() -> Vec<(String, &'static [u8])> {
    let mut archive = tar::Archive::new(std::io::Cursor::new(ARCHIVE));
    let entries = archive.entries_with_seek().into_iter().flatten().flatten();
    let components = entries.filter_map(|entry| {
        let name = entry
            .path()
            .ok()?
            .to_str()?
            .strip_suffix(".wasm")?
            .to_owned();
        let start = entry.raw_file_position() as usize;
        Some((name, &ARCHIVE[start..start + entry.size() as usize]))
    });
    components.collect()
}
