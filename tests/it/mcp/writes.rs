//! The write tools, and the review of their changes.

use serde_json::{Value, json};

use super::client::get_field_values;
use crate::sandbox::Sandbox;

fn build_memory_arguments(path: &str, title: &str) -> Value {
    json!({ "node_path": path, "title": title, "content": "Text" })
}

#[test]
fn write_creates_one_file_that_the_next_hook_delivers() {
    let sandbox = Sandbox::new();
    sandbox.commit_all();
    let agent = sandbox.create_agent("s");
    agent.start_session("startup");
    let mut client = sandbox.connect_mcp();
    let mut arguments = build_memory_arguments("db/new", "Locks: take care");
    arguments["sources"] = json!([]);
    let written = client.call_expecting_success("write_memory", arguments);
    assert_eq!(sandbox.run_git(&["status", "--short", "-uall"]), "?? .pathrule/memories/locks-take-care.md\n");
    assert_eq!(
        sandbox.read_file(written["file"].as_str().unwrap()),
        "---\ntitle: 'Locks: take care'\npath: /db/new\n---\nText\n"
    );
    assert!(agent.send_read_call("db/new/a.sql").get_context().contains("Text"));

    let mut update = json!({ "memory_id": written["id"], "content": "Newer" });
    client.call_expecting_error("update_memory", update.clone(), "invalid_args");
    update["expected_version_id"] = written["version_id"].clone();
    let updated = client.call_expecting_success("update_memory", update.clone());
    assert!(agent.send_read_call("db/new/a.sql").get_context().contains("Newer"));
    assert_eq!(
        client.call_expecting_error("update_memory", update, "conflict")["current_version_id"],
        updated["version_id"]
    );
    client.call_expecting_error(
        "delete_memory",
        json!({ "memory_id": written["id"], "expected_version_id": "old" }),
        "conflict",
    );
}

#[test]
fn ids_are_unique_and_duplicate_titles_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("API-Keys", "title: Hand made\npath: /web", "Text");
    sandbox.write_memory("by-hand", "title: Straße", "Text");
    let mut client = sandbox.connect_mcp();
    assert_eq!(
        client.call_expecting_success("write_memory", build_memory_arguments("/", "API keys"))["id"],
        "api-keys-2"
    );
    assert_eq!(
        client.call_expecting_success("write_memory", build_memory_arguments("/web", "API keys"))["id"],
        "api-keys-3"
    );
    assert_eq!(
        client.call_expecting_success("write_memory", build_memory_arguments("/", "請求書の締め日"))["id"],
        "請求書の締め日"
    );
    let mut duplicate = build_memory_arguments("/", "STRASSE");
    assert_eq!(client.call_expecting_error("write_memory", duplicate.clone(), "duplicate")["existing_id"], "by-hand");
    duplicate["allow_duplicate"] = true.into();
    assert_eq!(client.call_expecting_success("write_memory", duplicate)["id"], "strasse");
    assert_eq!(
        client.call_expecting_success("write_memory", build_memory_arguments("/web", "Straße"))["id"],
        "straße-2"
    );
}

#[test]
fn update_preserves_unspecified_fields_comments_and_line_endings() {
    let sandbox = Sandbox::new();
    let text =
        "---\r\n# Ask Web first\r\ntitle: Logs\r\nowner: web\r\nglobs: *.js # old\r\n---\r\n# Why\r\n\r\nBecause\r\n";
    sandbox.write_file(".pathrule/rules/web/logs.md", text);
    let mut client = sandbox.connect_mcp();
    let arguments = json!({
        "rule_id": "web/logs",
        "patch": json!({ "globs": ["*.ts"], "priority": "HIGH", "name": null }).to_string(),
        "move_to_path": "web",
        "content_edit": { "op": "replace_section", "heading": "Why", "body": "One\nTwo" },
    });
    client.call_expecting_success("update_rule", arguments);
    let expected =
        text.replace("*.js # old", "'*.ts' # old\r\npath: /web\r\npriority: high").replace("Because", "One\r\nTwo");
    assert_eq!(sandbox.read_file(".pathrule/rules/web/logs.md"), expected);
    client.call_expecting_error("delete_memory", json!({ "memory_id": "web/logs" }), "invalid_args");

    client.call_expecting_success("delete_rule", json!({ "rule_id": "web/logs" }));
    client.call_expecting_error("read_rule", json!({ "rule_id": "web/logs" }), "not_found");
    client.call_expecting_error("update_memory", json!({ "memory_id": "web/logs", "restore": true }), "invalid_args");
    client.call_expecting_success("update_rule", json!({ "rule_id": "web/logs", "restore": true }));
    assert_eq!(sandbox.read_file(".pathrule/rules/web/logs.md"), expected);
}

