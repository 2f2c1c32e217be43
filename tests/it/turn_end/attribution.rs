//! Which agent, if any, a change is reported to.

use serde_json::json;

use super::{Checkout, VIOLATION, run_in_both_sizes};

#[test]
fn user_edits_between_calls_are_not_reported() {
    run_in_both_sizes(|checkout| {
        checkout.append_text("web/old.ts", VIOLATION);
        checkout.run_script("a", "make", || checkout.append_text("web/old.ts", "more();\n"));
        checkout.append_text("web/app.ts", VIOLATION);
        checkout.write_file("gen/a.ts", "edited by the user\n");
        checkout.run_script("a", "make", || {});
        checkout.write_file("src/lib.rs", "");
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn separates_user_and_script_violations_in_one_file() {
    let checkout = Checkout::new(0);
    checkout.run_script("a", "make", || {});
    checkout.append_text("web/app.ts", "console.log('user, before');\n");
    checkout.run_script("a", "make", || checkout.append_text("web/app.ts", VIOLATION));
    checkout.append_text("web/app.ts", "console.log('user, after');\n");
    checkout.assert_reported("a", &["web/app.ts:3"]);
}

#[test]
fn concurrent_test_run_is_not_blamed_for_codemod() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "npx jscodeshift web", || {
            checkout.append_text("web/app.ts", VIOLATION);
            checkout.run_script("b", "npm test", || checkout.append_text("web/old.ts", VIOLATION));
        });
        checkout.assert_reported("b", &[]);
        let reason = checkout.assert_reported("a", &["web/app.ts:2", "web/old.ts:2"]);
        assert!(reason.contains("your changes"), "{reason}");
    });
}

#[test]
fn hooked_write_during_another_agents_script_belongs_to_writer() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "npm run lint", || checkout.run_write("b", "src/lib.rs", "fn other() {}\n"));
        checkout.assert_reported("a", &[]);
        checkout.assert_reported("b", &["src/lib.rs"]);
    });
}

#[test]
fn approved_weakening_is_not_reported_to_concurrent_agent() {
    let checkout = Checkout::new(0);
    checkout.run_script("a", "make", || checkout.run_write("b", ".pathrule/rules/no-console.md", "Anything goes.\n"));
    checkout.assert_reported("a", &[]);
    checkout.assert_reported("b", &[]);
}

#[test]
fn later_hooked_write_does_not_hide_script_violation() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "make", || {
            checkout.append_text("web/app.ts", VIOLATION);
            checkout.run_write("b", "web/app.ts", &(checkout.read_file("web/app.ts") + "more();\n"));
        });
        checkout.assert_reported("b", &[]);
        checkout.assert_reported("a", &["web/app.ts:2"]);
    });
}

#[test]
fn overlapping_scripts_are_both_notified_without_attribution() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "./one", || {
            checkout.run_script("b", "./other", || checkout.append_text("web/app.ts", VIOLATION));
        });
        for session in ["a", "b"] {
            let reason = checkout.assert_reported(session, &["web/app.ts:2"]);
            assert!(reason.contains("someone else") && !reason.contains("your changes"), "{reason}");
        }
    });
}

#[test]
fn call_without_end_event_is_checked_at_stop_but_not_after_next_prompt() {
    let checkout = Checkout::new(0);
    checkout.create_agent("a").send_shell_call("make");
    checkout.append_text("web/app.ts", VIOLATION);
    checkout.assert_reported("a", &["web/app.ts:2"]);

    checkout.create_agent("b").send_shell_call("make");
    checkout.append_text("web/old.ts", VIOLATION);
    checkout.create_agent("b").send_event("prompt-submit", json!({ "prompt": "go on" }));
    checkout.assert_reported("b", &[]);
}

#[test]
fn edit_of_file_with_unobserved_user_violation_is_not_reported() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "make", || {});
        checkout.assert_reported("a", &[]);
        checkout.append_text("web/app.ts", VIOLATION);
        checkout.run_write("a", "web/app.ts", &(checkout.read_file("web/app.ts") + "more();\n"));
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn formatter_straight_after_another_agents_script_is_not_blamed() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "python3 codemod.py", || checkout.append_text("web/app.ts", VIOLATION));
        checkout.run_script("b", "npm run format", || checkout.append_text("web/app.ts", "\n"));
        checkout.assert_reported("b", &[]);
        checkout.assert_reported("a", &["web/app.ts:2"]);
    });
}

#[test]
fn background_write_is_reported_even_after_prompt_unless_call_waited() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "nohup python3 codemod.py &", || {});
        checkout.run_script("b", "python3 lint.py & wait", || {});
        checkout.append_text("web/app.ts", VIOLATION);
        checkout.create_agent("a").send_event("prompt-submit", json!({ "prompt": "go on" }));
        checkout.assert_reported("a", &["web/app.ts:2"]);
        checkout.assert_reported("b", &[]);
    });
}
