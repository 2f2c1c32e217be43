//! Rule checks on the tool calls that change files: edits, writes, notebook edits and patches.

use serde_json::json;

use super::{assert_no_mismatches, create_policy_sandbox};
use crate::sandbox::{ProcessOutput, Sandbox};

/// Sends an `Edit` call that replaces `old_text` with `new_text` in `file`.
fn send_edit_call(sandbox: &Sandbox, file: &str, old_text: &str, new_text: &str) -> ProcessOutput {
    sandbox.create_agent("s").send_tool_call(
        "Edit",
        json!({ "file_path": sandbox.get_path(file), "old_string": old_text, "new_string": new_text }),
    )
}

/// Sends a Codex `apply_patch` call. `body` is the patch without its `Begin Patch` and `End Patch` lines.
fn send_patch_call(sandbox: &Sandbox, body: &str) -> ProcessOutput {
    let tool_input = json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch\n") });
    let payload =
        json!({ "session_id": "s", "cwd": sandbox.repository, "tool_name": "apply_patch", "tool_input": tool_input });
    sandbox.run_hook("codex", "pre-tool-use", &payload).assert_success()
}

#[test]
fn edit_is_denied_only_for_added_violations() {
    let sandbox = create_policy_sandbox();
    sandbox.write_file("web/long.ts", "a();\nconsole.log(1);\nb();\nc();\nd();\n");
    let cases = [
        ("web/crlf.ts", "{\n  run();", "{\n  console.log(1);", "use-logger"),
        ("web/crlf.ts", "{\r\n  run();", "{\r\n  go();", "pass"),
        ("web/old.ts", "return 1;", "console.log('legacy');\n  return 1;", "use-logger"),
        ("web/old.ts", "'legacy'", "'reworded'", "pass"),
        ("web/old.ts", "  console.log('legacy');", "  if (a) {\n    console.log('legacy');\n  }", "pass"),
        ("web/long.ts", "console.log(1);\nb();\nc();\nd();", "b();\nc();\nd();\nconsole.log(1);", "pass"),
        ("web/long.ts", "console.log(1);\nb();\nc();\nd();", "b();\nc();\nd();\nconsole.log(2);", "use-logger"),
        ("web/new.ts", "", "console.log(1);", "use-logger"),
        ("core/old.rs", "\"1\"", "\"2\"", "pass"),
        ("core/old.rs", ".parse().unwrap()", "\n        .parse()\n        .unwrap()", "pass"),
        ("core/old.rs", "unwrap()", "unwrap().checked_add(1).unwrap()", "no-unwrap"),
        ("core/lib.rs", "text.parse().ok()", "\"x.unwrap()\".parse().ok()", "pass"),
        ("core/lib.rs", ".ok()", ".unwrap_or(None)", "pass"),
        ("svc/main.go", "// SPDX-License-Identifier: MIT\n", "", "licence-header"),
        ("svc/main.go", "MIT", "Apache-2.0", "pass"),
        (".pathrule/rules/no-eval.md", "What to do", "Here is what to do", "pass"),
        (".pathrule/rules/no-eval.md", "title:", "enforcement: confirm\ntitle:", "ask"),
        (".pathrule/rules/no-eval.md", "path:", "pth:", "ask"),
        (".pathrule/rules/no-todo.md", "advisory", "strict", "pass"),
    ];
    assert_no_mismatches(cases.into_iter().filter_map(|(file, old_text, new_text, expected)| {
        send_edit_call(&sandbox, file, old_text, new_text)
            .describe_mismatch(expected)
            .map(|mismatch| format!("{file}, {new_text}: {mismatch}"))
    }));
}

#[test]
fn denial_includes_location_rule_and_body_but_not_matched_text() {
    let reason =
        send_edit_call(&create_policy_sandbox(), "web/app.ts", "run();", "console.log(secret);").get_decision_reason();
    for expected in
        ["web/app.ts:2", "use-logger", "Log through the logger", "What to do instead of breaking use-logger."]
    {
        assert!(reason.contains(expected), "{reason}");
    }
    assert!(!reason.contains("secret"));
}

