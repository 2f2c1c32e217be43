//! Tests of the deadline, the size limits, and calls that change no file.

use std::time::Duration;

use pathrule_policy::finding::Check;
use pathrule_shared::Deadline;
use pathrule_shared::memory::MemoryScope;

use crate::workspace::TestWorkspace;

const RULES: &[(&str, &str)] = &[
    ("generated", "path: /gen\nread_only: true"),
    ("no-eval", "path: /web\nforbid_code: eval($$$ARGS)"),
    ("no-force-push", "forbid_command: git push -f"),
    ("no-secret", "path: /logs\nforbid_text: SECRET"),
];

#[test]
fn call_that_leaves_read_only_files_unchanged_passes() {
    let files = [("gen/one.ts", "x\n"), ("gen/crlf.ts", "x\r\ny\r\n"), ("gen/short.ts", "x"), ("src/a.ts", "a\n")];
    let workspace = TestWorkspace::new(RULES, &files);
    for (command, expected) in [
        ("git ls-files gen src | xargs sed -i s/a/b/", "pass"),
        ("git ls-files gen src | xargs sed -i s/y/b/", "generated"),
        ("perl -0pi -e s/a/b/ gen/*", "pass"),
        (r"sed -i 's/\r$//' gen/crlf.ts", "generated"),
        ("echo x > gen/one.ts", "pass"),
        ("echo y > gen/one.ts", "generated"),
        ("rm -rf gen/absent", "pass"),
        ("rm -rf gen/$name", "generated"),
        ("touch gen/empty.ts", "generated"),
    ] {
        workspace.assert_decision(command, expected);
    }
    TestWorkspace::new(RULES, &[]).assert_decision("rm -rf gen", "pass");
}

#[test]
fn append_to_oversized_file_checks_appended_text() {
    let workspace = TestWorkspace::new(RULES, &[("logs/dev.log", &"SECRET line\n".repeat(6_000_000))]);
    workspace.assert_decision("npm run dev >> logs/dev.log", "pass");
    workspace.assert_decision("echo SECRET >> logs/dev.log", "no-secret");
    let (findings, effects) = workspace.evaluate_with_deadline("echo ok >> logs/dev.log", ".", Deadline::NEVER);
    assert!(findings.is_empty() && effects.has_unknown_writes, "{findings:?}");
}

#[test]
fn edit_of_unparseable_script_passes_unless_it_changes_use_of_required_word() {
    let script = format!("eval(old);\nconst version = 1;\n{}", "run(1, 2, 3);\n".repeat(80_000));
    let workspace = TestWorkspace::new(RULES, &[("web/big.js", &script)]);
    let _memory_scope = MemoryScope::enter_scope();
    for (command, expected) in [
        ("sed -i 2s/1/2/ web/big.js", "pass"),
        ("echo 'evaluate(x);' >> web/big.js", "pass"),
        ("echo 'eval(x);' >> web/big.js", "no-eval"),
        ("sed -i 1s/old/new/ web/big.js", "no-eval"),
    ] {
        workspace.assert_decision(command, expected);
    }
}

#[test]
fn expired_deadline_denies_unless_end_of_turn_checks_call() {
    let bundle = "eval(old);\n".repeat(40_000);
    let workspace = TestWorkspace::new(RULES, &[("web/a.js", &bundle), ("gen/a.js", &bundle), ("big.js", &bundle)]);
    for (command, expected) in [
        ("sed -i s/old/new/ web/*.js && git push -f", vec![Check::ForbidCommand]),
        ("cp big.js web/b.js", vec![Check::Limit]),
        ("echo 'eval(x)' >> web/a.js", vec![Check::Limit]),
        ("sed -i s/old/new/ gen/a.js", vec![Check::ReadOnly]),
        ("sed -i s/old/new/ web/a.js", vec![]),
    ] {
        let (findings, effects) =
            workspace.evaluate_with_deadline(command, ".", Deadline::from_timeout(Duration::ZERO));
        assert_eq!(findings.iter().map(|finding| finding.check).collect::<Vec<_>>(), expected, "{command}");
        assert!(!expected.is_empty() || effects.has_unknown_writes, "{command}");
    }
}
