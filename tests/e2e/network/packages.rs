//! `--network packages`: real installs, and a site whose image names mirrors of its own.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{assert_all_succeeded, run};
use crate::support::{CAPSULE, Certificate, Desk, Site, Transcript};

/// Runs commands at hard with no flags. Each must succeed, with no connection refused.
#[track_caller]
fn install(commands: &[&str]) -> Transcript {
    let desk = Desk::with_capsule();
    let transcript = run(&desk, "hard", commands, &[], &[]).transcript();
    assert_all_succeeded(&transcript);
    let connections = transcript.results("connect");
    assert!(connections.iter().any(|result| result["ok"] == "done"));
    assert!(
        !transcript.text().contains("was refused"),
        "{connections:?}"
    );
    transcript
}

/// Only a test whose image names a Bioconductor of its own may have it probed.
const PROBE_BIOCONDUCTOR: (&str, &str) = ("PROCTOR_NO_BIOCONDUCTOR_PROBE", "");

/// Bioconductor is probed only for a task in R.
fn make_the_task_r(desk: &Desk) {
    let mut task = desk.add_capsule(CAPSULE);
    task["language"] = "R".into();
    desk.write_tasks(&[task]);
}

#[test]
fn pip_installs_real_packages() {
    let transcript = install(&[
        "! python3 -c 'import iniconfig' && ! python3 -c 'import mccabe'",
        "pip install -q iniconfig==2.0.0 && sudo pip install -q mccabe==0.7.0",
        "python3 -c 'import iniconfig, mccabe; print(mccabe.__version__)'",
    ]);
    assert_eq!(transcript.stdouts()[2], "0.7.0\n");
}

#[test]
fn apt_installs_real_packages() {
    let transcript = install(&[
        "! command -v hello tree",
        "sudo apt-get -qq update && sudo apt-get -qq install hello && apt-get -qq install tree",
        "tree --version >&2 && hello",
    ]);
    assert_eq!(transcript.stdouts()[2], "Hello, world!\n");
}

#[test]
fn conda_installs_real_packages() {
    install(&[
        "conda create -q -n first tzdata && test -f /opt/conda/envs/first/share/zoneinfo/UTC",
        "sudo conda install -q ca-certificates && test -f /opt/conda/ssl/cacert.pem",
    ]);
}

#[test]
fn the_default_images_list_has_rs_repositories_and_refuses_another_host() {
    let other = Site::saying("other");
    let commands: [&str; 2] = [
        r#"Rscript -e 'cat(getOption("repos"), tools:::.get_repositories()["BioCsoft", "URL"])'"#,
        &format!("curl -s {}", other.url),
    ];
    let desk = Desk::with_capsule();
    let ran = run(&desk, "hard", &commands, &[], &[]);
    let transcript = ran.transcript();
    assert!(transcript.stdouts()[1].contains("reaches only the image's package registries"));
    assert_eq!(other.connections(), 0);

    let manifest = fs::read(ran.folder.join("run.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    let id = manifest["images"]["proctor-sandbox"].as_str().unwrap();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/registries");
    let files = fs::read_dir(cache)
        .unwrap()
        .map(|file| file.unwrap().path());
    let files = files.filter(|file| file.to_string_lossy().contains(&id["sha256:".len()..]));
    let learnt = String::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    let urls = Vec::from_iter(transcript.stdouts()[0].split(' '));
    assert_eq!(urls.len(), 2);
    for host in urls.iter().map(|url| url.split('/').nth(2).unwrap()) {
        assert!(learnt.contains(&format!("\"{host}\"")), "{learnt}");
    }
}

#[test]
fn r_installs_from_the_repositories_that_the_image_names() {
    let desk = Desk::with_capsule();
    make_the_task_r(&desk);
    let certificate = Certificate::new(&desk);
    let repository = |current: &'static str| {
        Site::serving(Some(&certificate), move |path| {
            match path.split_once("/src/contrib/")?.1 {
                "PACKAGES.gz" => Some(gzip(&format!("Package: {current}\nVersion: 1.0\n"))),
                "Archive/retired/retired_1.0.tar.gz" => Some(r_package("retired")),
                file => (file == format!("{current}_1.0.tar.gz")).then(|| r_package(current)),
            }
        })
    };
    let (cran, archive) = (repository("current"), repository("genes"));
    let bioconductor = Site::redirecting(Some(&certificate), &archive);
    let settings = format!(
        "options(repos = c(CRAN = '{}'), BioC_mirror = '{}')\n",
        cran.url, bioconductor.url
    );
    let image = Image::with(&desk, &[("/etc/R/Rprofile.site", &settings)]);
    let commands = [
        r#"Rscript -e 'install.packages("current")'"#,
        r#"sudo Rscript -e 'old <- paste0(getOption("repos"), "/src/contrib/Archive/retired/retired_1.0.tar.gz")' \
            -e 'install.packages(old, repos = NULL); setRepositories(ind = 2); install.packages("genes")'"#,
        r#"Rscript -e 'cat(current::name(), retired::name(), genes::name())'"#,
    ];
    let host = [
        ("SSL_CERT_FILE", certificate.path.to_str().unwrap()),
        PROBE_BIOCONDUCTOR,
    ];
    let transcript = run(&desk, "hard", &commands, &["--image", &image.0], &host).transcript();
    let installed = transcript.stdouts()[2];
    assert_eq!(installed, "current retired genes", "{}", transcript.text());
    let requests = archive.requests().concat();
    assert!(requests.contains("/bioc/src/contrib/genes_1.0.tar.gz"));
}

