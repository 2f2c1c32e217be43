//! Recognizes the summaries that test runners, linters and build tools print, for calls that hide their exit status.

use std::sync::{LazyLock, OnceLock};

use pathrule_shell::command::{SimpleCommand, contains_word};
use regex::bytes::{Regex, RegexBuilder};

/// A regex for the start of a line without its indentation, and a sample that it must match.
type LinePattern = (&'static str, &'static str);

/// The summaries of one tool.
struct Tool {
    /// The space-separated programs, or `program:subcommand` pairs, that print them.
    commands: &'static str,
    success: &'static [LinePattern],
    failure: &'static [LinePattern],
}

const CARGO_BUILD_COMMANDS: &str = "cargo:build cargo:check cargo:clippy cargo:doc";
const CARGO_ERROR: LinePattern =
    (r"error(\[E\d+\])?: ", "error: could not compile `app` (lib) due to 1 previous error");

const TOOLS: &[Tool] = &[
    Tool {
        commands: "cargo:test",
        success: &[(r"test result: ok\. ", "test result: ok. 3 passed; 0 failed; 0 ignored")],
        failure: &[
            (r"test result: FAILED", "test result: FAILED. 2 passed; 1 failed; 0 ignored"),
            (r"test .* \.\.\. FAILED", "test parser::empty ... FAILED"),
            // The last test executable crashed or was killed.
            (r"running \d+ tests?$(\s*^(test \S+ (- .* )?\.\.\..*|[.i]+.*))*\s*\z", "running 2 tests\ntest a ... ok\n"),
            CARGO_ERROR,
        ],
    },
    Tool {
        commands: "cargo:nextest",
        success: &[(
            r"Summary \[.*\] \d+ tests? run: \d+ passed",
            "  Summary [ 0.1s] 4 tests run: 4 passed, 0 skipped",
        )],
        failure: &[
            (r"Summary \[.*\] .* \d+ (failed|timed out|exec failed)", "Summary [ 1s] 4 tests run: 3 passed, 1 failed"),
            CARGO_ERROR,
        ],
    },
    Tool {
        commands: CARGO_BUILD_COMMANDS,
        success: &[(r"Finished .* target\(s\) in ", "    Finished `dev` profile [unoptimized] target(s) in 0.52s")],
        failure: &[CARGO_ERROR],
    },
    Tool {
        commands: "pytest py.test",
        success: &[(r"(=+ )?\d+ passed.* in [\d.]+ ?s", "===== 12 passed, 1 warning in 0.31s =====")],
        failure: &[
            (r"(=+ )?(\d+ \w+, )*[1-9]\d* (failed|errors?)\b.* in [\d.]+ ?s", "11 passed, 1 error in 0.31s"),
            (r"(FAILED|ERROR) \S+\.py", "FAILED tests/test_a.py::test_sum - assert 1 == 2"),
            (
                r"(FAIL Required test coverage|ERROR: Coverage failure)",
                "FAIL Required test coverage of 90% not reached",
            ),
            (r"!+ .*Interrupt", "!!!!!! KeyboardInterrupt !!!!!!"),
        ],
    },
    Tool {
        commands: "unittest",
        success: &[(r"Ran [1-9]\d* tests? in .*\s+OK\b", "Ran 3 tests in 0.002s\n\nOK")],
        failure: &[(r"FAILED \((failures|errors|unexpected)", "FAILED (failures=1)")],
    },
    Tool {
        commands: "jest",
        success: &[(
            r"Test Suites: +(\d+ skipped, )?\d+ passed.*\s+Tests: +(\d+ (skipped|todo), )*\d+ passed",
            "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 5 passed, 6 total",
        )],
        failure: &[
            (r"(Tests|Test Suites|Snapshots): .*\d+ failed", "Test Suites: 1 failed, 2 passed, 3 total"),
            (r"Jest: .*threshold", "Jest: \"global\" coverage threshold for lines (90%) not met: 50%"),
        ],
    },
    Tool {
        commands: "vitest",
        success: &[(
            r"Test Files +\d+ passed.*\s+Tests +\d+ passed",
            " Test Files  2 passed (2)\n      Tests  5 passed (5)",
        )],
        failure: &[
            (r"(Tests|Test Files) +\d+ failed", " Test Files  1 failed | 2 passed (3)"),
            (r"Errors +\d+ errors?", "     Errors  1 error"),
            (r"ERROR: Coverage for ", "ERROR: Coverage for lines (50%) does not meet global threshold (90%)"),
        ],
    },
    Tool {
        commands: "mocha",
        success: &[(r"[1-9]\d* passing \(", "  7 passing (12ms)")],
        failure: &[(r"[1-9]\d* failing$", "  1 failing")],
    },
    Tool {
        commands: "playwright",
        success: &[(r"[1-9]\d* passed \(", "  7 passed (3.1s)")],
        failure: &[(r"[1-9]\d* (failed|interrupted|did not run)$", "  1 failed")],
    },
    Tool {
        commands: "node:--test",
        success: &[(r"(#|ℹ) fail 0$", "ℹ fail 0")],
        failure: &[(r"(#|ℹ) (fail|cancelled) [1-9]", "# fail 2"), (r"✖ failing tests:", "✖ failing tests:")],
    },
    Tool {
        commands: "bun:test",
        success: &[(r"0 fail$", " 0 fail")],
        failure: &[(r"[1-9]\d* (fail|errors?)$", " 2 fail")],
    },
    Tool {
        commands: "deno:test",
        success: &[(r"ok \| \d+ passed", "ok | 3 passed | 0 failed (5ms)")],
        failure: &[(r"FAILED \| ", "FAILED | 2 passed | 1 failed (5ms)")],
    },
    Tool {
        commands: "go:test",
        success: &[(r"ok\s+\S+\s+([\d.]+s|\(cached\))", "ok  \texample.com/app\t0.004s")],
        failure: &[(r"(--- )?FAIL\b", "FAIL\texample.com/app [build failed]"), (r"panic: ", "panic: test timed out")],
    },
    Tool {
        commands: "rspec",
        success: &[(r"[1-9]\d* examples?, 0 failures", "12 examples, 0 failures, 1 pending")],
        failure: &[(
            r"\d+ examples?, .*\b[1-9]\d* (failure|error)",
            "2 examples, 0 failures, 1 error occurred outside",
        )],
    },
    Tool {
        commands: "rails:test",
        success: &[(
            r"[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors",
            "4 runs, 9 assertions, 0 failures, 0 errors",
        )],
        failure: &[(
            r"\d+ runs, .*\b[1-9]\d* (failures|errors)",
            "4 runs, 9 assertions, 0 failures, 1 errors, 0 skips",
        )],
    },
    Tool {
        commands: "mix:test",
        success: &[(r"(\d+ \w+, )*\d+ tests?, 0 failures", "1 doctest, 4 tests, 0 failures")],
        failure: &[(r"(\d+ \w+, )*\d+ tests?, .*\b[1-9]\d* (failure|invalid)", "4 tests, 1 failure")],
    },
    Tool {
        commands: "mvn mvnw",
        success: &[(r"\[INFO\] BUILD SUCCESS", "[INFO] BUILD SUCCESS")],
        failure: &[(
            r"\[\w+\] (BUILD FAILURE|Failed to execute goal|Tests run: .*(Failures|Errors): [1-9])",
            "[INFO] BUILD FAILURE",
        )],
    },
    Tool {
        commands: "gradle gradlew gradlew.bat",
        success: &[(r"BUILD SUCCESSFUL", "BUILD SUCCESSFUL in 4s")],
        failure: &[(r"(BUILD FAILED|FAILURE: Build)", "BUILD FAILED in 4s")],
    },
    Tool {
        commands: "dotnet:test",
        success: &[
            (r"(Passed! +- Failed: +0,|Test Run Successful)", "Passed!  - Failed:     0, Passed:     3"),
            (r"Test summary: total: \d+, failed: 0,", "Test summary: total: 3, failed: 0, succeeded: 3"),
        ],
        failure: &[
            (r"(Failed! +- |Test Run (Failed|Aborted))", "Failed!  - Failed:     1, Passed:     2"),
            (r"Test summary: total: \d+, failed: [1-9]", "Test summary: total: 3, failed: 1, succeeded: 2"),
            (r".*: error [A-Z]+\d+: ", "A.cs(3,1): error CS1002: ; expected"),
        ],
    },
    Tool {
        commands: "dotnet:build",
        success: &[(r"Build succeeded", "Build succeeded in 1.2s")],
        failure: &[(r"Build (FAILED|failed)", "Build FAILED.")],
    },
    Tool {
        commands: "phpunit",
        success: &[(r"OK \(\d+ tests?", "OK (3 tests, 5 assertions)")],
        failure: &[(r"(FAILURES|ERRORS)!", "FAILURES!")],
    },
    Tool {
        commands: "ctest",
        success: &[(r"100% tests passed, 0 tests failed", "100% tests passed, 0 tests failed out of 3")],
        failure: &[(r"\d+% tests passed, [1-9]", "67% tests passed, 1 tests failed out of 3")],
    },
    Tool {
        commands: "tsc vue-tsc",
        success: &[(r"(.* - )?Found 0 errors", "Found 0 errors.")],
        failure: &[
            (r".*\berror TS\d+: ", "a.ts(1,7): error TS2322: Type"),
            (r"Found [1-9]\d* errors?(\.| in )", "Found 2 errors."),
        ],
    },
    Tool {
        commands: "eslint",
        success: &[(r"✖ \d+ problems? \(0 errors", "✖ 2 problems (0 errors, 2 warnings)")],
        failure: &[
            (r"✖ \d+ problems? \([1-9]", "✖ 3 problems (1 error, 2 warnings)"),
            (r"ESLint found too many warnings", "ESLint found too many warnings (maximum: 0)."),
        ],
    },
    Tool {
        commands: "prettier",
        success: &[(r"All matched files use Prettier", "All matched files use Prettier code style!")],
        failure: &[(r"\[(warn\] Code style issues|error\] )", "[warn] Code style issues found in 2 files.")],
    },
    Tool {
        commands: "ruff:check",
        success: &[
            (r"All checks passed!", "All checks passed!"),
            (r"Found \d+ errors? \(\d+ fixed, 0 remaining", "Found 2 errors (2 fixed, 0 remaining)."),
        ],
        failure: &[(r"Found [1-9]\d* errors?(\.| \(\d+ fixed, [1-9])", "Found 2 errors.")],
    },
    Tool {
        commands: "ruff:format",
        success: &[(r"\d+ files? (already formatted|left unchanged|reformatted)", "4 files already formatted")],
        failure: &[(r"(\d+ files? would be reformatted|error: Failed to)", "1 file would be reformatted")],
    },
    Tool {
        commands: "mypy",
        success: &[(r"Success: no issues found", "Success: no issues found in 4 source files")],
        failure: &[(r"Found \d+ errors? in \d+ files?", "Found 1 error in 1 file (checked 4 source files)")],
    },
    Tool {
        commands: "pyright",
        success: &[(r"0 errors, \d+ warnings?, ", "0 errors, 0 warnings, 0 informations")],
        failure: &[(r"[1-9]\d* errors?, \d+ warnings?, ", "1 error, 0 warnings, 0 informations")],
    },
    // Task runners and shells. Their failures apply to every command.
    Tool {
        commands: "",
        success: &[],
        failure: &[
            (r"g?make(\[\d+\])?: \*\*\* ", "make: *** [Makefile:2: test] Error 1"),
            (r"npm (ERR!|error) ", "npm error Lifecycle script `test` failed with error:"),
            (r"\W*(ELIFECYCLE|ERR_PNPM_)", "\u{2009}ELIFECYCLE\u{2009} Test failed. See above for more details."),
            (r"error(:| Command) .*(failed|exited) with (exit )?code", "error: script \"test\" exited with code 1"),
            (r"error: Recipe .* failed", "error: Recipe `test` failed on line 2"),
            (r"(Failed: +\S+#|ERROR +run failed)", "Failed:    web#test"),
            (r".*: (command not found|No such file or directory|can't cd to .*)$", "bash: jest: command not found"),
            (r"(Segmentation fault|Killed|Terminated)\b", "Killed"),
        ],
    },
];

