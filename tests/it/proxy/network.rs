//! The connection to the server: headers, redirects, proxy environment variables and TLS.

use serde_json::json;

use super::client::{assert_error, create_proxy_command, run_ping};
use super::server::Server;
use crate::sandbox::Sandbox;

#[test]
fn header_values_expand_environment_variables() {
    let (sandbox, server) = (Sandbox::new(), Server::start_echo());
    let mut proxy = create_proxy_command(&sandbox, &server.get_url());
    proxy.args(["--header", "Authorization: Bearer ${TOKEN}", "--header", "X-Team:a:$b"]);
    let unset = run_ping(&mut proxy);
    assert!(unset.status == Some(1) && unset.stderr.contains("TOKEN, which is not set"), "{unset:?}");
    let injected = run_ping(proxy.env("TOKEN", "t\r\nX-Admin: 1"));
    assert!(injected.status == Some(1) && injected.stderr.contains("control character"), "{injected:?}");
    run_ping(proxy.env("TOKEN", "t${0}\r\n")).assert_success();
    let request = server.wait_for_request(|_| true);
    assert_eq!([request.get_header("authorization"), request.get_header("x-team")], ["Bearer t${0}", "a:$b"]);
}

#[test]
fn proxy_follows_only_redirects_that_preserve_method_and_origin() {
    let other = Server::start_echo();
    let cross_origin_location = format!("Location: {}", other.get_url());
    let server = Server::start_with_handler(move |request, writer| match request.target.as_str() {
        "/temporary" => writer.write_response(307, &["Location: /permanent"], ""),
        "/permanent" => writer.write_response(308, &["Location: /mcp"], ""),
        "/found" => writer.write_response(302, &["Location: /mcp"], ""),
        "/loop" => writer.write_response(307, &["Location: /loop"], ""),
        "/away" => writer.write_response(307, &[&cross_origin_location], ""),
        _ => writer.write_echo(request),
    });
    let sandbox = Sandbox::new();
    let ping_path = |path| {
        run_ping(create_proxy_command(&sandbox, &format!("{}/{path}", server.origin)).args(["-H", "X-Key: k"]))
            .parse_json()
    };
    assert_eq!(ping_path("temporary")["result"], json!({}));
    assert_error(&ping_path("found"), "HTTP 302");
    assert_error(&ping_path("loop"), "HTTP 307");
    assert_error(&ping_path("away"), &other.origin);
    let mcp_requests = server.find_requests(|request| request.target == "/mcp");
    assert_eq!(mcp_requests.iter().map(|request| request.get_header("x-key")).collect::<Vec<_>>(), ["k"]);
    assert!(other.find_requests(|_| true).is_empty());
}

#[test]
fn http_proxy_variable_applies_except_to_loopback() {
    let (sandbox, gateway, local) = (Sandbox::new(), Server::start_echo(), Server::start_echo());
    for url in ["http://mcp.invalid/mcp", &local.get_url()] {
        assert_eq!(
            run_ping(create_proxy_command(&sandbox, url).env("HTTP_PROXY", &gateway.origin)).parse_json()["result"],
            json!({})
        );
    }
    let targets: Vec<_> = gateway.find_requests(|_| true).into_iter().map(|request| request.target).collect();
    assert_eq!(targets, ["http://mcp.invalid/mcp"]);
}

/// Runs only on Linux, where `SSL_CERT_FILE` replaces the system's certificate store.
#[cfg(target_os = "linux")]
#[test]
fn tls_uses_the_system_trust_store_and_verifies_the_host_name() {
    let sandbox = Sandbox::new();
    let start_tls_server = |name: &str| {
        let identity = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(pathrule_transport::http::install_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.into())
            .unwrap();
        sandbox.write_file(name, identity.cert.pem());
        Server::start_with_tls(Some(config.into()), |request, writer| writer.write_echo(request))
    };
    let (valid_server, wrong_name_server) = (start_tls_server("127.0.0.1"), start_tls_server("other.invalid"));
    let ping_with_trust_store = |server: &Server, store| {
        run_ping(create_proxy_command(&sandbox, &server.get_url()).env("SSL_CERT_FILE", sandbox.get_path(store)))
            .parse_json()
    };
    assert_error(&ping_with_trust_store(&valid_server, "other.invalid"), "invalid peer certificate");
    assert_error(&ping_with_trust_store(&wrong_name_server, "other.invalid"), "not valid for name");
    assert!(valid_server.find_requests(|_| true).is_empty() && wrong_name_server.find_requests(|_| true).is_empty());
    assert_eq!(ping_with_trust_store(&valid_server, "127.0.0.1")["result"], json!({}));
    assert_eq!(ping_with_trust_store(&Server::start_echo(), "no-store")["result"], json!({}));
}
