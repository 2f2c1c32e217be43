//! Shell commands through the hook. The cases for the analysis itself are in `crates/policy/tests/shell_commands/`.

use super::create_policy_sandbox;
use crate::sandbox::Sandbox;

#[test]
fn hook_returns_each_decision_for_shell_command() {
    let sandbox = create_policy_sandbox();
    sandbox.write_rule("confirm-apply", "enforcement: confirm\nforbid_command: terraform apply", "");
    sandbox.write_rule("protect-home", "forbid_command: shred ~", "");
    for (working_directory, command, expected) in [
        (".", "sudo sh -c 'git push -f'", "no-force-push"),
        (".", "npm install", "pass"),
        ("web", "npm install", "pnpm-only"),
        (".", "rm src/generated/*.ts", "generated-code"),
        (".", "shred \"$HOME\"", "protect-home"),
        (".", "terraform apply", "ask"),
        (".", "rm .pathrule/rules/no-eval.md", "ask"),
        (".", "echo TODO >> web/app.ts", "warn"),
    ] {
        let agent = sandbox.create_agent("s").with_field("cwd", sandbox.get_path(working_directory));
        assert_eq!(agent.send_shell_call(command).describe_mismatch(expected), None, "{command}");
    }
}

#[test]
fn command_over_limit_is_denied_only_if_check_could_apply() {
    let sandbox = Sandbox::new();
    let send_command = |command: &str| sandbox.create_agent("s").send_shell_call(command);
    let nested_command = format!("{}true{}", "echo $(".repeat(20_000), ")".repeat(20_000));
    sandbox.write_rule("advice", "title: Advice", "");
    send_command(&nested_command).assert_decision("pass");
    let supervisor_pid = sandbox.run_json(&["daemon", "status"])["pid"].clone();

    sandbox.write_rule("no-force-push", "forbid_command: git push -f", "");
    let reply = send_command(&nested_command);
    reply.assert_decision("no-force-push");
    assert!(reply.get_decision_reason().contains("cannot be checked"), "{reply:?}");
    for invalid_command in ["\"'`$((<<", "fi done esac }", "\0\u{1}\u{feff}", "cat <<", "a |", "echo {\u{10FFFF}"] {
        send_command(invalid_command).assert_decision("pass");
    }
    let exponential_copies: String = (0..40).map(|index| format!("cp -r a a/{index}; ")).collect();
    assert!(
        send_command(&format!("echo > a/b; {exponential_copies}")).get_decision_reason().contains("cannot be checked")
    );
    send_command(&format!("cat > a.md <<'EOF'\n{}EOF", "git push -f (\n".repeat(100_000))).assert_decision("pass");
    send_command(&format!("{}git push -f", "true && ".repeat(2000))).assert_decision("no-force-push");
    assert_eq!(sandbox.run_json(&["daemon", "status"])["pid"], supervisor_pid);
}
