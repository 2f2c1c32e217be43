//! A minimal MCP client that communicates with `pathrule mcp` over stdio. The benchmarks include this file too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox};

/// A connection to a `pathrule mcp` child process, which is killed on drop.
pub struct Client {
    server: Child,
    stdout_reader: BufReader<ChildStdout>,
    /// The notifications received while waiting for responses.
    pub notifications: Vec<Value>,
}

/// Builds a JSON-RPC request.
pub fn build_request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// Builds an `initialize` request with id 0 for the protocol `version` and the client `capabilities`.
pub fn build_initialize_request(version: &str, capabilities: Value) -> Value {
    let client = json!({ "name": "test-client", "version": "1" });
    build_request(
        0,
        "initialize",
        json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client }),
    )
}

/// Builds a `tools/call` request. `tool` is the name without the `pathrule_` prefix.
pub fn build_tool_call(id: u32, tool: &str, arguments: Value) -> Value {
    build_request(id, "tools/call", json!({ "name": format!("pathrule_{tool}"), "arguments": arguments }))
}

/// Parses the JSON result in a `tools/call` `response`. Asserts that it has exactly one text block, no
/// `structuredContent`, and an `isError` flag that agrees with `ok`.
#[track_caller]
pub fn parse_tool_result(response: &Value) -> Value {
    let result = &response["result"];
    assert!(result["content"].as_array().is_some_and(|blocks| blocks.len() == 1), "{response}");
    let json: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!((result["isError"] == true, result.get("structuredContent")), (json["ok"] == false, None));
    json
}

impl Sandbox {
    /// Creates a command that runs `pathrule mcp` in this sandbox.
    pub fn create_mcp_command(&self) -> Command {
        let mut command = self.create_command(PATHRULE_EXECUTABLE);
        command.arg("mcp");
        command
    }

    /// Starts `pathrule mcp`, and completes the handshake with no client capabilities.
    pub fn connect_mcp(&self) -> Client {
        Client::spawn_server(&mut self.create_mcp_command()).complete_handshake(json!({}))
    }
}

impl Client {
    /// Spawns the server `command` without sending a handshake.
    pub fn spawn_server(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout_reader: BufReader::new(server.stdout.take().unwrap()), server, notifications: Vec::new() }
    }

    /// Completes the `initialize` handshake with the client `capabilities`.
    pub fn complete_handshake(mut self, capabilities: Value) -> Self {
        self.exchange_message(&build_initialize_request("2025-11-25", capabilities));
        self.send_message(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        self
    }

    /// Writes `message` to the server as one line.
    pub fn send_message(&mut self, message: &Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Blocks until the server writes a message, and parses it.
    pub fn receive_message(&mut self) -> Value {
        let mut line = String::new();
        self.stdout_reader.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Sends `message`, and returns the next message that has an id: a response, or a request from the server.
    pub fn exchange_message(&mut self, message: &Value) -> Value {
        self.send_message(message);
        loop {
            match self.receive_message() {
                response if response.get("id").is_some() => return response,
                notification => self.notifications.push(notification),
            }
        }
    }

    /// Returns the tool definitions from `tools/list`.
    pub fn list_tools(&mut self) -> Vec<Value> {
        self.exchange_message(&build_request(1, "tools/list", json!({})))["result"]["tools"].as_array().unwrap().clone()
    }

    /// Calls `tool` with `arguments`, and returns its result, which may be an error.
    #[track_caller]
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> Value {
        parse_tool_result(&self.exchange_message(&build_tool_call(1, tool, arguments)))
    }

    /// Calls `tool` with `arguments`, asserts that it succeeds, and returns its result.
    #[track_caller]
    pub fn call_expecting_success(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call_tool(tool, arguments);
        assert_eq!(result["ok"], true, "{tool}: {result}");
        result
    }

    /// Calls `tool` with `arguments`, asserts that it fails with `code`, and returns the `error` object.
    #[track_caller]
    pub fn call_expecting_error(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let result = self.call_tool(tool, arguments);
        assert_eq!(result["error"]["code"], code, "{tool}: {result}");
        result["error"].clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

/// Returns the string field `key` of each object in the JSON array `list`.
pub fn get_field_values<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|entry| entry[key].as_str().unwrap()).collect()
}
