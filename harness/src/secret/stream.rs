//! Masks output that comes in chunks, which can end in the middle of a secret.

use std::sync::Arc;

use super::{MASK, Secrets};

/// Passes bytes on with their secrets masked, and holds back an end that the next chunk could make one of.
pub struct MaskedStream {
    secrets: Arc<Secrets>,
    longest: usize,
    held: Vec<u8>,
}

impl MaskedStream {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self { longest: secrets.longest(), secrets, held: Vec::new() }
    }

    pub fn feed(&mut self, bytes: &[u8], out: &mut dyn FnMut(&[u8])) {
        if self.secrets.is_empty() {
            return out(bytes);
        }
        self.held.extend(bytes);
        let last_line = memchr::memrchr(b'\n', &self.held).map_or(0, |end| end + 1);
        self.release(last_line.max(self.held.len().saturating_sub(self.longest - 1)), out);
    }

    /// Passes on what is held back.
    pub fn flush(&mut self, out: &mut dyn FnMut(&[u8])) {
        self.release(self.held.len(), out);
    }

    /// Any secret that starts before `end` is whole.
    fn release(&mut self, end: usize, out: &mut dyn FnMut(&[u8])) {
        let (mut masked, mut done) = (Vec::new(), 0);
        for span in self.secrets.spans(&self.held).into_iter().take_while(|span| span.start < end) {
            masked.extend(&self.held[done..span.start]);
            masked.extend(MASK.as_bytes());
            done = span.end;
        }
        let end = end.max(done);
        masked.extend(self.held.drain(..end).skip(done));
        if !masked.is_empty() {
            out(&masked);
        }
    }
}
