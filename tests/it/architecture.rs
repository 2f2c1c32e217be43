//! Checks the crates' dependencies and the modules' imports against the two tables in `docs/architecture.md`.
//!
//! Imports are read from tokens, so paths in macro arguments count, and those in comments and strings do not.
//! Items with `#[cfg(test)]` are skipped.

// The result is the same on every platform, and a Windows build that runs under Wine cannot start Cargo.
#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use serde_json::Value;

const PROJECT_ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Maps the first cell of each table row to its last cell.
type Table = BTreeMap<String, String>;

/// The segments of a Rust path. The path of the crate root is empty.
type RustPath = Vec<String>;

/// Maps a module's path, as in `a::b`, to the paths of the modules with the same parent that it imports.
type ImportGraph = BTreeMap<String, BTreeSet<String>>;

/// A workspace member.
struct Member {
    /// The package name without `pathrule-`.
    name: String,
    /// The names of the `pathrule-*` dependencies of every kind, without that prefix.
    dependencies: Vec<String>,
    /// The root files of the library and the executables.
    root_files: Vec<PathBuf>,
}

impl Member {
    fn load_module_trees(&self) -> impl Iterator<Item = ModuleTree> {
        self.root_files.iter().map(|file| {
            let source = fs::read_to_string(file).unwrap();
            ModuleTree::parse_crate(&source, file.parent().unwrap())
        })
    }
}

fn list_members() -> Vec<Member> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(PROJECT_ROOT)
        .output()
        .unwrap();
    assert!(output.status.success(), "`cargo metadata` failed: {}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let get_short_name = |value: &Value| value["name"].as_str()?.strip_prefix("pathrule-").map(String::from);
    let mut members = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let targets = package["targets"].as_array().unwrap().iter();
        members.push(Member {
            name: get_short_name(package).unwrap_or_else(|| package["name"].as_str().unwrap().into()),
            dependencies: package["dependencies"].as_array().unwrap().iter().filter_map(get_short_name).collect(),
            root_files: targets
                .filter(|target| target["kind"][0] == "lib" || target["kind"][0] == "bin")
                .map(|target| target["src_path"].as_str().unwrap().into())
                .collect(),
        });
    }
    members
}

/// Reads the first table after `## {heading}` in `docs/architecture.md`, without its backticks.
fn read_table(heading: &str) -> Table {
    let page = fs::read_to_string(Path::new(PROJECT_ROOT).join("docs/architecture.md")).unwrap().replace('`', "");
    let section = page.lines().skip_while(|line| line.strip_prefix("## ") != Some(heading));
    let rows = section.skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let mut table = Table::new();
    for row in rows.skip(2) {
        let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
        let previous = table.insert(cells[0].into(), cells[cells.len() - 1].into());
        assert!(previous.is_none(), "the table under `{heading}` has two rows for `{}`", cells[0]);
    }
    assert!(!table.is_empty(), "docs/architecture.md has no table under `{heading}`");
    table
}

fn split_names(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(',').map(str::trim)
}

/// The paths that one module refers to, as written in its source.
#[derive(Default)]
struct Module {
    /// The paths in `use` declarations and in code.
    references: Vec<RustPath>,
    /// Maps each name that a `use` declaration binds to its path.
    bindings: BTreeMap<String, RustPath>,
}

/// The modules of one crate.
#[derive(Default)]
struct ModuleTree {
    modules: BTreeMap<RustPath, Module>,
}

impl ModuleTree {
    /// Parses the crate root `source`, and the module files that it declares in `directory`.
    fn parse_crate(source: &str, directory: &Path) -> Self {
        let mut tree = Self::default();
        tree.scan_tokens(source.parse().unwrap(), &[], directory);
        tree
    }

