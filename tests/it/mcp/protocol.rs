//! Handshakes, the tool list, roots and malformed input.

use pathrule_shared::instructions::AGENT_INSTRUCTIONS;
use pathrule_shared::{env, limits};
use serde_json::{Value, json};

use super::client::{Client, build_initialize_request, build_request, build_tool_call, parse_tool_result};
use crate::sandbox::{Sandbox, run_command};

/// Runs a server with `input` on stdin, and returns every message that it wrote before exiting.
fn run_with_input(sandbox: &Sandbox, input: impl AsRef<[u8]>) -> Vec<Value> {
    let stdout = run_command(&mut sandbox.create_mcp_command(), input).assert_success().stdout;
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Adds the metadata of the stateless protocol revision to `request`.
fn add_stateless_metadata(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
        "io.modelcontextprotocol/clientInfo": { "name": "new-client", "version": "1" },
    });
    request
}

fn spawn_lazy_server(sandbox: &Sandbox) -> Client {
    Client::spawn_server(sandbox.create_mcp_command().env(env::PATHRULE_MCP_TOOLS, "lazy"))
}

#[test]
fn server_supports_each_protocol_revision_and_returns_instructions() {
    let sandbox = Sandbox::new();
    for version in ["2025-06-18", "2025-11-25"] {
        let result = &run_with_input(&sandbox, build_initialize_request(version, json!({})).to_string())[0]["result"];
        assert_eq!(
            (&result["protocolVersion"], &result["instructions"]),
            (&json!(version), &json!(AGENT_INSTRUCTIONS))
        );
    }
    let mut client = Client::spawn_server(&mut sandbox.create_mcp_command());
    let discovery =
        client.exchange_message(&add_stateless_metadata(build_request(1, "server/discover", json!({}))))["result"]
            .take();
    assert!(discovery["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")), "{discovery}");
    assert_eq!(discovery["instructions"], AGENT_INSTRUCTIONS);
    let write = build_tool_call(2, "write_memory", json!({ "node_path": "/", "title": "A", "content": "B" }));
    assert_eq!(client.exchange_message(&add_stateless_metadata(write))["result"]["resultType"], "complete");
    assert_eq!(sandbox.run_json(&["history"])["changes"][0]["author"]["assistant"], "new-client");
}

#[test]
fn tool_list_is_within_the_size_limit_and_correctly_annotated() {
    let tools = Sandbox::new().connect_mcp().list_tools();
    assert!(json!({ "tools": tools }).to_string().len() <= 12_000);
    for tool in &tools {
        let verb = tool["name"].as_str().unwrap().split('_').nth(1).unwrap();
        let is_destructive = ["update", "delete"].contains(&verb);
        let is_write = is_destructive || ["write", "log", "verify"].contains(&verb);
        let expected = json!({ "readOnlyHint": !is_write, "destructiveHint": is_destructive, "openWorldHint": false });
        assert_eq!(tool["annotations"], expected, "{tool}");
    }
}

