//! Each external rule format is interpreted as the tool that defines it does.

use ExpectedActivation::{Always, Described, Glob, Manual};

use super::{EMPTY, extract_markers, get_item_ids, list_diagnostics};
use crate::sandbox::Sandbox;

/// When a rule file is expected to be delivered.
#[derive(Clone, Copy, Debug)]
enum ExpectedActivation {
    /// At session start, and for every path and prompt.
    Always,
    /// For the first path and for a relevant prompt, but not for the second path.
    Glob(&'static str, &'static str),
    /// Only for a relevant prompt.
    Described,
    /// Only for an explicit `::name` reference.
    Manual,
}

/// The test cases, as `(path, front matter, expected activation)`.
const CASES: &[(&str, &str, ExpectedActivation)] = &[
    (".cursor/rules/a.mdc", "globs: *.json", Glob("web/a.json", "web/a.ts")),
    (".cursor/rules/a.mdc", "globs: **/*.{ts,tsx}, db/**\nalwaysApply: false", Glob("db/a.sql", "a.css")),
    (".cursor/rules/a.mdc", "globs: [\"*.py\", \"Makefile\"]", Glob("a/Makefile", "a.rs")),
    (".cursor/rules/a.mdc", "description: Rule: x\nglobs: \nalwaysApply: true", Always),
    (".cursor/rules/a.mdc", "globs: *.go\nAlwaysApply: \"True\"", Always),
    (".cursor/rules/a/RULE.md", "description: Billing\nglobs: \"\"", Described),
    (".cursor/rules/a.mdc", "description: \nglobs: \nalwaysApply: false", Manual),
    (".cursor/rules/a.mdc", "", Manual),
    ("pkg/.cursor/rules/a.mdc", "globs: tests/**", Glob("pkg/tests/a.rs", "tests/a.rs")),
    ("pkg/.cursor/rules/a.mdc", "globs: pkg/tests/**", Glob("pkg/tests/a.rs", "pkg/a.rs")),
    ("pkg/.cursor/rules/a.mdc", "alwaysApply: true", Glob("pkg/a.rs", "pkg2/a.rs")),
    (".cursorrules", "alwaysApply: false", Always),
    (".github/copilot-instructions.md", "", Always),
    (".github/instructions/a.instructions.md", "applyTo: '**/*.c, **/*.h'", Glob("a/b.h", "a/b.m")),
    (".github/instructions/a.instructions.md", "applyTo: '*'", Always),
    (".github/instructions/a.instructions.md", "applyTo: '**, !docs/**'", Glob("src/a.md", "docs/a.md")),
    (".claude/rules/a.md", "paths: ['**', '!docs/**']", Glob("a.md", "docs/a.md")),
    (".github/instructions/a.instructions.md", "description: Billing", Described),
    (".github/instructions/a.instructions.md", "", Manual),
    (".windsurf/rules/x/a.md", "globs: *.c,*.h\ntrigger: glob", Glob("a.h", "a.m")),
    (".devin/rules/a.md", "trigger: always_on\nglobs: *.c", Always),
    (".windsurf/rules/a.md", "trigger: model_decision\ndescription: ", Described),
    (".windsurf/rules/a.md", "trigger: manual\ndescription: Billing", Manual),
    (".windsurfrules", "", Always),
    (".claude/rules/x/a.md", "paths:\n  - \"db/**\"", Glob("db/a/b.sql", "db-tools/a.sql")),
    (".claude/rules/a.md", "description: Billing", Always),
    (".clinerules", "", Always),
    (".clinerules/a.md", "paths: ['*.md']", Glob("README.md", "docs/a.md")),
    (".clinerules/a.md", "paths: []", Manual),
    (".cline/rules/a.md", "paths:", Always),
    (".cursor/rules/a.mdc", "globs: **/*.@(js|jsx)", Glob("a/b.jsx", "a/b.ts")),
    (".cursor/rules/a.mdc", "globs: *.c; *.h *.m", Glob("a.h", "a.ts")),
    (".cursor/rules/a.mdc", "globs: My Docs/**", Glob("My Docs/a", "Docs/a")),
    (".clinerules/workflows/a.md", "", Manual),
    ("AGENTS.md", "", Always),
    (".claude/CLAUDE.md", "", Always),
    ("a/b/GEMINI.md", "alwaysApply: true", Glob("a/b/c/d.ts", "a/bc/d.ts")),
    (".claude/skills/a/SKILL.md", "name: a\ndescription: >-\n  Invoices and their\n  ledger", Described),
    (".agents/skills/a/SKILL.md", "description: Invoices ledger\ndisable-model-invocation: true", Manual),
];

