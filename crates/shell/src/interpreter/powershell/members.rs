//! Evaluates properties and the methods of .NET objects and types, such as `[IO.File]::WriteAllText`.

use std::path::Path;
use std::rc::Rc;

use super::PowerShellSession;
use super::signatures::ArgumentValue;
use super::value::{Value, Values, create_unknown_values, format_lines, get_known_string, join_values};
use crate::command::contains_word;
use crate::parser::powershell::ast::Expression;
use crate::text_expression::TextExpression;

/// Types whose static methods change no file.
const NON_WRITING_TYPES: &str = "math string regex text.regularexpressions.regex io.path datetime timespan convert guid \
                                 int char array console environment text.encoding text.utf8encoding version uri";
/// Methods that change no file, on any object.
const NON_WRITING_METHODS: &str = "split substring tolower toupper contains containskey startswith endswith indexof \
                                   lastindexof padleft padright trimstart trimend gettype getbytes getstring equals \
                                   getenumerator adddays addhours addminutes exists getfiles getdirectories";

impl PowerShellSession<'_, '_> {
    /// Evaluates the property `name` of `object`.
    pub(super) fn evaluate_property(&mut self, object: &Expression, name: &str) -> Values {
        if matches!(object, Expression::Type(type_name) if type_name == "environment") && name == "newline" {
            return vec![Value::String("\n".into())];
        }
        let objects = self.evaluate_expression(object);
        self.get_property(&objects, name)
    }

    /// Returns the lowercase property `name` of each of `objects`.
    pub(super) fn get_property(&mut self, objects: &[Value], name: &str) -> Values {
        if objects.is_empty() {
            return create_unknown_values();
        }
        let properties = objects.iter().flat_map(|object| {
            let values = match object {
                Value::HashTable(entries) => entries.iter().find(|(key, _)| key == name).map(|entry| entry.1.clone()),
                Value::FileItem(path) => self.get_file_property(path, name).map(|value| vec![value]),
                _ => None,
            };
            values.unwrap_or_else(create_unknown_values)
        });
        self.charge_values(properties.collect())
    }

    fn get_file_property(&self, path: &str, name: &str) -> Option<Value> {
        let (directory, file_name) = path.rsplit_once('/')?;
        let (base_name, extension) = file_name.split_at(file_name.rfind('.').unwrap_or(file_name.len()));
        Some(match name {
            "fullname" | "path" | "pspath" | "providerpath" => Value::FileItem(path.into()),
            "directoryname" | "directory" | "parent" => Value::FileItem(directory.into()),
            "name" => Value::String(file_name.into()),
            _ if get_known_string(&[Value::String(file_name.into())]).is_none() => return None,
            "basename" => Value::String(base_name.into()),
            "extension" => Value::String(extension.into()),
            "psiscontainer" => Value::from_bool(Some(self.shell.is_directory(Path::new(path)))),
            _ => return None,
        })
    }

    /// Simulates a call of the method `name` of `object`.
    pub(super) fn evaluate_method_call(&mut self, object: &Expression, name: &str, arguments: &[Expression]) -> Values {
        let objects = self.evaluate_expression(object);
        let arguments: Vec<Values> = arguments.iter().map(|argument| self.evaluate_expression(argument)).collect();
        if let Expression::Type(type_name) = object {
            return self.simulate_static_method(type_name, name, &arguments);
        }
        match (name, &objects[..], &arguments[..]) {
            ("replace", _, [old, new]) => {
                let pattern = regex::escape(&self.evaluate_string(old));
                let replacement = self.evaluate_string(new).replace('$', "$$");
                self.replace_matches(objects, &pattern, &replacement, false)
            }
            ("trim", _, []) => {
                let trim_value = |value| match value {
                    Value::String(text) => Value::String(text.trim().into()),
                    value => value,
                };
                objects.into_iter().map(trim_value).collect()
            }
            ("tostring", [Value::String(_) | Value::FileItem(_) | Value::Text(_)], []) => objects,
            ("trimend", [Value::Text(_)], []) => objects,
            ("foreach", _, [blocks]) => self.simulate_foreach_object(objects, blocks),
            ("where", _, [condition]) => self.filter_objects(objects, condition, None),
            ("invoke" | "invokereturnasis", [Value::ScriptBlock(block)], _) => {
                self.invoke_script_block(block, arguments.into_iter().map(ArgumentValue::Value).collect(), None)
            }
            ("delete" | "moveto" | "copyto", [Value::FileItem(_), ..], _) => {
                self.simulate_file_method(name.trim_end_matches("to"), &[vec![objects], arguments].concat())
            }
            _ if contains_word(name, NON_WRITING_METHODS) || matches!(name, "tostring" | "trim") => {
                create_unknown_values()
            }
            _ => self.record_unknown_writes(),
        }
    }

