//! `install-hooks` and `uninstall-hooks`, which must preserve all other content of the clients' configuration files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pathrule_shared::instructions::MANAGED_BLOCK_START;
use serde_json::Value;

use crate::sandbox::{HOOK_EXECUTABLE, PATHRULE_EXECUTABLE, ProcessOutput, Sandbox, run_command};

/// The value of `--client` that selects every supported client.
const ALL_CLIENTS: &str = "claude,codex,copilot,vscode,cursor,gemini,windsurf,claude-desktop,cline";

/// Hand-written configuration files, as `(path, client, content)`.
const CONFIGS: &[(&str, &str, &str)] = &[
    (
        ".claude/settings.local.json",
        "claude",
        "{\n\t\"permissions\": {\"allow\": [\"Read(//tmp/**)\"]},\n\t\"hooks\": {\n\t\t\"Stop\": [],\n\t\t\"PreToolUse\": [\n\
         \t\t\t{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"lint\"}]}\n\n\t\t]\n\t}\n}",
    ),
    (".mcp.json", "claude", "{\"mcpServers\":{\"db\":{\"command\":\"db\",\"env\":{\"A\":\"${A}\"}}}}"),
    (".mcp.json", "copilot", "{}\n"),
    (".mcp.json", "claude", ""),
    (
        ".vscode/mcp.json",
        "vscode",
        "// Ours\n{\n    \"servers\": {\n        \"a\": {\"url\": \"http://a\"}, // see http://b\n    },\n}\n",
    ),
    (".cursor/hooks.json", "cursor", "{\n  \"version\": 1,\n  \"hooks\": {}\n}\n"),
    (".cursor/hooks.json", "cursor", "{\n  \"hooks\": {\n    \"stop\": [{ \"command\": \"x\" }]\n  }\n}\n"),
    (".codex/config.toml", "codex", "#:schema x\n[mcp_servers.a]\ncommand = 'a' # why\n\n[tui]\n# theme = \"dark\"\n"),
    (".codex/config.toml", "codex", "model = \"m\""),
    (".gemini/settings.json", "gemini", "{\n  /* keep */\n  \"mcpServers\": { /* none yet */ }\n}\n"),
    (
        ".windsurf/hooks.json",
        "windsurf",
        "{\n  \"hooks\": {\n    \"pre_run_command\": [\n      {\"command\": \"x\"}\n    ]\n  }\n}\n",
    ),
    ("AGENTS.md", "codex", "# Notes\n\nMarkers look like `<!-- pathrule:start -->`."),
    ("CLAUDE.md", "claude", "Be brief.\n\n\n"),
    (".clinerules", "cline", "Be brief.\n"),
];

/// Maps the path of each descendant of `root` to its content, or to `None` for a directory.
fn read_tree(root: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut entries = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let path = entry.unwrap().into_path();
        let content = fs::read(&path).ok();
        entries.insert(path, content);
    }
    entries
}

/// Runs `install-hooks` for `clients`, a comma-separated list.
fn run_install(sandbox: &Sandbox, clients: &str) -> ProcessOutput {
    sandbox.run_pathrule(&["install-hooks", "--client", clients])
}

/// Returns whether `modified` contains all characters of `original` in order, so that the edit only inserted text.
fn is_subsequence(original: &str, modified: &str) -> bool {
    let mut remaining = modified.chars();
    original.chars().all(|expected| remaining.any(|character| character == expected))
}