#[test]
fn multi_edit_is_evaluated_on_final_content() {
    let sandbox = create_policy_sandbox();
    for (edits, expected) in [
        ([("run", "console.go"), (".go", ".log")], "use-logger"),
        ([("run", "console.log"), ("console.log", "log.info")], "pass"),
    ] {
        let edits = edits.map(|(old_text, new_text)| json!({ "old_string": old_text, "new_string": new_text }));
        sandbox
            .create_agent("s")
            .send_tool_call("MultiEdit", json!({ "file_path": "web/app.ts", "edits": edits }))
            .assert_decision(expected);
    }
    sandbox.write_file("web/two.ts", "a.warn();\nconsole.warn();\n");
    for (replace_all, expected) in [(true, "use-logger"), (false, "pass")] {
        let tool_input =
            json!({ "file_path": "web/two.ts", "old_string": "warn", "new_string": "log", "replace_all": replace_all });
        sandbox.create_agent("s").send_tool_call("Edit", tool_input).assert_decision(expected);
    }
}

#[test]
fn notebook_edit_is_evaluated_per_code_cell() {
    let sandbox = create_policy_sandbox();
    let build_cell = |id, cell_type, source| json!({ "id": id, "cell_type": cell_type, "source": [source] });
    let cells = [
        build_cell("old", "code", "eval(\"1\")"),
        build_cell("new", "code", "x = 1"),
        build_cell("notes", "markdown", "Notes"),
    ];
    sandbox.write_file("tools/a.ipynb", json!({ "cells": cells }).to_string());
    for (id, mode, source, expected) in [
        ("new", "replace", "x = eval(y)", "no-eval"),
        ("old", "insert", "eval(y)", "no-eval"),
        ("old", "replace", "import os\neval(\"1\")", "pass"),
        ("notes", "replace", "eval(y)", "pass"),
        ("old", "delete", "", "pass"),
    ] {
        let tool_input =
            json!({ "notebook_path": "tools/a.ipynb", "cell_id": id, "edit_mode": mode, "new_source": source });
        sandbox.create_agent("s").send_tool_call("NotebookEdit", tool_input).assert_decision(expected);
    }
}

#[test]
fn patch_is_evaluated_for_every_file() {
    let sandbox = create_policy_sandbox();
    let allowed_hunk = "*** Update File: src/main.ts\n@@\n-export {};\n+export const a = 1;";
    for (body, expected) in [
        ("*** Update File: src/generated/api.ts\n@@\n+x", "generated-code"),
        ("*** Move to: src/generated/main.ts", "generated-code"),
        ("*** Update File: src/generated/api.ts\n*** Move to: src/api.ts", "generated-code"),
        ("*** Delete File: src/generated/api.ts", "generated-code"),
        ("*** Add File: web/new.ts\n+console.log(1);", "use-logger"),
        ("*** Update File: web/app.ts\n@@\n   run();\n+  console.log(1);", "use-logger"),
        ("*** Update File: web/crlf.ts\n@@\n-  run();\n+  console.log(1);", "use-logger"),
        ("*** Update File: web/old.ts\n@@\n-  console.log('legacy');\n   return 1;", "pass"),
        ("*** Update File: web/old.ts\n@@\n   console.log('legacy');\n-  return 1;\n+  return 2;", "pass"),
        ("*** Update File: web/old.ts\n*** Move to: web/older.ts\n@@\n-  return 1;\n+  return 2;", "pass"),
        ("*** Add File: docs/a.md\n+*** Delete File: src/generated/api.ts\n+console.log(1)", "pass"),
        ("*** Delete File: svc/main.go", "pass"),
    ] {
        assert_eq!(
            send_patch_call(&sandbox, &format!("{allowed_hunk}\n{body}")).describe_mismatch(expected),
            None,
            "{body}"
        );
    }
}

