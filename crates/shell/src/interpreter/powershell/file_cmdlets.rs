//! Simulates the cmdlets that read, write, copy, move or delete files.

use super::signatures::BoundParameters;
use super::value::{Value, Values, create_unknown_values, format_lines, join_values};
use super::{PipelineInput, PowerShellSession};
use crate::text_expression::TextExpression;

impl PowerShellSession<'_, '_> {
    /// Simulates the file cmdlet with the full name `name`.
    pub(super) fn simulate_file_cmdlet(
        &mut self,
        name: &str,
        parameters: &BoundParameters,
        input: PipelineInput,
    ) -> Values {
        let get_values = |name| parameters.get_values(name).unwrap_or_default();
        match name {
            "Get-ChildItem" => return self.list_child_items(parameters, input),
            "Get-Item" | "Resolve-Path" | "Convert-Path" => {
                let paths = self.resolve_filtered_paths(parameters, input);
                self.shell.record_operand_accesses(paths.iter().map(String::as_str));
                return self.get_file_items(&paths);
            }
            "Test-Path" => {
                let paths = self.resolve_path_parameters(parameters, input);
                let exists = parameters.entries.len() == 1 && paths.iter().all(|path| self.is_existing_path(path));
                return vec![Value::from_bool(exists.then_some(true))];
            }
            "Get-Content" => {
                let paths = self.resolve_filtered_paths(parameters, input);
                let text = self.run_posix_command("cat", &[], paths);
                if parameters.has_parameter("TotalCount") || parameters.has_parameter("Tail") {
                    return create_unknown_values();
                }
                return vec![if parameters.has_parameter("Raw") { Value::Text(text) } else { Value::Lines(text) }];
            }
            "Select-String" => {
                let items = input.map(|values| values.into_iter().filter(|value| matches!(value, Value::FileItem(_))));
                let paths = self.resolve_filtered_paths(parameters, items.map(Iterator::collect));
                if !paths.is_empty() {
                    let pattern = self.evaluate_strings(get_values("Pattern")).join("|");
                    self.run_posix_command("grep", &["-e", &pattern], paths);
                }
                return create_unknown_values();
            }
            "Remove-Item" => self.simulate_remove_item(parameters, input),
            "Copy-Item" | "Move-Item" | "Rename-Item" => self.simulate_copy_or_move(name, parameters, input),
            "New-Item" | "mkdir" => return self.simulate_new_item(name == "mkdir", parameters, input),
            "Clear-Content" => {
                let paths = self.resolve_filtered_paths(parameters, input);
                self.write_files(&paths, &"".into(), false);
            }
            "Set-Content" | "Add-Content" | "Out-File" | "Tee-Object" | "Export-Csv" => {
                return self.simulate_content_write(name, parameters, input);
            }
            "Expand-Archive" => {
                let directory = self.evaluate_paths(get_values("DestinationPath")).pop();
                self.shell.record_directory_write(directory.as_deref().unwrap_or("."));
            }
            "Compress-Archive" | "Invoke-WebRequest" | "Invoke-RestMethod" => {
                let paths = self.evaluate_paths(&[get_values("DestinationPath"), get_values("OutFile")].concat());
                self.write_files(&paths, &TextExpression::create_unknown(), false);
                return create_unknown_values();
            }
            _ => return self.record_unknown_writes(),
        }
        Vec::new()
    }

    fn resolve_filtered_paths(&mut self, parameters: &BoundParameters, input: PipelineInput) -> Vec<String> {
        let mut paths = self.resolve_path_parameters(parameters, input);
        self.apply_name_filters(&mut paths, parameters);
        paths
    }

