//! Ranks items for a prompt or a search: by BM25F, combined with embedding similarity if a model is loaded.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use pathrule_search::query::SearchQuery;
use pathrule_shared::external::ActivationMode;
use pathrule_shared::{Item, WorkspacePath};

use crate::snapshot::Snapshot;

/// The minimum score of an item that is delivered for a prompt.
const MIN_SCORE: f32 = 0.335;
/// The fraction of the best score that the item at each rank must reach. At most four items are delivered.
const MIN_SCORE_RATIOS: [f32; 4] = [1.0, 0.55, 0.6, 0.65];
/// The maximum relative score increase for an item whose scope is near an active path.
const PATH_PROXIMITY_BOOST: f32 = 0.85;
/// The number of top-scoring items that are considered for delivery.
const MAX_CANDIDATES: usize = 32;

/// Scores are divided by the query length to this power, because a longer query has more chance matches.
const QUERY_LENGTH_EXPONENT: f32 = 0.35;
/// Scores are scaled up in a workspace with fewer items than this, because it has fewer chance matches.
const MAX_SCALING_ITEM_COUNT: usize = 256;
/// Scaling stops increasing below this item count.
const MIN_SCALING_ITEM_COUNT: usize = 16;
/// The exponent of the item count scaling.
const ITEM_COUNT_EXPONENT: f32 = 0.1;

/// The weight of the BM25F score when an item has an embedding.
const LEXICAL_WEIGHT: f32 = 0.7;
/// The weight of the margin by which an item's cosine similarity exceeds the threshold.
const SEMANTIC_WEIGHT: f32 = 1.0;
/// The fraction of its BM25F score that an item retains at any similarity. The model lacks project-specific terms.
const MIN_LEXICAL_SCORE_RATIO: f32 = 0.85;
/// Below this item count, chance similarity is rare, so the semantic weight increases, up to a factor of two.
const SEMANTIC_BOOST_ITEM_THRESHOLD: usize = 64;
/// The cosine similarity of unrelated texts. The similarity threshold is the workspace mean plus this value.
const BASELINE_COSINE: f32 = 0.1;
/// The minimum similarity margin at which an item without a matching term gets a score.
const MIN_SEMANTIC_SEARCH_SCORE: f32 = 0.1;

/// An item and its relevance to a query.
#[derive(Clone, Copy, Debug)]
pub struct RankedItem<'a> {
    /// The matching item.
    pub item: &'a Arc<Item>,
    /// The relevance score. Higher is more relevant.
    pub score: f32,
}

/// Returns up to four items to deliver for `prompt`, best first. For most prompts it returns none.
///
/// Items near `active_paths` get a higher score. These are the agent's working directory, the files that it accessed
/// recently and the paths in the prompt.
pub fn rank_for_prompt<'a>(
    snapshot: &'a Snapshot,
    prompt: &str,
    active_paths: &[WorkspacePath],
) -> Vec<RankedItem<'a>> {
    let scores = compute_scores(snapshot, prompt);
    let min_unboosted_score = MIN_SCORE / (1.0 + PATH_PROXIMITY_BOOST);
    let mut candidates = select_top_items(snapshot, &scores, min_unboosted_score, MAX_CANDIDATES, |_| true);
    for candidate in &mut candidates {
        let proximities = active_paths.iter().map(|path| compute_path_proximity(candidate.item, path));
        candidate.score *= 1.0 + PATH_PROXIMITY_BOOST * proximities.fold(0.0, f32::max);
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    // An item that will not be delivered must neither set the threshold nor count toward the result limit.
    let mut seen_hashes = foldhash::HashSet::default();
    candidates.retain(|candidate| {
        candidate.item.external_source.as_ref().is_none_or(|source| {
            source.activation_mode != ActivationMode::Manual
                && !snapshot.external_index.is_adopted(source.scoped_text_hash)
                && seen_hashes.insert(source.text_hash)
        })
    });
    let best_score = candidates.first().map_or(0.0, |candidate| candidate.score);
    candidates
        .into_iter()
        .zip(MIN_SCORE_RATIOS)
        .take_while(|(candidate, ratio)| candidate.score >= MIN_SCORE.max(best_score * ratio))
        .map(|(candidate, _)| candidate)
        .collect()
}

/// Returns up to `limit` items that match `query_text` and pass `filter`, best first.
pub fn search_items<'a>(
    snapshot: &'a Snapshot,
    query_text: &str,
    limit: usize,
    filter: impl Fn(&Item) -> bool,
) -> Vec<RankedItem<'a>> {
    select_top_items(snapshot, &compute_scores(snapshot, query_text), f32::MIN_POSITIVE, limit, filter)
}

