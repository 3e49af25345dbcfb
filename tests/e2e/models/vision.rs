//! Pictures: what is taken, what is refused, and what a provider is sent.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgb, RgbImage, RgbaImage};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{outcomes, results};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{CAPSULE, Desk, Ran};

const RED: [u8; 3] = [255, 0, 0];

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Vec::new();
    image
        .into()
        .write_to(Cursor::new(&mut file), format)
        .unwrap();
    file
}

fn red(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    encode(RgbImage::from_pixel(width, height, Rgb(RED)), format)
}

/// A red page and a blue one, each with text in a font that is not embedded.
pub fn pdf() -> Vec<u8> {
    let page = |number: u32, colour: &str| {
        let drawing = format!("{colour} rg 0 0 200 100 re f 0 g BT /F 20 Tf 5 5 Td (Page) Tj ET");
        format!(
            "{number} 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 1{number} 0 R\
             /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj\n\
             1{number} 0 obj <</Length {}>> stream\n{drawing}\nendstream endobj\n",
            drawing.len()
        )
    };
    let pages = page(3, "1 0 0") + &page(4, "0 0 1");
    format!(
        "%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n\
         2 0 obj <</Type/Pages/Kids[3 0 R 4 0 R]/Count 2>> endobj\n{pages}\
         trailer <</Root 1 0 R>>\n%%EOF\n"
    )
    .into()
}

fn look(provider: &Provider, wire: Wire, files: &[(&str, Vec<u8>)], steps: Value) -> (Desk, Ran) {
    let desk = Desk::with_capsule();
    for (name, file) in files {
        desk.write(&format!("capsules/{CAPSULE}/results/{name}"), file);
    }
    let ran = desk.puppet("easy", steps, &provider.flags(wire)).ok();
    (desk, ran)
}

fn load(name: &str) -> Value {
    json!({"load": format!("/results/{name}")})
}

#[test]
fn every_format_is_known_by_its_content_and_converted() {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    let mut noise = RgbImage::new(700, 700);
    rand_chacha::ChaCha8Rng::seed_from_u64(1).fill_bytes(&mut noise);
    let files = [
        ("png.jpg", red(8, 4, Png)),
        ("jpeg.png", red(8, 4, Jpeg)),
        ("gif", red(8, 4, Gif)),
        ("webp.txt", red(8, 4, WebP)),
        ("tiff.pdf", red(8, 4, Tiff)),
        ("bmp", red(8, 4, Bmp)),
        ("a.ppm", [b"P6 8 4 255\n".to_vec(), RED.repeat(32)].concat()),
        ("wide.png", red(3136, 10, Png)),
        ("clear.png", encode(RgbaImage::new(8, 4), Png)),
        ("paper", pdf()),
        ("noise.bmp", encode(noise, Bmp)),
    ];
    let mut steps = Vec::from_iter(files.iter().map(|(name, _)| load(name)));
    steps.extend([
        json!({"load": "/results/paper", "page": 2}),
        json!({"ask": "What?"}),
    ]);
    let provider = Provider::script([Reply::text("Colours.")]);
    let (_desk, ran) = look(&provider, Wire::OpenAi, &files, json!(steps));
    assert_eq!(
        outcomes(&ran, "load"),
        ["ok"; 12],
        "{:?}",
        results(&ran, "load")
    );
    assert_eq!(results(&ran, "ask"), [json!({"ok": {"text": "Colours."}})]);

    let mut sent = provider.requests()[0].images();
    for (file, result) in sent.iter().zip(results(&ran, "load")) {
        let digest = hex::encode(Sha256::digest(file));
        assert_eq!(result["ok"]["figure"], digest);
        assert!(ran.folder.join("blobs").join(digest).exists());
    }
    assert_eq!(image::guess_format(&sent.remove(10)).unwrap(), Jpeg);
    let images = sent
        .iter()
        .map(|file| image::load_from_memory_with_format(file, Png));
    let images: Vec<_> = images.map(|image| image.unwrap().into_rgb8()).collect();
    let seen = images.iter().map(|image| {
        // JPEG is off by a little.
        let colour = image
            .get_pixel(0, 0)
            .0
            .map(|level| if level > 127 { 255 } else { 0 });
        (image.dimensions(), colour)
    });
    let mut expected = vec![((8, 4), RED); 7];
    expected.extend([((1568, 5), RED), ((8, 4), [255; 3])]);
    expected.extend([((1568, 784), RED), ((1568, 784), [0, 0, 255])]);
    assert_eq!(Vec::from_iter(seen), expected);
    assert!(
        images[9].pixels().any(|pixel| pixel.0 == [0; 3]),
        "the text is drawn"
    );
}

