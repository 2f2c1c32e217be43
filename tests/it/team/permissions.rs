//! Every route and tool, called with every kind of credential that it must reject.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server::*;

const MEMBERS_ONLY_TEXT: &str = "only-members-see-this";

/// A server whose workspace `docs` contains one item of each kind. The workspace `other` has a separate owner.
struct PermissionFixture {
    team: Team,
    owner_token: Token,
    viewer: UserSession,
    outsider: UserSession,
}

impl PermissionFixture {
    fn new() -> Self {
        let team = Team::start();
        team.owner.post_form("/", &[("name", "Other")]).assert_status(303);
        let owner_token = team.owner.create_token("full", &["docs"], ALL_SCOPES);
        for kind in ["memory", "rule", "skill"] {
            owner_token.call_expecting_success(
                &format!("write_{kind}"),
                json!({ "node_path": "/web", "name": kind, "content": MEMBERS_ONLY_TEXT }),
            );
        }
        let viewer = team.owner.add_member("docs", "viewer", "viewer");
        let outsider = team.owner.add_member("other", "out", "owner");
        Self { team, owner_token, viewer, outsider }
    }

    fn create_expired_token(&self) -> Token {
        let token = self.team.owner.create_token("expired", &["docs"], ALL_SCOPES);
        self.team.database.execute_sql(
            "UPDATE secrets SET expires_at = 1 WHERE grant_id IN (SELECT id FROM grants WHERE name = 'expired')",
        );
        token
    }

    /// Returns a label, a token and the expected outcome for each test case of a call that requires `scope`. The
    /// outcome is an error code, `401` or `ok`.
    fn create_token_cases(&self, scope: &str) -> Vec<(&'static str, Token, &'static str)> {
        let other_scopes: Vec<_> = ALL_SCOPES.iter().copied().filter(|other| *other != scope).collect();
        let (owner, token_with_secret) =
            (&self.team.owner, |secret: &str| Token { secret: secret.into(), ..self.owner_token.clone() });
        vec![
            ("none", token_with_secret(""), "401"),
            ("expired", self.create_expired_token(), "401"),
            ("a session's cookie", token_with_secret(owner.cookie.split_once('=').unwrap().1), "401"),
            ("lacking the scope", owner.create_token("narrow", &["docs"], &other_scopes), "permission_denied"),
            (
                "the owner's, for another workspace",
                owner.create_token("elsewhere", &["other"], ALL_SCOPES),
                "not_found",
            ),
            ("an outsider's", self.outsider.create_token("outside", &["other"], ALL_SCOPES), "not_found"),
            (
                "a viewer's",
                self.viewer.create_token("view", &["docs"], ALL_SCOPES),
                if scope == WRITE_SCOPE { "permission_denied" } else { "ok" },
            ),
        ]
    }

    /// Returns the revisions, published items and members of `docs`, which a rejected request must not change.
    fn read_workspace_state(&self) -> [String; 3] {
        let published = self.owner_token.send_sync_call("docs", json!("published")).text;
        [
            self.owner_token.send_sync_call("docs", json!({ "revisions": {} })).text,
            published,
            self.team.owner.get_page("/w/docs/members").text,
        ]
    }
}

