//! Keeps the local history and the remote's in step.

use super::Remote;
use crate::model::Key;
use crate::store::{Series, StepCosts, Store};

const SERIES: &str = "history/series";
const COSTS: &str = "history/costs";

impl Store {
    /// A local history that cannot be written to is reported by whoever adds a run to it.
    pub(super) fn fetch_history(&self) {
        let Some(remote) = self.remote() else { return };
        let listed = remote.connection.list(SERIES).unwrap_or_default();
        for key in listed.iter().filter_map(|series| series.path.rsplit('/').next()?.parse().ok()) {
            if let Some(theirs) = remote.series(key) {
                let _ = self.update_own_series(key, |own| own.merge(theirs));
            }
        }
        if let Some(costs) = remote.costs() {
            let _ = self.import_costs(&costs);
        }
    }

    /// Of two runs that end at once, the later's times count.
    pub(super) fn share_costs(&self) {
        let Some(remote) = self.remote() else { return };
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
    fn series(&self, key: Key) -> Option<Series> {
        self.connection.get(&format!("{SERIES}/{key}")).ok()?.whole()
    }

    /// Lets `change` work on the local series, which it is given the remote's for. The remote then gets what it gives,
    /// unless its own could not be read, and would be lost.
    pub(in crate::store) fn update_series<T, E>(
        &self,
        key: Key,
        change: impl FnOnce(Option<Series>) -> Result<(T, Series), E>,
    ) -> Result<T, E> {
        let path = format!("{SERIES}/{key}");
        self.note_costs(&StepCosts::new());
        let theirs = self.connection.get(&path);
        let can_replace = theirs.is_ok() && self.is_writable;
        let (result, changed) = change(theirs.ok().and_then(|theirs| theirs.whole()))?;
        if can_replace {
            let _ = self.connection.put(&path, &changed);
        }
        Ok(result)
    }

    pub(in crate::store) fn remove_series(&self, key: Key) {
        if self.is_writable {
            let _ = self.connection.delete(&format!("{SERIES}/{key}"));
        }
    }

    pub(in crate::store) fn note_costs(&self, costs: &StepCosts) {
        self.state().new_costs.get_or_insert_default().extend(costs.clone());
    }

    fn costs(&self) -> Option<StepCosts> {
        self.connection.get(COSTS).ok()?.whole()
    }
}
