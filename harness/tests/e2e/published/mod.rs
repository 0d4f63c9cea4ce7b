//! Builds that a compiler's own CI has published, served in its layout from loopback.

mod julia;
mod rust;

use crate::support::Call;

fn builds(call: &Call) -> usize {
    call.stderr.matches("Building the compiler").count()
}
