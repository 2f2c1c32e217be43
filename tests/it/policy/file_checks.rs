//! The wiring of the file checks to the hook and the CLI. `pathrule-policy` tests their logic.

use serde_json::json;

use super::list_check_findings;
use crate::sandbox::{Sandbox, get_project_path};

#[test]
fn example_migration_rule_protects_only_merged_files() {
    let sandbox = Sandbox::new();
    let rule_file = ".pathrule/rules/migrations-only-add.md";
    sandbox.write_file(rule_file, std::fs::read(get_project_path("examples/shop").join(rule_file)).unwrap());
    sandbox.write_file("db/migrations/0001_refunds.sql", "a\n");
    sandbox.commit_all();
    sandbox.write_file("db/migrations/0002_orders.sql", "a\n");
    let agent = sandbox.create_agent("s");
    // A rule without a check would allow the retry.
    for _ in 0..2 {
        agent.send_write_call("db/migrations/0001_refunds.sql", "b\n").assert_decision("migrations-only-add");
    }
    agent.send_write_call("db/migrations/0002_orders.sql", "b\n").assert_decision("pass");
    sandbox.write_file("db/migrations/0001_refunds.sql", "b\n");
    let expected = ["db/migrations/0001_refunds.sql:1 migrations-only-add error"];
    assert_eq!(list_check_findings(&sandbox, &["--since", "HEAD"]), expected);
}

#[test]
fn forbid_read_applies_to_file_tools_searches_and_why() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("secrets", "globs: .env\nforbid_read: true", "Read .env.example instead.");
    sandbox.write_file(".env", "KEY=1\n");
    let agent = sandbox.create_agent("s");
    for (tool, input, expected) in [
        ("Read", json!({ "file_path": ".env" }), "secrets"),
        ("Grep", json!({ "pattern": "KEY=", "output_mode": "content" }), "secrets"),
        ("Grep", json!({ "pattern": "KEY=", "output_mode": "content", "glob": "*.ts" }), "pass"),
        ("Grep", json!({ "pattern": "KEY=", "path": ".env" }), "pass"),
        ("mcp__filesystem__read_text_file", json!({ "path": ".env" }), "secrets"),
        ("mcp__filesystem__get_file_info", json!({ "path": ".env" }), "pass"),
        ("Bash", json!({ "command": "cat .env" }), "secrets"),
        ("PowerShell", json!({ "command": "Get-Content -Path .env" }), "secrets"),
    ] {
        assert_eq!(agent.send_tool_call(tool, input.clone()).describe_mismatch(expected), None, "{tool} {input}");
    }
    let explanation = sandbox.run_pathrule(&["why", "--command", "grep -r KEY= ."]).stdout;
    assert!(explanation.contains(".env: must not be read"), "{explanation}");
}

#[test]
fn missing_required_change_blocks_stop_event() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("migrate", "path: schema.sql\nrequire_change: migrations/**", "Add a migration.");
    sandbox.write_file("schema.sql", "a\n");
    sandbox.commit_all();
    let agent = sandbox.create_agent("s");
    agent.send_shell_call("make schema").assert_decision("pass");
    sandbox.write_file("schema.sql", "b\n");
    agent.send_event("post-tool-use", json!({ "tool_name": "Bash", "tool_input": { "command": "make schema" } }));
    let reply = agent.send_event("stop", json!({})).stdout;
    assert!(reply.contains("no file matching `migrations/**` was"), "{reply}");
}
