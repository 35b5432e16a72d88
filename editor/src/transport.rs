//! Reads messages. `lsp-server`'s own reader stops for good at the first one that is malformed.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver};

use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

const LENGTH: &str = "content-length:";
/// Several times the largest file that a project may have.
const MOST_BYTES: u64 = 128 << 20;

/// A message, or else the answer to what is none.
pub(crate) type Incoming = Result<Message, Value>;

/// Reads on a thread of its own, until the input ends.
pub(crate) fn listen(input: impl Read + Send + 'static) -> io::Result<Receiver<Incoming>> {
    let (sender, receiver) = mpsc::channel();
    let mut input = BufReader::new(input);
    std::thread::Builder::new().spawn(move || {
        while let Ok(Some(body)) = read_body(&mut input) {
            if sender.send(parse(&body)).is_err() {
                break;
            }
        }
    })?;
    Ok(receiver)
}

/// Whatever comes before a length is passed over, so that a message with a wrong one costs no more than the next.
fn read_body(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MOST_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, number)) = line.rsplit_once(LENGTH) {
            length = number.trim().parse::<u64>().ok().filter(|length| *length <= MOST_BYTES);
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            return input.take(length).read_to_end(&mut body).map(|_| Some(body));
        }
    }
}

fn parse(body: &[u8]) -> Incoming {
    let fault = |id: &Value, code: ErrorCode, message: &str| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}});
    let value: Value = serde_json::from_slice(body)
        .map_err(|error| fault(&Value::Null, ErrorCode::ParseError, &format!("the message is not JSON: {error}")))?;
    let id = value.get("id").cloned().unwrap_or_default();
    match serde_json::from_value(value) {
        // With an id that cannot be read, a request would pass for a notification and never be answered.
        Ok(Message::Notification(_)) if !id.is_null() => {
            Err(fault(&id, ErrorCode::InvalidRequest, "the id is not valid"))
        }
        Ok(message) => Ok(message),
        Err(_) => Err(fault(&id, ErrorCode::InvalidRequest, "the message is no request, notification or response")),
    }
}
