//! Keeps the user's credentials out of all that this process writes or prints.
//!
//! Whatever reads a user's input lets this module learn from it. What has been learnt holds for the
//! whole process, as a CI job's masks do, since any library's message could repeat it.

mod files;
mod find;
mod set;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock, RwLock};

pub use files::{appears_below, mask_below};
pub use find::is_secret_name;
pub use set::Secrets;
pub use stream::MaskedStream;

/// What stands in a secret's place.
pub const MASK: &str = "***";

static KNOWN: LazyLock<RwLock<Arc<Secrets>>> = LazyLock::new(RwLock::default);

/// Those in this process's variables and arguments. A container gets none but those of [`learn_servers`].
static OF_PROCESS: LazyLock<Arc<Secrets>> = LazyLock::new(|| {
    let mut values = in_servers();
    for (name, value) in std::env::vars_os() {
        values.extend(find::in_variable(&name.to_string_lossy(), &value.to_string_lossy()));
    }
    values.extend(std::env::args_os().flat_map(|argument| find::in_text(&argument.to_string_lossy())));
    Arc::new(Secrets::default().with(values))
});

/// The credentials in the variables that name a server or a proxy, which they may do without its scheme.
fn in_servers() -> Vec<String> {
    let mut values = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy().to_uppercase(), value.to_string_lossy());
        if name.ends_with("SERVER") || name.ends_with("PROXY") {
            values.extend(find::in_text(&format!("{}{value}", if value.contains("://") { "" } else { "https://" })));
        }
    }
    values
}

/// Containers with a network get these variables, and may print them.
pub fn learn_servers() {
    add(in_servers());
}

/// All that have been learnt so far.
pub fn known() -> Arc<Secrets> {
    Arc::clone(&KNOWN.read().expect("no thread panics with the lock"))
}

/// Those in this process's own variables and arguments.
pub fn of_process() -> Arc<Secrets> {
    Arc::clone(&OF_PROCESS)
}

fn add(values: Vec<String>) {
    if !values.is_empty() {
        let mut known = KNOWN.write().expect("no thread panics with the lock");
        *known = Arc::new(known.with(values));
    }
}

/// Learns the credentials in URLs, and what is assigned to a name like a secret's.
pub fn learn(text: &str) {
    add(find::in_text(text));
}

pub fn learn_variable(name: &str, value: &str) {
    add(find::in_variable(name, value));
}

/// Learns from files, each given by its name and its text.
pub fn learn_files(files: impl Iterator<Item = (String, String)>) {
    add(files.flat_map(|(name, text)| find::in_file(&name, &text)).collect());
}

/// A message without any known secret, and without the credentials of any URL in it.
pub fn mask(text: &str) -> String {
    let mut text = OF_PROCESS.mask(&known().mask(text));
    for span in find::in_urls(&text).into_iter().rev() {
        text.replace_range(span, MASK);
    }
    text
}

/// A user's file to quote from, in which every place stays where it is.
pub fn blank(text: &str) -> String {
    let mut blanked = text.to_owned();
    let (known, of_process) = (known().spans(text.as_bytes()), OF_PROCESS.spans(text.as_bytes()));
    for span in [known, of_process, find::in_urls(text), find::in_assignments(text)].concat() {
        blanked.replace_range(span.clone(), &"*".repeat(span.len()));
    }
    blanked
}

/// Whether it holds a known secret, or a URL with credentials.
pub fn appears_in(text: &str) -> bool {
    known().appear_in(text.as_bytes()) || !find::in_urls(text).is_empty()
}
