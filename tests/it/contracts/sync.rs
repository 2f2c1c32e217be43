//! The `/sync` protocol, the team commands, and the state of a linked checkout.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Transcript, parse_tool_calls, query_json, split_table};
use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, wait_until};
use crate::team::load_balancer::LoadBalancer;
use crate::team::server::{
    ALL_SCOPES, HTTP_CLIENT, READ_SCOPE, Team, TeamDatabase, UserSession, send_request, try_send_request,
};

/// The `call` of each request. A `{"change":…}` line is the `change` of a `write` call by an assistant.
const SERVER_CALLS: &str = r##"
    "identify"
    {"change":"create","kind":"rule","layer":"team","name":"clean","allow_duplicate":false,"patch":{"keys":{"title":"Clean","description":"Style","path":"/web","globs":"web/*.ts","forbid_text":"eval","sources":"a.ts","baseline":["a.ts@0123456789abcdef","b.ts","c.ts@none"]},"body":{"op":"replace","text":"Text."}}}
    {"change":"create","kind":"memory","layer":"team","name":null,"allow_duplicate":false,"patch":{"text":"---\ntitle: Cart\n---\n# Storage\nLocal.\n"}}
    {"change":"create","kind":"memory","layer":"team","name":null,"allow_duplicate":false,"patch":{"keys":{"title":"Cart"}}}
    {"change":"update","id":"team:clean","expected":"0000000000000000","patch":{"body":{"op":"replace","text":"New."}}}
    {"change":"update","id":"team:cart","expected":null,"patch":{"body":{"op":"replace_section","heading":"Storage","body":"Remote."}}}
    {"change":"revert","id":"team:cart","revision":null,"expected":null}
    {"change":"delete","id":"team:cart","expected":null}
    {"revisions":{"view":"trash"}}
    {"change":"restore","id":"team:cart"}
    {"change":"delete","id":"team:clean","expected":null}
    {"change":"delete","id":"team:missing","expected":null}
    {"revisions":{"view":"review","id":"team:clean"}}
    {"write":{"change":{"change":"keep","id":"team:clean","revision":1000007},"assistant":null}}
    {"revisions":{"view":"history","id":null,"before":null,"limit":20}}
    {"pull":{"cursor":null,"wait":false}}
    {"pull":{"cursor":{"number":1,"at":1},"wait":true}}
    {"publish":[{"id":"style","kind":"rule","text":"Tabs.\n"},{"id":"old","kind":"skill","text":null}]}
    "published"
    {"log":[{"number":1,"at":1800000000000,"kind":"work","author":{"person":null,"assistant":"bot"},"summary":"Done","path":"/web","files":["/web/a.ts"],"rule":null,"details":{"domain":"ui"}}]}
    "unknown"
    "sign_out"
"##;

const CLIENT_TOOL_CALLS: &str = r##"
    write_memory {"node_path":"/web","title":"Cart","content":"# Storage\nLocal.","layer":"team"}
    update_memory {"memory_id":"team:cart","content_edit":{"op":"prepend","text":"First."}}
    update_memory {"memory_id":"team:cart","content_edit":{"op":"str_replace","find":"First","replace":"Second"}}
    update_memory {"memory_id":"team:cart","content_edit":{"op":"replace_section","heading":"Storage","body":"Remote."}}
    log_activity {"task_summary":"Online"}
"##;

#[test]
fn server_responses_match_snapshot() {
    let team = Team::start_with_database(TeamDatabase::new(None), &[]);
    let mut transcript = Transcript::new(&team.database.sandbox);
    let token = team.owner.create_token("bot", &["docs"], ALL_SCOPES);
    for line in split_table(SERVER_CALLS) {
        let mut call: Value = serde_json::from_str(line).unwrap();
        if call.get("change").is_some() {
            call = json!({ "write": { "change": call, "assistant": "bot" } });
        }
        let response = token.send_sync_call("docs", call);
        transcript.record_value(&format!("{line} (HTTP {})", response.status), &response.parse_json());
    }
    let response =
        team.owner.create_token("reader", &["docs"], &[READ_SCOPE]).send_sync_call("docs", json!("published"));
    transcript.record_value(&format!("read-only token (HTTP {})", response.status), &response.parse_json());
    let entries = query_json(&team.database.sandbox.home_directory.join("team.db"), "SELECT entry FROM activity");
    transcript.record_value("team.db: activity.entry", &entries);

    let server = &team.server;
    let started = json!({ "url": server.url, "address": server.address, "first_owner": server.setup_link });
    transcript.record_value("pathrule serve", &started);
    transcript.record_commands(&format!("serve --database '{}' --reset-password owner@example.com", team.database.url));
    transcript.assert_snapshot("sync_responses");
}

