//! A running proxy, driven over stdin and stdout as an MCP client drives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use super::server::TIMEOUT;
use crate::sandbox::{PATHRULE_EXECUTABLE, ProcessOutput, Sandbox, run_command};

/// Creates a command that runs `pathrule proxy URL` in `sandbox`.
pub fn create_proxy_command(sandbox: &Sandbox, url: &str) -> Command {
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    // The program does not exist, so no real browser opens.
    command.args(["proxy", url]).env("BROWSER", sandbox.home_directory.join("no-browser"));
    command
}

/// Builds a JSON-RPC request.
pub fn build_request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// Builds a JSON-RPC notification.
pub fn build_notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

/// Runs the proxy `command` to completion with one `ping` request on stdin.
pub fn run_ping(command: &mut Command) -> ProcessOutput {
    run_command(command, build_request(1, "ping", json!({})).to_string())
}

/// Asserts that `response` is a JSON-RPC error whose message contains `expected_message`.
#[track_caller]
pub fn assert_error(response: &Value, expected_message: &str) {
    assert!(response["error"]["message"].as_str().is_some_and(|text| text.contains(expected_message)), "{response}");
}

/// A proxy child process, which is killed on drop.
pub struct Client {
    /// The proxy process.
    pub process: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

/// Reads lines from `pipe` on a thread. The channel is unbuffered, so a test that stops receiving applies backpressure.
fn spawn_line_reader(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(0);
    thread::spawn(move || {
        for line in BufReader::new(pipe).lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

impl Client {
    /// Spawns the proxy `command` with piped stdin, stdout and stderr.
    pub fn spawn_proxy(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            stdout: spawn_line_reader(process.stdout.take().unwrap()),
            stderr: spawn_line_reader(process.stderr.take().unwrap()),
            process,
        }
    }

    /// Writes `message` to the proxy as one line.
    pub fn send_message(&mut self, message: Value) {
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Returns the next message on stdout. Panics after `TIMEOUT`.
    #[track_caller]
    pub fn receive_message(&self) -> Value {
        serde_json::from_str(&self.stdout.recv_timeout(TIMEOUT).unwrap()).unwrap()
    }

    /// Returns the next line on stderr. Panics after `TIMEOUT`.
    #[track_caller]
    pub fn receive_stderr_line(&self) -> String {
        self.stderr.recv_timeout(TIMEOUT).unwrap()
    }

    /// Sends a request whose id equals `method`, and returns the next message.
    #[track_caller]
    pub fn call_method(&mut self, method: &str, params: Value) -> Value {
        self.send_message(build_request(method, method, params));
        self.receive_message()
    }

    /// Sends `initialize`, waits for its response, and sends `notifications/initialized`.
    pub fn complete_handshake(&mut self) {
        self.call_method("initialize", json!({ "protocolVersion": "2025-11-25" }));
        self.send_message(build_notification("notifications/initialized", json!({})));
    }

    /// Closes stdin, asserts that the proxy exits with code 0, and returns the unread messages.
    #[track_caller]
    pub fn close_and_drain(mut self) -> Vec<Value> {
        drop(self.process.stdin.take());
        let remaining = std::iter::from_fn(|| self.stdout.recv_timeout(TIMEOUT).ok());
        let remaining = remaining.map(|line| serde_json::from_str(&line).unwrap()).collect();
        assert!(self.process.wait().unwrap().success());
        remaining
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
