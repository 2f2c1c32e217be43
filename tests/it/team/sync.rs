//! Linked checkouts: the data that they receive and send, and their behavior while the server is unreachable.

use serde_json::json;

use super::load_balancer::LoadBalancer;
use super::server::*;
use super::{add_team_memory, call_local_tool, get_delivered_context, get_team_finding, wait_until};
use crate::sandbox::Sandbox;

fn start_load_balanced_team() -> (Team, LoadBalancer) {
    let (database, load_balancer) = (TeamDatabase::new(get_postgres_url()), LoadBalancer::start());
    let server = database.start_server(&["--public-url", &load_balancer.url]);
    load_balancer.set_backends(&[&server.address]);
    (Team { owner: server.create_first_owner(), server, database }, load_balancer)
}

#[test]
fn changes_are_delivered_to_a_teammate_without_modifying_the_repository() {
    let team = Team::start();
    let (writer, reader) =
        (team.owner.create_checkout(), team.owner.add_member("docs", "reader", "viewer").create_checkout());
    writer.commit_all();
    add_team_memory(&writer, "Cache keys", "First text.").assert_success();
    assert!(get_delivered_context(&writer).contains("First text."));
    wait_until("the new item is delivered", || get_delivered_context(&reader).contains("First text."));

    let edit = json!({ "memory_id": "team:cache-keys", "content_edit": { "op": "append", "text": "More." } });
    assert_eq!(call_local_tool(&reader, "update_memory", edit.clone())["error"]["code"], "permission_denied");
    assert_eq!(call_local_tool(&writer, "update_memory", edit)["ok"], true);
    wait_until("the edit is delivered", || get_delivered_context(&reader).contains("More."));
    let history = reader.run_json(&["history", "team:cache-keys"]);
    assert_eq!(history["changes"][0]["author"], json!({ "person": "Owner", "assistant": "editor" }));

    writer.run_pathrule(&["rm", "team:cache-keys"]).assert_success();
    wait_until("the deleted item is no longer delivered", || get_delivered_context(&reader).is_empty());
    writer.run_pathrule(&["restore", "team:cache-keys"]).assert_success();
    wait_until("the restored item is delivered", || get_delivered_context(&reader).contains("More."));
    assert_eq!(writer.run_git(&["status", "--porcelain"]), "");

    reader.run_pathrule(&["link", "--remove"]).assert_success();
    assert_eq!(get_delivered_context(&reader), "");
}

#[test]
fn offline_checkout_serves_reads_saves_unsent_text_and_queues_activity() {
    let (team, load_balancer) = start_load_balanced_team();
    let checkout = team.owner.create_checkout();
    add_team_memory(&checkout, "Known", "Known before.").assert_success();
    assert_eq!(get_team_finding(&checkout)["level"], "ok");
    load_balancer.set_backends(&[]);

    assert!(get_delivered_context(&checkout).contains("Known before."));
    assert_eq!(
        call_local_tool(&checkout, "read_memory", json!({ "memory_id": "team:known" }))["content"],
        "Known before."
    );
    let write_arguments = json!({ "node_path": "/", "title": "New", "content": "Hard-won text.", "layer": "team" });
    let error = call_local_tool(&checkout, "write_memory", write_arguments)["error"].take();
    assert_eq!(error["code"], "offline");
    let unsent_file =
        error["message"].as_str().unwrap().split_once("saved in ").unwrap().1.split_inclusive(".md").next().unwrap();
    assert!(std::fs::read_to_string(unsent_file).unwrap().contains("Hard-won text."));
    assert_eq!(call_local_tool(&checkout, "log_activity", json!({ "task_summary": "Done on a train" }))["ok"], true);
    wait_until("doctor warns", || get_team_finding(&checkout)["level"] == "warning");
    assert!(
        get_team_finding(&checkout)["message"].as_str().unwrap().contains("synced just now, and activity entries wait")
    );

    load_balancer.set_backends(&[&team.server.address]);
    wait_until("the server receives the activity", || {
        team.owner.get_page("/w/docs/activity").text.matches("Done on a train").count() == 1
    });
    wait_until("doctor reports no warning", || get_team_finding(&checkout)["level"] == "ok");
}

