//! Remote MCP: versions, history, the trash and review on the server, and a repository's published items.

use serde_json::{Value, json};

use super::get_delivered_context;
use super::server::*;
use crate::sandbox::Sandbox;

fn get_ids(list: &Value) -> Vec<&str> {
    list.as_array().map_or(vec![], |list| list.iter().map(|item| item["id"].as_str().unwrap()).collect())
}

#[test]
fn writes_are_versioned_attributed_and_reversible() {
    let team = Team::start();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let write_arguments = json!({ "node_path": "/web", "title": "Cache keys", "content": "One." });
    let first = token.call_expecting_success("write_memory", write_arguments.clone());
    let (id, version) = (&first["id"], &first["version_id"]);
    assert_eq!(token.call_tool("write_memory", write_arguments)["error"]["existing_id"], "team:cache-keys");
    let update = json!({ "memory_id": id, "content": "Two.", "expected_version_id": version });
    let second = token.call_expecting_success("update_memory", update.clone());
    assert_eq!(token.call_tool("update_memory", update)["error"]["current_version_id"], second["version_id"]);

    token.call_expecting_success("delete_memory", json!({ "memory_id": id }));
    assert_eq!(token.call_tool("read_memory", json!({ "memory_id": id }))["error"]["code"], "not_found");
    let list_trash = || token.send_sync_call("docs", json!({ "revisions": { "view": "trash" } })).parse_json();
    assert_eq!(get_ids(&list_trash()), ["team:cache-keys"]);
    token.call_expecting_success("update_memory", json!({ "memory_id": id, "restore": true }));
    assert_eq!(
        (list_trash(), &token.call_expecting_success("read_memory", json!({ "memory_id": id }))["content"]),
        (json!([]), &json!("Two."))
    );

    let history = token.send_sync_call("docs", json!({ "revisions": { "id": id } })).parse_json();
    let actions: Vec<_> = history.as_array().unwrap().iter().map(|change| &change["action"]).collect();
    assert_eq!(actions, ["restore", "delete", "update", "create"]);
    assert_eq!(history[0]["author"], json!({ "person": "Owner", "assistant": "bot" }));

    token.call_expecting_success("delete_memory", json!({ "memory_id": id }));
    team.database.execute_sql("UPDATE revisions SET at = at - 2678400000");
    assert_eq!(
        (list_trash(), &token.call_tool("update_memory", json!({ "memory_id": id, "restore": true }))["ok"]),
        (json!([]), &json!(false))
    );
}

#[test]
fn only_a_user_can_weaken_a_rule() {
    let team = Team::start();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let rule = json!({ "node_path": "/web", "name": "No console", "content": "Use log.", "forbid_text": ["console"] });
    token.call_expecting_success("write_rule", rule);
    let checkout = team.owner.create_checkout();
    let is_write_denied = || {
        checkout.create_agent("a").send_write_call("web/a.ts", "console").get_reply_field("permissionDecision")
            == "deny"
    };

    let weakening_update = json!({ "rule_id": "team:no-console", "patch": { "enforcement": "advisory" } });
    assert_eq!(token.call_tool("update_rule", weakening_update.clone())["error"]["code"], "needs_review");
    assert_eq!(super::call_local_tool(&checkout, "update_rule", weakening_update)["error"]["code"], "needs_review");
    let write_as_user = |change: Value| {
        token.send_sync_call("docs", json!({ "write": { "change": change } })).parse_json()["code"].take()
    };
    assert_eq!(write_as_user(json!({ "change": "delete", "id": "team:no-console" })), "needs_review");
    assert_eq!(
        write_as_user(json!({ "change": "keep", "id": "team:no-console", "revision": 1000002 })),
        "permission_denied"
    );
    assert!(is_write_denied());

    assert_eq!(checkout.run_json(&["review"])["changes"].as_array().unwrap().len(), 4);
    checkout.run_pathrule(&["review", "--keep", "1000002"]).assert_success();
    assert!(!is_write_denied());
    checkout.run_pathrule(&["revert", "team:no-console"]).assert_success();
    assert!(is_write_denied());
}

#[test]
fn tool_catalog_omits_features_that_require_a_checkout_or_session() {
    let team = Team::start();
    let tools = send_request(team.owner.create_token("bot", &["docs"], ALL_SCOPES).build_rpc_request(
        &HTTP_CLIENT,
        "tools/list",
        json!({}),
    ))
    .text
    .to_lowercase();
    assert!(tools.contains("workspace_id"));
    for local_term in ["cwd", "layer", "personal", "becomes the default", "verify"] {
        assert!(!tools.contains(local_term), "{local_term}");
    }
}

