//! Simulates the cmdlets that transform objects, change the session's state or run other code.

use super::operators::compare_values;
use super::signatures::{ArgumentValue, BoundParameters};
use super::value::{Value, Values, create_unknown_values, format_lines, join_values, to_bool};
use super::{PipelineInput, PowerShellSession};
use crate::escapes::split_windows_arguments;
use crate::text_expression::TextExpression;

/// The number of objects for which one filter is evaluated. For the rest, its result is unknown.
const MAX_FILTERED_OBJECTS: usize = 2000;

/// The operator and the right operand of `Where-Object Name -like a*`.
type Comparison<'v> = (String, &'v [Value]);

impl PowerShellSession<'_, '_> {
    /// Simulates the cmdlet with the full name `name`.
    pub(super) fn simulate_cmdlet(&mut self, name: &str, parameters: &BoundParameters, input: PipelineInput) -> Values {
        let input = parameters.get_values("InputObject").map(<[_]>::to_vec).or(input);
        let get_values = |name| parameters.get_values(name).unwrap_or_default();
        match name {
            "Write-Output" | "Sort-Object" => input.unwrap_or_default(),
            "Out-String" => vec![Value::Text(format_lines(&input.unwrap_or_default()))],
            "ForEach-Object" => {
                let mut output = self.invoke_blocks(get_values("Begin"), &[]);
                output.extend(self.simulate_foreach_object(input.unwrap_or_default(), get_values("Process")));
                output.extend(self.invoke_blocks(get_values("End"), &[]));
                output
            }
            "Where-Object" => {
                let operator = parameters.entries.iter().find(|(_, values)| values.is_none());
                let comparison = operator.map(|(name, _)| (format!("-{}", name.to_lowercase()), get_values("Value")));
                self.filter_objects(input.unwrap_or_default(), get_values("Property"), comparison)
            }
            "Select-Object" => {
                let mut objects = input.unwrap_or_default();
                if ["First", "Last", "Skip", "SkipLast", "Index"].iter().any(|name| parameters.has_parameter(name)) {
                    objects = self.approximate_subset(&objects);
                }
                match parameters.get_values("ExpandProperty") {
                    Some(property) => self.simulate_foreach_object(objects, property),
                    None => objects,
                }
            }
            "Set-Variable" => {
                let name = self.evaluate_string(get_values("Name")).to_lowercase();
                self.set_variable(&name, input.unwrap_or_else(|| get_values("Value").to_vec()));
                Vec::new()
            }
            "Set-Alias" => {
                let (alias, target) =
                    (self.evaluate_string(get_values("Name")), self.evaluate_string(get_values("Value")));
                self.aliases.insert(alias.to_lowercase(), target);
                Vec::new()
            }
            "New-Object" => {
                let type_name = self.evaluate_string(get_values("TypeName")).to_lowercase();
                let arguments: Vec<_> = get_values("ArgumentList").chunks(1).map(<[_]>::to_vec).collect();
                self.simulate_static_method(type_name.trim_start_matches("system."), "new", &arguments)
            }
            "Invoke-Expression" => {
                let code = self.evaluate_strings(input.as_deref().unwrap_or(get_values("Command"))).join("\n");
                self.interpret_source(&code, Vec::new(), None)
            }
            "Invoke-Command" | "Measure-Command" => {
                self.invoke_blocks(get_values("ScriptBlock"), get_values("ArgumentList"))
            }
            "Start-Job" => self.run_in_child_process(|session| {
                session.invoke_blocks(get_values("ScriptBlock"), get_values("ArgumentList"))
            }),
            "Start-Process" => self.simulate_start_process(parameters),
            "Get-Location" => self.get_variable("pwd"),
            "Set-Location" | "Push-Location" | "Pop-Location" => self.simulate_location_cmdlet(name, parameters, input),
            "Join-Path" => {
                let child_path = join_values(get_values("ChildPath"), "/");
                let parents = input.as_deref().unwrap_or(get_values("Path"));
                parents.iter().map(|parent| join_values(&[parent.clone(), child_path.clone()], "/")).collect()
            }
            "Split-Path" => {
                let switches = [("Leaf", "name"), ("LeafBase", "basename"), ("Extension", "extension")];
                let property = switches.iter().find(|(switch, _)| parameters.has_parameter(switch));
                let paths = self.evaluate_paths(input.as_deref().unwrap_or(get_values("Path")));
                let items = self.get_file_items(&paths);
                self.get_property(&items, property.map_or("directory", |entry| entry.1))
            }
            _ => self.simulate_file_cmdlet(name, parameters, input),
        }
    }

