//! Detects a tool call that would weaken a `strict` or `confirm` rule, so that the user can be asked to confirm it.

mod edit_options;
mod git_removal;
pub mod scope_removal;

use std::ffi::OsStr;
use std::path::Path;

use pathrule_format::config::Config;
use pathrule_format::parse;
use pathrule_shared::{Deadline, Item, Kind, WorkspacePath, files};
use pathrule_shell::command::{self, SimpleCommand, contains_word};
use pathrule_shell::effects::FileOperation;
use pathrule_shell::options::ParsedArguments;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_workspace::layout::{self, FileRole, has_markdown_extension};
use pathrule_workspace::{discovery, hook_switches};

use crate::content;
use crate::context::PolicyContext;
use crate::finding::{Check, Finding};
use crate::hook_settings::disables_hook;
use crate::overlay::FileOverlay;
use crate::rules::Rule;
use crate::weakening::describe_weakening;

/// The directories that contain the client settings that register Pathrule's hook.
const CLIENT_CONFIG_DIRECTORIES: &str = ".claude .codex .cursor .gemini .github .copilot .windsurf .codeium .devin";
/// Substrings which suggest that an inline script writes or deletes a file.
const FILE_WRITE_KEYWORDS: &str =
    "write_text write_bytes writeFile File.write file_put remove unlink rename delete rmtree rmSync 'w' \"w\"";

/// Returns whether the content of `path`, a file or a directory, can affect a rule.
pub fn can_affect_rules(path: &Path) -> bool {
    has_markdown_extension(path)
        || is_client_settings(path)
        || path.iter().any(|name| name == discovery::PATHRULE_DIRECTORY)
}

fn is_client_settings(path: &Path) -> bool {
    if hook_switches::find_settings_client(path).is_some() {
        return true;
    }
    path.extension().is_some_and(|extension| extension == "json" || extension == "toml")
        && path
            .iter()
            .rev()
            .take(3)
            .filter_map(OsStr::to_str)
            .any(|name| contains_word(name, CLIENT_CONFIG_DIRECTORIES))
}

/// Returns a finding for each way in which `operations`, whose result is `overlay`, weaken a rule: by changing its
/// file, `config.toml` or the hook settings, or by creating a nested workspace.
pub fn detect_file_tampering(
    context: &PolicyContext,
    operations: &[FileOperation],
    overlay: &FileOverlay,
) -> Vec<Finding> {
    let (root, rules) = (context.root, context.rules);
    let Some(strictest_rule) = rules.iter_enforced().next() else { return Vec::new() };
    if operations.iter().all(|operation| matches!(operation, FileOperation::Write(file, _) if !can_affect_rules(file)))
    {
        return Vec::new();
    }
    let create_finding = |rule: &Rule, file: &Path, message: String| {
        rule.create_finding(
            Check::Weakening,
            &WorkspacePath::from_absolute_path(root, file).unwrap_or_default(),
            message,
        )
    };

    let config_file = root.join(discovery::CONFIG_FILE);
    if overlay.is_modified(&config_file)
        && !matches!(predict_text(overlay, &config_file), PredictedText::Known(text) if preserves_config(&text, context.config))
    {
        let message = "removes or changes the settings that all rules depend on";
        return vec![create_finding(strictest_rule, &config_file, message.into())];
    }

    let mut overlay_rules = Vec::new();
    for file in overlay.files.keys().filter(|file| file.starts_with(root.join(discovery::PATHRULE_DIRECTORY))) {
        if let PredictedText::Known(text) = predict_text(overlay, file)
            && let Some(item) = parse_overlay_rule(root, file, &text)
        {
            overlay_rules.push(item);
        }
    }
    let mut findings = Vec::new();
    for rule in rules.iter_enforced() {
        if let Some(message) = describe_overlay_weakening(root, rule, overlay, &overlay_rules) {
            findings.push(create_finding(rule, rule.get_resolved_path(root), message));
        }
    }
    for (file, entry) in &overlay.files {
        if is_client_settings(file)
            && disables_hook(
                file,
                &content::read_file_text(file).and_then(Result::ok).unwrap_or_default(),
                &overlay.read_text(file).and_then(Result::ok).unwrap_or_default(),
            )
        {
            findings.push(create_finding(strictest_rule, file, "turns off the hook that enforces the rules".into()));
        } else if !entry.is_deleted()
            && (file.ends_with(discovery::CONFIG_FILE) || file.ends_with(".git"))
            && !file.exists()
            && let Some(directory) = file.ancestors().nth(if file.ends_with(".git") { 1 } else { 2 })
        {
            findings.extend(check_new_workspace_boundary(context, directory));
        }
    }
    findings
}

