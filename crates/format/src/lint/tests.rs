//! Tests of the lints, through the item parser.

use pathrule_shared::Kind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::parse::{ParsedItem, parse_item};

fn parse_header(header: &str) -> ParsedItem {
    parse_item(Kind::Rule, "id", "id.md", &format!("---\n{header}\n---\nBody\n"))
}

#[test]
fn ineffective_rule_has_diagnostic() {
    for (expected_message, headers) in [
        (
            "comment",
            &[
                "forbid_text: debugger  # why",
                "forbid_text: debugger #not in production",
                "forbid_text: # noqa",
                "forbid_code: eval($X) # why",
                "require_text:\n  - a\n  - License\t# why",
            ][..],
        ),
        (
            "curly quotes",
            &[
                "forbid_text: “debugger”",
                "forbid_text: [‘alert’, ‘debugger’]",
                "forbid_code: require(‘fs’)",
                "path: “web”",
                "globs: [“*.ts”]",
            ],
        ),
        (
            "/regex/",
            &[
                "forbid_text: /debugger/",
                r"forbid_text: '/console\.log\(/'",
                "forbid_text: /todo/gi",
                "forbid_text: /a|b/",
            ],
        ),
        ("doubled", &[r"forbid_text: 'console\\.log'", r"forbid_text: \\bvar\\b", r"forbid_text: 'print\\(.*\\)'"]),
        (
            "indented under",
            &[
                "globs:\n  - '*.ts'\n  forbid_text: a",
                "globs:\n  - '*.ts'\n  - forbid_text: a",
                "checks:\n  forbid_text: a",
                "checks: {read_only: true}",
                "description: >\n  Text.\n  read_only: true",
                "forbid_text:\n  - a\n  path: web",
                "scope:\n  path: web",
            ],
        ),
        ("exactly that name", &["globs: .ts", "globs: '**/.{ts,tsx}'", "globs: ['*.ts', '!.test.ts']"]),
        ("as a regex", &[r"globs: .*\.ts", "globs: '*.(ts|tsx)'"]),
        ("several globs", &["globs: '*.ts *.tsx'", "globs: '*.ts;*.tsx'"]),
        ("excludes every file", &["globs: ['!**', '*.ts']", "globs: ['*.ts', '!**/*.ts']"]),
        ("every", &["forbid_text: a*", "forbid_text: a || b", r"forbid_text: '\s*$'", "require_text: (License)?"]),
        (
            "no text can match",
            &["forbid_text: $scope", "forbid_text: a|x^y", r"forbid_text: '[^\s\S]'", r"forbid_text: \r\n"],
        ),
        ("regex escapes", &[r"forbid_code: console\.log"]),
        ("empty", &["forbid_text: ''"]),
    ] {
        for header in headers {
            let diagnostics = parse_header(header).diagnostics;
            let is_expected = |message: &str| message.contains(expected_message);
            assert!(diagnostics.iter().any(|diagnostic| is_expected(&diagnostic.message)), "{header}: {diagnostics:?}");
            assert!(diagnostics[0].line.is_some(), "{header}");
        }
    }
}

#[test]
fn valid_rule_has_no_diagnostic() {
    for header in [
        "forbid_text: 'debugger' # why",
        "forbid_text: '# noqa'",
        "forbid_text: color: #fff",
        r"forbid_text: issue #\d+",
        "forbid_text: #include",
        "forbid_text: (?x) a b # why",
        "forbid_text: [a, b] # why",
        "forbid_text: # why\n  - a",
        "forbid_text: # why\n  a",
        "forbid_text: |\n  a # b",
        "forbid_text: []",
        "forbid_text:",
        "forbid_command: npm i # why",
        r"forbid_text: ['“|”', '[“”]', '“\w+”', 'don’t']",
        r"forbid_text: ['/api/v1/', '/internal/', '/Users/', '/\.git/', '/v\d+/', '/(old|legacy)/', '//', '/bin/su']",
        r"forbid_text: ['/\*.*\*/', '/home/\w+/', '/[^/]+/']",
        r"forbid_text: ['C:\\Users', '\\n', '\\begin', 'C:\\.*', '\\$', '\\d\d']",
        r#"forbid_text: "console\\.log\\(""#,
        r"forbid_text: ['^\s*$', '^$', '\A\z', 'a$\n^b', '\$scope', '(^|\s)a', '\r\n|\n', '\r?\n\r?\nx']",
        r"require_text: '\A[^\t]*\z'",
        "forbid_text:\n  - read_only: false",
        "forbid_text: read_only: false",
        "forbid_text: |\n  a\n  read_only: false",
        "owner:\n  path: web",
        "globs: [.env, .gitignore, .eslintrc.js, '.*', '*.d.ts', 'My Documents/*.md', '!*.test.ts']",
    ] {
        assert_eq!(parse_header(header).diagnostics, [], "{header}");
    }
}

#[test]
fn ambiguous_pattern_stays_enforced_and_match_all_pattern_is_dropped() {
    let checks = parse_header("forbid_text: ['/a b/', 'x*']").item.unwrap().checks;
    assert_eq!(checks.forbid_text, ["/a b/"]);
}

#[test]
fn unquoted_character_class_is_one_regex() {
    for (value, expected) in [("[0-9]", "[0-9]"), (r"[^\x00-\x7F]", r"[^\x00-\x7F]"), ("[data-zone]", "data-zone")] {
        assert_eq!(parse_header(&format!("forbid_text: {value}")).item.unwrap().checks.forbid_text, [expected]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn regex_reported_as_match_all_matches_arbitrary_line(pattern in r"([ab^$*?|()]|\\s){1,8}", line in "[a-c]{1,4}") {
        if super::matches_every_text(&pattern) {
            prop_assert!(regex::RegexBuilder::new(&pattern).multi_line(true).build().unwrap().is_match(&line));
        }
    }

    #[test]
    fn arbitrary_value_does_not_panic(key in "forbid_text|forbid_code|globs|path", value in r"(path:|[ \n#/“”é\\{},.\[\]a-]){0,24}") {
        parse_header(&format!("{key}: {value}"));
    }
}
