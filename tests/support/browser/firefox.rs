//! Firefox, driven through Marionette, which is WebDriver's commands over a socket.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Point, Remote};

/// With port 0, it takes a free one and writes that into the profile.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("toolkit.legacyUserProfileCustomizations.stylesheets", true);
"#;
/// The page then has the whole window, which can be as narrow as a phone.
const WINDOW_STYLE: &str = ":root { min-width: 0 !important } #navigator-toolbox { display: none }";
const SHIFT: &str = "\u{E008}";

pub(super) struct Firefox {
    process: Child,
    socket: BufReader<TcpStream>,
}

impl Firefox {
    /// The one in `SQLWEIR_TEST_FIREFOX`, or else `firefox`.
    pub(super) fn start(profile: &Path) -> Self {
        fs::create_dir_all(profile.join("chrome")).unwrap();
        fs::write(profile.join("user.js"), PREFERENCES).unwrap();
        fs::write(profile.join("chrome/userChrome.css"), WINDOW_STYLE).unwrap();
        let mut command = Command::new(std::env::var_os("SQLWEIR_TEST_FIREFOX").unwrap_or_else(|| "firefox".into()));
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(profile).env("HOME", profile);
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("is Firefox installed?");
        let port = loop {
            let written = fs::read_to_string(profile.join("MarionetteActivePort")).unwrap_or_default();
            if let Ok(port) = written.trim().parse::<u16>() {
                break port;
            }
            assert!(process.try_wait().unwrap().is_none(), "Firefox has gone");
            std::thread::sleep(Duration::from_millis(50));
        };
        let socket = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut browser = Self { process, socket };
        // Its greeting.
        browser.receive();
        browser.call("WebDriver:NewSession", json!({}));
        browser
    }

    fn send(&mut self, command: &str, parameters: Value) -> std::io::Result<()> {
        let message = json!([0, 1, command, parameters]).to_string();
        self.socket.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).unwrap();
        assert_eq!(length.pop(), Some(b':'), "Firefox has gone");
        let mut message = vec![0; String::from_utf8(length).unwrap().parse().unwrap()];
        self.socket.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    /// While a page has a dialog open, every command fails.
    fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.send(command, parameters).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{command}: {}", answer[2]);
        answer[3].take()
    }

    fn perform(&mut self, sources: Vec<Value>) {
        self.call("WebDriver:PerformActions", json!({"actions": sources}));
    }
}

fn move_to([x, y]: Point) -> Value {
    json!({"type": "pointerMove", "x": x, "y": y})
}

/// To move at all would start a new count of clicks.
fn stroke(from: Point, to: Point) -> Vec<Value> {
    let button = |kind| Some(json!({"type": kind, "button": 0}));
    [button("pointerDown"), (from != to).then(|| move_to(to)), button("pointerUp")].into_iter().flatten().collect()
}

fn pointer(id: &str, kind: &str, [from, to]: [Point; 2], times: u32) -> Value {
    let actions: Value = [move_to(from)].into_iter().chain((0..times).flat_map(|_| stroke(from, to))).collect();
    json!({"type": "pointer", "id": id, "parameters": {"pointerType": kind}, "actions": actions})
}

impl Remote for Firefox {
    fn load(&mut self, address: &str) {
        self.call("WebDriver:Navigate", json!({"url": address}));
    }

    fn resize(&mut self, width: u32, height: u32) {
        self.call("WebDriver:SetWindowRect", json!({"width": width, "height": height}));
    }

    fn resolve(&mut self, promise: &str) -> Value {
        self.call("WebDriver:ExecuteScript", json!({"script": format!("return {promise}"), "args": []}))["value"].take()
    }

    fn mouse(&mut self, from: Point, to: Point, times: u32) {
        self.perform(vec![pointer("mouse", "mouse", [from, to], times)]);
    }

    fn touch(&mut self, fingers: &[[Point; 2]]) {
        self.perform((0..).zip(fingers).map(|(id, way)| pointer(&format!("finger {id}"), "touch", *way, 1)).collect());
    }

    fn key(&mut self, key: &str, with_shift: bool) {
        let code = match key {
            "Enter" => "\u{E006}",
            "Escape" => "\u{E00C}",
            "ArrowLeft" => "\u{E012}",
            "ArrowUp" => "\u{E013}",
            "ArrowRight" => "\u{E014}",
            "ArrowDown" => "\u{E015}",
            letter => letter,
        };
        let held: Vec<_> = with_shift.then_some(SHIFT).into_iter().chain([code]).collect();
        let downs = held.iter().map(|key| json!({"type": "keyDown", "value": key}));
        let ups = held.iter().rev().map(|key| json!({"type": "keyUp", "value": key}));
        self.perform(vec![json!({"type": "key", "id": "keys", "actions": downs.chain(ups).collect::<Value>()})]);
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        // Its other processes end with it, and the profile is thrown away.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
