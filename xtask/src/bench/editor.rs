//! `cargo xtask bench --editor`: a language server under a client that types without a pause.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::APPLY;
use super::project::Layered;
use super::tool::Tool;
use crate::engines::python::Environment;
use crate::shell;

const NOW: &str = "2024-01-31T06:00:00";
/// It is typed before a model's last column, and then deleted. Most keystrokes break the query or change its columns.
const TYPED: &str = "own.units + peaks.units AS more, ";
const PLACE: &str = "CASE WHEN";
const EDITS: usize = 10_000;
/// SQLMesh reads a file only when it is saved, and then reads them all.
const SAVES: usize = 20;
const LENSES: usize = 20;

pub(super) fn run(binary: &Path, python: &Environment, models: usize) -> Result<()> {
    let ours = Tool::Sqlweir(binary, python);
    println!(
        "| Server | Models | Ready | Diagnostics | Completion | Lens | Memory after a tenth of the edits, and after all |"
    );
    println!("|---|---|---|---|---|---|---|");
    for count in [models, 10 * models] {
        let folder = tempfile::tempdir()?;
        let root = folder.path().canonicalize()?;
        Layered::new(count).write(&root)?;
        let config = root.join("config.yaml");
        let linter = "linter: {enabled: true, rules: [ambiguousorinvalidcolumn, noselectstar]}\n";
        std::fs::write(&config, std::fs::read_to_string(&config)? + linter)?;
        ours.time(&root, NOW, &[&["plan"], APPLY.as_slice()].concat())?;
        let mut command = ours.command(&root, NOW);
        println!("| sqlweir | {count} | {} |", measure(command.arg("lsp"), &root, count, false)?);
        if count == models {
            // A first start fills its cache.
            let mut command = python.command("sqlmesh_lsp");
            command.current_dir(&root).env("SQLMESH__DISABLE_ANONYMIZED_ANALYTICS", "true");
            Client::start(&mut command, &root)?.open(&file(&root, count, 0))?;
            println!("| SQLMesh | {count} | {} |", measure(&mut command, &root, count, true)?);
        }
    }
    Ok(())
}

/// A model of the second layer, so that it has parents and many descendants.
fn file(root: &Path, models: usize, number: usize) -> PathBuf {
    let width = models / 8;
    root.join(format!("models/layer1.model{}.sql", width + number % width))
}

fn measure(command: &mut Command, root: &Path, models: usize, needs_saving: bool) -> Result<String> {
    let began = Instant::now();
    let mut client = Client::start(command, root)?;
    let mut buffer = client.open(&file(root, models, 0))?;
    let ready = began.elapsed().as_secs_f64();

    let edits = if needs_saving { SAVES } else { EDITS };
    let mut diagnostics = Vec::new();
    let mut completions = Vec::new();
    let mut lenses = Vec::new();
    let mut early = 0;
    for edit in 0..edits {
        let step = edit % (2 * TYPED.len());
        if step == 0 && edit > 0 {
            client.send(json!({"method": "textDocument/didClose", "params": {"textDocument": {"uri": buffer.uri}}}))?;
            buffer = client.open(&file(root, models, edit / (2 * TYPED.len())))?;
        }
        // What is saved must be sound, or SQLMesh stops at the error.
        let typed = if needs_saving {
            format!("{edit} AS more, ")
        } else {
            TYPED[..TYPED.len() - (step + 1).abs_diff(TYPED.len())].to_owned()
        };
        diagnostics.push(timed(|| client.change(&buffer, &typed, needs_saving))?);
        completions.push(timed(|| client.complete(&buffer))?);
        if !needs_saving && typed == TYPED && lenses.len() < LENSES {
            lenses.push(timed(|| client.lens(&buffer))?);
        }
        if edit == edits / 10 {
            early = client.megabytes()?;
        }
    }
    let [diagnostics, completions, lenses] = [diagnostics, completions, lenses].map(spread);
    Ok(format!("{ready:.2} s | {diagnostics} | {completions} | {lenses} | {early} MB, {} MB", client.megabytes()?))
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64() * 1000.0)
}

/// The median and the 95th percentile.
fn spread(mut times: Vec<f64>) -> String {
    times.sort_by(f64::total_cmp);
    let at = |percent: usize| times.get((times.len() * percent).div_ceil(100).saturating_sub(1));
    at(50).zip(at(95)).map(|(median, high)| format!("{median:.1}, {high:.1} ms")).unwrap_or_default()
}

