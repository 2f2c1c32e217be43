//! A linked checkout continues to enforce its team rules, or reports why it cannot.

use std::fs;

use serde_json::json;

use super::server::*;
use super::{add_team_memory, get_delivered_context, get_team_finding, wait_until};
use crate::sandbox::{self, PATHRULE_EXECUTABLE, Sandbox};

#[test]
fn login_to_another_workspace_retains_the_linked_workspaces_items() {
    let team = Team::start();
    team.owner.post_form("/", &[("name", "Blog")]).assert_status(303);
    let checkout = team.owner.create_checkout();
    add_team_memory(&checkout, "Known", "Still in force.").assert_success();
    let blog_secret = team.owner.create_token("blog", &["blog"], ALL_SCOPES).secret;
    let login = sandbox::run_command(
        checkout.create_command(PATHRULE_EXECUTABLE).args(["login", &team.server.url, "--with-token"]),
        blog_secret,
    );
    assert!(login.assert_success().stderr.contains("has no access to `docs`"));
    wait_until("doctor reports the missing workspace", || {
        get_team_finding(&checkout)["message"].as_str().unwrap().contains("leaves out")
    });
    assert!(get_delivered_context(&checkout).contains("Still in force."));
    assert!(checkout.run_pathrule(&["check"]).stderr.contains("leaves out"));

    team.owner.create_token("both", &["blog", "docs"], ALL_SCOPES).log_in(&checkout);
    wait_until("sync resumes", || get_team_finding(&checkout)["level"] == "ok");
}

#[test]
fn check_syncs_without_a_supervisor_or_reports_the_replica_age() {
    let team = Team::start();
    let checkout = team.owner.create_checkout();
    wait_until("the supervisor is stopped", || checkout.run_json(&["daemon", "stop"])["stopped"] == true);
    let rule = json!({ "node_path": "/web", "name": "Clean", "content": "Text.", "forbid_text": ["debugger"] });
    team.owner.create_token("bot", &["docs"], ALL_SCOPES).call_expecting_success("write_rule", rule);
    checkout.write_file("web/b.ts", "debugger\n");
    let online_output = checkout.run_pathrule(&["check"]);
    assert_eq!((online_output.status, online_output.stderr.as_str()), (Some(1), ""));
    assert!(online_output.stdout.contains("team:clean"), "{online_output:#?}");

    drop(team.server);
    let offline_output = checkout.run_pathrule(&["check"]);
    assert!(
        offline_output.stdout.contains("team:clean") && offline_output.stderr.contains("as they were on"),
        "{offline_output:#?}"
    );
}

#[test]
fn new_repository_at_a_linked_path_does_not_inherit_the_link() {
    let team = Team::start();
    let checkout = team.owner.create_checkout();
    add_team_memory(&checkout, "Known", "For the team.").assert_success();
    checkout.commit_all();
    let (moved_repository, worktree) =
        (checkout.home_directory.join("moved"), checkout.home_directory.join("worktree"));
    let run_in_directory = |directory: &std::path::Path, args: &[&str]| {
        sandbox::run_command(checkout.create_command(PATHRULE_EXECUTABLE).current_dir(directory).args(args), "")
    };
    checkout.run_git(&["worktree", "add", "-q", worktree.to_str().unwrap()]);
    assert_eq!(run_in_directory(&worktree, &["check"]).assert_success().stderr, "");
    run_in_directory(&worktree, &["link", "docs"]).assert_success();
    assert!(get_delivered_context(&checkout).contains("For the team."));

    fs::rename(&checkout.repository, &moved_repository).unwrap();
    checkout.write_file(".pathrule/config.toml", "version = 1\n");
    checkout.run_git(&["init", "-q"]);
    assert!(add_team_memory(&checkout, "Unrelated", "Text").stderr.contains("pathrule link"));
    wait_until("the team items are no longer delivered", || get_delivered_context(&checkout).is_empty());
    assert_eq!(get_team_finding(&checkout)["level"], "warning");
    checkout.run_pathrule(&["link", "--remove"]).assert_success();
    assert_eq!(checkout.run_pathrule(&["check"]).assert_success().stderr, "");

    assert!(run_in_directory(&moved_repository, &["check"]).stderr.contains("was moved"));
    run_in_directory(&moved_repository, &["link", "docs"]).assert_success();
    assert!(run_in_directory(&moved_repository, &["list"]).stdout.contains("team:known"));
}

#[test]
fn publish_with_an_invalid_file_removes_no_published_item() {
    let (team, repository) = (Team::start(), Sandbox::new());
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    token.log_in(&repository);
    let publish = || repository.run_pathrule(&["publish", "--workspace", "docs"]);
    repository.write_rule("style", "path: /src", "Tabs.");
    publish().assert_success();
    repository.write_rule("style", "path: [/src", "Tabs.");
    assert_eq!(publish().status, Some(1));
    fs::rename(repository.get_path(".pathrule/rules/style.md"), repository.get_path(".pathrule/rules/style.txt"))
        .unwrap();
    assert_eq!(publish().status, Some(1));
    assert_eq!(token.call_expecting_success("get_context", json!({ "node_path": "/src" }))["rules"][0]["id"], "style");
}

#[test]
fn export_rejects_an_id_used_by_an_item_of_another_kind() {
    let (team, repository) = (Team::start(), Sandbox::new());
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    for name in ["First", "Same"] {
        token.call_expecting_success("write_rule", json!({ "node_path": "/web", "name": name, "content": name }));
    }
    token.log_in(&repository);
    repository.write_memory("same", "path: /web", "The repository's.");
    assert!(repository.run_pathrule(&["export", ".pathrule", "--workspace", "docs"]).stderr.contains("has the id"));
    assert!(!repository.get_path(".pathrule/rules").exists());
}
