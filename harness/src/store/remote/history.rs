//! Keeps the local history and the remote's in step.

use super::Remote;
use super::connection::{Found, Unavailable};
use crate::model::Key;
use crate::store::history::HistoryError;
use crate::store::{Series, StepCosts, Store};

const SERIES: &str = "history/series";
const COSTS: &str = "history/costs";

fn path_of(series: Key) -> String {
    format!("{SERIES}/{series}")
}

impl Store {
    pub(super) fn fetch_history(&self, remote: &Remote) {
        let listed = remote.connection.list(SERIES).unwrap_or_default();
        for key in listed.iter().filter_map(|series| series.path.rsplit('/').next()?.parse().ok()) {
            self.fetch_series(key);
        }
        if let Ok(Found::Whole(costs)) = remote.connection.get(COSTS) {
            let _ = self.import_costs(&costs);
        }
    }

    /// Says whether the local history now has all that the remote knows of that series.
    pub fn fetch_series(&self, key: Key) -> bool {
        let Some(remote) = self.remote() else { return !self.lacks_its_remote() };
        match remote.connection.get(&path_of(key)) {
            Ok(Found::Whole(theirs)) => self.update_own_series(key, |own| own.merge(theirs)).is_ok(),
            Ok(Found::Nothing) => true,
            Ok(Found::Damaged) | Err(Unavailable) => false,
        }
    }

    /// Lets `change` work on the series as both this store and the remote have it, and gives the remote the result.
    pub(in crate::store) fn update_shared_series<T>(
        &self,
        remote: &Remote,
        key: Key,
        change: impl FnOnce(&mut Series) -> T,
    ) -> Result<T, HistoryError> {
        let known = remote.connection.get::<Series>(&path_of(key)).ok().and_then(Found::whole);
        let result = self.update_own_series(key, |series| {
            known.iter().for_each(|theirs| series.merge(theirs.clone()));
            change(series)
        })?;
        remote.note_costs(&StepCosts::new());
        if remote.is_writable && self.share_series(remote, key, known.as_ref()).is_err() {
            remote.state().unshared_series.push(key);
        }
        Ok(result)
    }

    /// Another run may have added to it since it was as `known`.
    fn share_series(&self, remote: &Remote, key: Key, known: Option<&Series>) -> Result<(), Unavailable> {
        let newer = remote.connection.get::<Series>(&path_of(key))?.whole().filter(|theirs| Some(theirs) != known);
        let whole = self.update_own_series(key, |series| {
            newer.into_iter().for_each(|theirs| series.merge(theirs));
            series.clone()
        });
        remote.connection.put(&path_of(key), &whole.map_err(|_| Unavailable)?)
    }

    /// The local store may go with its machine, so a series is worth a further try at a remote that has just failed.
    pub(super) fn share_history(&self, remote: &Remote) {
        let unshared = std::mem::take(&mut remote.state().unshared_series);
        if !unshared.is_empty() {
            remote.connection.end_pauses();
        }
        for key in unshared {
            let _ = self.share_series(remote, key, None);
        }
        let new = remote.state().new_costs.take();
        if let Some(new) = new
            && let Ok(theirs) = remote.connection.get::<StepCosts>(COSTS)
        {
            let mut all = self.costs().unwrap_or_default();
            all.extend(theirs.whole().into_iter().flatten().chain(new));
            let _ = remote.connection.put(COSTS, &all);
        }
    }
}

impl Remote {
    pub(in crate::store) fn remove_series(&self, key: Key) {
        if self.is_writable {
            let _ = self.connection.delete(&path_of(key));
        }
    }

    pub(in crate::store) fn note_costs(&self, costs: &StepCosts) {
        self.state().new_costs.get_or_insert_default().extend(costs.clone());
    }
}
