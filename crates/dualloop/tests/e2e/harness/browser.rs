//! A real browser, driven over WebDriver. It can resolve no name, so it reaches loopback alone.

use serde_json::{Value, json};

use super::dashboard::exchange;
use super::ports::free_port;
use super::{Running, TIMEOUT, World, within};

const FLAGS: [&str; 5] = [
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    _driver: Running,
    session: String,
}

impl World {
    /// Starts Chromium. Returns `None` if it is missing, to skip the test.
    #[track_caller]
    pub fn browser(&self) -> Option<Browser> {
        // Debian's `chromium` is a script, which needs the others.
        for program in ["chromium", "chromedriver", "cut", "find"] {
            self.link_program(program).then_some(())?;
        }
        // By default chromedriver takes a port that is free for IPv6, and exits if IPv4 is using
        // it.
        let port = free_port();
        let driver = self.spawn(&format!("exec chromedriver --port={port}"));
        driver.await_line("started successfully");
        // Chromium's sandbox does not start as root.
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<_> = FLAGS.into_iter().chain(as_root).collect();
        let options = json!({"binary": self.root().join("bin/chromium"), "args": flags});
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let browser = Browser::new(driver, port, &wanted);
        browser.resize(1280);
        Some(browser)
    }

    /// Starts Firefox, which has neither [`Browser::devtools`] nor a log of its console.
    #[track_caller]
    pub fn firefox(&self) -> Option<Browser> {
        for program in ["firefox-esr", "geckodriver"] {
            self.link_program(program).then_some(())?;
        }
        let (port, socket, marionette) = (free_port(), free_port(), free_port());
        let driver = self.spawn(&format!(
            "exec geckodriver --port {port} --websocket-port {socket} --marionette-port {marionette}"
        ));
        driver.await_line("Listening on");
        let options = json!({
            "binary": self.root().join("bin/firefox-esr").canonicalize().unwrap(),
            "args": ["--headless", "--width=1280", "--height=900"],
            "prefs": {"network.dns.disabled": true, "network.proxy.type": 0},
        });
        Some(Browser::new(driver, port, &json!({"moz:firefoxOptions": options})))
    }
}

impl Browser {
    fn new(driver: Running, port: u16, wanted: &Value) -> Self {
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { _driver: driver, session };
        let made = browser.post("", &json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser
    }

    /// Opens a new tab, and turns to it. Returns the tab that it leaves.
    pub fn new_tab(&self) -> Value {
        let old = exchange("GET", &format!("{}/window", self.session), &[], "");
        self.turn_to(&self.post("/window/new", &json!({"type": "tab"}))["handle"]);
        serde_json::from_str::<Value>(old.body()).unwrap()["value"].take()
    }

    pub fn turn_to(&self, tab: &Value) {
        self.post("/window", &json!({"handle": tab}));
    }

    pub fn count(&self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    pub fn open(&self, address: &str) {
        self.post("/url", &json!({"url": address}));
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    pub fn await_true(&self, expression: &str) {
        let held = within(TIMEOUT, || (self.eval(expression) == true).then_some(()));
        assert!(
            held.is_some(),
            "never true: {expression}\n{}",
            self.eval("document.body.innerText")
        );
    }

    /// Waits for an element that matches the selector and contains those words.
    #[track_caller]
    pub fn await_text(&self, selector: &str, words: &str) {
        self.await_true(&format!("!!{}", showing(selector, words)));
    }

    #[track_caller]
    pub fn await_absent(&self, selector: &str) {
        self.await_true(&format!("!document.querySelector({selector:?})"));
    }

    #[track_caller]
    pub fn click(&self, selector: &str, words: &str) {
        self.await_text(selector, words);
        let found = self.eval(&showing(selector, words));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), &json!({}));
    }

    /// Types each character into the focused element.
    pub fn type_keys(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", &json!({"actions": [keyboard]}));
    }

    pub fn resize(&self, width: u32) {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", &screen);
    }

    pub fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.post("/goog/cdp/execute", &json!({"cmd": command, "params": parameters}))
    }

    /// Asserts that no script has failed, no request was refused, and the content security policy
    /// was not violated.
    #[track_caller]
    pub fn assert_no_console_errors(&self) {
        assert_eq!(self.post("/se/log", &json!({"type": "browser"})), json!([]));
    }

    #[track_caller]
    fn post(&self, path: &str, body: &Value) -> Value {
        let response = exchange("POST", &format!("{}{path}", self.session), &[], &body.to_string());
        assert_eq!(response.status(), 200, "{path} {body}: {}", response.body());
        serde_json::from_str::<Value>(response.body()).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // In a thread, since a second panic would abort every test.
        let session = self.session.clone();
        _ = std::thread::spawn(move || exchange("DELETE", &session, &[], "")).join();
    }
}

fn showing(selector: &str, words: &str) -> String {
    let (selector, words) = (json!(selector), json!(words));
    format!(
        "[...document.querySelectorAll({selector})].find(it => it.textContent.includes({words}))"
    )
}
