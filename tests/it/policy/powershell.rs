//! The selection of the PowerShell dialect by the hook and by `pathrule why`.

use serde_json::json;

use super::create_policy_sandbox;

/// Deletes a `read_only` file in PowerShell. In `sh`, it runs an unknown program.
const DELETE_COMMAND: &str = r"Remove-Item -Recurse src\generated";

#[test]
fn claude_tool_name_selects_dialect() {
    let sandbox = create_policy_sandbox();
    for (tool, command, expected) in [
        ("PowerShell", DELETE_COMMAND, "generated-code"),
        ("PowerShell", "git push `\n  --force", "no-force-push"),
        ("PowerShell", "git commit -m @'\nDon't run\ngit push -f\n'@", "pass"),
        ("Bash", DELETE_COMMAND, "pass"),
    ] {
        let reply = sandbox.create_agent("s").send_tool_call(tool, json!({ "command": command }));
        assert_eq!(reply.describe_mismatch(expected), None, "{tool}: {command}");
    }
}

#[test]
fn copilot_tool_name_selects_dialect() {
    let sandbox = create_policy_sandbox();
    for (tool, is_denied) in [("powershell", true), ("bash", false)] {
        let arguments = json!({ "command": DELETE_COMMAND });
        let payload =
            json!({ "sessionId": tool, "cwd": sandbox.get_path("."), "toolName": tool, "toolArgs": arguments });
        let reply = sandbox.run_hook("copilot", "pre-tool-use", &payload);
        assert_eq!(reply.stdout.contains("\"deny\""), is_denied, "{tool}: {reply:?}");
    }
}

#[test]
fn why_shell_option_selects_dialect() {
    let sandbox = create_policy_sandbox();
    for (shell, is_denied) in [("powershell", true), ("sh", false)] {
        let explanation = sandbox.run_json(&["why", "--shell", shell, "--command", DELETE_COMMAND]);
        assert_eq!(explanation["items"][0]["outcome"] == "denies", is_denied, "{shell}: {explanation}");
    }
}