/// Writes `text` to `file`, which is relative to the home directory, and returns the absolute path.
fn write_home_file(sandbox: &Sandbox, file: &str, text: &str) -> PathBuf {
    let file = sandbox.home_directory.join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn install_preserves_existing_bytes_and_uninstall_restores_file() {
    for (file, client, text) in CONFIGS {
        for text in
            [text.to_string(), text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.replacen('\n', "\r\n", 1)]
        {
            let sandbox = Sandbox::new();
            sandbox.write_file(file, &text);
            let before = read_tree(&sandbox.repository);
            run_install(&sandbox, client).assert_success();
            let installed = sandbox.read_file(file);
            assert!(installed.contains("pathrule") && is_subsequence(&text, &installed), "{text:?}\n{installed:?}");
            if text.contains("\r\n") && !text.replace("\r\n", "").contains('\n') {
                assert!(!installed.replace("\r\n", "").contains('\n'), "{installed:?}");
            }
            assert!(run_install(&sandbox, client).assert_success().stdout.contains("Nothing to change"), "{installed}");
            sandbox.run_pathrule(&["uninstall-hooks"]).assert_success();
            assert_eq!(sandbox.read_file(file), text);
            assert!(read_tree(&sandbox.repository) == before, "{file}");
        }
    }
}

#[test]
fn uninstall_removes_created_files_but_not_workspace() {
    for scope_options in [&[][..], &["--user"]] {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.get_path(".cursor")).unwrap();
        let before = (read_tree(&sandbox.repository), read_tree(&sandbox.home_directory));
        let dry_run =
            sandbox.run_pathrule(&[&["install-hooks", "--dry-run", "--client", ALL_CLIENTS], scope_options].concat());
        assert!(dry_run.assert_success().stdout.contains("+  \"hooks\": {"));
        assert!((read_tree(&sandbox.repository), read_tree(&sandbox.home_directory)) == before);
        sandbox.run_pathrule(&[&["install-hooks", "--client", ALL_CLIENTS], scope_options].concat()).assert_success();
        assert!(read_tree(&sandbox.home_directory) != before.1);
        sandbox.run_pathrule(&[&["uninstall-hooks"], scope_options].concat()).assert_success();
        assert_eq!(read_tree(&sandbox.home_directory), before.1);
        assert_eq!(read_tree(&sandbox.repository), before.0);
    }
}

#[test]
fn uninstall_preserves_later_user_edits() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, "codex,cursor").assert_success();
    let user_config =
        "\n[mcp_servers.pathrule.tools.pathrule_ping]\napproval_mode = \"approve\"\n\n# Mine\n[tui]\na = 1\n";
    sandbox.write_file(".codex/config.toml", sandbox.read_file(".codex/config.toml") + user_config);
    sandbox.write_file(".cursor/mcp.json", sandbox.read_file(".cursor/mcp.json").replacen("{\n", "{\n  // Mine\n", 1));
    sandbox.write_file("AGENTS.md", sandbox.read_file("AGENTS.md") + "Mine\n");
    sandbox.run_pathrule(&["uninstall-hooks"]).assert_success();
    assert_eq!(sandbox.read_file(".codex/config.toml").trim_start(), "# Mine\n[tui]\na = 1\n");
    assert_eq!(sandbox.read_file(".cursor/mcp.json"), "{\n  // Mine\n}\n");
    assert_eq!(sandbox.read_file("AGENTS.md"), "Mine\n");
}

