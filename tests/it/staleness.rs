//! Stale items, `review` and `verify`, suggestions to save an item, and `stats`.

use serde_json::{Value, json};

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command, wait_until};

const POOL_SOURCE: &str = "export const POOL_SIZE = 10;\n";

/// Returns the ids of the items that `pathrule list` reports as stale.
fn list_stale_ids(sandbox: &Sandbox) -> Vec<String> {
    let items = sandbox.run_json(&["list"])["items"].as_array().unwrap().clone();
    items
        .iter()
        .filter(|item| item["stale"].as_bool().unwrap())
        .map(|item| item["id"].as_str().unwrap().into())
        .collect()
}

/// Runs `pathrule add memory` with `body` on stdin, and asserts that it succeeds.
fn add_memory(sandbox: &Sandbox, title: &str, options: &[&str], body: &str) {
    run_command(
        sandbox.create_command(PATHRULE_EXECUTABLE).args(["add", "memory", "--title", title]).args(options),
        body,
    )
    .assert_success();
}

/// Creates a workspace with the memory `pool`, whose source is `src/db.ts`.
fn create_pool_memory_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("src/db.ts", POOL_SOURCE);
    add_memory(&sandbox, "Pool", &["--path", "src", "--source", "src/db.ts"], "POOL_SIZE is ten.");
    sandbox
}

/// Checks out the `HEAD` of `origin` in a new sandbox, with CRLF line endings. `options` are passed to `git fetch`.
fn clone_sandbox(origin: &Sandbox, options: &[&str]) -> Sandbox {
    let clone = Sandbox::without_workspace();
    let url = origin.repository.to_str().unwrap();
    clone.run_git(&[&["fetch", "-q"], options, &[url, "HEAD"]].concat());
    clone.run_git(&["-c", "core.autocrlf=true", "checkout", "-q", "FETCH_HEAD"]);
    clone
}

#[test]
fn changed_source_makes_item_stale_until_confirmed_or_edited() {
    let sandbox = create_pool_memory_sandbox();
    assert!(!sandbox.create_agent("a").send_read_call("src/db.ts").get_context().contains("out of date"));
    sandbox.write_file("src/db.ts", POOL_SOURCE.replace("10", "20"));
    assert_eq!(sandbox.run_json(&["show", "pool"])["stale"], true);
    let context = sandbox.create_agent("b").send_read_call("src/db.ts").get_context();
    assert!(
        context.contains("POOL_SIZE is ten") && context.contains("out of date: src/db.ts has changed"),
        "{context}"
    );
    assert_eq!(list_stale_ids(&sandbox), ["pool"]);
    assert!(sandbox.run_pathrule(&["review"]).assert_success().stdout.contains("1: export const POOL_SIZE = 20;"));

    sandbox.run_pathrule(&["edit", "pool", "--path", "/"]).assert_success();
    assert_eq!(list_stale_ids(&sandbox), ["pool"], "changing the path must not update the baseline");
    sandbox.run_pathrule(&["review", "--confirm", "pool"]).assert_success();
    assert!(list_stale_ids(&sandbox).is_empty());
    sandbox.write_file("src/db.ts", POOL_SOURCE.replace("10", "30"));
    assert_eq!(list_stale_ids(&sandbox), ["pool"]);
    sandbox.run_pathrule(&["edit", "pool", "--append", "Now thirty."]).assert_success();
    assert!(list_stale_ids(&sandbox).is_empty());
}

#[test]
fn baseline_is_valid_in_shallow_clone_with_crlf_line_endings() {
    let origin = create_pool_memory_sandbox();
    origin.commit_all();
    let clone = clone_sandbox(&origin, &["--depth=1"]);
    assert!(clone.read_file("src/db.ts").contains('\r') && list_stale_ids(&clone).is_empty());
    origin.write_file("src/db.ts", "export const POOL_SIZE = 20;\n");
    origin.commit_all();
    assert_eq!(list_stale_ids(&clone_sandbox(&origin, &["--depth=1"])), ["pool"]);
}

#[test]
fn added_memory_is_one_file_and_becomes_stale_when_referenced_file_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.write_file("src/db.ts", POOL_SOURCE);
    sandbox.commit_all();
    add_memory(&sandbox, "Pool", &[], "The pool is in `src/db.ts`, not in src/example.ts.");
    assert_eq!(sandbox.run_git(&["status", "--short", "-uall"]), "?? .pathrule/memories/pool.md\n");
    sandbox.write_file("src/db.ts", "Only a source is watched for changes.");
    assert!(list_stale_ids(&sandbox).is_empty());
    std::fs::remove_file(sandbox.get_path("src/db.ts")).unwrap();
    assert_eq!(list_stale_ids(&sandbox), ["pool"]);
    sandbox.run_pathrule(&["review", "--confirm", "pool"]).assert_success();
    assert!(list_stale_ids(&sandbox).is_empty());
}

