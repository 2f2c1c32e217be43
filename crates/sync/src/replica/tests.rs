//! Unit tests of [`Replica`].

use std::collections::BTreeMap;
use std::fs;

use pathrule_service::protocol::{ItemFile, SyncCursor, SyncPage};
use pathrule_service::types::{Activity, ActivityKind, Author};
use pathrule_shared::{Kind, WorkspacePath};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{MAX_OUTBOX_ENTRIES, OUTBOX_DIRECTORY, Replica, TeamLink};

#[test]
fn enqueue_activity_deletes_oldest_entry_of_full_outbox() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let replica = Replica { directory: temporary_directory.path().join("replica") };
    let link = TeamLink { server: "https://rules.example".into(), workspace: "docs".into(), signed_in_at: 0 };
    replica.set_link(Some(&link)).unwrap();
    let outbox_directory = replica.directory.join(OUTBOX_DIRECTORY);
    let get_entry_path = |at: usize| outbox_directory.join(format!("{at:015}-0000000000.json"));
    fs::create_dir(&outbox_directory).unwrap();
    for at in 0..MAX_OUTBOX_ENTRIES {
        fs::write(get_entry_path(at), "").unwrap();
    }

    let activity = Activity::new(ActivityKind::Work, Author::default(), WorkspacePath::new_root(), "Work".into());
    replica.enqueue_activity(7, &activity).unwrap();

    let files = replica.list_queued_files();
    assert_eq!(files.len(), MAX_OUTBOX_ENTRIES);
    assert_eq!(files.first(), Some(&get_entry_path(1)));
    assert_eq!(super::read_json(files.last().unwrap()), Some(Activity { number: 7, ..activity }));
}

fn generate_item_file() -> impl Strategy<Value = (String, Kind, Option<String>)> {
    ("team:(a|b|c|d/e)", prop::sample::select(Kind::ALL), prop::option::of("([a-z]|\r?\n){0,8}"))
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    /// Each sync has one or two pages, and may be a full sync, as after the server is restored from a backup.
    #[test]
    fn replica_matches_server_after_any_page_sequence(
        syncs in prop::collection::vec((any::<bool>(), prop::collection::vec(prop::collection::vec(generate_item_file(), 0..4), 1..3)), 1..5)
    ) {
        let temporary_directory = tempfile::tempdir().unwrap();
        let replica = Replica { directory: temporary_directory.path().join("replica") };
        let link = TeamLink { server: "https://rules.example".into(), workspace: "docs".into(), signed_in_at: 0 };
        replica.set_link(Some(&link)).unwrap();
        let (mut server_items, mut number) = (BTreeMap::new(), 0);
        for (is_full_sync, pages) in syncs {
            if is_full_sync {
                server_items.clear();
            }
            for (index, files) in pages.iter().enumerate() {
                number += 1;
                server_items.extend(files.iter().cloned().map(|(id, kind, text)| (id, text.map(|text| (kind, text)))));
                let page = SyncPage {
                    restarted: is_full_sync && index == 0,
                    files: files.iter().cloned().map(|(id, kind, text)| ItemFile { id, kind, text }).collect(),
                    cursor: Some(SyncCursor { number, at: 0 }),
                    more: index + 1 < pages.len(),
                };
                let request_cursor = replica.read_sync_state().cursor;
                prop_assert!(replica.apply_page(&link, request_cursor, &page).unwrap());
                prop_assert!(!replica.apply_page(&link, request_cursor, &page).unwrap(), "the same page was applied twice");
            }
            let replica_items = replica.list_item_ids().into_iter().map(|id| {
                let stored_item = replica.read_item(&id).unwrap();
                (id, Some((stored_item.item.kind, stored_item.text.unwrap())))
            });
            server_items.retain(|_, item| item.is_some());
            prop_assert_eq!(&replica_items.collect::<BTreeMap<_, _>>(), &server_items);
            replica.check_files().unwrap();
            prop_assert_eq!(replica.read_sync_state().cursor, Some(SyncCursor { number, at: 0 }));
        }
    }
}
