//! Simulates `pwsh` and `powershell.exe`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::PowerShellSession;
use super::signatures::ArgumentValue;
use super::value::{Value, format_lines};
use crate::command::contains_word;
use crate::interpreter::windows_paths::normalize_windows_path;
use crate::interpreter::{Interpreter, StandardInput};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// The options that take a value and do not affect the analysis, each with its shortest abbreviation.
const IGNORED_VALUE_OPTIONS: [(&str, &str); 7] = [
    ("executionpolicy", "ex"),
    ("inputformat", "inp"),
    ("outputformat", "o"),
    ("windowstyle", "w"),
    ("configurationname", "config"),
    ("settingsfile", "settings"),
    ("version", "v"),
];

impl Interpreter<'_> {
    /// Simulates `program`, which is `pwsh` or `powershell`.
    pub(in crate::interpreter) fn simulate_powershell(
        &mut self,
        program: &str,
        arguments: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let mut rest = arguments;
        // The first operand is a script file for `pwsh`, and the start of a command for Windows PowerShell.
        let mut is_file = program == "pwsh";
        while let [word, following @ ..] = rest
            && let Some(option) =
                word.strip_prefix('-').or(word.strip_prefix('/').filter(|name| !name.contains(['/', '.'])))
            && !option.is_empty()
        {
            rest = following;
            let option = option.trim_start_matches('-').to_lowercase();
            let is_option = |name: &str, shortest: &str| name.starts_with(&option) && option.starts_with(shortest);
            if is_option("command", "c") || is_option("file", "f") || contains_word(&option, "commandwithargs cwa") {
                is_file = option.starts_with('f');
                break;
            }
            let Some((value, following)) = rest.split_first() else { break };
            if is_option("encodedcommand", "e") || option == "ec" {
                let code = decode_command(value).unwrap_or_else(|| UNKNOWN_PLACEHOLDER.into());
                return self.interpret_powershell(&code, input);
            } else if is_option("workingdirectory", "wo") || option == "wd" {
                self.change_directory(&normalize_windows_path(value));
                rest = following;
            } else if contains_word(&option, "ep if of")
                || IGNORED_VALUE_OPTIONS.iter().any(|(name, shortest)| is_option(name, shortest))
            {
                rest = following;
            }
        }
        match rest {
            [path, words @ ..] if is_file && path != "-" => {
                let parse_word = |word: &String| match word.strip_prefix('-') {
                    Some(name) if name.starts_with(char::is_alphabetic) => ArgumentValue::Parameter(name.into(), None),
                    _ => ArgumentValue::Value(vec![Value::String(word.clone())]),
                };
                let arguments = words.iter().map(parse_word).collect();
                format_lines(&PowerShellSession::new(self).invoke_script_file(path, arguments, None))
            }
            [first, ..] if first != "-" => self.interpret_powershell(&rest.join(" "), input),
            _ => {
                let code = self.evaluate_input(input);
                self.interpret_powershell(&code, &mut None)
            }
        }
    }
}

/// Decodes the value of `-EncodedCommand`, which is UTF-16LE in Base64.
fn decode_command(encoded: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let code_units: Vec<_> = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
    String::from_utf16(&code_units).ok()
}