#[test]
fn code_patterns_match_in_each_language() {
    let sandbox = Sandbox::new();
    let cases = [
        ("rs", "println!($$$A)", "fn a() { println!(\"{}\", 1); }", "fn a() { eprintln!(\"println!(1)\"); }"),
        ("rs", "unsafe { $$$A }", "fn a() { unsafe { b(); c() } }", "// unsafe { b() }"),
        ("rs", "$X.unwrap()", "fn a() { assert!(vec![b.unwrap(); 2].is_empty()); }", "fn a() { b!(\"c.unwrap()\"); }"),
        ("rs", "dbg!($$$)", "fn a() { b! { dbg!(c); } }", "fn a() { b!(dbg); }"),
        ("ts", "any", "let a: any;", "let many;"),
        ("js", "require(\"fs\")", "require('fs')", "require('fs-extra')"),
        ("py", "$A == $B", "a == b", "a is b"),
        (
            "go",
            "http.DefaultClient",
            "package a\nfunc b() { http.DefaultClient.Do(c) }",
            "package a\n// http.DefaultClient",
        ),
        (
            "java",
            "System.out",
            "class A { void b() { System.out.print(1); } }",
            "class A { String b = \"System.out\"; }",
        ),
        ("ts", "$A as any", "let a = b as any;", "let a = b as anything; // b as any"),
        (
            "tsx",
            "console.log($$$)",
            "const a = <b onClick={() => console.log(1, 2)} />;",
            "const a = <b>console.log(1)</b>;",
        ),
        ("js", "eval($$$A)", "eval(`1`)", "x.eval(1); 'eval(1)'"),
        ("py", "print($$$A)", "def a():\n    print(1, 2)", "pprint(1)  # print(1)"),
        ("go", "fmt.Println($A)", "package a\nfunc b() { fmt.Println(c) }", "package a\nfunc b() { log.Println(c) }"),
        ("go", "fmt.Println($$$A)", "package a\nfunc b() { fmt.Println(c, 1) }", "package a\n// fmt.Println(c)"),
        ("go", "panic($$$A)", "package a\nfunc b() { panic(\"x\") }", "package a\nvar panics = 1"),
        (
            "java",
            "System.out.println($$$A)",
            "class A { void b() { System.out.println(1); } }",
            "class A { /* System.out.println(1); */ }",
        ),
        (
            "java",
            "$E.printStackTrace()",
            "class A { void b() { e.printStackTrace(); } }",
            "class A { void printStackTrace() {} }",
        ),
        ("java", "new Date()", "class A { Date d = new Date(); }", "class A { Date d = new Date(1); }"),
    ];
    let agent = sandbox.create_agent("s");
    let mut mismatches = Vec::new();
    for (extension, pattern, violating_code, compliant_code) in cases {
        sandbox.write_rule("code", &format!("forbid_code: '{pattern}'"), "");
        let source_file = &format!("a.{extension}")[..];
        for (file, code, expected) in [
            (source_file, violating_code, "code"),
            (source_file, compliant_code, "pass"),
            ("a.md", violating_code, "pass"),
        ] {
            if let Some(mismatch) = agent.send_write_call(file, code).describe_mismatch(expected) {
                mismatches.push(format!("{code}: {mismatch}"));
            }
        }
    }
    assert_no_mismatches(mismatches);
}

#[test]
fn language_of_extensionless_script_is_detected_from_shebang() {
    let sandbox = create_policy_sandbox();
    sandbox
        .create_agent("s")
        .send_write_call("tools/run", "#!/usr/bin/env python3\neval(x)\n")
        .assert_decision("no-eval");
    sandbox.create_agent("s").send_write_call("tools/run", "eval(x)\n").assert_decision("pass");
}