/// Returns the name, required scope and valid arguments of each tool that operates on a workspace.
fn list_tool_cases() -> Vec<(&'static str, &'static str, Value)> {
    let write_arguments =
        json!({ "node_path": "/new", "title": "New", "name": "New", "content": "Text", "allow_duplicate": true });
    let id_arguments =
        json!({ "memory_id": "team:memory", "rule_id": "team:rule", "skill_id": "team:skill", "move_to_path": "/x" });
    let mut tools = vec![
        ("get_context", READ_SCOPE, json!({ "node_path": "/web" })),
        ("get_tree", READ_SCOPE, json!({})),
        ("get_node", READ_SCOPE, json!({ "node_id": "/web" })),
        ("list_memories", READ_SCOPE, json!({})),
        ("search", READ_SCOPE, json!({ "query": "members" })),
        ("goto", READ_SCOPE, json!({ "target": "web" })),
        ("log_activity", ACTIVITY_SCOPE, json!({ "task_summary": "Did it" })),
    ];
    tools.extend(["read_memory", "read_rule", "read_skill"].map(|tool| (tool, READ_SCOPE, id_arguments.clone())));
    tools
        .extend(["write_memory", "write_rule", "write_skill"].map(|tool| (tool, WRITE_SCOPE, write_arguments.clone())));
    let mutating_tools =
        ["update_memory", "update_rule", "update_skill", "delete_memory", "delete_rule", "delete_skill"];
    tools.extend(mutating_tools.map(|tool| (tool, WRITE_SCOPE, id_arguments.clone())));
    for (.., arguments) in &mut tools {
        arguments["workspace_id"] = "docs".into();
    }
    tools
}

fn list_tool_names(token: &Token) -> BTreeSet<String> {
    let tools =
        send_request(token.build_rpc_request(&HTTP_CLIENT, "tools/list", json!({}))).parse_json()["result"]["tools"]
            .take();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().replace("pathrule_", "")).collect()
}

#[test]
fn every_tool_rejects_insufficient_credentials() {
    let fixture = PermissionFixture::new();
    let initial_state = fixture.read_workspace_state();
    for &scope in ALL_SCOPES {
        let scope_tools: Vec<_> = list_tool_cases().into_iter().filter(|tool| tool.1 == scope).collect();
        // This assertion also fails if a tool is missing from `list_tool_cases`.
        let mut expected_names: BTreeSet<_> = scope_tools.iter().map(|(name, ..)| name.to_string()).collect();
        expected_names.insert("list_workspaces".into());
        if scope == READ_SCOPE {
            expected_names.insert("ping".into());
        }
        assert_eq!(list_tool_names(&fixture.team.owner.create_token("one", &["docs"], &[scope])), expected_names);
        for (label, token, expected) in fixture.create_token_cases(scope) {
            for (tool, _, arguments) in &scope_tools {
                let response = send_request(token.build_tool_request(&HTTP_CLIENT, tool, arguments.clone()));
                let outcome = match response.status {
                    200 => response.parse_tool_result()["error"]["code"].as_str().unwrap_or("ok").to_owned(),
                    status => status.to_string(),
                };
                assert_eq!(outcome, expected, "{tool}, {label}: {response:#?}");
                assert!(expected == "ok" || !response.text.contains(MEMBERS_ONLY_TEXT), "{tool}, {label}");
            }
            if !["401", "not_found"].contains(&expected) {
                continue;
            }
            for tool in ["ping", "list_workspaces"] {
                let response =
                    send_request(token.build_tool_request(&HTTP_CLIENT, tool, json!({ "workspace_id": "docs" })));
                assert!(
                    (response.status == 401) == (expected == "401") && !response.text.contains("docs"),
                    "{label}: {response:#?}"
                );
            }
        }
    }
    assert_eq!(fixture.read_workspace_state(), initial_state);
    for (tool, _, arguments) in list_tool_cases() {
        fixture.owner_token.call_expecting_success(tool, arguments);
    }
}

