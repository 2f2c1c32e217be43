//! The read tools, with and without a running supervisor.

use serde_json::json;

use super::client::get_field_values;
use crate::sandbox::Sandbox;

fn create_workspace() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("small", "title: Keep commits small", "One subject each.");
    sandbox.write_rule("typed", "title: No any\npath: /apps/web\nglobs: *.ts\nowner: web team", "Name the type.");
    sandbox.write_memory("cache", "title: The cache is per tab\npath: /apps/web", "Tabs share nothing.");
    sandbox.write_memory("refunds", "title: Refund webhooks arrive twice\npath: /billing", "Dedupe by event id.");
    sandbox.write_memory("history", "title: Where the name comes from", "A long story.");
    sandbox.write_skill("deploy", "name: deploy\ndescription: Ship the site\npath: /apps/web", "Step one.");
    sandbox
}

#[test]
fn get_context_returns_the_items_that_hooks_deliver() {
    for has_supervisor in [false, true] {
        let sandbox = create_workspace();
        if has_supervisor {
            sandbox.create_agent("s").start_session("startup");
        }
        let mut client = sandbox.connect_mcp();
        let file = sandbox.get_path("apps/web/a.ts");
        let arguments = json!({ "node_path": file, "user_intent": "why do refund webhooks arrive twice?" });
        let context = client.call_expecting_success("get_context", arguments);
        assert_eq!(get_field_values(&context["rules"], "content"), ["Name the type.", "One subject each."]);
        assert_eq!(get_field_values(&context["memories"], "id"), ["refunds", "cache"]);
        assert_eq!(context["skills"], json!([{ "id": "deploy", "title": "deploy", "description": "Ship the site" }]));
        assert_eq!(get_field_values(&context["read_next"], "id"), ["history"]);
        assert_eq!(
            context["workspace"],
            json!({ "name": "repo", "items": 6, "items_by_folder": { "/apps": 3, "/billing": 1 } })
        );
        // For a directory, a rule whose globs match only some of its files is listed in `read_next`.
        let context = client.call_expecting_success("get_context", json!({ "node_path": "apps/web" }));
        assert_eq!(get_field_values(&context["read_next"], "id"), ["typed", "history"]);
    }
}

#[test]
fn items_over_the_budget_are_listed_or_counted() {
    let sandbox = Sandbox::new();
    for number in 0..60 {
        sandbox.write_rule(&format!("r{number}"), "title: Rule", &format!("{number} ").repeat(400));
    }
    let context = sandbox.connect_mcp().call_expecting_success("get_context", json!({}));
    let [included_count, listed_count] =
        ["rules", "read_next"].map(|key| context[key].as_array().unwrap().len() as u64);
    assert_eq!(included_count + listed_count + context["not_listed"].as_u64().unwrap(), 60);
    assert!(context.to_string().len() < 16_000);
}

#[test]
fn read_tools_return_items_and_nodes_or_suggest_the_closest_match() {
    let sandbox = create_workspace();
    let mut client = sandbox.connect_mcp();
    let rule = client.call_expecting_success("read_rule", json!({ "rule_id": "typed", "unknown": 1 }));
    assert_eq!([&rule["node_path"], &rule["globs"][0], &rule["owner"]], ["/apps/web", "*.ts", "web team"]);
    assert_eq!(
        get_field_values(&client.call_expecting_success("get_tree", json!({}))["nodes"], "path"),
        ["/", "/apps", "/apps/web", "/billing"]
    );
    let apps = json!({ "path": "/apps", "rules": 0, "memories": 0, "skills": 0, "beneath": 3 });
    assert_eq!(
        client.call_expecting_success("get_tree", json!({ "root_path": "apps/", "depth": "0" }))["nodes"],
        json!([apps])
    );
    let root = client.call_expecting_success("get_node", json!({ "node_id": "/" }));
    assert_eq!((&root["children"][0], get_field_values(&root["rules"], "id")), (&apps, vec!["small"]));
    let result = client.call_expecting_success("search", json!({ "query": "tab type", "kind": "Rule" }));
    assert_eq!(get_field_values(&result["matches"], "id"), ["typed"]);
    assert_eq!(
        client.call_expecting_success("search", json!({ "query": "refund", "node_path": "/apps" }))["matches"],
        json!([])
    );

    for (tool, arguments, suggestion) in [
        ("read_memory", json!({ "memory_id": "refnuds" }), "`refunds`"),
        ("read_skill", json!({ "skill_id": "Deploy" }), "`deploy`"),
        ("get_node", json!({ "node_id": "/biling" }), "/billing"),
    ] {
        assert!(
            client.call_expecting_error(tool, arguments, "not_found")["message"].as_str().unwrap().contains(suggestion)
        );
    }
    sandbox.write_file("outside.md", "Not an item");
    client.call_expecting_error("read_memory", json!({ "memory_id": "../../outside" }), "not_found");
}

