//! Recognizes a dry run: a command that only reports what it would do.

use crate::command::contains_word;
use crate::options::{Argument, ParsedArguments};

/// The options that request a dry run in any program that accepts them.
const COMMON_OPTIONS: &str = "--dry-run --dryrun --dry_run -dry-run";
/// Programs that have no dry run. They act in spite of the option, or pass it to the command that they run.
const PROGRAMS_WITHOUT_DRY_RUN: &str = "rm unlink shred mv cp ln install mkdir touch truncate tee dd sed gsed perl sd \
                                        chmod chown kill pkill killall echo printf cat find fd xargs sudo doas su \
                                        env ssh eval curl wget tar";

/// Returns the options other than [`COMMON_OPTIONS`] that request a dry run of `program` and its `subcommand`.
fn get_specific_options(program: &str, subcommand: &str) -> &'static str {
    match program {
        "git" if contains_word(subcommand, "push clean add rm mv prune remote worktree reflog") => "-n",
        "make" | "gmake" => "-n --just-print --recon",
        "rsync" | "rclone" | "just" | "ninja" | "rake" | "snakemake" => "-n",
        "cargo" if contains_word(subcommand, "publish add remove rm update clean") => "-n",
        "brew" if contains_word(subcommand, "install upgrade cleanup autoremove") => "-n",
        "task" => "-n --dry",
        "turbo" => "--dry",
        "apt" | "apt-get" => "-s --simulate --just-print --no-act",
        "ansible" | "ansible-playbook" => "-C --check",
        "gradle" | "gradlew" => "-m",
        _ => "",
    }
}

/// If `program` with the arguments `words` is a dry run, returns every option that would request it.
pub(crate) fn find_dry_run_options(program: &str, words: &[String]) -> Option<Vec<&'static str>> {
    if !words.iter().any(|word| word.starts_with('-')) || contains_word(program, PROGRAMS_WITHOUT_DRY_RUN) {
        return None;
    }
    let arguments = ParsedArguments::parse_for_program(program, words);
    let subcommand = arguments.get_operands().first().copied().unwrap_or_default();
    // npm consumes the option and still runs the script. Docker passes it to the container's command.
    if program == "npm" && contains_word(subcommand, "run run-script test start")
        || contains_word(program, "docker podman") && contains_word(subcommand, "run exec")
    {
        return None;
    }
    let specific_options = get_specific_options(program, subcommand);
    let mut is_dry_run = false;
    for (index, argument) in arguments.0.iter().enumerate() {
        let Argument::Option(name, value) = argument else { continue };
        if name == "--no-dry-run" {
            is_dry_run = false;
        } else if contains_word(name, COMMON_OPTIONS) || contains_word(name, specific_options) {
            is_dry_run = match value {
                Some(value) => contains_word(&value.to_lowercase(), "true yes 1 client server json text"),
                None => arguments.0.get(index + 1) != Some(&Argument::Operand("false")),
            };
        }
    }
    is_dry_run.then(|| COMMON_OPTIONS.split(' ').chain(specific_options.split_whitespace()).collect())
}
