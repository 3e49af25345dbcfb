//! Figures as scientific software writes them, and regions of large ones.
//!
//! With PROCTOR_SCREENSHOTS set, these tests leave there what a model would be shown.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use image::imageops::{self, thumbnail};
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use super::results;
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{CAPSULE, Desk, Ran, install, repository, tool};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];
const WHITE: [u8; 3] = [255; 3];
/// Both are 200 by 100, and white but for a blue top right quarter.
const SVG: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 100">
    <rect x="100" width="100" height="50" fill="blue"/>MORE</svg>"#;
const EPS: &str = "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 50 50 250 150\n\
    0 0 1 setrgbcolor 150 100 100 50 rectfill MORE\n";

fn in_results(name: &str) -> String {
    format!("capsules/{CAPSULE}/results/{name}")
}

fn load(name: &str) -> Value {
    json!({"load": format!("/results/{name}")})
}

fn run(desk: &Desk, steps: Vec<Value>, more: &[&str]) -> Ran {
    let provider = Provider::script([Reply::text("Seen.")]);
    let flags = [&provider.flags(Wire::OpenAi), more].concat();
    desk.puppet("easy", json!(steps), &flags).ok()
}

/// Returns the picture that a model would be sent for a call's result.
#[track_caller]
fn picture(ran: &Ran, result: &Value) -> RgbImage {
    let digest = result["ok"]["figure"].as_str();
    let digest = digest.unwrap_or_else(|| panic!("no figure: {result}"));
    let file = fs::read(ran.folder.join("blobs").join(digest)).unwrap();
    image::load_from_memory(&file).unwrap().into_rgb8()
}

fn load_all(desk: &Desk, first: Value, names: &[String]) -> BTreeMap<String, RgbImage> {
    let loads = names.iter().map(|name| load(&format!("figures/{name}")));
    let ran = run(desk, [first].into_iter().chain(loads).collect(), &[]);
    let pictures = results(&ran, "load");
    assert_eq!(pictures.len(), names.len());
    let pictures = pictures.iter().map(|result| picture(&ran, result));
    names.iter().cloned().zip(pictures).collect()
}

/// Returns each file that the script writes, as a model would see it.
fn written_by_python(script: &str) -> BTreeMap<String, RgbImage> {
    let desk = Desk::with_capsule();
    let folder = desk.path(&in_results("figures"));
    fs::create_dir_all(&folder).unwrap();
    let mut python = Command::new(tool("figures/bin/python"));
    python.arg(repository("tests/figures").join(script));
    Ran::of(python.current_dir(&folder)).ok();
    let files = fs::read_dir(folder).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    load_all(&desk, json!({"log": script}), &Vec::from_iter(names))
}

/// The colours are those at the middle of each quarter, in reading order.
fn quarters(image: &RgbImage) -> [[u8; 3]; 4] {
    let (width, height) = image.dimensions();
    [(1, 1), (3, 1), (1, 3), (3, 3)].map(|(x, y)| image.get_pixel(width * x / 4, height * y / 4).0)
}

fn leave_screenshots(maker: &str, pictures: &BTreeMap<String, RgbImage>) {
    if let Some(folder) = env::var_os("PROCTOR_SCREENSHOTS") {
        for (name, picture) in pictures {
            let path = Path::new(&folder).join(format!("{maker}-{name}.png"));
            picture.save(path).unwrap();
        }
    }
}

/// Each has the shapes and colours of `plot.png`, and about as much ink in its title.
fn assert_all_alike(maker: &str, plots: &BTreeMap<String, RgbImage>) {
    leave_screenshots(maker, plots);
    let small = |image: &RgbImage| thumbnail(image, 40, 20).into_raw();
    let title_ink = |image: &RgbImage| {
        let (width, height) = image.dimensions();
        let title = imageops::crop_imm(image, 0, 0, width, height / 7).to_image();
        let ink = title.iter().map(|&level| f64::from(255 - level));
        ink.sum::<f64>() / title.len() as f64
    };
    let reference = &plots["plot.png"];
    for (name, plot) in plots {
        let pairs = small(plot).into_iter().zip(small(reference));
        let difference: u32 = pairs.map(|(a, b)| u32::from(a.abs_diff(b))).sum();
        assert!(difference < 4 * 40 * 20 * 3, "{name}: {difference}");
        let ink = title_ink(plot) / title_ink(reference);
        assert!((0.7..1.4).contains(&ink), "{name}: {ink}");
    }
}