#[test]
fn invalid_config_is_reported_and_not_modified() {
    for (file, client, text, expected_error) in [
        (".vscode/mcp.json", "vscode", &b"{\"servers\": {}"[..], "not valid JSON"),
        (".vscode/mcp.json", "vscode", b"{\"a\": 1 \"b\": 2}", "line 1"),
        (".vscode/mcp.json", "vscode", b"\xff\xfe{\0}\0", "UTF-8"),
        (".cursor/hooks.json", "cursor", b"{\"hooks\": []}", "`hooks` is not an object"),
        (".mcp.json", "claude", b"{\"mcpServers\": {\"pathrule\": {\"command\": \"npx\"}}}", "another MCP server"),
        (".codex/config.toml", "codex", b"a = 1\n[open\n", "line 2"),
        (".codex/config.toml", "codex", b"mcp_servers = {}\n", "`mcp_servers`"),
        ("AGENTS.md", "codex", b"<!-- pathrule:start -->\nMine\n", "not one pair"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_file(file, text);
        let output = run_install(&sandbox, &format!("{client},gemini"));
        assert_eq!(output.status, Some(1));
        assert!(
            output.stderr.replace('\\', "/").contains(file) && output.stderr.contains(expected_error),
            "{output:?}"
        );
        assert_eq!(fs::read(sandbox.get_path(file)).unwrap(), text);
        assert!(sandbox.get_path(".gemini/settings.json").exists());
    }
}

#[test]
fn project_install_detects_clients_and_does_not_modify_home_directory() {
    let sandbox = Sandbox::without_workspace();
    for file in
        [".codex/config.toml", ".codeium/windsurf/mcp_config.json", ".cline/data/settings/cline_mcp_settings.json"]
    {
        write_home_file(&sandbox, file, "");
    }
    sandbox.write_file("web/GEMINI.md", "");
    sandbox.write_file(".cursor/rules/a.mdc", "");
    let home_before = read_tree(&sandbox.home_directory);
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    command.env("PATH", Path::new(PATHRULE_EXECUTABLE).parent().unwrap()).args([
        "-C",
        "web",
        "install-hooks",
        "--json",
    ]);
    let report = run_command(&mut command, "").assert_success().parse_json();
    assert_eq!(report["clients"], serde_json::json!(["codex", "cursor", "windsurf", "cline"]));
    let steps = report["next_steps"].to_string();
    assert!(steps.contains("`/hooks`") && steps.contains("install-hooks --client cline"), "{steps}");
    assert_eq!(read_tree(&sandbox.home_directory), home_before);
    assert!(sandbox.get_path(".pathrule/config.toml").exists() && sandbox.get_path(".codex/hooks.json").exists());
    assert_eq!(run_command(&mut command, "").assert_success().parse_json()["changes"], serde_json::json!([]));
}

#[test]
fn committed_files_contain_no_machine_specific_path() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".claude/settings.local.json", "{}");
    for is_tracked in [false, true] {
        run_install(&sandbox, ALL_CLIENTS).assert_success();
        sandbox.commit_all();
        assert_eq!(sandbox.run_git(&["ls-files"]).contains("settings.local.json"), is_tracked);
        let committed = sandbox.run_git(&["grep", "-h", "", "HEAD"]);
        for local_path in [Path::new(HOOK_EXECUTABLE).parent().unwrap(), &sandbox.repository] {
            assert!(!committed.contains(local_path.to_str().unwrap()), "{committed}");
        }
        sandbox.run_pathrule(&["uninstall-hooks"]).assert_success();
        sandbox.commit_all();
    }
}

#[test]
fn managed_block_is_written_to_file_that_client_loads() {
    for (files, client, expected) in [
        (&[][..], "claude", "AGENTS.md"),
        (&[("AGENTS.md", "")], "claude", "AGENTS.md"),
        (&[("AGENTS.md", ""), ("CLAUDE.md", "")], "claude", "CLAUDE.md"),
        (&[("AGENTS.md", ""), ("CLAUDE.md", "@AGENTS.md")], "claude,codex", "AGENTS.md"),
        (&[(".github/copilot-instructions.md", "")], "copilot,vscode", ".github/copilot-instructions.md"),
        (
            &[("TEAM.md", ""), (".codex/config.toml", "project_doc_fallback_filenames = ['TEAM.md']")],
            "codex",
            "TEAM.md",
        ),
        (&[(".gemini/settings.json", r#"{"context": {"fileName": "AGENTS.md"}}"#)], "gemini", "AGENTS.md"),
        (&[], "windsurf", ".windsurf/rules/pathrule.md"),
        (&[], "cline", ".clinerules/pathrule.md"),
    ] {
        let sandbox = Sandbox::new();
        for (file, text) in files {
            sandbox.write_file(file, text);
        }
        run_install(&sandbox, client).assert_success();
        assert_eq!(
            sandbox.run_git(&["grep", "--untracked", "-c", MANAGED_BLOCK_START]).trim(),
            format!("{expected}:1")
        );
    }
}

#[test]
fn shared_files_remain_until_last_client_is_uninstalled() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, "claude,copilot").assert_success();
    sandbox.run_pathrule(&["uninstall-hooks", "--client", "claude"]).assert_success();
    assert!(
        !sandbox.get_path(".claude").exists()
            && sandbox.get_path(".mcp.json").exists()
            && sandbox.get_path("AGENTS.md").exists()
    );
    sandbox.run_pathrule(&["uninstall-hooks", "--client", "copilot"]).assert_success();
    assert_eq!(sandbox.run_git(&["status", "--short"]), "?? .pathrule/\n");
}

#[test]
fn uninstall_reports_hooks_retained_for_another_client() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, "copilot,vscode").assert_success();
    let stdout = sandbox.run_pathrule(&["uninstall-hooks", "--client", "vscode"]).assert_success().stdout;
    assert!(stdout.contains("pathrule.json still run") && stdout.contains("--client copilot"), "{stdout}");
    assert!(sandbox.get_path(".github/hooks/pathrule.json").exists() && !sandbox.get_path(".vscode").exists());
}

