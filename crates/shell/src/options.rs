//! Parses a command's arguments into options and operands.

use crate::command::contains_word;

/// Returns the space-separated options of `program` that are known to take a value.
pub(crate) fn get_options_with_values(program: &str) -> &'static str {
    match program {
        "git" => "-C -c --git-dir --work-tree --namespace --config-env",
        "gh" => "-R -t -b -F -B -X --base --method --repo --title --body --body-file --notes --search --jq",
        "npm" => "-C -w --prefix --workspace --registry --loglevel --userconfig --cache --omit --include --tag",
        "pnpm" => "-C -F --dir --filter --reporter --registry --loglevel",
        "yarn" | "bun" => "--cwd",
        "cargo" => "-C -Z -p --config --color --manifest-path --package",
        "make" => "-C -f -I -o -W -j? -O? --directory --file",
        "go" => "-C -run",
        "uv" | "poetry" => "-C --directory --project --with --python --group --extra",
        "conda" | "mamba" | "micromamba" | "pixi" => "-n -p -e --name --prefix --environment",
        "doppler" | "op" | "infisical" => "-p -c --project --config --env --env-file",
        "kubectl" | "oc" | "helm" => {
            "-n -s -l -c -v -f -k -o --namespace --context --kube-context --kubeconfig --cluster --user --server \
             --selector --filename --output"
        }
        "terraform" | "tofu" => "-chdir -out -var -var-file -target",
        "docker" | "podman" => "-H --host --context --config --log-level",
        "aws" => "--profile --region --output --endpoint-url --query",
        "grep" | "egrep" | "fgrep" => {
            "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir --max-count"
        }
        "rg" | "ag" => {
            "-e -f -m -A -B -C -g -t -T -r -j -M -d --regexp --file --glob --iglob --type --type-not --replace --max-count \
             --context --max-depth --color --sort"
        }
        "fd" => "-e -t -d -E --extension --type --max-depth --exclude",
        "sed" | "gsed" => "-e -f -l --expression --file",
        "awk" | "gawk" => "-F -v -f -i",
        "jq" | "yq" => "-f --indent",
        "head" | "tail" => "-n -c --lines --bytes",
        "cut" => "-d -f -c -b",
        "sort" => "-k -t -o -S -T --output",
        "tree" | "ls" => "-L -I -P",
        "du" => "-d",
        "nl" => "-b -w -s -n -v",
        "stat" => "-c -f --format",
        "diff" => "-U -x -I",
        "xxd" | "od" | "hexdump" => "-l -s -n -N -t -A",
        "bat" => "-r -l --line-range --language",
        "cp" | "mv" | "ln" => "-t -S --target-directory --suffix",
        "install" => "-t -m -o -g --target-directory --mode",
        "rsync" => "-e -f --exclude --include --filter",
        "mkdir" => "-m",
        "touch" => "-d -r -t",
        "truncate" => "-s -r --size",
        "shred" => "-n -s",
        "mktemp" => "-p",
        "sd" => "-f -n --flags",
        "patch" => "-p -i -d -o --input --directory",
        "curl" => "-o -H -d -X -u -A -F -w -m --output --header --data --request",
        "wget" => "-O -P --output-document --directory-prefix",
        "python" | "python3" => "-c -m -W -X",
        "node" | "ruby" => "-e -p -r --eval",
        "psql" => "-c -h -d -f -U -p --command --host --dbname --file --username --port",
        "pytest" => "-k -m",
        "pathrule" => "-C --title --append --description --priority --enforcement --if-version",
        "tar" => "-C -f --directory --file",
        "unzip" => "-d",
        _ => "",
    }
}

/// Returns the options of git's `subcommand` that take a value. A `?` suffix marks an optional value.
///
/// The same letter has different meanings in different subcommands.
fn get_git_options_with_values(subcommand: &str) -> &'static str {
    match subcommand {
        "commit" => "-m -F -C -c -t -u? -S? --message --file --author --date --fixup --squash --trailer",
        "tag" | "merge" | "stash" | "notes" => "-m -F --message --file",
        "push" => "-o --push-option --repo --receive-pack --exec",
        "log" | "diff" | "show" => "-S -G -n --grep --author --since --until",
        "grep" | "clean" => "-e --exclude",
        "restore" => "-s --source",
        "apply" => "-p",
        "checkout" | "worktree" => "-b -B --orphan",
        "switch" => "-c -C --create --force-create --orphan",
        "rebase" => "-x -s -X --exec --onto --strategy --strategy-option",
        _ => "",
    }
}

/// Returns whether `program` parses `-abc` as `-a -b -c` and not as one option.
pub(crate) fn supports_option_bundling(program: &str) -> bool {
    !contains_word(
        program,
        "find terraform tofu terragrunt packer vault go gofmt java javac openssl ffmpeg xcodebuild gcc clang",
    )
}