#[test]
fn goto_finds_a_node_and_makes_it_the_default() {
    let sandbox = create_workspace();
    let mut client = sandbox.connect_mcp();
    for target in ["/apps/web", "WEB", "aps/web", "cache"] {
        assert_eq!(
            client.call_expecting_success("goto", json!({ "target": target }))["node_path"],
            "/apps/web",
            "{target}"
        );
    }
    client.call_expecting_error("goto", json!({ "target": "nowhere" }), "not_found");
    assert_eq!(
        get_field_values(&client.call_expecting_success("list_memories", json!({}))["memories"], "preview"),
        ["Tabs share nothing."]
    );
    assert_eq!(sandbox.connect_mcp().call_expecting_success("get_context", json!({}))["node_path"], "/");
}

#[test]
fn pagination_returns_each_entry_exactly_once() {
    let sandbox = Sandbox::new();
    for number in 0..12 {
        sandbox.write_memory(&format!("m{number}"), &format!("path: /all/{number}, /all"), "Same words");
    }
    let mut client = sandbox.connect_mcp();
    for (tool, mut arguments, list, key) in [
        ("list_memories", json!({}), "memories", "id"),
        ("search", json!({ "query": "words" }), "matches", "id"),
        ("get_node", json!({ "node_id": "/all" }), "memories", "id"),
        ("get_node", json!({ "node_id": "/all" }), "children", "path"),
    ] {
        let mut values: Vec<String> = Vec::new();
        arguments["limit"] = 5.into();
        loop {
            let page = client.call_expecting_success(tool, arguments.clone());
            values.extend(get_field_values(&page[list], key).into_iter().map(String::from));
            let Some(cursor) = page.get("next_cursor") else { break };
            arguments["cursor"] = cursor.clone();
        }
        assert_eq!((values.len(), std::collections::BTreeSet::from_iter(&values).len()), (12, 12), "{tool}");
    }
}

#[test]
fn running_server_detects_added_changed_and_removed_external_rules() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("note", "path: /api/v1", "Text");
    sandbox.write_file("db/AGENTS.md", "# Refund webhooks arrive twice\nFirst.");
    let mut client = sandbox.connect_mcp();
    let arguments = json!({ "user_intent": "Why do refund webhooks arrive twice?" });
    let context = client.call_expecting_success("get_context", arguments.clone());
    assert_eq!(get_field_values(&context["rules"], "id"), ["db/AGENTS.md"]);
    assert_eq!(context["workspace"]["items_by_folder"], json!({ "/api": 1, "/db": 1 }));

    sandbox.write_file("db/AGENTS.md", "# Refund webhooks arrive twice\nSecond.");
    assert!(
        get_field_values(&client.call_expecting_success("get_context", arguments)["rules"], "content")[0]
            .ends_with("Second.")
    );
    sandbox.write_file("db/AGENTS.md", "Third.");
    assert_eq!(client.call_expecting_success("read_rule", json!({ "rule_id": "db/AGENTS.md" }))["content"], "Third.");
    sandbox.write_file("web/app/AGENTS.md", "New.");
    assert_eq!(
        get_field_values(&client.call_expecting_success("get_node", json!({ "node_id": "/web" }))["children"], "path"),
        ["/web/app"]
    );
    sandbox.write_file("cli/AGENTS.md", "New.");
    assert_eq!(client.call_expecting_success("read_rule", json!({ "rule_id": "cli/AGENTS.md" }))["content"], "New.");

    std::fs::remove_file(sandbox.get_path("db/AGENTS.md")).unwrap();
    client.call_expecting_error("read_rule", json!({ "rule_id": "db/AGENTS.md" }), "not_found");
    client.call_expecting_success("delete_memory", json!({ "memory_id": "note" }));
    let overview = client.call_expecting_success("get_context", json!({}))["workspace"].take();
    assert_eq!((&overview["items"], &overview["items_by_folder"]), (&json!(2), &json!({ "/cli": 1, "/web": 1 })));
}
