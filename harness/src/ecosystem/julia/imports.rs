//! Tells which packages a file is certain to load, so that it need not be run once one of them has
//! failed. In any doubt the answer is no: the file is then run, which only costs time.

use std::collections::BTreeSet;
use std::path::Path;

use crate::bounds;

/// Words that open a block which may keep its content from running.
const OPENERS: [&str; 11] = ["if", "try", "function", "macro", "for", "while", "let", "begin", "quote", "do", "struct"];

/// The packages in the unconditional `using` and `import` lines of `file`.
pub fn certain(file: &Path) -> BTreeSet<String> {
    bounds::TEXT.read(file).map(|bytes| scan(&encoding_rs::UTF_8.decode(&bytes).0)).unwrap_or_default()
}

pub fn scan(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let (mut in_string, mut comments, mut brackets) = (false, 0_isize, 0_isize);
    for line in text.lines() {
        let is_code = !in_string && comments == 0;
        in_string ^= line.matches(r#"""""#).count() % 2 == 1;
        comments += line.matches("#=").count() as isize - line.matches("=#").count() as isize;
        if !is_code || in_string || comments != 0 {
            continue;
        }
        let code = line.split('#').next().unwrap_or_default().trim();
        // Imports come first in a file. Past the first block nothing is certain without a parser.
        let mut words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        if words.any(|word| OPENERS.contains(&word) || word == "exit") || code.matches('"').count() % 2 == 1 {
            break;
        }
        let list = ["using ", "import ", "@reexport using "].iter().find_map(|keyword| code.strip_prefix(keyword));
        if let Some(list) = list.filter(|_| brackets == 0) {
            let paths = list.split([':', ';']).next().unwrap_or_default().split(',');
            names.extend(
                paths
                    .filter_map(|path| path.trim().split(['.', ' ']).next())
                    .filter(|name| !name.is_empty())
                    .map(String::from),
            );
        }
        brackets += code.matches(['(', '[']).count() as isize - code.matches([')', ']']).count() as isize;
        if code.ends_with("&&") || code.ends_with("||") {
            break;
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        scan(text).into_iter().collect()
    }

    #[test]
    fn every_plain_form_of_import_is_found() {
        let text = "module M\r\nusing A, B.Inner\n  import C: x, y\nimport D as E # using F\nusing .Own\nend";
        assert_eq!(found(text), ["A", "B", "C", "D"]);
    }

    #[test]
    fn an_import_that_may_not_run_is_not_certain() {
        for text in [
            "if false\nusing A\nend",
            "@static if VERSION < v\"1\"\n    using A\nend",
            "try\nusing A\ncatch\nend",
            "\"\"\"\nusing A\n\"\"\"",
            "#=\nusing A\n=#",
            "code = :(\nusing A\n)",
            "text = \"\nusing A\n\"",
            "old &&\n using A",
            "f() = @eval using A",
            "Sys.islinux() && exit()\nusing A",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_docstring_before_the_imports_hides_nothing() {
        assert_eq!(found("\"\"\"\nUse it if you like.\n\"\"\"\nmodule M\nusing A\nend"), ["A"]);
    }
}
