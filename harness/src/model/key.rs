//! Names for stored things, made from all that can affect them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A 128-bit name for a stored thing: a hash of all that can affect it, or else random.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key([u8; 16]);

impl Key {
    /// Starts a key. Keys of different `purpose` never collide.
    pub fn of(purpose: &str) -> KeyBuilder {
        KeyBuilder(Vec::new()).with(purpose)
    }

    pub fn random() -> Self {
        Self(fastrand::u128(..).to_le_bytes())
    }
}

/// Collects the values that a [`Key`] is hashed from.
pub struct KeyBuilder(Vec<u8>);

impl KeyBuilder {
    /// Adds an ingredient. Its JSON form delimits it, so `"a", "bc"` differs from `"ab", "c"`.
    pub fn with(mut self, ingredient: &(impl Serialize + ?Sized)) -> Self {
        serde_json::to_writer(&mut self.0, ingredient).expect("ingredients are plain data");
        self.0.push(b'\n');
        self
    }

    pub fn finish(self) -> Key {
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&blake3::hash(&self.0).as_bytes()[..16]);
        Key(bytes)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Key {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(|number| Self(number.to_be_bytes()))
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        format!("{:032x}", u128::from_be_bytes(key.0))
    }
}

impl TryFrom<String> for Key {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_text_between_ingredients_changes_the_key() {
        let key = |a: &str, b: &str| Key::of("test").with(a).with(b).finish();
        assert_ne!(key("a", "bc"), key("ab", "c"));
        assert_eq!(key("a", "bc"), key("a", "bc"));
    }

    #[test]
    fn a_key_survives_being_written_down() {
        let key = Key::of("test").finish();
        assert_eq!(key.to_string().parse(), Ok(key));
    }
}
