use std::fs;
use std::path::Path;

use super::*;
use crate::model::{Counts, Key, LastTest, Moment, PackageRecord, State};

const SERIES: &str = "6cfdc2726a14260754b44df8d39b3f9d";

/// With the history files of release 0.1.0, which it also gives.
fn released_store() -> (tempfile::TempDir, Store, [String; 2]) {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/fixtures/release-0.1.0/store");
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("series")).unwrap();
    let [_, files @ ..] = ["format", "history.json", &format!("series/{SERIES}.json")].map(|name| {
        fs::copy(released.join(name), root.path().join(name)).unwrap();
        fs::read_to_string(released.join(name)).unwrap()
    });
    let store = Store::open(root.path()).unwrap();
    (root, store, files)
}

fn read(store: &Store, key: Key) -> Series {
    store.update_series(key, |series| series.clone()).unwrap()
}

#[test]
fn the_first_releases_files_move_into_the_database_whole() {
    let (root, store, [costs, series]) = released_store();
    for _ in 0..2 {
        assert_eq!(store.costs().unwrap(), serde_json::from_str::<StepCosts>(&costs).unwrap());
        let mut now = read(&store, SERIES.parse().unwrap());
        assert_eq!(std::mem::take(&mut now.packages)["Passes"].state(), Some(State::Passing));
        assert_eq!(now, serde_json::from_str(&series).unwrap());
        assert!(!root.path().join("history.json").exists());
    }
}

#[test]
fn a_damaged_file_or_database_is_named_and_stays_as_it_is() {
    let (root, store, [_, series]) = released_store();
    let file = root.path().join(format!("series/{SERIES}.json"));
    fs::write(&file, &series[..50]).unwrap();
    assert!(!store.costs().unwrap().is_empty());
    let error = store.update_series(SERIES.parse().unwrap(), |_| ()).unwrap_err().to_string();
    assert!(error.contains(&format!("{SERIES}.json is damaged")), "{error}");
    assert_eq!(fs::read_to_string(file).unwrap(), series[..50]);

    fs::write(store.history_file(), series.repeat(20)).unwrap();
    assert!(store.costs().unwrap_err().to_string().contains("history.sqlite is damaged"));
    assert_eq!(fs::read_to_string(store.history_file()).unwrap(), series.repeat(20));
}

#[test]
fn a_database_without_timelines_opens_whole() {
    let ((_root, store, _), key) = (released_store(), SERIES.parse().unwrap());
    let before = read(&store, key);
    Connection::open(store.history_file()).unwrap().execute_batch("DROP TABLE timelines").unwrap();
    assert_eq!(read(&store, key), before);
}

#[test]
fn a_later_schema_is_refused() {
    let (_root, store, _) = released_store();
    Connection::open(store.history_file()).unwrap().pragma_update(None, "user_version", SCHEMA + 1).unwrap();
    assert!(matches!(store.costs(), Err(HistoryError::Newer(_))));
}

#[test]
fn every_field_of_a_record_comes_back_whatever_the_package_is_called() {
    let ((_root, store, _), key) = (released_store(), |name| Key::of(name).finish());
    let moment =
        Moment { started: "2026-01-01T00:00:00Z".into(), version: "1.12.5".into(), commit: Some("abc".into()) };
    let [failure, baseline, variant] = ["a", "b", "c"].map(|name| Some(key(name)));
    let record = PackageRecord {
        last: Some(LastTest {
            moment,
            version: Some("2.0.0".into()),
            state: State::Regressed,
            failure,
            baseline,
            variant,
        }),
        failures_in_a_row: 2,
        may_be_a_cause: false,
        counts: Counts { causes: 0.5, new_failures: 1.5, releases: 2.5 },
        times_left_out: 3,
        is_suspected: true,
    };
    let packages = [("it's; DROP TABLE packages; --".to_owned(), record), ("Né".to_owned(), PackageRecord::default())];
    store.update_series(key("series"), |series| series.packages = packages.clone().into()).unwrap();
    assert_eq!(read(&store, key("series")).packages, packages.into());
}

#[test]
fn an_imported_cost_never_replaces_a_measured_one() {
    let (_root, store, _) = released_store();
    let costs = |seconds| StepCosts::from([("test A".to_owned(), Cost { seconds, memory: None })]);
    let after = |written: Result<(), HistoryError>| written.and_then(|()| store.costs()).unwrap()["test A"].seconds;
    assert_eq!([after(store.import_costs(&costs(1.0))), after(store.import_costs(&costs(2.0)))], [1.0, 2.0]);
    assert_eq!([after(store.add_costs(&costs(3.0))), after(store.import_costs(&costs(4.0)))], [3.0, 3.0]);
}
