//! The `--json` output of the local commands. The team commands are in `sync`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::{Transcript, create_workspace};
use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox};

#[test]
fn query_commands_match_snapshot() {
    let sandbox = create_workspace();
    let mut transcript = Transcript::new(&sandbox);
    transcript.record_commands(
        "list
         list --path generated
         show clean
         show pool
         show typo
         show missing
         search pool connections
         tree --depth 1
         context --path api/db.ts
         context '::release What is POOL_SIZE, in connections?'
         why --path web/app.ts
         why --path api
         why --command 'cat api/db.ts && git push --force'
         check",
    );
    sandbox.commit_all();
    sandbox.write_file("web/new.ts", "eval(input);\n");
    sandbox.write_file("generated/schema.ts", "export const edited = 1;\n");
    sandbox.write_rule("no-force", "forbid_command: git push --force\nenforcement: advisory", "Never rewrite history.");
    transcript.record_commands("check --since HEAD");
    transcript.assert_snapshot("commands_query");
}

#[test]
fn write_commands_match_snapshot() {
    let sandbox = create_workspace();
    let mut transcript = Transcript::new(&sandbox);
    transcript.record_commands(
        "add memory --title Retries --path api --sources api/db.ts
         add rule --title Tabs --path web --globs 'web/*.ts' --layer personal
         add skill --title Deploy --description Deployment --layer global
         edit retries --append Twice.
         revert retries
         rm retries
         restore
         restore retries
         history",
    );
    let mut client = sandbox.connect_mcp();
    for title in ["Cache keys", "Cache key"] {
        let content = "Cache keys contain the locale, the tenant and the schema version.";
        client
            .call_expecting_success("write_memory", json!({ "node_path": "/web", "title": title, "content": content }));
    }
    client.call_expecting_error("delete_rule", json!({ "rule_id": "no-force" }), "needs_review");
    client.call_expecting_success("log_activity", json!({ "task_summary": "Added a cache" }));
    sandbox.create_agent("s").send_read_call("web/app.ts");
    sandbox.create_agent("s").send_write_call("web/app.ts", "export default eval(input);");
    // The supervisor records an event after it replies, and finishes recording before it exits.
    transcript.record_commands(
        "daemon status
         daemon stop
         daemon status
         daemon stop
         log
         stats
         review
         review --keep cache-keys --revert cache-key --confirm pool",
    );
    transcript.assert_snapshot("commands_write");
}

#[test]
fn external_rule_commands_match_snapshot() {
    let sandbox = Sandbox::without_workspace();
    for (file, text) in [
        ("AGENTS.md", "# Style\nUse tabs.\n\n# API\nValidate input in `api/`.\n"),
        ("api/CLAUDE.md", "Return typed errors.\n"),
        ("GEMINI.md", "Write short commits.\n"),
        (".clinerules/names.md", "Use full names.\n"),
        (".github/instructions/ts.instructions.md", "---\napplyTo: '**/*.ts'\n---\nAvoid any.\n"),
        (".cursor/rules/billing.mdc", "---\ndescription: Billing\n---\nAmounts are in cents.\n"),
        (".cursor/rules/invalid.mdc", "---\nglobs: '[a'\n---\nInvalid glob.\n"),
        (".windsurf/rules/audit.md", "---\ntrigger: manual\n---\nAudit dependencies.\n"),
        (".agents/skills/migrate/SKILL.md", "---\nname: migrate\ndescription: Migrations\n---\nRun it.\n"),
        (".agents/skills/migrate/run.sh", "true\n"),
        (".agents/skills/migrate/debug.log", "Ignored.\n"),
        (".gitignore", "*.log\n"),
    ] {
        sandbox.write_file(file, text);
    }
    let upstream_schema = "
        CREATE TABLE workspaces (id, local_root_path);
        CREATE TABLE nodes (id, relative_path);
        CREATE TABLE memories (id, workspace_id, node_id, title, content, status);
        CREATE TABLE rules (id, workspace_id, name, content, scope_type, priority, status);
        CREATE TABLE skills (id, workspace_id, name, description, content, status);
        CREATE TABLE node_rules (node_id, rule_id);
        CREATE TABLE node_skills (node_id, skill_id, is_active);
        INSERT INTO workspaces VALUES ('w', '/srv/shop');
        INSERT INTO nodes VALUES ('n', '/../outside');
        INSERT INTO memories VALUES ('m', 'w', 'n', 'Imported', 'Text.', 'active');";
    rusqlite::Connection::open(sandbox.get_path("upstream.db")).unwrap().execute_batch(upstream_schema).unwrap();

    let mut transcript = Transcript::new(&sandbox);
    transcript.record_commands(
        "init
         show api/CLAUDE.md
         context --path api/a.ts --client claude
         adopt AGENTS.md --yes
         adopt .agents/skills/migrate/SKILL.md --dry-run
         import upstream.db
         import upstream.db",
    );
    sandbox.write_file("AGENTS.md", sandbox.read_file("AGENTS.md").replace("tabs", "spaces"));
    transcript.record_commands("adopt AGENTS.md --dry-run\nshow api");
    transcript.assert_snapshot("commands_external");
}