    /// Invokes each of `blocks` with `arguments`. A value that is not a known script block may write any file.
    fn invoke_blocks(&mut self, blocks: &[Value], arguments: &[Value]) -> Values {
        let arguments: Vec<_> = arguments.iter().map(|value| ArgumentValue::Value(vec![value.clone()])).collect();
        let outputs = blocks.iter().flat_map(|block| match block {
            Value::ScriptBlock(block) => self.invoke_script_block(block, arguments.clone(), None),
            _ => self.record_unknown_writes(),
        });
        outputs.collect()
    }

    /// Applies `actions`, which are script blocks or a member name, to each of `objects`.
    pub(super) fn simulate_foreach_object(&mut self, objects: Values, actions: &[Value]) -> Values {
        let mut output = Vec::new();
        for action in actions {
            output.extend(match action {
                Value::ScriptBlock(block) => self.run_loop("_", objects.clone(), &block.body),
                Value::String(name) if name.eq_ignore_ascii_case("delete") => {
                    self.simulate_static_method("io.file", "delete", std::slice::from_ref(&objects))
                }
                action => self.get_property(&objects, &action.as_str().unwrap_or_default().to_lowercase()),
            });
        }
        output
    }

    /// Returns the `objects` that satisfy `condition`, which is a script block or the name of a property.
    ///
    /// The objects for which the condition is unknown are replaced by an unknown subset of them.
    pub(super) fn filter_objects(
        &mut self,
        objects: Values,
        condition: &[Value],
        comparison: Option<Comparison>,
    ) -> Values {
        let mut objects = self.split_known_lines(objects);
        let (mut selected, mut undecided) = (Vec::new(), Vec::new());
        if objects.len() > MAX_FILTERED_OBJECTS {
            undecided = objects.split_off(MAX_FILTERED_OBJECTS);
        }
        for object in objects {
            let result = match condition {
                [Value::ScriptBlock(block)] => self
                    .run_with_variable("_", vec![object.clone()], |session| session.evaluate_expression(&block.body)),
                name => self.simulate_foreach_object(vec![object.clone()], name),
            };
            let is_selected = match &comparison {
                Some((operator, operand)) => compare_values(&result, operator, operand),
                None => to_bool(&result),
            };
            match is_selected {
                Some(true) => selected.push(object),
                Some(false) => {}
                None => undecided.push(object),
            }
        }
        selected.extend(self.approximate_subset(&undecided));
        selected
    }

    /// Returns the values that represent an unknown subset of `objects`.
    pub(super) fn approximate_subset(&self, objects: &[Value]) -> Values {
        let Some(strings) = objects.iter().map(|object| object.as_str().map(String::from)).collect() else {
            return create_unknown_values();
        };
        let create_value = if matches!(objects, [Value::FileItem(_), ..]) { Value::FileItem } else { Value::String };
        self.shell.approximate_filtered_values(strings).into_iter().map(create_value).collect()
    }

    fn simulate_location_cmdlet(&mut self, name: &str, parameters: &BoundParameters, input: PipelineInput) -> Values {
        let mut words = self.resolve_path_parameters(parameters, input);
        if words.is_empty() && name == "Push-Location" {
            words.push(".".into());
        }
        let builtin = match name {
            "Set-Location" => "cd",
            "Push-Location" => "pushd",
            _ => "popd",
        };
        words.insert(0, builtin.into());
        self.shell.interpret_command(&words, &mut None);
        Vec::new()
    }

    fn simulate_start_process(&mut self, parameters: &BoundParameters) -> Values {
        let get_values = |name| parameters.get_values(name).unwrap_or_default();
        let program = self.evaluate_string(get_values("FilePath"));
        // The elements of `-ArgumentList` are joined without quoting, and the program splits the result.
        let words = split_windows_arguments(&self.evaluate_string(get_values("ArgumentList")));
        let arguments = words.into_iter().map(|word| ArgumentValue::Value(vec![Value::String(word)])).collect();
        for name in ["RedirectStandardOutput", "RedirectStandardError"] {
            let paths = self.evaluate_paths(get_values(name));
            self.write_files(&paths, &TextExpression::create_unknown(), false);
        }
        self.run_in_child_process(|session| {
            for directory in session.evaluate_paths(get_values("WorkingDirectory")) {
                session.shell.change_directory(&directory);
            }
            session.invoke_native_program(&program, arguments, None)
        });
        create_unknown_values()
    }
}
