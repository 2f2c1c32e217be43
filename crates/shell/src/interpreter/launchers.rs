//! The syntax of programs that run another command: where that command is among their arguments.

use crate::command::contains_word;
use crate::options::{self, ParsedArguments};

/// Names that, in `yarn NAME` and `pnpm NAME`, are built-in subcommands or more likely a script than a program.
const PACKAGE_MANAGER_SUBCOMMANDS: &str =
    "add install i rm remove unlink link ln ls list patch env test start build init config why";

/// Returns the syntax of `program` if it runs its remaining arguments as a command.
///
/// The result is its options that take a value, and the number of its own operands before the command.
pub(super) fn get_wrapper_syntax(program: &str) -> Option<(&'static str, usize)> {
    Some(match program {
        "sudo" | "doas" => ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
        "env" => ("-u -C -S --unset --chdir --split-string", 0),
        "timeout" | "gtimeout" => ("-k -s --kill-after --signal", 1),
        "nice" | "ionice" => ("-n -c --adjustment", 0),
        "time" | "stdbuf" => ("-f -o -e -i --format --output", 0),
        "strace" | "ltrace" => ("-e -o -p -s -u -E -P", 0),
        "exec" => ("-a", 0),
        "flock" => ("-w -E --timeout", 1),
        "taskset" | "chrt" => ("", 1),
        "xcrun" => ("--sdk --toolchain", 0),
        "wsl" => ("-d -u --distribution --user --cd --shell-type", 0),
        "gosu" | "su-exec" => ("", 1),
        "dotenv" => ("-e -v", 0),
        "npx" | "bunx" | "pnpx" | "uvx" => ("-p -c -w --package --call --from --with", 0),
        "command" | "builtin" | "nohup" | "setsid" | "chronic" | "unbuffer" | "caffeinate" | "busybox" | "corepack"
        | "cross-env" | "xvfb-run" | "noglob" | "coproc" => ("", 0),
        // A reserved word is parsed as a command name after `time` and after a syntax error.
        "{" | "!" | "if" | "then" | "else" | "elif" | "do" | "while" | "until" => ("", 0),
        _ => return None,
    })
}

/// Returns the space-separated options that set the working directory of `program`.
pub(super) fn get_directory_options(program: &str) -> &'static str {
    match program {
        "git" | "go" | "cargo" | "pathrule" => "-C",
        "make" | "uv" | "poetry" => "-C --directory",
        "npm" => "-C --prefix -w --workspace",
        "pnpm" => "-C --dir",
        "yarn" | "bun" => "--cwd",
        "terraform" | "tofu" => "-chdir",
        "patch" => "-d --directory",
        _ => "",
    }
}

/// Returns the command that `program` runs in the project's environment, such as the `pytest` of `uv run pytest`.
pub(super) fn extract_launched_command<'a>(program: &str, arguments: &'a [String]) -> Option<&'a [String]> {
    let has_option = |names| {
        let mut own_words = arguments.iter().take_while(|word| *word != "--");
        own_words.any(|word| contains_word(word.split_once('=').map_or(word, |(name, _)| name), names))
    };
    let (subcommands, operand_count) = match program {
        // The value of these options is shell source code, which `find_command_candidates` detects.
        "infisical" if has_option("-c --command") => return None,
        "doppler" if has_option("--command") => return None,
        "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "pipx" | "conda" | "mamba" | "micromamba" | "pixi" => ("run", 0),
        "devbox" | "volta" | "doppler" | "op" | "infisical" => ("run", 0),
        "npm" | "pnpm" | "yarn" | "bun" | "bundle" | "pyenv" | "rbenv" | "asdf" | "fnm" => ("exec dlx x", 0),
        "aws-vault" | "direnv" | "nvm" => ("exec", 1),
        "rustup" => ("run", 1),
        "mise" | "nix" => {
            let start = arguments.iter().position(|word| contains_word(word, "-- -c --command"))?;
            return contains_word(&arguments[0], "exec x develop shell").then(|| &arguments[start + 1..]);
        }
        _ => return None,
    };
    let value_options = options::get_options_with_values(program);
    let skip_options = |words| ParsedArguments::parse_leading_options(words, value_options).1;
    let (subcommand, rest) = skip_options(arguments).split_first()?;
    if !contains_word(subcommand, subcommands) {
        return None;
    }
    Some(skip_options(skip_options(rest).get(operand_count..)?))
}