#[test]
fn setup_commands_match_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".mcp.json", "{}");
    sandbox.write_file(".cursor/hooks.json", "{ invalid");
    let mut transcript = Transcript::new(&sandbox);
    transcript.record_commands("install-hooks --client claude,cursor");
    let backups = sandbox.state_directory.join("install-receipts").read_dir().unwrap().map(|entry| {
        let entry = entry.unwrap();
        json!({ "name_length": entry.file_name().len(), "content": std::fs::read_to_string(entry.path()).unwrap() })
    });
    transcript.record_set("install-receipts/", &Vec::from_iter(backups));

    // The number of findings depends on the clients that are installed on this machine.
    sandbox.write_rule("invalid", "path: [", "Text.");
    let mut report = sandbox.run_json(&["doctor"]);
    transcript.record_set("pathrule doctor: findings", report["findings"].take().as_array().unwrap());
    transcript.record_value("pathrule doctor: other fields", &report);

    sandbox.write_file(".mcp.json", "{}");
    transcript.record_commands(
        "install-hooks --client claude --dry-run
         uninstall-hooks --client claude
         proxy https://example.com/mcp --install remote --client cursor
         proxy https://example.com/mcp --sign-out",
    );
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    command.args(["ui", "--no-open", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut console = command.spawn().unwrap();
    let first_line = BufReader::new(console.stdout.take().unwrap()).lines().next();
    console.kill().unwrap();
    console.wait().unwrap();
    transcript.record_value("pathrule ui", &serde_json::from_str(&first_line.unwrap().unwrap()).unwrap());
    transcript.assert_snapshot("commands_setup");
}

#[test]
fn model_commands_match_snapshot() {
    let sandbox = Sandbox::new();
    // Stub files with a valid checksum. `model install` and `model index` would load them, so they are omitted.
    for (file, text) in [("model.onnx", "weights"), ("tokenizer.json", "{}"), ("checksum", "a41b6cfffc90ab9f")] {
        sandbox.write_file(sandbox.state_directory.join("model").join(file).to_str().unwrap(), text);
    }
    let mut transcript = Transcript::new(&sandbox);
    transcript.record_commands("model status\nmodel remove\nmodel status");
    transcript.assert_snapshot("commands_model");
}

/// Message lengths determine how many items fit in the budget, so this records only entries that never fit.
#[test]
fn budget_overflow_matches_snapshot() {
    let sandbox = Sandbox::new();
    for index in 100..400 {
        sandbox.write_rule(&format!("rule-{index}"), "path: /web\nglobs: '*.ts'", &"Long text. ".repeat(2000));
    }
    let mut transcript = Transcript::new(&sandbox);
    for (arguments, key) in [(["context", "--path", "web/a.ts"], "left_out"), (["why", "--path", "web/a.ts"], "items")]
    {
        let output = sandbox.run_json(&arguments);
        transcript
            .record_value(&format!("{}: last of {key}", arguments[0]), &json!(output[key].as_array().unwrap().last()));
    }
    let result = sandbox.connect_mcp().call_expecting_success("get_context", json!({ "node_path": "/web/a.ts" }));
    let overflow = json!({ "not_listed": result["not_listed"], "read_next": [result["read_next"][0]] });
    transcript.record_value("get_context", &overflow);
    transcript.assert_snapshot("budget_overflow");
}
