//! Compatibility with a team database that an earlier version wrote. The fixture never changes: every schema must open
//! it.

use serde_json::{Value, json};

use super::server::*;
use crate::sandbox::Sandbox;

#[test]
fn format_1_database_retains_users_items_and_history() {
    let sandbox = Sandbox::without_workspace();
    std::fs::create_dir_all(sandbox.state_directory.join("server")).unwrap();
    std::fs::write(sandbox.state_directory.join("server/team.db"), include_bytes!("../../fixtures/format-1/team.db"))
        .unwrap();
    let server = ServerProcess::start_in_sandbox(&sandbox, &[]);
    assert_eq!(server.setup_link, None);

    let [(owner, _), (viewer, viewer_token)] = ["owner", "viewer"].map(|role| {
        let fields = [("email", &*format!("{role}@example.com")), ("password", PASSWORD)];
        let user = UserSession::from_sign_in(
            &server.url,
            &send_request(add_form_body(HTTP_CLIENT.post(format!("{}/sign-in", server.url)), &fields)),
        );
        let token = user.create_token("later", &["docs"], ALL_SCOPES);
        let workspaces = token.call_expecting_success("list_workspaces", json!({}))["workspaces"].take();
        assert_eq!(workspaces, json!([{ "id": "docs", "name": "Docs", "role": role }]));
        (user, token)
    });
    let context = viewer_token.call_expecting_success("get_context", json!({ "node_path": "/web/app.ts" }));
    let get_column =
        |list: &Value, key: &str| Value::from_iter(list.as_array().unwrap().iter().map(|row| row[key].clone()));
    assert_eq!(get_column(&context["rules"], "id"), json!(["team:no-console", "tabs"]));
    assert_eq!(get_column(&context["memories"], "content"), json!(["Keys hold the locale, as in `café:de`."]));
    assert_eq!(get_column(&context["skills"], "id"), json!(["team:deploy"]));
    assert!(viewer.get_page("/w/docs/activity").text.contains("Moved the cache"));

    let history = viewer_token.send_sync_call("docs", json!({ "revisions": { "id": "team:cache-keys" } })).parse_json();
    assert_eq!(get_column(&history, "action"), json!(["update", "create"]));
    assert_eq!(history[1]["author"], json!({ "person": "Owner", "assistant": "bot" }));
    let review = viewer_token.send_sync_call("docs", json!({ "revisions": { "view": "review" } })).parse_json();
    assert_eq!((&review[0]["id"], &review[0]["status"]), (&json!("team:no-console"), &json!("proposed")));

    let checkout = owner.create_checkout();
    checkout.run_pathrule(&["revert", "team:cache-keys"]).assert_success();
    assert!(super::get_delivered_context(&checkout).contains("Keys hold the user."));
}