#[test]
fn removing_a_member_stops_sync_and_clears_the_replica() {
    let (team, load_balancer) = start_load_balanced_team();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let write_memory = |text: &str| {
        token.call_expecting_success("write_memory", json!({ "node_path": "/web", "title": text, "content": text }))
    };
    let member = team.owner.add_member("docs", "leaver", "editor");
    let checkout = member.create_checkout();
    write_memory("While a member");
    wait_until("the item is delivered", || get_delivered_context(&checkout).contains("While a member"));

    team.owner.set_role("leaver", None).assert_status(303);
    let direct_token = Token { url: format!("http://{}", team.server.address), ..token.clone() };
    load_balancer.take_traffic();
    direct_token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/web", "title": "Later", "content": "After leaving" }),
    );
    wait_until("the replica is emptied", || get_delivered_context(&checkout).is_empty());
    assert_eq!(get_team_finding(&checkout)["level"], "problem");
    assert!(!load_balancer.take_traffic().contains("After leaving"));
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(load_balancer.take_traffic(), "");

    team.owner.add_member("docs", "leaver", "editor").log_in(&checkout);
    wait_until("sync resumes", || get_delivered_context(&checkout).contains("After leaving"));
}

#[test]
fn expired_token_is_refreshed_and_logout_revokes_it() {
    let team = Team::start();
    let checkout = team.owner.create_checkout();
    team.database.execute_sql("UPDATE secrets SET expires_at = 1 WHERE purpose = 'bearer'");
    add_team_memory(&checkout, "Later", "An hour on.").assert_success();
    assert!(team.owner.get_page("/tokens").text.contains("<td>Pathrule"));
    checkout.run_pathrule(&["logout"]).assert_success();
    assert!(!team.owner.get_page("/tokens").text.contains("<td>Pathrule"));
    assert!(add_team_memory(&checkout, "Refused", "Text").stderr.contains("pathrule login"));
    assert!(get_delivered_context(&checkout).contains("An hour on."));
}

#[test]
fn source_files_and_prompts_are_not_sent_to_the_server() {
    let (team, load_balancer) = start_load_balanced_team();
    let checkout = team.owner.create_checkout();
    checkout.write_file("web/app.ts", "const PRIVATE_source = 1;\n");
    let checks = "path: /web\nsources: web/app.ts\nforbid_text: 'eval.*'\nforbid_command: git push --force";
    checkout.write_rule("guarded", checks, "A published rule.");
    checkout.write_skill("deploy", "path: /web", "A published skill.");
    checkout.write_file(".pathrule/skills/deploy/run.sh", "echo PRIVATE_script\n");
    checkout.run_pathrule(&["publish"]).assert_success();
    checkout
        .run_pathrule(&["add", "rule", "--personal", "--title", "PRIVATE rule", "--forbid-text", "mine"])
        .assert_success();

    let agent = checkout.create_agent("session");
    agent.start_session("startup");
    agent.submit_prompt("PRIVATE_prompt about web/app.ts");
    agent.send_read_call("web/app.ts");
    let web_agent = agent.with_field("cwd", checkout.get_path("web"));
    let denied_calls = [
        agent.send_write_call("api/a.ts", "mine"),
        agent.send_write_call("web/a.ts", "eval(PRIVATE_edit)"),
        web_agent.send_shell_call("git push --force PRIVATE_branch"),
    ];
    assert!(denied_calls.iter().all(|output| output.get_reply_field("permissionDecision") == "deny"));
    call_local_tool(&checkout, "get_context", json!({ "user_intent": "PRIVATE_intent", "node_path": "/web" }));
    call_local_tool(&checkout, "search", json!({ "query": "PRIVATE_query" }));
    let memory = json!({
        "node_path": "/web", "title": "Fact", "content": "A team memory.", "sources": ["web/app.ts"], "layer": "team",
    });
    assert_eq!(call_local_tool(&checkout, "write_memory", memory)["ok"], true);
    call_local_tool(&checkout, "log_activity", json!({ "task_summary": "A summary." }));
    wait_until("the server receives the activity", || {
        let page = team.owner.get_page("/w/docs/activity").text;
        page.contains("A summary.") && page.contains("guarded")
    });

    let traffic = load_balancer.take_traffic();
    assert!(["A published rule.", "A team memory.", "\"denial\""].iter().all(|expected| traffic.contains(expected)));
    let leaks: Vec<_> = traffic.lines().filter(|line| line.to_lowercase().contains("private")).collect();
    assert_eq!(leaks, [""; 0]);
    assert!(!traffic.contains(&*checkout.repository.to_string_lossy()));
}