#[test]
fn each_format_activates_as_specified_with_lf_and_crlf() {
    for &(file, front_matter, activation) in CASES {
        let sandbox = Sandbox::new();
        let header = if front_matter.is_empty() { String::new() } else { format!("---\n{front_matter}\n---\n") };
        let lf_text = format!("{header}# Invoices ledger\n\nPost invoices to the ledger nightly.\n");
        for text in [format!("\u{feff}{}", lf_text.replace('\n', "\r\n")), lf_text] {
            sandbox.write_file(file, &text);
            let is_delivered =
                |args: &[&str]| get_item_ids(&sandbox.run_json(&[&["context"], args].concat())) == [file];
            let (matching_path, other_path) =
                if let Glob(matching_path, other_path) = activation { (matching_path, other_path) } else { ("a", "b") };
            let actual =
                [&[][..], &["--path", matching_path], &["--path", other_path], &["post invoices to the ledger"]]
                    .map(is_delivered);
            let expected = match activation {
                Always => [true, true, true, true],
                Glob(..) => [false, true, false, true],
                Described => [false, false, false, true],
                Manual => [false; 4],
            };
            assert_eq!(actual, expected, "{file}: {text}");
            let listing = sandbox.run_json(&["list"]);
            assert_eq!(
                (get_item_ids(&listing), listing["problems"].as_array().unwrap().len()),
                (vec![file], 0),
                "{text}"
            );
            assert_eq!(sandbox.read_file(file), text);
        }
    }
}

#[test]
fn invalid_external_file_is_reported_and_others_load() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".cursor/rules/json.mdc", "---\nglobs: *.json\n---\nSAYS_JSON");
    sandbox.write_file(".cursor/rules/binary.mdc", b"---\nalwaysApply: true\n---\n\xff\xfe");
    sandbox.write_file(".cursor/rules/huge.mdc", "x".repeat(2 << 20));
    sandbox.write_file(".claude/rules/glob.md", "---\npaths: src/*.{ts\n---\nSAYS_GLOB");
    sandbox.write_file(".claude/rules/open.md", "---\npaths: src/**\nSAYS_OPEN");
    sandbox.write_file(".clinerules/late.md", "# Title\n\n---\npaths:\n- a/**\n---\nSAYS_LATE");
    assert_eq!(extract_markers(&sandbox.create_agent("s").send_read_call("a.json").get_context()), ["JSON", "LATE"]);
    let diagnostics = list_diagnostics(&sandbox);
    for expected in ["binary.mdc: \"the file is not UTF-8", "huge.mdc", "glob.md", "open.md", "late.md"] {
        assert!(diagnostics.contains(expected), "{expected} in {diagnostics}");
    }
}

#[test]
fn text_between_horizontal_rules_is_not_parsed_as_front_matter() {
    let sandbox = Sandbox::new();
    sandbox.write_file("GEMINI.md", "---\nSAYS_FIRST comes first\n---\nSAYS_REST\n");
    assert_eq!(extract_markers(&sandbox.create_agent("s").start_session("startup").get_context()), ["FIRST", "REST"]);
}

#[test]
fn described_rule_is_listed_by_title_and_manual_rule_is_delivered_by_reference() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".cursor/rules/db.mdc", "---\ndescription: Writing migrations\n---\nSAYS_DB");
    sandbox.write_file(".cursor/rules/bug-fix.mdc", "SAYS_BUG");
    sandbox.write_file(".agents/skills/ship/SKILL.md", "---\ndisable-model-invocation: true\n---\nSAYS_SHIP");
    let agent = sandbox.create_agent("s");
    let start_context = agent.start_session("startup").get_context();
    assert!(
        start_context.contains("Writing migrations [rule .cursor/rules/db.mdc]") && !start_context.contains("bug-fix"),
        "{start_context}"
    );
    assert_eq!(extract_markers(&start_context), EMPTY);
    assert_eq!(extract_markers(&agent.submit_prompt("do ::bug-fix, then ::ship").get_context()), ["BUG", "SHIP"]);
}

