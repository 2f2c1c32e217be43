//! Tests of the crate's entry points. No command is executed.

use std::fs;
use std::path::Path;

use pathrule_shared::Deadline;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};

use crate::command_pattern::CommandPattern;
use crate::effects::Effects;
use crate::file_system::{DiskFileSystem, FileSystem};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::{analyze_tool_call, extract_simple_commands};

fn analyze_shell_command(command: &str, working_directory: &Path) -> Effects {
    analyze_tool_call(
        &ToolCall {
            actions: vec![ToolAction::Shell {
                command: command.into(),
                working_directory: None,
                dialect: ShellDialect::Posix,
            }],
            ..ToolCall::default()
        },
        working_directory,
        Deadline::NEVER,
    )
}

#[test]
fn accessed_paths_contain_only_file_arguments() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let root = DiskFileSystem.resolve_path(temporary_directory.path());
    fs::create_dir(root.join("db")).unwrap();
    fs::write(root.join("db/a.sql"), "").unwrap();
    for (command, expected) in [
        ("cat db/a.sql db/a.sql", "db/a.sql"),
        ("sed -n 1,40p db/a.sql", "db/a.sql"),
        ("cd db && head -n 3 a.sql", "db db/a.sql"),
        ("cat db/*.sql | wc -l", "db/a.sql"),
        ("cat **/*.sql", "db/a.sql"),
        ("ls -la db 2>/dev/null", "db"),
        ("rg -g '*.sql' x db", "db"),
        ("psql < db/a.sql > out.txt", "db/a.sql out.txt"),
        ("psql -f db/a.sql", "db/a.sql"),
        ("for f in db/*; do wc \"$f\"; done", "db/a.sql"),
        ("git show HEAD:db/a.sql", "db/a.sql"),
        ("git diff db", "db"),
        ("find db -name '*.sql'", "db"),
        ("bash -lc 'nl -ba db/{a,b}.sql'", "db/a.sql db/b.sql"),
        ("echo hello", ""),
        ("echo db/a.sql", ""),
        ("ps | grep db/a.sql", ""),
        ("curl https://example.com/db/a.sql", ""),
        ("git commit -m db/a.sql", ""),
        ("npm run db", ""),
        ("cat <<EOF\ndb/a.sql\nEOF", ""),
        ("true # cat db/a.sql", ""),
    ] {
        let effects = analyze_shell_command(command, &root);
        let accessed_paths: Vec<_> =
            effects.get_accessed_paths().map(|path| path.strip_prefix(&root).unwrap().to_str().unwrap()).collect();
        assert_eq!(accessed_paths.join(" "), expected, "{command}");
    }
}

#[test]
fn commands_are_listed_in_order_with_expanded_arguments() {
    for (command, expected) in [
        ("a 1 && b > /dev/null 2 | c; d", "a 1; b 2; c; d"),
        ("a | b | c\nd 1 2>&1\n\\e", "a; b; c; d 1; e"),
        ("a pu\\\nsh 'x y'\"z\" $'\\x41'", "a push x yz A"),
        ("a <<A; b <<-'B' | c\nno\nA\n\tno $(no)\n\tB\nd", "a; b; c; d"),
        ("a <<EOF\n  \"$(b \"1\")\" `c`\nEOF", "b 1; c; a"),
        ("a \"$(cat <<'EOF'\nit's (no\nEOF\n)\"; b", "cat; a it's (no; b"),
        ("X=1; a $((1 << 2)) >/dev/null; Y=2 b $X", "a ?; b 1"),
        ("if a; then b; else c; fi; case $(d) in x) e;; esac; [[ -n $(f) ]]", "a; b; c; d; e; f"),
        ("f() { a \"$@\"; }; f 1 2; g() { no; }", "a 1 2"),
        ("echo a | X=1 sh", "echo a; sh; a"),
        ("sudo -u me env X=1 a", "sudo -u me env X=1 a; env X=1 a; a"),
        ("a 1\nb 'unclosed", "a 1; b"),
        ("a {\u{10FFFF} {1..\u{E0100}} x\u{a0}y; b", "a {\u{10FFFF} {1..\u{E0100}} x\u{a0}y; b"),
        ("case $x in\n?*' '?*) a;;\nesac\nb", "a; b"),
    ] {
        let commands = analyze_shell_command(command, Path::new("/")).commands;
        let lines: Vec<_> =
            commands.into_iter().map(|command| [vec![command.program], command.arguments].concat().join(" ")).collect();
        assert_eq!(lines.join("; ").replace(UNKNOWN_PLACEHOLDER, "?"), expected, "{command}");
    }
}

#[test]
fn excessive_nesting_or_expansion_sets_exceeded_limit() {
    for command in [
        format!("{}a{}", "$(".repeat(5000), ")".repeat(5000)),
        format!("{}a{}", "( ".repeat(5000), " )".repeat(5000)),
        format!("{}a", "sudo ".repeat(5000)),
        format!("a=xx; {}", "a=$a$a; ".repeat(64)),
        "a='eval $a'; eval $a".into(),
    ] {
        assert!(analyze_shell_command(&command, Path::new("/")).exceeded_limit.is_some(), "{command:.40}");
    }
}

#[test]
fn extract_simple_commands_does_not_depend_on_disk() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let root = DiskFileSystem.resolve_path(temporary_directory.path());
    let commands = [
        "xargs rm < list.txt",
        "xargs -a list.txt rm",
        "cat list.txt | parallel rm",
        "rm $(cat list.txt) $(< list.txt)",
        "source script.sh",
        "git apply script.patch; sh added.sh",
        "rm *.txt **/*.txt",
        "find . -name '*.txt' -exec rm {} +",
        "grep -rl secret . | xargs rm",
        "rm $(ls list.txt)",
        "rm $(realpath link)",
        "rm $(git rev-parse --show-toplevel)",
        "cd link && rm $PWD",
        "cd directory || cd other; rm a",
        "for f in list.txt script.sh; do grep -q a $f && rm $f; done",
        "echo 'rm a' > directory; sh directory",
        "echo 'rm a' > link/a.sh; sh directory/a.sh",
    ];
    let extract_all = || commands.map(|command| extract_simple_commands(command, &root));
    let expected = extract_all();

    fs::create_dir(root.join(".git")).unwrap();
    fs::create_dir(root.join("directory")).unwrap();
    std::os::unix::fs::symlink("directory", root.join("link")).unwrap();
    fs::write(root.join("list.txt"), "secret\n").unwrap();
    fs::write(root.join("script.sh"), "rm secret\n").unwrap();
    fs::write(root.join("script.patch"), "--- /dev/null\n+++ b/added.sh\n@@ -0,0 +1 @@\n+rm secret\n").unwrap();

    assert_eq!(extract_all(), expected);
    assert_eq!(analyze_shell_command("xargs rm < list.txt", &root).commands[1].arguments, ["secret"]);
}

#[test]
fn extract_simple_commands_expands_home_and_temporary_directories_to_constants() {
    let commands = extract_simple_commands("rm ~ $HOME $TMPDIR; cd; shred $PWD/a", Path::new("/"));
    assert_eq!(commands[0].arguments, ["/home/user", "/home/user", "/tmp"]);
    assert!(CommandPattern::parse_pattern("shred ~/a").unwrap().matches_command(&commands[2]));
}
