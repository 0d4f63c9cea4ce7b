//! Reads a list of packages in the form of Crater's `retry-regressed-list.txt`: names, with white space between them.

use std::path::Path;

use crate::config::read_text;
use crate::fault::{Fault, Mistake};

pub fn read(file: &Path) -> Result<Vec<String>, Fault> {
    Ok(parse(&read_text(file)?, &file.display().to_string())?)
}

fn parse(text: &str, file: &str) -> Result<Vec<String>, Mistake> {
    for (line, number) in text.lines().zip(1..) {
        if line.contains(',') {
            return Err(Mistake::new(format!("{file}:{number} has a comma")).help("put each name on a line of its own"));
        }
        // A crate of one of the configuration's repositories is `name@owner/repository`.
        if let Some(repository) = line.split_whitespace().find(|name| name.contains('/') && !name.contains('@')) {
            let mistake = Mistake::new(format!("{file}:{number} names the repository `{repository}`, and no package"));
            return Err(
                mistake.help("`grep -v /` leaves the published crates of Crater's list, and `git` takes repositories")
            );
        }
    }
    // An empty selection would stand for the configuration's own.
    let names = Vec::from_iter(text.split_whitespace().map(String::from));
    if names.is_empty() { Err(Mistake::new(format!("{file} names no package"))) } else { Ok(names) }
}

#[cfg(test)]
mod tests {
    use crate::fault::Fault;

    #[test]
    fn a_list_gives_its_names_or_the_line_that_is_none() {
        let parse = |text| super::parse(text, "list").map_err(|mistake| Fault::from(mistake).describe());
        assert_eq!(parse("time\r\n\na@me/b itoa@1.0.0\n").unwrap(), ["time", "a@me/b", "itoa@1.0.0"]);
        for (text, start) in
            [("a\nb,c", "list:2 has a comma"), ("a\nme/b", "list:2 names the repository"), ("\n", "list names no")]
        {
            assert!(parse(text).unwrap_err().starts_with(start), "{text}");
        }
    }
}
