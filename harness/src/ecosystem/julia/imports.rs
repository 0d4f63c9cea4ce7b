//! Tells which packages a file is certain to load, so that it need not be run once one of them has
//! failed. In any doubt the answer is no: the file is then run, which only costs time.

use std::collections::BTreeSet;
use std::path::Path;

use tree_sitter::Node;

use super::syntax::JULIA;
use crate::bounds;
use crate::syntax::File;

/// The names of the packages that some code is certain to load.
pub type Imports = Box<[String]>;

/// The packages that `file` loads before it does anything else. Other code could set a variable that they need.
pub fn certain(file: &Path) -> Imports {
    bounds::TEXT.read(file).map(|bytes| scan(&encoding_rs::UTF_8.decode(&bytes).0)).unwrap_or_default()
}

pub fn scan(text: &str) -> Imports {
    let tree = File::parse(&JULIA, "", text.into()).tree;
    let children = |node| Vec::from_iter(Node::named_children(&node, &mut node.walk()));
    let (mut names, mut pending) = (BTreeSet::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let code = &text[node.byte_range()];
        match node.kind() {
            "source_file" | "macro_argument_list" => pending.extend(children(node).into_iter().rev()),
            // Their first children are their names.
            "module_definition" => pending.extend(children(node).into_iter().skip(1).rev()),
            "macrocall_expression" if code.starts_with("@reexport ") => pending.extend(node.named_child(1)),
            "using_statement" | "import_statement" if !node.has_error() => {
                let paths = children(node).into_iter().filter(|child| !child.is_extra());
                let packages = paths.filter_map(|path| text[path.byte_range()].split(['.', ':', ' ', '\t']).next());
                names.extend(packages.filter(|name| !name.is_empty()).map(String::from));
            }
            "line_comment" | "block_comment" | "string_literal" | "export_statement" => {}
            "call_expression" if code.starts_with("__precompile__(") => {}
            _ => break,
        }
    }
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        scan(text).into()
    }

    #[test]
    fn every_plain_form_of_import_is_found() {
        let text = "module M\r\nusing A, B.Inner\n  import C: x, y\nimport D as E # using F\nusing .Own\nend";
        assert_eq!(found(text), ["A", "B", "C", "D"]);
        let text = "__precompile__(true)\nmodule M\nexport a,\n b\n@reexport using A\nusing B, # F\n C; using D\nend";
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
