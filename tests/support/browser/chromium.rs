//! Chromium, driven through its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{Point, Remote};

/// The browser reads descriptor 3 and writes 4. As root it does not start with its sandbox.
const LAUNCH: &str =
    r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub(super) struct Chromium {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
}

impl Chromium {
    /// The one in `SQLWEIR_TEST_CHROMIUM`, or else `chromium`.
    pub(super) fn start(profile: &Path) -> Self {
        let program = std::env::var_os("SQLWEIR_TEST_CHROMIUM").unwrap_or_else(|| "chromium".into());
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH, "sh"]).arg(program).args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = process.stdin.take().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, input, output, session: None, calls: 0 };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = Some(attached["sessionId"].take());
        for method in ["Page.enable", "Runtime.enable", "Network.enable"] {
            browser.call(method, json!({}));
        }
        browser
    }

    /// The next message that is wanted. An exception, a dialog or a request for anything but a page fails the test.
    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut bytes = Vec::new();
            self.output.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has gone; is it installed?");
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            match message["method"].as_str() {
                Some("Runtime.exceptionThrown" | "Page.javascriptDialogOpening") => panic!("{message}"),
                Some("Network.requestWillBeSent") => assert_eq!(message["params"]["type"], "Document", "{message}"),
                _ if is_wanted(&message) => return message,
                _ => {}
            }
        }
    }

    fn send(&mut self, method: &str, parameters: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": parameters});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.input.write_all(format!("{message}\0").as_bytes())
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.send(method, parameters).expect("Chromium has gone; is it installed?");
        let id = self.calls;
        let mut answer = self.wait_for(|message| message["id"] == id);
        assert!(answer["error"].is_null() && answer["result"]["exceptionDetails"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }
}

impl Remote for Chromium {
    fn load(&mut self, address: &str) {
        self.send("Page.navigate", json!({"url": address})).unwrap();
        self.wait_for(|message| {
            message["method"] == "Page.frameNavigated" && message["params"]["frame"]["url"] != "about:blank"
        });
        self.wait_for(|message| message["method"] == "Page.loadEventFired");
    }

    fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    fn resolve(&mut self, promise: &str) -> Value {
        let parameters = json!({"expression": promise, "awaitPromise": true, "returnByValue": true});
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    fn mouse(&mut self, from: Point, to: Point, times: u32) {
        for count in 1..=times {
            for (kind, [x, y]) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
                let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count});
                self.call("Input.dispatchMouseEvent", event);
            }
        }
    }

    fn touch(&mut self, fingers: &[[Point; 2]]) {
        let at = |end: usize| -> Value {
            (0..).zip(fingers).map(|(id, way)| json!({"id": id, "x": way[end][0], "y": way[end][1]})).collect()
        };
        for (kind, points) in [("touchStart", at(0)), ("touchMove", at(1)), ("touchEnd", json!([]))] {
            self.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
        }
    }

    fn key(&mut self, key: &str, with_shift: bool) {
        const SHIFT: u8 = 8;
        let text = match key {
            "Enter" => "\r",
            _ if key.chars().count() == 1 => key,
            _ => "",
        };
        let modifiers = if with_shift { SHIFT } else { 0 };
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": key, "text": text, "modifiers": modifiers}),
        );
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.session = None;
        if self.send("Browser.close", json!({})).is_err() {
            let _ = self.process.kill();
        }
        let _ = std::io::copy(&mut self.output, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