    /// Records the references and submodules in `stream`, which belongs to `module_path`.
    /// The files of its submodules are in `directory`.
    fn scan_tokens(&mut self, stream: TokenStream, module_path: &[String], directory: &Path) {
        self.modules.entry(module_path.to_vec()).or_default();
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut remaining = &tokens[..];
        let mut path_attributes = Vec::new();
        loop {
            remaining = match remaining {
                [] => return,
                [TokenTree::Group(attribute), rest @ ..] if is_test_attribute(attribute) => {
                    let item_end = rest.iter().position(|token| is_punctuation(token, ';') || is_block(token));
                    &rest[item_end.map_or(rest.len(), |index| index + 1)..]
                }
                [TokenTree::Group(attribute), rest @ ..] if let Some(file) = parse_path_attribute(attribute) => {
                    path_attributes.push(file);
                    rest
                }
                [TokenTree::Ident(keyword), TokenTree::Ident(name), body, rest @ ..] if keyword == "mod" => {
                    let name = name.to_string();
                    let stream = match body {
                        TokenTree::Group(block) => block.stream(),
                        _ => read_module_files(directory, &name, std::mem::take(&mut path_attributes)),
                    };
                    let subdirectory = directory.join(&name);
                    self.scan_tokens(stream, &[module_path, &[name]].concat(), &subdirectory);
                    rest
                }
                [TokenTree::Ident(visibility), TokenTree::Ident(keyword), rest @ ..]
                | [TokenTree::Ident(visibility), TokenTree::Group(_), TokenTree::Ident(keyword), rest @ ..]
                    if module_path.is_empty() && visibility == "pub" && keyword == "use" =>
                {
                    // A re-export binds a name, but does not make the crate root's own code depend on a module.
                    let module = self.modules.get_mut(module_path).unwrap();
                    scan_path(rest, Vec::new(), Some(&mut module.bindings), &mut Vec::new())
                }
                [TokenTree::Ident(keyword), rest @ ..] if keyword == "use" => {
                    let module = self.modules.get_mut(module_path).unwrap();
                    scan_path(rest, Vec::new(), Some(&mut module.bindings), &mut module.references)
                }
                [TokenTree::Ident(_), rest @ ..] if strip_path_separator(rest).is_some() => {
                    scan_path(remaining, Vec::new(), None, &mut self.modules.get_mut(module_path).unwrap().references)
                }
                [TokenTree::Group(group), rest @ ..] => {
                    self.scan_tokens(group.stream(), module_path, directory);
                    rest
                }
                [_, rest @ ..] => rest,
            };
        }
    }

    /// Returns the module that `path`, written in `scope`, refers to, or `None` if it starts with no module name.
    ///
    /// A name that an ancestor of `importer` imports is followed to its origin, so that a re-export hides no import.
    fn resolve_path(&self, path: &[String], scope: &[String], importer: &[String]) -> Option<RustPath> {
        let mut current = scope.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&current[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => current.clear(),
                "super" => _ = current.pop(),
                "self" => {}
                _ if self.modules.contains_key(&child) => current = child,
                // An external crate, a local item, or a name whose `use` declaration is already recorded.
                _ if index == 0 => return None,
                _ => {
                    if importer.starts_with(&current)
                        && let Some(origin) = self.modules[&current].bindings.get(segment)
                    {
                        return self.resolve_path(&[origin, &path[index + 1..]].concat(), &current, importer);
                    }
                    break;
                }
            }
        }
        Some(current)
    }

    /// Returns the imports between siblings at every depth. A submodule's imports also count for its ancestors.
    ///
    /// A module and its own submodules may refer to each other. The crate root is the exception: its items count as a
    /// top-level module named `crate`.
    fn build_import_graph(&self) -> ImportGraph {
        let mut graph = ImportGraph::new();
        for (importer, module) in &self.modules {
            for reference in &module.references {
                let Some(imported) = self.resolve_path(reference, importer, importer) else { continue };
                let depth = importer.iter().zip(&imported).take_while(|(left, right)| left == right).count();
                let get_node = |path: &[String]| match path {
                    [] => Some("crate".to_owned()),
                    _ => path.get(..=depth).map(|prefix| prefix.join("::")),
                };
                if let (Some(from), Some(to)) = (get_node(importer), get_node(&imported))
                    && from != to
                {
                    graph.entry(from).or_default().insert(to);
                }
            }
        }
        graph
    }
}