#[test]
fn a_bad_file_is_refused_with_its_cause_and_the_attempt_goes_on() {
    let png = red(64, 64, ImageFormat::Png);
    let link = "<svg xmlns='http://www.w3.org/2000/svg'><image href='output'/></svg>";
    let tiff = red(64, 64, ImageFormat::Tiff);
    let files = [
        ("text.png", b"Not a picture.".to_vec()),
        ("empty.png", Vec::new()),
        ("cut.png", png[..png.len() / 2].to_vec()),
        ("bomb.ppm", b"P6 60000 60000 255\n".to_vec()),
        ("link.svg", link.into()),
        ("cut.svg", b"<svg><rect".to_vec()),
        ("cut.tif", tiff[..tiff.len() / 2].to_vec()),
        ("broken.pdf", b"%PDF-1.4 and no more".to_vec()),
        ("paper.pdf", pdf()),
        ("good.png", png),
    ];
    let page = |name: &str, page: u32| json!({"load": format!("/results/{name}"), "page": page});
    let cases = [
        (load("missing.png"), "not-found", "missing.png"),
        (load("text.png"), "invalid", "its content is not PNG"),
        (load("empty.png"), "invalid", "its content is not PNG"),
        (load("cut.png"), "invalid", "cannot be read as image/png"),
        (load("bomb.ppm"), "invalid", "60000 × 60000 pixels"),
        (load("link.svg"), "invalid", "links to is not read"),
        (load("cut.svg"), "invalid", "cannot be read as SVG"),
        (load("cut.tif"), "invalid", "cannot be read as image/tiff"),
        (load("broken.pdf"), "invalid", "a damaged PDF"),
        (page("paper.pdf", 3), "invalid", "its pages are 1 to 2"),
        (page("paper.pdf", 0), "invalid", "its pages are 1 to 2"),
        (page("good.png", 2), "invalid", "it is one image"),
    ];
    let steps = cases
        .iter()
        .map(|case| case.0.clone())
        .chain([load("good.png")]);
    let provider = Provider::script([Reply::text("Red.")]);
    let (_desk, ran) = look(&provider, Wire::OpenAi, &files, steps.collect());
    let results = results(&ran, "load");
    for ((step, kind, cause), result) in cases.iter().zip(&results) {
        let error = &result["error"];
        assert_eq!(error["kind"], *kind, "{step}");
        assert!(
            error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    assert!(results[cases.len()]["ok"]["figure"].is_string());
}

#[test]
fn figures_reach_each_provider_in_a_question_a_prompt_and_a_tools_result() {
    let tools = json!([{"name": "look", "description": "Looks."}]);
    let steps = json!([
        load("a.png"),
        {"ask": "What?"},
        {"chat": {"messages": [{"user": "", "figures": [0]}], "tools": tools}},
        {"chat": {"messages": ["history", {"tool": "Here.", "figures": [0]}], "tools": tools}},
    ]);
    let files = [("a.png", red(8, 4, ImageFormat::Png))];
    for wire in Wire::ALL {
        let calls = Reply::call("look", json!({})).and_call("look", json!({}));
        let provider = Provider::script([Reply::text("Red."), calls]);
        let (_desk, ran) = look(&provider, wire, &files, steps.clone());
        assert_eq!(outcomes(&ran, "chat"), ["ok"; 2], "{wire:?}");
        let images = provider
            .requests()
            .into_iter()
            .map(|request| request.images().len());
        assert_eq!(Vec::from_iter(images), [1, 1, 3], "{wire:?}");
    }
}

#[test]
fn only_the_attempts_own_figures_are_sent_and_not_too_many() {
    let another_blob = std::fs::read(crate::support::guest("puppet")).unwrap();
    let steps = json!([
        load("a.png"),
        {"ask": "What?", "figures": [hex::encode(Sha256::digest(another_blob))]},
        {"ask": "What?", "figures": ["../run.json"]},
        {"ask": "What?", "figures": vec![0; 101]},
        {"ask": "What?"},
    ]);
    let provider = Provider::script([Reply::refusal()]);
    let files = [("a.png", red(8, 4, ImageFormat::Png))];
    let (_desk, ran) = look(&provider, Wire::OpenAi, &files, steps);
    assert_eq!(
        outcomes(&ran, "ask"),
        ["not-found", "not-found", "invalid", "failed"]
    );
    assert_eq!(provider.requests().len(), 1);
}
