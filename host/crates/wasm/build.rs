//! Packs the built-in plugins, which the crate embeds.

fn main() -> std::io::Result<()> {
    proctor_embed::pack("bundles/plugins")
}