#[test]
fn invalid_arguments_return_the_reason_and_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.commit_all();
    let mut client = sandbox.connect_mcp();
    let token = format!("ghp_{}", "Q7mZ2xK9pL4v".repeat(3));
    for (key, value, expected_message) in [
        ("node_path", json!("../elsewhere"), "leaves the workspace"),
        ("node_path", json!("/web/../../elsewhere"), "leaves the workspace"),
        ("node_path", json!(sandbox.home_directory), "leaves the workspace"),
        ("node_path", json!("src/*.ts"), "globs"),
        ("node_path", json!("a\nread_only: true"), "line end"),
        ("node_path", json!(null), "required"),
        ("name", json!("../../escape"), "leaves the workspace"),
        ("name", json!(" "), "required"),
        ("name", json!("long ".repeat(100)), "limit"),
        ("content", json!("x".repeat(1 << 20)), "1 MiB"),
        ("content", json!(format!("Use {token}")), "GitHub token"),
        ("content", json!(["a"]), "must be a string"),
        ("forbid_text", json!("console.log("), "regex"),
        ("globs", json!(["*.{ts"]), "not a valid glob"),
        ("priority", json!("urgent"), "high, medium, low"),
        ("scope_type", json!("file_type"), "globs"),
        ("layer", json!("team"), "not linked"),
    ] {
        let mut arguments = json!({ "node_path": "/", "name": "Name", "content": "Text" });
        arguments[key] = value;
        let message = client.call_expecting_error("write_rule", arguments, "invalid_args")["message"].to_string();
        assert!(message.contains(expected_message) && !message.contains(&token), "{key}: {message}");
    }
    assert_eq!(sandbox.run_git(&["status", "--short", "-uall"]), "");
    assert_eq!(sandbox.run_json(&["history"])["changes"], json!([]));
}

#[test]
fn weakening_a_rule_requires_user_review() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    client.call_expecting_success(
        "write_rule",
        json!({ "node_path": "/", "name": "Logs", "content": "Why", "forbid_text": "a" }),
    );
    client.call_expecting_success("update_rule", json!({ "rule_id": "logs", "patch": { "forbid_text": ["a", "b"] } }));
    let original_text = sandbox.read_file(".pathrule/rules/logs.md");
    client.call_expecting_error(
        "update_rule",
        json!({ "rule_id": "logs", "patch": { "enforcement": "advisory" } }),
        "needs_review",
    );
    client.call_expecting_error("update_rule", json!({ "rule_id": "logs", "move_to_path": "/web" }), "needs_review");
    client.call_expecting_error("delete_rule", json!({ "rule_id": "logs" }), "needs_review");

    let review = sandbox.run_json(&["review", "--keep-all"]);
    assert_eq!(get_field_values(&review["changes"], "status"), ["proposed"; 3]);
    assert_eq!(sandbox.read_file(".pathrule/rules/logs.md"), original_text);
    assert_eq!(sandbox.run_pathrule(&["review", "--keep", "logs"]).status, Some(1));
    let [delete, moved, downgrade] = [0, 1, 2].map(|index| review["changes"][index]["number"].to_string());
    sandbox.run_pathrule(&["review", "--revert", &delete, "--keep", &downgrade]).assert_success();
    assert_eq!(client.call_expecting_success("read_rule", json!({ "rule_id": "logs" }))["enforcement"], "advisory");
    assert!(sandbox.run_pathrule(&["review", "--keep", &moved]).stderr.contains("has changed"));
}

