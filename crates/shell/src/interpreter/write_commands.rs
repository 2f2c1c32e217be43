//! Simulates the programs that write, copy, move or delete files.

use std::path::Path;
use std::sync::Arc;

use super::{Interpreter, StandardInput, create_empty_output};
use crate::effects::FileOperation;
use crate::options::ParsedArguments;
use crate::patch;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::stream_edit::{RegexDialect, StreamEdit};
use crate::text_expression::{TextEdit, TextExpression};

impl Interpreter<'_> {
    /// Records the file operations of `program`, whose arguments are `words` and, parsed, `arguments`.
    ///
    /// Returns its stdout, or `None` if its effects are not fully simulated.
    pub(super) fn simulate_write_command(
        &mut self,
        program: &str,
        words: &[String],
        arguments: &ParsedArguments,
        input: &mut StandardInput,
    ) -> Option<TextExpression> {
        let paths = arguments.get_operands();
        match program {
            _ if arguments.has_option("--help") => return None,
            "rm" | "unlink" | "shred" | "trash" | "rimraf" => {
                let is_recursive = arguments.has_option("-r -R --recursive") || matches!(program, "trash" | "rimraf");
                for path in paths {
                    self.record_delete(path, is_recursive);
                }
            }
            "mkdir" => {
                let directories: Vec<_> = paths.iter().filter_map(|path| self.resolve_write_target(path)).collect();
                for directory in &directories {
                    self.effects.record_access(directory, self.file_system);
                }
                self.created_directories.extend(directories);
            }
            "install" if arguments.has_option("-d") => self.record_operand_accesses(paths),
            "rsync" if arguments.has_option("--exclude --include") => {
                self.record_directory_write(paths.last().filter(|path| !path.contains(':'))?);
            }
            "dos2unix" | "unix2dos" if !arguments.has_option("-n -i") => {
                self.record_writes(&paths, &TextExpression::create_unknown(), false)
            }
            "ed" => {
                let script = self.evaluate_text(&input.take()?);
                if !script.lines().any(|line| matches!(line, "w" | "wq")) {
                    return None;
                }
                self.record_writes(&paths, &TextExpression::create_unknown(), false);
            }
            "sd" if !arguments.has_option("-p --preview") && paths.len() > 2 => {
                self.record_writes(&paths[2..], &TextExpression::create_unknown(), false)
            }
            "gzip" | "gunzip" | "bzip2" | "xz"
                if !arguments.has_option("-c -k -l -t --stdout --keep --list --test") =>
            {
                for path in paths {
                    self.record_delete(path, false);
                }
                return None;
            }
            "cp" | "mv" | "ln" | "install" | "rsync" => self.simulate_copy_or_move(program, arguments),
            "touch" => self.record_writes(&paths, &create_empty_output(), true),
            "truncate" if arguments.get_option_value("-s --size") == Some("0") => {
                self.record_writes(&paths, &create_empty_output(), false)
            }
            "truncate" => self.record_writes(&paths, &TextExpression::create_unknown(), false),
            "tee" | "sponge" => {
                let text = input.take().unwrap_or_else(TextExpression::create_unknown);
                self.record_writes(&paths, &text, arguments.has_option("-a --append"));
                return Some(text);
            }
            "dd" => {
                let get_values = |key| paths.iter().filter_map(|word| word.strip_prefix(key)).collect::<Vec<_>>();
                let text = self.concatenate_inputs(&get_values("if="), input);
                self.record_writes(&get_values("of="), &text, paths.contains(&"oflag=append"));
            }
            "sort" | "curl" | "wget" => {
                if program == "sort" {
                    self.record_operand_accesses(paths);
                } else {
                    self.record_existing_paths(paths, false);
                }
                let outputs =
                    arguments.get_option_values(if program == "wget" { "-O --output-document" } else { "-o --output" });
                self.record_writes(&outputs, &TextExpression::create_unknown(), false);
                let uses_remote_name = match program {
                    "wget" => outputs.is_empty() && !arguments.has_option("--spider --version"),
                    _ => arguments.has_option("-O --remote-name"),
                };
                if uses_remote_name {
                    self.record_directory_write(arguments.get_option_value("-P --directory-prefix").unwrap_or("."));
                }
                return Some(TextExpression::create_unknown());
            }
            "awk" | "gawk" | "jq" | "yq" => {
                let paths = paths.get(usize::from(!arguments.has_option("-f"))..).unwrap_or_default();
                self.record_existing_paths(paths.iter().copied(), false);
                if arguments.get_option_value("-i") == Some("inplace")
                    || program == "yq" && arguments.has_option("-i --inplace")
                {
                    self.record_writes(paths, &TextExpression::create_unknown(), false);
                }
                self.effects.has_unknown_writes |=
                    program.ends_with("awk") && words.iter().any(|word| word.contains('>'));
                return Some(TextExpression::create_unknown());
            }
            "tar" | "unzip" => {
                let is_extraction = match program {
                    "unzip" => !arguments.has_option("-l -t -p -v -Z"),
                    _ => {
                        (arguments.has_option("-x --extract") || words.first()?.starts_with('x'))
                            && !arguments.has_option("-O")
                    }
                };
                if !is_extraction {
                    return None;
                }
                self.record_directory_write(arguments.get_option_value("-C -d --directory").unwrap_or("."));
            }
            "sed" | "gsed" => return Some(self.simulate_sed(words, input)),
            "perl" | "ruby" => return self.simulate_perl(words, program == "perl", input),
            "apply_patch" | "applypatch" => {
                let text = words.first().map(|text| text.as_str().into()).or(input.take())?;
                let text = self.evaluate_text_from_files(&text);
                let directory = self.resolve_write_target(".")?;
                self.effects.has_unknown_writes |= text.contains(UNKNOWN_PLACEHOLDER);
                self.effects.record_patches(patch::parse_envelope(&text), &directory, self.file_system);
            }
            "patch" if !arguments.has_option("-R --reverse -o") => {
                let diff = self.concatenate_inputs(&arguments.get_option_values("-i --input"), input);
                match paths.first() {
                    Some(path) => self.record_writes(&[path], &TextExpression::create_unknown(), false),
                    None => self.record_unified_diff(&diff, arguments, 0),
                }
            }
            _ => return None,
        }
        Some(create_empty_output())
    }

    /// Records a write of `text` to each of `paths` except `-`, which is stdout.
    pub(super) fn record_writes(&mut self, paths: &[&str], text: &TextExpression, appends: bool) {
        for path in paths.iter().filter(|path| **path != "-") {
            if let Some(file) = self.resolve_write_target(path)
                && self.check_budget()
            {
                self.record_write(file, text.clone(), appends);
            }
        }
    }

    /// Records a write of unknown content to an unknown file in `directory`.
    pub(super) fn record_directory_write(&mut self, directory: &str) {
        self.record_writes(&[&format!("{directory}/{UNKNOWN_PLACEHOLDER}")], &TextExpression::create_unknown(), false);
    }

    /// Simulates `cp`, `mv`, `ln`, `install` or `rsync`.
    fn simulate_copy_or_move(&mut self, program: &str, arguments: &ParsedArguments) {
        let mut sources = arguments.get_operands();
        let (target, is_target_directory) = match arguments.get_option_value("-t --target-directory") {
            Some(directory) => (directory, true),
            None if program == "ln" && sources.len() == 1 => (".", true),
            None if sources.len() > 1 => (sources.remove(sources.len() - 1), false),
            None => return,
        };
        let mut destination = self.resolve_write_target(target);
        // `host:path` is a remote path.
        if program == "rsync" && target.contains(':') {
            destination = None;
        }
        let is_into_directory = !arguments.has_option("-T --no-target-directory")
            && (is_target_directory
                || sources.len() > 1
                || target.ends_with('/')
                || destination.as_ref().is_some_and(|path| self.is_directory(path)));
        let skips_existing = program != "rsync" && arguments.has_option("-n --no-clobber");
        for source in sources {
            if !self.check_budget() {
                return;
            }
            let copies_contents = source.ends_with("/.") || program == "rsync" && source.ends_with('/');
            let to = destination.as_ref().map(|destination| match Path::new(source).file_name() {
                Some(file_name) if is_into_directory && !copies_contents => {
                    self.file_system.resolve_path(&destination.join(file_name))
                }
                _ => destination.clone(),
            });
            let from =
                if program == "ln" || source.starts_with("/dev/") { None } else { self.to_absolute_path(source) };
            match (from, to) {
                (_, Some(to)) if skips_existing && self.file_system.path_exists(&to) => {}
                (Some(from), Some(to)) if program == "mv" => {
                    let from = self.effects.resolve_path_no_follow(&from, self.file_system);
                    self.effects.record_operation(FileOperation::Move { from, to });
                }
                (Some(from), Some(to)) => {
                    let from = self.file_system.resolve_path(&from);
                    self.effects.record_operation(FileOperation::Copy { from, to });
                }
                (Some(_), None) if program == "mv" => self.record_delete(source, true),
                (None, Some(to)) => {
                    let text =
                        if program == "ln" { TextExpression::create_unknown() } else { self.record_read(source) };
                    self.record_write(to, text, false);
                }
                _ => {}
            }
        }
    }

    /// Records the operations of `diff`. `default_strip_count` applies if `arguments` has no `-p` option.
    pub(super) fn record_unified_diff(
        &mut self,
        diff: &TextExpression,
        arguments: &ParsedArguments,
        default_strip_count: usize,
    ) {
        let strip_count =
            arguments.get_option_value("-p").and_then(|count| count.parse().ok()).unwrap_or(default_strip_count);
        let diff = self.evaluate_text_from_files(diff);
        self.effects.has_unknown_writes = true;
        if let Some(directory) = self.resolve_write_target(".") {
            self.effects.record_patches(patch::parse_unified_diff(&diff, strip_count), &directory, self.file_system);
        }
    }

    fn simulate_sed(&mut self, words: &[String], input: &mut StandardInput) -> TextExpression {
        // The text after `i` in a bundle is the backup suffix. On macOS it is a separate argument, usually empty.
        let strip_backup_suffix = |word: &String| match word.find('i') {
            Some(index) if word.starts_with('-') && word[1..index].chars().all(|c| "nErsuz".contains(c)) => {
                word[..=index].into()
            }
            _ => word.clone(),
        };
        let is_backup_suffix = |index: usize| {
            words[index].is_empty() || index > 0 && words[index - 1] == "-i" && words[index].starts_with('.')
        };
        let words: Vec<String> = (0..words.len())
            .filter(|index| !is_backup_suffix(*index))
            .map(|index| strip_backup_suffix(&words[index]))
            .collect();
        let arguments = ParsedArguments::parse_for_program("sed", &words);
        let (mut paths, mut scripts) = (arguments.get_operands(), arguments.get_option_values("-e --expression"));
        if !arguments.has_option("-e -f --expression --file") && !paths.is_empty() {
            scripts.push(paths.remove(0));
        }
        let edit = StreamEdit {
            script: if arguments.has_option("-f --file") { UNKNOWN_PLACEHOLDER.into() } else { scripts.join("\n") },
            dialect: if arguments.has_option("-E -r --regexp-extended") {
                RegexDialect::Extended
            } else {
                RegexDialect::Basic
            },
            is_quiet: arguments.has_option("-n --quiet --silent"),
            is_whole_file: arguments.has_option("-z --null-data"),
        };
        self.simulate_stream_edit(edit, &paths, arguments.has_option("-i -I --in-place"), input)
    }

    /// Simulates `perl` or `ruby` with `-i` or `-p`, and returns `None` otherwise.
    ///
    /// Ruby has the same options, but its scripts are not evaluated.
    fn simulate_perl(&mut self, words: &[String], is_perl: bool, input: &mut StandardInput) -> Option<TextExpression> {
        let (mut letters, mut scripts) = (String::new(), Vec::new());
        let mut rest = words.iter().map(String::as_str).peekable();
        while let Some(bundle) = rest.next_if(|word| word.starts_with('-')) {
            // Each of these options takes the rest of its argument as its value.
            let end = bundle.find(['i', 'e', 'E', 'M', 'I', 'm', 'F', 'r']).map_or(bundle.len(), |index| index + 1);
            letters += &bundle[..end];
            if bundle[..end].ends_with(['e', 'E']) {
                scripts.extend(if end < bundle.len() { Some(&bundle[end..]) } else { rest.next() });
            } else if matches!(bundle, "-I" | "-r") {
                rest.next();
            }
        }
        if !letters.contains(['i', 'p']) {
            return None;
        }
        let script_file = if scripts.is_empty() { rest.next() } else { None };
        let script = if is_perl && letters.contains('p') && script_file.is_none() {
            scripts.join(";")
        } else {
            UNKNOWN_PLACEHOLDER.into()
        };
        let edit =
            StreamEdit { script, dialect: RegexDialect::Perl, is_quiet: false, is_whole_file: letters.contains('0') };
        Some(self.simulate_stream_edit(edit, &rest.collect::<Vec<_>>(), letters.contains('i'), input))
    }

    fn simulate_stream_edit(
        &mut self,
        edit: StreamEdit,
        paths: &[&str],
        is_in_place: bool,
        input: &mut StandardInput,
    ) -> TextExpression {
        if !is_in_place {
            return self.concatenate_inputs(paths, input).with_edit(TextEdit::Stream(edit));
        }
        let edit = Arc::new(TextEdit::Stream(edit));
        for path in paths {
            if let Some(file) = self.resolve_write_target(path)
                && self.check_budget()
            {
                let text = TextExpression::Edited(TextExpression::File(file.clone()).into(), edit.clone());
                self.record_write(file, text, false);
            }
        }
        create_empty_output()
    }
}
