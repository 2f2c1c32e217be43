//! Compiles a `forbid_code` pattern for one language, and matches it against syntax trees.

use std::ops::Range;

use ast_grep_core::matcher::{MatcherExt, PatternNode};
use ast_grep_core::meta_var::MetaVariable;
use ast_grep_core::{Language, Pattern};
use ast_grep_language::SupportLang::{self, Go, Java, JavaScript, Python, Rust, Tsx, TypeScript};
use pathrule_shared::Deadline;

use crate::content::{self, ParsedCode};

const MAX_MACRO_DEPTH: usize = 4;
/// Limits the variants of one parse, whose number is exponential in the number of its calls.
const MAX_CALL_VARIANTS: usize = 32;
/// Matches one node, named or not, without capturing it.
const ANY_NODE: PatternNode = PatternNode::MetaVar { meta_var: MetaVariable::Dropped(false) };

/// Every valid parse of a pattern as a single syntax node.
pub struct CodePattern(Vec<Pattern>);

impl CodePattern {
    /// Compiles `source` for `language`. Returns `None` if it has no valid parse.
    pub fn new(source: &str, language: SupportLang) -> Option<Self> {
        let mut variants = vec![source.trim().to_owned()];
        // Both quote styles are equivalent in these languages.
        if matches!(language, JavaScript | TypeScript | Tsx | Python) && source.contains('"') != source.contains('\'') {
            let (from, to) = if source.contains('"') { ('"', "'") } else { ('\'', "\"") };
            variants.push(source.trim().replace(from, to));
        }
        // At the top level, Go parses `pkg.Name(x)` as a conversion, Java rejects `System.out`, and TypeScript parses
        // `any` as a variable. The pattern is therefore also parsed in an expression or type position.
        let context = match language {
            Go => Some(("package p\nvar v = ", "\n")),
            Java => Some(("class C { T v = ", "; }")),
            TypeScript | Tsx => Some(("let v: ", ";")),
            _ => None,
        };
        let mut patterns = Vec::new();
        for variant in &variants {
            if let Ok(pattern) = Pattern::try_new(variant, language) {
                patterns.push(pattern);
            }
            if let Some(context) = context
                && let Some(pattern) = parse_pattern_in_context(context, variant, language)
            {
                patterns.push(pattern);
            }
        }
        patterns.retain(|pattern| !pattern.has_error());
        if matches!(language, JavaScript | TypeScript | Tsx | Rust) {
            for pattern in std::mem::take(&mut patterns) {
                for node in list_call_variants(&pattern.node, language) {
                    let mut variant = pattern.clone();
                    variant.node = node;
                    patterns.push(variant);
                }
            }
        }
        (!patterns.is_empty()).then_some(Self(patterns))
    }

    /// Returns the sorted byte ranges of the matches in `code`. `identifier` is a string that every match contains.
    pub fn find_matches(&self, code: &ParsedCode, identifier: &str) -> Vec<Range<usize>> {
        let mut ranges = self.find_matches_recursively(code, identifier, MAX_MACRO_DEPTH);
        ranges.sort_by_key(|range| (range.start, range.end));
        ranges.dedup();
        ranges
    }

    fn find_matches_recursively(
        &self,
        code: &ParsedCode,
        identifier: &str,
        remaining_depth: usize,
    ) -> Vec<Range<usize>> {
        let root = code.root();
        let (offset, text) = (root.range().start, root.text());
        let starts: Vec<_> = text.match_indices(identifier).map(|(position, _)| offset + position).collect();
        // Only nodes that contain `identifier` can match, and they are a small part of the tree.
        let contains_identifier = |range: Range<usize>| {
            starts.get(starts.partition_point(|start| *start < range.start)).is_some_and(|start| *start < range.end)
        };
        let (mut ranges, mut pending_nodes) = (Vec::new(), vec![root.clone()]);
        while let Some(node) = pending_nodes.pop() {
            ranges.extend(
                self.0.iter().filter_map(|pattern| pattern.match_node(node.clone())).map(|matched| matched.range()),
            );
            pending_nodes.extend(node.children().filter(|child| contains_identifier(child.range())));
            // The grammar leaves a macro's arguments as tokens. Most are code, so reparse them as an array or a block.
            if *code.lang() != Rust || remaining_depth == 0 || node.kind() != "macro_invocation" {
                continue;
            }
            let Some(tokens) = node.children().last().filter(|tokens| contains_identifier(tokens.range())) else {
                continue;
            };
            let text = tokens.text();
            let Some(arguments) = text.get(1..text.len().saturating_sub(1)) else { continue };
            let (prefix, suffix) = if text.starts_with('{') { ("fn f(){{", "}}") } else { ("fn f(){[", "]}") };
            let Ok(code) = content::parse_code(&[prefix, arguments, suffix].concat(), Rust, Deadline::NEVER) else {
                continue;
            };
            let nested_ranges = self.find_matches_recursively(&code, identifier, remaining_depth - 1).into_iter();
            let argument_ranges = nested_ranges
                .filter(|range| range.start >= prefix.len() && range.end <= prefix.len() + arguments.len());
            let to_file_offset = |position| position - prefix.len() + tokens.range().start + 1;
            ranges.extend(argument_ranges.map(|range| to_file_offset(range.start)..to_file_offset(range.end)));
        }
        ranges
    }
}

