//! A report's page, used as a person would: by pointer, finger and key, on a phone and on paper.

mod on_host;
mod samples;

use std::fs;

use profiler_records::analysis::{Report, describe, page};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Browser, scratch};

/// `$` finds an element, and with a text the first that has it. `texts` lists what all say.
/// `isInView` tells whether all of an element is in the window, with nothing over its middle.
const HELPERS: &str = "
    window.$ = (selector, text = '') => [...document.querySelectorAll(selector)].find(it => it.textContent.includes(text));
    window.texts = selector => [...document.querySelectorAll(selector)].map(it => it.textContent);
    window.isInView = it => {
        const {left, top, right, bottom} = it.getBoundingClientRect();
        return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
            && it.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
    };
    0";

struct Page {
    browser: Browser,
    bytes: usize,
    /// The same document.
    text: String,
    _folder: TempDir,
}

impl Page {
    /// In a laptop's window.
    fn of(report: &Report) -> Self {
        let document = describe(report);
        let (folder, html) = (scratch(), page::render(&document).unwrap());
        let path = folder.path().join("report.html");
        fs::write(&path, &html).unwrap();
        let mut browser = Browser::open(&format!("file://{}", path.display()));
        browser.eval(HELPERS);
        let mut page =
            Self { browser, bytes: html.len(), text: document.to_string(), _folder: folder };
        page.resize(1280, 720, false);
        page
    }

    /// In a terminal's first screen, of a text that is not long.
    #[track_caller]
    fn text_begins_with(&self, answer: &str) {
        let (text, lines) = (&self.text, || self.text.lines());
        assert!(lines().take(24).any(|it| it.contains(answer)) && lines().count() < 250, "{text}");
    }

    fn resize(&mut self, width: u32, height: u32, is_phone: bool) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone});
        self.browser.call("Emulation.setDeviceMetricsOverride", screen);
        self.browser.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}));
        self.has("innerWidth", width);
        self.browser
            .eval("new Promise(it => requestAnimationFrame(() => requestAnimationFrame(it)))");
    }

    #[track_caller]
    fn has(&mut self, expression: &str, expected: impl Into<Value>) {
        self.browser.settles_at(expression, expected);
    }

    #[track_caller]
    fn shows(&mut self, element: &str) {
        self.has(&format!("isInView({element})"), true);
    }

    /// Scrolls to an element, and gives the place that is this share of the way across it.
    #[track_caller]
    fn place(&mut self, element: &str, share: f64) -> Value {
        self.browser.eval(&format!(
            "{element}.scrollIntoView({{block: 'center'}});
            (it => ({{x: it.left + it.width * {share}, y: it.top + it.height / 2}}))({element}.getBoundingClientRect())"
        ))
    }

    fn mouse(&mut self, what: &str, place: &Value, is_down: bool) {
        let button = if is_down || what == "mouseReleased" { "left" } else { "none" };
        let (x, y) = (&place["x"], &place["y"]);
        let event = json!({"type": what, "x": x, "y": y, "button": button, "clickCount": 1});
        self.browser.call("Input.dispatchMouseEvent", event);
    }

    #[track_caller]
    fn point(&mut self, element: &str, share: f64) {
        let place = self.place(element, share);
        self.mouse("mouseMoved", &place, false);
    }

    #[track_caller]
    fn drag(&mut self, element: &str, shares: [f64; 2]) {
        let [from, to] = shares.map(|share| self.place(element, share));
        self.mouse("mousePressed", &from, true);
        self.mouse("mouseMoved", &to, true);
        self.mouse("mouseReleased", &to, false);
    }

    #[track_caller]
    fn click(&mut self, element: &str) {
        self.drag(element, [0.5; 2]);
    }

    /// Each finger moves from one share of the way across to another.
    #[track_caller]
    fn touch(&mut self, element: &str, fingers: &[[f64; 2]]) {
        for (what, end) in [("touchStart", 0), ("touchMove", 1)] {
            let places = fingers.iter().zip(0..).map(|(finger, id)| {
                let place = self.place(element, finger[end]);
                json!({"x": place["x"], "y": place["y"], "id": id})
            });
            let event = json!({"type": what, "touchPoints": Vec::from_iter(places)});
            self.browser.call("Input.dispatchTouchEvent", event);
        }
        let lifted = json!({"type": "touchEnd", "touchPoints": []});
        self.browser.call("Input.dispatchTouchEvent", lifted);
    }

    /// Keys by their names, perhaps after `Shift+`.
    fn press(&mut self, keys: &[&str]) {
        for key in keys {
            let (key, modifiers) = key.strip_prefix("Shift+").map_or((*key, 0), |key| (key, 8));
            for what in ["keyDown", "keyUp"] {
                let event = json!({"type": what, "key": key, "modifiers": modifiers});
                self.browser.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    fn write(&mut self, field: &str, text: &str) {
        self.click(field);
        self.browser.eval("document.activeElement.select()");
        self.browser.call("Input.insertText", json!({"text": text}));
    }

    #[track_caller]
    fn close(mut self) {
        assert_eq!(self.browser.errors(), [""; 0]);
    }
}
