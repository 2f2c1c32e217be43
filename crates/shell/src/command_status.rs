//! What the exit status and the output of a call can prove about the commands in it.

/// How a command's result reaches the caller. The default proves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommandStatus {
    /// Whether the call can exit with status 0 only if the command ran and succeeded.
    pub is_proven_by_exit_status: bool,
    /// Whether the command can run, and finishes before the call does. False for `a &` and `true || a`.
    pub is_awaited: bool,
    /// Whether the command is started with `&`, and so may outlive the call.
    pub is_background: bool,
    /// Whether the command reads the output of an earlier stage of a pipeline.
    pub is_piped: bool,
    /// Identifies the simple statement. A wrapper shares it with the command that it runs.
    pub statement_index: usize,
    /// The index of the last command that has certainly succeeded when this one starts.
    pub(crate) preceding_success: Option<usize>,
    /// The index of the last other command that has certainly succeeded if this one has.
    pub(crate) implied_success: Option<usize>,
}

/// A line that the call itself prints, as in `a && echo passed` or `a; echo "exit code: $?"`.
#[derive(Clone, Debug)]
pub struct StatusMarker {
    /// The line, or its part before the exit status.
    pub(crate) prefix: String,
    /// The part after the exit status, or `None` if the line has no exit status.
    pub(crate) suffix: Option<String>,
    /// The indexes of the commands that succeeded if the line is printed, with status 0 if it has one.
    pub(crate) proven_commands: Vec<usize>,
}

impl StatusMarker {
    /// Returns whether `line` reports success, or `None` if it is not an instance of the marker.
    fn parse_line(&self, line: &str) -> Option<bool> {
        let line = line.trim();
        let Some(suffix) = &self.suffix else { return (line == self.prefix).then_some(true) };
        // The preceding output may lack its final line ending.
        let rest = if self.prefix.is_empty() { line } else { line.rsplit_once(&self.prefix)?.1 };
        match rest.strip_suffix(suffix)? {
            // PowerShell's `$?` is a boolean.
            "True" => Some(true),
            "False" => Some(false),
            status => status.parse::<i32>().ok().map(|status| status == 0),
        }
    }

    fn has_same_text(&self, other: &Self) -> bool {
        (&self.prefix, &self.suffix) == (&other.prefix, &other.suffix)
    }
}