#[test]
fn config_skips_formats_and_paths() {
    let sandbox = Sandbox::new();
    for file in [".cursorrules", "GEMINI.md", "old/GEMINI.md"] {
        sandbox.write_file(file, file);
    }
    sandbox.create_agent("s").send_read_call("old/a.ts");
    for (config, expected_ids) in [
        ("skip_formats = ['cursor']", &["GEMINI.md", "old/GEMINI.md"][..]),
        ("\u{feff}Skip-Formats = 'Cursor, gemini'\r\n", &[]),
        ("skip_paths = ['old', '/GEMINI.md']", &[".cursorrules"]),
        ("skip_formats = ['curser', 'gemini']", &[".cursorrules"]),
    ] {
        sandbox.write_file(".pathrule/config.toml", config);
        assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), expected_ids, "{config}");
    }
    assert!(list_diagnostics(&sandbox).contains("`curser` is not one of"));
}

#[test]
fn init_summarizes_external_files_for_each_client() {
    let sandbox = Sandbox::without_workspace();
    sandbox.write_file("CLAUDE.md", "One");
    sandbox.write_file("AGENTS.md", "Two");
    sandbox.write_file("web/.cursor/rules/a.mdc", "---\nglobs: *.ts\n---\nThree");
    let output = sandbox.run_pathrule(&["init"]).assert_success().stdout;
    assert!(output.contains("Found 3 rule files"), "{output}");
    assert!(output.contains("codex     1 more: web/.cursor/rules/a.mdc; by name only: CLAUDE.md"), "{output}");
    assert!(output.contains("cursor    nothing new; by name only: CLAUDE.md"), "{output}");
}

#[test]
fn external_rules_can_be_searched_shown_and_explained_but_not_changed() {
    let sandbox = Sandbox::new();
    let file = "web/.cursor/rules/a.mdc";
    sandbox.write_file(file, "---\nglobs: *.ts\n---\nInvoices are posted nightly.");
    sandbox.write_file("web/GEMINI.md", "Invoices are posted nightly.");
    sandbox.write_file(".cursor/rules/fix.mdc", "Steps");
    assert!(get_item_ids(&sandbox.run_json(&["search", "invoices"])).contains(&file));
    assert!(sandbox.run_pathrule(&["show", file]).assert_success().stdout.contains("posted nightly"));
    let explanation = sandbox.run_pathrule(&["why", "web/a.ts"]).assert_success().stdout;
    assert!(
        explanation.contains(&format!("has the same text as {file}")) && explanation.contains("call it as `::fix`"),
        "{explanation}"
    );
    for args in [&["rm", file][..], &["edit", file, "--title", "New"]] {
        assert_eq!(sandbox.run_pathrule(args).status, Some(1));
    }
    assert!(sandbox.read_file(file).starts_with("---\nglobs: *.ts\n---"));
}

#[test]
fn duplicates_and_manual_rules_do_not_displace_relevant_items() {
    let sandbox = Sandbox::new();
    let text = "# Invoice ledger\nPost each invoice to the ledger.";
    for index in 0..5 {
        sandbox.write_file(&format!(".cursor/rules/copy{index}.mdc"), format!("---\nglobs: *.ts\n---\n{text}"));
        sandbox.write_file(&format!(".cursor/rules/manual{index}.mdc"), format!("{text} {index}"));
    }
    sandbox.write_memory(
        "nightly",
        "title: Invoice ledger at night",
        "Each invoice is posted to the ledger by a cron job.",
    );
    let result = sandbox.run_json(&["context", "post the invoice to the ledger"]);
    assert_eq!(get_item_ids(&result), [".cursor/rules/copy0.mdc", "nightly"]);
}

#[test]
fn explicit_reference_delivers_unique_match_or_lists_candidates() {
    let sandbox = Sandbox::new();
    for (name, marker) in [("api.v1", "V1"), ("api.v2", "V2"), ("prod/deploy", "PROD"), ("staging/deploy", "STAGING")] {
        sandbox.write_file(&format!(".cursor/rules/{name}.mdc"), format!("SAYS_{marker}"));
    }
    sandbox.write_file(".github/instructions/api.v2.instructions.md", "SAYS_V2");
    let agent = sandbox.create_agent("s");
    assert_eq!(extract_markers(&agent.submit_prompt("follow ::api.v2.").get_context()), ["V2"]);
    let output = agent.submit_prompt("::deploy").get_context();
    assert!(
        extract_markers(&output).is_empty() && output.contains("prod/deploy.mdc") && output.contains("staging/deploy"),
        "{output}"
    );
    assert_eq!(extract_markers(&agent.submit_prompt("::.cursor/rules/staging/deploy.mdc").get_context()), ["STAGING"]);
}