#[test]
fn quoted_directories_and_unusual_names_are_tracked_but_wildcard_source_is_rejected() {
    let sandbox = Sandbox::new();
    let references = [("directory", "src/api/"), ("japanese", "src/日本.ts"), ("make", "Makefile")];
    for file in ["src/api/a.ts", "src/日本.ts", "Makefile"] {
        sandbox.write_file(file, "");
    }
    for (title, path) in references {
        add_memory(&sandbox, title, &[], &format!("See `{path}`."));
    }
    sandbox.write_memory("pattern", "sources: src/*.ts", "Text");
    assert!(list_stale_ids(&sandbox).is_empty());
    assert!(sandbox.run_pathrule(&["list"]).stdout.contains("`src/*.ts` contains a wildcard"));
    std::fs::remove_dir_all(sandbox.get_path("src")).unwrap();
    std::fs::remove_file(sandbox.get_path("Makefile")).unwrap();
    assert_eq!(list_stale_ids(&sandbox), references.map(|(id, _)| id));
}

#[test]
fn baseline_of_hand_written_item_is_inferred_from_git_history() {
    let origin = Sandbox::new();
    for file in ["src/db.ts", "src/old.ts", "src/same.ts"] {
        origin.write_file(file, POOL_SOURCE);
    }
    origin.write_memory("changed", "path: src\nsources: src/db.ts", "Ten.");
    origin.write_memory("gone", "path: src", "See old.ts.");
    origin.write_memory("fine", "sources: src/same.ts", "Never add src/utils.ts.");
    assert!(list_stale_ids(&origin).is_empty());
    origin.commit_all();
    origin.write_file("src/db.ts", "Twenty");
    origin.run_git(&["rm", "-q", "src/old.ts"]);
    origin.commit_all();
    origin.write_memory("later", "sources: src/db.ts", "We removed src/old.ts.");
    origin.commit_all();
    let clone = clone_sandbox(&origin, &[]);
    assert_eq!(list_stale_ids(&clone), ["changed", "gone"]);
    wait_until("the hook warns about both stale items", || {
        let context = clone.create_agent(&fastrand::u64(..).to_string()).send_read_call("src/db.ts").get_context();
        context.matches("out of date").count() == 2
    });
}

/// Calls the MCP `verify` tool, asserts that it succeeds, and returns its result.
fn call_verify(sandbox: &Sandbox, arguments: Value) -> Value {
    sandbox.connect_mcp().call_expecting_success("verify", arguments)
}

#[test]
fn verify_returns_relevant_excerpt_and_confirms_item() {
    let sandbox = create_pool_memory_sandbox();
    let filler = "// nothing to see\n".repeat(2000);
    sandbox.write_file("src/db.ts", format!("{filler}export const POOL_SIZE = 20;\n{filler}"));
    let result = call_verify(&sandbox, json!({ "id": "pool" }));
    assert_eq!(result["doubts"], json!(["src/db.ts has changed"]));
    let excerpt = result["excerpts"][0]["text"].as_str().unwrap();
    assert!(excerpt.contains("2001: export const POOL_SIZE = 20;") && excerpt.len() < 400, "{excerpt}");
    assert_eq!(call_verify(&sandbox, json!({ "id": "pool", "confirm": true }))["stale"], false);
    assert!(list_stale_ids(&sandbox).is_empty());
}

#[cfg(unix)]
#[test]
fn verify_does_not_read_secrets_or_files_outside_workspace() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.home_directory.join("private"), "hidden words").unwrap();
    std::os::unix::fs::symlink(sandbox.home_directory.join("private"), sandbox.get_path("link.txt")).unwrap();
    sandbox.write_file(".env", "KEY=hidden words");
    sandbox.write_file(".git/notes.txt", "hidden words");
    run_command(sandbox.create_command("mkfifo").arg("pipe.txt"), "").assert_success();
    sandbox.write_memory("restricted", "sources: link.txt, .env, .git/notes.txt, pipe.txt", "Words.");
    let result = call_verify(&sandbox, json!({ "id": "restricted" }));
    assert_eq!(result["excerpts"].as_array().unwrap().len(), 4);
    assert!(!result.to_string().contains("hidden"), "{result}");
}

#[test]
fn doctor_suggests_new_paths_after_rename() {
    let sandbox = create_pool_memory_sandbox();
    sandbox.commit_all();
    sandbox.run_git(&["mv", "src", "lib"]);
    sandbox.commit_all();
    sandbox.run_git(&["mv", "lib", "core"]);
    let report = sandbox.run_pathrule(&["doctor"]).stdout;
    assert!(report.contains("pathrule edit pool --path /core\n"), "{report}");
    assert!(report.contains("pathrule edit pool --source /core/db.ts\n"), "{report}");
    sandbox.run_pathrule(&["edit", "pool", "--path", "/core", "--source", "/core/db.ts"]).assert_success();
    assert!(list_stale_ids(&sandbox).is_empty() && !sandbox.run_pathrule(&["doctor"]).stdout.contains("renamed"));
}