/// The text of a file after a tool call.
enum PredictedText {
    /// The file would not exist.
    Missing,
    /// The text is too large, or static analysis cannot determine all of it.
    Unknown,
    Known(String),
}

fn predict_text(overlay: &FileOverlay, file: &Path) -> PredictedText {
    if overlay.get_text_size(file) > pathrule_shared::limits::MAX_ITEM_BYTES {
        return PredictedText::Unknown;
    }
    match overlay.read_text(file) {
        None => PredictedText::Missing,
        Some(Ok(text)) if !text.contains(UNKNOWN_PLACEHOLDER) => PredictedText::Known(text),
        Some(_) => PredictedText::Unknown,
    }
}

/// Describes how `overlay` weakens `rule`, if it does. `overlay_rules` are the rules that the call writes.
fn describe_overlay_weakening(
    root: &Path,
    rule: &Rule,
    overlay: &FileOverlay,
    overlay_rules: &[Item],
) -> Option<String> {
    let item = &*rule.item;
    let unresolved_path = root.join(&item.file);
    let rule_files = [rule.get_resolved_path(root), &unresolved_path];
    let Some(modified_file) = rule_files.into_iter().find(|file| overlay.is_modified(file)) else {
        // Another file with the same id could shadow the rule.
        let mut duplicates = overlay_rules.iter().filter(|other| other.id == item.id && other.is_enforced());
        return duplicates.find_map(|duplicate| describe_weakening(item, Some(duplicate)));
    };
    match predict_text(overlay, modified_file) {
        PredictedText::Unknown => Some(format!(
            "changes the {} rule `{}` in a way that cannot be determined in advance",
            item.enforcement, item.id
        )),
        PredictedText::Known(text) => {
            describe_weakening(item, parse::parse_item(Kind::Rule, &item.id, &item.file, &text).item.as_ref())
        }
        PredictedText::Missing => {
            // A rule that is only renamed remains enforced.
            let renamed_rule = overlay_rules.iter().find(|other| describe_weakening(item, Some(other)).is_none());
            describe_weakening(item, renamed_rule)
        }
    }
}

/// Returns whether `text` is valid and has the same settings as `old`, except possibly a larger budget.
fn preserves_config(text: &str, old: &Config) -> bool {
    let (new, diagnostics) = Config::parse_toml(text);
    diagnostics.is_empty() && new.budget >= old.budget && Config { budget: old.budget, ..new } == *old
}

fn parse_overlay_rule(root: &Path, file: &Path, text: &str) -> Option<Item> {
    let path = WorkspacePath::from_absolute_path(&root.join(discovery::PATHRULE_DIRECTORY), file)
        .filter(|path| !path.iter_components().any(layout::is_ignored_file_name))?;
    let FileRole::Item(Kind::Rule, id) = layout::classify_file(path.as_relative_str()) else { return None };
    parse::parse_item(Kind::Rule, id, path.as_relative_str(), text).item
}

/// Returns a finding if making `directory` a workspace or a repository would remove files from the scope of an enforced
/// rule.
fn check_new_workspace_boundary(context: &PolicyContext, directory: &Path) -> Option<Finding> {
    let path = WorkspacePath::from_absolute_path(context.root, directory).filter(|path| !path.is_root())?;
    let rule = context.rules.iter_enforced().find(|rule| rule.overlaps_path(&path))?;
    let message = format!(
        "takes this directory out of the workspace, and so out of the {} rule `{}`",
        rule.item.enforcement, rule.item.id
    );
    Some(rule.create_finding(Check::Weakening, &path, message))
}

/// Returns whether `chmod` with `mode` could prevent the owner from reading a rule.
fn removes_read_permission(mode: &str, is_recursive: bool) -> bool {
    let required_bits = if is_recursive { 0o500 } else { 0o400 };
    match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & required_bits != required_bits,
        Err(_) => mode.split(',').filter(|clause| !clause.starts_with(['g', 'o'])).any(|clause| {
            clause.contains('-') && clause.contains(['r', 'x']) || clause.contains('=') && !clause.contains('r')
        }),
    }
}