#[test]
fn a_plot_by_matplotlib_looks_the_same_in_every_format() {
    install("image");
    let plots = written_by_python("plots.py");
    assert_eq!(plots.len(), 13);
    assert_all_alike("matplotlib", &plots);
}

#[test]
fn a_plot_by_r_looks_the_same_in_every_format() {
    install("image");
    let desk = Desk::with_capsule();
    let script = fs::read(repository("tests/figures/plots.R")).unwrap();
    desk.write(&in_results("figures/plots.R"), script);
    let names = "plot.png plot.jpg plot.bmp none.tif lzw.tif jpeg.tif zip.tif lzw+p.tif zip+p.tif \
        clear.tif plot.pdf cairo.pdf plot.svg plot.eps landscape.eps cairo.eps";
    let names = Vec::from_iter(names.split(' ').map(str::to_owned));
    let draw = json!({"exec": "cd /results/figures && Rscript plots.R"});
    assert_all_alike("r", &load_all(&desk, draw, &names));
}

#[test]
fn a_tiff_is_legible_whatever_its_colour_model_sample_type_or_range() {
    let tiffs = written_by_python("tiffs.py");
    assert!(tiffs.len() > 40);
    leave_screenshots("tifffile", &tiffs);
    for (name, tiff) in tiffs {
        let expected = match name.split('-').next().unwrap() {
            "grey" => [0, 85, 170, 255].map(|level| [level; 3]),
            "mask" => [0, 255, 0, 255].map(|level| [level; 3]),
            "gap" => [0, 128, 255, 255].map(|level| [level; 3]),
            _ => [RED, [0, 255, 0], BLUE, WHITE],
        };
        let seen = quarters(&tiff);
        let mut levels = seen.as_flattened().iter().zip(expected.as_flattened());
        // Eight bits of Lab cannot hold a pure colour.
        let tolerance = if name.contains("lab.") { 25 } else { 4 };
        let is_close = levels.all(|(seen, expected)| seen.abs_diff(*expected) <= tolerance);
        assert!(is_close, "{name}: {seen:?}");
        assert_eq!(tiff.dimensions(), (70, 46), "{name}");
    }
}

#[test]
fn a_page_of_a_stack_is_chosen_by_its_number() {
    let desk = Desk::with_capsule();
    let mut python = Command::new(tool("figures/bin/python"));
    let program = "import numpy, sys, tifffile\n\
        tifffile.imwrite(sys.argv[1], numpy.uint8([[[0] * 8] * 8, [[200] * 8] * 8]))";
    let path = desk.write(&in_results("stack.tif"), "");
    Ran::of(python.args(["-c", program]).arg(path)).ok();
    let page = |page| json!({"load": "/results/stack.tif", "page": page});
    let ran = run(&desk, vec![page(2), page(3)], &[]);
    let pages = results(&ran, "load");
    assert_eq!(quarters(&picture(&ran, &pages[0])), [[200; 3]; 4]);
    assert!(pages[1].to_string().contains("its pages are 1 to 2"));
}

#[test]
fn a_region_keeps_the_pixels_of_an_image_and_redraws_a_drawing() {
    install("image");
    let desk = Desk::with_capsule();
    // Scaling would blur these lines, which are one pixel wide.
    let stripe = |x: u32, _| Rgb(if x.is_multiple_of(2) { RED } else { BLUE });
    let path = desk.write(&in_results("lines.png"), "");
    RgbImage::from_fn(4000, 8, stripe).save(path).unwrap();
    desk.write(&in_results("a.svg"), SVG.replace("MORE", ""));
    desk.write(&in_results("a.eps"), EPS.replace("MORE", ""));
    let region = |name: &str, edges| json!({"load": format!("/results/{name}"), "region": edges});
    let steps = vec![
        region("lines.png", [0.5, 0.0, 0.75, 0.5]),
        region("a.svg", [0.375, 0.25, 0.625, 0.75]),
        region("a.eps", [0.375, 0.25, 0.625, 0.75]),
        region("lines.png", [0.999, 0.99, 1.0, 1.0]),
        region("lines.png", [0.5, 0.0, 0.5, 1.0]),
        region("lines.png", [0.0, 0.0, 4000.0, 8.0]),
    ];
    let ran = run(&desk, steps, &[]);
    let regions = results(&ran, "load-region");
    assert!(picture(&ran, &regions[0]) == RgbImage::from_fn(1000, 4, stripe));
    for drawing in &regions[1..3] {
        let drawing = picture(&ran, drawing);
        assert_eq!(drawing.dimensions(), (1568, 1568));
        assert_eq!(quarters(&drawing), [WHITE, BLUE, WHITE, WHITE]);
    }
    assert_eq!(picture(&ran, &regions[3]).dimensions(), (4, 1));
    for refused in &regions[4..] {
        assert_eq!(refused["error"]["kind"], "invalid");
        assert!(refused.to_string().contains("fractions from 0 to 1"));
    }
    desk.proctor(&["replay", ran.folder()]).ok();
}

