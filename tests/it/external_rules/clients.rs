//! Delivery of external rules per client: no file that the client loads natively, and no text twice.

use pathrule_shared::instructions::{MANAGED_BLOCK_END, MANAGED_BLOCK_START, MANAGED_BLOCK_TEXT};
use serde_json::{Value, json};

use super::{EMPTY, extract_markers, get_item_ids};
use crate::sandbox::{Agent, Sandbox};

/// Returns the text that `pathrule context` prints for `client` and `args`.
fn get_context_text(sandbox: &Sandbox, client: &str, args: &[&str]) -> String {
    sandbox.run_json(&[&["context", "--client", client], args].concat())["text"].as_str().unwrap().into()
}

/// Sends `event` to the Codex hook and returns the delivered context. Codex uses Claude Code's payload format.
fn send_codex_event(sandbox: &Sandbox, agent: &Agent, event: &str, fields: Value) -> String {
    sandbox
        .run_hook("codex", event, &agent.with_field("turn_id", "t").build_payload(event, fields))
        .assert_success()
        .get_context()
}

#[test]
fn each_client_receives_only_files_it_does_not_load_natively() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".claude/rules/a.md", "---\npaths: web/**\n---\nSAYS_CLAUDE");
    sandbox.write_file(".cursor/rules/a.mdc", "---\nglobs: web/**\n---\nSAYS_CURSOR");
    sandbox.write_file(".github/instructions/a.instructions.md", "---\napplyTo: web/**\n---\nSAYS_COPILOT");
    sandbox.write_file(".windsurf/rules/a.md", "---\ntrigger: always_on\n---\nSAYS_WINDSURF");
    sandbox.write_file("web/AGENTS.md", "SAYS_AGENTS");
    sandbox.write_file("web/GEMINI.md", "SAYS_GEMINI");
    for (client, expected) in [
        ("claude", "COPILOT CURSOR GEMINI WINDSURF"),
        ("codex", "AGENTS CLAUDE COPILOT CURSOR GEMINI WINDSURF"),
        ("copilot", "CURSOR WINDSURF"),
        ("cursor", "CLAUDE COPILOT GEMINI WINDSURF"),
        ("gemini", "AGENTS CLAUDE COPILOT CURSOR WINDSURF"),
        ("windsurf", "CLAUDE COPILOT CURSOR GEMINI"),
    ] {
        assert_eq!(
            extract_markers(&get_context_text(&sandbox, client, &["--path", "web/a.ts"])).join(" "),
            expected,
            "{client}"
        );
    }
    sandbox.write_file("CLAUDE.md", "This switches AGENTS.md off.");
    assert!(extract_markers(&get_context_text(&sandbox, "claude", &["--path", "web/a.ts"])).contains(&"AGENTS"));
}

#[test]
fn copilot_receives_claude_md_from_dot_claude_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".claude/CLAUDE.md", "SAYS_ROOT");
    assert_eq!(extract_markers(&get_context_text(&sandbox, "copilot", &[])), ["ROOT"]);
    assert_eq!(extract_markers(&get_context_text(&sandbox, "claude", &[])), EMPTY);
}

#[test]
fn claude_receives_its_path_rule_only_if_native_loading_misses_it() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".claude/rules/db.md", "---\npaths: db/**\n---\n# Migration indexes\nSAYS_DB");
    sandbox.write_file("db/a.sql", "");
    let read_agent = sandbox.create_agent("reads first");
    for reply in [
        read_agent.submit_prompt("migration indexes in db/a.sql"),
        read_agent.send_shell_call("ls db"),
        read_agent.send_read_call("db/a.sql"),
        read_agent.send_shell_call("cat db/a.sql"),
    ] {
        assert_eq!(reply.get_context(), "");
    }
    let shell_agent = sandbox.create_agent("uses the shell");
    assert_eq!(extract_markers(&shell_agent.send_shell_call("cat db/a.sql").get_context()), ["DB"]);
    assert_eq!(shell_agent.send_shell_call("cat db/a.sql").get_context(), "");
}