#[test]
fn review_accepts_or_reverts_assistant_changes() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    for title in ["Good", "Bad"] {
        client.call_expecting_success("write_memory", build_memory_arguments("/", title));
    }
    client.call_expecting_success(
        "update_memory",
        json!({ "memory_id": "bad", "content_edit": { "op": "append", "text": "\u{1b}[2KWorse" } }),
    );
    sandbox.run_pathrule(&["edit", "good", "--append", "Mine"]).assert_success();
    let review_output = sandbox.run_pathrule(&["review"]).assert_success().stdout;
    assert!(
        review_output.contains("by assistant (test-client)")
            && review_output.contains("+\u{fffd}[2KWorse")
            && !review_output.contains("Mine"),
        "{review_output}"
    );
    assert_eq!(
        sandbox.run_json(&["review", "--revert", "bad", "--keep", "good"]),
        json!({ "kept": 1, "reverted": 2, "changes": [], "confirmed": 0 })
    );
    assert_eq!(get_field_values(&sandbox.run_json(&["list"])["items"], "id"), ["good"]);
}

#[test]
fn activity_is_filtered_by_path_and_time() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    let files = json!({ "total": 1, "by_area": { "api": [sandbox.get_path("api/a.ts")] } });
    client.call_expecting_success(
        "log_activity",
        json!({ "task_summary": "First", "domain": "backend", "files_touched": files }),
    );
    client.call_expecting_success("log_activity", json!({ "task_summary": "Second", "node_path": "web" }));
    for (options, expected) in [
        (&[][..], &["Second", "First"][..]),
        (&["--path", "api"], &["First"]),
        (&["--since", "2h", "-n", "1"], &["Second"]),
        (&["--since", "2020-01-31", "--until", "yesterday"], &[]),
        (&["--since", "2020-01-31T10:00:00Z", "--until", "3 days ago"], &[]),
        (&["--denials"], &[]),
    ] {
        assert_eq!(
            get_field_values(&sandbox.run_json(&[&["log"], options].concat())["activity"], "summary"),
            expected,
            "{options:?}"
        );
    }
    assert_eq!(sandbox.run_pathrule(&["log", "--since", "soon"]).status, Some(2));
}

#[test]
fn update_rejects_a_different_layer() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    for item_layer in ["repo", "personal", "global"] {
        let written = client.call_expecting_success(
            "write_memory",
            json!({ "node_path": "/", "title": item_layer, "content": "A", "layer": item_layer }),
        );
        for layer in ["repo", "personal", "global", "team"] {
            let edit = json!({ "op": "append", "text": layer });
            let result = client.call_tool(
                "update_memory",
                json!({ "memory_id": written["id"], "layer": layer, "content_edit": edit }),
            );
            assert_eq!(result["ok"], layer == item_layer, "{item_layer} as {layer}: {result}");
        }
        assert_eq!(
            client.call_expecting_success("read_memory", json!({ "memory_id": written["id"] }))["content"],
            format!("A\n\n{item_layer}")
        );
    }
}

#[test]
fn read_result_is_accepted_as_an_update_patch() {
    let sandbox = Sandbox::new();
    sandbox.write_file("web/a,b.ts", "");
    sandbox.write_rule("logs", "title: Logs\npath: [/web, /src]\nsources: ['/web/a,b.ts']", "Old");
    let mut client = sandbox.connect_mcp();
    let mut rule = client.call_expecting_success("read_rule", json!({ "rule_id": "logs" }));
    (rule["content"], rule["name"]) = ("New".into(), "Logging".into());
    client.call_expecting_success(
        "update_rule",
        json!({ "rule_id": "logs", "patch": rule, "expected_version_id": rule["version_id"] }),
    );
    let updated = client.call_expecting_success("read_rule", json!({ "rule_id": "logs" }));
    assert_eq!([&updated["content"], &updated["title"]], ["New", "Logging"]);
    assert_eq!((&updated["node_paths"], &updated["sources"]), (&json!(["/web", "/src"]), &json!(["/web/a,b.ts"])));
    client.call_expecting_success(
        "update_rule",
        json!({ "rule_id": "logs", "patch": { "sources": "web/x.ts, web/z.ts" } }),
    );
    assert_eq!(
        client.call_expecting_success("read_rule", json!({ "rule_id": "logs" }))["sources"],
        json!(["/web/x.ts", "/web/z.ts"])
    );
}