#[test]
fn workspaces_are_isolated() {
    let team = Team::start();
    team.owner.post_form("/", &[("name", "Docs")]);
    let token = team.owner.create_token("bot", &["docs", "docs-2"], ALL_SCOPES);
    assert_eq!(token.call_tool("get_tree", json!({}))["error"]["code"], "invalid_args");
    for id in ["docs", "docs-2"] {
        token.call_expecting_success(
            "write_memory",
            json!({ "workspace_id": id, "node_path": "/", "title": "Same", "content": id }),
        );
        token.call_expecting_success(
            "log_activity",
            json!({ "workspace_id": id, "task_summary": format!("Worked in {id}.") }),
        );
    }
    let arguments = json!({ "workspace_id": "docs", "memory_id": "team:same" });
    assert_eq!(token.call_expecting_success("read_memory", arguments)["content"], "docs");
    let page = team.owner.get_page("/w/docs/activity").text;
    assert!(page.contains("Worked in docs.") && !page.contains("docs-2"));
    for (field, value) in [("layer", "personal"), ("content", "a\0b")] {
        let mut arguments = json!({ "workspace_id": "docs", "node_path": "/", "title": "Odd", "content": "x" });
        arguments[field] = value.into();
        assert_eq!(token.call_tool("write_memory", arguments)["error"]["code"], "invalid_args", "{field}");
    }
}

#[test]
fn publish_mirrors_repository_items_for_hosted_agents_only() {
    let team = Team::start();
    let (token, repository, teammate) =
        (team.owner.create_token("ci", &["docs"], ALL_SCOPES), Sandbox::new(), team.owner.create_checkout());
    for checkout in [&repository, &teammate] {
        checkout.write_rule("style", "path: /web", "Indent with tabs.");
    }
    repository.write_memory("old", "path: /web", "Soon gone.");
    repository.run_pathrule(&["add", "rule", "--personal", "--title", "Mine", "--forbid-text", "x"]).assert_success();
    token.log_in(&repository);
    let publish = || {
        let report = repository.run_json(&["publish", "--workspace", "Docs"]);
        ["sent", "removed", "unchanged"].map(|key| report[key].as_u64().unwrap())
    };
    assert_eq!((publish(), publish()), ([2, 0, 0], [0, 0, 2]));
    std::fs::remove_file(repository.get_path(".pathrule/memories/old.md")).unwrap();
    assert_eq!(publish(), [0, 1, 1]);

    token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/web", "title": "Shared", "content": "From the team." }),
    );
    let context = token.call_expecting_success("get_context", json!({ "user_intent": "Tidy web/app.ts" }));
    assert_eq!((get_ids(&context["rules"]), get_ids(&context["memories"])), (vec!["style"], vec!["team:shared"]));
    assert_eq!(token.call_tool("delete_rule", json!({ "rule_id": "style" }))["error"]["code"], "invalid_args");
    token
        .send_sync_call("docs", json!({ "publish": [{ "id": "team:shared", "kind": "memory", "text": null }] }))
        .assert_status(400);

    super::wait_until("the team item is delivered", || get_delivered_context(&teammate).contains("From the team."));
    assert_eq!(get_delivered_context(&teammate).matches("Indent with tabs.").count(), 1);
}

#[test]
fn absolute_client_path_is_rejected_with_a_relative_suggestion() {
    let team = Team::start();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let build_rule = |path: &str| json!({ "node_path": path, "name": path, "content": path });
    token.call_expecting_success("write_rule", build_rule("/web"));
    let result = token.call_tool("get_context", json!({ "node_path": "/srv/shop/web/a.ts" }));
    assert!(result["error"]["message"].as_str().unwrap().contains("such as `web/a.ts`"), "{result}");
    assert_eq!(token.call_tool("write_rule", build_rule("/home/agent/shop/api"))["error"]["code"], "invalid_args");
    for path in ["/api/new/a.ts", "packages/web", "/packages/web/a.ts"] {
        token.call_expecting_success("write_rule", build_rule(path));
    }
}

#[test]
fn export_creates_a_workspace_and_overwrites_no_file() {
    let team = Team::start();
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    for (kind, name) in [("memory", "Fact"), ("rule", "Rule"), ("skill", "Deploy"), ("memory", "Deleted")] {
        token.call_expecting_success(
            &format!("write_{kind}"),
            json!({ "node_path": "/web", "name": name, "content": "Text." }),
        );
    }
    token.call_expecting_success("delete_memory", json!({ "memory_id": "team:deleted" }));
    let sandbox = Sandbox::new();
    token.log_in(&sandbox);
    let export = || sandbox.run_pathrule(&["export", ".pathrule", "--workspace", "docs"]);
    export().assert_success();
    assert_eq!(get_ids(&sandbox.run_json(&["list"])["items"]), ["rule", "fact", "deploy"]);
    export().assert_success();
    sandbox.write_memory("fact", "path: /web", "Changed here.");
    assert!(
        export().stderr.contains("differs")
            && sandbox.read_file(".pathrule/memories/fact.md").contains("Changed here.")
    );
}
