//! A headless browser, used as a reader would use it: by mouse, touch and keys.

mod chromium;
mod firefox;

use std::fs;

use serde_json::{Value, json};

pub(crate) type Point = [f64; 2];

/// What each browser does by its own protocol.
trait Remote {
    /// Returns once the page has loaded.
    fn load(&mut self, address: &str);
    fn resize(&mut self, width: u32, height: u32);
    /// The value of a promise.
    fn resolve(&mut self, promise: &str) -> Value;
    /// Presses the button at one point and lets it go at the other, so many times in quick succession.
    fn mouse(&mut self, from: Point, to: Point, times: u32);
    /// Each finger comes down at one point, moves to the other, and lifts.
    fn touch(&mut self, fingers: &[[Point; 2]]);
    /// The key is named as in a `KeyboardEvent`.
    fn key(&mut self, key: &str, with_shift: bool);
}

pub(crate) struct Browser {
    remote: Box<dyn Remote>,
    opened: u32,
    folder: tempfile::TempDir,
}

impl Browser {
    pub(crate) fn chromium() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { remote: Box::new(chromium::Chromium::start(&folder.path().join("profile"))), opened: 0, folder }
    }

    pub(crate) fn firefox() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { remote: Box::new(firefox::Firefox::start(&folder.path().join("profile"))), opened: 0, folder }
    }

    pub(crate) fn resize(&mut self, width: u32, height: u32) {
        self.remote.resize(width, height);
    }

    /// Loads a page anew. From then on, an uncaught error or a try to fetch something fails the test.
    pub(crate) fn open(&mut self, page: &str, fragment: &str) {
        self.opened += 1;
        let file = self.folder.path().join(format!("{}.html", self.opened));
        fs::write(&file, page).unwrap();
        self.remote.load(&format!("file://{}{fragment}", file.display()));
        self.evaluate(
            "['error', 'securitypolicyviolation'].forEach((name) => addEventListener(name, (event) => {
                document.body.dataset.fault = event.message ?? event.blockedURI;
            }))",
        );
    }

    /// The value of an expression, once the page has dealt with what happened before.
    #[track_caller]
    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let settled = "new Promise((done) => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))";
        let mut answer = self.remote.resolve(&format!(
            "{settled}.then(() => ({{value: {expression}, fault: document.body.dataset.fault}}))
                .catch((error) => ({{fault: String(error)}}))"
        ));
        assert!(answer["fault"].is_null(), "{} in {expression}", answer["fault"]);
        answer["value"].take()
    }

    /// The text of each element that a CSS selector finds, in the order of the page.
    #[track_caller]
    pub(crate) fn listed(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&format!("{}.map((one) => one.textContent)", all(selector)))).unwrap()
    }

    /// The same in alphabetical order.
    #[track_caller]
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let mut texts = self.listed(selector);
        texts.sort();
        texts
    }

    #[track_caller]
    pub(crate) fn text(&mut self, selector: &str) -> String {
        self.listed(selector).join("\n")
    }

    #[track_caller]
    pub(crate) fn count(&mut self, selector: &str) -> u64 {
        self.evaluate(&format!("{}.length", all(selector))).as_u64().unwrap()
    }

    /// A property of the `DOMRect` of the element that has this selector and text, to the nearest pixel.
    #[track_caller]
    pub(crate) fn measure(&mut self, selector: &str, text: &str, property: &str) -> f64 {
        self.evaluate(&format!("{}.getBoundingClientRect().{property}", one(selector, text))).as_f64().unwrap().round()
    }

    #[track_caller]
    pub(crate) fn middle(&mut self, selector: &str, text: &str) -> Point {
        let middle = self.evaluate(&format!("{MIDDLE}({})", one(selector, text)));
        serde_json::from_value::<Point>(middle).unwrap().map(f64::round)
    }

    /// Whether its middle is in the window, and neither clipped nor covered.
    #[track_caller]
    pub(crate) fn sees(&mut self, selector: &str, text: &str) -> bool {
        let is_seen = format!("((one) => one.contains(document.elementFromPoint(...{MIDDLE}(one))))");
        self.evaluate(&format!("{is_seen}({})", one(selector, text))) == true
    }

    /// Where to press it, after scrolling to it if it is in a list.
    #[track_caller]
    fn reach(&mut self, selector: &str, text: &str) -> Point {
        let scroll = "((one) => one.closest('svg') ? null : one.scrollIntoView({block: 'nearest'}))";
        self.evaluate(&format!("{scroll}({})", one(selector, text)));
        assert!(self.sees(selector, text), "`{selector}` with `{text}` is out of sight");
        self.middle(selector, text)
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str, text: &str) {
        let point = self.reach(selector, text);
        self.remote.mouse(point, point, 1);
    }

    #[track_caller]
    pub(crate) fn double_click(&mut self, selector: &str, text: &str) {
        let point = self.reach(selector, text);
        self.remote.mouse(point, point, 2);
    }

    pub(crate) fn drag(&mut self, from: Point, to: Point) {
        self.remote.mouse(from, to, 1);
    }

    pub(crate) fn touch(&mut self, fingers: &[[Point; 2]]) {
        self.remote.touch(fingers);
    }

    /// A key such as `Enter`, `/` or `Shift+ArrowUp`.
    #[track_caller]
    pub(crate) fn press(&mut self, key: &str) {
        let shifted = key.strip_prefix("Shift+");
        self.remote.key(shifted.unwrap_or(key), shifted.is_some());
        self.evaluate("null");
    }

    pub(crate) fn write(&mut self, text: &str) {
        text.chars().for_each(|letter| self.remote.key(&letter.to_string(), false));
    }

    /// Follows a link within the page.
    #[track_caller]
    pub(crate) fn go_to(&mut self, fragment: &str) {
        self.travel(&format!("location.hash = {}", json!(fragment)));
    }

    #[track_caller]
    pub(crate) fn back(&mut self) {
        self.travel("history.back()");
    }

    #[track_caller]
    fn travel(&mut self, statement: &str) {
        self.remote.resolve(&format!(
            "new Promise((done, fail) => {{
                addEventListener('hashchange', () => done(null), {{once: true}});
                setTimeout(() => fail(new Error('the address stayed as it was')), 25000);
                {statement};
            }})"
        ));
    }
}

const MIDDLE: &str =
    "((one, area = one.getBoundingClientRect()) => [area.x + area.width / 2, area.y + area.height / 2])";

fn all(selector: &str) -> String {
    format!("[...document.querySelectorAll({})]", json!(selector))
}

/// An empty text stands for any.
fn one(selector: &str, text: &str) -> String {
    format!("{}.find((one) => ['', one.textContent].includes({}))", all(selector), json!(text))
}
