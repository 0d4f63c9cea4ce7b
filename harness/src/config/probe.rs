//! `[[probe]]`: a small program whose allocations are compared.

use serde::Deserialize;
use toml::Spanned;

use super::file::{File, Written, read_text};
use crate::fault::Fault;

#[derive(Debug)]
pub struct Probe {
    pub name: String,
    /// The last part of the file's path, which stack traces show.
    pub file_name: String,
    pub program: String,
    pub packages: Vec<Written<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    pub name: Spanned<String>,
    file: Spanned<String>,
    #[serde(default)]
    packages: Vec<Spanned<String>>,
    r#static: Option<Spanned<bool>>,
}

impl Raw {
    pub fn validate(self, file: &File) -> Result<Probe, Fault> {
        if let Some(wanted) = self.r#static.filter(|wanted| *wanted.get_ref()) {
            return Err(file.mistake(&wanted, "this version cannot check a probe for calls into the runtime").into());
        }
        let path = file.existing(&self.file)?;
        Ok(Probe {
            name: self.name.into_inner(),
            file_name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            program: read_text(&path).map_err(|mistake| mistake.at(file.place(self.file.span())))?,
            packages: self.packages.into_iter().map(|name| file.written(name)).collect(),
        })
    }
}