#[test]
fn decision_is_independent_of_earlier_writes_to_same_file() {
    let sandbox = create_policy_sandbox();
    for (text, expected) in [
        ("a(); // é\neval(b);\nc(); // */\n", "no-eval"),
        ("a(); /* é\neval(b);\nc(); // */\n", "pass"),
        ("a(); /* è */\neval(b);\nc(); // */\n", "no-eval"),
        ("a(); /* è */ a.\neval(b);\nc(); // */\n", "pass"),
        ("a(; /* è */\n}\neval(b);\nc(); // */\n", "no-eval"),
        ("// eval(b);\n", "pass"),
    ] {
        assert_eq!(
            sandbox.create_agent("s").send_write_call("tools/a.js", text).describe_mismatch(expected),
            None,
            "{text}"
        );
    }
}

#[test]
fn text_checks_ignore_line_endings_and_bom() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("header", "require_text: '\\A# Licence$'\nforbid_text: '^debugger$'", "");
    sandbox.create_agent("s").send_write_call("a", "\u{feff}# Licence\r\nrun\r\n").assert_decision("pass");
    sandbox.create_agent("s").send_write_call("a", "# Licence\r\ndebugger\r\nrun\r\n").assert_decision("header");
    // Item files are exempt, so that an item can quote the forbidden text.
    sandbox.create_agent("s").send_write_call(".pathrule/memories/a.md", "debugger\n").assert_decision("pass");
}

#[test]
fn checks_handle_binary_non_utf8_and_deeply_nested_files() {
    let sandbox = create_policy_sandbox();
    sandbox.write_file("web/blob.ts", b"\0\xff\xfeconsole.log(");
    sandbox.write_file("web/latin.ts", b"// caf\xe9\nrun();\n");
    sandbox.create_agent("s").send_shell_call("cp web/blob.ts web/copy.ts").assert_decision("pass");
    send_edit_call(&sandbox, "web/latin.ts", "run", "console.log").assert_decision("use-logger");
    let reply = sandbox
        .create_agent("s")
        .send_write_call("tools/a.py", &format!("eval({}1{})", "(".repeat(20_000), ")".repeat(20_000)));
    assert!(reply.get_decision_reason().contains("too deeply nested"), "{reply:?}");
}

#[test]
fn nested_workspace_does_not_inherit_outer_rules() {
    let sandbox = create_policy_sandbox();
    sandbox.create_agent("s").send_write_call("web/.pathrule/config.toml", "version = 1\n").assert_decision("ask");
    sandbox.write_file("web/.pathrule/config.toml", "version = 1\n");
    sandbox.create_agent("s").send_write_call("web/a.ts", "console.log(1);").assert_decision("pass");
}

#[cfg(unix)]
#[test]
fn symlinks_are_followed_for_writes_but_not_for_removal() {
    use std::os::unix::fs::symlink;
    let sandbox = create_policy_sandbox();
    symlink("src/generated", sandbox.get_path("gen")).unwrap();
    symlink("src/generated/api.ts", sandbox.get_path("api.ts")).unwrap();
    symlink(&sandbox.repository, sandbox.home_directory.join("link")).unwrap();
    sandbox.create_agent("s").send_write_call("gen/new.ts", "").assert_decision("generated-code");
    sandbox.create_agent("s").send_write_call("api.ts", "").assert_decision("generated-code");
    sandbox
        .create_agent("s")
        .with_field("cwd", &sandbox.home_directory)
        .send_shell_call("echo > link/gen/api.ts")
        .assert_decision("generated-code");
    sandbox.create_agent("s").send_shell_call("rm gen/api.ts").assert_decision("generated-code");
    sandbox.create_agent("s").send_shell_call("rm -rf gen api.ts").assert_decision("pass");

    crate::sandbox::run_command(sandbox.create_command("mkfifo").arg("web/pipe.ts"), "").assert_success();
    sandbox.create_agent("s").send_shell_call("echo 'console.log(1)' >> web/pipe.ts").assert_decision("use-logger");
}