#[test]
fn review_and_stats_report_duplicates_unused_items_and_deliveries() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("a", "path: web", "Dates are stored in UTC and shown in the clinic's zone.");
    sandbox.write_memory("b", "path: web", "Store dates in UTC; show them in the zone of the clinic.");
    sandbox.write_memory("c", "path: api", "Lists are paged with cursors, a hundred rows at most.");
    assert_eq!(sandbox.run_json(&["review"])["never_delivered"], json!([]));
    let delivered_char_count: usize = ["one", "two"]
        .iter()
        .map(|id| sandbox.create_agent(id).send_read_call("web/a.ts").get_context().chars().count())
        .sum();
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();

    let collect_ids =
        |list: &Value| -> Value { list.as_array().unwrap().iter().map(|item| item["id"].clone()).collect() };
    let review = sandbox.run_json(&["review"]);
    assert_eq!(
        (collect_ids(&review["near_duplicates"][0]), collect_ids(&review["never_delivered"])),
        (json!(["a", "b"]), json!(["c"]))
    );
    let stats = sandbox.run_json(&["stats"]);
    assert_eq!((&stats["sessions"], &stats["chars_sent"]), (&json!(2), &json!(delivered_char_count)));
    assert_eq!(stats["delivered"], json!([{ "id": "a", "count": 2 }, { "id": "b", "count": 2 }]));
}

#[test]
fn saving_is_suggested_at_most_twice_per_session_and_prompts_are_not_stored() {
    let sandbox = Sandbox::new();
    let agent = sandbox.create_agent("a");
    let suggests_saving = |prompt| agent.submit_prompt(prompt).get_context().contains("Offer to save");
    assert!(
        !suggests_saving("fix the build")
            && suggests_saving("From now on use zanzibar")
            && suggests_saving("今後はpnpmを使って")
    );
    agent.start_session("compact");
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    assert!(!suggests_saving("We decided to drop Node 18"));
    assert!(sandbox.create_agent("b").submit_prompt("Going forward, tabs").get_context().contains("Offer to save"));
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    for entry in walkdir::WalkDir::new(&sandbox.state_directory)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).contains("zanzibar"));
    }
    assert_eq!(sandbox.run_json(&["list"])["items"], json!([]));
}

#[test]
fn saving_is_suggested_when_command_succeeds_after_repeated_failures() {
    let sandbox = Sandbox::new();
    let agent = sandbox.create_agent("a");
    let suggests_saving = |event, command: &str| {
        let fields = json!({ "tool_name": "Bash", "tool_input": { "command": command }, "tool_response": {} });
        agent.send_event(event, fields).get_context().contains("offer to save")
    };
    for command in ["npm test", "grep x a", "make", "npm test 2>&1 | tail", "grep x a"] {
        assert!(!suggests_saving("post-tool-failure", command));
    }
    assert!(!suggests_saving("post-tool-use", "make") && !suggests_saving("post-tool-use", "grep x a"));
    assert!(suggests_saving("post-tool-use", "TZ=UTC npm test --silent"));
    assert!(!suggests_saving("post-tool-use", "npm test"));
}

#[test]
fn reference_to_ignored_file_does_not_make_item_stale_in_clone() {
    let origin = Sandbox::new();
    origin.write_file(".gitignore", "dist/\n*.local.json\n");
    for file in ["dist/app.js", "web/db.local.json", "web/app.ts"] {
        origin.write_file(file, "");
    }
    add_memory(&origin, "Build", &["--path", "web"], "app.ts becomes dist/app.js, and reads db.local.json.");
    origin.commit_all();
    let clone = clone_sandbox(&origin, &[]);
    assert!(list_stale_ids(&clone).is_empty());
    std::fs::remove_file(clone.get_path("web/app.ts")).unwrap();
    assert_eq!(list_stale_ids(&clone), ["build"]);
}

#[test]
fn natively_loaded_files_are_excluded_from_review_and_stats() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("a", "path: web", "Lists are paged.");
    sandbox.create_agent("one").send_read_call("web/a.ts");
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    let get_total_char_count = || sandbox.run_json(&["stats"])["chars_if_all_loaded"].clone();
    let before = get_total_char_count();
    for file in ["CLAUDE.md", "AGENTS.md"] {
        sandbox.write_file(file, "Dates are stored in UTC and shown in the clinic's zone.");
    }
    assert_eq!(get_total_char_count(), before);
    let review = sandbox.run_json(&["review"]);
    assert_eq!((&review["never_delivered"], &review["near_duplicates"]), (&json!([]), &json!([])));
    sandbox.run_pathrule(&["adopt", "CLAUDE.md", "--yes"]).assert_success();
    assert_eq!(sandbox.run_json(&["review"])["near_duplicates"], json!([]));
}
