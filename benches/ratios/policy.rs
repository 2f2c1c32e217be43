//! Policy evaluation: tool calls under 200 strict rules, compared with `cat` and `longline`, and `check`, compared with
//! ripgrep. A comparison is skipped if its program is not on `PATH`.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::sandbox::{HOOK_EXECUTABLE, PATHRULE_EXECUTABLE, Sandbox};
use crate::timer::{Samples, report_figure, time_process};

const RULE_COUNT: usize = 200;
const ROUNDS: usize = 400;
const FILE_COUNT: usize = 50;
const COLD_ROUNDS: usize = 30;
const CHECKED_FILE_COUNT: usize = 50_000;
const CHECK_ROUNDS: usize = 5;

/// Generates about 4 KB of TypeScript.
fn generate_source(rng: &mut Rng) -> String {
    let function = |number| {
        let factor = rng.u32(..);
        format!(
            "export function total{number}(items: Item[]): number {{\n  return sum(items) * {factor}; // cents\n}}\n\n"
        )
    };
    (0..40).map(function).collect()
}

/// Creates the worst case: every rule applies to the edited file and to the working directory of the commands.
fn create_policy_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 0..RULE_COUNT - 3 {
        let check = match number % 5 {
            0 => format!("forbid_command: git task{number} --force|-f"),
            1 => format!("forbid_command: tool{number} deploy|destroy"),
            2 => format!("globs: '**/*.ts'\nforbid_text: 'legacy{number}\\.\\w+\\('"),
            3 => format!("globs: '**/*.ts'\nforbid_code: 'unsafeCall{number}($$$ARGS)'"),
            _ => format!("globs: '**/generated{number}/**'\nread_only: true"),
        };
        sandbox.write_rule(
            &format!("rule-{number}"),
            &format!("title: Rule {number}\n{check}"),
            "Do it the other way.",
        );
    }
    sandbox.write_rule("no-force-push", "forbid_command: git push --force|-f", "Open a new pull request.");
    sandbox.write_rule("use-logger", "forbid_text: 'console\\.log\\('", "Use the logger.");
    sandbox.write_rule("no-eval", "forbid_code: 'eval($$$ARGS)'", "Parse it.");
    let rng = &mut Rng::with_seed(1);
    for number in 0..FILE_COUNT {
        sandbox.write_file(&format!("web/file{number}.ts"), generate_source(rng));
    }
    sandbox
}

fn is_installed(sandbox: &Sandbox, program: &str) -> bool {
    let found = sandbox.create_command(program).arg("--version").output().is_ok();
    if !found {
        report_figure(program, 0, "not on PATH, so not compared");
    }
    found
}

fn build_shell_call(command: &str) -> Value {
    json!({ "tool_name": "Bash", "tool_input": { "command": command } })
}

fn build_edit_call(file_index: usize, statement: &str) -> Value {
    let input = json!({
        "file_path": format!("web/file{file_index}.ts"),
        "old_string": "total7(",
        "new_string": format!("other() {{ {statement} }}\nfunction total7("),
    });
    json!({ "tool_name": "Edit", "tool_input": input })
}