/// Returns variants of `node` that together also match its calls with type arguments and optional chaining. The first
/// matches everything that `node` matches.
fn list_call_variants(node: &PatternNode, language: SupportLang) -> Vec<PatternNode> {
    let PatternNode::Internal { kind_id, children } = node else { return vec![node.clone()] };
    let mut child_lists = vec![Vec::new()];
    for child in children {
        let child_variants = list_call_variants(child, language);
        let combinations = child_variants.iter().flat_map(|variant| {
            child_lists.iter().map(move |list| [list.as_slice(), std::slice::from_ref(variant)].concat())
        });
        child_lists = combinations.take(MAX_CALL_VARIANTS).collect();
    }
    let mut variants = Vec::new();
    for mut children in child_lists {
        if language != Rust {
            allow_optional_syntax(*kind_id, &mut children, language);
        }
        variants.push(PatternNode::Internal { kind_id: *kind_id, children });
    }
    let generic_calls: Vec<_> = variants.iter().flat_map(|variant| list_generic_calls(variant, language)).collect();
    variants.extend(generic_calls);
    variants
}

/// Makes the `children` of a JavaScript or TypeScript node of kind `kind_id` accept `?.` and type arguments.
fn allow_optional_syntax(kind_id: u16, children: &mut Vec<PatternNode>, language: SupportLang) {
    let is_kind = |kind| kind_id == language.kind_to_id(kind);
    if is_kind("member_expression") {
        if let Some(operator) = children.get_mut(1).filter(|operator| operator.fixed_string() == ".") {
            *operator = ANY_NODE;
        }
    } else if is_kind("call_expression") || is_kind("new_expression") {
        let index = if is_kind("new_expression") { 2 } else { 1 };
        if children
            .get(index)
            .is_some_and(|child| has_kind(child, "arguments", language) || has_kind(child, "type_arguments", language))
        {
            children.insert(index, PatternNode::MetaVar { meta_var: MetaVariable::Multiple });
        }
    }
}

/// Returns the other tree shapes that the call `node` has with type arguments. Empty if `node` is not a call.
fn list_generic_calls(node: &PatternNode, language: SupportLang) -> Vec<PatternNode> {
    let PatternNode::Internal { children, .. } = node else { return Vec::new() };
    let create_node = |kind, children| PatternNode::Internal { kind_id: language.kind_to_id(kind), children };
    let wrap_callee = |call: &[PatternNode], kind, operator: Option<&PatternNode>| {
        let callee = create_node(kind, operator.into_iter().chain(call.first()).cloned().collect());
        create_node("call_expression", std::iter::once(callee).chain(call.iter().skip(1).cloned()).collect())
    };
    let is_call = |node| has_kind(node, "call_expression", language);
    // The TypeScript grammar parses `await f<T>(x)` as `(await f)<T>(x)`, and likewise after a unary operator.
    let prefix_kinds = ["await_expression", "unary_expression"].into_iter();
    match (language, children.as_slice()) {
        (Rust, _) if is_call(node) => vec![wrap_callee(children, "generic_function", None)],
        (TypeScript | Tsx, _) if is_call(node) => {
            prefix_kinds.map(|kind| wrap_callee(children, kind, Some(&ANY_NODE))).collect()
        }
        (TypeScript | Tsx, [operator, operand @ PatternNode::Internal { children: call, .. }]) if is_call(operand) => {
            let kinds = prefix_kinds.filter(|kind| has_kind(node, kind, language));
            kinds.map(|kind| wrap_callee(call, kind, Some(operator))).collect()
        }
        _ => Vec::new(),
    }
}