/// Returns the `prisma generate` of `pnpm prisma generate`, which runs the package script of that name or, if there is
/// none, the program.
pub(super) fn extract_package_command<'a>(program: &str, arguments: &'a [String]) -> Option<&'a [String]> {
    if !matches!(program, "pnpm" | "yarn" | "bun") {
        return None;
    }
    let words = ParsedArguments::parse_leading_options(arguments, options::get_options_with_values(program)).1;
    let words = &words[usize::from(words.first()? == "run")..];
    (!contains_word(words.first()?, PACKAGE_MANAGER_SUBCOMMANDS)).then_some(words)
}

/// Returns the equivalent command of a Python module invocation: `pip install x` for `python -m pip install x`.
pub(super) fn extract_python_module_command(program: &str, arguments: &[String]) -> Option<Vec<String>> {
    if !program.starts_with("python") && program != "py" {
        return None;
    }
    let index = arguments.iter().take_while(|word| word.starts_with('-')).position(|word| word.starts_with("-m"))?;
    let mut words = arguments[index + 1..].to_vec();
    let attached_module = &arguments[index][2..];
    if !attached_module.is_empty() {
        words.insert(0, attached_module.into());
    }
    Some(words)
}

/// Returns the arguments that `program` evaluates as shell source code, or `None` if it is not such a program.
pub(super) fn extract_command_strings(program: &str, arguments: &[String]) -> Option<Vec<String>> {
    let get_option_values = |names, value_options| {
        ParsedArguments::parse_with_options(arguments, value_options)
            .get_option_values(names)
            .into_iter()
            .map(Into::into)
            .collect()
    };
    Some(match program {
        "eval" => vec![arguments.join(" ")],
        "watch" => vec![ParsedArguments::parse_leading_options(arguments, "-n --interval").1.join(" ")],
        "trap" => ParsedArguments::parse_leading_options(arguments, "").1.iter().take(1).cloned().collect(),
        "su" | "script" => get_option_values("-c --command", "-c -s --command --shell"),
        "nix-shell" => get_option_values("--run --command", "--run --command"),
        "concurrently" => ParsedArguments::parse_with_options(arguments, "-n -c -p --names")
            .get_operands()
            .into_iter()
            .map(Into::into)
            .collect(),
        "hyperfine" => {
            let value_options = "-w -r -m -M -n -p -s -c --warmup --runs --prepare --setup --cleanup --command-name";
            let arguments = ParsedArguments::parse_with_options(arguments, value_options);
            let hooks = arguments.get_option_values("-p -s -c --prepare --setup --cleanup");
            hooks.into_iter().chain(arguments.get_operands()).map(Into::into).collect()
        }
        "tmux" => arguments.split(|word| word == ";").filter_map(extract_tmux_command).collect(),
        "entr" | "watchexec" => {
            let value_options = "-e -w -i -f --exts --watch --ignore --filter";
            vec![join_command_words(ParsedArguments::parse_leading_options(arguments, value_options).1)?]
        }
        _ => return None,
    })
}

/// Returns the shell source that one tmux command runs or types, such as `new -d 'npm test'`.
fn extract_tmux_command(words: &[String]) -> Option<String> {
    let (subcommand, rest) = ParsedArguments::parse_leading_options(words, "-L -S -f").1.split_first()?;
    let operands = ParsedArguments::parse_leading_options(rest, "-s -n -t -c -e -x -y -F -l -p").1;
    if contains_word(subcommand, "send send-keys") {
        let operands = ParsedArguments::parse_leading_options(rest, "-t -N").1;
        return Some(operands.iter().map(|key| if contains_word(key, "Enter C-m") { "\n" } else { key }).collect());
    }
    let runs_command = "new new-session neww new-window splitw split-window respawn-pane respawn-window run run-shell";
    if contains_word(subcommand, runs_command) { join_command_words(operands) } else { None }
}

/// Returns the shell source for `words`, which are either one string of source or a program and its arguments.
fn join_command_words(words: &[String]) -> Option<String> {
    match words {
        [source] => Some(source.clone()),
        _ => shlex::try_join(words.iter().map(String::as_str)).ok(),
    }
}

/// Removes a package version from the command name: `prisma@5 generate` becomes `prisma generate`.
pub(super) fn strip_version_suffix(words: &[String]) -> Vec<String> {
    let mut words = words.to_vec();
    if let Some(name) = words.first_mut()
        && let Some(offset) = name.rfind('@')
        && offset > 0
        && !name[offset..].contains('/')
    {
        name.truncate(offset);
    }
    words
}
