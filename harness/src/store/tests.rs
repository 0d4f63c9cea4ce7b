use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::*;

fn key(name: &str) -> Key {
    Key::of("test").with(name).finish()
}

/// Publishes 100 kB, last used `hours` ago.
fn put(store: &Store, name: &str, hours: u64) -> Entry<String> {
    let draft = store.draft().unwrap();
    fs::write(draft.log(), vec![1; 100_000]).unwrap();
    let entry = store.publish(EntryKind::Steps, key(name), draft, name.to_owned()).unwrap();
    let folder = std::fs::File::open(entry.log().parent().unwrap()).unwrap();
    folder.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    entry
}

fn find(store: &Store, name: &str) -> Option<Entry<String>> {
    store.find(EntryKind::Steps, key(name)).unwrap()
}

#[test]
fn dropping_an_entry_does_not_bring_back_the_one_that_it_replaced() {
    for drop in [Store::drop_entry, Store::drop_data] {
        let root = tempfile::tempdir().unwrap();
        let store = Store::open(root.path()).unwrap();
        let (_old, new) = (put(&store, "step", 0), put(&store, "step", 0));
        assert!(drop(&store, &new).unwrap() && find(&store, "step").is_none());
        assert_eq!(put(&store, "step", 0).id, find(&store, "step").unwrap().id);
    }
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
    assert_eq!(preview_collection(root.path(), 250_000).unwrap().removed, 1);
    assert!(entries.iter().all(|entry| entry.log().exists()));
    assert!(store.collect(250_000).unwrap().left <= 250_000);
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

    assert_eq!(collector.collect(0).unwrap().in_use, 3);
    assert_eq!(entries.each_ref().map(|entry| entry.log().exists()), [true, true, false]);
    assert!(cache.exists() && scratch.path().exists() && !collector.has_lapsed(&lease));
    drop(running);
    assert_eq!(collector.collect(0).unwrap().left, 0);
    assert!(collector.has_lapsed(&lease));
}

#[test]
fn the_store_of_the_first_release_opens_whole() {
    let root = tempfile::tempdir().unwrap();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/fixtures/release-0.1.0/store");
    crate::host::tree::copy(&released, &root.path().join("store"), &crate::host::tree::nothing).unwrap();
    let store = Store::open(&root.path().join("store")).unwrap();
    let key = "d281915c20e3adeee97d3ae757901165".parse().unwrap();
    let entry: Entry<crate::plan::Record> = store.find(EntryKind::Steps, key).unwrap().unwrap();
    assert!(entry.record.finding.outcome.failure().unwrap().signature.starts_with("Test failed: "));
    assert_eq!(entry.container::<crate::sandbox::Container>().unwrap().env["BROKEN"], "1");
    assert!(store.costs().unwrap()["test TestFailures"].seconds > 0.0);
}

fn state(folder: &Path) -> Vec<(PathBuf, u32, i64, i64)> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = files.map(|file| (file.metadata().unwrap(), file.into_path()));
    files.map(|(metadata, path)| (path, metadata.mode(), metadata.ctime(), metadata.ctime_nsec())).collect()
}

#[test]
fn a_folder_of_the_users_is_refused_and_left_as_it_is() {
    for name in ["caches/mine/data", "work/notes", "format", "format/a4"] {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
        fs::write(root.path().join(name), "mine").unwrap();
        let before = state(root.path());
        assert!(matches!(Store::open(root.path()), Err(StoreError::Foreign { .. })), "{name}");
        assert!(matches!(preview_collection(root.path(), 0), Err(StoreError::Foreign { .. })), "{name}");
        assert_eq!(state(root.path()), before);
    }
}

#[test]
fn a_new_folder_a_fresh_mount_and_an_open_store_become_private_stores() {
    let top = tempfile::tempdir().unwrap();
    fs::create_dir_all(top.path().join("mount/lost+found")).unwrap();
    fs::create_dir_all(top.path().join("open/caches")).unwrap();
    fs::write(top.path().join("open/format"), "1\n").unwrap();
    for name in ["new/store", "mount", "open"] {
        let store = Store::open(&top.path().join(name)).unwrap();
        assert_eq!(fs::metadata(store.root()).unwrap().mode() & 0o777, 0o700, "{name}");
    }
}

#[test]
fn a_dry_run_changes_nothing_and_makes_no_store() {
    let root = tempfile::tempdir().unwrap();
    put(&Store::open(root.path()).unwrap(), "step", 1);
    fs::create_dir(root.path().join("work").join(key("dead process").to_string())).unwrap();
    let before = state(root.path());
    assert_eq!(preview_collection(root.path(), 0).unwrap().removed, 1);
    assert_eq!(preview_collection(&root.path().join("absent"), 0).unwrap(), gc::Collection::default());
    assert_eq!(state(root.path()), before);
}

#[test]
fn a_private_entry_and_a_note_with_a_credential_are_found_only_by_their_process_and_go_with_it() {
    let root = tempfile::tempdir().unwrap();
    let (store, other) = (Store::open(root.path()).unwrap(), Store::open(root.path()).unwrap());
    let mut draft = store.draft().unwrap();
    draft.is_private = true;
    let entries = [(draft, "files"), (store.draft().unwrap(), "https://bot:word@a.invalid")]
        .map(|(draft, text)| store.publish(EntryKind::Notes, key(text), draft, text).unwrap());
    for entry in &entries {
        let is_found = |store: &Store| store.find::<String>(EntryKind::Notes, key(entry.record)).unwrap().is_some();
        assert!(is_found(&store) && !is_found(&other) && store.is_private(&entry.data()));
    }
    drop(store);
    assert!(state(root.path()).iter().all(|(path, ..)| !path.ends_with("record.json")));
}
