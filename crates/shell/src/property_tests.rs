//! Property tests on seeded mutations of patches and of the policy crate's shell cases. No command is executed.
//!
//! For a longer run: `PROPTEST_CASES=100000 cargo test -p pathrule-shell property_tests`.

use std::path::Path;

use pathrule_shared::Deadline;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::analyze_tool_call;
use crate::effects::{Effects, FileOperation};

const COMMAND_CORPUS: &str = include_str!("../../policy/tests/shell_commands/cases.txt");
const PATCH_CORPUS: &str = "*** Begin Patch⏎*** Update File: a⏎*** Move to: b⏎@@ a é⏎ a é⏎-b⏎+c⏎⏎@@⏎+d⏎*** End of File⏎*** End Patch
*** Begin Patch⏎*** Add File: a⏎+é⏎*** Delete File: b⏎*** Update File: a⏎-a é⏎ b⏎*** End Patch
diff --git a/a b/b⏎rename from a⏎rename to b⏎--- a/a\t2020⏎+++ b/b⏎@@ -1,2 +1,2 @@⏎ a é⏎-b⏎+c⏎\\ No newline at end of file
--- /dev/null⏎+++ b/a⏎@@ -0,0 +1 @@⏎+a⏎--- a/b⏎+++ /dev/null⏎@@ -1 +0,0 @@⏎-b";
/// The tokens that a mutation inserts, separated by `·`.
const MUTATION_TOKENS: &str = " · ·\n·;·&&·||·|·&·(·)·{·}·$(·`·'·\"·\\·$·${·$((·#·%·<<·<<-·<<<·<(·>·>>·2>&1·EOF·=·+=·,·*·[·]·[[·~·é·\u{10FFFF}·\u{a0}·\r·\0·-·--·\
                      -c·-i·-e·-m·-I·@·:::·a·$a·$@·s/a/é/·1·99999999999999999999·\u{FDD0}·\u{FDD1}·if ·then ·fi·for a in ·do ·done·\
                      while ·case ·esac·a()·cd ·cat ·sh ·eval ·xargs ·find ·-exec ·printf ·%s·read ·@@·*** ·+++ ·\"\"";

const POWERSHELL_CORPUS: &str = include_str!("../../policy/tests/shell_commands/powershell_cases.txt");
const POWERSHELL_TOKENS: &str =
    "@'\n·\n'@·@\"\n·\n\"@·@(·@{·<#·#>·`\n·“·’·–·::·.·$_·-replace ·-f ·--% ·% ·? ·iex ·cmd /c ·^";

fn generate_token() -> impl Strategy<Value = &'static str> {
    select(MUTATION_TOKENS.split('·').chain(POWERSHELL_TOKENS.split('·')).collect::<Vec<_>>())
}

/// Generates a line of `samples` in which random ranges are replaced by a token, by part of another line or by nothing.
fn generate_mutated_sample(samples: &'static str) -> impl Strategy<Value = String> {
    let lines = samples.lines().filter(|line| !line.is_empty() && !line.starts_with("== "));
    let sample = select(lines.map(|line| line.replace('⏎', "\n")).collect::<Vec<_>>());
    let suffix = (sample.clone(), any::<Index>())
        .prop_map(|(text, index)| text[text.floor_char_boundary(index.index(text.len()))..].to_owned());
    let replacement = prop_oneof![3 => generate_token().prop_map(String::from), 1 => suffix, 2 => Just(String::new())];
    let mutation = (any::<Index>(), prop_oneof![0..2usize, 0..40usize], replacement);
    (sample, prop::collection::vec(mutation, 1..5)).prop_map(|(mut text, mutations)| {
        for (index, length, replacement) in mutations {
            let start = text.floor_char_boundary(index.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &replacement);
        }
        text
    })
}

fn analyze_action(action: ToolAction) -> Effects {
    let effects = analyze_tool_call(
        &ToolCall { actions: vec![action], ..ToolCall::default() },
        Path::new("/no/such/directory/here"),
        Deadline::start_hook_timeout(),
    );
    for operation in &effects.operations {
        if let FileOperation::Write(_, text) = operation {
            _ = text.evaluate_with_reader(Deadline::NEVER, &mut |_| Ok("a é\nb\n".into()));
        }
    }
    effects
}

fn analyze_shell_command(command: String) -> Effects {
    analyze_action(ToolAction::Shell { command, working_directory: None, dialect: ShellDialect::Posix })
}

fn analyze_powershell_command(command: String) -> Effects {
    analyze_action(ToolAction::Shell { command, working_directory: None, dialect: ShellDialect::PowerShell })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn mutated_command_does_not_panic_or_hide_preceding_command(command in generate_mutated_sample(COMMAND_CORPUS)) {
        let effects = analyze_shell_command(format!("first --flag\n{command}"));
        let first = effects.commands.first().map(ToString::to_string);
        prop_assert_eq!(first.as_deref(), Some("first --flag"));
    }

    #[test]
    fn mutated_powershell_does_not_panic_or_hide_preceding_command(command in generate_mutated_sample(POWERSHELL_CORPUS)) {
        let effects = analyze_powershell_command(format!("first --flag\n{command}"));
        prop_assert!(effects.commands.iter().any(|command| command.to_string() == "first --flag"));
    }

    #[test]
    fn quoted_powershell_is_not_parsed_as_commands(text in generate_mutated_sample(POWERSHELL_CORPUS)) {
        let text = text.replace(['\'', '‘', '’'], "");
        for command in [format!("first '{text}'; last"), format!("first @'\n{text}\n'@\nlast")] {
            let commands = analyze_powershell_command(command.clone()).commands;
            let programs: Vec<_> = commands.into_iter().map(|command| command.program).collect();
            prop_assert_eq!(programs, ["first", "last"], "{}", command);
        }
    }

    #[test]
    fn mutated_patch_does_not_panic(patch in generate_mutated_sample(PATCH_CORPUS)) {
        analyze_shell_command(format!("git apply <<'END'\n{patch}\nEND"));
        analyze_action(ToolAction::Patch(patch));
    }

    #[test]
    fn quoted_text_is_not_parsed_as_commands(text in generate_mutated_sample(COMMAND_CORPUS)) {
        let text = text.replace(['\'', '\0'], "");
        for command in [format!("first '{text}'; last"), format!("first <<'THE_END'\n{text}\nTHE_END\nlast")] {
            let commands = analyze_shell_command(command.clone()).commands;
            let programs: Vec<_> = commands.into_iter().map(|command| command.program).collect();
            prop_assert_eq!(programs, ["first", "last"], "{}", command);
        }
    }
}
