//! `pathrule adopt`, which converts an external rule file to native items.

use serde_json::{Value, json};

use super::{EMPTY, extract_markers, get_item_ids};
use crate::sandbox::Sandbox;

const MULTI_SECTION_DOCUMENT: &str = "\
# Shop

SAYS_INTRO. Read docs/intro.md and/or ask.

## Commands

SAYS_COMMANDS: run `./scripts/test.sh`, and see package.json.

```sh
## Not a heading
```

## Packages

### API

SAYS_API: handlers are in `apps/api/src/routes/*.ts`, errors in [errors](apps/api/src/errors.ts).

### Web

SAYS_WEB: pages are in apps/web/.

## Migrations

SAYS_DB: `db/0001.sql` is mirrored by `apps/api/src/schema.ts`.
";

/// Creates a workspace whose `CLAUDE.md` is [`MULTI_SECTION_DOCUMENT`] with CRLF line endings.
fn create_shop_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in ["apps/api/src/routes/a.ts", "apps/web/a.ts", "db/0001.sql", "docs/intro.md", "scripts/test.sh"] {
        sandbox.write_file(file, "");
    }
    sandbox.write_file("CLAUDE.md", MULTI_SECTION_DOCUMENT.replace('\n', "\r\n"));
    sandbox
}

/// Returns the text that `pathrule context` prints for `args`.
fn get_context_text(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.run_json(&[&["context"], args].concat())["text"].as_str().unwrap().into()
}

#[test]
fn adopt_without_yes_prints_plan_with_paths_for_each_section() {
    let sandbox = create_shop_sandbox();
    let plan = sandbox.run_json(&["adopt", "CLAUDE.md"]);
    let parts: Value =
        plan["parts"].as_array().unwrap().iter().map(|part| json!([part["title"], part["paths"]])).collect();
    let expected = json!([
        ["Shop", ["/"]],
        ["Commands", ["/"]],
        ["API", ["/apps/api/src"]],
        ["Web", ["/apps/web"]],
        ["Migrations", ["/apps/api/src", "/db"]]
    ]);
    assert_eq!(parts, expected);
    let scoped_sections = &MULTI_SECTION_DOCUMENT[MULTI_SECTION_DOCUMENT.find("## Packages").unwrap()..];
    assert_eq!(plan["characters_saved"], scoped_sections.len() - "\n\n\n\n\n".len());
    let stdout = sandbox.run_pathrule(&["adopt", "CLAUDE.md"]).assert_success().stdout;
    assert!(stdout.contains("Characters saved per session") && stdout.contains("Nothing was written"), "{stdout}");
    assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), ["CLAUDE.md"]);
}

#[test]
fn adopt_preserves_all_text_and_delivers_none_twice() {
    let sandbox = create_shop_sandbox();
    let before = sandbox.read_file("CLAUDE.md");
    let report = sandbox.run_json(&["adopt", "CLAUDE.md", "--yes"]);
    let files =
        report["written"].as_array().unwrap().iter().map(|item| sandbox.read_file(item["file"].as_str().unwrap()));
    let written: String = files.collect();
    assert!(MULTI_SECTION_DOCUMENT.lines().all(|line| written.contains(line)), "{written}");
    assert_eq!(sandbox.read_file("CLAUDE.md"), before);
    assert_eq!(sandbox.run_json(&["adopt", "CLAUDE.md", "--yes"])["written"], json!([]));

    assert_eq!(extract_markers(&get_context_text(&sandbox, &["--client", "codex"])), ["COMMANDS", "INTRO"]);
    let get_claude_context = || get_context_text(&sandbox, &["--client", "claude", "--path", "apps/web/a.ts"]);
    assert_eq!(extract_markers(&get_claude_context()), EMPTY);
    sandbox.write_file(".pathrule/rules/web.md", sandbox.read_file(".pathrule/rules/web.md") + "SAYS_MORE\n");
    assert_eq!(extract_markers(&get_claude_context()), ["MORE", "WEB"]);
    std::fs::remove_file(sandbox.get_path("CLAUDE.md")).unwrap();
    assert_eq!(extract_markers(&get_claude_context()), ["COMMANDS", "INTRO", "MORE", "WEB"]);
}

#[test]
fn adopt_preserves_rule_scope_and_skill_assets() {
    let sandbox = Sandbox::new();
    sandbox.write_file("web/.cursor/rules/ui.mdc", "---\nglobs: *.{ts,tsx}, css/**\n---\n# UI\nSAYS_UI\n## More\nText");
    sandbox.write_file(".cursor/rules/db.mdc", "---\ndescription: Writing migrations\n---\nSAYS_DB");
    sandbox.write_file(
        ".claude/skills/ship/SKILL.md",
        "---\nname: ship\ndescription: Release\nlicense: MIT\n---\nRun bin/go",
    );
    sandbox.write_file(".claude/skills/ship/bin/go", "script");
    for file in ["web/.cursor/rules/ui.mdc", ".cursor/rules/db.mdc", ".claude/skills/ship/SKILL.md"] {
        sandbox.run_pathrule(&["adopt", file, "--yes"]).assert_success();
    }
    assert_eq!(get_item_ids(&sandbox.run_json(&["context", "--path", "web/a/b.tsx"])), ["ui"]);
    assert_eq!(get_context_text(&sandbox, &["--path", "web/a.css"]), "");
    assert!(sandbox.read_file(".pathrule/memories/writing-migrations.md").contains("SAYS_DB"));
    assert!(sandbox.read_file(".pathrule/skills/ship/SKILL.md").contains("license: MIT"));
    assert_eq!(sandbox.read_file(".pathrule/skills/ship/bin/go"), "script");
}

