//! An editor that speaks to `sqlweir lsp`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Project;

/// Only a server that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Client {
    root: PathBuf,
    server: Child,
    inbox: Receiver<Value>,
    count: i64,
    buffers: BTreeMap<String, String>,
    /// What it shows, by URI.
    shown: BTreeMap<String, Vec<Value>>,
}

/// The file of a model, or any other by its path.
fn file(name: &str) -> String {
    if name.contains('.') { name.to_owned() } else { format!("models/{name}.sql") }
}

fn offset(text: &str, position: &Value) -> usize {
    let start: usize = text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize).map(str::len).sum();
    let units: Vec<_> = text[start..].encode_utf16().take(position["character"].as_u64().unwrap() as usize).collect();
    start + String::from_utf16(&units).unwrap().len()
}

fn span(text: &str, range: &Value) -> std::ops::Range<usize> {
    offset(text, &range["start"])..offset(text, &range["end"])
}

fn position(before: &str) -> Value {
    let line = before.rsplit('\n').next().unwrap();
    json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()})
}

pub(super) fn applied(text: &str, edits: &Value) -> String {
    let mut edits: Vec<_> = edits.as_array().unwrap().iter().map(|edit| (span(text, &edit["range"]), edit)).collect();
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    let mut text = text.to_owned();
    edits.into_iter().for_each(|(span, edit)| text.replace_range(span, edit["newText"].as_str().unwrap()));
    text
}

impl Client {
    pub(super) fn spawn(project: &Project) -> Self {
        let mut server = project.command(&["lsp"]).stderr(Stdio::inherit()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, inbox) = channel();
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).is_ok_and(|read| read > 0) {
                let length: usize = header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap();
                let mut body = vec![0; length + 2];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        Self {
            root: project.root().to_owned(),
            server,
            inbox,
            count: 0,
            buffers: BTreeMap::new(),
            shown: BTreeMap::new(),
        }
    }

    /// One that has no capabilities, and does not trust the project.
    pub(super) fn start(project: &Project) -> Self {
        Self::start_with(project, json!({}))
    }

    pub(super) fn start_with(project: &Project, mut params: Value) -> Self {
        let mut client = Self::spawn(project);
        params["rootUri"] = json!(client.uri("./").trim_end_matches("./"));
        client.ask("initialize", params);
        client.notify("initialized", json!({}));
        client
    }

    pub(super) fn uri(&self, name: &str) -> String {
        let path = self.root.join(file(name)).display().to_string().replace('\\', "/");
        format!("file:///{}", path.trim_start_matches('/'))
    }

    fn name(&self, uri: &str) -> String {
        uri.strip_prefix(self.uri("./").trim_end_matches("./")).unwrap().to_owned()
    }

    pub(super) fn text(&self, name: &str) -> String {
        let on_disk = || std::fs::read_to_string(self.root.join(file(name))).unwrap();
        self.buffers.get(&file(name)).cloned().unwrap_or_else(on_disk)
    }

    pub(super) fn write(&mut self, bytes: &str) {
        self.server.stdin.as_mut().unwrap().write_all(bytes.as_bytes()).unwrap();
    }