#[test]
fn lazy_mode_adds_write_tools_and_notifies_once() {
    let sandbox = Sandbox::new();
    let mut client = spawn_lazy_server(&sandbox).complete_handshake(json!({}));
    let has_tool = |client: &mut Client, name: &str| client.list_tools().iter().any(|tool| tool["name"] == name);
    assert!(has_tool(&mut client, "pathrule_log_activity") && !has_tool(&mut client, "pathrule_write_rule"));
    client.call_expecting_success("enable_writes", json!({}));
    client.call_expecting_success("enable_writes", json!({}));
    assert_eq!(client.list_tools().len(), sandbox.connect_mcp().list_tools().len() + 1);
    assert_eq!(client.notifications, [json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" })]);

    let mut client = spawn_lazy_server(&sandbox);
    client.send_message(&add_stateless_metadata(build_request(
        7,
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    )));
    assert_eq!(client.receive_message()["method"], "notifications/subscriptions/acknowledged");
    client.send_message(&add_stateless_metadata(build_tool_call(8, "enable_writes", json!({}))));
    let messages = [client.receive_message(), client.receive_message()];
    assert!(messages.iter().any(|message| message["method"] == "notifications/tools/list_changed"), "{messages:?}");
}

#[test]
fn piped_requests_are_all_handled_in_order() {
    let sandbox = Sandbox::new();
    let mut lines = vec![
        build_initialize_request("2025-06-18", json!({})),
        build_tool_call(1, "write_memory", json!({ "node_path": "/", "title": "Count", "content": "- 1" })),
    ];
    let append = |id| json!({ "memory_id": "count", "content_edit": { "op": "append", "text": format!("- {id}") } });
    lines.extend((2..30).map(|id| build_tool_call(id, "update_memory", append(id))));
    lines.push(build_tool_call(30, "read_memory", json!({ "memory_id": "count" })));
    let input = lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\r\n\r\n");
    let responses = run_with_input(&sandbox, format!("\u{feff}{input}"));
    assert_eq!(responses.len(), lines.len());
    assert_eq!(
        parse_tool_result(&responses[30])["content"],
        (1..30).map(|id| format!("- {id}")).collect::<Vec<_>>().join("\n")
    );
    assert_eq!(run_with_input(&sandbox, ""), [] as [Value; 0]);
}

#[test]
fn malformed_line_returns_an_error_and_the_server_continues() {
    let sandbox = Sandbox::new();
    let oversized = build_tool_call(9, "ping", json!({ "message": "@" }))
        .to_string()
        .replace('@', &"x".repeat(limits::MAX_MESSAGE_BYTES));
    let deeply_nested = format!(r#"{{"jsonrpc":"2.0","id":4,"method":"ping","params":{}}}"#, "[".repeat(50_000));
    let (unknown, no_name) =
        (build_tool_call(5, "nothing", json!({})).to_string(), build_request(6, "tools/call", json!({})).to_string());
    let cases: [(&[u8], Value, i64); 8] = [
        (b"not json", Value::Null, -32700),
        (b"\xff\xfe", Value::Null, -32700),
        (b"[]", Value::Null, -32600),
        (br#"{"jsonrpc":"2.0","id":3,"method":"tools/list","params":{"#, json!(3), -32700),
        (deeply_nested.as_bytes(), json!(4), -32700),
        (unknown.as_bytes(), json!(5), -32602),
        (no_name.as_bytes(), json!(6), -32602),
        (oversized.as_bytes(), json!(9), -32600),
    ];
    let stray_response = json!({ "jsonrpc": "2.0", "id": 1, "result": {} });
    for (line, id, code) in cases {
        let before = format!("{stray_response}\n{}\n", build_initialize_request("2025-11-25", json!({})));
        let after = format!("\n{}\n", build_tool_call(99, "ping", json!({})));
        let responses = run_with_input(&sandbox, [before.as_bytes(), line, after.as_bytes()].concat());
        let find_response = |id: &Value| responses.iter().find(|response| response["id"] == *id).unwrap();
        assert_eq!(find_response(&id)["error"]["code"], code, "{responses:?}");
        assert_eq!(parse_tool_result(find_response(&json!(99)))["pong"], true);
    }
}

#[test]
fn workspace_is_resolved_from_cwd_then_roots_then_the_working_directory() {
    let (server_sandbox, root_sandbox) = (Sandbox::new(), Sandbox::new());
    assert_eq!(
        server_sandbox.connect_mcp().call_expecting_success("ping", json!({}))["workspace"],
        json!(server_sandbox.repository)
    );

    let mut client =
        Client::spawn_server(&mut server_sandbox.create_mcp_command()).complete_handshake(json!({ "roots": {} }));
    let roots_request = client.exchange_message(&build_tool_call(1, "ping", json!({})));
    assert_eq!(roots_request["method"], "roots/list");
    let roots = [&root_sandbox.home_directory, &root_sandbox.get_path("a b")]
        .map(|directory| json!({ "uri": reqwest::Url::from_file_path(directory).unwrap().as_str() }));
    let response =
        client.exchange_message(&json!({ "jsonrpc": "2.0", "id": roots_request["id"], "result": { "roots": roots } }));
    assert_eq!(parse_tool_result(&response)["workspace"], json!(root_sandbox.repository));
    assert_eq!(
        client.call_expecting_success("ping", json!({ "cwd": server_sandbox.get_path("web") }))["workspace"],
        json!(server_sandbox.repository)
    );

    assert!(
        client
            .call_expecting_success("ping", json!({ "cwd": server_sandbox.home_directory }))
            .get("workspace")
            .is_none()
    );
    let error = client.call_expecting_error("get_tree", json!({ "cwd": server_sandbox.home_directory }), "not_found");
    assert!(error["message"].as_str().unwrap().contains("`cwd`"));
}

#[test]
fn reads_succeed_and_writes_fail_without_a_state_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("kept", "title: Kept", "Text");
    std::fs::write(&sandbox.state_directory, "not a folder").unwrap();
    let mut client = sandbox.connect_mcp();
    assert_eq!(client.call_expecting_success("search", json!({ "query": "kept" }))["matches"][0]["id"], "kept");
    let error = client.call_expecting_error("delete_memory", json!({ "memory_id": "kept" }), "failed");
    assert!(error["message"].as_str().unwrap().contains("PATHRULE_HOME"), "{error}");
    assert!(sandbox.get_path(".pathrule/memories/kept.md").exists());
}

#[test]
fn error_in_an_ancestor_directory_names_the_workspace() {
    let sandbox = Sandbox::without_workspace();
    sandbox.write_file("web/.pathrule/config.toml", "version = 1\n");
    let mut client = sandbox.connect_mcp();
    let error = client.call_expecting_error("get_context", json!({}), "not_found");
    let message = error["message"].as_str().unwrap();
    assert!(message.ends_with(&format!("`cwd`: {}", sandbox.get_path("web").display())), "{message}");
    client.call_expecting_success("get_context", json!({ "cwd": sandbox.get_path("web") }));
}
