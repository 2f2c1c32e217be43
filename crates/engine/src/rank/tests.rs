//! Tests ranking against a small in-memory snapshot, without an embedding model.

use pathrule_shared::Scope;

use super::*;

const ITEMS: [[&str; 4]; 7] = [
    ["webhooks", "/billing", "Retry failed webhooks", "Webhooks are retried five times, with backoff."],
    ["money", "/billing", "Money is integer cents", "Never store an amount as a float; see `allocate_remainder`."],
    ["invoices", "/billing", "請求書の締め日", "請求書は月末に締めて、翌月五日に発行する。"],
    ["paging", "/api", "Pagination uses cursors", "Offsets skip rows."],
    ["rollback", "/infra", "Rollback of a release", "Revert the tag."],
    ["holds", "/booking", "Holds have a timeout", "A hold lasts eight minutes."],
    ["sessions", "/auth", "Sessions have a timeout", "A session lasts ten minutes."],
];

fn create_item([id, path, title, body]: [&str; 4]) -> Arc<Item> {
    let (id, scope) = (id.to_owned(), Scope::from_path(WorkspacePath::parse_path(path).unwrap()));
    Arc::new(Item { file: id.clone(), id, scope, title: title.into(), body: body.into(), ..Item::default() })
}

fn create_snapshot(items: &[[&str; 4]]) -> Snapshot {
    let mut snapshot = Snapshot::new("/repo".into());
    for fields in items {
        snapshot.insert_item(create_item(*fields));
    }
    snapshot
}

fn join_ids(ranked_items: Vec<RankedItem>) -> String {
    ranked_items.iter().map(|ranked| ranked.item.id.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn rank_for_prompt_returns_only_relevant_items() {
    let snapshot = create_snapshot(&ITEMS);
    for (prompt, expected) in [
        ("why is the webhook retrying?", "webhooks"),
        ("請求書の発行日を変えたい", "invoices"),
        ("ﾍﾟｰｼﾞﾈｰｼｮﾝを追加して", "paging"),
        ("add pagniation", "paging"),
        ("add paginaton", "paging"),
        ("who calls allocateRemainder?", "money"),
        ("how do I roll back?", "rollback"),
        ("rename this variable", ""),
        ("ありがとう、続けてください", ""),
        ("the emulator skips frames on my android tablet", ""),
        ("", ""),
    ] {
        assert_eq!(join_ids(rank_for_prompt(&snapshot, prompt, &[])), expected, "{prompt}");
    }
}

#[test]
fn rank_for_prompt_returns_match_in_single_item_workspace() {
    assert_eq!(join_ids(rank_for_prompt(&create_snapshot(&ITEMS[..1]), "add a webhook for refunds", &[])), "webhooks");
}

#[test]
fn rank_for_prompt_breaks_tie_by_active_path() {
    let snapshot = create_snapshot(&ITEMS);
    let rank_from_path =
        |path| join_ids(rank_for_prompt(&snapshot, "raise the timeout", &[WorkspacePath::parse_path(path).unwrap()]));
    assert_eq!((rank_from_path("auth/login.ts"), rank_from_path("booking")), ("sessions".into(), "holds".into()));
}

#[test]
fn rank_for_prompt_matches_request_next_to_large_log() {
    let log: String =
        (0..50_000).map(|n| format!("2026-03-02 09:14:01 INFO session {n:x} opened by worker{n}\n")).collect();
    for prompt in [format!("why are webhooks retried?\n{log}"), format!("{log}why are webhooks retried?")] {
        assert_eq!(join_ids(rank_for_prompt(&create_snapshot(&ITEMS), &prompt, &[])), "webhooks");
    }
}

#[test]
fn incrementally_updated_index_scores_like_rebuilt_index() {
    let get_scores = |snapshot: &Snapshot| -> Vec<_> {
        let ranked_items = search_items(snapshot, "webhook money 請求書 timeout", 9, |_| true);
        ranked_items.iter().map(|ranked| (ranked.item.id.clone(), ranked.score)).collect()
    };
    let mut updated_snapshot = create_snapshot(&ITEMS[..6]);
    assert_eq!(get_scores(&updated_snapshot).len(), 4);
    updated_snapshot.remove_item(&create_item(ITEMS[0]));
    updated_snapshot.remove_item(&create_item(ITEMS[1]));
    updated_snapshot.insert_item(create_item(ITEMS[6]));
    assert_eq!(get_scores(&updated_snapshot), get_scores(&create_snapshot(&ITEMS[2..])));
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn search_items_returns_finite_scores_for_any_text(text in "(ログ|イン|ー|請求|お客様|を|é|İ|\u{301}|aB|_|retry|[ \n1:.]|\\PC){0,30}") {
        let snapshot = create_snapshot(&[["any", "/", &text, &text], ITEMS[2]]);
        proptest::prop_assert!(search_items(&snapshot, &text, 9, |_| true).iter().all(|ranked| ranked.score.is_finite()));
    }
}
