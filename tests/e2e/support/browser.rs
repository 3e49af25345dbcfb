//! Headless Chromium, through chromedriver. It can reach the test's own servers and no other.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use base64::Engine;
use reqwest::Method;
use reqwest::blocking::Client;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{install, wait_for};

pub const DESKTOP: (u32, u32) = (1280, 900);
pub const PHONE: (u32, u32) = (390, 844);

pub struct Browser {
    driver: Child,
    client: Client,
    /// The session's URL.
    session: String,
    _home: TempDir,
}

/// It picks a port that is free for IPv6, and exits if that is taken for IPv4, so it gets a few tries.
fn start_driver(home: &Path) -> (Child, u16) {
    install("chromium");
    let log = home.join("driver.log");
    for _ in 0..5 {
        let output = File::create(&log).unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .env("HOME", home)
            .env("TMPDIR", home)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .process_group(0)
            .spawn()
            .expect("chromedriver is missing");
        let port = wait_for("chromedriver", || {
            if driver.try_wait().unwrap().is_some() {
                return Some(None);
            }
            let said = fs::read_to_string(&log).ok()?;
            let (_, rest) = said.split_once("started successfully on port ")?;
            Some(rest.split_once('.')?.0.parse().ok())
        });
        match port {
            Some(port) => return (driver, port),
            None => drop(driver.wait()),
        }
    }
    panic!("chromedriver exits: {}", fs::read_to_string(log).unwrap());
}

impl Browser {
    /// `server` is the test's own, as `http://127.0.0.1:PORT`. With None, only files open.
    pub fn start(server: Option<&str>) -> Self {
        Self::reaching(server.as_slice())
    }

    pub fn reaching(servers: &[&str]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let (driver, port) = start_driver(home.path());
        let client = Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(300));
        let mut browser = Self {
            driver,
            client: client.build().unwrap(),
            session: String::new(),
            _home: home,
        };

        // Every name and address fails to resolve, but for the servers'.
        let mut rules = "--host-resolver-rules=".to_owned();
        for server in servers {
            let address = server
                .trim_start_matches("http://")
                .split('/')
                .next()
                .unwrap();
            assert!(address.starts_with("127.0.0.1:"), "{server} is not local");
            rules += &format!("MAP {address} {address}, ");
        }
        rules += "MAP * ~NOTFOUND";
        let arguments = [
            "--headless",
            // Chromium's own sandbox does not start as root, and the pages are the test's own.
            "--no-sandbox",
            "--no-proxy-server",
            "--no-pings",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-domain-reliability",
            "--disable-sync",
            "--disable-features=NetworkTimeServiceQuerying,OptimizationHints,MediaRouter,DnsOverHttps",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--hide-scrollbars",
            &rules,
        ];
        browser.session = format!("http://127.0.0.1:{port}/session");
        let session = browser.post(
            "",
            json!({"capabilities": {"alwaysMatch": {
                "goog:chromeOptions": {"args": arguments},
                "goog:loggingPrefs": {"browser": "SEVERE"},
            }}}),
        );
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(DESKTOP);
        browser
    }

    #[track_caller]
    fn call(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        let mut request = self
            .client
            .request(method, format!("{}{path}", self.session));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().unwrap();
        let succeeded = response.status().is_success();
        let mut reply: Value = response.json().unwrap();
        assert!(succeeded, "{path}: {}", reply["value"]["message"]);
        reply["value"].take()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, Some(body))
    }

    #[track_caller]
    fn element(&self, using: &str, value: &str) -> String {
        let found = self.post("/element", json!({"using": using, "value": value}));
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    fn devtools(&self, command: &str, parameters: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        );
    }

    /// Returns once the page has loaded.
    #[track_caller]
    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression in the page.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// What a reader sees of each visible element that a CSS selector matches.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = format!(
            "{all}.filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent)"
        );
        serde_json::from_value(self.eval(&texts)).unwrap()
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, wanted: &str) {
        let what = format!("{wanted:?} in {selector}");
        wait_for(&what, || {
            let found = self.text(selector).contains(wanted);
            if !found {
                std::thread::sleep(Duration::from_millis(200));
            }
            found.then_some(())
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(
            &(self.element("css selector", selector) + "/click"),
            json!({}),
        );
    }

    /// Clicks the first link that has this in its text.
    #[track_caller]
    pub fn follow(&self, text: &str) {
        self.post(
            &(self.element("partial link text", text) + "/click"),
            json!({}),
        );
    }

    /// Types into a field. To a file field, give the file's path.
    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(
            &(self.element("css selector", selector) + "/value"),
            json!({"text": text}),
        );
    }

    pub fn resize(&self, (width, height): (u32, u32)) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn set_dark(&self, dark: bool) {
        let scheme = if dark { "dark" } else { "light" };
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    /// Whether the page as a whole must be scrolled sideways.
    pub fn overflows(&self) -> bool {
        self.eval("document.documentElement.scrollWidth > innerWidth") == true
    }

    /// The console's errors since the last call, such as what the content security policy blocked.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "browser"}));
        let entries = entries.as_array().unwrap().iter();
        entries.map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves `NAME.png` in the folder that PROCTOR_SCREENSHOTS names, if it is set.
    pub fn screenshot(&self, name: &str) {
        if let Some(folder) = std::env::var_os("PROCTOR_SCREENSHOTS") {
            let encoded = self.call(Method::GET, "/screenshot", None);
            let png = base64::prelude::BASE64_STANDARD.decode(encoded.as_str().unwrap());
            fs::create_dir_all(&folder).unwrap();
            fs::write(Path::new(&folder).join(format!("{name}.png")), png.unwrap()).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