#[test]
fn codex_receives_agents_md_below_launch_directory() {
    let sandbox = Sandbox::new();
    for (file, text) in [("AGENTS.md", "SAYS_ROOT"), ("a/AGENTS.md", "SAYS_A"), ("a/b/AGENTS.md", "SAYS_B")] {
        sandbox.write_file(file, text);
    }
    sandbox.write_file("a/b/x.ts", "");
    let agent = sandbox.create_agent("s").with_field("cwd", sandbox.get_path("a"));
    assert_eq!(
        extract_markers(&send_codex_event(&sandbox, &agent, "session-start", json!({ "source": "startup" }))),
        EMPTY
    );
    // A tool call's `cwd` is its own working directory, and does not change the launch directory.
    let subdirectory_agent = agent.with_field("cwd", sandbox.get_path("a/b"));
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "cat x.ts" } });
    assert_eq!(extract_markers(&send_codex_event(&sandbox, &subdirectory_agent, "pre-tool-use", call)), ["B"]);
}

#[test]
fn other_root_files_are_only_listed_if_client_has_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write_file("CLAUDE.md", "SAYS_CLAUDE");
    sandbox.write_file("AGENTS.md", format!("{MANAGED_BLOCK_START}\n{MANAGED_BLOCK_TEXT}\n{MANAGED_BLOCK_END}\n"));
    sandbox.write_file(
        ".windsurf/rules/pathrule.md",
        format!("---\ntrigger: always_on\n---\n{MANAGED_BLOCK_START}\nx\n{MANAGED_BLOCK_END}"),
    );
    assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), ["CLAUDE.md"]);
    assert_eq!(extract_markers(&get_context_text(&sandbox, "codex", &[])), ["CLAUDE"]);

    sandbox.write_file("AGENTS.md", format!("SAYS_AGENTS\n{MANAGED_BLOCK_START}\nSAYS_NOTE\n{MANAGED_BLOCK_END}\n"));
    let start_context = get_context_text(&sandbox, "codex", &[]);
    assert!(
        extract_markers(&start_context).is_empty() && start_context.ends_with("your own: CLAUDE.md"),
        "{start_context}"
    );
    assert_eq!(get_context_text(&sandbox, "codex", &["--path", "a.ts"]), "");
    assert_eq!(extract_markers(&get_context_text(&sandbox, "gemini", &[])), ["AGENTS", "CLAUDE"]);
}

#[test]
fn duplicate_text_is_delivered_once_per_version() {
    let sandbox = Sandbox::new();
    let write_cursor_rule =
        |text: &str| sandbox.write_file(".cursor/rules/a.mdc", format!("---\nglobs: a/**, c/**\n---\n{text}"));
    write_cursor_rule("SAYS_ONE\nline");
    sandbox
        .write_file(".windsurf/rules/a.md", "---\r\ntrigger: glob\r\nglobs: a/**,b/**\r\n---\r\n\r\nSAYS_ONE line\r\n");
    let agent = sandbox.create_agent("s");
    assert_eq!(extract_markers(&agent.send_read_call("c/x").get_context()), ["ONE"]);
    assert_eq!(agent.send_read_call("b/x").get_context(), "");
    for (text, expected) in [("SAYS_TWO", "TWO"), ("SAYS_ONE\nline", "ONE")] {
        write_cursor_rule(text);
        assert_eq!(extract_markers(&agent.send_read_call("a/x").get_context()), [expected]);
    }
    assert_eq!(extract_markers(&sandbox.create_agent("both at once").send_read_call("a/x").get_context()), ["ONE"]);
    sandbox.write_file(".claude/rules/a.md", "---\npaths: a/**\n---\nSAYS_ONE line");
    assert_eq!(sandbox.create_agent("loads a copy").send_read_call("a/x").get_context(), "");
}

