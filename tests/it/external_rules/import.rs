//! `pathrule import`, from upstream databases that these tests create with only the columns that it reads.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{EMPTY, get_item_ids};
use crate::sandbox::Sandbox;

/// Creates and populates the tables of an upstream database.
const UPSTREAM_SQL: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE workspaces (id, local_root_path);
    CREATE TABLE nodes (id, relative_path);
    CREATE TABLE memories (id, workspace_id, node_id, title, content, status);
    CREATE TABLE rules (id, workspace_id, name, content, scope_type, priority, status);
    CREATE TABLE skills (id, workspace_id, name, description, content, status);
    CREATE TABLE node_rules (node_id, rule_id);
    CREATE TABLE node_skills (node_id, skill_id, is_active);
    INSERT INTO nodes VALUES ('api', '/api'), ('web', '/web'), ('out', '/../../etc');
    INSERT INTO memories VALUES
        ('m1', 'w', 'api', 'Cents: why #1', '---\npath: /x\n---\nIntegers', 'active'),
        ('m2', 'w', 'api', 'Cents: why #1', 'Another', 'active'),
        ('m3', 'w', '', '日付', '日本時間', 'active'),
        ('m4', 'w', 'api', 'Deleted', 'Gone', 'archived'),
        ('m5', 'w', 'out', 'Stray', 'Kept', 'active');
    INSERT INTO rules VALUES
        ('r1', 'w', 'Logger', 'Use it.', 'folder', 'high', 'active'),
        ('r2', 'w', 'Small', 'One purpose.', 'project', 'medium', 'active');
    INSERT INTO node_rules VALUES ('api', 'r1'), ('web', 'r1'), ('web', 'r2');
    INSERT INTO skills VALUES ('s1', 'w', 'migrate', 'Safely', 'Steps', 'active');
    INSERT INTO node_skills VALUES ('api', 's1', 1), ('web', 's1', 0);";

/// Creates an upstream database at `file` for the workspace at `root`.
/// Until the returned connection is closed, the rows exist only in the write-ahead log.
fn create_upstream_database(file: &Path, root: &Path) -> Connection {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let database = Connection::open(file).unwrap();
    database.execute_batch(UPSTREAM_SQL).unwrap();
    database.execute("INSERT INTO workspaces VALUES ('w', ?)", [root.to_str()]).unwrap();
    database
}

#[test]
fn import_creates_active_items_at_their_paths_once() {
    let sandbox = Sandbox::new();
    let file = sandbox.home_directory.join("a #1?%/pathrule.db");
    drop(create_upstream_database(&file, Path::new("/elsewhere")));
    let run_import = || sandbox.run_json(&["import", file.to_str().unwrap()]);
    assert!(run_import()["notes"][0].as_str().unwrap().contains("leaves the workspace"));
    let listing = sandbox.run_json(&["list"]);
    let summarize_item = |item: &Value| json!([item["kind"], item["title"], item["path"], item["other_paths"]]);
    let expected = json!([
        ["rule", "Small", "/", null],
        ["memory", "Stray", "/", null],
        ["memory", "日付", "/", null],
        ["rule", "Logger", "/api", ["/web"]],
        ["memory", "Cents: why #1", "/api", null],
        ["memory", "Cents: why #1", "/api", null],
        ["skill", "migrate", "/api", null]
    ]);
    assert_eq!(listing["items"].as_array().unwrap().iter().map(summarize_item).collect::<Value>(), expected);
    assert!(sandbox.read_file(".pathrule/rules/logger.md").contains("priority: high"));
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);

    sandbox.write_file(
        ".pathrule/rules/small.md",
        sandbox.read_file(".pathrule/rules/small.md").replace("Small", "Edited"),
    );
    let second_result = run_import();
    assert_eq!((&second_result["written"], &second_result["present"]), (&json!([]), &json!(7)));
}