/// Returns 0 for an item that does not match `path` or is workspace-wide, up to 1 for one attached to its directory.
fn compute_path_proximity(item: &Item, path: &WorkspacePath) -> f32 {
    if !item.scope.matches_path(path) {
        return 0.0;
    }
    let max_scope_depth =
        item.scope.paths.iter().filter(|scope_path| scope_path.contains_path(path)).map(WorkspacePath::get_depth).max();
    let depth = max_scope_depth.unwrap_or(0) + usize::from(item.scope.has_include_globs());
    (depth as f32 / path.get_depth().saturating_sub(1).max(1) as f32).min(1.0)
}

/// Returns the score of each item for `text`, indexed by slot.
fn compute_scores(snapshot: &Snapshot, text: &str) -> Vec<f32> {
    let index = snapshot.get_search_index();
    let query = SearchQuery::parse_prompt(index, text);
    let has_english = query.has_content_terms() && query.english_text.contains(char::is_alphabetic);
    // The query is embedded in the background while the lexical scores are computed.
    let pending_similarities = match snapshot.get_vectors() {
        Some(vectors) if has_english => vectors.request_similarities(&query.english_text),
        _ => None,
    };

    let item_count_ratio = MAX_SCALING_ITEM_COUNT as f32
        / snapshot.count_items().clamp(MIN_SCALING_ITEM_COUNT, MAX_SCALING_ITEM_COUNT) as f32;
    let scale =
        item_count_ratio.powf(ITEM_COUNT_EXPONENT) / (query.get_weighted_length() + 1.0).powf(QUERY_LENGTH_EXPONENT);
    let mut scores = index.compute_scores(&query.terms);
    for score in &mut scores {
        *score *= scale;
    }
    if let Some(wait_for_similarities) = pending_similarities
        && let Some(cosines) = wait_for_similarities()
    {
        add_semantic_scores(&mut scores, &cosines, snapshot.count_items());
    }
    scores
}

/// Combines `scores` with the similarities in `cosines`. An item without an embedding retains its score, which is on
/// the same scale.
fn add_semantic_scores(scores: &mut [f32], cosines: &[Option<f32>], item_count: usize) {
    let semantic_weight = SEMANTIC_WEIGHT
        * (SEMANTIC_BOOST_ITEM_THRESHOLD as f32
            / item_count.clamp(MIN_SCALING_ITEM_COUNT, SEMANTIC_BOOST_ITEM_THRESHOLD) as f32)
            .sqrt();
    // In a very small workspace the relevant item would dominate the mean, so synthetic unrelated samples are added.
    let samples = cosines.iter().flatten().chain(&[BASELINE_COSINE; MIN_SCALING_ITEM_COUNT]);
    let mean = samples.clone().sum::<f32>() / samples.count() as f32;
    for (score, cosine) in scores.iter_mut().zip(cosines) {
        if let Some(cosine) = cosine {
            let margin = (cosine - mean - BASELINE_COSINE).max(0.0);
            if *score > 0.0 || margin >= MIN_SEMANTIC_SEARCH_SCORE {
                *score = (LEXICAL_WEIGHT * *score + semantic_weight * margin).max(MIN_LEXICAL_SCORE_RATIO * *score);
            }
        }
    }
}

/// Returns up to `limit` items that reach `min_score` and pass `filter`, best first.
fn select_top_items<'a>(
    snapshot: &'a Snapshot,
    scores: &[f32],
    min_score: f32,
    limit: usize,
    filter: impl Fn(&Item) -> bool,
) -> Vec<RankedItem<'a>> {
    let passing_slots = (0..).zip(scores).filter(|(_, score)| **score >= min_score);
    let ranked_items = passing_slots.map(|(slot, &score)| RankedItem { item: snapshot.get_item_by_slot(slot), score });
    let mut ranked_items: Vec<_> = ranked_items.filter(|ranked| filter(ranked.item)).collect();
    // Ties are broken by id, because slots depend on the order of earlier updates.
    let compare_rank =
        |a: &RankedItem, b: &RankedItem| b.score.total_cmp(&a.score).then_with(|| a.item.id.cmp(&b.item.id));
    if limit < ranked_items.len() {
        ranked_items.select_nth_unstable_by(limit, compare_rank);
        ranked_items.truncate(limit);
    }
    ranked_items.sort_unstable_by(compare_rank);
    ranked_items
}