#[test]
fn client_requests_and_state_match_snapshot() {
    let (database, load_balancer, sandbox) = (TeamDatabase::new(None), LoadBalancer::start(), Sandbox::new());
    let server = database.start_server(&["--public-url", &load_balancer.url]);
    load_balancer.set_backends(&[&server.address]);
    let owner = server.create_first_owner();
    let token = owner.create_token("bot", &["docs"], ALL_SCOPES);
    token.call_expecting_success(
        "write_rule",
        json!({ "node_path": "/web", "name": "Clean", "content": "Text.", "forbid_text": ["eval"] }),
    );
    sandbox.write_rule("style", "path: /web", "Tabs.");
    sandbox.write_rule("invalid", "path: [", "Text.");

    let mut transcript = Transcript::new(&sandbox);
    transcript.record_value("pathrule login", &run_browser_sign_in(&owner, &sandbox, &["login", &load_balancer.url]));
    transcript.record_commands("link docs");
    let mut client = sandbox.connect_mcp();
    for (label, tool, arguments) in parse_tool_calls(CLIENT_TOOL_CALLS) {
        transcript.record_value(label, &client.call_tool(tool, arguments));
    }
    transcript.record_commands(
        "edit team:cart --append More.
         revert team:cart
         rm team:cart
         restore team:cart
         history team:cart --limit 1
         review --keep team:clean
         publish
         export exported",
    );
    let mut traffic = String::new();
    wait_until("the supervisor sends the activity and a long poll", || {
        traffic += &load_balancer.take_traffic();
        traffic.contains(r#""wait":true"#) && !list_json_files(&sandbox).iter().any(|(name, _)| name.contains("outbox"))
    });

    load_balancer.set_backends(&[]);
    let result = client.call_tool("delete_memory", json!({ "memory_id": "team:cart" }));
    transcript.record_value("delete_memory while offline", &result);
    client.call_expecting_success("log_activity", json!({ "task_summary": "Offline" }));
    sandbox.create_agent("s").send_write_call("web/a.ts", "eval(input)");
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    drop(client);
    // Without a supervisor, `check` syncs, and stores the error in `progress.json`.
    sandbox.run_pathrule(&["check"]);
    for (name, value) in list_json_files(&sandbox) {
        transcript.record_value(&name, &value);
    }

    load_balancer.set_backends(&[&server.address]);
    transcript.record_commands("link --remove\nlogout");
    transcript.record_set("/sync requests", &extract_sync_requests(&(traffic + &load_balancer.take_traffic())));
    token.log_in(&sandbox);
    transcript.record_value("team/logins.json with a token", &list_json_files(&sandbox).pop().unwrap().1);
    let arguments = ["proxy", &format!("{}/mcp", load_balancer.url), "--sign-in"];
    transcript.record_value("pathrule proxy --sign-in", &run_browser_sign_in(&owner, &sandbox, &arguments));
    transcript.assert_snapshot("sync_client");
}

/// Runs `pathrule --json ARGUMENTS`, approves its OAuth request as `user`, and returns its output.
fn run_browser_sign_in(user: &UserSession, sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    command.arg("--json").args(arguments).env("BROWSER", "no-such-browser");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    let prompt = stderr.next().unwrap().unwrap();
    let url = prompt.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    _ = try_send_request(
        HTTP_CLIENT.get(user.grant_consent(send_request(HTTP_CLIENT.get(url)).get_header("location"))),
    );
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

/// Returns the masked relative path and the content of each JSON file under `oauth/` and `team/`, sorted by path.
fn list_json_files(sandbox: &Sandbox) -> Vec<(String, Value)> {
    let outbox_timestamp = regex::Regex::new(r"outbox/\d{15}").unwrap();
    let mut files = Vec::new();
    for directory in ["oauth", "team"] {
        for entry in
            walkdir::WalkDir::new(sandbox.state_directory.join(directory)).sort_by_file_name().into_iter().flatten()
        {
            let name = entry.path().strip_prefix(&sandbox.state_directory).unwrap().to_str().unwrap();
            if name.ends_with(".json")
                && let Ok(bytes) = fs::read(entry.path())
            {
                let name = outbox_timestamp.replace(name, "outbox/[time]").into_owned();
                files.push((name, serde_json::from_slice(&bytes).unwrap()));
            }
        }
    }
    files
}

/// Extracts the bodies of the `/sync` requests from raw HTTP `traffic`.
fn extract_sync_requests(traffic: &str) -> Vec<Value> {
    let mut requests = Vec::new();
    for (offset, _) in traffic.match_indices("{\"") {
        let mut values = serde_json::Deserializer::from_str(&traffic[offset..]).into_iter::<Value>();
        let Some(Ok(mut request)) = values.next() else { continue };
        // The cursor of a background pull depends on timing.
        if let Some(number @ Value::Number(_)) = request.pointer_mut("/call/pull/cursor/number") {
            *number = json!("[number]");
        }
        if request.get("call").is_some() {
            requests.push(request);
        }
    }
    requests
}
