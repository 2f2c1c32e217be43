//! Reads git blobs as the text that the working tree shows, and parses committed rules.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use pathrule_format::parse;
use pathrule_shared::{Item, Kind, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::git::{ContentConversion, Git};
use pathrule_workspace::layout::{self, FileRole};

use crate::content;
use crate::rules::Rules;

/// A blob's id, and the path whose attributes apply to it.
pub(super) type BlobLocation<'a> = (&'a str, &'a WorkspacePath);

/// Returns the text of each of `blobs`, in order, after the conversion that its path has in `conversions`.
pub(super) fn read_blob_texts(
    git: &Git,
    blobs: &[BlobLocation],
    conversions: &HashMap<WorkspacePath, ContentConversion>,
) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for (bytes, (_, path)) in git.read_converted_blobs(blobs, conversions)?.into_iter().zip(blobs) {
        let encoding = conversions.get(*path).and_then(|conversion| conversion.encoding.as_deref());
        texts.push(content::decode_with_encoding(bytes, encoding));
    }
    Ok(texts)
}

/// Parses the rule files among `files`, which are paths with their blob ids.
pub(super) fn load_committed_rules(git: &Git, files: &[(WorkspacePath, String)]) -> Result<Rules> {
    let (mut rule_ids, mut blobs) = (Vec::new(), Vec::new());
    for (path, blob_id) in files {
        let item_path = path.as_relative_str().strip_prefix(discovery::PATHRULE_DIRECTORY);
        if let Some(item_path) = item_path.and_then(|rest| rest.strip_prefix('/'))
            && let FileRole::Item(Kind::Rule, id) = layout::classify_file(item_path)
            && !item_path.split('/').any(layout::is_ignored_file_name)
        {
            rule_ids.push(id);
            blobs.push((blob_id.as_str(), path));
        }
    }
    let conversions = git.query_conversions(blobs.iter().map(|(_, path)| *path))?;
    let mut items: Vec<Arc<Item>> = Vec::new();
    for ((id, (_, path)), text) in rule_ids.iter().zip(&blobs).zip(read_blob_texts(git, &blobs, &conversions)?) {
        items.extend(parse::parse_item(Kind::Rule, id, path.as_relative_str(), &text).item.map(Arc::new));
    }
    Ok(Rules::from_items(&items))
}
