//! Operating the server: defaults, HTTPS, health checks, request limits and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::server::*;
use crate::sandbox::{self, PATHRULE_EXECUTABLE, Sandbox};

#[test]
fn server_starts_without_configuration_and_stores_data_in_the_state_directory() {
    let sandbox = Sandbox::without_workspace();
    let server = ServerProcess::start_in_sandbox(&sandbox, &[]);
    let token = server.create_first_owner().create_token("ci", &["docs"], ALL_SCOPES);
    token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/", "title": "Kept", "content": "Across a restart." }),
    );
    drop(server);
    assert!(sandbox.state_directory.join("server/team.db").is_file());
    let server = ServerProcess::start_in_sandbox(&sandbox, &[]);
    let token = Token { url: server.url.clone(), ..token };
    assert_eq!(token.call_expecting_success("search", json!({ "query": "restart" }))["matches"][0]["id"], "team:kept");
}

#[test]
fn unsafe_or_invalid_configuration_is_rejected_with_its_cause() {
    let database = TeamDatabase::new(get_postgres_url());
    drop(database.start_server(&[]));
    database.execute_sql("UPDATE _sqlx_migrations SET version = 99");
    for (args, expected_message) in [
        (&["--listen", "0.0.0.0:0"][..], "HTTPS"),
        (&["--listen", "127.0.0.1:0", "--public-url", "http://rules.example"], "HTTPS"),
        (&["--listen", "127.0.0.1:0", "--public-url", "https://example.com/rules"], "only a scheme, a host"),
        (&["--listen", "7420"], "127.0.0.1:7420"),
        (&["--listen", "127.0.0.1:0", "--database", "mysql://user:hunter2@host/db"], "postgres://"),
        (&["--listen", "127.0.0.1:0", "--database", "sqlite:absent/team.db"], "cannot open absent/team.db"),
        (&["--listen", "127.0.0.1:0", "--database", &database.url], "newer Pathrule"),
        (&["--listen", "127.0.0.1:0", "--tls-cert", "none.pem", "--tls-key", "none.pem"], "certificate"),
    ] {
        let output = database.sandbox.run_pathrule(&[&["serve"], args].concat());
        assert!(
            output.status == Some(1) && output.stderr.contains(expected_message) && !output.stderr.contains("hunter2"),
            "{output:#?}"
        );
    }
    assert!(database.sandbox.run_pathrule(&["login", "http://rules.example"]).stderr.contains("HTTPS"));
}