    fn simulate_remove_item(&mut self, parameters: &BoundParameters, input: PipelineInput) {
        let mut paths = self.resolve_path_parameters(parameters, input);
        let is_recursive = parameters.has_parameter("Recurse");
        if is_recursive && (parameters.has_parameter("Include") || parameters.has_parameter("Filter")) {
            paths = self.find_entries(paths, (0, usize::MAX), Vec::new());
        }
        self.apply_name_filters(&mut paths, parameters);
        let options = [is_recursive.then_some("-r"), parameters.has_parameter("Force").then_some("-f")];
        if !paths.is_empty() {
            self.run_posix_command("rm", &options.into_iter().flatten().collect::<Vec<_>>(), paths);
        }
    }

    fn simulate_copy_or_move(&mut self, name: &str, parameters: &BoundParameters, input: PipelineInput) {
        let sources = self.resolve_filtered_paths(parameters, input);
        let current_directory = [Value::String(".".into())];
        let target = parameters.get_values("Destination").or(parameters.get_values("NewName"));
        let target = target.unwrap_or(&current_directory);
        for source in sources {
            if !self.shell.check_budget() {
                return;
            }
            // A script block computes the target from each source.
            let target = match target {
                [Value::ScriptBlock(block)] => {
                    let item = self.get_file_items(std::slice::from_ref(&source));
                    self.invoke_script_block(block, Vec::new(), Some(item))
                }
                target => target.to_vec(),
            };
            let Some(mut target) = self.evaluate_paths(&target).pop() else { continue };
            if name == "Rename-Item" {
                let directory = source.trim_end_matches('/').rsplit_once('/').map_or(".", |(directory, _)| directory);
                target = format!("{directory}/{}", target.rsplit('/').next().unwrap_or(&target));
            }
            self.run_posix_command(if name == "Copy-Item" { "cp" } else { "mv" }, &[], vec![source, target]);
        }
    }

    fn simulate_new_item(&mut self, is_mkdir: bool, parameters: &BoundParameters, input: PipelineInput) -> Values {
        let mut paths = self.evaluate_paths(parameters.get_values("Path").unwrap_or(&[Value::String(".".into())]));
        if let Some(name) = parameters.get_values("Name").and_then(|name| self.evaluate_paths(name).pop()) {
            paths = paths.iter().map(|directory| format!("{directory}/{name}")).collect();
        }
        let items = self.get_file_items(&paths);
        let item_type = self.evaluate_string(parameters.get_values("ItemType").unwrap_or_default()).to_lowercase();
        if is_mkdir || item_type.starts_with('d') {
            self.run_posix_command("mkdir", &["-p"], paths);
            return items;
        }
        // Without `-Force`, the cmdlet fails for a file that exists.
        if !parameters.has_parameter("Force") && self.shell.effects.operations.is_empty() {
            paths.retain(|path| !self.is_existing_path(path));
        }
        let text = if "file".starts_with(&item_type) {
            join_values(parameters.get_values("Value").or(input.as_deref()).unwrap_or_default(), " ").to_text()
        } else {
            TextExpression::create_unknown()
        };
        self.write_files(&paths, &text, false);
        items
    }

    fn simulate_content_write(&mut self, name: &str, parameters: &BoundParameters, input: PipelineInput) -> Values {
        // With `-Value`, the pipeline supplies the paths.
        let (content, path_input) = match parameters.get_values("Value") {
            Some(values) => (values.to_vec(), input),
            None => (input.unwrap_or_default(), None),
        };
        let mut paths = self.resolve_filtered_paths(parameters, path_input);
        if parameters.has_parameter("NoClobber") && !parameters.has_parameter("Append") {
            paths.retain(|path| !self.is_existing_path(path));
        }
        let text = match name {
            "Export-Csv" => TextExpression::create_unknown(),
            _ if parameters.has_parameter("NoNewline") => join_values(&content, "").to_text(),
            _ => format_lines(&content),
        };
        self.write_files(&paths, &text, name == "Add-Content" || parameters.has_parameter("Append"));
        if let Some(variable) = parameters.get_values("Variable") {
            let variable = self.evaluate_string(variable).to_lowercase();
            self.set_variable(&variable, content.clone());
        }
        if name == "Tee-Object" || parameters.has_parameter("PassThru") { content } else { Vec::new() }
    }
}
