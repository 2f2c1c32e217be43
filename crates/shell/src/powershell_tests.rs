//! Tests the effects of PowerShell commands that a rule's decision does not show. No command is executed.

use std::path::Path;

use pathrule_shared::Deadline;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};

use crate::analyze_tool_call;
use crate::effects::{Effects, FileOperation};
use crate::parser::powershell::parse_script;

fn analyze_command(command: &str) -> Effects {
    let action =
        ToolAction::Shell { command: command.into(), working_directory: None, dialect: ShellDialect::PowerShell };
    analyze_tool_call(
        &ToolCall { actions: vec![action], ..ToolCall::default() },
        Path::new("/no/such/directory"),
        Deadline::NEVER,
    )
}

#[test]
fn corpus_parses_without_syntax_errors() {
    let corpus = include_str!("../../policy/tests/shell_commands/powershell_cases.txt");
    let (valid_cases, _) = corpus.split_once("# The grammar reports errors for the following cases.").unwrap();
    let mut commands: Vec<_> = valid_cases.lines().filter(|line| !line.starts_with("== ")).collect();
    commands.retain(|line| parse_script(&line.replace('⏎', "\n"), 0, Deadline::NEVER).unwrap().has_syntax_error);
    assert!(commands.is_empty(), "{commands:#?}");
}

#[test]
fn native_program_receives_arguments_after_quote_removal() {
    for (command, expected) in [
        (r#"git commit -m"a b" --author='c d'"#, r#"git commit "-ma b" "--author=c d""#),
        ("git reset HEAD@{1} -- a,b", "git reset HEAD@{1} -- a,b"),
        ("$a = 'x', 'y'; tool $a \"$a\" '$a' `$a", r#"tool x y "x y" $a $a"#),
        ("tool -p:A=1 -foo.bar @types/node a#b # c", "tool -p:A=1 -foo.bar @types/node a#b"),
        (r"rg 'a\.b' --% $x;y", r"rg a\.b $x;y"),
    ] {
        assert_eq!(analyze_command(command).commands[0].to_string(), expected);
    }
}

#[test]
fn written_text_matches_powershell_output() {
    for (command, expected) in [
        ("Set-Content a 'x','y'", "x\ny\n"),
        ("'it''s' | Out-File a -NoNewline", "it's"),
        ("$n = 'x'; @\"\n$n `$n \"$($n)\"\n\"@ > a", "x $n \"x\"\n"),
        ("Add-Content a \"1`t2\"", "Old\n1\t2\n"),
        (r"(Get-Content a) -replace '^o(l)', '${1}\$$' | Set-Content a", "l\\$d\n"),
        ("(Get-Content a) -creplace 'old', 'new' | Set-Content a", "Old\n"),
        ("[IO.File]::WriteAllText('a', ('{1}{0}' -f 'x', 'y'))", "yx"),
    ] {
        let operations = analyze_command(command).operations;
        let [FileOperation::Write(_, text)] = &operations[..] else { panic!("{command}: {operations:?}") };
        assert_eq!(
            text.evaluate_with_reader(Deadline::NEVER, &mut |_| Ok("Old\n".into())).unwrap(),
            expected,
            "{command}"
        );
    }
}

#[test]
fn only_unanalyzed_commands_have_unknown_writes() {
    for command in [
        "Invoke-Build",
        r".\build.ps1",
        "Remove-Item $path",
        "Remove-Item @options",
        "Invoke-Expression $code",
        "& $tool",
        "$xml.Save('a')",
        "[Some.Type]::Run()",
        "pwsh -EncodedCommand ???",
        "if (",
    ] {
        assert!(analyze_command(command).has_unknown_writes, "{command}");
    }
    for command in [
        "",
        "# comment",
        "Get-ChildItem -Recurse | Where-Object { $_.Length -gt 1kb } | Select-Object -First 5 | Format-Table",
        "Get-Content a | Select-String b | Measure-Object",
        "git status 2>$null; Write-Host \"status: $LASTEXITCODE\"",
        "Remove-Item a -WhatIf",
        "Set-Content a b",
    ] {
        assert!(!analyze_command(command).has_unknown_writes, "{command}");
    }
}

#[test]
fn read_cmdlets_record_accessed_paths() {
    for command in
        [r"Get-Content -Tail 3 src\a.ts", r"sls -Pattern x .\src\a.ts", r"[IO.File]::ReadAllText('src\a.ts')"]
    {
        let effects = analyze_command(command);
        assert_eq!(effects.get_accessed_paths().collect::<Vec<_>>(), ["/no/such/directory/src/a.ts"], "{command}");
    }
}

#[test]
fn unbounded_commands_report_exceeded_limit() {
    for command in [
        "(".repeat(10_000),
        "echo \"$(".repeat(10_000),
        format!("$a{}", ".b".repeat(10_000)),
        "$b = { & $b }; & $b".into(),
        "$c = 'iex $c'; iex $c".into(),
        format!("$a = 'ab'{}", "; $a += $a".repeat(60)),
    ] {
        assert!(analyze_command(&command).exceeded_limit.is_some(), "{command:.40}");
    }
}
