//! State written in each released format opens without data loss. `team::compatibility` covers the team server.

mod linked;

use std::path::Path;

use pathrule_shared::StateDirectory;
use pathrule_workspace::state_directory::get_personal_directories;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, get_project_path};

/// The workspace root at the time that the fixture was written.
const FIXTURE_ROOT: &str = "/srv/shop";
/// The state directory at the time that the fixture was written.
const FIXTURE_STATE_DIRECTORY: &str = "/srv/state";
/// The time at which the fixture was written, in Unix seconds.
const FIXTURE_TIMESTAMP: i64 = 1_799_065_662;

/// Copies the fixture into a sandbox. Stored rows contain absolute paths and expire, so this also rewrites their paths
/// to the sandbox's and shifts their timestamps to the present.
fn open_format_1_fixture() -> Sandbox {
    let sandbox = Sandbox::without_workspace();
    sandbox.copy_directory(&get_project_path("tests/fixtures/format-1/workspace"), &sandbox.repository);
    sandbox.copy_directory(&get_project_path("tests/fixtures/format-1/state"), &sandbox.state_directory);
    let get_personal_directory = |root: &Path, state: &Path| {
        get_personal_directories(root, &StateDirectory::from_root(state.into(), ""))[0].clone()
    };
    let personal_directory = get_personal_directory(&sandbox.repository, &sandbox.state_directory);
    std::fs::rename(get_personal_directory(FIXTURE_ROOT.as_ref(), &sandbox.state_directory), &personal_directory)
        .unwrap();

    let age_seconds = jiff::Timestamp::now().as_second() - FIXTURE_TIMESTAMP;
    let open_database = |name| rusqlite::Connection::open(sandbox.state_directory.join("data").join(name)).unwrap();
    let (history, sessions) = (open_database("history.db"), open_database("sessions.db"));
    for (old, new) in [
        (get_personal_directory(FIXTURE_ROOT.as_ref(), FIXTURE_STATE_DIRECTORY.as_ref()), &personal_directory),
        (FIXTURE_ROOT.into(), &sandbox.repository),
        (FIXTURE_STATE_DIRECTORY.into(), &sandbox.state_directory),
    ] {
        let directories = [old.to_str(), new.to_str()];
        history.execute("UPDATE revisions SET shelf = replace(shelf, ?, ?)", directories).unwrap();
        history.execute("UPDATE activity SET root = replace(root, ?, ?)", directories).unwrap();
        sessions.execute("UPDATE sent SET root = replace(root, ?, ?)", directories).unwrap();
    }
    for table in ["revisions", "assets", "activity"] {
        history.execute(&format!("UPDATE {table} SET at = at + 1000 * ?"), [age_seconds]).unwrap();
    }
    sessions.execute("UPDATE sent SET at = at + ?", [age_seconds]).unwrap();
    sandbox
}

fn get_column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn format_1_items_are_listed_enforced_and_checked_for_staleness() {
    let sandbox = open_format_1_fixture();
    let listing = sandbox.run_json(&["list"]);
    let ids = ["personal:be-brief", "release", "no-console", "personal:my-port", "pool-size", "retries"];
    assert_eq!((get_column(&listing["items"], "id"), &listing["problems"]), (json!(ids), &json!([])));
    assert_eq!(get_column(&listing["items"], "stale"), json!(vec![false; ids.len()]));

    let agent = sandbox.create_agent("new");
    for call in [agent.send_write_call("src/a.ts", "console.log(1)"), agent.send_write_call("src/a.ts", "eval(x)")] {
        assert_eq!(call.get_reply_field("permissionDecision"), "deny");
    }
    sandbox.write_file("src/db.ts", "export const POOL_SIZE = 20;\n");
    assert!(agent.send_read_call("src/db.ts").get_context().contains("src/db.ts has changed"));
}

#[test]
fn format_1_history_trash_and_activity_are_preserved() {
    let sandbox = open_format_1_fixture();
    assert_eq!(sandbox.run_json(&["history"])["changes"].as_array().unwrap().len(), 9);
    assert_eq!(
        get_column(&sandbox.run_json(&["review"])["changes"], "author"),
        json!([{ "person": null, "assistant": "claude-code" }])
    );
    let log = sandbox.run_pathrule(&["log"]).assert_success().stdout;
    assert!(log.contains("Raised the pool size") && log.contains("no-console"), "{log}");
    assert_eq!(sandbox.run_json(&["stats"])["replies"], 1);

    sandbox.run_pathrule(&["restore", "restore"]).assert_success();
    assert_eq!(sandbox.read_file(".pathrule/skills/restore/restore.sh"), "echo restoring\n");
    sandbox.run_pathrule(&["revert", "pool-size"]).assert_success();
    assert!(sandbox.read_file(".pathrule/memories/pool-size.md").contains("five connections"));
}
