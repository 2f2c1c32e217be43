//! Files whose bytes differ from their text: UTF-16, and blobs under a git filter or `working-tree-encoding`.

use super::list_check_findings;
use crate::sandbox::Sandbox;

fn encode_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn utf16_file_is_checked_by_hook_and_check() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("no-x", r"forbid_text: '^\s*debugger'", "");
    sandbox.write_file(".gitattributes", "*.rc working-tree-encoding=UTF-16LE\n");
    sandbox.commit_all();
    let text = format!("{}\r\n\r\n  debugger\r\n", "a".repeat(9000));
    sandbox.write_file("a.ts", encode_utf16(&format!("\u{feff}{text}")));
    sandbox.write_file("b.rc", encode_utf16(&text));
    sandbox.create_agent("s").send_shell_call("cp a.ts copy.ts").assert_decision("no-x");
    sandbox.run_git(&["add", "-A"]);
    for options in [&[][..], &["--staged"], &["--since", "HEAD"]] {
        assert_eq!(list_check_findings(&sandbox, options), ["a.ts:3 no-x error", "b.rc:3 no-x error"], "{options:?}");
    }
}

#[cfg(unix)]
#[test]
fn filtered_blob_is_checked_as_working_tree_shows_it() {
    let sandbox = Sandbox::without_workspace();
    sandbox.write_file("app/.pathrule/config.toml", "version = 1\n");
    sandbox.write_file("app/.pathrule/rules/no-x.md", "---\nforbid_text: debugger\n---\n");
    sandbox.run_git(&["config", "filter.encode.clean", "base64"]);
    sandbox.run_git(&["config", "filter.encode.smudge", "base64 -d"]);
    sandbox.write_file(".gitattributes", "/app/*.ts filter=encode\n");
    sandbox.write_file("app/a.ts", "debugger\n");
    sandbox.commit_all();
    sandbox.write_file("app/a.ts", "debugger\nvalid\ndebugger; // new\n");
    sandbox.run_git(&["add", "-A"]);
    for options in [&["-C", "app", "--staged"][..], &["-C", "app", "--since", "HEAD"]] {
        assert_eq!(list_check_findings(&sandbox, options), ["a.ts:3 no-x error"], "{options:?}");
    }
}