/// The compiled success and failure patterns of each of [`TOOLS`].
static COMPILED_PATTERNS: [[OnceLock<Option<Regex>>; 2]; TOOLS.len()] =
    [const { [OnceLock::new(), OnceLock::new()] }; TOOLS.len()];

impl Tool {
    fn matches_command(&self, command: &SimpleCommand) -> bool {
        self.commands.split(' ').any(|name| match name.split_once(':') {
            Some((program, subcommand)) => {
                program == command.program && command.arguments.iter().take(3).any(|word| word == subcommand)
            }
            None => contains_word(&command.program, name),
        })
    }
}

/// Compiles a regex that matches any of `patterns`. Returns `None` if there are none.
fn compile_patterns(patterns: &[LinePattern]) -> Option<Regex> {
    if patterns.is_empty() {
        return None;
    }
    let alternatives: Vec<_> = patterns.iter().map(|(pattern, _)| *pattern).collect();
    RegexBuilder::new(&format!(r"^[ \t]*(?:{})", alternatives.join("|"))).multi_line(true).unicode(false).build().ok()
}

fn matches_tool_output(tool_index: usize, is_failure: bool, output: &str) -> bool {
    let patterns = if is_failure { TOOLS[tool_index].failure } else { TOOLS[tool_index].success };
    let regex = COMPILED_PATTERNS[tool_index][usize::from(is_failure)].get_or_init(|| compile_patterns(patterns));
    regex.as_ref().is_some_and(|regex| regex.is_match(output.as_bytes()))
}

