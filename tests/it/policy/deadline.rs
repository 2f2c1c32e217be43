//! The hook's behavior when a request is slow, large, or handled by no process.

use crate::sandbox::Sandbox;

#[test]
fn forbidden_command_is_denied_after_edit_of_many_large_files() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("no-eval", "forbid_code: eval($$$ARGS)", "");
    sandbox.write_rule("no-force-push", "forbid_command: git push -f", "");
    for index in 0..20 {
        sandbox.write_file(&format!("public/{index}.js"), "eval(a);\n".repeat(100_000));
    }
    let reply = sandbox.create_agent("s").send_shell_call("sed -i s/a/b/ public/*.js && git push -f");
    reply.assert_decision("no-force-push");
}

#[test]
fn large_request_is_checked_outside_supervisor() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("no-debugger", "forbid_text: debugger", "");
    let input = serde_json::json!({ "file_path": "a.js", "content": "x".repeat(5 << 20) + "debugger" });
    sandbox.create_agent("s").send_tool_call("Write", input).assert_decision("no-debugger");
    assert_eq!(sandbox.run_json(&["daemon", "stop"])["stopped"], false);
}