/// Reads the module `name` from `directory`. If it has `path_attributes`, one for each platform, concatenates their
/// files; these must be declared in a `mod.rs` or in the crate root.
fn read_module_files(directory: &Path, name: &str, path_attributes: Vec<String>) -> TokenStream {
    let mut files = path_attributes;
    if files.is_empty() {
        let file = format!("{name}.rs");
        files.push(if directory.join(&file).exists() { file } else { format!("{name}/mod.rs") });
    }
    let mut source = String::new();
    for file in files {
        let path = directory.join(file);
        source += &fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    }
    source.parse().unwrap()
}

/// Appends the path at the start of `tokens` to `path`, adds it to `references`, and returns the tokens after it.
/// `bindings` is `Some` in a `use` declaration, where braces contain several paths.
fn scan_path<'a>(
    mut tokens: &'a [TokenTree],
    mut path: RustPath,
    bindings: Option<&mut BTreeMap<String, RustPath>>,
    references: &mut Vec<RustPath>,
) -> &'a [TokenTree] {
    while let [TokenTree::Ident(segment), rest @ ..] = tokens {
        if segment != "self" || path.is_empty() {
            path.push(segment.to_string());
        }
        tokens = rest;
        let Some(rest) = strip_path_separator(tokens) else { break };
        tokens = rest;
    }
    match (tokens, bindings) {
        ([TokenTree::Group(group), rest @ ..], Some(bindings)) => {
            let entries: Vec<_> = group.stream().into_iter().collect();
            for entry in entries.split(|token| is_punctuation(token, ',')).filter(|entry| !entry.is_empty()) {
                scan_path(entry, path.clone(), Some(bindings), references);
            }
            return rest;
        }
        ([TokenTree::Ident(keyword), TokenTree::Ident(alias), ..], Some(bindings)) if keyword == "as" => {
            bindings.insert(alias.to_string(), path.clone());
        }
        (_, Some(bindings)) => bindings.extend(path.last().map(|name| (name.clone(), path.clone()))),
        (_, None) => {}
    }
    references.push(path);
    tokens
}

fn strip_path_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(first), second, rest @ ..]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punctuation(second, ':') =>
        {
            Some(rest)
        }
        _ => None,
    }
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Returns the text of `group` without spaces, if it is in square brackets as an attribute is.
fn get_attribute_text(group: &Group) -> Option<String> {
    (group.delimiter() == Delimiter::Bracket).then(|| group.stream().to_string().replace(' ', ""))
}

/// Returns whether `group` is `[cfg(test)]` or `[cfg(all(test, ...))]`.
fn is_test_attribute(group: &Group) -> bool {
    get_attribute_text(group).is_some_and(|text| text == "cfg(test)" || text.starts_with("cfg(all(test,"))
}

/// Returns the file name in `[path = "..."]` or `[cfg_attr(..., path = "...")]`.
fn parse_path_attribute(group: &Group) -> Option<String> {
    let text = get_attribute_text(group)?;
    let (prefix, value) = text.split_once("path=\"")?;
    let (file, _) = value.split_once('"')?;
    (prefix.is_empty() || prefix.starts_with("cfg_attr(")).then(|| file.into())
}

/// Reports each member that has no row in `table`, and each row that names no member.
fn check_crate_rows(table: &Table, members: &[Member]) -> Vec<String> {
    let mut violations = Vec::new();
    for member in members.iter().filter(|member| !table.contains_key(&member.name)) {
        violations.push(format!("crate `{}` has no row", member.name));
    }
    for name in table.keys().filter(|name| members.iter().all(|member| member.name != **name)) {
        violations.push(format!("row `{name}` names no workspace member"));
    }
    violations
}

