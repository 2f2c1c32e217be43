//! `rm` and `restore`, and the retention of deleted items.

use serde_json::json;

use crate::mcp::client::get_field_values;
use crate::sandbox::Sandbox;

#[test]
fn restored_skill_includes_its_whole_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_skill("ship", "name: ship", "Steps");
    sandbox.write_skill("ship/inner", "name: inner", "Steps");
    sandbox.write_file(".pathrule/skills/ship/bin/run", [0, 159, 146, 150]);
    sandbox.write_file(".pathrule/skills/ship/.hidden", "x");
    #[cfg(unix)]
    {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(sandbox.get_path(".pathrule/skills/ship/bin/run"), mode).unwrap();
        std::os::unix::fs::symlink("bin/run", sandbox.get_path(".pathrule/skills/ship/link")).unwrap();
    }
    sandbox.commit_all();
    sandbox.run_pathrule(&["rm", "ship"]).assert_success();
    assert_eq!(sandbox.run_git(&["ls-files", "--deleted"]).lines().count(), if cfg!(unix) { 4 } else { 3 });
    sandbox.run_pathrule(&["rm", "ship/inner"]).assert_success();
    assert_eq!(get_field_values(&sandbox.run_json(&["restore"])["trash"], "id"), ["ship/inner", "ship"]);
    sandbox.run_pathrule(&["restore", "shop"]).assert_failure("did you mean `ship`?");
    sandbox.run_pathrule(&["restore", "ship"]).assert_success();
    sandbox.run_pathrule(&["revert", "ship/inner"]).assert_success();
    assert_eq!(sandbox.run_git(&["status", "--short", "-uall"]), "");
    assert_eq!(sandbox.run_json(&["restore"])["trash"], json!([]));
}

#[test]
fn trash_retains_item_and_reserves_id_for_30_days() {
    let sandbox = Sandbox::new();
    let backdate_revisions = |days: i64| {
        let database = rusqlite::Connection::open(sandbox.state_directory.join("data/history.db")).unwrap();
        database.execute("UPDATE revisions SET at = at - ?", [days * 24 * 60 * 60 * 1000]).unwrap();
    };
    sandbox.run_pathrule(&["rm", &sandbox.add_memory("Note", &[])]).assert_success();
    backdate_revisions(29);
    assert_eq!(sandbox.add_memory("Note", &[]), "note-2");
    assert_eq!(get_field_values(&sandbox.run_json(&["restore"])["trash"], "id"), ["note"]);
    backdate_revisions(2);
    sandbox.run_pathrule(&["restore", "note"]).assert_failure("over 30 days ago");
    assert_eq!(sandbox.run_json(&["restore"])["trash"], json!([]));
}

#[test]
fn branch_switch_is_not_recorded_as_deletion() {
    let sandbox = Sandbox::new();
    sandbox.add_memory("Old", &[]);
    sandbox.commit_all();
    sandbox.run_git(&["checkout", "-qb", "topic"]);
    sandbox.add_memory("New", &[]);
    sandbox.run_pathrule(&["rm", "old"]).assert_success();
    sandbox.commit_all();
    sandbox.run_git(&["checkout", "-q", "main"]);
    assert_eq!(sandbox.run_json(&["restore"])["trash"], json!([]));
    sandbox.run_pathrule(&["restore", "new"]).assert_failure("another branch");
    sandbox.run_pathrule(&["restore", "old"]).assert_failure("is not deleted");
    assert_eq!(get_field_values(&sandbox.run_json(&["history", "new"])["changes"], "action"), ["create"]);
}

#[cfg(unix)]
#[test]
fn restore_preserves_permissions_and_symlinks() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = Sandbox::new();
    let get_item_path = |name: &str| sandbox.get_path(&format!(".pathrule/{name}"));
    sandbox.write_skill("ship", "name: ship", "Steps");
    sandbox.write_file(".pathrule/skills/ship/keys/.env", "x");
    sandbox.write_memory("private", "", "Text");
    let modes = [
        ("skills/ship", 0o750),
        ("skills/ship/keys", 0o700),
        ("skills/ship/keys/.env", 0o600),
        ("memories/private.md", 0o640),
    ];
    for (name, mode) in modes {
        std::fs::set_permissions(get_item_path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    for name in ["same", "changed"] {
        sandbox.write_file(&format!("docs/{name}.md"), "Old\n");
        symlink(format!("../../docs/{name}.md"), get_item_path(&format!("memories/{name}.md"))).unwrap();
    }
    let ids = ["ship", "private", "same", "changed"];
    for id in ids {
        sandbox.run_pathrule(&["rm", id]).assert_success();
    }
    sandbox.write_file("docs/changed.md", "New\n");
    for id in ids {
        sandbox.run_pathrule(&["restore", id]).assert_success();
    }
    for (name, mode) in modes {
        assert_eq!(get_item_path(name).metadata().unwrap().permissions().mode() & 0o777, mode, "{name}");
    }
    assert!(get_item_path("memories/same.md").is_symlink());
    assert_eq!(
        [sandbox.read_file(".pathrule/memories/changed.md"), sandbox.read_file("docs/changed.md")],
        ["Old\n", "New\n"]
    );
}
