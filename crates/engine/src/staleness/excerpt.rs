//! Extracts the lines of an item's sources that share terms with it, so that the item can be checked against them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use pathrule_format::secrets;
use pathrule_search::tokenize::{extract_terms, normalize_text};
use pathrule_shared::{Item, WorkspacePath, files};
use serde::{Deserialize, Serialize};

use super::baseline;
use super::reason::StaleReason;

const MAX_FILES: usize = 6;
/// The byte budget of one item's excerpts, which is divided equally among its files.
const MAX_TOTAL_BYTES: usize = 6000;
const CONTEXT_LINES: usize = 3;
const MAX_LINE_BYTES: usize = 200;
const MAX_SEARCHED_LINES: usize = 20_000;

/// The lines of one source file that are relevant to an item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    /// The source file.
    pub file: WorkspacePath,
    /// The numbered lines, or the reason that they are not shown.
    pub text: String,
}

/// Builds an excerpt of each existing source of `item`, up to [`MAX_FILES`]. Sources in `stale_reasons` come first.
pub fn build_excerpts(root: &Path, item: &Item, stale_reasons: &[StaleReason]) -> Vec<Excerpt> {
    let mut sources: Vec<_> =
        baseline::iter_sources(item).filter(|file| file.to_absolute_path(root).exists()).collect();
    sources.sort_by_key(|file| stale_reasons.iter().all(|reason| reason.file != **file));
    sources.truncate(MAX_FILES);
    let item_terms = extract_terms(&normalize_text(&format!("{}\n{}", item.title, item.body))).into_iter().collect();
    let build_excerpt = |&file: &&WorkspacePath| Excerpt {
        file: file.clone(),
        text: build_excerpt_text(root, file, &item_terms, MAX_TOTAL_BYTES / sources.len()),
    };
    sources.iter().map(build_excerpt).collect()
}

fn build_excerpt_text(root: &Path, file: &WorkspacePath, item_terms: &HashSet<String>, byte_budget: usize) -> String {
    let Some(text) = baseline::read_source_file(root, file).and_then(|bytes| String::from_utf8(bytes).ok()) else {
        return "(not shown: not a text file of up to 4 MiB inside the workspace)".into();
    };
    let excerpt = select_relevant_lines(&text, item_terms, byte_budget);
    // An item from an untrusted repository must not bypass the client's restrictions on reading secrets.
    let is_env_file = files::resolve_path(&file.to_absolute_path(root)).file_name().is_some_and(|name| {
        let name = name.to_string_lossy().to_lowercase();
        name.starts_with(".env") || name.ends_with(".env")
    });
    if is_env_file || secrets::find_added_secret("", &excerpt).is_some() {
        return "(not shown: it may contain secrets)".into();
    }
    excerpt
}

/// Returns the numbered lines of `text` that share the rarest of `item_terms`, with their context lines.
///
/// Selection stops once it reaches `byte_budget`. A line that contains only `…` marks omitted lines.
fn select_relevant_lines(text: &str, item_terms: &HashSet<String>, byte_budget: usize) -> String {
    let lines: Vec<_> =
        text.lines().take(MAX_SEARCHED_LINES).map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)]).collect();
    let terms_by_line: Vec<BTreeSet<_>> = lines
        .iter()
        .map(|line| extract_terms(&normalize_text(line)).iter().filter_map(|term| item_terms.get(term)).collect())
        .collect();
    let mut line_counts = HashMap::<&String, f32>::default();
    for term in terms_by_line.iter().flatten() {
        *line_counts.entry(term).or_default() += 1.0;
    }
    let scores: Vec<f32> =
        terms_by_line.iter().map(|terms| terms.iter().map(|term| 1.0 / line_counts[term]).sum()).collect();
    let mut ranked_indices: Vec<_> = (0..lines.len()).collect();
    ranked_indices.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    // A short file is shown in full, and a file without a shared term is shown from its first line.
    if text.len() >= byte_budget / 2 && !line_counts.is_empty() {
        ranked_indices.retain(|&index| scores[index] > 0.0);
    }

    let mut selected_indices = BTreeSet::new();
    let mut byte_count = 0;
    for center in ranked_indices {
        let window =
            lines.iter().enumerate().take(center + CONTEXT_LINES + 1).skip(center.saturating_sub(CONTEXT_LINES));
        for (index, line) in window {
            if selected_indices.insert(index) {
                byte_count += line.len() + "1000: \n".len();
            }
        }
        if byte_count >= byte_budget {
            break;
        }
    }
    let mut excerpt = String::new();
    let mut next_index = 0;
    for index in selected_indices {
        if index > next_index {
            excerpt.push_str("…\n");
        }
        _ = writeln!(excerpt, "{}: {}", index + 1, lines[index]);
        next_index = index + 1;
    }
    if next_index < lines.len() {
        excerpt.push_str("…\n");
    }
    excerpt
}
