//! Evaluates shell commands against rules, in-process. The commands are analyzed as text and never executed.

mod limits;
mod workspace;

use pathrule_shared::event::ShellDialect;

use self::workspace::TestWorkspace;

/// The id and the front matter of each rule that `cases.txt` refers to.
const RULES: &[(&str, &str)] = &[
    (
        "assorted",
        "forbid_command: [kubectl --context prod delete, make deploy, prisma migrate reset, kill -9, git clean -fd, \
         pytest, docker compose down -v|--volumes, gcloud --project=live, curl -X DELETE, git add -A|--all|., \
         psql *DROP*]",
    ),
    ("ask-to-apply", "enforcement: confirm\nforbid_command: terraform apply"),
    ("built", "path: /built\nread_only: true"),
    ("generated-code", "path: /src/generated\nread_only: true"),
    ("licence-header", "path: /svc\nglobs: '**/*.go'\nrequire_text: SPDX-License-Identifier"),
    ("no-destroy", "forbid_command: [terraform destroy, kubectl delete namespace|ns]"),
    ("no-eval", "path: /tools\nforbid_code: eval($$$ARGS)"),
    ("no-force-push", "forbid_command: git push --force|-f|+*"),
    ("no-hard-reset", "forbid_command: git reset --hard"),
    ("no-pip", "forbid_command: pip|pip3 install"),
    ("no-recursive-chmod", "forbid_command: [chmod -R|--recursive -f]"),
    ("no-skipping-hooks", "forbid_command: git commit --no-verify|-n"),
    ("no-todo", "path: /web\nenforcement: advisory\nforbid_text: TODO"),
    ("no-unwrap", "path: /core\nglobs: '**/*.rs'\nforbid_code: $X.unwrap()"),
    ("no-wipe", "path: /scratch\nforbid_command: rm -rf"),
    ("no-wiping-home", "forbid_command: shred ~"),
    ("pnpm-only", "path: /web\nforbid_command: [npm install|i|add]"),
    ("use-logger", "path: /web\nglobs: '**/*.ts'\nforbid_text: console\\.log\\("),
];

/// The path and the text of each file that `cases.txt` refers to.
const FILES: &[(&str, &str)] = &[
    (".claude/settings.local.json", "{\"command\": \"pathrule-hook claude pre-tool-use\"}"),
    (".gitignore", "built\n"),
    ("built/app.js", "run();\n"),
    ("core/lib.rs", "pub fn port(text: &str) -> Option<u16> {\n    text.parse().ok()\n}\n"),
    ("core/old.rs", "pub fn one() -> u8 {\n    \"1\".parse().unwrap()\n}\n"),
    ("legacy/api.patch", "--- a/src/generated/api.ts\n+++ b/src/generated/api.ts\n@@ -1 +1 @@\n-a\n+b\n"),
    ("legacy/debug.ts", "console.log(1);\n"),
    ("legacy/stale.txt", "src/generated/api.ts\n"),
    ("scratch/keep", ""),
    ("src/generated/api.ts", "export type Id = string;\n// a\n"),
    ("src/generated_docs/api.md", "# API\n"),
    ("src/main.ts", "export {};\n"),
    ("svc/main.go", "// SPDX-License-Identifier: MIT\npackage main\n"),
    ("tools/notes.txt", "eval(x)\n"),
    ("tools/run.py", "def run(text):\n    return int(text)\n"),
    ("web/app.ts", "export function start() {\n  run();\n}\n"),
    ("web/crlf.ts", "export function a() {\r\n  run();\r\n}\r\n"),
    ("web/half.ts", "export const say = () => console.warn('x');\n"),
    ("web/notes.md", "# Notes\n"),
    ("web/old.ts", "export function old() {\n  console.log('legacy');\n  return 1;\n}\n"),
    ("website/app.ts", "export {};\n"),
];

#[test]
fn each_case_has_its_expected_decision() {
    assert_cases(include_str!("cases.txt"), ShellDialect::Posix, 1000);
}