#[cfg(unix)]
#[test]
fn symlink_is_adopted_under_its_own_name() {
    let sandbox = Sandbox::new();
    sandbox.write_file("docs/shared.md", "Text");
    std::os::unix::fs::symlink("docs/shared.md", sandbox.get_path("AGENTS.md")).unwrap();
    assert_eq!(sandbox.run_json(&["adopt", "AGENTS.md"])["file"], "AGENTS.md");
}

#[test]
fn adopt_writes_nothing_if_any_part_is_invalid() {
    let sandbox = Sandbox::new();
    sandbox.write_file("README.md", "Text");
    sandbox.write_file(".cursor/rules/a.mdc", "---\nglobs: *.{ts\n---\nText");
    sandbox.write_file("AGENTS.md", format!("# Fine\nText\n# {}\nText", "long ".repeat(100)));
    for (file, expected_error) in
        [("README.md", "not a rule file"), (".cursor/rules/a.mdc", "glob"), ("AGENTS.md", "title is past")]
    {
        let output = sandbox.run_pathrule(&["adopt", file, "--yes"]);
        assert!(output.status == Some(1) && output.stderr.contains(expected_error), "{output:?}");
    }
    assert!(!sandbox.get_path(".pathrule/rules").exists());
}

#[test]
fn adopted_text_is_suppressed_only_in_its_own_scope() {
    let sandbox = Sandbox::new();
    sandbox.write_file("a/AGENTS.md", "SAYS_SAME");
    sandbox.write_file("b/AGENTS.md", "SAYS_SAME");
    sandbox.write_file(".cursor/rules/ts.mdc", "---\nglobs: *.ts\n---\nSAYS_TS");
    for file in ["a/AGENTS.md", ".cursor/rules/ts.mdc"] {
        sandbox.run_pathrule(&["adopt", file, "--yes"]).assert_success();
    }
    sandbox.write_file(".cursor/rules/ts.mdc", "---\nglobs: *.ts, *.tsx\n---\nSAYS_TS");
    for path in ["a/x.ts", "b/x.tsx"] {
        assert_eq!(
            extract_markers(&get_context_text(&sandbox, &["--client", "gemini", "--path", path])),
            ["SAME", "TS"],
            "{path}"
        );
    }
    assert_eq!(sandbox.run_json(&["adopt", "b/AGENTS.md"])["parts"][0]["paths"], json!(["/b"]));
}

#[test]
fn adopt_reports_and_skips_files_ignored_by_git() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".gitignore", "private/\ncreds.json\n");
    sandbox.write_file("CLAUDE.md", "SAYS_SHARED\n@CLAUDE.local.md\n@private/me.md\n@docs/style.md\n");
    sandbox.write_file("CLAUDE.local.md", "SAYS_LOCAL");
    sandbox.write_file("private/me.md", "SAYS_PRIVATE");
    sandbox.write_file("docs/style.md", "SAYS_STYLE");
    assert_eq!(extract_markers(&get_context_text(&sandbox, &["--client", "codex"])), ["PRIVATE", "SHARED", "STYLE"]);
    assert_eq!(sandbox.run_json(&["adopt", "CLAUDE.md", "--yes"])["ignored"], json!(["private/me.md"]));
    assert_eq!(extract_markers(&sandbox.run_git(&["grep", "--untracked", "SAYS_", ".pathrule"])), ["SHARED", "STYLE"]);

    sandbox.write_file(".claude/skills/ship/SKILL.md", "---\ndescription: Release\n---\nRun go");
    sandbox.write_file(".claude/skills/ship/go.sh", "script");
    sandbox.write_file(".claude/skills/ship/creds.json", "{}");
    let stdout = sandbox.run_pathrule(&["adopt", ".claude/skills/ship/SKILL.md", "--yes"]).assert_success().stdout;
    assert!(stdout.contains("creds.json is skipped") && stdout.contains("go.sh"), "{stdout}");
    assert!(sandbox.get_path(".pathrule/skills/ship/go.sh").exists());
    assert!(!sandbox.get_path(".pathrule/skills/ship/creds.json").exists());
}

#[test]
fn edited_file_is_not_delivered_twice_and_is_readopted_per_section() {
    let sandbox = Sandbox::new();
    let original_text = "# Git\nSAYS_GIT\n\n# Tests\nSAYS_TESTS\n";
    sandbox.write_file("CLAUDE.md", original_text);
    sandbox.run_pathrule(&["adopt", "CLAUDE.md", "--yes"]).assert_success();
    sandbox.write_file("CLAUDE.md", format!("{original_text}SAYS_MORE\n"));
    assert_eq!(extract_markers(&get_context_text(&sandbox, &["--client", "codex"])), ["GIT", "MORE", "TESTS"]);
    assert_eq!(extract_markers(&get_context_text(&sandbox, &["--client", "claude"])), EMPTY);

    let report = sandbox.run_json(&["adopt", "CLAUDE.md", "--yes"]);
    assert_eq!((&report["kept"], &report["outdated"]), (&json!([{ "id": "git" }]), &json!(["tests"])));
    assert_eq!(report["written"].as_array().unwrap().len(), 1);

    // Removing a section creates no item, but the new version of the file must still be recorded as adopted.
    sandbox.write_file("CLAUDE.md", "# Git\nSAYS_GIT\n");
    assert_eq!(sandbox.run_json(&["adopt", "CLAUDE.md", "--yes"])["written"], json!([]));
    assert!(sandbox.run_pathrule(&["adopt", "CLAUDE.md"]).assert_success().stdout.contains("adopted already"));
}
