//! The format 1 state of a linked checkout with unfinished turns. The fixture never changes: new code must open it.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, get_project_path, wait_until};
use crate::team::load_balancer::LoadBalancer;
use crate::team::server::{ALL_SCOPES, TeamDatabase};

/// The workspace root and the team server's URL at the time that the fixture was written.
const FIXTURE_ROOT: &str = "/tmp/pathrule-fixture/repo";
const FIXTURE_SERVER: &str = "http://127.0.0.1:47420";

struct Checkout {
    sandbox: Sandbox,
    replica_directory: PathBuf,
    /// Replaces the team server. It has no backend, so the checkout is offline.
    load_balancer: LoadBalancer,
}

/// Returns the hash that names a workspace's state files. It is also the hash of an item file, which `show` prints.
fn hash_root(root: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write_file(".pathrule/memories/root.md", root);
    sandbox.run_json(&["show", "root"])["version"].as_str().unwrap().into()
}

/// Copies the fixture into a sandbox, and updates its absolute paths, server URL and row timestamps.
fn open_fixture() -> Checkout {
    let (sandbox, load_balancer) = (Sandbox::without_workspace(), LoadBalancer::start());
    let fixture = get_project_path("tests/fixtures/format-1/linked");
    for (source, target) in
        [("workspace", &sandbox.repository), ("git", &sandbox.get_path(".git")), ("state", &sandbox.state_directory)]
    {
        sandbox.copy_directory(&fixture.join(source), target);
    }
    let root = sandbox.repository.to_str().unwrap();
    let (old_hash, new_hash) = (hash_root(FIXTURE_ROOT), hash_root(root));
    for template in ["team/repo-HASH", "ledgers/HASH.json"] {
        let [old, new] =
            [&old_hash, &new_hash].map(|hash| sandbox.state_directory.join(template.replace("HASH", hash)));
        fs::rename(old, new).unwrap();
    }
    let replica_directory = sandbox.state_directory.join(format!("team/repo-{new_hash}"));
    for file in ["binding.json", "link.json", "../logins.json"].map(|name| replica_directory.join(name)) {
        let text = fs::read_to_string(&file).unwrap();
        fs::write(file, text.replace(FIXTURE_ROOT, root).replace(FIXTURE_SERVER, &load_balancer.url)).unwrap();
    }
    // The fingerprint in `progress.json` covers modification times, which git does not store.
    for line in fs::read_to_string(fixture.join("replica-mtimes.txt")).unwrap().lines() {
        let (name, nanoseconds) = line.split_once(' ').unwrap();
        let modified = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds.parse().unwrap());
        fs::File::open(replica_directory.join(name)).unwrap().set_modified(modified).unwrap();
    }
    let sessions = rusqlite::Connection::open(sandbox.state_directory.join("data/sessions.db")).unwrap();
    sessions.execute("UPDATE turn SET root = ?, at = unixepoch()", [root]).unwrap();
    Checkout { sandbox, replica_directory, load_balancer }
}

/// Sends the stop event of `session`, and returns the reason for which it is blocked, if it is.
fn get_block_reason(sandbox: &Sandbox, session: &str) -> Option<String> {
    let output = sandbox.create_agent(session).send_event("stop", json!({ "stop_hook_active": false }));
    if output.stdout.is_empty() { None } else { output.parse_json()["reason"].as_str().map(String::from) }
}

#[test]
fn team_items_are_listed_and_enforced_offline() {
    let checkout = open_fixture();
    let sandbox = &checkout.sandbox;
    let listing = sandbox.run_json(&["list"]);
    let ids = listing["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap());
    let team_ids: Vec<_> = ids.filter(|id| id.starts_with("team:")).collect();
    assert_eq!(team_ids, ["team:no-eval", "team:cache-keys", "team:deploy"]);
    assert!(sandbox.create_agent("new").send_read_call("api/a.ts").get_context().contains("Keys contain the locale."));
    assert_eq!(
        sandbox.create_agent("new").send_write_call("api/a.ts", "eval(input)").get_reply_field("permissionDecision"),
        "deny"
    );
}

#[test]
fn sync_resumes_with_the_stored_login_cursor_and_outbox() {
    let Checkout { sandbox, replica_directory, load_balancer } = &open_fixture();
    let database = TeamDatabase::new(None);
    let server = database.start_server(&["--public-url", &load_balancer.url]);
    load_balancer.set_backends(&[&server.address]);
    let owner = server.create_first_owner();
    let logins_file = sandbox.state_directory.join("team/logins.json");
    let logins = fs::read_to_string(&logins_file).unwrap();
    fs::write(logins_file, logins.replace("TOKEN", &owner.create_token("bot", &["docs"], ALL_SCOPES).secret)).unwrap();
    let progress: Value = serde_json::from_slice(&fs::read(replica_directory.join("progress.json")).unwrap()).unwrap();

    sandbox.create_agent("new").start_session("startup");
    wait_until("the server receives the queued work entry and denial", || {
        let page = owner.get_page("/w/docs/activity").text;
        page.contains("Logged while offline") && page.contains("no-eval")
    });
    assert!(load_balancer.take_traffic().contains(&format!(r#""cursor":{}"#, progress["cursor"])));
}

#[test]
fn stored_turns_block_the_stop_event() {
    let checkout = open_fixture();
    for (session, expected) in [
        ("command-outstanding", Some("cargo test")),
        ("command-completed", None),
        ("already-blocked", None),
        ("violation", Some("web/new.ts:1")),
        ("rule-removed", Some("no-force")),
    ] {
        let reason = get_block_reason(&checkout.sandbox, session);
        assert_eq!(reason.is_some(), expected.is_some(), "{session}: {reason:?}");
        if let (Some(reason), Some(expected)) = (reason, expected) {
            assert!(reason.contains(expected), "{session}: {reason}");
        }
    }
}

#[test]
fn call_that_started_before_upgrade_is_checked() {
    let checkout = open_fixture();
    let sandbox = &checkout.sandbox;
    sandbox.commit_all();
    sandbox.write_file("web/old.ts", sandbox.read_file("web/old.ts") + "console.log('new');\n");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "make" }, "tool_use_id": "call-1" });
    sandbox.create_agent("script-running").send_event("post-tool-use", call);
    let reason = get_block_reason(sandbox, "script-running").unwrap();
    assert!(reason.contains("web/old.ts:2") && !reason.contains("web/old.ts:1"), "{reason}");
}

#[test]
fn stored_config_backup_restores_the_original_settings() {
    let (sandbox, fixture) = (Sandbox::new(), get_project_path("tests/fixtures/format-1/linked"));
    // A backup's file name is a hash of an absolute path, so an installation in the sandbox supplies the name.
    sandbox.write_file(".mcp.json", "{}");
    sandbox.run_pathrule(&["install-hooks", "--client", "claude"]).assert_success();
    let [stored_backup, backup] = [&fixture.join("state"), &sandbox.state_directory]
        .map(|state| state.join("install-receipts").read_dir().unwrap().next().unwrap().unwrap().path());
    fs::copy(stored_backup, backup).unwrap();
    sandbox.copy_directory(&fixture.join("workspace"), &sandbox.repository);

    sandbox.run_pathrule(&["uninstall-hooks", "--client", "claude"]).assert_success();
    assert_eq!(sandbox.read_file(".mcp.json"), "{ }\n");
}