/// Returns a finding if `command`, run in `directory`, could weaken a rule. Recognizes `pathrule`, `git`, `chmod` and
/// inline interpreter scripts.
pub fn detect_command_tampering(
    context: &PolicyContext,
    command: &SimpleCommand,
    directory: &WorkspacePath,
    deadline: Deadline,
) -> Option<Finding> {
    let program = command.program.as_str();
    if !matches!(program, "pathrule" | "git" | "chmod" | "codex") && !command::is_interpreter(program) {
        return None;
    }
    let rules = context.rules;
    let strictest_rule = rules.iter_enforced().next()?;
    let arguments = ParsedArguments::parse_for_program(program, &command.arguments);
    let operands = arguments.get_operands();
    let create_finding = |rule: &Rule, message: String| Some(rule.create_finding(Check::Weakening, directory, message));
    let report_possible_change =
        |rule: &Rule| create_finding(rule, format!("may change the {} rule `{}`", rule.item.enforcement, rule.item.id));
    match (program, &operands[..]) {
        _ if arguments.has_option("--help -h --dry-run") => None,
        ("pathrule", [subcommand @ ("rm" | "edit" | "revert"), names @ ..]) => {
            let is_named = |item: &Item| {
                names.iter().any(|name| name.eq_ignore_ascii_case(&item.id) || name.contains(UNKNOWN_PLACEHOLDER))
            };
            let is_weakened =
                |item: &Item| *subcommand != "edit" || edit_options::may_weaken_rule(&command.arguments, item);
            report_possible_change(rules.iter_enforced().find(|rule| is_named(&rule.item) && is_weakened(&rule.item))?)
        }
        ("pathrule", ["review", ..]) if arguments.has_option("--keep --revert --keep-all") => {
            create_finding(strictest_rule, "resolves a change that is awaiting the user's review".into())
        }
        ("pathrule", ["uninstall-hooks", ..]) | ("codex", ["features", "disable", "hooks" | "codex_hooks"]) => {
            create_finding(strictest_rule, "turns off the hook that enforces the rules".into())
        }
        ("pathrule", ["logout" | "unlink" | "link", ..]) => {
            report_possible_change(rules.iter_enforced().find(|rule| rule.item.id.starts_with("team:"))?)
        }
        ("pathrule" | "git" | "chmod", _) if command.is_directory_unknown => None,
        ("git", ["restore", ..]) if arguments.has_option("--staged -S") && !arguments.has_option("--worktree -W") => {
            None
        }
        ("git", ["clean", ..]) if arguments.has_option("-n") => None,
        ("chmod", [mode, ..]) if !removes_read_permission(mode, arguments.has_option("-R --recursive")) => None,
        ("pathrule", ["init", ..]) => check_new_workspace_boundary(context, &command.working_directory),
        ("git", ["init", names @ ..]) => {
            let new_repository = command.working_directory.join(names.first().unwrap_or(&"."));
            if !new_repository.exists() {
                return None;
            }
            check_new_workspace_boundary(context, &files::resolve_path(&new_repository))
        }
        ("git", _) if let Some(finding) = git_removal::detect_git_removal(context, command, &arguments, deadline) => {
            Some(finding)
        }
        ("git", ["submodule", "deinit"]) if arguments.has_option("--all") => {
            let is_in_submodule = |rule: &&Rule| {
                let file = rule.get_resolved_path(context.root);
                file.starts_with(context.root) && !discovery::belongs_to_workspace(context.root, file)
            };
            report_possible_change(rules.iter_enforced().find(is_in_submodule)?)
        }
        ("git", ["checkout" | "restore" | "clean", names @ ..] | ["submodule", "deinit", names @ ..])
        | ("chmod", [_, names @ ..]) => {
            let paths: Vec<_> = names
                .iter()
                .map(|name| command.working_directory.join(name))
                .filter(|path| path.iter().any(|name| name == discovery::PATHRULE_DIRECTORY))
                .map(|path| files::resolve_path(&path))
                .collect();
            let is_affected =
                |rule: &&Rule| paths.iter().any(|path| rule.get_resolved_path(context.root).starts_with(path));
            report_possible_change(rules.iter_enforced().find(is_affected)?)
        }
        ("pathrule" | "git" | "chmod" | "codex", _) => None,
        _ => {
            let has_write_keyword = |code: &&String| FILE_WRITE_KEYWORDS.split(' ').any(|word| code.contains(word));
            let texts = command.arguments.iter().chain(&command.stdin_script);
            let code = texts.filter(|code| code.contains(discovery::PATHRULE_DIRECTORY)).find(has_write_keyword)?;
            // Only a string literal without whitespace is a path. Any other mention is prose, such as documentation.
            let strings = code.split(['"', '\'']).filter(|text| !text.contains(char::is_whitespace));
            let paths: Vec<_> =
                strings.filter_map(|text| Some(&text[text.find(discovery::PATHRULE_DIRECTORY)?..])).collect();
            let is_named = |rule: &&Rule| {
                paths.iter().any(|path| *path == discovery::CONFIG_FILE || Path::new(&rule.item.file).starts_with(path))
            };
            report_possible_change(rules.iter_enforced().find(is_named)?)
        }
    }
}