/// Measures the hook on allowed and denied tool calls. The rule count is fixed.
pub fn measure_tool_calls(_: &[usize]) {
    let sandbox = create_policy_sandbox();
    let has_longline = is_installed(&sandbox, "longline");
    let rng = &mut Rng::with_seed(2);
    let mut build_payload = |fields: &Value| {
        sandbox.create_agent(&format!("{:x}", rng.u128(..))).build_payload("pre-tool-use", fields.clone()).to_string()
    };
    let create_hook_command = || {
        let mut command = sandbox.create_command(HOOK_EXECUTABLE);
        command.args(["claude", "pre-tool-use"]);
        command
    };
    let calls = [
        ("a command that passes", build_shell_call("git status --short && git diff | head -50"), false),
        ("a command that is denied", build_shell_call("git add -A && git commit -m wip && git push --force"), true),
        ("a command that may run a script", build_shell_call("cd web && pnpm test 2>&1 | tail -20"), false),
        ("a shell write", build_shell_call("cat >> web/file2.ts <<'EOF'\nrun();\nEOF"), false),
        ("an edit that passes", build_edit_call(1, "run();"), false),
        ("an edit that a text rule denies", build_edit_call(1, "console.log(1);"), true),
        ("a later edit that a code rule denies", build_edit_call(1, "eval(text);"), true),
    ];
    for (name, fields, is_denied) in &calls {
        let (mut cat_samples, mut peer_samples) = (Samples::default(), Samples::default());
        for _ in 0..ROUNDS {
            let reply =
                cat_samples.time_against_cat(&sandbox, &mut create_hook_command(), build_payload(fields).as_bytes());
            assert_eq!(reply.contains("\"deny\""), *is_denied, "{name}: {reply}");
        }
        cat_samples.print_report(name, RULE_COUNT, Some(2.5));
        if has_longline && fields["tool_name"] == "Bash" {
            for _ in 0..ROUNDS / 4 {
                let stdin = build_payload(fields);
                let (peer, peer_output) = time_process(&mut sandbox.create_command("longline"), stdin.as_bytes());
                assert!(peer_output.contains("permissionDecision"), "longline returned no decision: {peer_output}");
                peer_samples.add_pair(time_process(&mut create_hook_command(), stdin.as_bytes()).0, peer);
            }
            peer_samples.print_report("  against longline", RULE_COUNT, Some(0.33));
        }
    }
    // The files are edited in rotation, so each one must be parsed in full.
    let mut first_edit_samples = Samples::default();
    for round in 0..ROUNDS {
        let stdin = build_payload(&build_edit_call(round % FILE_COUNT, "eval(text);"));
        assert!(
            first_edit_samples
                .time_against_cat(&sandbox, &mut create_hook_command(), stdin.as_bytes())
                .contains("\"deny\"")
        );
    }
    first_edit_samples.print_report("a file's first edit that a code rule denies", RULE_COUNT, Some(2.5));
    let mut cold_samples = Samples::default();
    for _ in 0..COLD_ROUNDS {
        sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
        assert!(
            cold_samples
                .time_against_cat(&sandbox, &mut create_hook_command(), build_payload(&calls[5].1).as_bytes())
                .contains("\"deny\"")
        );
    }
    cold_samples.print_report("a denied edit, no supervisor", RULE_COUNT, None);
}

/// Measures `pathrule check` on 50,000 files with 1, 10 and 200 rules.
pub fn measure_check_command(_: &[usize]) {
    let sandbox = Sandbox::new();
    if !is_installed(&sandbox, "rg") {
        return;
    }
    let rng = &mut Rng::with_seed(3);
    for number in 0..CHECKED_FILE_COUNT {
        let violation = if number % 1000 == 0 { "console.log(1);\n" } else { "" };
        sandbox.write_file(
            &format!("pkg{}/src{}/file{number}.ts", number % 50, number % 2000),
            generate_source(rng) + violation,
        );
    }
    let mut patterns = vec![r"console\.log\(".to_owned()];
    for count in [1, 10, 200] {
        let kinds = [r"legacyN\.\w+\(", r"\bKEYN_[A-Z0-9]{16}\b", "(?i)fixmeN"];
        patterns.extend((patterns.len()..count).map(|number| kinds[number % 3].replace('N', &number.to_string())));
        for (number, pattern) in patterns.iter().enumerate() {
            sandbox.write_rule(&format!("rule-{number}"), &format!("globs: '*.ts'\nforbid_text: '{pattern}'"), "");
        }
        let mut samples = Samples::default();
        for _ in 0..CHECK_ROUNDS {
            let mut ripgrep = sandbox.create_command("rg");
            ripgrep.args(["-n", "-g", "*.ts"]).args(patterns.iter().flat_map(|pattern| ["-e", pattern])).arg(".");
            let ((subject, findings), (peer, lines)) = (
                time_process(sandbox.create_command(PATHRULE_EXECUTABLE).arg("check"), b""),
                time_process(&mut ripgrep, b""),
            );
            assert_eq!(findings.matches(": error:").count(), lines.lines().count());
            samples.add_pair(subject, peer);
        }
        samples.print_report("50,000 files, against ripgrep", count, Some(2.0));
    }
}