/// Returns whether `letters` are all digits. `-19` is one option, not a bundle of two.
pub(crate) fn is_number(letters: &str) -> bool {
    letters.bytes().all(|letter| letter.is_ascii_digit())
}

/// Returns whether `word` is a sentence, such as `-f is not needed`, and not an option with an attached value.
fn is_prose(word: &str, value_options: &str) -> bool {
    let Some((first, _)) = word.split_once(char::is_whitespace) else { return false };
    !first.contains('=') && !first.chars().skip(1).any(|letter| contains_word(&format!("-{letter}"), value_options))
}

/// One parsed argument of a command.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument<'a> {
    /// An option such as `-f` or `--force`, with its value if it is known to have one.
    Option(String, Option<&'a str>),
    /// A positional argument.
    Operand(&'a str),
}

/// A command's arguments in order, with bundles such as `-rf` split into single options.
pub struct ParsedArguments<'a>(pub Vec<Argument<'a>>);

impl<'a> ParsedArguments<'a> {
    /// Parses `words`, the arguments of `program`, using the known options of that program.
    pub fn parse_for_program(program: &str, words: &'a [String]) -> Self {
        let value_options = get_options_with_values(program);
        if program != "git" {
            return Self::parse_words(words, value_options, supports_option_bundling(program), false).0;
        }
        let (mut arguments, rest) = Self::parse_leading_options(words, value_options);
        let value_options = rest.first().map_or("", |subcommand| get_git_options_with_values(subcommand));
        arguments.0.extend(Self::parse_with_options(rest, value_options).0);
        arguments
    }

    /// Parses `words`, given the space-separated `value_options` that take a value.
    pub(crate) fn parse_with_options(words: &'a [String], value_options: &str) -> Self {
        Self::parse_words(words, value_options, true, false).0
    }

    /// Parses the options before the first operand. Also returns the remaining words, starting with that operand.
    pub(crate) fn parse_leading_options(words: &'a [String], value_options: &str) -> (Self, &'a [String]) {
        Self::parse_words(words, value_options, true, true)
    }

    fn parse_words(
        words: &'a [String],
        value_options: &str,
        supports_bundling: bool,
        stops_at_operand: bool,
    ) -> (Self, &'a [String]) {
        let mut arguments = Vec::new();
        let mut rest = words.iter();
        while let Some(word) = rest.as_slice().first() {
            if stops_at_operand && !word.starts_with('-') {
                break;
            }
            rest.next();
            if word == "--" {
                arguments.push(Argument::Option(word.clone(), None));
                if !stops_at_operand {
                    arguments.extend(rest.by_ref().map(|word| Argument::Operand(word)));
                }
                break;
            } else if !word.starts_with('-') || word.len() == 1 || is_prose(word, value_options) {
                arguments.push(Argument::Operand(word));
            } else if word.starts_with("--") || !supports_bundling || is_number(&word[1..]) {
                let (name, value) = match word.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None if contains_word(word, value_options) => (word.as_str(), rest.next().map(String::as_str)),
                    None => (word.as_str(), None),
                };
                arguments.push(Argument::Option(name.into(), value));
            } else {
                for (offset, letter) in word.char_indices().skip(1).take_while(|(_, letter)| letter.is_alphanumeric()) {
                    let (name, attached) = (format!("-{letter}"), &word[offset + letter.len_utf8()..]);
                    if contains_word(&name, value_options) {
                        let value = if attached.is_empty() {
                            rest.next().map(String::as_str)
                        } else {
                            Some(attached.strip_prefix('=').unwrap_or(attached))
                        };
                        arguments.push(Argument::Option(name, value));
                        break;
                    }
                    // An optional value must be attached, as in `git commit -uno`.
                    if !attached.is_empty() && contains_word(&format!("{name}?"), value_options) {
                        arguments.push(Argument::Option(name, Some(attached)));
                        break;
                    }
                    arguments.push(Argument::Option(name, None));
                }
            }
        }
        (Self(arguments), rest.as_slice())
    }

    /// Returns whether one of the space-separated options `names` is present.
    pub fn has_option(&self, names: &str) -> bool {
        self.0.iter().any(|argument| matches!(argument, Argument::Option(name, _) if contains_word(name, names)))
    }

    /// Returns the values of all occurrences of the space-separated options `names`, in order.
    pub fn get_option_values(&self, names: &str) -> Vec<&'a str> {
        let values = self.0.iter().filter_map(|argument| match argument {
            Argument::Option(name, value) if contains_word(name, names) => *value,
            _ => None,
        });
        values.collect()
    }

    /// Returns the last value of any of the space-separated options `names`.
    pub(crate) fn get_option_value(&self, names: &str) -> Option<&'a str> {
        self.get_option_values(names).pop()
    }

    /// Returns the positional arguments, in order.
    pub fn get_operands(&self) -> Vec<&'a str> {
        let operands = self.0.iter().filter_map(|argument| match argument {
            Argument::Operand(word) => Some(*word),
            Argument::Option(..) => None,
        });
        operands.collect()
    }
}
