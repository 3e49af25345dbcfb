//! Packs the plugin templates, which the crate embeds.

fn main() -> std::io::Result<()> {
    proctor_embed::pack("bundles/templates")
}