    pub(super) fn send(&mut self, body: &str) {
        self.write(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    #[track_caller]
    fn receive(&mut self) -> Value {
        let Ok(message) = self.inbox.recv_timeout(PATIENCE) else {
            panic!("no message came; it shows {:#?}", self.shown)
        };
        if message["method"] == "textDocument/publishDiagnostics" {
            let params = &message["params"];
            self.shown
                .insert(params["uri"].as_str().unwrap().into(), params["diagnostics"].as_array().unwrap().clone());
        }
        message
    }

    #[track_caller]
    pub(super) fn answer(&mut self) -> Value {
        loop {
            let message = self.receive();
            if message.get("method").is_none() {
                return message;
            }
        }
    }

    /// The next message that it would show.
    #[track_caller]
    pub(super) fn message(&mut self) -> String {
        loop {
            if let Some(message) = self.receive()["params"]["message"].as_str() {
                return message.to_owned();
            }
        }
    }

    /// The whole response.
    #[track_caller]
    pub(super) fn request(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}).to_string());
        let answer = self.answer();
        assert_eq!(answer["id"], self.count);
        answer
    }

    #[track_caller]
    pub(super) fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.request(method, params);
        assert_eq!(answer["error"], Value::Null);
        answer["result"].take()
    }

    pub(super) fn document(&self, name: &str) -> Value {
        json!({"textDocument": {"uri": self.uri(name)}})
    }

    /// Gives a file an unsaved text, and gives the place of the `‸` in it.
    pub(super) fn set(&mut self, name: &str, marked: &str) -> Value {
        let text = marked.replace('‸', "");
        let uri = self.uri(name);
        match self.buffers.insert(file(name), text.clone()) {
            Some(_) => self.notify(
                "textDocument/didChange",
                json!({"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"text": text}]}),
            ),
            None => self.notify(
                "textDocument/didOpen",
                json!({"textDocument": {"uri": uri, "languageId": "sql", "version": 1, "text": text}}),
            ),
        }
        json!({"textDocument": {"uri": uri}, "position": position(marked.split('‸').next().unwrap())})
    }

    /// The same for the query of `city.draft`, which is not on the disk.
    pub(super) fn draft(&mut self, query: &str) -> Value {
        self.set("draft", &format!("MODEL (name city.draft, kind FULL);\n{query}\n"))
    }

    /// Replaces the first of some text in a file, as a keystroke does.
    #[track_caller]
    pub(super) fn edit(&mut self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        if !self.buffers.contains_key(&file(name)) {
            self.set(name, &text);
        }
        let start = text.find(old).unwrap();
        let range = json!({"start": position(&text[..start]), "end": position(&text[..start + old.len()])});
        let changes = json!([{"range": range, "text": new}]);
        let params = json!({"textDocument": {"uri": self.uri(name), "version": 2}, "contentChanges": changes});
        self.notify("textDocument/didChange", params);
        self.buffers.insert(file(name), text.replacen(old, new, 1));
    }

    pub(super) fn close(&mut self, name: &str) {
        self.buffers.remove(&file(name));
        self.notify("textDocument/didClose", self.document(name));
    }

    /// The place of the `‸` in the first such text of a file.
    #[track_caller]
    pub(super) fn at(&self, name: &str, marked: &str) -> Value {
        let text = self.text(name);
        let offset = text.find(&marked.replace('‸', "")).unwrap() + marked.find('‸').unwrap();
        json!({"textDocument": {"uri": self.uri(name)}, "position": position(&text[..offset])})
    }

    /// The title of a file's lens, which comes only when every file has been checked.
    #[track_caller]
    pub(super) fn lens(&mut self, name: &str) -> String {
        let lenses = self.ask("textDocument/codeLens", self.document(name));
        lenses[0]["command"]["title"].as_str().unwrap_or_default().to_owned()
    }

    fn shown(&self, name: &str) -> Vec<String> {
        let text = self.text(name);
        let describe =
            |one: &Value| format!("{}: {}", &text[span(&text, &one["range"])], one["message"].as_str().unwrap());
        self.shown.get(&self.uri(name)).into_iter().flatten().map(describe).collect()
    }

    /// Each problem of a file as the text that it marks, a colon and its message.
    #[track_caller]
    pub(super) fn problems(&mut self, name: &str) -> Vec<String> {
        self.lens(name);
        self.shown(name)
    }

    /// Sends nothing until a file has so many problems.
    #[track_caller]
    pub(super) fn wait_for(&mut self, name: &str, count: usize) -> Vec<String> {
        while self.shown.get(&self.uri(name)).map_or(0, Vec::len) != count {
            self.receive();
        }
        self.shown(name)
    }

    /// The ranges of a file's problems.
    pub(super) fn ranges(&self, name: &str) -> Vec<Value> {
        self.shown[&self.uri(name)].iter().map(|problem| problem["range"].clone()).collect()
    }

    /// Each location as its file, its line from 1 and its text.
    #[track_caller]
    pub(super) fn places(&mut self, method: &str, at: Value) -> Vec<String> {
        let found = self.ask(&format!("textDocument/{method}"), at);
        let describe = |place: &Value| {
            let name = self.name(place["uri"].as_str().unwrap());
            let text = self.text(&name);
            let line = place["range"]["start"]["line"].as_u64().unwrap() + 1;
            format!("{name}:{line} {}", &text[span(&text, &place["range"])])
        };
        let all = found.as_array().cloned().unwrap_or_else(|| vec![found]);
        all.iter().filter(|place| !place.is_null()).map(describe).collect()
    }

    #[track_caller]
    pub(super) fn labels(&mut self, at: Value) -> Vec<String> {
        let found = self.ask("textDocument/completion", at);
        found["items"].as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub(super) fn hover(&mut self, at: Value) -> String {
        self.ask("textDocument/hover", at)["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// Renames, saves every file, and gives those that changed or else the refusal.
    #[track_caller]
    pub(super) fn rename(&mut self, mut at: Value, name: &str) -> Result<Vec<String>, String> {
        at["newName"] = json!(name);
        let answer = self.request("textDocument/rename", at);
        let Some(changes) = answer["result"]["changes"].as_object() else {
            return Err(answer["error"]["message"].as_str().unwrap().to_owned());
        };
        let mut names = Vec::new();
        for (uri, edits) in changes {
            let name = self.name(uri);
            std::fs::write(self.root.join(&name), applied(&self.text(&name), edits)).unwrap();
            self.close(&name);
            names.push(name);
        }
        names.sort();
        Ok(names)
    }

    /// Says to exit, and gives the exit code.
    pub(super) fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
