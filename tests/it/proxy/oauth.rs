//! OAuth sign-in, and the storage and refresh of tokens.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::json;

use super::client::{Client, assert_error, build_notification, build_request, create_proxy_command, run_ping};
use super::server::{Request, Server};
use crate::sandbox::{Sandbox, run_command};

/// An MCP server that is also its own authorization server. It numbers its tokens from 1.
struct ProtectedServer {
    server: Server,
    url: String,
    /// The lowest token number that the server accepts.
    min_token_number: Arc<AtomicUsize>,
    /// The status and body of the response to the next token request, if that request is to fail.
    token_failure: Arc<Mutex<Option<(u16, &'static str)>>>,
}

impl ProtectedServer {
    /// Starts the server. Its authorization endpoint grants access if `approves` is true, and denies it otherwise.
    fn new(approves: bool) -> Self {
        let (next_token_number, min_token_number) = (AtomicUsize::new(1), Arc::new(AtomicUsize::new(1)));
        let token_failure = Arc::new(Mutex::new(None::<(u16, &str)>));
        let (min_accepted, next_failure) = (min_token_number.clone(), token_failure.clone());
        let server = Server::start_with_handler(move |request, writer| {
            let origin = format!("http://{}", request.get_header("host"));
            let url = Url::parse(&format!("{origin}{}", request.target)).unwrap();
            let get_parameter = |name| url.query_pairs().find(|(key, _)| key == name).unwrap().1;
            let token = request
                .get_header("authorization")
                .strip_prefix("Bearer access-")
                .map(|number| number.parse().unwrap());
            match url.path() {
                "/resource" => {
                    writer.write_json(
                        json!({ "resource": format!("{origin}/secret-path"), "authorization_servers": [origin] }),
                    );
                }
                "/.well-known/oauth-authorization-server" => writer.write_json(json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                })),
                "/register" => {
                    writer.write_json(json!({ "client_id": "c", "client_secret": "s", "redirect_uris": [] }))
                }
                "/authorize" => {
                    let outcome = if approves { "code=c" } else { "error=access_denied" };
                    let location = format!(
                        "Location: {}?{outcome}&state={}",
                        get_parameter("redirect_uri"),
                        get_parameter("state")
                    );
                    writer.write_response(302, &[&location], "");
                }
                "/token" => {
                    if let Some((status, body)) = next_failure.lock().unwrap().take() {
                        return writer.write_response(status, &["Content-Type: application/json"], body);
                    }
                    let number = next_token_number.fetch_add(1, Relaxed);
                    let (access, refresh) = (format!("access-{number}"), format!("refresh-{number}"));
                    writer.write_json(
                        json!({ "token_type": "Bearer", "access_token": access, "refresh_token": refresh }),
                    );
                }
                _ if token >= Some(min_accepted.load(Relaxed)) => writer.write_echo(request),
                _ => writer.write_response(
                    401,
                    &[&format!("WWW-Authenticate: Bearer resource_metadata=\"{origin}/resource\"")],
                    "",
                ),
            }
        });
        Self { url: format!("{}/secret-path", server.origin), server, min_token_number, token_failure }
    }

    fn find_requests_to(&self, path: &str) -> Vec<Request> {
        self.server.find_requests(|request| request.target.starts_with(path))
    }

    fn sign_in(&self, sandbox: &Sandbox) {
        let mut client = Client::spawn_proxy(create_proxy_command(sandbox, &self.url).arg("--sign-in"));
        open_in_browser(&read_sign_in_url(&client));
        assert!(client.process.wait().unwrap().success());
    }
}

/// Reads the sign-in URL from the stderr of `client`, and asserts that the line omits the server's secret path.
fn read_sign_in_url(client: &Client) -> Url {
    let line = client.receive_stderr_line();
    assert!(!line.contains("secret-path"), "{line}");
    line.split_once("open ").unwrap_or_else(|| panic!("{line}")).1.parse().unwrap()
}

/// Requests `url`, follows redirects as a browser does, and returns the final status code.
fn open_in_browser(url: &Url) -> u16 {
    let browser = pathrule_transport::http::create_client_builder(url).unwrap().build().unwrap();
    let status = async { browser.get(url.clone()).send().await.unwrap().status().as_u16() };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(status)
}

#[test]
fn calls_share_one_sign_in_and_the_token_is_sent_only_to_its_server() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url));
    for id in 0..3 {
        client.send_message(build_request(id, "ping", json!({})));
    }
    let sign_in_url = read_sign_in_url(&client);
    assert_eq!(open_in_browser(&sign_in_url.join("/callback?code=c&state=another").unwrap()), 400);
    assert_eq!(open_in_browser(&sign_in_url), 200);
    assert_eq!(client.close_and_drain().iter().filter(|response| response["result"].is_object()).count(), 3);

    assert_eq!(run_ping(&mut create_proxy_command(&sandbox, &protected.url)).parse_json()["result"], json!({}));
    assert_eq!((protected.find_requests_to("/authorize").len(), protected.find_requests_to("/token").len()), (1, 1));
    let other = Server::start_echo();
    run_ping(&mut create_proxy_command(&sandbox, &format!("{}/secret-path", other.origin))).assert_success();
    assert_eq!(other.wait_for_request(|_| true).get_header("authorization"), "");

    let directory = sandbox.state_directory.join("oauth");
    #[cfg(unix)]
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([directory.clone()]) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
    }
    let sign_out = run_command(create_proxy_command(&sandbox, &protected.url).args(["--sign-out", "--json"]), "");
    assert_eq!(sign_out.parse_json()["signed_out"], true);
    assert!(directory.read_dir().unwrap().all(|entry| entry.unwrap().metadata().unwrap().len() == 0));
}

