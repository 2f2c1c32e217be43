//! The schemas and results of the MCP tools, on the local and the remote server.

use serde_json::json;

use super::{Transcript, create_workspace, parse_tool_calls};
use crate::mcp::client::Client;
use crate::sandbox::Sandbox;
use crate::team::server::{ALL_SCOPES, HTTP_CLIENT, READ_SCOPE, Team, TeamDatabase, send_request};

const LOCAL_CALLS: &str = r#"
    ping {"message":"hello"}
    get_context {"node_path":"/api/db.ts","user_intent":"Change the pool size"}
    get_context {"node_path":"/generated"}
    read_memory {"memory_id":"pool"}
    read_memory {"memory_id":"typo"}
    read_rule {"rule_id":"clean"}
    read_skill {"skill_id":"release"}
    get_tree {"limit":2}
    get_node {"node_id":"/api"}
    get_node {"node_id":"/","limit":1}
    list_memories {"node_id":"/api","limit":1}
    search {"query":"pool refunds","limit":1}
    verify {"id":"pool"}
    verify {"id":"pool","confirm":true}
    write_memory {"node_path":"/web/v2","title":"Cart","content":"In the browser.","sources":["web/app.ts"]}
    write_rule {"node_path":"/web","name":"Tabs","content":"Indent.","scope_type":"file_type","globs":["web/*.ts"]}
    write_skill {"node_path":"/web","name":"Deploy","content":"Upload.","description":"Deployment","layer":"personal"}
    update_memory {"memory_id":"cart","content_edit":{"op":"append","text":"Not on the server."}}
    update_rule {"rule_id":"tabs","patch":{"globs":[],"priority":"low"},"move_to_path":"/api"}
    update_skill {"skill_id":"personal:deploy","patch":{"name":"Ship"}}
    goto {"target":"v2"}
    delete_memory {"memory_id":"cart"}
    delete_rule {"rule_id":"tabs"}
    delete_skill {"skill_id":"personal:deploy"}
    update_memory {"memory_id":"cart","restore":true}
    log_activity {"task_summary":"Done","files_touched":{"by_area":{"web":["web/app.ts","../outside"]}}}
    update_memory {"memory_id":"cart","content":"New.","expected_version_id":"0000000000000000"}
    write_memory {"node_path":"/web/v2","title":"Cart","content":"Again."}
    read_memory {"memory_id":"missing"}
    search {}
    delete_rule {"rule_id":"no-force"}
"#;

const REMOTE_CALLS: &str = r#"
    list_workspaces {}
    write_memory {"workspace_id":"docs","node_path":"/web","title":"Cart","content":"In the browser."}
    read_memory {"memory_id":"team:cart"}
    get_context {"node_path":"/web"}
    log_activity {"task_summary":"Done"}
"#;

#[test]
fn local_tools_match_snapshot() {
    let sandbox = create_workspace();
    let (mut client, mut transcript) = (sandbox.connect_mcp(), Transcript::new(&sandbox));
    for (label, tool, arguments) in parse_tool_calls(LOCAL_CALLS) {
        transcript.record_value(label, &client.call_tool(tool, arguments));
    }
    transcript
        .record_value("ping outside a workspace", &client.call_tool("ping", json!({ "cwd": sandbox.home_directory })));
    transcript.assert_snapshot("tools_local");
}

#[test]
fn local_tool_schemas_match_snapshot() {
    let sandbox = Sandbox::new();
    let mut transcript = Transcript::new(&sandbox);
    transcript.record_value("tools/list", &json!(sandbox.connect_mcp().list_tools()));

    let mut client = Client::spawn_server(sandbox.create_mcp_command().env("PATHRULE_MCP_TOOLS", "lazy"))
        .complete_handshake(json!({}));
    transcript.record_value("lazy tools/list: last tool", &json!(client.list_tools().last()));
    transcript.record_value("enable_writes {}", &client.call_tool("enable_writes", json!({})));
    transcript.assert_snapshot("tools_local_schemas");
}

#[test]
fn remote_tools_match_snapshot() {
    let team = Team::start_with_database(TeamDatabase::new(None), &[]);
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let mut transcript = Transcript::new(&team.database.sandbox);
    for (label, tool, arguments) in parse_tool_calls(REMOTE_CALLS) {
        transcript.record_value(label, &token.call_tool(tool, arguments));
    }
    let read_token = team.owner.create_token("reader", &["docs"], &[READ_SCOPE]);
    let result = read_token.call_tool("delete_memory", json!({ "memory_id": "team:cart" }));
    transcript.record_value("delete_memory with a read-only token", &result);
    transcript.record_value(
        "tools/list",
        &send_request(token.build_rpc_request(&HTTP_CLIENT, "tools/list", json!({}))).parse_json()["result"],
    );
    transcript.assert_snapshot("tools_remote");
}
