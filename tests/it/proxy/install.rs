//! `--install`, which writes the proxy's own command into a client's configuration.

use std::fs;

use serde_json::{Value, json};

use super::client::run_ping;
use super::server::Server;
use crate::sandbox::Sandbox;

#[test]
fn install_writes_a_working_entry_for_each_client() {
    let (sandbox, server) = (Sandbox::new(), Server::start_echo());
    sandbox.commit_all();
    let (url, header) = (server.get_url(), r#"X-Key: "a" ${KEY}"#);
    for client in ["claude", "claude-desktop", "cursor", "vscode", "windsurf", "cline"] {
        let report = sandbox.run_json(&["proxy", &url, "-H", header, "--install", "remote", "--client", client]);
        let file = report["files"][0].as_str().unwrap();
        assert!(file.starts_with(sandbox.home_directory.to_str().unwrap()), "{file}");
        let config: Value = fs::read_to_string(file).unwrap().parse().unwrap();
        let entry = &config[if client == "vscode" { "servers" } else { "mcpServers" }]["remote"];
        let args = entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
        let output = run_ping(sandbox.create_command(entry["command"].as_str().unwrap()).args(args).env("KEY", client));
        assert_eq!(output.parse_json()["result"], json!({}));
        server.wait_for_request(|request| request.get_header("x-key") == format!("\"a\" {client}"));
    }
    assert_eq!(sandbox.run_git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn install_replaces_only_an_entry_that_it_manages() {
    let sandbox = Sandbox::new();
    let file = sandbox.home_directory.join(".cursor/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, "{\n  // mine\n  \"mcpServers\": { \"taken\": { \"command\": \"other\" } }\n}\n").unwrap();
    let install = |url, name| sandbox.run_pathrule(&["proxy", url, "--install", name, "--client", "cursor"]);
    install("https://old.invalid/mcp", "remote").assert_success();
    install("https://new.invalid/mcp", "remote").assert_success();
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains("// mine") && text.contains("new.invalid") && !text.contains("old.invalid"), "{text}");

    for (name, status) in [("taken", 1), ("pathrule", 2), ("two words", 2)] {
        assert_eq!(install("https://new.invalid/mcp", name).status, Some(status), "{name}");
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
}