#[test]
fn sync_is_incremental_and_cached_reads_send_no_request() {
    let (team, load_balancer) = start_load_balanced_team();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    // Large enough that the first pull needs several pages.
    let filler = "Words that stay as they are. ".repeat(3000);
    for number in 0..30 {
        token.call_expecting_success(
            "write_memory",
            json!({ "node_path": "/old", "title": format!("Old {number}"), "content": filler }),
        );
    }
    let checkout = team.owner.create_checkout();
    assert_eq!(checkout.run_json(&["list"])["items"].as_array().unwrap().len(), 30);
    checkout.run_pathrule(&["daemon", "stop"]).assert_success();
    token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/web", "title": "New", "content": "One change." }),
    );
    load_balancer.take_traffic();
    wait_until("the change arrives", || get_delivered_context(&checkout).contains("One change."));
    assert!(load_balancer.take_traffic().len() < 5000);

    checkout.run_pathrule(&["daemon", "stop"]).assert_success();
    load_balancer.take_traffic();
    for command in [&["show", "team:new"][..], &["search", "change"], &["context", "--path", "web"]] {
        assert!(checkout.run_pathrule(command).assert_success().stdout.contains("New"), "{command:?}");
    }
    assert_eq!(load_balancer.take_traffic(), "");
    token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/web", "title": "Newer", "content": "Not synced yet." }),
    );
    assert!(checkout.run_pathrule(&["show", "team:newer"]).stdout.contains("Not synced yet."));
}

#[test]
fn replica_resyncs_with_a_server_restored_from_a_backup() {
    let (team, load_balancer) = start_load_balanced_team();
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    let checkout = team.owner.create_checkout();
    add_team_memory(&checkout, "Backed up", "In the backup.").assert_success();
    add_team_memory(&checkout, "Lost", "After the backup.").assert_success();
    load_balancer.set_backends(&[]);
    drop(team.server);
    team.database.execute_sql(
        "DELETE FROM items WHERE number > 1000001; DELETE FROM revisions WHERE number > 1000001;
         UPDATE workspaces SET last_change = 1000001",
    );
    let server = team.database.start_server(&["--public-url", &load_balancer.url]);
    let direct_token = Token { url: format!("http://{}", server.address), ..token };
    direct_token.call_expecting_success(
        "write_memory",
        json!({ "node_path": "/web", "title": "Same number", "content": "After the restore." }),
    );
    load_balancer.set_backends(&[&server.address]);
    wait_until("the replica equals the server", || {
        let context = get_delivered_context(&checkout);
        context.contains("In the backup.")
            && context.contains("After the restore.")
            && !context.contains("After the backup.")
    });
}

#[test]
fn modified_replica_files_are_repaired() {
    let team = Team::start();
    let checkout = team.owner.create_checkout();
    for title in ["Edited", "Removed", "Emptied"] {
        add_team_memory(&checkout, title, "As written.").assert_success();
    }
    let (expected_context, items) = (get_delivered_context(&checkout), checkout.run_json(&["list"])["items"].take());
    let corrupt_item_file = |index: usize, text: Option<&str>| {
        checkout.run_pathrule(&["daemon", "stop"]).assert_success();
        let file = items[index]["file"].as_str().unwrap();
        std::fs::remove_file(file).unwrap();
        if let Some(text) = text {
            std::fs::write(file, text).unwrap();
        }
    };
    for (index, text) in [Some("---\npath: /web\n---\nBy hand."), Some("")].into_iter().enumerate() {
        corrupt_item_file(index, text);
        wait_until("the supervisor repairs the replica", || get_delivered_context(&checkout) == expected_context);
    }
    corrupt_item_file(2, None);
    assert_eq!(checkout.run_json(&["link", "docs"])["items"], 3);
}

#[test]
fn team_item_is_stale_after_a_source_change_until_edited_or_confirmed() {
    let team = Team::start();
    let checkout = team.owner.create_checkout();
    let is_stale = || checkout.run_json(&["list"])["items"][0]["stale"] == true;
    checkout.write_file("web/db.ts", "one");
    let memory =
        json!({ "node_path": "/web", "title": "Db", "content": "Text.", "sources": ["web/db.ts"], "layer": "team" });
    assert_eq!(call_local_tool(&checkout, "write_memory", memory)["ok"], true);
    assert!(!is_stale());
    for (text, args, clears_staleness) in [
        ("two", &["edit", "team:db", "--title", "Database"][..], false),
        ("two", &["edit", "team:db", "--append", "More."], true),
        ("three", &["review", "--confirm", "team:db"], true),
    ] {
        checkout.write_file("web/db.ts", text);
        assert!(is_stale(), "{args:?}");
        checkout.run_pathrule(args).assert_success();
        assert_eq!(is_stale(), !clears_staleness, "{args:?}");
    }
}

#[test]
fn usage_errors_name_the_next_command() {
    let (team, sandbox) = (Team::start(), Sandbox::new());
    assert!(sandbox.run_pathrule(&["link", "docs"]).stderr.contains("pathrule login URL"));
    assert!(sandbox.run_pathrule(&["publish"]).stderr.contains("pathrule link"));
    assert!(add_team_memory(&sandbox, "Early", "Text").stderr.contains("pathrule link"));
    team.owner.create_token("ci", &["docs"], ALL_SCOPES).log_in(&sandbox);
    assert!(sandbox.run_pathrule(&["link", "dcos"]).stderr.contains("it has access to docs"));
}
