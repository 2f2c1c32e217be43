//! The team server and its clients. With `PATHRULE_TEST_POSTGRES` set, the same tests run on PostgreSQL.

mod accounts;
mod compatibility;
mod links;
pub mod load_balancer;
mod oauth;
mod operations;
mod permissions;
mod remote;
mod replicas;
pub mod server;
mod sync;

use serde_json::{Value, json};

use crate::sandbox::{self, PATHRULE_EXECUTABLE, ProcessOutput, Sandbox, wait_until};

/// Runs `pathrule add` to create a team memory at `/web` with `title` and the body `text`.
fn add_team_memory(checkout: &Sandbox, title: &str, text: &str) -> ProcessOutput {
    let args = ["add", "memory", "--layer", "team", "--path", "/web", "--title", title];
    sandbox::run_command(checkout.create_command(PATHRULE_EXECUTABLE).args(args), text)
}

/// Returns the context that the hook delivers to a new session that reads a file in `/web`.
fn get_delivered_context(checkout: &Sandbox) -> String {
    checkout.create_agent(&fastrand::u64(..).to_string()).send_read_call("web/app.ts").get_context()
}

/// Calls `tool` on a new `pathrule mcp` process whose client name is `editor`, and returns its result.
fn call_local_tool(checkout: &Sandbox, tool: &str, arguments: Value) -> Value {
    let client = json!({ "name": "editor", "version": "1" });
    let initialize_params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": format!("pathrule_{tool}"), "arguments": arguments });
    let lines = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": initialize_params }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    let output = sandbox::run_command(
        checkout.create_command(PATHRULE_EXECUTABLE).arg("mcp"),
        lines.map(|line| format!("{line}\n")).concat(),
    );
    let response: Value = serde_json::from_str(output.stdout.lines().last().unwrap()).unwrap();
    serde_json::from_str(response["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
}

/// Returns the finding that `pathrule doctor` reports about the team link.
fn get_team_finding(checkout: &Sandbox) -> Value {
    let findings = checkout.run_json(&["doctor"])["findings"].take();
    findings.as_array().unwrap().iter().find(|finding| finding["subject"] == "Team").unwrap().clone()
}
