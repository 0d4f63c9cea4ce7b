//! What a command gives back: its output, its messages and its exit code.

use std::io::{self, Write};

use crate::fault::Fault;
use crate::judge::{self, Conclusion};
use crate::model::Run;
use crate::secret;

/// The exit codes, which scripts rely on.
pub mod code {
    pub const NO_REGRESSION: u8 = 0;
    pub const REGRESSION: u8 = 1;
    pub const USAGE: u8 = 2;
    /// The harness failed, or the run is incomplete or has compared too little.
    pub const HARNESS: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

pub fn exit_code(run: &Run) -> u8 {
    match judge::conclusion(run) {
        Conclusion::AllClear => code::NO_REGRESSION,
        Conclusion::Regression => code::REGRESSION,
        Conclusion::None => code::HARNESS,
    }
}

/// Writes a result. A reader that has seen enough, as `head` has, is no error.
pub fn print(text: &str) -> Result<(), Fault> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes progress or an error. If nobody listens any more, the run goes on all the same.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{}", secret::mask(text));
}

/// Standard error, for the log, which writes each event at once.
pub struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(secret::mask(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
