//! The JSON Schema of a configuration, for editors. The comments on the types that it is read into are its descriptions.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

/// Gives the schema of the keys of `[packages]` that one ecosystem reads for itself.
pub type OwnKeys = fn(&mut SchemaGenerator) -> Schema;

pub fn schema(own_keys: impl Iterator<Item = OwnKeys>) -> Value {
    let mut generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.root_schema_for::<super::Raw>().to_value();
    let packages = &mut schema["properties"]["packages"];
    packages["additionalProperties"] = false.into();
    for keys in own_keys {
        let keys = keys(&mut generator).to_value();
        for (name, key) in keys["properties"].as_object().into_iter().flatten() {
            packages["properties"][name] = key.clone();
        }
    }
    schema["title"] = "A configuration of pkgeval".into();
    schema
}