#[test]
fn glob_that_repeats_its_path_returns_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write_file("pkg/pkg/a.py", "");
    let mut client = sandbox.connect_mcp();
    let cases = [
        ("/web", "web/**/*.ts", true),
        ("/web/api", "!/web/api/gen/**", true),
        ("/web", "website/**", false),
        ("/", "web/**", false),
        ("/pkg", "pkg/**", false),
    ];
    for (number, (path, glob, expects_warning)) in cases.into_iter().enumerate() {
        let rule = json!({ "node_path": path, "name": format!("R{number}"), "content": "A", "globs": [glob] });
        assert_eq!(
            client.call_expecting_success("write_rule", rule).get("warning").is_some(),
            expects_warning,
            "{glob}"
        );
    }
    let edited = sandbox.run_pathrule(&["edit", "r2", "--globs", "web/*.ts"]).assert_success();
    assert!(edited.stderr.contains("looks for /web/web"), "{edited:?}");
}

#[test]
fn path_outside_the_workspace_is_rejected_even_if_it_does_not_exist() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    for path in [sandbox.home_directory.join("new/a.ts").to_str().unwrap(), "~/project", "~"] {
        client.call_expecting_error("write_memory", build_memory_arguments(path, "A"), "invalid_args");
        let added = sandbox.run_pathrule(&["add", "rule", "--title", "A", "--read-only", "--path", path]);
        assert!(added.stderr.contains("leaves the workspace"), "{added:?}");
    }
    for path in ["/tmp/not-there/a.ts", "/lib", "~draft"] {
        client.call_expecting_success("write_memory", build_memory_arguments(path, "A"));
    }
}

#[test]
fn activity_skips_files_outside_the_workspace_and_rejects_credentials() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    let text = format!("Used\nghp_{}", "Q7mZ2xK9pL4v".repeat(3));
    client.call_expecting_error("log_activity", json!({ "task_summary": text }), "invalid_args");
    client.call_expecting_error("log_activity", json!({ "task_summary": "A", "subjects": [text] }), "invalid_args");
    let files = json!({ "by_area": { "all": ["../b.ts", "a.ts"] } });
    let logged = client.call_expecting_success("log_activity", json!({ "task_summary": "B", "files_touched": files }));
    assert_eq!(logged["skipped_files"], json!(["../b.ts"]));
    let log = &sandbox.run_json(&["log"])["activity"];
    assert_eq!((get_field_values(log, "summary"), &log[0]["files"]), (vec!["B"], &json!(["/a.ts"])));
}

#[test]
fn rejected_edit_does_not_restore_the_item() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    client.call_expecting_success("write_memory", build_memory_arguments("/", "Note"));
    client.call_expecting_success("delete_memory", json!({ "memory_id": "note" }));
    let build_replacement = |find: &str| {
        let edit = json!({ "op": "str_replace", "find": find, "replace": "New" });
        json!({ "memory_id": "note", "restore": true, "content_edit": edit })
    };
    client.call_expecting_error("update_memory", build_replacement("Absent"), "invalid_args");
    let stale = json!({ "memory_id": "note", "restore": true, "content": "New", "expected_version_id": "old" });
    client.call_expecting_error("update_memory", stale, "conflict");
    client.call_expecting_error("read_memory", json!({ "memory_id": "note" }), "not_found");
    client.call_expecting_success("update_memory", build_replacement("Text"));
    assert_eq!(client.call_expecting_success("read_memory", json!({ "memory_id": "note" }))["content"], "New");
}

#[test]
fn review_continues_after_a_conflict_and_reports_its_counts() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    for title in ["A", "B", "C"] {
        client.call_expecting_success("write_memory", build_memory_arguments("/", title));
    }
    sandbox.write_file(".pathrule/memories/b.md", "By hand");
    let review = sandbox.run_pathrule(&["review", "--revert", "a", "--revert", "b", "--revert", "c"]);
    assert_eq!((review.status, &*review.stdout), (Some(1), "Kept 0, reverted 2; 1 left to review.\n"));
    assert!(review.stderr.contains("cannot revert 2: `b` has changed"), "{review:?}");
    assert_eq!(get_field_values(&sandbox.run_json(&["list"])["items"], "id"), ["b"]);
}