fn has_kind(node: &PatternNode, kind: &str, language: SupportLang) -> bool {
    matches!(node, PatternNode::Internal { kind_id, .. } | PatternNode::Terminal { kind_id, .. }
        if *kind_id == language.kind_to_id(kind))
}

/// Parses `source` between `prefix` and `suffix`. Returns `None` unless it forms exactly one node without a syntax
/// error.
fn parse_pattern_in_context((prefix, suffix): (&str, &str), source: &str, language: SupportLang) -> Option<Pattern> {
    let source = language.pre_process_pattern(source);
    let code = content::parse_code(&[prefix, &source, suffix].concat(), language, Deadline::NEVER).ok()?;
    let root = code.root();
    if root.dfs().any(|node| node.is_error()) {
        return None;
    }
    let source_range = prefix.len()..prefix.len() + source.len();
    let pattern = Pattern::from(root.dfs().filter(|node| node.is_named() && node.range() == source_range).last()?);
    // A metavariable alone, such as `$$$A`, is not a valid pattern.
    (!matches!(pattern.node, PatternNode::MetaVar { .. })).then_some(pattern)
}

/// Returns the longest literal identifier in `pattern`, which every match must contain. Does not parse the pattern.
pub fn find_longest_identifier(pattern: &str) -> &str {
    let names = pattern.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '$'));
    names.filter(|name| !name.contains('$')).max_by_key(|name| name.len()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn call_pattern_matches_type_arguments_and_optional_chaining() {
        const QUERY: &str = "$P.$queryRawUnsafe($$$A)";
        let mut mismatches = Vec::new();
        for (languages, pattern, source, expected_count) in [
            (&[TypeScript, Tsx][..], QUERY, "prisma.$queryRawUnsafe<Row[]>('x')", 1),
            (&[TypeScript, Tsx], QUERY, "const rows = await prisma.$queryRawUnsafe<Row[]>('x')", 1),
            (&[TypeScript, Tsx], QUERY, "await this.tx?.$queryRawUnsafe<{ id: number }[]>('x', 1)", 1),
            (&[TypeScript, Tsx], QUERY, "void prisma.$queryRawUnsafe<Row>('x')", 1),
            (&[TypeScript, Tsx], QUERY, "tx?.$queryRawUnsafe?.<Row>('x')", 1),
            (&[TypeScript, Tsx], QUERY, "await prisma?.$queryRaw<Row[]>('x')", 0),
            (&[TypeScript, Tsx, JavaScript], QUERY, "await prisma.$queryRawUnsafe('x')", 1),
            (&[TypeScript, Tsx, JavaScript], QUERY, "tx?.$queryRawUnsafe('x')", 1),
            (&[TypeScript, Tsx, JavaScript], "a.b.c()", "a?.b.c?.(); a.b?.c(); a.b.c(1); a.c()", 2),
            (&[TypeScript, Tsx, JavaScript], "a?.b()", "a.b(); a?.b()", 1),
            (&[TypeScript, Tsx, JavaScript], "f?.()", "f(); f?.()", 1),
            (&[TypeScript, Tsx], "f($X)", "f<T>(1); f<T>(1, 2); f<T>(); !f<T>(1)", 2),
            (&[TypeScript, Tsx], "await f($X)", "await f<T>(1); f<T>(1); void f<T>(1)", 1),
            (&[TypeScript, Tsx], "f<any>($X)", "f<any>(1); f<T>(1); f(1)", 1),
            (&[TypeScript, Tsx], "new Map()", "new Map<K, V>(); new Map(); new Set<K>()", 2),
            (&[Rust], "mem::transmute($X)", "fn f() { mem::transmute::<A, B>(a); mem::transmute(a); }", 2),
            (&[Rust], "$X.parse().unwrap()", "fn f() { a.parse::<u8>().unwrap(); a.get::<u8>().unwrap(); }", 1),
            (&[Rust], "f::<u8>()", "fn g() { f::<u8>(); f::<i8>(); f(); }", 1),
        ] {
            for &language in languages {
                let code = content::parse_code(source, language, Deadline::NEVER).ok().unwrap();
                let compiled = CodePattern::new(pattern, language).unwrap();
                let match_count = compiled.find_matches(&code, find_longest_identifier(pattern)).len();
                if match_count != expected_count {
                    mismatches.push(format!("{language:?} `{pattern}` on `{source}`: {match_count} matches"));
                }
            }
        }
        assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    }
}