#[test]
fn install_in_worktree_writes_hooks_to_main_checkout() {
    let sandbox = Sandbox::new();
    sandbox.commit_all();
    sandbox.run_git(&["worktree", "add", "-q", "../linked"]);
    sandbox.run_pathrule(&["-C", "../linked", "install-hooks", "--client", "claude,codex"]).assert_success();
    assert!(
        sandbox.get_path(".claude/settings.local.json").exists() && sandbox.get_path("../linked/.mcp.json").exists()
    );
    assert_eq!(sandbox.run_git(&["status", "--short"]), "?? .codex/\n");
}

#[cfg(target_os = "linux")]
#[test]
fn mcp_only_client_gets_one_entry_per_workspace_in_existing_config() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let legacy_config_path = ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    let cline_config = write_home_file(&sandbox, legacy_config_path, "{\n  \"mcpServers\": {}\n}");
    let desktop_config = sandbox.home_directory.join(".config/Claude/claude_desktop_config.json");
    sandbox.write_file("nested/repo/.pathrule/config.toml", "version = 1\n");
    for directory in [".", "nested/repo"] {
        sandbox.run_pathrule(&["-C", directory, "install-hooks", "--client", "cline,claude-desktop"]).assert_success();
    }
    let read_servers = |file: &Path| {
        let config: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        config["mcpServers"].as_object().unwrap().values().cloned().collect::<Vec<_>>()
    };
    let build_entry =
        |directory: PathBuf| serde_json::json!({ "command": PATHRULE_EXECUTABLE, "args": ["-C", directory, "mcp"] });
    assert_eq!(
        read_servers(&cline_config),
        [build_entry(sandbox.repository.clone()), build_entry(sandbox.get_path("nested/repo"))]
    );
    assert!(!sandbox.home_directory.join(".cline").exists());
    assert_eq!(fs::metadata(&desktop_config).unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.run_pathrule(&["uninstall-hooks"]).assert_success();
    assert_eq!(read_servers(&desktop_config), [build_entry(sandbox.get_path("nested/repo"))]);
}

#[test]
fn reinstall_updates_executable_path_and_preserves_user_keys() {
    let sandbox = Sandbox::new();
    let config = write_home_file(
        &sandbox,
        ".codex/config.toml",
        "[mcp_servers.pathrule]\ncommand = '/old/pathrule' # mine\nargs = ['mcp']\nenabled = false\n",
    );
    let old_hooks =
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "'/o ld/pathrule-hook' codex stop"}]}, {"hooks": []}]}}"#;
    let hooks = write_home_file(&sandbox, ".codex/hooks.json", old_hooks);
    sandbox.run_pathrule(&["install-hooks", "--user", "--client", "codex"]).assert_success();
    let [config, hooks] = [config, hooks].map(|file| fs::read_to_string(file).unwrap());
    assert!(!config.contains("/old/") && config.ends_with("# mine\nargs = ['mcp']\nenabled = false\n"), "{config}");
    assert!(!hooks.contains("/o ld/") && hooks.matches("codex stop --user 2>").count() == 1, "{hooks}");
}

