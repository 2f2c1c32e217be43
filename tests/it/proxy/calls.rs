//! Each request receives exactly one response, which contains the bytes that the server sent.

use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use serde_json::{Value, json};

use super::client::{Client, assert_error, build_notification, build_request, create_proxy_command, run_ping};
use super::server::Server;
use crate::sandbox::{Sandbox, run_command};

/// Adds the metadata of the stateless protocol revision to `params`.
fn add_stateless_metadata(mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    params
}

#[test]
fn proxy_forwards_bytes_unchanged_in_both_directions() {
    const REQUEST: &str = r#"{"later":1.50, "jsonrpc":"2.0","id":18446744073709551617,"method":"m"}"#;
    const RESPONSE: &str = r#"{"jsonrpc":"2.0","id":18446744073709551617,"result":{"n":1e400,"s":"\ud800"},"later":0}"#;
    let server =
        Server::start_with_handler(|_, writer| writer.write_response(200, &[], RESPONSE.replace(',', ",\r\n")));
    let output = run_command(
        &mut create_proxy_command(&Sandbox::new(), &server.get_url()),
        format!("\u{feff}{REQUEST}\r\n\r\n"),
    )
    .assert_success();
    assert_eq!(output.stdout, format!("{RESPONSE}\n"));
    assert_eq!(server.wait_for_request(|_| true).body, REQUEST);
}

#[test]
fn proxy_handles_batches_repeated_ids_and_long_input() {
    let server = Server::start_echo();
    let ping_request = build_request(1, "ping", json!({}));
    let input = format!("[{ping_request},{ping_request}]\n{}", format!("{ping_request}\n").repeat(1500));
    let output = run_command(&mut create_proxy_command(&Sandbox::new(), &server.get_url()), input).assert_success();
    assert_eq!(output.stdout, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n".repeat(1502));
}

#[test]
fn failed_call_reports_its_cause_and_is_not_retried() {
    let server = Server::start_with_handler(|request, writer| match request.get_rpc_method() {
        "page" => writer.write_response(502, &[], "<h1>\nTry later</h1>"),
        "typed" => writer.write_response(503, &["Content-Type: text/event-stream"], "upstream down"),
        "accepted" => writer.write_response(202, &[], ""),
        "null-id" => {
            writer.write_response(400, &[], json!({ "jsonrpc": "2.0", "id": null, "error": { "message": "its own" } }))
        }
        "short" => _ = writer.write_raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"),
        "huge" => _ = writer.write_raw("HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n{"),
        "stream" => writer.open_stream(),
        _ => {}
    });
    let sandbox = Sandbox::new();
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &server.get_url()));
    for (method, expected_message) in [
        ("page", "HTTP 502 Bad Gateway with no JSON-RPC response: <h1> Try later</h1>"),
        ("typed", "HTTP 503 Service Unavailable with no JSON-RPC response: upstream down"),
        ("accepted", "HTTP 202"),
        ("null-id", "its own"),
        ("short", "response was truncated"),
        ("huge", "limit of 64 MiB"),
        ("stream", "ended before the response"),
        ("dropped", "may have run the call"),
    ] {
        let response = client.call_method(method, json!({}));
        assert_error(&response, expected_message);
        assert_eq!(response["id"], method);
        assert_eq!(server.find_requests(|request| request.get_rpc_method() == method).len(), 1);
    }
}

