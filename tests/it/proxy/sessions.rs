//! The session lifecycle: renewal, the GET stream, resumed calls and termination.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::client::{Client, assert_error, build_notification, build_request, create_proxy_command};
use super::server::{Request, ResponseWriter, Server};
use crate::sandbox::Sandbox;

/// Starts a server that numbers its sessions from 1. `handler` receives every request except `initialize`, with its
/// session id.
fn start_session_server(handler: impl Fn(&Request, &mut ResponseWriter, &str) + Send + Sync + 'static) -> Server {
    let next_session_id = Arc::new(AtomicUsize::new(1));
    Server::start_with_handler(move |request, writer| {
        if request.get_rpc_method() != "initialize" {
            return handler(request, writer, request.get_header("mcp-session-id"));
        }
        let header = format!("Mcp-Session-Id: {}", next_session_id.fetch_add(1, Relaxed));
        writer.write_response(200, &[&header], request.build_response(json!({ "protocolVersion": "2025-06-18" })));
    })
}

fn connect_client(sandbox: &Sandbox, server: &Server) -> Client {
    let mut client = Client::spawn_proxy(&mut create_proxy_command(sandbox, &server.get_url()));
    client.complete_handshake();
    client
}

#[test]
fn expired_session_is_renewed_with_its_settings() {
    for (status, body) in [(404, ""), (400, "Bad Request: No valid session ID provided")] {
        let server =
            start_session_server(move |request, writer, session_id| match (request.get_rpc_method(), session_id) {
                ("work", "1") => writer.write_response(status, &[], body),
                _ => writer.write_echo(request),
            });
        let sandbox = Sandbox::new();
        let mut client = connect_client(&sandbox, &server);
        client.call_method("logging/setLevel", json!({ "level": "debug" }));
        client.call_method("resources/subscribe", json!({ "uri": "a:" }));
        client.call_method("resources/subscribe", json!({ "uri": "b:" }));
        client.call_method("resources/unsubscribe", json!({ "uri": "a:" }));
        assert_eq!(client.call_method("work", json!([1]))["result"], json!([1]));
        assert!(client.close_and_drain().is_empty());

        let renewed_requests = server
            .find_requests(|request| request.http_method == "POST" && request.get_header("mcp-session-id") == "2");
        let methods: Vec<_> = renewed_requests.iter().map(Request::get_rpc_method).collect();
        assert_eq!(methods, ["notifications/initialized", "logging/setLevel", "resources/subscribe", "work"]);
        assert_eq!(renewed_requests[2].message["params"]["uri"], "b:");
        let delete = server.wait_for_request(|request| request.http_method == "DELETE");
        assert_eq!(
            [delete.get_header("mcp-session-id"), delete.get_header("mcp-protocol-version")],
            ["2", "2025-06-18"]
        );
    }
}

#[test]
fn idle_client_receives_notifications_after_its_session_expires() {
    let server = start_session_server(|request, writer, session_id| match (request.http_method.as_str(), session_id) {
        ("GET", "1") if request.get_header("last-event-id") == "e1" => writer.write_response(404, &[], ""),
        ("GET", _) => {
            writer.open_stream();
            writer.write_raw(&format!(
                "id: e{session_id}\ndata: {}\n\n",
                build_notification("news", json!([session_id]))
            ));
        }
        _ => writer.write_echo(request),
    });
    let sandbox = Sandbox::new();
    let client = connect_client(&sandbox, &server);
    assert_eq!([&client.receive_message()["params"][0], &client.receive_message()["params"][0]], ["1", "2"]);
}

#[test]
fn interrupted_call_is_resumed_or_reported_but_not_retried() {
    let server = start_session_server(|request, writer, _| {
        match (request.get_rpc_method(), request.get_header("last-event-id")) {
            (method @ ("kept" | "forgotten"), _) => {
                writer.open_stream();
                writer.write_raw(&format!("id: {method}\ndata:\n\ndata: {{\"jsonrpc\""));
            }
            (_, "kept") => {
                writer.open_stream();
                writer.write_event(&json!({ "jsonrpc": "2.0", "id": "kept", "result": null }));
            }
            (_, "forgotten") => writer.write_response(404, &[], ""),
            _ => writer.write_echo(request),
        }
    });
    let sandbox = Sandbox::new();
    let mut client = connect_client(&sandbox, &server);
    assert_eq!(client.call_method("kept", json!({})), json!({ "jsonrpc": "2.0", "id": "kept", "result": null }));
    assert_error(&client.call_method("forgotten", json!({})), "may have run: resuming the stream returned HTTP 404");
    assert_eq!(server.find_requests(|request| ["kept", "forgotten"].contains(&request.get_rpc_method())).len(), 2);
}

/// Sends request 7, and waits until it reaches the server, which never responds to it.
fn start_pending_call(sandbox: &Sandbox) -> (Server, Client) {
    let server = start_session_server(|request, writer, _| {
        if request.get_rpc_method() == "slow" { writer.wait_for_disconnect() } else { writer.write_echo(request) }
    });
    let mut client = connect_client(sandbox, &server);
    client.send_message(build_request(7, "slow", json!({})));
    server.wait_for_request(|request| request.get_rpc_method() == "slow");
    (server, client)
}

#[test]
fn cancellation_is_forwarded_and_ends_the_pending_call() {
    let sandbox = Sandbox::new();
    let (server, mut client) = start_pending_call(&sandbox);
    client.send_message(build_notification("notifications/cancelled", json!({ "requestId": 7 })));
    assert!(client.close_and_drain().is_empty());
    assert_eq!(server.find_requests(|request| request.message["params"]["requestId"] == 7).len(), 1);
}

#[cfg(unix)]
#[test]
fn sigterm_fails_pending_calls_and_deletes_the_session() {
    let sandbox = Sandbox::new();
    let (server, client) = start_pending_call(&sandbox);
    // SAFETY: `kill` takes no pointers, and the pid belongs to this test's child, which has not been reaped.
    unsafe { libc::kill(client.process.id() as i32, libc::SIGTERM) };
    assert_error(&client.receive_message(), "stopped before the server responded");
    server.wait_for_request(|request| request.http_method == "DELETE");
    assert!(client.close_and_drain().is_empty());
}

#[test]
fn error_response_with_status_404_renews_the_session_only_if_it_expired() {
    for (code, text, is_event, expected_request_count) in [
        (-32002, "Ticket 7 not found", false, 1),
        (-32002, "Session 7 not found", false, 1),
        (-32603, "Ticket 7 not found", true, 1),
        (-32001, "Session not found", false, 2),
    ] {
        let server = start_session_server(move |request, writer, _| {
            let error = json!({ "jsonrpc": "2.0", "id": "work", "error": { "code": code, "message": text } });
            match request.get_rpc_method() {
                "work" if is_event => {
                    writer.write_response(404, &["Content-Type: text/event-stream"], format!("data: {error}\n\n"))
                }
                "work" => writer.write_response(404, &[], error),
                _ => writer.write_echo(request),
            }
        });
        let sandbox = Sandbox::new();
        assert_eq!(connect_client(&sandbox, &server).call_method("work", json!({}))["error"]["message"], text);
        assert_eq!(
            server.find_requests(|request| request.get_rpc_method() == "work").len(),
            expected_request_count,
            "{code} {text}"
        );
    }
}
