//! Which processor this is. Code that is compiled for one may not run on another, or may compute other values.

use std::io;

use crate::model::Key;

/// The fields of `/proc/cpuinfo` that name the model and its instructions, on x86 and on ARM.
const FIELDS: [&str; 7] = ["vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"];

pub fn processor() -> io::Result<Key> {
    Ok(key_of(&fs_err::read_to_string("/proc/cpuinfo")?))
}

fn key_of(cpuinfo: &str) -> Key {
    let fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let telling = std::collections::BTreeSet::from_iter(fields.filter(|(name, _)| FIELDS.contains(&name.trim())));
    Key::of("processor").with(&telling).finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_tell_processors_apart_but_their_number_and_speed_do_not() {
        let core = |speed: u32, flags: &str| format!("model\t: 17\ncpu MHz\t: {speed}\nflags\t: sse2 {flags}\n\n");
        assert_eq!(key_of(&core(2000, "avx2")), key_of(&(core(2600, "avx2") + &core(1800, "avx2"))));
        assert_ne!(key_of(&core(2000, "avx2")), key_of(&core(2000, "avx2 avx512f")));
    }
}