    /// Simulates `[type_name]::name(arguments)`. A constructor has the name `new`.
    pub(super) fn simulate_static_method(&mut self, type_name: &str, name: &str, arguments: &[Values]) -> Values {
        match (type_name, name, arguments) {
            ("io.file" | "io.directory", _, _) => self.simulate_file_method(name, arguments),
            ("io.streamwriter", "new", _) => self.simulate_file_method("createtext", arguments),
            ("io.fileinfo" | "io.directoryinfo", "new", [path]) | ("io.path", "getfullpath", [path]) => {
                let paths = self.evaluate_paths(path);
                self.get_file_items(&paths)
            }
            ("io.path", "combine" | "join", _) => vec![join_values(&arguments.concat(), "/")],
            ("io.path", "gettemppath", _) => {
                vec![join_values(&[self.get_variable("env:temp"), vec![Value::String(String::new())]].concat(), "/")]
            }
            ("regex", "escape", [text]) => vec![Value::String(regex::escape(&self.evaluate_string(text)))],
            ("regex", "replace", [text, pattern, replacement]) => {
                let (pattern, replacement) = (self.evaluate_string(pattern), self.evaluate_string(replacement));
                self.replace_matches(text.clone(), &pattern, &replacement, false)
            }
            ("scriptblock", "create", [code]) => {
                let code = self.evaluate_string(code);
                let script = self.parse_source(&code);
                script.map_or_else(create_unknown_values, |script| vec![Value::ScriptBlock(Rc::new(script.root))])
            }
            _ if contains_word(type_name, NON_WRITING_TYPES) => create_unknown_values(),
            _ => self.record_unknown_writes(),
        }
    }

    /// Simulates a static method of `IO.File` or `IO.Directory`, whose first argument is a path.
    fn simulate_file_method(&mut self, name: &str, arguments: &[Values]) -> Values {
        let Some((path, arguments)) = arguments.split_first() else { return self.record_unknown_writes() };
        let paths = self.evaluate_paths(path);
        let second_argument = arguments.first().map_or(&[][..], Vec::as_slice);
        let appends = name.starts_with("append");
        match name {
            "readalltext" => return vec![Value::Text(self.run_posix_command("cat", &[], paths))],
            "readalllines" | "readlines" | "readallbytes" => {
                return vec![Value::Lines(self.run_posix_command("cat", &[], paths))];
            }
            "writealltext" | "appendalltext" => {
                self.write_files(&paths, &join_values(second_argument, " ").to_text(), appends);
            }
            "writealllines" | "appendalllines" | "writeallbytes" => {
                self.write_files(&paths, &format_lines(second_argument), appends);
            }
            "create" | "createtext" | "openwrite" | "appendtext" => {
                self.write_files(&paths, &TextExpression::create_unknown(), appends);
                return create_unknown_values();
            }
            "delete" => _ = self.run_posix_command("rm", if arguments.is_empty() { &[] } else { &["-r"] }, paths),
            "copy" | "move" => {
                let operands = [paths, self.evaluate_paths(second_argument)].concat();
                self.run_posix_command(if name == "copy" { "cp" } else { "mv" }, &["-T"], operands);
            }
            "createdirectory" => _ = self.run_posix_command("mkdir", &["-p"], paths),
            _ if contains_word(name, NON_WRITING_METHODS) => return create_unknown_values(),
            _ => return self.record_unknown_writes(),
        }
        Vec::new()
    }
}
