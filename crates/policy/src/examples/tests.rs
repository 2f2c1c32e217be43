//! Tests of example evaluation.

use pathrule_format::parse::parse_item;
use pathrule_shared::Kind;

use super::*;

fn parse_rule(header: &str) -> Item {
    let parsed = parse_item(Kind::Rule, "id", "id.md", &format!("---\n{header}\n---\n"));
    assert_eq!(parsed.diagnostics, [], "{header}");
    parsed.item.unwrap()
}

#[test]
fn examples_pass_and_fail_when_swapped() {
    for (header, invalid_example, valid_example) in [
        ("forbid_text: TODO", "a\n// TODO", "done"),
        ("path: web\nglobs: ['src/**/*.{sql,tsx}', '!*.test.tsx']\nforbid_code: eval($X)", "eval(a)", "// eval(a)"),
        ("path: crates\nforbid_code: $X.unwrap()", "fn f() { a.unwrap(); }", "fn f() { a?; }"),
        ("path: api/main.py\nforbid_code: print($$$)", "print(1)", "log(1)"),
        ("globs: 'app/[a-z]?/*.[jt]s'\nrequire_text: SPDX", "a", "// SPDX"),
        ("path: Dockerfile\nforbid_text: ':latest'", "FROM a:latest", "FROM a:1"),
        ("path: web\nforbid_command: npm install", "make && npm install", "pnpm install"),
        ("globs: 'web/**'\nforbid_command: npm install", "npm install", "echo npm install"),
        ("require_text: SPDX\nforbid_command: npm install", "npm install", "pnpm install"),
        ("require_text: SPDX\nforbid_command: npm install", "a\nb", "// SPDX\nb"),
        ("path: gen\nread_only: true", "echo a > gen/a.ts", "cat gen/a.ts > b.ts"),
        ("path: web/gen\nread_only: true", "rm -r web", "rm -r api"),
        ("path: gen\nread_only: true\ngenerated_by: protoc", "sed -i s/a/b/ gen/a.ts", "protoc a > gen/a.ts"),
        ("max_lines: 2", "a\nb\nc", "a\nb"),
        ("globs: '*.orig'\nforbid_create: true", "cp a a.orig", "rm a.orig"),
        ("path: db\nread_only: existing", "sed -i s/a/b/ db/1.sql", "echo a > db/2.sql"),
        ("path: .env\nforbid_read: true", "cat .env", "ls .env"),
        ("require_message: '^fix: '", "It's fixed", "fix: it's\n\nBody"),
        ("forbid_message: WIP", "git commit -m WIP", "Done"),
        ("forbid_tool: github/merge_*", "github/merge_pull_request", "github/get_issue"),
    ] {
        let mut rule = parse_rule(header);
        rule.checks.invalid_examples = vec![invalid_example.into()];
        rule.checks.valid_examples = vec![valid_example.into()];
        let failures = find_example_failures(&rule);
        assert!(failures.is_empty(), "{header}: {failures:?}");
        std::mem::swap(&mut rule.checks.invalid_examples, &mut rule.checks.valid_examples);
        let keys: Vec<_> = find_example_failures(&rule).iter().map(|failure| failure.key).collect();
        assert_eq!(keys, ["invalid_examples", "valid_examples"], "{header}");
    }
}

#[test]
fn block_scalars_are_multiline_examples() {
    let rule = parse_rule(
        "globs: '*.py'\nforbid_code: print($$$)\ninvalid_examples:\n  - |\n    def f():\n\n        # path: a\n        \
         print(1)\n  - print(2)\nvalid_examples: |\n  ---\n  read_only: true",
    );
    assert_eq!(rule.checks.invalid_examples, ["def f():\n\n    # path: a\n    print(1)", "print(2)"]);
    assert_eq!(rule.checks.valid_examples, ["---\nread_only: true"]);
    assert!(find_example_failures(&rule).is_empty());
}

#[test]
fn examples_that_cannot_be_evaluated_fail() {
    for header in ["title: No check", "require_command: make test"] {
        let failures = find_example_failures(&parse_rule(&format!("{header}\nvalid_examples: a")));
        assert!(failures[0].diagnostic.message.contains("cannot be evaluated"), "{failures:?}");
    }
}