#[test]
fn an_svg_or_eps_that_names_a_file_or_a_url_reads_nothing() {
    install("image");
    let desk = Desk::with_capsule();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/red.png", server.local_addr().unwrap());
    let red = desk.write(&in_results("red.png"), "");
    RgbImage::from_pixel(2, 1, Rgb(RED)).save(&red).unwrap();
    let paint = "1 0 0 setrgbcolor 0 0 999 999 rectfill % SECRET";
    let included = desk.write(&in_results("red.ps"), paint);
    let (red, included) = (red.display(), included.display());

    let links = [format!("{red}"), format!("file://{red}"), url.clone()];
    let links = links.into_iter().chain(["red.png".into()]);
    let images = links.map(|link| format!(r#"<image href="{link}" width="200" height="100"/>"#));
    let svg = SVG.replace("MORE", &String::from_iter(images));
    desk.write(&in_results("a.svg"), svg);
    let entity = format!(r#"<!DOCTYPE svg [<!ENTITY other SYSTEM "file://{included}">]>"#);
    let svg = entity + &SVG.replace("MORE", "<text>&other;</text>");
    desk.write(&in_results("entity.svg"), svg);

    let in_workspace = format!("/workspace/{CAPSULE}/results/red.ps");
    let piped = format!("%pipe%echo {paint}");
    let names = [
        &included.to_string(),
        &in_workspace,
        "/results/red.ps",
        &piped,
        &url,
    ];
    let tries = names.map(|name| format!("{{ ({name}) run }} stopped clear\n"));
    desk.write(&in_results("a.eps"), EPS.replace("MORE", &tries.concat()));
    let insists = format!("({in_workspace}) run");
    desk.write(&in_results("insists.eps"), EPS.replace("MORE", &insists));

    let steps = ["a.svg", "a.eps", "entity.svg", "insists.eps"].map(load);
    let ran = run(&desk, steps.into(), &[]);
    let loads = results(&ran, "load");
    for drawn in &loads[..2] {
        assert_eq!(quarters(&picture(&ran, drawn)), [WHITE, BLUE, WHITE, WHITE]);
    }
    for (refused, cause) in loads[2..].iter().zip(["as SVG", "Ghostscript cannot draw"]) {
        assert_eq!(refused["error"]["kind"], "invalid", "{refused}");
        assert!(refused.to_string().contains(cause), "{refused}");
    }
    assert!(!ran.transcript().text().contains("SECRET"));
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn without_ghostscript_an_eps_says_what_is_missing_and_the_attempt_goes_on() {
    let desk = Desk::with_capsule();
    desk.write(&in_results("a.eps"), EPS.replace("MORE", ""));
    desk.write(&in_results("a.svg"), SVG.replace("MORE", ""));
    let provider = Provider::script([Reply::text("Seen.")]);
    let steps = json!([load("a.eps"), load("a.svg")]);
    let mut command = desk.puppet_command("easy", steps, &provider.flags(Wire::OpenAi));
    let nowhere = format!("unix://{}", desk.path("no-engine.sock").display());
    let ran = Ran::of(command.env("DOCKER_HOST", nowhere)).ok();
    let loads = results(&ran, "load");
    assert_eq!(loads[0]["error"]["kind"], "failed");
    for said in [&loads[0].to_string(), &ran.stderr] {
        assert!(said.contains("Ghostscript in a container"), "{said}");
    }
    assert_eq!(picture(&ran, &loads[1]).dimensions(), (1568, 784));
    assert_eq!(ran.attempt()["ending"], "finished");
}
