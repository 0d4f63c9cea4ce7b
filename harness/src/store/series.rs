//! The record of one configuration's runs. `gc` leaves it alone.

use std::io;

use fs_err as fs;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use crate::model::Key;

impl Store {
    /// Lets `change` work on the record `key`, which nobody else does meanwhile. One that cannot be
    /// read is an error, and stays as it is.
    pub fn update_series<T: Serialize + DeserializeOwned + Default>(
        &self,
        key: Key,
        change: impl FnOnce(&mut T),
    ) -> io::Result<()> {
        let _alone = self.exclusive("series")?;
        fs::create_dir_all(self.root.join("series"))?;
        let file = self.root.join(format!("series/{key}.json"));
        let damaged =
            |error| io::Error::other(format!("{} is damaged ({error}); remove it to start anew", file.display()));
        let mut series =
            if file.exists() { serde_json::from_slice(&fs::read(&file)?).map_err(damaged)? } else { T::default() };
        change(&mut series);
        let temporary = self.lease.unused_path();
        fs::write(&temporary, serde_json::to_vec(&series)?)?;
        fs::File::open(&temporary)?.sync_all()?;
        fs::rename(temporary, file)
    }
}
