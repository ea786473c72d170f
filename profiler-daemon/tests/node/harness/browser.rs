//! Headless Chromium with one tab, driven by the DevTools protocol over a pipe.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{io, mem};

use nix::unistd::geteuid;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Run, command, scratch, wait_for};

/// Chromium takes commands on descriptor 3 and answers on 4.
const LAUNCH: &str = r#"exec chromium-headless-shell "$@" 3<&0 4>&0 </dev/null"#;
const FLAGS: [&str; 7] = [
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--no-proxy-server",
    // A page that needs anything from another host fails, with an error in the console.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub struct Browser {
    process: Child,
    pipe: BufReader<UnixStream>,
    /// The tab's, once there is one.
    session: Option<Value>,
    sent: u64,
    errors: Vec<String>,
    folder: TempDir,
}

impl Browser {
    /// Starts a browser and loads `url`, which may be a `file://` one.
    pub fn open(url: &str) -> Self {
        let (folder, (ours, theirs)) = (scratch(), UnixStream::pair().unwrap());
        ours.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let process = command("sh", &["-c", LAUNCH, "sh"])
            .args(FLAGS)
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let pipe = BufReader::new(ours);
        let mut own = Self { process, pipe, session: None, sent: 0, errors: Vec::new(), folder };
        let tab = own.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        own.session = Some(own.call("Target.attachToTarget", tab)["sessionId"].take());
        for method in ["Runtime.enable", "Log.enable"] {
            own.call(method, json!({}));
        }
        own.go(url);
        own
    }

    /// Loads `url` afresh.
    pub fn go(&mut self, url: &str) {
        self.eval("window.left = true");
        let outcome = self.call("Page.navigate", json!({"url": url}));
        assert!(outcome.get("errorText").is_none(), "cannot load {url}: {outcome}");
        self.settles_at("!window.left && document.readyState", "complete");
    }

    /// The value of a JavaScript expression, awaited if it is a promise.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        self.try_eval(expression).unwrap_or_else(|error| panic!("{expression}: {error}"))
    }

    /// Waits until `expression` gives `expected`. Till then it may throw.
    #[track_caller]
    pub fn settles_at(&mut self, expression: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        wait_for(&format!("{expression} to be {expected}"), || match self.try_eval(expression) {
            Ok(seen) if seen == expected => Ok(()),
            Ok(seen) => Err(format!("it is {seen}; the console has {:?}", self.errors)),
            Err(error) => Err(format!("{error}; the console has {:?}", self.errors)),
        });
    }

    /// The console's errors since the last call: exceptions, failed loads and breaches of policy.
    pub fn errors(&mut self) -> Vec<String> {
        self.eval("0");
        mem::take(&mut self.errors)
    }

    /// `scheme` is `light` or `dark`.
    pub fn prefer(&mut self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    /// Saves the whole page as `target/tmp/NAME.png`.
    pub fn screenshot(&mut self, name: &str) {
        let size = &self.call("Page.getLayoutMetrics", json!({}))["cssContentSize"];
        let clip =
            json!({"x": 0, "y": 0, "width": size["width"], "height": size["height"], "scale": 1});
        let shot = json!({"captureBeyondViewport": true, "clip": clip});
        let shot = self.call("Page.captureScreenshot", shot);
        let encoded = self.folder.path().join("screenshot");
        fs::write(&encoded, shot["data"].as_str().unwrap()).unwrap();
        let png = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png"));
        command("sh", &["-c", r#"base64 -d "$0" >"$1""#]).args([encoded, png]).succeeds();
    }

    fn try_eval(&mut self, expression: &str) -> Result<Value, String> {
        let request =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.try_call("Runtime.evaluate", request)?;
        match answer.get("exceptionDetails") {
            Some(details) => Err(details["exception"]["description"].to_string()),
            None => Ok(answer["result"]["value"].take()),
        }
    }

    /// Any command of the protocol.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    fn try_call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.sent += 1;
        let mut request = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // If the browser has ended, the read below says so.
        let _ = self.pipe.get_mut().write_all(format!("{request}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.sent {
                let error = message.get("error").map(Value::to_string);
                return error.map_or_else(|| Ok(message["result"].take()), Err);
            }
            let params = &message["params"];
            let error = match message["method"].as_str().unwrap_or_default() {
                "Runtime.exceptionThrown" => &params["exceptionDetails"],
                "Runtime.consoleAPICalled" if params["type"] == "error" => &params["args"],
                "Log.entryAdded" if params["entry"]["level"] == "error" => &params["entry"],
                _ => continue,
            };
            self.errors.push(error.to_string());
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        let outcome = self.pipe.read_until(0, &mut bytes);
        if bytes.pop() != Some(0) {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            panic!("Chromium does not answer ({outcome:?}):\n{log}");
        }
        serde_json::from_slice(&bytes).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // An orderly end takes its helper processes along before their folder goes.
        let _ = self.pipe.get_mut().write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0");
        let _ = io::copy(&mut self.pipe, &mut io::sink());
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