#[test]
fn server_serves_https_with_a_certificate() {
    let sandbox = Sandbox::new();
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    sandbox.write_file("cert.pem", certified.cert.pem());
    sandbox.write_file("key.pem", certified.signing_key.serialize_pem());
    let server = ServerProcess::start_in_sandbox(&sandbox, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    pathrule_transport::http::install_crypto_provider();
    let trusted = reqwest::Certificate::from_der(certified.cert.der()).unwrap();
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = builder.tls_certs_only([trusted]).build().unwrap();
    let fields = [("name", "A"), ("email", "a@example.com"), ("password", PASSWORD), ("workspace", "Docs")];
    let setup_response = send_request(add_form_body(client.post(server.setup_link.as_ref().unwrap()), &fields));
    let cookie = setup_response.get_header("set-cookie");
    assert!(["__Host-", "Secure", "HttpOnly"].iter().all(|attribute| cookie.contains(attribute)), "{cookie}");

    let fields = [("name", "ci"), ("days", "1"), ("workspace", "docs"), ("scope", READ_SCOPE)];
    let request = client
        .post(format!("{}/tokens", server.url))
        .header("cookie", UserSession::from_sign_in("", &setup_response).cookie);
    let token = send_request(add_form_body(request, &fields)).find_value_after("id=\"secret\"");
    let mut login = sandbox.create_command(PATHRULE_EXECUTABLE);
    login.args(["login", &server.url, "--with-token"]);
    assert_eq!(sandbox::run_command(&mut login, &token).status, Some(1));
    // Only on Linux does `SSL_CERT_FILE` extend the trusted certificates.
    #[cfg(target_os = "linux")]
    sandbox::run_command(login.env("SSL_CERT_FILE", sandbox.get_path("cert.pem")), &token).assert_success();
}

#[test]
fn proxied_server_uses_its_public_url_and_rate_limits_each_client_address() {
    let database = TeamDatabase::new(get_postgres_url());
    let server = database.start_server(&["--public-url", "https://rules.example"]);
    let get_direct_url = |path: &str| format!("http://{}{path}", server.address);
    let metadata = send_request(
        HTTP_CLIENT.get(get_direct_url("/.well-known/oauth-protected-resource/mcp")).header("host", "rules.example"),
    );
    assert_eq!(metadata.parse_json()["resource"], "https://rules.example/mcp");
    let try_wrong_password = |forwarded_for: String| {
        let request = HTTP_CLIENT.post(get_direct_url("/sign-in")).header("x-forwarded-for", forwarded_for);
        send_request(add_form_body(request, &[("email", "a@example.com"), ("password", "a wrong guess")])).status
    };
    assert_eq!(
        (0..11).map(|spoofed_octet| try_wrong_password(format!("198.51.100.{spoofed_octet}, 192.0.2.1"))).max(),
        Some(429)
    );
    assert_eq!(try_wrong_password("192.0.2.2".into()), 401);
}

#[test]
fn cross_origin_requests_and_unknown_hosts_are_rejected() {
    let team = Team::start();
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    for (name, value) in [("origin", "http://other.example"), ("host", "other.example")] {
        send_request(token.build_tool_request(&HTTP_CLIENT, "ping", json!({})).header(name, value)).assert_status(403);
        let request = HTTP_CLIENT.post(team.get_url("/")).header("cookie", &team.owner.cookie).header(name, value);
        send_request(add_form_body(request, &[("name", "Forged")])).assert_status(403);
    }
}

#[test]
fn health_metrics_and_logs_describe_the_server() {
    let team = Team::start();
    send_request(HTTP_CLIENT.get(team.get_url("/health"))).assert_status(200);
    team.owner.get_page("/w/docs/members");
    let metrics = send_request(HTTP_CLIENT.get(team.get_url("/metrics"))).text;
    assert!(
        metrics.contains(r#"pathrule_request_seconds_count{route="/w/{workspace}/members",status="200"} 1"#),
        "{metrics}"
    );
    assert!(!metrics.contains("docs"));
    let log = std::fs::read_to_string(team.database.sandbox.home_directory.join("serve.log")).unwrap();
    assert!(
        log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).any(|line| line["route"] == "/health")
    );
    team.database.execute_sql("ALTER TABLE workspaces RENAME TO gone");
    send_request(HTTP_CLIENT.get(team.get_url("/health"))).assert_status(503);
}

#[test]
fn oversized_request_is_rejected_before_its_body_is_read() {
    let team = Team::start();
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    let send_raw_request = |path: &str, framing_header: &str, body: &[u8]| {
        let mut stream = TcpStream::connect(&team.server.address).unwrap();
        let media_subtype = if path == "/sign-in" { "x-www-form-urlencoded" } else { "json" };
        let headers = format!(
            "Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Type: application/{media_subtype}\r\n\
             Accept: application/json, text/event-stream\r\n{framing_header}",
            token.secret
        );
        _ = write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").and_then(|()| stream.write_all(body));
        let mut buffer = [0; 4096];
        let length = stream.read(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    for (path, limit) in [("/mcp", 8 << 20), ("/sync", 8 << 20), ("/sign-in", 64 << 10)] {
        let response = send_raw_request(path, "Content-Length: 1000000000", b"");
        assert!(response.starts_with("HTTP/1.1 413") && response.contains("8 MiB"), "{response}");
        let oversized_chunk = [b"fffffff\r\n".as_slice(), &vec![b' '; limit + 1]].concat();
        assert!(
            send_raw_request(path, "Transfer-Encoding: chunked", &oversized_chunk).starts_with("HTTP/1.1 413"),
            "{path}"
        );
    }
    let result =
        token.call_tool("write_memory", json!({ "node_path": "/", "title": "Long", "content": "x ".repeat(1 << 20) }));
    assert!(result["error"]["message"].as_str().unwrap().contains("1 MiB"), "{result}");
}

#[test]
#[cfg(unix)]
fn sigterm_lets_in_flight_requests_complete() {
    let mut team = Team::start();
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    let body = json!({ "workspace": "docs", "call": { "pull": { "cursor": null, "wait": true } } }).to_string();
    let mut stream = TcpStream::connect(&team.server.address).unwrap();
    let headers =
        format!("Authorization: Bearer {}\r\nContent-Type: application/json\r\nExpect: 100-continue", token.secret);
    write!(stream, "POST /sync HTTP/1.1\r\nHost: localhost\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len())
        .unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    // SAFETY: the process is this test's own child, and has not been waited for.
    unsafe { libc::kill(team.server.child.id() as i32, libc::SIGTERM) };
    stream.write_all(body.as_bytes()).unwrap();
    assert!(std::io::read_to_string(stream).unwrap().starts_with("HTTP/1.1 200"));
    assert!(team.server.child.wait().unwrap().success());
}
