//! Infers which arguments of a program with unknown syntax are a command that it runs.
//!
//! A command that the arguments mark, as in `tool run -- git push`, is interpreted like any other. Without a marker, as
//! in `tool git push`, the words are only compared with command patterns, after a pattern has named one of them.

use crate::command::{contains_word, get_program_name, is_interpreter};

/// Programs that never run their arguments on this machine. Those that the interpreter simulates need no entry.
const DATA_PROGRAMS: &str = "\
    echo printf print cat grep egrep rg ag ack sed awk jq yq ls find fd rm mv cp mkdir touch chmod tar zip unzip \
    gzip curl wget http rsync patch diff man info tldr cheat apropos whatis which whereis where whence type hash \
    compgen complete history alias unalias pgrep pkill killall pidof lsof ps ldd otool nm say logger notify-send wall \
    figlet cowsay banner yes expr mail vi vim nvim nano emacs code cursor subl open xdg-open less more head tail \
    git gh glab hg svn jj jira pathrule claude codex gemini copilot aider llm ollama ast-grep semgrep \
    brew port apt apt-get apt-cache apt-mark dpkg dnf yum rpm pacman yay apk zypper snap flatpak choco winget scoop \
    nix nix-env npm pnpm yarn bun deno pip pip3 pipx uv poetry pdm pipenv hatch conda mamba micromamba pixi gem bundle \
    composer cargo rustup go dotnet mvn mvnw gradle gradlew asdf mise nvm fnm pyenv rbenv volta \
    make gmake cmake ninja just task rake turbo nx bazel tox nox pre-commit rustc gcc g++ cc clang javac tsc \
    pytest jest vitest mocha playwright rspec eslint prettier biome ruff black mypy shellcheck shfmt \
    ssh scp sftp mosh autossh docker docker-compose podman nerdctl kubectl oc helm minikube lxc incus vagrant \
    multipass limactl adb ansible ansible-playbook aws az gcloud gsutil fly flyctl heroku rclone mc terraform tofu \
    systemctl service journalctl launchctl redis-cli mongosh";
/// Subcommands whose operands are names or text.
const DATA_SUBCOMMANDS: &str = "install uninstall reinstall i add remove delete upgrade update outdated search query \
                                show view describe list get set why explain help doc docs completion completions \
                                lint fmt format init create comment commit log note ask send notify";
/// Options whose value is text or a name.
const DATA_OPTIONS: &str = "-m --message --title --body --text --description --summary --comment --prompt --query \
                            --grep --pattern --search --filter --name --label --reason --help";
/// Subcommands that are followed by a command.
const RUN_SUBCOMMANDS: &str = "run exec execute x shell spawn wrap launch";
/// Options whose value is a command.
const COMMAND_OPTIONS: &str = "-c -x --command --cmd --exec --execute --run --shell-command";
/// The [`COMMAND_OPTIONS`] whose value is a command even if it is a single word.
const EXPLICIT_COMMAND_OPTIONS: &str = "--command --cmd --shell-command";
/// Parts of a name, such as `with-env.sh`, which show that the program runs a command.
const WRAPPER_NAME_PARTS: &str = "run runner exec with wrap wrapper retry";
/// Program names that are also common subcommands, as in `tool rm`.
const AMBIGUOUS_NAMES: &str = "rm ls mv cp ln cat kill test install find touch diff patch env make go time watch open \
                               mkdir sync top ps tail head sort tree mount login export set source service task link";
/// A wrapper has at most this many arguments of its own.
const MAX_WRAPPER_ARGUMENTS: usize = 24;
/// A longer argument is a document and not a command.
const MAX_SOURCE_BYTES: usize = 4096;

/// A position among a program's arguments at which a command may start.
pub(crate) struct CommandCandidate {
    /// The index of the argument.
    pub index: usize,
    /// Whether the argument would be a command even without arguments of its own.
    pub is_likely: bool,
    /// The byte offset of shell source code in the argument, which is nonzero in `--option=value`. `None` if the
    /// argument is a program name.
    pub source_offset: Option<usize>,
}