#[test]
fn concurrent_processes_use_a_refresh_token_once() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    protected.sign_in(&sandbox);
    let mut clients = [(); 3].map(|()| Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url)));
    for client in &mut clients {
        client.call_method("ping", json!({}));
    }
    protected.min_token_number.store(2, Relaxed);
    for client in &mut clients {
        client.send_message(build_request(1, "ping", json!({})));
    }
    for client in &clients {
        assert_eq!(client.receive_message()["result"], json!({}));
    }
    let [_, refresh] = protected.find_requests_to("/token").try_into().unwrap();
    assert!(refresh.body.contains("refresh_token=refresh-1"), "{refresh:?}");
    assert_eq!(refresh.get_header("authorization"), "Basic Yzpz", "the client secret must persist across processes");
}

#[test]
fn server_that_rejects_every_token_causes_one_refresh_and_one_sign_in() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    protected.sign_in(&sandbox);
    protected.min_token_number.store(99, Relaxed);
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url));
    client.send_message(build_request(1, "ping", json!({})));
    open_in_browser(&read_sign_in_url(&client));
    assert_error(&client.receive_message(), "refuses the token");
    assert_error(&client.call_method("ping", json!({})), "refuses the token");
    assert_eq!((protected.find_requests_to("/authorize").len(), protected.find_requests_to("/token").len()), (2, 3));
}

#[test]
fn sign_in_continues_after_its_call_is_cancelled() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url));
    client.send_message(build_request(1, "ping", json!({})));
    let sign_in_url = read_sign_in_url(&client);
    client.send_message(build_notification("notifications/cancelled", json!({ "requestId": 1 })));
    protected.server.wait_for_request(|request| request.get_rpc_method() == "notifications/cancelled");
    assert_eq!(open_in_browser(&sign_in_url), 200);
    assert_eq!(client.call_method("ping", json!({}))["result"], json!({}));
}

#[test]
fn denied_authorization_fails_the_call() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(false));
    let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url));
    client.send_message(build_request(1, "ping", json!({})));
    open_in_browser(&read_sign_in_url(&client));
    assert_error(&client.receive_message(), "access_denied");
}

#[test]
fn explicit_authorization_header_is_not_replaced() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    assert_error(
        &run_ping(create_proxy_command(&sandbox, &protected.url).args(["-H", "Authorization: Key k"])).parse_json(),
        "HTTP 401",
    );
    assert_eq!(protected.server.find_requests(|_| true).len(), 1);
}

#[test]
fn only_a_rejected_refresh_token_opens_the_browser() {
    let (sandbox, protected) = (Sandbox::new(), ProtectedServer::new(true));
    protected.sign_in(&sandbox);
    protected.min_token_number.store(2, Relaxed);
    let fail_next_token_request = |status, body| *protected.token_failure.lock().unwrap() = Some((status, body));
    for body in ["", "<h1>Down</h1>", r#"{"error":"temporarily_unavailable"}"#] {
        fail_next_token_request(503, body);
        assert_error(
            &Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url)).call_method("ping", json!({})),
            "cannot refresh",
        );
    }
    assert_eq!(run_ping(&mut create_proxy_command(&sandbox, &protected.url)).parse_json()["result"], json!({}));
    assert_eq!(protected.find_requests_to("/authorize").len(), 1);

    for body in [r#"{"error":"invalid_grant"}"#, r#"{"error":"invalid_client"}"#] {
        protected.min_token_number.fetch_add(1, Relaxed);
        fail_next_token_request(400, body);
        let mut client = Client::spawn_proxy(&mut create_proxy_command(&sandbox, &protected.url));
        client.send_message(build_request(1, "ping", json!({})));
        open_in_browser(&read_sign_in_url(&client));
        assert_eq!(client.receive_message()["result"], json!({}));
    }
}

#[test]
fn rejected_api_key_reports_the_server_error() {
    let server = Server::start_with_handler(|request, writer| match request.get_rpc_method() {
        "ping" => {
            writer.write_response(401, &[], json!({ "jsonrpc": "2.0", "id": 1, "error": { "message": "Key expired" } }))
        }
        _ => writer.write_response(404, &[], ""),
    });
    let sandbox = Sandbox::new();
    let with_key =
        run_ping(create_proxy_command(&sandbox, &server.get_url()).args(["-H", "X-Api-Key: k"])).parse_json();
    assert_eq!((&with_key["error"]["message"], server.find_requests(|_| true).len()), (&json!("Key expired"), 1));
    let without_key = run_ping(&mut create_proxy_command(&sandbox, &server.get_url())).parse_json();
    for expected_message in ["Key expired", "sign-in failed"] {
        assert_error(&without_key, expected_message);
    }
}