#[cfg(unix)]
#[test]
fn install_follows_symlinks_only_within_project() {
    use std::os::unix::fs::symlink;

    let sandbox = Sandbox::new();
    let outside_file = write_home_file(&sandbox, "private.json", "{}");
    sandbox.write_file("AGENTS.md", "Mine\n");
    symlink("AGENTS.md", sandbox.get_path("CLAUDE.md")).unwrap();
    symlink(&outside_file, sandbox.get_path(".mcp.json")).unwrap();
    symlink(".git/config", sandbox.get_path("GEMINI.md")).unwrap();
    assert_eq!(run_install(&sandbox, "claude,codex,gemini").stderr.matches("leads out of the project").count(), 2);
    assert_eq!(fs::read_to_string(outside_file).unwrap(), "{}");
    assert!(sandbox.get_path("CLAUDE.md").is_symlink());
    assert_eq!(sandbox.read_file("AGENTS.md").matches(MANAGED_BLOCK_START).count(), 1);
}

#[cfg(unix)]
#[test]
fn hook_commands_block_nothing_when_pathrule_is_not_installed() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, ALL_CLIENTS).assert_success();
    sandbox.commit_all();
    let lines = sandbox.run_git(&["grep", "-hE", r#""(command|bash)": ".*pathrule-hook"#]);
    assert!(lines.lines().count() > 30);
    for line in lines.lines() {
        let command = line.split('"').nth(3).unwrap();
        let reply = run_command(
            sandbox.create_command("/bin/sh").env("PATH", &sandbox.home_directory).args(["-c", command]),
            "{}",
        );
        // Cursor blocks a call only for exit status 2, and its command cannot mask the shell's 127.
        let expected_status = if command.contains(" cursor ") { 127 } else { 0 };
        assert_eq!((reply.status, &*reply.stdout), (Some(expected_status), ""), "{command}");
    }
}

/// If this entry changes, Codex prompts every user to trust the hook again.
#[test]
fn codex_hook_entry_is_stable_across_releases() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, "codex").assert_success();
    let hooks: Value = serde_json::from_str(&sandbox.read_file(".codex/hooks.json")).unwrap();
    assert_eq!(
        hooks["hooks"]["PreToolUse"].to_string(),
        r#"[{"hooks":[{"type":"command","command":"pathrule-hook codex pre-tool-use 2>/dev/null || true","#.to_owned()
            + r#""commandWindows":"pathrule-hook codex pre-tool-use","timeout":10}]}]"#
    );
}

#[test]
fn hand_written_entry_is_preserved_and_reported() {
    let build_hook_config = |line: &str| format!(r#"{{"hooks":{{"Stop":[{{"hooks":[{{"command":"{line}"}}]}}]}}}}"#);
    for (file, client, text) in [
        (
            ".mcp.json",
            "claude",
            r#"{"mcpServers":{"pathrule":{"command":"pathrule","args":["-C","web","mcp"]}}}"#.into(),
        ),
        (".codex/config.toml", "codex", "[mcp_servers.pathrule]\ncommand = 'bin/pathrule'\nargs = ['mcp']\n".into()),
        (".codex/hooks.json", "codex", build_hook_config("./audit.sh && pathrule-hook codex stop")),
        (".codex/hooks.json", "codex", build_hook_config("/old/pathrule-hook codex stop | tee log")),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_file(file, &text);
        let stdout = run_install(&sandbox, client).assert_success().stdout;
        assert!(stdout.contains("hand-written") && is_subsequence(&text, &sandbox.read_file(file)), "{stdout}");
        assert!(sandbox.run_pathrule(&["doctor"]).stdout.contains("was edited"), "{text}");
        assert!(sandbox.run_pathrule(&["uninstall-hooks"]).assert_success().stdout.contains("hand-written"), "{text}");
        assert_eq!(sandbox.read_file(file), text);
    }
}

#[test]
fn reinstall_removes_absolute_paths_from_newly_tracked_file() {
    let sandbox = Sandbox::new();
    run_install(&sandbox, "claude").assert_success();
    sandbox.run_git(&["add", "--force", ".claude/settings.local.json"]);
    run_install(&sandbox, "claude").assert_success();
    let settings = sandbox.read_file(".claude/settings.local.json");
    assert!(settings.contains("\"pathrule-hook claude") && !settings.contains("/pathrule-hook"), "{settings}");
}
