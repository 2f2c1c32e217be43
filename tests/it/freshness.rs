//! Snapshot refresh: a hook that starts after a file was saved sees that file.

use std::fs;

use crate::sandbox::Sandbox;

/// Returns the context delivered to a new session that reads a file under `api/`.
fn get_delivered_context(sandbox: &Sandbox) -> String {
    sandbox.create_agent(&fastrand::u64(..).to_string()).send_read_call("api/a.ts").get_context()
}

#[test]
fn next_hook_sees_every_save() {
    let sandbox = Sandbox::new();
    for index in 100..200 {
        let id = ["rule", "new/directory/rule"][index % 2];
        sandbox.write_rule(id, "path: api", &format!("Version {index}"));
        assert!(get_delivered_context(&sandbox).contains(&format!("Version {index}")));
        if index % 10 == 1 {
            fs::remove_dir_all(sandbox.get_path(".pathrule/rules")).unwrap();
            assert_eq!(get_delivered_context(&sandbox), "");
        }
    }
}

#[test]
fn next_hook_sees_atomic_rename_and_branch_switch() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("api", "path: api", "First.");
    sandbox.commit_all();
    assert!(get_delivered_context(&sandbox).contains("First."));

    sandbox.run_git(&["checkout", "-q", "-b", "topic"]);
    sandbox.write_file("draft", "---\npath: api\n---\nSecond.");
    fs::rename(sandbox.get_path("draft"), sandbox.get_path(".pathrule/rules/api.md")).unwrap();
    assert!(get_delivered_context(&sandbox).contains("Second."));
    sandbox.commit_all();

    sandbox.run_git(&["checkout", "-q", "-b", "bare"]);
    sandbox.run_git(&["rm", "-qr", ".pathrule"]);
    sandbox.commit_all();
    for (branch, expected) in [("main", "First."), ("bare", ""), ("topic", "Second."), ("main", "First.")] {
        sandbox.run_git(&["checkout", "-q", branch]);
        assert_eq!(get_delivered_context(&sandbox).lines().last().unwrap_or_default(), expected, "{branch}");
    }
    // The checkout recreated the directory, so it needs a new watch.
    sandbox.write_rule("api", "path: api", "Third.");
    assert!(get_delivered_context(&sandbox).contains("Third."));
}

#[test]
fn replaced_repository_is_reloaded() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("old", "path: api", "Old clone.");
    assert!(get_delivered_context(&sandbox).contains("Old clone."));
    fs::rename(&sandbox.repository, sandbox.home_directory.join("moved")).unwrap();
    sandbox.write_file(".pathrule/config.toml", "version = 1\n");
    for text in ["New clone.", "Edited."] {
        sandbox.write_rule("new", "path: api", text);
        let context = get_delivered_context(&sandbox);
        assert!(context.contains(text) && !context.contains("Old clone."), "{context}");
    }
}

#[test]
fn changes_beyond_watcher_capacity_are_all_loaded() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("first", "path: elsewhere", "Text.");
    get_delivered_context(&sandbox);
    for index in 0..4500 {
        sandbox.write_memory(&format!("m{index}"), "path: elsewhere", "Text.");
    }
    assert_eq!(sandbox.run_json(&["list"])["items"].as_array().unwrap().len(), 4501);
}

#[cfg(unix)]
#[test]
fn symlinked_item_is_reloaded_when_target_changes() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("other", "path: web", "Other.");
    std::os::unix::fs::symlink("../../docs/api.md", sandbox.get_path(".pathrule/rules/api.md")).unwrap();
    for text in ["First.", "Later."] {
        sandbox.write_file("docs/api.md", format!("---\npath: api\n---\n{text}"));
        assert!(get_delivered_context(&sandbox).contains(text));
    }
}
