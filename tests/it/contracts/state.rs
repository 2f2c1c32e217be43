//! The JSON that hooks and tools store in the state directory. The team's files are in `sync`.

use std::fs;

use serde_json::json;

use super::{Transcript, create_workspace, query_json};
use crate::sandbox::Sandbox;

/// Sends the hook events of a shell call. `command` is not executed: `simulate_effect` makes its changes.
fn send_shell_call(sandbox: &Sandbox, command: &str, simulate_effect: impl FnOnce()) {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": command }, "tool_use_id": command });
    sandbox.create_agent("s").send_event("pre-tool-use", call.clone());
    simulate_effect();
    sandbox.create_agent("s").send_event("post-tool-use", call);
}

#[test]
fn turn_rows_and_activity_match_snapshot() {
    let sandbox = create_workspace();
    sandbox.write_rule("ask-script", "forbid_command: make\nenforcement: confirm", "Ask first.");
    let front_matter = "path: /api\nforbid_command: rm\nsources: api/db.ts\n\
                baseline: [api/db.ts@0123456789abcdef, api/a.ts, api/b.ts@none]";
    sandbox.write_rule("removed", front_matter, "Do not delete files.");
    send_shell_call(&sandbox, "make", || sandbox.write_file("web/app.ts", "console.log('old');\neval(input);\n"));
    send_shell_call(&sandbox, "npm test", || {});
    send_shell_call(&sandbox, "./cleanup", || fs::remove_file(sandbox.get_path(".pathrule/rules/removed.md")).unwrap());
    sandbox.create_agent("s").send_event("stop", json!({ "stop_hook_active": false }));
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    let activity = json!({
        "task_summary": "Done", "node_path": "/web", "domain": "ui", "action": "fix", "scope": "file",
        "subjects": ["cart"], "files_touched": { "by_area": { "web": ["web/app.ts"] } },
    });
    sandbox.connect_mcp().call_expecting_success("log_activity", activity);

    let mut transcript = Transcript::new(&sandbox);
    let rows = query_json(&sandbox.state_directory.join("data/sessions.db"), "SELECT row FROM turn");
    transcript.record_set("sessions.db: turn.row", rows.as_array().unwrap());
    let entries =
        query_json(&sandbox.state_directory.join("data/history.db"), "SELECT entry FROM activity ORDER BY number");
    transcript.record_value("history.db: activity.entry", &entries);
    transcript.assert_snapshot("state_databases");
}