struct Buffer {
    path: PathBuf,
    uri: String,
    text: String,
}

struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
    count: u64,
}

impl Client {
    fn start(command: &mut Command, root: &Path) -> Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(server.stdout.take().context("the server has no output")?);
        let mut client = Self { server, output, count: 0 };
        let uri = format!("file://{}", root.display());
        let folders = json!([{"uri": uri, "name": "bench"}]);
        client.ask(
            "initialize",
            json!({"processId": null, "rootUri": uri, "workspaceFolders": folders, "capabilities": {}}),
        )?;
        client.send(json!({"method": "initialized", "params": {}}))?;
        Ok(client)
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        let input = self.server.stdin.as_mut().context("the server has no input")?;
        Ok(input.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?)
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut length = 0;
        loop {
            let mut line = String::new();
            ensure!(self.output.read_line(&mut line)? > 0, "the server has ended");
            if let Some(number) = line.strip_prefix("Content-Length:") {
                length = number.trim().parse()?;
            } else if line.trim().is_empty() {
                let mut body = vec![0; length];
                self.output.read_exact(&mut body)?;
                if let Some(message) = Some(serde_json::from_slice(&body)?).filter(&is_wanted) {
                    return Ok(message);
                }
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.count += 1;
        let id = self.count;
        self.send(json!({"id": id, "method": method, "params": params}))?;
        Ok(self.wait_for(|message| message["id"] == id && message.get("method").is_none())?["result"].take())
    }

    /// SQLMesh gives its diagnostics no version.
    fn wait_for_diagnostics(&mut self, uri: &str) -> Result<()> {
        let version = self.count;
        let is_wanted =
            |params: &Value| params["uri"] == uri && params["version"].as_u64().is_none_or(|own| own == version);
        self.wait_for(|message| is_wanted(&message["params"])).map(drop)
    }

    fn open(&mut self, path: &Path) -> Result<Buffer> {
        let buffer = Buffer {
            path: path.to_owned(),
            uri: format!("file://{}", path.display()),
            text: std::fs::read_to_string(path)?,
        };
        self.count += 1;
        let document = json!({"uri": buffer.uri, "languageId": "sql", "version": self.count, "text": buffer.text});
        self.send(json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}))?;
        self.wait_for_diagnostics(&buffer.uri).map(|()| buffer)
    }

    fn change(&mut self, buffer: &Buffer, typed: &str, is_saved: bool) -> Result<()> {
        let text = buffer.text.replace(PLACE, &format!("{typed}{PLACE}"));
        self.count += 1;
        let document = json!({"uri": buffer.uri, "version": self.count});
        let params = json!({"textDocument": document, "contentChanges": [{"text": text}]});
        self.send(json!({"method": "textDocument/didChange", "params": params}))?;
        if is_saved {
            std::fs::write(&buffer.path, text)?;
            self.send(json!({"method": "textDocument/didSave", "params": {"textDocument": {"uri": buffer.uri}}}))?;
        }
        self.wait_for_diagnostics(&buffer.uri)
    }

    /// Completes after the `own.` of the first column.
    fn complete(&mut self, buffer: &Buffer) -> Result<()> {
        let line = buffer.text.lines().position(|line| line == "  own.id,");
        let params = json!({"textDocument": {"uri": buffer.uri}, "position": {"line": line, "character": 6}});
        let found = self.ask("textDocument/completion", params)?;
        ensure!(found["items"].as_array().is_some_and(|items| !items.is_empty()), "nothing was completed");
        Ok(())
    }

    fn lens(&mut self, buffer: &Buffer) -> Result<()> {
        let lenses = self.ask("textDocument/codeLens", json!({"textDocument": {"uri": buffer.uri}}))?;
        ensure!(lenses[0]["command"]["title"].as_str().is_some_and(|title| title.contains("change")), "{lenses}");
        Ok(())
    }

    fn megabytes(&self) -> Result<u64> {
        let kilobytes = shell::read(Command::new("ps").args(["-o", "rss=", "-p", &self.server.id().to_string()]))?;
        Ok(kilobytes.trim().parse::<u64>()? >> 10)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
