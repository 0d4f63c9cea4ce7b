//! Made-up tokens, and the search for them in all that pkgeval has written and printed.

use std::cell::RefCell;
use std::io::Read;
use std::time::{Duration, SystemTime};

use super::{Call, Project, nonce};

pub struct Tokens {
    /// Every token starts with it, and ends with the name of its place.
    mark: String,
    since: SystemTime,
    printed: RefCell<String>,
}

impl Tokens {
    pub fn new() -> Self {
        // A file system's clock lags behind.
        let since = SystemTime::now() - Duration::from_secs(2);
        Self { mark: format!("t0k{}", nonce()), since, printed: RefCell::default() }
    }

    pub fn at(&self, place: &str) -> String {
        format!("{}{place}", self.mark)
    }

    /// Calls pkgeval with all of its logging on, and remembers what it prints.
    pub fn call(&self, project: &Project, arguments: &[&str]) -> Call {
        let call = Call::from(project.command(arguments).env("PKGEVAL_LOG", "trace").output().unwrap());
        self.add_printed(&format!("{}\n{}\n", call.stdout, call.stderr));
        call
    }

    pub fn add_printed(&self, text: &str) {
        self.printed.borrow_mut().push_str(text);
    }

    /// Searches the store too. The `inputs` are where the tokens were planted.
    #[track_caller]
    pub fn assert_none_got_out(&self, project: &Project, inputs: &[&str]) {
        let printed = self.printed.borrow();
        let mut leaks = Vec::from_iter(printed.lines().filter(|line| line.contains(&self.mark)).map(String::from));
        let is_output = |file: &walkdir::DirEntry| inputs.iter().all(|input| file.path() != project.path(input));
        let tops = [project.path(""), project.store.clone()];
        let files = tops.iter().flat_map(|top| walkdir::WalkDir::new(top).into_iter().filter_entry(is_output));
        // Other tests share the store, and their files come and go.
        let is_new = |file: &walkdir::DirEntry| {
            let changed = |metadata: std::fs::Metadata| std::os::unix::fs::MetadataExt::ctime(&metadata) as u64;
            let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(file.metadata().map_or(0, changed));
            file.file_type().is_file() && changed >= self.since
        };
        let mut searched = 0;
        for file in files.flatten().filter(is_new) {
            let mut bytes = std::fs::read(file.path()).unwrap_or_default();
            let mut unpacked = Vec::new();
            let _ = flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked);
            bytes.extend(unpacked);
            if let Some(at) = memchr::memmem::find(&bytes, self.mark.as_bytes()) {
                let token = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric());
                leaks.push(format!(
                    "{}: {}",
                    file.path().display(),
                    String::from_iter(token.map(|&byte| char::from(byte)))
                ));
            }
            searched += 1;
        }
        assert!(searched > 0 && leaks.is_empty(), "{leaks:#?}");
    }
}
