//! `pathrule init`, workspace discovery, and the diagnostics for invalid files in `.pathrule/`.

use crate::sandbox::Sandbox;

#[test]
fn second_init_preserves_config() {
    let sandbox = Sandbox::without_workspace();
    assert_eq!(sandbox.run_json(&["init"])["created"], true);
    sandbox.write_file(".pathrule/config.toml", "version = 1\nbudget = 900\n");
    assert_eq!(sandbox.run_json(&["init"])["created"], false);
    assert!(sandbox.read_file(".pathrule/config.toml").contains("900"));
}

#[test]
fn command_outside_workspace_suggests_init() {
    let output = Sandbox::without_workspace().run_pathrule(&["list"]);
    assert!(output.status == Some(1) && output.stderr.contains("hint: run `pathrule init`"), "{output:?}");
}

/// Runs `pathrule list`. Returns the item ids, and each diagnostic as `file: message (hint)`.
fn list_ids_and_diagnostics(sandbox: &Sandbox) -> (Vec<String>, Vec<String>) {
    let listing = sandbox.run_json(&["list"]);
    let ids = listing["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().to_owned()).collect();
    let mut diagnostics = Vec::new();
    for diagnostic in listing["problems"].as_array().unwrap() {
        let [file, message, hint] = ["file", "message", "hint"].map(|key| diagnostic[key].as_str().unwrap());
        diagnostics.push(format!("{file}: {message} ({hint})"));
    }
    (ids, diagnostics)
}

#[test]
fn invalid_file_is_reported_and_other_items_load() {
    for (file, content, expected_message) in [
        ("rules/a.txt", &b"Text"[..], "ends in .md"),
        ("rule/a.md", b"Text", "rename the directory to rules/"),
        ("memory/a.md", b"Text", "rename the directory to memories/"),
        ("a.md", b"Text", "move it into"),
        ("skills/a.md", b"Text", "skills/a/SKILL.md"),
        ("skills/a/README.md", b"Text", "no SKILL.md"),
        ("rules/a.md", b"\xff\xfeT\0", "UTF-8"),
        ("rules/a.md", &[b'x'; (1 << 20) + 1], "1 MiB"),
        ("memories/team/good.md", b"Text", "is taken by .pathrule/rules/team/good.md"),
        ("config.toml", b"version = 2", "upgrade"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_rule("team/good", "", "Text.");
        sandbox.write_file(".pathrule/rules/.good.md.swp", "editor swap file");
        sandbox.write_file(&format!(".pathrule/{file}"), content);
        let (ids, diagnostics) = list_ids_and_diagnostics(&sandbox);
        assert_eq!((ids, diagnostics.len()), (vec!["team/good".into()], 1), "{file}: {diagnostics:?}");
        assert!(
            diagnostics[0].starts_with(&format!(".pathrule/{file}")) && diagnostics[0].contains(expected_message),
            "{diagnostics:?}"
        );
    }
}

#[test]
fn duplicate_id_resolves_after_first_item_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("same", "", "Rule.");
    sandbox.write_memory("same", "", "Memory.");
    sandbox.create_agent("s").start_session("startup");
    std::fs::remove_file(sandbox.get_path(".pathrule/rules/same.md")).unwrap();
    assert_eq!(list_ids_and_diagnostics(&sandbox), (vec!["same".into()], vec![]));
}

#[cfg(unix)]
#[test]
fn loader_rejects_escaping_symlinks_cycles_and_fifos() {
    use std::os::unix::fs::symlink;

    let sandbox = Sandbox::new();
    sandbox.write_rule("good", "", "Text.");
    std::fs::write(sandbox.home_directory.join("secret.md"), "Private.").unwrap();
    symlink(sandbox.home_directory.join("secret.md"), sandbox.get_path(".pathrule/rules/file.md")).unwrap();
    symlink(&sandbox.home_directory, sandbox.get_path(".pathrule/memories")).unwrap();
    symlink("..", sandbox.get_path(".pathrule/rules/loop")).unwrap();
    crate::sandbox::run_command(sandbox.create_command("mkfifo").arg(".pathrule/rules/pipe.md"), "").assert_success();
    let (ids, diagnostics) = list_ids_and_diagnostics(&sandbox);
    assert_eq!((ids, diagnostics.len()), (vec!["good".into()], 4), "{diagnostics:?}");
}

#[test]
fn item_with_cr_line_endings_is_parsed_and_edited() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".pathrule/rules/old.md", "---\rpath: web\r---\rText.\r");
    assert_eq!(sandbox.run_json(&["list"])["items"][0]["path"], "/web");
    sandbox.run_pathrule(&["edit", "old", "--priority", "high"]).assert_success();
    assert_eq!(sandbox.read_file(".pathrule/rules/old.md"), "---\npath: web\npriority: high\n---\nText.\n");
}

#[test]
fn commands_use_same_nested_workspace_boundary_as_hooks() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("outer", "path: [web, vendor]", "Outer.");
    sandbox.write_file("vendor/.git", "gitdir: elsewhere");
    sandbox.write_file("web/a.ts", "");
    assert!(sandbox.run_pathrule(&["-C", "web", "init"]).assert_success().stdout.contains("no longer apply here"));
    sandbox.write_file("web/.pathrule/rules/inner.md", "Inner.");

    for command in ["context", "list", "why"] {
        let stdout = sandbox.run_pathrule(&[command, "--path", "web/a.ts"]).assert_success().stdout;
        assert!(stdout.contains("inner") && !stdout.contains("outer"), "{stdout}");
        assert!(sandbox.run_pathrule(&[command, "--path", "vendor/a.c"]).stderr.contains("repository of its own"));
    }
    assert_eq!(sandbox.run_json(&["context", "look at web/a.ts"])["items"], serde_json::json!([]));
    assert_eq!(sandbox.run_pathrule(&["doctor"]).stdout.matches("out of reach of outer").count(), 2);
}