#[test]
fn oversized_or_malformed_request_returns_an_error_with_its_id() {
    let server = Server::start_echo();
    let text = "x".repeat(MAX_MESSAGE_BYTES + 5000);
    let oversized = format!(r#"{{"method":"m","params":{{"text":"{text}"}},"jsonrpc":"2.0","id":1}}"#);
    let input = [&oversized, r#"{"id":2,"method":"m","params":{oops}}"#, &build_request(3, "m", json!({})).to_string()];
    let output =
        run_command(&mut create_proxy_command(&Sandbox::new(), &server.get_url()), input.join("\n")).assert_success();
    let responses: Vec<Value> = output.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(responses.iter().map(|response| &response["id"]).collect::<Vec<_>>(), [1, 2, 3]);
    assert_error(&responses[0], "limit of 64 MiB");
    assert_error(&responses[1], "not JSON");
    assert_eq!(server.find_requests(|_| true).len(), 1);
}

#[test]
fn errors_redact_secrets() {
    let server = Server::start_with_handler(|request, writer| {
        writer.write_response(500, &[], format!("Cannot POST {} with {}", request.target, request.get_header("x-key")));
    });
    let sandbox = Sandbox::new();
    let url = format!("{}/mcp/secret-in-path?key=secret-in-query", server.origin);
    let output =
        run_ping(create_proxy_command(&sandbox, &url).args(["-H", "X-Key: ${KEY}"]).env("KEY", "secret-in-header"));
    assert_error(&output.parse_json(), "Cannot POST [hidden][hidden] with [hidden]");
    let short_path_output = run_ping(&mut create_proxy_command(&sandbox, &format!("{}/k3y", server.origin)));
    assert!(short_path_output.stderr.contains("Cannot POST [hidden]"), "{short_path_output:?}");
    for args in [&["ftp://host/secret"][..], &["host/secret"], &[&url, "-H", "Bearer secret"]] {
        let failure = sandbox.run_pathrule(&[&["proxy"], args].concat());
        assert_eq!(failure.status, Some(1));
        assert!(failure.stderr.contains("hint:") && !failure.stderr.contains("secret"), "{failure:?}");
    }
    assert!(!output.stderr.contains("secret"), "{output:?}");
}

#[test]
fn errors_redact_secrets_in_other_encodings() {
    const SECRET_ENCODINGS: &str = "c2Vj+cmV0/c2Vj== c2Vj cmV0/c2Vj== c2Vj%2BcmV0%2Fc2Vj%3D%3D";
    let server = Server::start_with_handler(|_, writer| writer.write_response(500, &[], SECRET_ENCODINGS));
    let output = run_ping(&mut create_proxy_command(
        &Sandbox::new(),
        &format!("{}?key=c2Vj%2bcmV0%2fc2Vj%3d%3d", server.get_url()),
    ));
    assert_error(&output.parse_json(), "response: [hidden] [hidden] [hidden]");
    assert!(!output.stderr.contains("cmV0"), "{output:?}");
}

#[test]
fn stateless_calls_copy_annotated_arguments_to_headers() {
    let server = Server::start_with_handler(|request, writer| {
        let build_header_schema = |kind: &str| json!({ "type": kind, "x-mcp-header": "Zone" });
        let (string, integer) = (build_header_schema("string"), build_header_schema("integer"));
        let tools = json!([
            { "name": "off-path", "inputSchema": { "anyOf": [{ "properties": { "a": string } }] } },
            { "name": "天気", "inputSchema": { "properties": { "at": { "properties": { "zone": integer } } } } },
            { "name": "twice", "inputSchema": { "properties": { "a": string, "b": string } } },
        ]);
        writer.write_json(request.build_response(json!({ "tools": tools, "nextCursor": "kept" })));
    });
    let sandbox = Sandbox::new();
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &server.get_url()));
    let listing = &client.call_method("tools/list", add_stateless_metadata(json!({})))["result"];
    assert_eq!((listing["tools"].as_array().unwrap().len(), &listing["nextCursor"]), (1, &json!("kept")));
    client.call_method(
        "tools/call",
        add_stateless_metadata(json!({ "name": "天気", "arguments": { "at": { "zone": 7 } } })),
    );
    let call = server.wait_for_request(|request| request.get_header("mcp-method") == "tools/call");
    let headers = ["mcp-protocol-version", "mcp-name", "mcp-param-zone"].map(|name| call.get_header(name));
    assert_eq!(headers, ["2026-07-28", "=?base64?5aSp5rCX?=", "7"]);
}

#[test]
fn exit_does_not_wait_for_subscriptions_or_cancelled_calls() {
    let server = Server::start_with_handler(|_, writer| writer.wait_for_disconnect());
    let sandbox = Sandbox::new();
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &server.get_url()));
    client.send_message(build_request(1, "subscriptions/listen", add_stateless_metadata(json!({}))));
    client.send_message(build_request(2, "slow", add_stateless_metadata(json!({}))));
    server.wait_for_request(|request| request.get_rpc_method() == "slow");
    client.send_message(build_notification("notifications/cancelled", json!({ "requestId": 2 })));
    assert_eq!(client.close_and_drain().iter().map(|response| &response["id"]).collect::<Vec<_>>(), [1]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_bounded_while_the_client_does_not_read() {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    const EVENT_COUNT: usize = 2000;
    const CALL_COUNT: usize = 300;
    static SENT_COUNT: AtomicUsize = AtomicUsize::new(0);

    let server = Server::start_with_handler(|request, writer| {
        if request.get_rpc_method() == "large" {
            writer.write_response(
                200,
                &[],
                format!(r#"{{"jsonrpc":"2.0","id":0,"result":"{}"}}"#, "x".repeat(200_000)),
            );
            SENT_COUNT.fetch_add(1, Relaxed);
        } else if request.get_rpc_method() == "flood" {
            writer.open_stream();
            let event = format!("data: {}\n\n", build_notification("progress", json!(["x".repeat(32_000)])));
            for _ in 0..EVENT_COUNT {
                SENT_COUNT.fetch_add(writer.write_raw(&event).into(), Relaxed);
            }
            writer.write_event(&request.build_response(json!({})));
        } else {
            writer.write_echo(request);
        }
    });
    let sandbox = Sandbox::new();
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &server.get_url()));
    let status_file = format!("/proc/{}/status", client.process.id());
    let read_peak_memory_kib = || {
        let status = std::fs::read_to_string(&status_file).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    client.call_method("ping", json!({}));
    let initial_kib = read_peak_memory_kib();
    client.send_message(build_request(1, "flood", json!({})));
    for _ in 0..CALL_COUNT {
        client.send_message(build_request(0, "large", json!({})));
    }
    server.wait_for_request(|request| request.get_rpc_method() == "flood");
    let mut sent_count = 0;
    while sent_count == 0 || sent_count != SENT_COUNT.load(Relaxed) {
        sent_count = SENT_COUNT.load(Relaxed);
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    // The responses total 124 MB.
    let growth_kib = read_peak_memory_kib() - initial_kib;
    assert!(
        growth_kib < 12_000 && sent_count < EVENT_COUNT,
        "grew by {growth_kib} KiB while the server sent {sent_count} messages"
    );
    assert_eq!(client.close_and_drain().len(), EVENT_COUNT + 1 + CALL_COUNT);
}
