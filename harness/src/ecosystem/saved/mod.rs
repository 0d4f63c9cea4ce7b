//! Turns a log as people save it back into the plain log: unzipped, in UTF-8, and without what a CI service adds.

mod service;
#[cfg(test)]
mod tests;

use std::io::{self, Cursor, Read};

use encoding_rs::{CoderResult, Decoder, UTF_8};
use flate2::read::{GzDecoder, MultiGzDecoder};

use crate::model::without_escapes;
use service::Service;

/// How much of a log is read at a time. The first piece decides its form.
const PIECE: u64 = 1 << 16;

/// A log that is being read in its plain form.
pub struct PlainLog<'a> {
    source: Box<dyn Read + 'a>,
    is_zipped: bool,
    decoder: Decoder,
    service: Service,
    /// Decoded text that is not yet a whole line.
    pending: String,
    is_within_line: bool,
    has_ended: bool,
    ready: Cursor<Vec<u8>>,
}

impl<'a> PlainLog<'a> {
    /// `is_log` tells whether some text has a language's own lines.
    pub fn open(mut source: impl Read + 'a, is_log: impl Fn(&str) -> bool) -> io::Result<Self> {
        let start = read_piece(&mut source)?;
        let is_zipped = GzDecoder::new(start.as_slice()).header().is_some();
        let source = Cursor::new(start).chain(source);
        let mut log = Self {
            source: if is_zipped { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) },
            is_zipped,
            // It turns to UTF-16 at a byte order mark.
            decoder: UTF_8.new_decoder(),
            service: Service::default(),
            pending: String::new(),
            is_within_line: false,
            has_ended: false,
            ready: Cursor::default(),
        };
        log.decode_piece()?;
        let start = without_escapes(&log.pending);
        if is_binary(start.lines().next().unwrap_or_default()) || is_binary(&start) && !is_log(&start) {
            let why = "it is not text: unpack any archive but gzip, and give UTF-16 its byte order mark";
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        log.service = Service::of(&start, is_log);
        log.clean_lines()?;
        Ok(log)
    }

    fn decode_piece(&mut self) -> io::Result<()> {
        let bytes = read_piece(&mut self.source).map_err(|error| match self.is_zipped {
            true => io::Error::new(error.kind(), format!("its gzip stream is damaged: {error}")),
            false => error,
        })?;
        self.has_ended = bytes.is_empty();
        self.pending.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let (result, ..) = self.decoder.decode_to_string(&bytes, &mut self.pending, self.has_ended);
        debug_assert_eq!(result, CoderResult::InputEmpty);
        Ok(())
    }

    /// Moves the whole lines of `pending` to `ready`, and the start of a line that is too long to wait for.
    fn clean_lines(&mut self) -> io::Result<()> {
        let whole = memchr::memrchr2(b'\n', b'\r', self.pending.as_bytes()).map_or(0, |end| end + 1);
        let takes_all = self.has_ended || (self.pending.len() - whole) as u64 >= PIECE;
        let length = if takes_all { self.pending.len() } else { whole };
        let mut plain = String::with_capacity(length);
        let mut rest = &self.pending[..length];
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len()));
            let end;
            (end, rest) = after.split_at(after.len().min(1));
            if self.is_within_line {
                plain.push_str(line);
            } else {
                self.service.clean(line, &mut plain)?;
            }
            plain.push_str(end);
            self.is_within_line = end.is_empty();
        }
        self.pending.drain(..length);
        self.ready = Cursor::new(plain.into_bytes());
        Ok(())
    }
}

impl Read for PlainLog<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.ready.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.has_ended {
                return Ok(length);
            }
            self.decode_piece()?;
            self.clean_lines()?;
        }
    }
}

fn read_piece(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(PIECE as usize);
    source.take(PIECE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_binary(text: &str) -> bool {
    let start = || text.chars().take(256);
    start().any(|letter| letter == '\0') || start().filter(|&letter| letter == '\u{fffd}').count() > 8
}