#[test]
fn each_powershell_case_has_its_expected_decision() {
    assert_cases(include_str!("powershell_cases.txt"), ShellDialect::PowerShell, 250);
}

#[test]
fn ambiguous_dialect_falls_back_to_posix_after_syntax_error() {
    let mut workspace = TestWorkspace::new(RULES, FILES);
    workspace.dialect = ShellDialect::PowerShellOrPosix;
    workspace.assert_decision(r"Remove-Item src\generated\api.ts", "generated-code");
    workspace.assert_decision("for f in src/generated/*; do rm $f; done", "generated-code");
    workspace.assert_decision("GIT_TRACE=1 git push -f", "no-force-push");
    workspace.assert_decision("cat > notes.md <<'EOF'\ngit push -f\nEOF", "pass");
    workspace.assert_decision("@'\nit's\ngit push -f\n'@ > notes.md", "pass");
}

#[test]
fn cmdlet_pattern_matches_aliases_and_abbreviations() {
    let mut workspace = TestWorkspace::new(&[("no-recurse", "forbid_command: Remove-Item -Recurse")], &[]);
    workspace.dialect = ShellDialect::PowerShell;
    workspace.assert_decision("ri out -rec", "no-recurse");
    workspace.assert_decision("Remove-Item out -Recurse:$false", "pass");
    workspace.assert_decision("Remove-Item out -Recurse -WhatIf", "pass");
}

#[test]
fn assignment_pattern_matches_powershell_environment_variable() {
    let mut workspace = TestWorkspace::new(&[("hooks", "forbid_command: HUSKY=0 git commit")], &[]);
    workspace.dialect = ShellDialect::PowerShell;
    workspace.assert_decision("$env:HUSKY = 0; git commit", "hooks");
    workspace.assert_decision("$HUSKY = 0; git commit", "pass");
    workspace.assert_decision("$env:HUSKY = 0; $env:HUSKY = $null; git commit", "pass");
}

/// Asserts the decision for each line of `cases`, which must contain more than `min_case_count` commands.
fn assert_cases(cases: &str, dialect: ShellDialect, min_case_count: usize) {
    let mut workspace = TestWorkspace::new(RULES, FILES);
    workspace.dialect = dialect;
    let (mut expected, mut working_directory) = ("", "");
    let mut case_count = 0;
    let mut mismatches = Vec::new();
    for line in cases.lines().skip_while(|line| !line.starts_with("== ")) {
        if let Some(heading) = line.strip_prefix("== ") {
            (expected, working_directory) = heading.split_once(' ').unwrap_or((heading, "."));
        } else if !line.is_empty() {
            case_count += 1;
            mismatches.extend(workspace.describe_mismatch(&line.replace('⏎', "\n"), working_directory, expected));
        }
    }
    assert!(case_count > min_case_count, "the file has only {case_count} cases");
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n\n"));
}

#[test]
fn command_rule_with_globs_applies_only_in_matching_directories() {
    let rule = ("pnpm", "globs: ['apps/**/*.ts', '!apps/old/**']\nforbid_command: npm i");
    let workspace = TestWorkspace::new(&[rule], &[]);
    workspace.assert_decision("cd apps/a && npm i", "pnpm");
    workspace.assert_decision("cd apps/old && npm i", "pass");
    workspace.assert_decision("npm i", "pass");
}

#[test]
fn deleting_ignored_directory_passes_unless_rule_path_is_inside_it() {
    let workspace = TestWorkspace::new(
        &[("locks", "globs: '*.lock'\nread_only: true"), ("generated", "path: /out/gen\nread_only: true")],
        &[
            (".gitignore", "node_modules\nout\n"),
            ("node_modules/a/yarn.lock", ""),
            ("out/gen/a.ts", ""),
            ("web/yarn.lock", ""),
        ],
    );
    workspace.assert_decision("rm -rf node_modules", "pass");
    workspace.assert_decision("rm -rf out", "generated");
    workspace.assert_decision("rm -rf web", "locks");
}