/// Reports each dependency that the member's row in `table` does not allow. `shared` is always allowed.
fn check_dependencies(table: &Table, members: &[Member]) -> Vec<String> {
    let mut violations = Vec::new();
    for Member { name, dependencies, .. } in members {
        let allowed: Vec<_> = split_names(table.get(name).map_or("", String::as_str)).collect();
        for dependency in dependencies {
            if dependency != "shared" && allowed != ["any"] && !allowed.contains(&dependency.as_str()) {
                violations.push(format!("crate `{name}` may not depend on `{dependency}`"));
            }
        }
    }
    violations
}

/// Reports each import of a top-level module that is not to the importer's left in `order`, and each difference
/// between the modules in `order` and those in `tree`.
fn check_import_order(order: &str, tree: &ModuleTree) -> Vec<String> {
    let mut group_indexes = BTreeMap::new();
    for (index, group) in order.split('<').enumerate() {
        group_indexes.extend(split_names(group).map(|name| (name, index)));
    }
    let module_names: BTreeSet<_> = tree.modules.keys().filter_map(|path| path.first()).map(String::as_str).collect();
    let mut violations = Vec::new();
    for name in module_names.iter().filter(|name| !group_indexes.contains_key(*name)) {
        violations.push(format!("module `{name}` is not in the import order"));
    }
    for name in group_indexes.keys().filter(|name| !module_names.contains(*name)) {
        violations.push(format!("module `{name}` does not exist"));
    }
    for (importer, imports) in tree.build_import_graph() {
        let Some(importer_index) = group_indexes.get(importer.as_str()) else { continue };
        for imported in imports {
            if group_indexes.get(imported.as_str()).is_some_and(|index| index >= importer_index) {
                violations.push(format!("`{importer}` imports `{imported}`, which is not to its left"));
            }
        }
    }
    violations
}

/// Reports at least one import cycle for each group of modules in `tree` that import each other.
fn check_import_cycles(tree: &ModuleTree) -> Vec<String> {
    let graph = tree.build_import_graph();
    let mut visited = BTreeSet::new();
    let mut cycles = Vec::new();
    for module in graph.keys() {
        collect_cycles(&graph, module, &mut Vec::new(), &mut visited, &mut cycles);
    }
    cycles
}

/// Searches `graph` depth-first from `module`, and adds a cycle to `cycles` for each import of a module on `stack`.
fn collect_cycles<'a>(
    graph: &'a ImportGraph,
    module: &'a str,
    stack: &mut Vec<&'a str>,
    visited: &mut BTreeSet<&'a str>,
    cycles: &mut Vec<String>,
) {
    if let Some(start) = stack.iter().position(|importer| *importer == module) {
        cycles.push(format!("{} -> {module}", stack[start..].join(" -> ")));
    } else if visited.insert(module)
        && let Some(imports) = graph.get(module)
    {
        stack.push(module);
        for imported in imports {
            collect_cycles(graph, imported, stack, visited, cycles);
        }
        stack.pop();
    }
}

#[track_caller]
fn assert_no_violations(violations: &[String]) {
    assert!(violations.is_empty(), "the code does not match docs/architecture.md:\n{}", violations.join("\n"));
}

#[test]
fn every_workspace_member_has_a_row() {
    assert_no_violations(&check_crate_rows(&read_table("Crates"), &list_members()));
}

#[test]
fn crates_have_only_allowed_dependencies() {
    assert_no_violations(&check_dependencies(&read_table("Crates"), &list_members()));
}

#[test]
fn modules_import_only_modules_to_their_left() {
    let members = list_members();
    let mut violations = Vec::new();
    for (name, order) in read_table("Modules") {
        let member = members.iter().find(|member| member.name == name);
        for tree in member.unwrap_or_else(|| panic!("row `{name}` names no workspace member")).load_module_trees() {
            violations.extend(check_import_order(&order, &tree).iter().map(|message| format!("{name}: {message}")));
        }
    }
    assert_no_violations(&violations);
}