#[test]
fn every_sync_call_rejects_insufficient_credentials() {
    let fixture = PermissionFixture::new();
    let initial_state = fixture.read_workspace_state();
    let calls = [
        (READ_SCOPE, json!({ "pull": { "cursor": null, "wait": false } })),
        (READ_SCOPE, json!({ "revisions": {} })),
        (ACTIVITY_SCOPE, json!({ "log": [] })),
        (WRITE_SCOPE, json!("published")),
        (WRITE_SCOPE, json!({ "publish": [{ "id": "own", "kind": "memory", "text": "Text" }] })),
        (WRITE_SCOPE, json!({ "write": { "change": { "change": "delete", "id": "team:memory" } } })),
    ];
    for &scope in ALL_SCOPES {
        for (label, token, expected) in fixture.create_token_cases(scope) {
            for (_, call) in calls.iter().filter(|call| call.0 == scope) {
                let response = token.send_sync_call("docs", call.clone());
                let outcome = match response.status {
                    200 => "ok".into(),
                    401 => "401".into(),
                    _ => response.parse_json()["code"].as_str().unwrap().to_owned(),
                };
                // A checkout must be able to distinguish a token that excludes the workspace from a removed
                // membership.
                let is_member = label == "the owner's, for another workspace";
                assert_eq!(outcome, if is_member { "permission_denied" } else { expected }, "{call}, {label}");
            }
            let identity = token.send_sync_call("", json!("identify"));
            assert_eq!(identity.text.contains("docs"), !["401", "not_found"].contains(&expected), "{label}");
            assert_eq!(token.send_sync_call("", json!("sign_out")).status == 401, expected == "401", "{label}");
        }
    }
    assert_eq!(fixture.read_workspace_state(), initial_state);
    for (_, call) in calls {
        fixture.owner_token.send_sync_call("docs", call).assert_status(200);
    }
}

/// The minimum access level that a page requires.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum AccessLevel {
    Account,
    Viewer,
    Editor,
    Owner,
    /// The page requires a local checkout, so it is unavailable to every role on a server.
    Checkout,
}

const PAGES: &[(&str, &str, AccessLevel)] = &[
    ("GET", "/", AccessLevel::Account),
    ("GET", "/tokens", AccessLevel::Account),
    ("GET", "/password", AccessLevel::Account),
    ("POST", "/", AccessLevel::Account),
    ("POST", "/tokens", AccessLevel::Account),
    ("POST", "/tokens/revoke", AccessLevel::Account),
    ("POST", "/password", AccessLevel::Account),
    ("POST", "/oauth/authorize", AccessLevel::Account),
    ("POST", "/sign-out", AccessLevel::Account),
    ("GET", "/w/docs", AccessLevel::Viewer),
    ("GET", "/w/docs/search?q=members", AccessLevel::Viewer),
    ("GET", "/w/docs/try?path=/web", AccessLevel::Viewer),
    ("GET", "/w/docs/item?id=team:memory", AccessLevel::Viewer),
    ("GET", "/w/docs/history", AccessLevel::Viewer),
    ("GET", "/w/docs/review", AccessLevel::Viewer),
    ("GET", "/w/docs/problems", AccessLevel::Viewer),
    ("GET", "/w/docs/stale", AccessLevel::Checkout),
    ("POST", "/w/docs/sample", AccessLevel::Editor),
    ("GET", "/w/docs/trash", AccessLevel::Viewer),
    ("GET", "/w/docs/activity", AccessLevel::Viewer),
    ("GET", "/w/docs/members", AccessLevel::Viewer),
    ("GET", "/w/docs/new?kind=memory", AccessLevel::Editor),
    ("GET", "/w/docs/edit?id=team:memory", AccessLevel::Editor),
    ("POST", "/w/docs/edit", AccessLevel::Editor),
    ("POST", "/w/docs/move", AccessLevel::Editor),
    ("POST", "/w/docs/delete", AccessLevel::Editor),
    ("POST", "/w/docs/confirm", AccessLevel::Editor),
    ("POST", "/w/docs/keep", AccessLevel::Editor),
    ("POST", "/w/docs/revert", AccessLevel::Editor),
    ("POST", "/w/docs/restore", AccessLevel::Editor),
    ("POST", "/w/docs/members", AccessLevel::Owner),
    ("POST", "/w/docs/invitations", AccessLevel::Owner),
    ("POST", "/w/docs/invitations/withdraw", AccessLevel::Owner),
];