/// Returns whether the `markers` in `output` report that the command at `command_index` succeeded, or `None` if they
/// do not report its result.
pub fn find_reported_success(markers: &[StatusMarker], command_index: usize, output: &str) -> Option<bool> {
    let mut has_succeeded = None;
    for (index, marker) in markers.iter().enumerate() {
        if !marker.proven_commands.contains(&command_index) {
            continue;
        }
        let results: Vec<_> = output.lines().filter_map(|line| marker.parse_line(line)).collect();
        let equal_markers: Vec<_> = markers.iter().filter(|other| other.has_same_text(marker)).collect();
        let is_unambiguous = equal_markers.iter().all(|other| other.proven_commands.contains(&command_index));
        let required_count = if is_unambiguous { 1 } else { equal_markers.len() };
        let result = if results.len() == equal_markers.len() {
            Some(results[markers[..index].iter().filter(|other| other.has_same_text(marker)).count()])
        } else {
            (results.len() >= required_count && !results.contains(&false)).then_some(true)
        };
        if result == Some(true) {
            return result;
        }
        has_succeeded = has_succeeded.or(result);
    }
    has_succeeded
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use pathrule_shared::Deadline;
    use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};

    use super::*;
    use crate::effects::Effects;

    /// Returns the effects of `command`, and the index of the last command whose program is `a`.
    fn analyze_command(command: &str) -> (Effects, Option<usize>) {
        let actions =
            vec![ToolAction::Shell { command: command.into(), working_directory: None, dialect: ShellDialect::Posix }];
        let effects = crate::analyze_tool_call(
            &ToolCall { actions, ..ToolCall::default() },
            Path::new("/nonexistent"),
            Deadline::NEVER,
        );
        let index = effects.commands.iter().rposition(|command| command.program == "a");
        (effects, index)
    }

    fn is_proven(command: &str) -> bool {
        let (effects, index) = analyze_command(command);
        index.is_some_and(|index| effects.commands[index].status.is_proven_by_exit_status)
    }

    #[test]
    fn exit_status_proves_success() {
        for command in [
            "a",
            "a # comment",
            "b; a;",
            "a && b",
            "a && # comment\n b",
            "a > log 2>&1 && b | c",
            "cd x && X=1 a && Y=2 b",
            "b || true; a",
            "(b || c) && a",
            "b & a",
            "b | a",
            "set -e; a; b",
            "set -euo pipefail\na | tail\nb",
            "set -o pipefail && a 2>&1 | tee log | tail",
            "a || exit 1; b",
            "a || exit; b",
            "a || { echo failed; exit 1; }; b",
            "a || false",
            "a; exit $?",
            "a > log; status=$?; tail log; exit $status",
            "a | tail; exit ${PIPESTATUS[0]}",
            "if ! a; then exit 1; fi; b",
            "if a; then b; else exit 1; fi",
            "{ a; } && (b)",
            "f() { a || return 1; b; }; f",
            "for x in 1 2; do a $x || exit 1; done",
            "exec a",
            "sudo env X=1 timeout 9 a",
            "time uv run a",
            "bash -lc 'cd x && a'",
            "bash -eo pipefail -c 'a | b; c'",
            "sh -c 'exit 0'; a",
            "sh a",
            "eval a",
            "trap 'rm x' EXIT; a",
        ] {
            assert!(is_proven(command), "{command}");
        }
    }

    #[test]
    fn exit_status_does_not_prove_success() {
        for command in [
            "a | tail",
            "X=1 a | Y=1 tail",
            "a || true",
            "a || X=1 b",
            "a || exit 0",
            "a; echo $?",
            "a\nb",
            "a; X=1",
            "a; [[ -f x ]]",
            "a &",
            "a & wait",
            "! a",
            "! X=1 a",
            "if a; then b; fi",
            "if b; then a; fi",
            "if b; then c; else a; fi",
            "case $x in y) a;; esac",
            "while a; do b; done",
            "set -e; until a; do b; done",
            "for x in $y; do a; done",
            "for x in 1 2; do b || continue; a; done",
            "echo $(a)",
            "x=$(a)",
            "[[ $(a) ]]",
            "cat <(a)",
            "true || a",
            "b || a",
            "b || c && a || d",
            "a && b || c",
            "exit 0; a",
            "b && exit 0; a",
            "exec b; a",
            "f() { a; }",
            "f() { b && return 0; a; }; f",
            "set -e; a && b; c",
            "set -e; { a && b; }; c",
            "set -e; set +e; a; b",
            "set -e; (a; b) || exit 1",
            "set -e; a | tail",
            "(set -e); a; b",
            "set -e; sh -c 'a; b'",
            "set -o pipefail; bash -c 'a | b'",
            "set -o pipefail; a | tail; b",
            "(a || exit 1); b",
            "sh -c 'a || true'",
            "sh -c a | tail",
            "a | tail; exit $?",
            "a; status=$?; status=0; exit $status",
            "trap 'exit 0' EXIT; a",
            "trap a EXIT",
            "sudo find . -exec a {} ';'",
            "setsid a",
            "watch a",
        ] {
            assert!(!is_proven(command), "{command}");
        }
    }

    #[test]
    fn powershell_exit_status_proves_success() {
        for (script, expected) in [
            ("a", true),
            ("cd x; a 2>&1", true),
            ("a && b && Write-Host done", true),
            ("cmd /c \"a && b\"", true),
            ("a; b", false),
            ("a; Write-Host done", false),
            ("a || b", false),
            ("b || a", false),
            ("cmd /c \"b || a\"", false),
            ("a | Select-Object -Last 5", false),
            ("a &", false),
            ("$x = a", false),
            ("if ($x) { a }", false),
            ("if ($x) { exit 0 }; a", false),
            ("while ($x) { a }", false),
            ("try { b } catch { a }", false),
            ("Start-Job { a }", false),
            ("function f { a }; f", false),
            ("& { a }", false),
        ] {
            assert_eq!(is_proven(&format!("pwsh -c '{script}'")), expected, "{script}");
        }
        for script in ["a; echo \"exit code: $?\"", "a; Write-Host \"exit code: $LASTEXITCODE\""] {
            let (effects, index) = analyze_command(&format!("pwsh -c '{script}'"));
            for (output, expected) in [("exit code: True", true), ("exit code: 1", false)] {
                let actual = find_reported_success(&effects.status_markers, index.unwrap(), output);
                assert_eq!(actual, Some(expected), "{script}");
            }
        }
    }

    /// Compares the analysis with a direct evaluation of every list of three commands.
    #[test]
    fn proof_matches_evaluation_of_every_short_list() {
        let operators = ["&&", "||", ";"];
        for variant in 0..9 * 3 * 8 {
            let list_operators = [";", operators[variant % 3], operators[variant / 3 % 3]];
            let (a_index, negations) = (variant / 9 % 3, variant / 27);
            let mut command = String::from("b");
            for (index, operator) in list_operators.iter().enumerate() {
                let negation = if negations >> index & 1 == 1 { "!" } else { "" };
                command += &format!(" {operator} {negation} {}", if index == a_index { "a" } else { "b" });
            }
            let expected = (0..8).all(|successes| {
                let (mut is_success, mut has_a_succeeded) = (true, false);
                for (index, operator) in list_operators.iter().enumerate() {
                    if *operator == ";" || is_success == (*operator == "&&") {
                        has_a_succeeded |= index == a_index && successes >> index & 1 == 1;
                        is_success = (successes ^ negations) >> index & 1 == 1;
                    }
                }
                !is_success || has_a_succeeded
            });
            assert_eq!(is_proven(&command), expected, "{command}");
        }
    }

    #[test]
    fn printed_markers_report_result() {
        for (command, output, expected) in [
            ("a; echo $?", "text\n0\n", Some(true)),
            ("a; echo $?", "text\n101\n", Some(false)),
            ("a; echo $?", "0\n1\n", None),
            ("a; echo $?", "", None),
            ("a; echo \"EXIT: $?\"", "no line endingEXIT: 0\r\n", Some(true)),
            ("a; echo \"exit code: $?\"", "exit code: False", Some(false)),
            ("a; printf '\\n[%s]\\n' $?", "[0]", Some(true)),
            ("a > log; code=$?; tail log; echo code=$code", "code=0", Some(true)),
            ("a | tail; echo \"EXIT: $?\"", "EXIT: 0", None),
            ("a | tail; echo \"EXIT: ${PIPESTATUS[0]}\"", "EXIT: 0", Some(true)),
            ("a | tail; echo \"EXIT: ${PIPESTATUS[1]}\"", "EXIT: 0", None),
            ("(a; echo \"EXIT: $?\") | tail", "EXIT: 0", Some(true)),
            ("a; echo $?; b; echo $?", "0\n1", Some(true)),
            ("a; echo $?; b; echo $?", "1\n0", Some(false)),
            ("a; echo $?; b; echo $?", "0", None),
            ("a; echo EXIT: 0", "EXIT: 0", None),
            ("a & echo $?", "0", None),
            ("a && echo PASS || echo FAIL", "PASS", Some(true)),
            ("a && echo PASS || echo FAIL", "FAIL", None),
            ("a && echo done; echo done", "done", None),
            ("if a; then echo ok; else echo not ok; fi", "ok", Some(true)),
            ("if a; then echo ok; else echo not ok; fi", "not ok", None),
        ] {
            let (effects, index) = analyze_command(command);
            assert_eq!(find_reported_success(&effects.status_markers, index.unwrap(), output), expected, "{command}");
        }
    }
}
