//! What one agent's scripts and unknown tools leave in the files.

use serde_json::json;

use super::{Checkout, VIOLATION, run_in_both_sizes};

#[test]
fn blocks_stop_once_then_notifies_user() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "python3 fix.py", || {
            checkout.append_text("web/old.ts", VIOLATION);
            checkout.write_file("web/new.ts", VIOLATION);
        });
        checkout.assert_reported("a", &["web/new.ts:1", "web/old.ts:2"]);
        let retry = checkout.create_agent("a").send_event("stop", json!({ "stop_hook_active": true })).parse_json();
        assert!(retry["decision"].is_null() && retry["systemMessage"].as_str().unwrap().contains("still not met"));
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn ignores_fixed_moved_and_ignored_violations() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "make", || {
            checkout.write_file("web/old.ts", "first();\n  console.log(\"reworded\")\n");
            checkout.write_file("web/dist/a.ts", VIOLATION);
            checkout.write_file("web/fixed.ts", VIOLATION);
        });
        checkout.run_write("a", "web/fixed.ts", "log.info(1);\n");
        checkout.run_script("a", "./rename", || checkout.rename_path("web/old.ts", "web/older.ts"));
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn reports_violation_after_supervisor_restart_and_rule_rewording() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "./generate && git commit -am x", || {
            checkout.write_file("web/new.ts", VIOLATION);
            checkout.commit_all();
            checkout.run_pathrule(&["daemon", "stop"]);
        });
        checkout.append_text(".pathrule/rules/no-console.md", "More text.\n");
        checkout.run_pathrule(&["daemon", "stop"]);
        checkout.assert_reported("a", &["web/new.ts:1"]);
    });
}

#[test]
fn reports_read_only_change_until_it_is_undone() {
    run_in_both_sizes(|checkout| {
        let script = r#"python3 -c "open('gen/a.ts','w').write('x')""#;
        checkout.run_script("a", script, || {
            checkout.write_file("gen/a.ts", "x");
            checkout.write_file("gen/b.ts", "x");
        });
        checkout.assert_reported("a", &["gen/a.ts", "gen/b.ts"]);

        checkout.run_script("b", "./cleanup", || checkout.remove_file("gen/b.ts"));
        assert!(checkout.assert_reported("b", &["gen/b.ts"]).contains("removed"));

        checkout.run_script("c", script, || checkout.write_file("gen/a.ts", "y"));
        checkout.run_script("c", "./restore", || checkout.write_file("gen/a.ts", "x"));
        checkout.assert_reported("c", &[]);
    });
}

#[test]
fn generator_may_change_read_only_files() {
    run_in_both_sizes(|checkout| {
        checkout.write_rule("no-todo", "forbid_text: TODO", "");
        checkout.run_script("a", "cd gen && make -C .. generate", || checkout.write_file("gen/a.ts", "TODO\n"));
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn reports_change_in_read_only_directory_that_git_ignores() {
    run_in_both_sizes(|checkout| {
        checkout.write_rule("built", "path: /dist\nread_only: true", "");
        checkout.write_file("dist/a.js", "built\n");
        checkout.write_file("dist/b.js", "built\n");
        checkout.run_script("a", "node patch.js", || checkout.write_file("dist/a.js", "patched\n"));
        checkout.assert_reported("a", &["dist/a.js"]);
    });
}

#[test]
fn reports_violations_outside_git() {
    run_in_both_sizes(|checkout| {
        std::fs::remove_dir_all(checkout.get_path(".git")).unwrap();
        checkout.run_script("a", "make", || {});
        checkout.assert_reported("a", &[]);
        checkout.run_script("a", "make", || {
            checkout.append_text("web/old.ts", VIOLATION);
            checkout.remove_file("gen/a.ts");
        });
        checkout.assert_reported("a", &["gen/a.ts", "web/old.ts:2"]);
    });
}

#[test]
fn reports_changed_file_that_cannot_be_checked() {
    let checkout = Checkout::new(0);
    checkout.write_rule("no-eval", "path: /web\nforbid_code: eval($$$A)", "");
    let nested_code = format!("eval({}1{})", "[".repeat(3000), "]".repeat(3000));
    checkout.run_script("a", "make", || checkout.write_file("web/deep.js", &nested_code));
    assert!(checkout.assert_reported("a", &["web/deep.js:1"]).contains("too deeply nested to parse"));
}

#[test]
fn reports_weakened_rule_even_if_call_runs_git_or_removes_workspace() {
    let checkout = Checkout::new(0);
    checkout.run_script("a", "python x.py && git status", || checkout.remove_file(".pathrule/rules/no-console.md"));
    assert!(checkout.stop_agent("a").contains("removes the strict rule `no-console`"));

    checkout.run_script("b", "./tidy", || std::fs::remove_dir_all(checkout.get_path(".pathrule")).unwrap());
    assert!(checkout.stop_agent("b").contains("removes the strict rule `tested`"));
}

#[test]
fn allows_restoring_only_reported_read_only_files() {
    let checkout = Checkout::new(0);
    let is_denied =
        |command| checkout.create_agent("a").send_shell_call(command).get_reply_field("permissionDecision") == "deny";
    checkout.run_script("a", "node patch.js", || checkout.write_file("gen/b.ts", "x"));
    assert!(is_denied("rm gen/b.ts"));
    checkout.assert_reported("a", &["gen/b.ts"]);
    assert!(is_denied("rm gen/a.ts"));
    checkout.run_script("a", "rm gen/b.ts", || checkout.remove_file("gen/b.ts"));
    assert_eq!(checkout.create_agent("a").send_event("stop", json!({ "stop_hook_active": true })).stdout, "");
}

#[test]
fn script_after_generator_is_reported_until_generator_runs_alone() {
    run_in_both_sizes(|checkout| {
        let write_output = || checkout.write_file("gen/a.ts", "new\n");
        checkout.run_script("a", "make generate && python3 patch.py", write_output);
        let reason = checkout.assert_reported("a", &["gen/a.ts"]);
        assert!(reason.contains("regenerate it with `make generate`"), "{reason}");
        checkout.run_script("a", "rm gen/a.ts && make generate && python3 -m pytest", write_output);
        assert_eq!(checkout.create_agent("a").send_event("stop", json!({ "stop_hook_active": true })).stdout, "");
    });
}