/// Removes terminal escape sequences from `output`, and converts its line endings to `\n`.
pub(super) fn normalize_output(output: &str) -> String {
    static ESCAPE_SEQUENCE: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"\x1b(\[[0-9;?]*[A-Za-z]|\(B)").expect("the pattern is valid"));
    ESCAPE_SEQUENCE.replace_all(output, "").replace("\r\n", "\n").replace('\r', "\n")
}

/// Returns whether the summary in `output` reports that the statement with `commands` succeeded, or `None` if it has
/// none. A failure takes precedence. A script such as `npm test` may run any tool, so a success is attributed to it
/// only if it `is_only_program` of the call.
pub(super) fn find_summarized_success(
    commands: &[&SimpleCommand],
    is_only_program: bool,
    output: &str,
) -> Option<bool> {
    let is_run = |tool: &Tool| commands.iter().any(|command| tool.matches_command(command));
    let is_script = !TOOLS.iter().any(is_run);
    let mut has_succeeded = None;
    for (index, tool) in TOOLS.iter().enumerate() {
        if !is_script && !is_run(tool) && !tool.commands.is_empty() {
            continue;
        }
        if matches_tool_output(index, true, output) {
            return Some(false);
        }
        // In a script, a finished build is only a step towards the tests.
        let is_build_step = tool.commands == CARGO_BUILD_COMMANDS || tool.commands == "dotnet:build";
        if (!is_script || is_only_program && !is_build_step) && matches_tool_output(index, false, output) {
            has_succeeded = Some(true);
        }
    }
    has_succeeded
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn each_pattern_matches_its_sample() {
        for pattern in TOOLS.iter().flat_map(|tool| tool.success.iter().chain(tool.failure)) {
            assert!(
                compile_patterns(&[*pattern]).is_some_and(|regex| regex.is_match(pattern.1.as_bytes())),
                "{pattern:?}"
            );
        }
    }

    #[test]
    fn each_sample_decides_for_its_tool_and_failure_takes_precedence() {
        for tool in TOOLS {
            let name = tool.commands.split(' ').next().unwrap().replace(':', " ");
            let source = if name.is_empty() { "make" } else { &name };
            let command = &pathrule_shell::extract_simple_commands(source, Path::new("/"))[0];
            for (_, success) in tool.success {
                assert_eq!(find_summarized_success(&[command], false, success), Some(true), "{success}");
                assert_ne!(find_summarized_success(&[], true, success), Some(false), "{success}");
            }
            for (_, failure) in tool.failure {
                let output = format!("{}\n{failure}", tool.success.first().map_or("", |(_, sample)| sample));
                assert_eq!(find_summarized_success(&[command], true, &output), Some(false), "{failure}");
            }
        }
    }
}
