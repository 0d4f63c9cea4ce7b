//! How docs.rs would document a library: with what its manifest asks for under `[package.metadata.docs.rs]`.

use serde::Deserialize;
use toml::{Table, Value};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    features: Vec<String>,
    all_features: bool,
    no_default_features: bool,
    rustc_args: Vec<String>,
    rustdoc_args: Vec<String>,
    cargo_args: Vec<String>,
}

/// What follows `cargo rustdoc`. docs.rs builds nothing for a table that it cannot read, and then there is nothing.
pub fn arguments(manifest: &Table) -> Option<Vec<String>> {
    let all = manifest.get("package").and_then(|package| package.get("metadata"));
    let table = all.and_then(|all| all.get("docs").and_then(|docs| docs.get("rs")).or(all.get("docs.rs")));
    let metadata: Metadata = table.map_or(Some(Metadata::default()), |table| table.clone().try_into().ok())?;
    let mut words = vec!["--lib".to_owned()];
    words.extend(metadata.features.iter().map(|feature| format!("--features={feature}")));
    words.extend(metadata.all_features.then(|| "--all-features".to_owned()));
    words.extend(metadata.no_default_features.then(|| "--no-default-features".to_owned()));
    if !metadata.rustc_args.is_empty() {
        // cargo adds this list to that of its files. The option is unstable before Rust 1.63.
        let flags = format!("--config=build.rustflags={}", Value::from(metadata.rustc_args));
        words.extend(["-Zunstable-options".to_owned(), flags]);
    }
    words.extend(metadata.cargo_args);
    words.extend(["--", "--cfg=docsrs", "-Zunstable-options"].map(String::from));
    if !metadata.rustdoc_args.iter().any(|word| word == "--document-private-items") {
        words.push("--document-private-items".to_owned());
    }
    words.extend(metadata.rustdoc_args);
    Some(words)
}

#[cfg(test)]
mod tests {
    fn arguments(manifest: &str) -> Option<String> {
        super::arguments(&manifest.parse().unwrap()).map(|words| words.join(" "))
    }

    #[test]
    fn both_spellings_of_the_table_are_read() {
        let keys = "features = ['a']\nno-default-features = true\nrustc-args = ['-g']\nrustdoc-args = ['-Dunused']";
        for name in ["docs.rs", "'docs.rs'"] {
            assert_eq!(
                arguments(&format!("[package.metadata.{name}]\n{keys}")).unwrap(),
                "--lib --features=a --no-default-features -Zunstable-options --config=build.rustflags=[\"-g\"] \
                 -- --cfg=docsrs -Zunstable-options --document-private-items -Dunused"
            );
        }
        assert!(arguments("[package]").unwrap().starts_with("--lib -- --cfg=docsrs"));
        assert_eq!(arguments("[package.metadata.docs.rs]\nall-features = 'yes'"), None);
    }
}
