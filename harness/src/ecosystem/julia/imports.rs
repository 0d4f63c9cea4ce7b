//! Tells which packages a file is certain to load, so that it need not be run once one of them has
//! failed. In any doubt the answer is no: the file is then run, which only costs time.

use std::collections::BTreeSet;
use std::path::Path;

use crate::bounds;

/// The packages that `file` loads before it does anything else. Other code could set a variable that they need.
pub fn certain(file: &Path) -> BTreeSet<String> {
    bounds::TEXT.read(file).map(|bytes| scan(&encoding_rs::UTF_8.decode(&bytes).0)).unwrap_or_default()
}

pub fn scan(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let (mut in_string, mut comments, mut continues) = (false, 0_isize, false);
    for line in text.lines() {
        let is_code = !in_string && comments == 0;
        in_string ^= line.matches(r#"""""#).count() % 2 == 1;
        comments += line.matches("#=").count() as isize - line.matches("=#").count() as isize;
        let code = line.split('#').next().unwrap_or_default().trim();
        if !is_code || in_string || comments != 0 || code.is_empty() {
            continue;
        }
        let list = ["using ", "import ", "@reexport using "].iter().find_map(|keyword| code.strip_prefix(keyword));
        let is_harmless = regex!(r"^(?:(?:bare)?module \w+|export .*|__precompile__\(\w*\))$").is_match(code);
        if !std::mem::replace(&mut continues, code.ends_with([',', ':'])) && list.is_none() && !is_harmless {
            break;
        }
        let paths = list.unwrap_or_default().split([':', ';']).next().unwrap_or_default().split(',');
        let packages = paths.filter_map(|path| path.trim().split(['.', ' ']).next());
        names.extend(packages.filter(|name| !name.is_empty()).map(String::from));
        if code.contains(';') {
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
            "ENV[\"BACKEND\"] = \"fake\"\nusing A",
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
