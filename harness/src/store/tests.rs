use std::time::{Duration, SystemTime};

use super::*;

fn key(name: &str) -> Key {
    Key::of("test").with(name).finish()
}

/// Publishes 100 kB, last used `hours` ago.
fn put(store: &Store, name: &str, hours: u64) -> Entry<String> {
    let draft = store.draft().unwrap();
    fs::write(draft.log(), vec![1; 100_000]).unwrap();
    let entry = store.publish(Shelf::Steps, key(name), draft, name.to_owned()).unwrap();
    let folder = std::fs::File::open(entry.log().parent().unwrap()).unwrap();
    folder.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    entry
}

fn find(store: &Store, name: &str) -> Option<Entry<String>> {
    store.find(Shelf::Steps, key(name)).unwrap()
}

#[test]
fn a_new_generation_is_found_and_leaves_the_old_one_readable() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::open(root.path()).unwrap();
    let (old, new) = (put(&store, "step", 0), put(&store, "step", 0));
    assert_eq!(find(&store, "step").unwrap().id, new.id);
    assert!(old.log().exists() && old.id != new.id);
}

#[test]
fn a_truncated_record_counts_as_absent() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::open(root.path()).unwrap();
    fs::write(put(&store, "step", 0).log().with_file_name("record.json"), "{\"id\":").unwrap();
    assert!(find(&store, "step").is_none());
    put(&store, "step", 0);
    assert_eq!(find(&store, "step").unwrap().record, "step");
}

#[test]
fn an_entry_that_has_lost_a_file_or_its_end_counts_as_absent() {
    let root = tempfile::tempdir().unwrap();
    let earlier = Store::open(root.path()).unwrap();
    let [_, cut, lost] = ["whole", "cut", "lost"].map(|name| put(&earlier, name, 0));
    fs::write(cut.log(), vec![1; 99_999]).unwrap();
    fs::remove_file(lost.log()).unwrap();
    let store = Store::open(root.path()).unwrap();
    assert_eq!(["whole", "cut", "lost"].map(|name| find(&store, name).is_some()), [true, false, false]);
}

#[test]
fn gc_removes_what_was_used_longest_ago_until_the_store_fits() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::open(root.path()).unwrap();
    let entries = [("oldest", 3), ("old", 2), ("new", 1)].map(|(name, hours)| put(&store, name, hours));
    find(&store, "oldest").unwrap();
    assert_eq!(store.collect(250_000, true).unwrap().removed, 1);
    assert!(entries.iter().all(|entry| entry.log().exists()));
    assert!(store.collect(250_000, false).unwrap().left <= 250_000);
    assert_eq!(entries.map(|entry| entry.log().exists()), [true, false, true]);
}

#[test]
fn gc_spares_what_a_running_evaluation_has_used_until_that_ends() {
    let root = tempfile::tempdir().unwrap();
    let (collector, running) = (Store::open(root.path()).unwrap(), Store::open(root.path()).unwrap());
    let entries = ["used", "held", "unused"].map(|name| put(&collector, name, 1));
    find(&running, "used").unwrap();
    assert!(running.hold(&entries[1].log()).unwrap());
    let (cache, scratch, lease) =
        (running.cache("tool").unwrap(), running.scratch().unwrap(), running.lease_id().to_string());

    assert_eq!(collector.collect(0, false).unwrap().in_use, 3);
    assert_eq!(entries.each_ref().map(|entry| entry.log().exists()), [true, true, false]);
    assert!(cache.exists() && scratch.path().exists() && !collector.has_lapsed(&lease));
    drop(running);
    assert_eq!(collector.collect(0, false).unwrap().left, 0);
    assert!(collector.has_lapsed(&lease));
}

#[test]
fn the_store_of_the_first_release_opens_whole() {
    let root = tempfile::tempdir().unwrap();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/fixtures/release-0.1.0/store");
    crate::host::tree::copy(&released, &root.path().join("store"), &crate::host::tree::nothing).unwrap();
    let store = Store::open(&root.path().join("store")).unwrap();
    let key = "d281915c20e3adeee97d3ae757901165".parse().unwrap();
    let entry: Entry<crate::plan::Record> = store.find(Shelf::Steps, key).unwrap().unwrap();
    assert!(entry.record.finding.outcome.failure().unwrap().signature.starts_with("Test failed: "));
    assert_eq!(entry.container::<crate::sandbox::Container>().unwrap().env["BROKEN"], "1");
    assert!(store.history()["test TestFailures"].seconds > 0.0);
}
