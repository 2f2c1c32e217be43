//! The OAuth authorization server, tested with a client that follows the MCP specification.

use std::collections::HashMap;

use reqwest::Url;
use serde_json::{Value, json};

use super::server::*;

/// The example PKCE verifier of RFC 7636. `CODE_CHALLENGE` is its S256 challenge.
const CODE_VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CODE_CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const REDIRECT_URI: &str = "https://app.example/callback";

/// A registered OAuth client.
struct OAuthClient<'a> {
    team: &'a Team,
    id: String,
}

fn register_client(team: &Team, metadata: Value) -> HttpResponse {
    send_request(HTTP_CLIENT.post(team.get_url("/oauth/register")).json(&metadata))
}

fn parse_query(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

/// Returns `fields` with `overrides` replacing the fields of the same name. An empty value removes the field.
fn override_fields<'a>(fields: &[(&'a str, &'a str)], overrides: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let retained = fields.iter().filter(|(name, _)| overrides.iter().all(|(override_name, _)| override_name != name));
    retained.chain(overrides).filter(|(_, value)| !value.is_empty()).copied().collect()
}

impl<'a> OAuthClient<'a> {
    fn new(team: &'a Team) -> Self {
        let metadata =
            json!({ "client_name": "App", "redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "none" });
        Self {
            team,
            id: register_client(team, metadata).assert_status(201).parse_json()["client_id"].as_str().unwrap().into(),
        }
    }

    /// Returns the path and query of a valid authorization request, modified by `overrides`.
    fn build_authorization_path(&self, overrides: &[(&str, &str)]) -> String {
        let resource = self.team.get_url("/mcp");
        let fields = [
            ("client_id", &*self.id),
            ("redirect_uri", REDIRECT_URI),
            ("response_type", "code"),
            ("code_challenge", CODE_CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("state", "a&b"),
        ];
        format!("/oauth/authorize?{}", encode_query(&override_fields(&fields, overrides)))
    }

    /// Grants consent as the owner, and returns the authorization code.
    fn request_code(&self, overrides: &[(&str, &str)]) -> String {
        let authorization_url = self.team.get_url(&self.build_authorization_path(overrides));
        parse_query(&self.team.owner.grant_consent(&authorization_url))["code"].clone()
    }

    fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> HttpResponse {
        send_request(add_form_body(
            HTTP_CLIENT.post(self.team.get_url(path)),
            &override_fields(&[("client_id", &self.id)], fields),
        ))
    }

    fn exchange_code(&self, code: &str, overrides: &[(&str, &str)]) -> HttpResponse {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", CODE_VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.post_form("/oauth/token", &override_fields(&fields, overrides))
    }

    fn refresh_tokens(&self, tokens: &Value) -> HttpResponse {
        self.post_form(
            "/oauth/token",
            &[("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())],
        )
    }

    fn create_bearer_client(&self, secret: &Value) -> Token {
        Token { url: self.team.get_url(""), secret: secret.as_str().unwrap().into() }
    }

    /// Returns the HTTP status of a `ping` tool call that uses `secret` as its bearer token.
    fn get_ping_status(&self, secret: &Value) -> u16 {
        send_request(self.create_bearer_client(secret).build_tool_request(&HTTP_CLIENT, "ping", json!({}))).status
    }
}

#[test]
fn authentication_challenge_links_to_both_metadata_documents() {
    let team = Team::start();
    let challenge = send_request(HTTP_CLIENT.post(team.get_url("/mcp"))).assert_status(401);
    let resource =
        send_request(HTTP_CLIENT.get(challenge.get_header("www-authenticate").split('"').nth(1).unwrap())).parse_json();
    assert_eq!(resource["resource"], team.get_url("/mcp"));
    let issuer = resource["authorization_servers"][0].as_str().unwrap();
    let server = send_request(HTTP_CLIENT.get(format!("{issuer}/.well-known/oauth-authorization-server"))).parse_json();
    assert_eq!((&server["issuer"], &server["code_challenge_methods_supported"]), (&json!(issuer), &json!(["S256"])));
}

#[test]
fn registration_rejects_redirect_uris_that_could_leak_a_code() {
    let team = Team::start();
    for (uri, status) in [
        ("http://app.example/cb", 400),
        ("javascript:alert(1)", 400),
        ("https://app.example/cb#x", 400),
        ("https://trusted.example@app.example/cb", 400),
        ("/relative", 400),
        ("http://localhost:33418/", 201),
        ("cursor://anysphere.cursor-mcp/oauth/callback", 201),
    ] {
        assert_eq!(register_client(&team, json!({ "redirect_uris": [uri] })).status, status, "{uri}");
    }
}

#[test]
fn invalid_authorization_request_gets_no_code() {
    let team = Team::start();
    let client = OAuthClient::new(&team);
    for field_override in [("redirect_uri", "https://app.example/callback/x"), ("client_id", "unknown")] {
        team.owner.get_page(&client.build_authorization_path(&[field_override])).assert_status(400);
        team.owner
            .post_form(&client.build_authorization_path(&[field_override]), &[("decision", "allow")])
            .assert_status(400);
    }
    for (field_override, error) in [
        (("code_challenge_method", "plain"), "invalid_request"),
        (("code_challenge_method", ""), "invalid_request"),
        (("code_challenge", ""), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
    ] {
        let parameters =
            parse_query(&team.owner.grant_consent(&team.get_url(&client.build_authorization_path(&[field_override]))));
        assert_eq!((&*parameters["error"], &*parameters["state"], parameters.get("code")), (error, "a&b", None));
    }
    let denied = parse_query(
        team.owner.post_form(&client.build_authorization_path(&[]), &[("decision", "deny")]).get_header("location"),
    );
    assert_eq!((&*denied["error"], &denied["iss"]), ("access_denied", &team.server.url));
}

#[test]
fn code_is_single_use_and_bound_to_client_verifier_redirect_uri_and_resource() {
    let team = Team::start();
    let (client, other) = (OAuthClient::new(&team), OAuthClient::new(&team));
    let code = client.request_code(&[]);
    for (field_override, error) in [
        (("code_verifier", CODE_CHALLENGE), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("redirect_uri", "https://app.example/other"), "invalid_grant"),
        (("client_id", &other.id), "invalid_grant"),
        (("resource", &team.get_url("/sync")), "invalid_target"),
    ] {
        assert_eq!(client.exchange_code(&code, &[field_override]).parse_json()["error"], error, "{field_override:?}");
    }
    assert_eq!(client.get_ping_status(&json!(code)), 401);
    let tokens = client.exchange_code(&code, &[]).assert_status(200);
    assert_eq!(
        (tokens.get_header("cache-control"), client.get_ping_status(&tokens.parse_json()["access_token"])),
        ("no-store", 200)
    );
    client.exchange_code(&code, &[]).assert_status(400);
    assert_eq!(client.get_ping_status(&tokens.parse_json()["access_token"]), 401);
}

#[test]
fn token_is_limited_to_the_requested_scopes_workspaces_and_resource() {
    let team = Team::start();
    team.owner.post_form("/", &[("name", "Other")]);
    let client = OAuthClient::new(&team);
    let tokens =
        client.exchange_code(&client.request_code(&[("scope", "pathrule:read offline_access")]), &[]).parse_json();
    let token = client.create_bearer_client(&tokens["access_token"]);
    assert_eq!(tokens["scope"], READ_SCOPE);
    assert_eq!(
        token.call_expecting_success("list_workspaces", json!({}))["workspaces"],
        json!([{ "id": "docs", "name": "Docs", "role": "owner" }])
    );
    token.send_sync_call("", json!("identify")).assert_status(401);

    let sync_tokens =
        client.exchange_code(&client.request_code(&[("resource", &team.get_url("/sync"))]), &[]).parse_json();
    client.create_bearer_client(&sync_tokens["access_token"]).send_sync_call("", json!("identify")).assert_status(200);
    assert_eq!(client.get_ping_status(&sync_tokens["access_token"]), 401);
}

#[test]
fn refresh_tokens_rotate_and_reuse_or_revocation_invalidates_the_grant() {
    let team = Team::start();
    let client = OAuthClient::new(&team);
    let first = client.exchange_code(&client.request_code(&[]), &[]).parse_json();
    assert_eq!(client.get_ping_status(&first["refresh_token"]), 401);
    let second = client.refresh_tokens(&first).assert_status(200).parse_json();
    assert_eq!(client.get_ping_status(&second["access_token"]), 200);
    assert_eq!(client.refresh_tokens(&first).parse_json()["error"], "invalid_grant");
    assert_eq!((client.get_ping_status(&second["access_token"]), client.refresh_tokens(&second).status), (401, 400));

    let tokens = client.exchange_code(&client.request_code(&[]), &[]).parse_json();
    let revocation = [("token", tokens["refresh_token"].as_str().unwrap())];
    OAuthClient::new(&team).post_form("/oauth/revoke", &revocation).assert_status(200);
    assert_eq!(client.get_ping_status(&tokens["access_token"]), 200);
    client.post_form("/oauth/revoke", &revocation).assert_status(200);
    assert_eq!((client.get_ping_status(&tokens["access_token"]), client.refresh_tokens(&tokens).status), (401, 400));
}

#[test]
fn confidential_client_requires_its_secret() {
    let team = Team::start();
    let registered = register_client(&team, json!({ "redirect_uris": [REDIRECT_URI] })).parse_json();
    let client = OAuthClient { team: &team, id: registered["client_id"].as_str().unwrap().into() };
    let code = client.request_code(&[]);
    client.exchange_code(&code, &[]).assert_status(401);
    client.exchange_code(&code, &[("client_secret", "wrong")]).assert_status(401);
    let request =
        HTTP_CLIENT.post(team.get_url("/oauth/token")).basic_auth(&client.id, registered["client_secret"].as_str());
    send_request(add_form_body(
        request,
        &[("grant_type", "authorization_code"), ("code", &code), ("code_verifier", CODE_VERIFIER)],
    ))
    .assert_status(200);
}
