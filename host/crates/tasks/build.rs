//! Packs the sample set, which the crate embeds.

fn main() -> std::io::Result<()> {
    proctor_embed::pack("bundles/sample")
}