#[test]
fn the_host_of_pips_files_is_learnt_once_and_only_when_needed() {
    let desk = Desk::with_capsule();
    let wheels = ["wheel", "wanted"].map(|name| (name, wheel(&desk, name)));
    let files = Site::serving(None, move |path| {
        let is_asked = |(name, _): &&(&str, _)| path[1..].starts_with(name);
        Some(wheels.iter().find(is_asked)?.1.clone())
    });
    let files_url = files.url.clone();
    let index = Site::serving(None, move |path| {
        let file = format!("{}-1.0-py3-none-any.whl", path.split('/').nth(2)?);
        Some(format!("<!DOCTYPE html><a href='{files_url}/{file}'>{file}</a>").into())
    });
    let settings = format!(
        "[global]\nindex-url = {}/simple\ndisable-pip-version-check = true\n",
        index.url
    );
    let bioconductor = Site::serving(None, |_| None);
    let profile = format!("options(BioC_mirror = '{}')\n", bioconductor.url);
    let image = Image::with(
        &desk,
        &[
            ("/etc/pip.conf", &settings),
            ("/etc/R/Rprofile.site", &profile),
        ],
    );
    let flags = ["--image", &image.0];
    let downloads = |name: &str| files.requests().concat().matches(name).count();

    // An attempt with no container or no network needs no registry.
    run(&desk, "hard", &[], &flags, &[]);
    run(&desk, "easy", &["true"], &flags, &[]);
    assert_eq!(index.connections(), 0);
    run(&desk, "hard", &["true"], &flags, &[PROBE_BIOCONDUCTOR]);
    assert_eq!(downloads("get /wheel"), 1);

    // What the agent sets, in its container or its workspace, teaches the host nothing.
    let other = Site::saying("other");
    let commands: [&str; 3] = [
        &format!("pip config set global.find-links {} >&2", other.url),
        &format!(
            "curl -sf {}; pip config unset global.find-links >&2",
            other.url
        ),
        "pip download -q wanted && ls *.whl",
    ];
    for runs in 1..=2 {
        let transcript = run(&desk, "hard", &commands, &flags, &[]).transcript();
        let found = transcript.stdouts().concat();
        assert_eq!(
            found,
            "wanted-1.0-py3-none-any.whl\n",
            "{}",
            transcript.text()
        );
        assert_eq!(
            (downloads("get /wheel"), downloads("get /wanted")),
            (1, runs)
        );
    }
    assert_eq!((other.connections(), bioconductor.connections()), (0, 0));

    // Bioconductor's failure is kept for the next run, and is nothing to pip.
    make_the_task_r(&desk);
    run(&desk, "hard", &["true"], &flags, &[PROBE_BIOCONDUCTOR]);
    assert_eq!(bioconductor.requests().len(), 1);
    let detour = format!("curl -sf {} {}", bioconductor.url, other.url);
    let transcript = run(
        &desk,
        "hard",
        &[&detour, commands[2]],
        &flags,
        &[PROBE_BIOCONDUCTOR],
    )
    .transcript();
    let told = transcript.outputs()[0]["stderr"].to_string();
    assert!(
        told.contains("Bioconductor failed in the pristine image"),
        "{told}"
    );
    assert_eq!(transcript.stdouts()[1], "wanted-1.0-py3-none-any.whl\n");
    assert_eq!((other.connections(), bioconductor.requests().len()), (0, 2));
}

/// The default image with some files replaced. It is removed when this is dropped.
struct Image(String);

impl Image {
    fn with(desk: &Desk, files: &[(&str, &str)]) -> Self {
        for (path, contents) in files {
            desk.write(&format!("image/root{path}"), contents);
        }
        crate::support::install("image");
        desk.write("image/Dockerfile", "FROM proctor-sandbox\nCOPY root /\n");
        let name = format!("proctor-test-{:x}", rand::random::<u64>());
        let mut build = Command::new("docker");
        let built = build.args(["build", "-qt", &name]).arg(desk.path("image"));
        let built = built.output().unwrap();
        assert!(built.status.success(), "{built:?}");
        Self(name)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn r_package(name: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in [
        ("DESCRIPTION", format!("Package: {name}\nVersion: 1.0\n")),
        ("NAMESPACE", "export(name)\n".into()),
        ("R/name.R", format!("name <- function() '{name}'\n")),
    ] {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_entry_type(tar::EntryType::Regular);
        let added = archive.append_data(&mut header, format!("{name}/{path}"), text.as_bytes());
        added.unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn wheel(desk: &Desk, name: &str) -> Vec<u8> {
    let folder = format!("{name}-1.0.dist-info");
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n");
    desk.write(&format!("{folder}/METADATA"), metadata);
    desk.write(&format!("{folder}/WHEEL"), "Wheel-Version: 1.0\n");
    let mut zip = Command::new("python3");
    let zip = zip.args(["-m", "zipfile", "-c", "wheel.zip", &folder]);
    assert!(zip.current_dir(desk.path("")).status().unwrap().success());
    fs::read(desk.path("wheel.zip")).unwrap()
}