#[cfg(unix)]
#[test]
fn import_finds_database_of_this_repository_and_reads_it_while_open() {
    let sandbox = Sandbox::new();
    let _other_database =
        create_upstream_database(&sandbox.home_directory.join(".pathrule/a/pathrule.db"), &sandbox.home_directory);
    assert!(sandbox.run_pathrule(&["import"]).stderr.contains("no readable database"));
    let _workspace_database =
        create_upstream_database(&sandbox.home_directory.join(".pathrule/b/pathrule.db"), &sandbox.repository);
    assert!(sandbox.run_pathrule(&["import"]).assert_success().stdout.contains("Imported 7 items"));
}

#[test]
fn import_enforces_only_active_user_authored_checks() {
    let sandbox = Sandbox::new();
    let build_check = |pattern: &str, overrides: Value| {
        let mut check = json!({ "mode": "forbid", "status": "active", "authority": "human", "message": "No." });
        check["match"] = json!({ "pattern": pattern, "flags": "gi" });
        check.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        check
    };
    let checks = json!([
        build_check(r"console\.log", json!({})),
        build_check("guessed", json!({ "authority": "inferred" })),
        build_check("proposed", json!({ "status": "proposed" })),
        build_check("(?<!a)b", json!({})),
        build_check("any", json!({ "path": { "scope_path": "/web/src", "file_extensions": [".ts", "tsx"] } })),
        build_check("", json!({ "match": null, "path": { "scope_path": "/api/gen" } })),
    ]);
    let database = create_upstream_database(&sandbox.get_path("s.db"), &sandbox.repository);
    database.execute("ALTER TABLE rules ADD constraints", []).unwrap();
    database.execute("UPDATE rules SET constraints = ? WHERE id = 'r1'", [checks.to_string()]).unwrap();
    let stdout = sandbox.run_pathrule(&["import", "s.db"]).assert_success().stdout;
    assert!(stdout.contains("a check is left out: `(?i)(?<!a)b`"), "{stdout}");
    for (id, front_matter) in [
        ("logger", "forbid_text: '(?i)console\\.log'\n"),
        ("logger-check-1", "path: /web/src\nglobs: ['*.ts', '*.tsx']\npriority: high\nforbid_text: '(?i)any'\n"),
        ("logger-check-2", "path: /api/gen\npriority: high\nread_only: true\n"),
    ] {
        let text = sandbox.read_file(&format!(".pathrule/rules/{id}.md"));
        assert!(text.contains(front_matter) && text.ends_with("No.\n"), "{text}");
    }
}

#[test]
fn unrelated_or_corrupt_database_fails_and_imports_nothing() {
    let sandbox = Sandbox::new();
    let create_altered_database = |name: &str, sql: &str| {
        create_upstream_database(&sandbox.get_path(name), &sandbox.repository).execute_batch(sql).unwrap();
        fs::read(sandbox.get_path(name)).unwrap()
    };
    let valid_bytes = create_altered_database("whole.db", "");
    let corrupt_bytes = [&valid_bytes[..valid_bytes.len() - 4096], &[0xff; 4096]].concat();
    for (bytes, expected_error) in [
        (b"Just some text, long enough to fill a header.".repeat(9), "not an upstream store"),
        (Vec::new(), "not an upstream store"),
        (create_altered_database("other.db", "DROP TABLE nodes"), "no `nodes` table"),
        (create_altered_database("column.db", "ALTER TABLE skills DROP content"), "`skills` table is corrupt"),
        (create_altered_database("null.db", "UPDATE skills SET content = NULL"), "`skills` table is corrupt"),
        (create_altered_database("json.db", "ALTER TABLE rules ADD constraints DEFAULT '[{'"), "are corrupt"),
        (valid_bytes[..valid_bytes.len() / 2].to_vec(), "corrupt"),
        (corrupt_bytes, "corrupt"),
    ] {
        sandbox.write_file("bad.db", bytes);
        let output = sandbox.run_pathrule(&["import", "bad.db"]);
        assert!(output.status == Some(1) && output.stderr.contains(expected_error), "{expected_error}: {output:?}");
    }
    assert_eq!(sandbox.run_pathrule(&["import", "missing.db"]).status, Some(1));
    assert!(!sandbox.get_path("missing.db").exists());
    assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), EMPTY);
}
