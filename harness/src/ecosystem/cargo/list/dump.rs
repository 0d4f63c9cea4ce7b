//! Reads the database dump of the registry: PostgreSQL's CSV, a file for each table, with the columns' names on top.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Read};
use std::path::Path;

use semver::Version;

use super::crate_list::{CrateList, Kind, Row, precedence};

/// In the order of the dump, in which they must be read.
pub const TABLES: [&str; 3] = ["data/crates.csv", "data/versions.csv", "data/dependencies.csv"];
/// The `kind` of a dependency that only tests, examples and benchmarks have.
const DEV: &[u8] = b"2";

/// A dump of which some tables have been read. It holds nothing of a version that is not its crate's newest.
#[derive(Default)]
pub struct Dump {
    /// By the crate's id.
    names: HashMap<u64, String>,
    /// By the id of the crate's newest version.
    rows: HashMap<u64, Row<u64>>,
    tables_read: usize,
}

impl Dump {
    pub fn next_table(&self) -> Option<&'static str> {
        TABLES.get(self.tables_read).copied()
    }

    pub fn has_begun(&self) -> bool {
        self.tables_read > 0
    }

    pub fn wants(&self, file: &Path) -> bool {
        self.next_table().is_some_and(|table| file.ends_with(table))
    }

    /// Reads the [`Self::next_table`].
    pub fn read(&mut self, table: impl Read) -> io::Result<()> {
        let read = match self.tables_read {
            0 => self.read_crates(table),
            1 => self.read_versions(table),
            _ => self.read_dependencies(table),
        };
        read.map_err(|error| io::Error::other(format!("in {}, {error}", TABLES[self.tables_read])))?;
        self.tables_read += 1;
        Ok(())
    }

    pub fn finish(self) -> CrateList {
        CrateList::new(self.rows.into_values().collect())
    }

    fn read_crates(&mut self, table: impl Read) -> io::Result<()> {
        each_record(table, ["id", "name"], |[id, name]| {
            self.names.insert(number(id)?, String::from_utf8_lossy(name).into_owned());
            Ok(())
        })
    }

    fn read_versions(&mut self, table: impl Read) -> io::Result<()> {
        let mut newest: HashMap<u64, (Version, u64)> = HashMap::new();
        each_record(table, ["id", "crate_id", "num", "yanked"], |[id, owner, version, yanked]| {
            // A few early versions are no semantic ones, and cargo passes them over too.
            let (Ok(version), false) = (Version::parse(&String::from_utf8_lossy(version)), flag(yanked)?) else {
                return Ok(());
            };
            match newest.entry(number(owner)?) {
                Entry::Occupied(known) if precedence(&known.get().0) >= precedence(&version) => {}
                entry => drop(entry.insert_entry((version, number(id)?))),
            }
            Ok(())
        })?;
        for (id, (version, version_id)) in newest {
            let name = self.names.remove(&id).ok_or_else(|| io::Error::other(format!("no crate has the id {id}")))?;
            self.rows.insert(version_id, Row { id, name, version, dependencies: Vec::new() });
        }
        Ok(())
    }

    fn read_dependencies(&mut self, table: impl Read) -> io::Result<()> {
        each_record(table, ["version_id", "crate_id", "kind", "optional"], |[user, used, kind, optional]| {
            if let Some(row) = self.rows.get_mut(&number(user)?) {
                row.dependencies.push((number(used)?, Kind::of(kind == DEV, flag(optional)?)));
            }
            Ok(())
        })
    }
}

fn each_record<const N: usize>(
    table: impl Read,
    columns: [&str; N],
    mut take: impl FnMut([&[u8]; N]) -> io::Result<()>,
) -> io::Result<()> {
    let mut reader = csv::ReaderBuilder::new().buffer_capacity(1 << 16).from_reader(table);
    let (header, mut places) = (reader.byte_headers()?, [0; N]);
    for (place, column) in places.iter_mut().zip(columns) {
        let found = header.iter().position(|name| name == column.as_bytes());
        *place = found.ok_or_else(|| io::Error::other(format!("there is no column `{column}`")))?;
    }
    let mut record = csv::ByteRecord::new();
    while reader.read_byte_record(&mut record)? {
        take(places.map(|place| &record[place])).map_err(|error| {
            io::Error::other(format!("line {}: {error}", record.position().map_or(0, csv::Position::line)))
        })?;
    }
    Ok(())
}

fn number(field: &[u8]) -> io::Result<u64> {
    let parsed = str::from_utf8(field).ok().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| io::Error::other(format!("`{:.40}` is no id", String::from_utf8_lossy(field))))
}

fn flag(field: &[u8]) -> io::Result<bool> {
    match field {
        b"t" => Ok(true),
        b"f" => Ok(false),
        _ => Err(io::Error::other(format!("`{:.40}` is neither `t` nor `f`", String::from_utf8_lossy(field)))),
    }
}