/// Returns whether `program` is a client whose arguments and input are SQL.
pub(crate) fn is_sql_client(program: &str) -> bool {
    contains_word(program, "psql pgcli mysql mariadb sqlite3 duckdb sqlcmd clickhouse clickhouse-client")
}

/// Returns whether the words after `name`, a program or a subcommand, are data.
fn takes_only_data(name: &str) -> bool {
    contains_word(name, DATA_SUBCOMMANDS) || contains_word(name, DATA_PROGRAMS) || is_sql_client(name)
}

/// Returns the positions in `arguments` at which `program` may run a command, in order.
pub(crate) fn find_command_candidates(program: &str, arguments: &[String]) -> Vec<CommandCandidate> {
    let mut candidates = Vec::new();
    if arguments.is_empty() || takes_only_data(program) {
        return candidates;
    }
    let mut expects_command = program.split(['-', '_', '.']).any(|part| contains_word(part, WRAPPER_NAME_PARTS));
    let mut operand_count = 0;
    let mut previous = "";
    for (index, word) in arguments.iter().enumerate().take(MAX_WRAPPER_ARGUMENTS) {
        let follows = std::mem::replace(&mut previous, word);
        let is_source = |option: &str, value: &str| {
            value.contains(char::is_whitespace)
                && (expects_command || option == "--" || contains_word(option, COMMAND_OPTIONS))
                && value.len() <= MAX_SOURCE_BYTES
        };
        let is_explicit_command = |option: &str, value: &str| {
            contains_word(option, EXPLICIT_COMMAND_OPTIONS)
                && (1..=MAX_SOURCE_BYTES).contains(&value.len())
                && !contains_word(get_program_name(value), AMBIGUOUS_NAMES)
        };
        if word.starts_with('-') {
            if let Some((option, value)) = word.split_once('=')
                && !contains_word(option, DATA_OPTIONS)
                && (is_source(option, value) || is_explicit_command(option, value))
            {
                candidates.push(CommandCandidate { index, is_likely: true, source_offset: Some(option.len() + 1) });
            }
            continue;
        }
        let is_interpreter_argument = is_interpreter(program) && operand_count == 0;
        if contains_word(follows, DATA_OPTIONS) || is_interpreter_argument && contains_word(follows, "-c -e -p --eval")
        {
            break;
        }
        if word.contains(char::is_whitespace) {
            if is_source(follows, word) {
                candidates.push(CommandCandidate { index, is_likely: true, source_offset: Some(0) });
            }
            continue;
        }
        if word.contains('=') || word.bytes().all(|byte| byte.is_ascii_digit()) {
            continue;
        }
        let name = get_program_name(word);
        let is_run_subcommand = |word: &str| contains_word(word, RUN_SUBCOMMANDS) || word.starts_with("exec-");
        let is_marked = follows == "--" || is_run_subcommand(follows) && !contains_word(name, AMBIGUOUS_NAMES);
        let may_be_value = follows.starts_with("--") && !follows.contains('=') && follows != "--";
        let may_be_file = word.contains(['/', '.']) && !word.starts_with(['.', '/']) && !word.contains("bin/");
        let is_likely = is_marked
            || is_explicit_command(follows, word)
            || (operand_count == 0 || expects_command)
                && !may_be_value
                && (!may_be_file || is_interpreter_argument)
                && !contains_word(name, AMBIGUOUS_NAMES);
        candidates.push(CommandCandidate { index, is_likely, source_offset: None });
        // After an option, the word may be that option's value, so a command can still follow.
        let follows_option = follows.starts_with('-') && !follows.contains('=');
        if follows == "--" || takes_only_data(name) && (!follows_option || !arguments[index..].contains(&"--".into())) {
            break;
        }
        expects_command |= is_run_subcommand(word);
        operand_count += usize::from(!follows_option);
    }
    candidates
}