#[test]
fn modules_form_no_import_cycle() {
    let mut violations = Vec::new();
    for member in list_members() {
        for tree in member.load_module_trees() {
            violations.extend(check_import_cycles(&tree).iter().map(|cycle| format!("{}: {cycle}", member.name)));
        }
    }
    assert_no_violations(&violations);
}

fn create_member(name: &str, dependencies: &[&str]) -> Member {
    let dependencies = dependencies.iter().map(ToString::to_string).collect();
    Member { name: name.into(), dependencies, root_files: Vec::new() }
}

fn create_table(rows: &[(&str, &str)]) -> Table {
    rows.iter().map(|&(name, cell)| (name.into(), cell.into())).collect()
}

fn parse_inline_crate(source: &str) -> ModuleTree {
    ModuleTree::parse_crate(source, Path::new(""))
}

#[test]
fn row_check_reports_missing_and_obsolete_rows() {
    let table = create_table(&[("a", ""), ("b", "")]);
    let violations = check_crate_rows(&table, &[create_member("a", &[]), create_member("c", &[])]);
    assert_eq!(violations, ["crate `c` has no row", "row `b` names no workspace member"]);
}

#[test]
fn dependency_check_reports_dependency_outside_row() {
    let table = create_table(&[("a", "b, c"), ("d", "any")]);
    let members = [create_member("a", &["shared", "c", "d"]), create_member("d", &["a"])];
    assert_eq!(check_dependencies(&table, &members), ["crate `a` may not depend on `d`"]);
}

#[test]
fn order_check_reports_import_from_same_or_later_group() {
    let tree =
        parse_inline_crate("mod a { use crate::b; } mod b { use crate::c::C; } mod c {} mod d { use crate::a; }");
    assert_eq!(
        check_import_order("a, b < c < d", &tree),
        ["`a` imports `b`, which is not to its left", "`b` imports `c`, which is not to its left"]
    );
}

#[test]
fn order_check_reports_unlisted_and_nonexistent_modules() {
    assert_eq!(
        check_import_order("a < b", &parse_inline_crate("mod a {} mod c {}")),
        ["module `c` is not in the import order", "module `b` does not exist"]
    );
}

#[test]
fn cycle_check_detects_each_form_of_import() {
    for import in [
        "use crate::b::B;",
        "use super::b::*;",
        "use crate::{b::{self, B}};",
        "pub use crate::b::B as Alias;",
        "use crate::Reexported;",
        "fn run() { assert!(crate::b::is_valid()); }",
        "struct A { field: super::b::B }",
        "mod nested { use super::super::b::B; }",
        "#[cfg(test)] mod tests {} use crate::b::B;",
    ] {
        let source = format!("pub use b::B as Reexported; mod a {{ {import} }} mod b {{ use crate::a::A; }}");
        assert_eq!(check_import_cycles(&parse_inline_crate(&source)), ["a -> b -> a"], "{import}");
    }
}

#[test]
fn cycle_check_reports_indirect_nested_and_root_cycles() {
    for (source, expected) in [
        ("mod a { use crate::b; } mod b { use crate::c; } mod c { use crate::a; }", "a -> b -> c -> a"),
        ("mod a { use b::B; mod b { use super::c::C; } mod c { use super::B; } }", "a::b -> a::c -> a::b"),
        ("fn run() { a::run() } mod a { use crate::run; }", "a -> crate -> a"),
    ] {
        assert_eq!(check_import_cycles(&parse_inline_crate(source)), [expected]);
    }
}

#[test]
fn cycle_check_ignores_comments_strings_tests_and_own_submodules() {
    for body in [
        "/// See [`crate::b::B`].\nstruct A;",
        "const TEXT: &str = \"use crate::b::B;\";",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "use std::b::B;",
        "use nested::run; struct A; mod nested { use super::A; }",
    ] {
        let source = format!("mod a {{ {body} }} mod b {{ use crate::a::A; }}");
        assert_no_violations(&check_import_cycles(&parse_inline_crate(&source)));
    }
}
