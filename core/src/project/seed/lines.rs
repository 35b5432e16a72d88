//! Decodes a file into lines. Bytes that its encoding does not allow are an error, never a replacement character.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, WINDOWS_1252};

use crate::project::files::{Disk, Files};
use crate::project::text;
use crate::{Error, Location, Result};

pub(super) const MAX_ROW_MEBIBYTES: usize = 16;
const BLOCK: usize = 1 << 16;

enum Content {
    File(PathBuf),
    Text(String),
}

type Reader = BufReader<Box<dyn Read>>;

pub(super) struct Source {
    content: Content,
    pub(super) shown: String,
    encoding: &'static Encoding,
}

impl Source {
    pub(super) fn open(
        root: &Path,
        path: &str,
        named: Option<&'static Encoding>,
        warnings: &mut Vec<Error>,
    ) -> Result<Self> {
        let mut source = Self { content: Content::File(root.join(path)), shown: path.to_owned(), encoding: UTF_8 };
        let unreadable = |error| text::unreadable(path, &error);
        let mut file = source.reader()?;
        let start = file.fill_buf().map_err(unreadable)?;
        if [&b"PK\x03\x04"[..], b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1"].iter().any(|magic| start.starts_with(magic))
            && start.contains(&0)
        {
            return Err(source.error(1, "the seed is a workbook or another binary file").with_hint("export it as CSV"));
        }
        if start.starts_with(b"version https://git-lfs.") {
            return Err(source.error(1, "the seed is a Git LFS pointer").with_hint("run `git lfs pull`"));
        }
        let known = text::marked_encoding(start).or(named);
        let is_legacy = known.is_none() && is_legacy(&mut file).map_err(unreadable)?;
        if let Some(encoding) = known {
            source.encoding = encoding;
        } else if is_legacy {
            source.encoding = WINDOWS_1252;
            let warning = Error::project(format!("{path} is not UTF-8, so it is read as Windows-1252"));
            warnings.push(warning.with_hint("save it as UTF-8, or set `encoding` in csv_settings"));
        }
        Ok(source)
    }

    pub(super) fn of_text(shown: &str, text: &str) -> Self {
        Self { content: Content::Text(text.to_owned()), shown: shown.to_owned(), encoding: UTF_8 }
    }

    fn reader(&self) -> Result<Reader> {
        let file = match &self.content {
            Content::File(path) => Disk.open(path).map_err(|error| text::unreadable(&self.shown, &error))?,
            Content::Text(text) => Box::new(io::Cursor::new(text.clone())),
        };
        Ok(BufReader::with_capacity(BLOCK, file))
    }

    pub(super) fn lines(&self, terminator: char) -> Result<Lines<'_>> {
        Ok(Lines {
            source: self,
            file: self.reader()?,
            decoder: self.encoding.new_decoder_with_bom_removal(),
            terminator,
            block: String::new(),
            position: 0,
            after_return: false,
            state: State::Reading,
            number: 0,
        })
    }

    pub(super) fn error(&self, line: usize, message: impl Into<String>) -> Error {
        Error::project(message).at(Location { path: self.shown.clone(), line, column: 1, width: 0, text: None })
    }
}

/// Whether there are bytes beyond ASCII and none of them spell UTF-8. A file that mixes encodings is not legacy.
fn is_legacy(file: &mut Reader) -> io::Result<bool> {
    let mut block = Vec::new();
    let mut invalid = false;
    while file.by_ref().take(BLOCK as u64).read_to_end(&mut block)? > 0 {
        // Reading on to the end of the line keeps a character whole.
        file.by_ref().take((MAX_ROW_MEBIBYTES as u64) << 20).read_until(b'\n', &mut block)?;
        if !block.is_ascii() {
            if block.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) {
                return Ok(false);
            }
            invalid = true;
        }
        block.clear();
    }
    Ok(invalid)
}

/// `str::find`, with the processor's vector instructions.
fn find(text: &str, wanted: char) -> Option<usize> {
    if wanted.is_ascii() { memchr::memchr(wanted as u8, text.as_bytes()) } else { text.find(wanted) }
}

/// What follows the block.
enum State {
    Reading,
    Malformed,
    Zero,
    Ended,
}

pub(super) struct Lines<'a> {
    pub(super) source: &'a Source,
    file: Reader,
    decoder: Decoder,
    terminator: char,
    block: String,
    position: usize,
    after_return: bool,
    state: State,
    /// The number of the last line that was read.
    pub(super) number: usize,
}

impl Lines<'_> {
    /// Appends the next line without its ending, or gives `false` at the end of the file. It stops early once `line`
    /// is over the limit of a row.
    pub(super) fn append(&mut self, line: &mut String) -> Result<bool> {
        let start = line.len();
        self.number += 1;
        while line.len() <= MAX_ROW_MEBIBYTES << 20 {
            let rest = &self.block[self.position..];
            if let Some(end) = find(rest, self.terminator) {
                line.push_str(&rest[..end]);
                self.position += end + self.terminator.len_utf8();
                break;
            }
            line.push_str(rest);
            self.block.clear();
            self.position = 0;
            match self.state {
                State::Reading => self.decode().map_err(|error| text::unreadable(&self.source.shown, &error))?,
                State::Ended => return Ok(line.len() > start),
                State::Zero => {
                    let error = self.source.error(self.number, "the line holds a NUL character");
                    return Err(error.with_hint("remove it, or save the file as UTF-8"));
                }
                State::Malformed => {
                    let message = format!("the line is not valid {} text", self.source.encoding.name());
                    let hint = "save the file as UTF-8, or set `encoding` in csv_settings";
                    return Err(self.source.error(self.number, message).with_hint(hint));
                }
            }
        }
        Ok(true)
    }

    /// Decodes the next block, with `\n` for every line ending.
    fn decode(&mut self) -> io::Result<()> {
        let bytes = self.file.fill_buf()?;
        let is_last = bytes.is_empty();
        self.block.reserve(3 * bytes.len() + 16);
        let (result, used) = self.decoder.decode_to_string_without_replacement(bytes, &mut self.block, is_last);
        self.file.consume(used);
        if is_last {
            self.state = State::Ended;
        }
        if let Some(zero) = find(&self.block, '\0') {
            self.block.truncate(zero);
            self.state = State::Zero;
        } else if matches!(result, DecoderResult::Malformed(..)) {
            self.state = State::Malformed;
        }
        self.position = usize::from(self.after_return && self.block.starts_with('\n'));
        self.after_return = self.block.ends_with('\r');
        if find(&self.block, '\r').is_some() {
            self.block = self.block.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(())
    }
}