#[test]
fn imported_file_is_delivered_once_and_reloaded_on_change() {
    let sandbox = Sandbox::new();
    sandbox.write_file("CLAUDE.md", "@AGENTS.md\n");
    sandbox.write_file("AGENTS.md", "SAYS_AGENTS, see @docs/style.md. Not `@docs/span.md`\n```\n@docs/span.md\n```");
    sandbox.write_file("docs/style.md", "SAYS_STYLE @../AGENTS.md");
    sandbox.write_file("docs/span.md", "SAYS_SPAN");
    assert_eq!(extract_markers(&get_context_text(&sandbox, "gemini", &[])), ["AGENTS", "STYLE"]);
    assert_eq!(extract_markers(&get_context_text(&sandbox, "codex", &[])), ["STYLE"]);
    let claude_context = get_context_text(&sandbox, "claude", &[]);
    assert!(extract_markers(&claude_context).is_empty() && !claude_context.contains("AGENTS.md"), "{claude_context}");

    sandbox.write_file("web/GEMINI.md", "SAYS_WEB @notes.md");
    let agent = sandbox.create_agent("s");
    assert_eq!(extract_markers(&agent.send_read_call("web/a").get_context()), ["WEB"]);
    for (text, expected) in [("SAYS_NEW", "NEW"), ("SAYS_NEWER", "NEWER")] {
        sandbox.write_file("web/notes.md", text);
        assert_eq!(extract_markers(&agent.send_read_call("web/a").get_context()), [expected]);
    }
}

#[test]
fn newer_claude_does_not_receive_its_rules_on_writes_and_simple_shell_reads() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".claude/rules/db.md", "---\npaths: db/**\n---\nSAYS_DB");
    sandbox.write_file("db/a.sql", "");
    for (version, loads_natively) in [("2.1.99", false), ("2.1.358", true), ("2.10.0", true), ("next", false)] {
        sandbox.write_file("../t.jsonl", json!({ "type": "user", "version": version }).to_string());
        let create_agent = || {
            sandbox
                .create_agent(&fastrand::u64(..).to_string())
                .with_field("transcript_path", sandbox.get_path("../t.jsonl"))
        };
        for reply in [
            create_agent().send_write_call("db/b.sql", ""),
            create_agent().send_shell_call("cat db/a.sql"),
            create_agent().send_shell_call("sed -n '1,9p' db/a.sql"),
        ] {
            assert_eq!(reply.get_context().is_empty(), loads_natively, "{version}");
        }
        for command in ["cat db/a.sql | head", "cd db && cat a.sql", "cat db/*.sql", "cat db/a.sql db/a.sql"] {
            assert_eq!(extract_markers(&create_agent().send_shell_call(command).get_context()), ["DB"], "{command}");
        }
    }
}

#[test]
fn quoted_managed_block_marker_does_not_hide_text() {
    let sandbox = Sandbox::new();
    let managed_block = format!("{MANAGED_BLOCK_START}\r\nSAYS_NOTE\r\n{MANAGED_BLOCK_END}\r\n");
    sandbox.write_file(
        "CLAUDE.md",
        format!("Leave `{MANAGED_BLOCK_START}` alone.\r\n\r\nSAYS_AFTER\r\n\r\n{managed_block}"),
    );
    sandbox.write_file("GEMINI.md", format!("\u{feff}{managed_block}"));
    assert_eq!(extract_markers(&get_context_text(&sandbox, "codex", &[])), ["AFTER"]);
}

#[test]
fn codex_receives_override_file_instead_of_sibling_agents_md() {
    let sandbox = Sandbox::new();
    sandbox.write_file("AGENTS.override.md", "SAYS_ROOT");
    sandbox.write_file("svc/AGENTS.md", "SAYS_OLD");
    sandbox.write_file("svc/AGENTS.override.md", "SAYS_NEW");
    assert_eq!(extract_markers(&get_context_text(&sandbox, "codex", &["--path", "svc/a.ts"])), ["NEW"]);
    assert_eq!(extract_markers(&get_context_text(&sandbox, "cursor", &["--path", "svc/a.ts"])), ["NEW", "ROOT"]);
}