#[test]
fn every_page_rejects_insufficient_credentials() {
    let fixture = PermissionFixture::new();
    let team = &fixture.team;
    let version =
        fixture.owner_token.call_expecting_success("read_memory", json!({ "memory_id": "team:memory" }))["version_id"]
            .take();
    let editor = team.owner.add_member("docs", "editor", "editor");
    let expired_user = team.owner.add_member("docs", "lapsed", "owner");
    team.database.execute_sql(
        "UPDATE secrets SET expires_at = 1
         WHERE grant_id IN (SELECT grants.id FROM grants JOIN users ON users.id = user_id WHERE users.name = 'lapsed')",
    );
    let viewer_id = team.owner.get_page("/w/docs/members").find_value_after("<td>viewer@example.com");
    let fields = [
        ("id", "team:memory"),
        ("version", version.as_str().unwrap()),
        ("revision", "1000001"),
        ("kind", "memory"),
        ("view", "review"),
        ("path", "/x"),
        ("user", &viewer_id),
        ("role", "owner"),
        ("email", "new@example.com"),
    ];
    let initial_state = fixture.read_workspace_state();
    for &(method, path, required_level) in PAGES {
        let request_page = |header: &str, value: &str| {
            let request = HTTP_CLIENT.request(method.parse().unwrap(), team.get_url(path)).header(header, value);
            send_request(if method == "POST" { add_form_body(request, &fields) } else { request })
        };
        for (header, value) in [
            ("cookie", String::new()),
            ("cookie", expired_user.cookie.clone()),
            ("cookie", format!("pathrule-session={}", fixture.owner_token.secret)),
            ("authorization", format!("Bearer {}", fixture.owner_token.secret)),
        ] {
            assert!(request_page(header, &value).get_header("location").starts_with("/sign-in?"), "{method} {path}");
        }
        for (user, user_level) in [
            (&fixture.outsider, AccessLevel::Account),
            (&fixture.viewer, AccessLevel::Viewer),
            (&editor, AccessLevel::Editor),
        ] {
            let expected = match user_level {
                _ if required_level == AccessLevel::Checkout => 404,
                _ if user_level >= required_level && method == "POST" => continue,
                _ if user_level >= required_level => 200,
                AccessLevel::Account => 404,
                _ => 403,
            };
            let response = request_page("cookie", &user.cookie);
            assert_eq!(response.status, expected, "{method} {path}: {}", response.text);
            assert!(user_level != AccessLevel::Account || !response.text.contains(MEMBERS_ONLY_TEXT));
        }
    }
    assert_eq!(fixture.read_workspace_state(), initial_state);
    editor.post_form("/", &[("name", "Mine")]).assert_status(403);
    fixture
        .outsider
        .post_form("/tokens", &[("name", "x"), ("days", "1"), ("workspace", "docs"), ("scope", READ_SCOPE)])
        .assert_status(404);
    editor.post_form("/w/docs/delete", &fields).assert_status(303);
    assert_ne!(fixture.read_workspace_state(), initial_state);
}

/// Fails if a route is added without a row in `PAGES`.
#[test]
fn page_table_lists_every_route() {
    const PUBLIC_ROUTES: &[&str] = &["/sign-in", "/join/{secret}"];
    let sources = [
        ("", include_str!("../../../server/src/team/pages/mod.rs")),
        ("/w/docs", include_str!("../../../server/src/console/mod.rs")),
    ];
    for (base, source) in sources {
        let routes: Vec<_> = source.split(".route(\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
        assert!(routes.len() > 10);
        for route in routes.into_iter().filter(|route| !PUBLIC_ROUTES.contains(route)) {
            let path = format!("{base}{route}").replace("{workspace}", "docs");
            let matches_route = |(_, page_path, _): &(_, &str, _)| {
                page_path.split('?').next().unwrap().trim_end_matches('/') == path.trim_end_matches('/')
            };
            assert!(PAGES.iter().any(matches_route), "{path}");
        }
    }
}
