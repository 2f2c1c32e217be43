//! Simulates `cmd /c`, by translating its command line to `sh`.

use super::windows_paths::normalize_windows_path;
use super::{Interpreter, StandardInput};
use crate::command::contains_word;
use crate::escapes::split_windows_arguments;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

impl Interpreter<'_> {
    /// Simulates `cmd` with `arguments`.
    pub(super) fn simulate_command_prompt(
        &mut self,
        arguments: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let option_index = arguments.iter().position(|word| contains_word(&word.to_lowercase(), "/c //c /k //k"));
        let line = match option_index.map(|index| &arguments[index + 1..]) {
            None => self.evaluate_input(input),
            Some([line]) => line.clone(),
            Some(words) => {
                let quote_word = |word: &String| if word.contains(' ') { format!("\"{word}\"") } else { word.clone() };
                words.iter().map(quote_word).collect::<Vec<_>>().join(" ")
            }
        };
        let mut code = String::new();
        let (mut command, mut is_quoted) = (String::new(), false);
        let mut chars = line.chars().chain(['\n']).peekable();
        while let Some(c) = chars.next() {
            is_quoted = c != '\n' && is_quoted != (c == '"');
            match c {
                _ if is_quoted => command.push(c),
                '^' => command.extend(chars.next_if(|next| *next != '\n').into_iter().flat_map(|c| ['"', c, '"'])),
                '>' => {
                    let stream = command.strip_suffix(['1', '2']).filter(|rest| rest.ends_with(' ')).map(str::len);
                    let stream = stream.map(|length| command.split_off(length)).unwrap_or_default();
                    if chars.next_if_eq(&'&').is_some() {
                        chars.next_if(char::is_ascii_digit);
                    } else {
                        let operator = if chars.next_if_eq(&'>').is_some() { ">>" } else { ">" };
                        command += &format!(" {stream}{operator} ");
                    }
                }
                '&' | '|' | '\n' => {
                    let is_doubled = chars.next_if_eq(&c).is_some();
                    code += &self.translate_command(&std::mem::take(&mut command));
                    code += match (c, is_doubled) {
                        ('&', true) => " && ",
                        ('|', true) => " || ",
                        ('|', false) => "|",
                        _ => "\n",
                    };
                }
                _ => command.push(c),
            }
        }
        self.interpret_source(&code, input)
    }

    /// Translates one `cmd` command with its redirections to `sh` source code.
    fn translate_command(&mut self, command: &str) -> String {
        let command = command.trim().trim_start_matches(['@', '(']);
        let command = if command.contains('(') { command } else { command.trim_end_matches(')') };
        let (mut words, mut redirects) = (Vec::new(), String::new());
        let mut tokens = split_windows_arguments(command).into_iter().map(replace_variables);
        while let Some(token) = tokens.next() {
            if contains_word(token.trim_start_matches(['1', '2']), "> >>") {
                redirects +=
                    &format!(" {token} {}", quote_word(&normalize_windows_path(&tokens.next().unwrap_or_default())));
            } else {
                words.push(token);
            }
        }
        let mut words = &words[..];
        // The command after `if [not] exist PATH` is assumed to run.
        while let Some(first) = words.first() {
            let prefix_length = match first.to_lowercase().as_str() {
                "call" | "if" | "not" => 1,
                "exist" | "defined" | "errorlevel" => 2,
                _ => break,
            };
            words = words.get(prefix_length..).unwrap_or_default();
        }
        let Some((name, arguments)) = words.split_first() else { return redirects };
        let name = name.trim_start_matches('(');
        let is_recursive = arguments.iter().any(|word| word.eq_ignore_ascii_case("/s"));
        let program = match name.to_lowercase().as_str() {
            "rd" | "rmdir" if is_recursive => "rm -rf",
            "del" | "erase" => {
                // `/s` also deletes the matching files in subdirectories.
                self.effects.has_unknown_writes |= is_recursive;
                "rm -r"
            }
            "copy" | "xcopy" => "cp",
            "move" | "ren" | "rename" => "mv",
            "md" | "mkdir" => "mkdir",
            "cd" | "chdir" => "cd",
            "type" => "cat",
            "dir" => "ls",
            _ => {
                let arguments = arguments.iter().map(|word| quote_word(&self.normalize_path_argument(word.clone())));
                return [quote_word(&name.replace('\\', "/")), arguments.collect::<Vec<_>>().join(" "), redirects]
                    .join(" ");
            }
        };
        let operands = arguments.iter().filter(|word| !(word.starts_with('/') && word.len() <= 3));
        let mut paths: Vec<_> = operands.map(|path| normalize_windows_path(path)).collect();
        if name.to_lowercase().starts_with("ren")
            && let [source, target] = &mut paths[..]
            && let Some((directory, _)) = source.rsplit_once('/')
        {
            *target = format!("{directory}/{target}");
        }
        let paths: Vec<_> = paths.into_iter().flat_map(|path| self.expand_windows_wildcards(path)).collect();
        format!("{program} {}{redirects}", paths.iter().map(|path| quote_word(path)).collect::<Vec<_>>().join(" "))
    }
}

/// Replaces the text from the first `%` of `word` to the last with an [`UNKNOWN_PLACEHOLDER`].
fn replace_variables(mut word: String) -> String {
    if let (Some(start), Some(end)) = (word.find('%'), word.rfind('%'))
        && start < end
    {
        word.replace_range(start..=end, &UNKNOWN_PLACEHOLDER.to_string());
    }
    word
}

fn quote_word(word: &str) -> String {
    format!("'{}'", word.replace('\'', "'\\''"))
}
