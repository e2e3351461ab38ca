//! Headless Chromium, driven over WebDriver. It can reach nothing but 127.0.0.1.
//!
//! With `SCREENSHOTS=folder`, [`Browser::picture`] saves what the tests see.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

use super::binary::list;
use super::lab::{self, Process, ServerFolder, free_port};
use super::pool::{Pool, Pooled};
use super::{eventually, runtime};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

const FLAGS: [&str; 12] = [
    "--headless",
    // The browser's own toolbar and pop-ups would cost more to draw than the page.
    "--kiosk",
    "--window-size=400,300",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // The browser then ends with its driver, however that ends.
    "--remote-debugging-pipe",
];

/// Lets a test skip the page's waits: `fastForward()` fires the timers that are seconds away.
const FAST_FORWARD: &str = "{
  const [set, clear, pending] = [setTimeout, clearTimeout, new Map()];
  window.clearTimeout = (id) => (pending.delete(id), clear(id));
  window.setTimeout = (callback, delay) => {
    const fire = () => (clearTimeout(id), callback());
    const id = set(fire, delay);
    if (delay >= 1000 && delay <= 10000) pending.set(id, fire);
    return id;
  };
  window.fastForward = () => [...pending.values()].forEach((fire) => fire());
}";

/// A Chromium that the test has to itself. Storage needs no clearing: each daemon is a new origin.
pub struct Browser(Pooled<Chromium>);

impl Browser {
    /// None where Chromium is not installed.
    pub fn start() -> Option<Browser> {
        static RUNNING: Pool<Chromium> = Pool::new(2);
        let (chromium, driver) = (lab::program("chromium")?, lab::program("chromedriver")?);
        let browser = Browser(RUNNING.take(|| Chromium::start(&chromium, &driver), |_| ()));
        browser.resize(1280, 900);
        browser.prefer("light");
        browser.travel("UTC");
        browser.complaints();
        Some(browser)
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({"url": url}));
    }

    /// The value of a JavaScript expression, in which `$` is `querySelector`.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.post("execute/sync", json!({"script": script, "args": []}))
    }

    /// The visible text of each element that `css` selects, on one line.
    pub fn texts(&self, css: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(css));
        let texts = self.eval(&format!(
            r"{all}.map((one) => one.innerText.replace(/\s+/g, ' ').trim())"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until the elements that `css` selects hold `words`. Time passes quickly meanwhile.
    #[track_caller]
    pub fn see(&self, css: &str, words: &str) {
        eventually(&format!("{words:?} in {css}"), || {
            let text = self.texts(css).join(" | ");
            if text.contains(words) {
                return Ok(());
            }
            let body = self.eval("(window.fastForward?.(), document.body?.innerText)");
            Err(format!("{text}\nin {body}"))
        });
    }

    #[track_caller]
    pub fn click(&self, css: &str) {
        // Out from under the page's sticky header.
        self.eval(&format!(
            "$({}).scrollIntoView({{block: 'center'}})",
            json!(css)
        ));
        let found = self.post("element", json!({"using": "css selector", "value": css}));
        let id = found.as_object().unwrap().values().next().unwrap();
        let route = format!("element/{}/click", id.as_str().unwrap());
        self.post(&route, json!({}));
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key}));
        let strokes: Vec<Value> = keys.chars().flat_map(stroke).collect();
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes});
        self.post("actions", json!({"actions": [keyboard]}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        self.devtools("Emulation.setScrollbarsHidden", json!({"hidden": true}));
    }

    /// Sets the system's colour scheme: `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let feature = json!({"name": "prefers-color-scheme", "value": scheme});
        self.devtools("Emulation.setEmulatedMedia", json!({"features": [feature]}));
    }

    /// Sets the time zone, such as `Asia/Tokyo`.
    pub fn travel(&self, zone: &str) {
        self.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": zone}));
    }

    /// What the console has had since the last call: exceptions, failed loads, breaches of policy.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.post("se/log", json!({"type": "browser"}));
        (list(&log).iter().map(|entry| entry["message"].to_string())).collect()
    }

    pub fn picture(&self, name: &str) {
        let Some(folder) = std::env::var_os("SCREENSHOTS") else {
            return;
        };
        let whole = json!({"captureBeyondViewport": true});
        let taken = self.devtools("Page.captureScreenshot", whole);
        let png = BASE64_STANDARD.decode(taken["data"].as_str().unwrap());
        let file = Path::new(&folder).join(format!("{name}.png"));
        std::fs::write(file, png.unwrap()).unwrap();
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        let call = json!({"cmd": command, "params": params});
        self.post("goog/cdp/execute", call)
    }

    #[track_caller]
    fn post(&self, route: &str, body: Value) -> Value {
        let url = format!("{}/{route}", self.0.session);
        send(Method::POST, &url, Some(body)).unwrap()
    }
}

impl Drop for Browser {
    /// A page that was left open would go on asking for a daemon that has ended.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.open("about:blank");
        }
    }
}

struct Chromium {
    session: String,
    _driver: Process,
    _profile: ServerFolder,
}

impl Chromium {
    fn start(chromium: &Path, driver: &Path) -> Chromium {
        let (profile, port) = (ServerFolder::new(), free_port());
        let driver = Process::start(
            (Command::new(driver).arg(format!("--port={port}")))
                .env("TMPDIR", profile.path(""))
                .env("TZ", "UTC")
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        );
        let base = format!("http://127.0.0.1:{port}");
        eventually("chromedriver", || {
            send(Method::GET, &format!("{base}/status"), None)
        });
        // Chromium's sandbox refuses to start as root.
        let is_root = profile.path("").metadata().unwrap().uid() == 0;
        let flags: Vec<_> = (FLAGS.into_iter().chain(is_root.then_some("--no-sandbox"))).collect();
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }}});
        let made = send(Method::POST, &format!("{base}/session"), Some(wanted)).unwrap();
        let session = format!("{base}/session/{}", made["sessionId"].as_str().unwrap());
        let script = json!({
            "cmd": "Page.addScriptToEvaluateOnNewDocument",
            "params": {"source": FAST_FORWARD},
        });
        send(
            Method::POST,
            &format!("{session}/goog/cdp/execute"),
            Some(script),
        )
        .unwrap();
        Chromium {
            session,
            _driver: driver,
            _profile: profile,
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        send(Method::DELETE, &self.session, None).ok();
    }
}

fn send(method: Method, url: &str, body: Option<Value>) -> Result<Value, String> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.timeout(Duration::from_secs(180)).build().unwrap();
    let mut request = client.request(method, url);
    if let Some(body) = body {
        request = request.json(&body);
    }
    let answer = runtime().block_on(async { request.send().await?.json::<Value>().await });
    let value = answer.map_err(|error| format!("{error:?}"))?["value"].take();
    match value.get("error") {
        Some(_) => Err(format!("{url}: {}", value["message"])),
        None => Ok(value),
    }
}
