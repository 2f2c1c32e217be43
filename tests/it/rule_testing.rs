//! Writing every rule key through each front end, examples, `pathrule test`, and the report options of `check`.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::ui::ConsoleProcess;

#[test]
fn options_write_and_remove_keys_and_failing_examples_are_refused() {
    let sandbox = Sandbox::new();
    let arguments = ["add", "rule", "--title", "Clean", "--forbid-text", "TODO", "--read-only=existing"];
    sandbox.run_pathrule(&[&arguments[..], &["--invalid-examples", "a\nTODO"]].concat()).assert_success();
    let checks = &sandbox.run_json(&["show", "clean"])["checks"];
    assert_eq!((&checks["read_only_existing"], &checks["invalid_examples"]), (&json!(true), &json!(["a\nTODO"])));

    let output = sandbox.run_pathrule(&["edit", "clean", "--forbid-text", "FIXME"]);
    assert!(output.status == Some(1) && output.stderr.contains("does not violate the rule"), "{output:?}");
    sandbox.run_pathrule(&["edit", "clean", "--read-only=false", "--invalid-examples", ""]).assert_success();
    assert_eq!(sandbox.read_file(".pathrule/rules/clean.md"), "---\ntitle: Clean\nforbid_text: TODO\n---\n");
}

#[test]
fn mcp_tools_write_and_read_keys() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.connect_mcp();
    let mut write_rule = |checks| {
        let arguments =
            json!({ "node_path": "/", "name": "Clean", "content": "Text.", "forbid_text": ["TODO"], "checks": checks });
        client.call_tool("write_rule", arguments)
    };
    assert_eq!(write_rule(json!({ "invalid_example": ["TODO"] }))["ok"], false);
    assert_eq!(write_rule(json!({ "valid_examples": ["TODO"] }))["ok"], false);
    assert_eq!(write_rule(json!({ "invalid_examples": ["TODO"] }))["ok"], true);
    let patch = json!({ "checks": { "read_only": "existing" } });
    assert_eq!(client.call_tool("update_rule", json!({ "rule_id": "clean", "patch": patch }))["ok"], true);
    let result = client.call_tool("read_rule", json!({ "rule_id": "clean" })).to_string();
    assert!(
        result.contains(r#""read_only":"existing""#) && result.contains(r#""invalid_examples":["TODO"]"#),
        "{result}"
    );
}

#[test]
fn console_writes_and_shows_keys() {
    let sandbox = Sandbox::new();
    let mut ui = ConsoleProcess::start_in_sandbox(&sandbox);
    ui.sign_in();
    let headers = ["host: 127.0.0.1", "content-type: application/x-www-form-urlencoded"];
    let form = "kind=rule&title=Clean&forbid_text=TODO&read_only=on&invalid_examples=a%0D%0ATODO%0D%0A---%0D%0ATODO";
    let page = ui.send_request("POST /edit", &headers, &format!("{form}&valid_examples=TODO")).body;
    assert!(page.contains("violates the rule"), "{page}");
    assert_eq!(ui.send_request("POST /edit", &headers, form).status, 303);
    let checks = &sandbox.run_json(&["show", "clean"])["checks"];
    assert_eq!((&checks["read_only"], &checks["invalid_examples"]), (&json!(true), &json!(["a\nTODO", "TODO"])));
    assert!(ui.get_page("/item?id=clean").body.contains("Invalid examples"));
    assert!(ui.get_page("/edit?id=clean").body.contains("a\nTODO\n---\nTODO</textarea>"));
}

#[test]
fn failing_example_or_invalid_rule_fails_test_and_check() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("good", "forbid_text: TODO\ninvalid_examples: TODO", "");
    sandbox.write_rule("wrong", "forbid_text: FIXME\ninvalid_examples: TODO", "");
    sandbox.write_rule("invalid", "forbid_text: '('", "");
    sandbox.run_pathrule(&["test", "good"]).assert_success();
    sandbox.run_pathrule(&["check", "--rule", "good"]).assert_success();
    for arguments in [&["test"][..], &["test", "wrong"], &["test", "missing"], &["check", "--rule", "wrong"]] {
        assert_eq!(sandbox.run_pathrule(arguments).status, Some(1), "{arguments:?}");
    }
    let rules = &sandbox.run_json(&["test"])["rules"];
    assert_eq!((&rules[1]["id"], &rules[1]["failures"][0]["line"]), (&json!("invalid"), &json!(2)));
    assert_eq!((&rules[2]["id"], &rules[2]["failures"][0]["line"]), (&json!("wrong"), &json!(3)));
}

#[test]
fn replay_lists_the_commits_that_add_a_violation() {
    let sandbox = Sandbox::new();
    let mut commit_ids = Vec::new();
    for text in ["TODO\n", "TODO\na\n", "TODO\na\nTODO b\n", "a\n"] {
        sandbox.write_file("a.txt", text);
        sandbox.commit_all();
        commit_ids.push(sandbox.run_git(&["rev-parse", "HEAD"]).trim().to_owned());
    }
    sandbox.write_file("a.txt", "TODO uncommitted\n");
    sandbox.write_rule("clean", "forbid_text: TODO", "");
    let list_commit_ids = |count| {
        let report = sandbox.run_pathrule(&["test", "--commits", count, "--json"]).assert_success().parse_json();
        Vec::from_iter(report["rules"][0]["commits"].as_array().unwrap().iter().map(|commit| commit["id"].clone()))
    };
    assert_eq!(list_commit_ids("100"), [json!(commit_ids[2]), json!(commit_ids[0])]);
    assert_eq!(list_commit_ids("3"), [json!(commit_ids[2])]);
    assert_eq!(sandbox.read_file("a.txt"), "TODO uncommitted\n");
}

#[test]
fn check_prints_a_summary_or_sarif() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("clean", "title: Clean\nforbid_text: TODO", "");
    sandbox.write_rule("other", "forbid_text: FIXME\nenforcement: advisory", "");
    sandbox.write_file("a b.txt", "FIXME\nTODO\nTODO\n");
    assert_eq!(
        sandbox.run_pathrule(&["check", "--summary"]).stdout,
        "clean: 2 errors, 0 warnings in 1 file\nother: 0 errors, 1 warning in 1 file\nChecked 1 file: 2 errors, 1 warning.\n"
    );
    let output = sandbox.run_pathrule(&["check", "--rule", "clean", "--format", "sarif"]);
    assert_eq!(output.status, Some(1));
    let run = &output.parse_json()["runs"][0];
    assert_eq!(run["tool"]["driver"]["rules"][0]["shortDescription"]["text"], "Clean");
    assert_eq!(run["results"].as_array().unwrap().len(), 2);
    assert_eq!(
        run["results"][0]["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "a%20b.txt" }, "region": { "startLine": 2 } })
    );
}
