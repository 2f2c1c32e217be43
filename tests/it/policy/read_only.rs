//! `read_only` in `check`, and the exemption of `generated_by`.

use super::{assert_no_mismatches, list_check_findings};
use crate::sandbox::Sandbox;

fn create_generated_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("generated", "path: gen\nread_only: true\ngenerated_by: [codegen, curl]", "Regenerate it.");
    sandbox.write_rule("vendored", "path: vendor\nread_only: true", "Patch it upstream.");
    sandbox.write_file("gen/a.ts", "1\n2\n3\n");
    sandbox.write_file("vendor/a.ts", "1\n2\n3\n");
    sandbox.commit_all();
    sandbox
}

#[test]
fn read_only_change_fails_diff_check_unless_rule_has_generator() {
    let sandbox = create_generated_sandbox();
    sandbox.write_file("gen/a.ts", "1\nchanged\n3\n");
    sandbox.write_file("vendor/a.ts", "1\n2\nchanged\n");
    assert_eq!(list_check_findings(&sandbox, &[]), ["gen/a.ts:2 generated warning", "vendor/a.ts:3 vendored warning"]);
    sandbox.run_git(&["add", "-A"]);
    for options in [&["--staged"][..], &["--since", "HEAD"]] {
        let expected = ["gen/a.ts:2 generated warning", "vendor/a.ts:3 vendored error"];
        assert_eq!(list_check_findings(&sandbox, options), expected);
    }
    let output = sandbox.run_pathrule(&["check", "--staged"]);
    assert!(output.status == Some(1) && output.stdout.contains("add `generated_by: COMMAND`"), "{output:?}");
}

#[test]
fn git_failure_fails_check() {
    let sandbox = create_generated_sandbox();
    sandbox.write_file(".git/index", "corrupt");
    for options in [&["check"][..], &["check", "--staged"], &["check", "--since", "HEAD"]] {
        let output = sandbox.run_pathrule(options);
        assert!(output.status == Some(1) && format!("{output:?}").contains("failed"), "{output:?}");
    }
}

#[test]
fn only_generator_pipeline_may_write_read_only_files() {
    let sandbox = create_generated_sandbox();
    let cases = [
        ("codegen > gen/a.ts", "pass"),
        ("npx codegen --all | prettier | tee gen/a.ts", "pass"),
        ("bash -c 'codegen' > gen/a.ts", "pass"),
        ("curl -o gen/a.ts localhost", "pass"),
        ("codegen > vendor/a.ts", "vendored"),
        ("codegen; echo x > gen/a.ts", "generated"),
        ("codegen > gen/a.ts && sed -i s/1/2/ gen/a.ts", "generated"),
        ("bash -c 'codegen && rm -r gen'", "generated"),
    ];
    assert_no_mismatches(cases.into_iter().filter_map(|(command, expected)| {
        let mismatch = sandbox.create_agent("s").send_shell_call(command).describe_mismatch(expected)?;
        Some(format!("{command}: {mismatch}"))
    }));
}
