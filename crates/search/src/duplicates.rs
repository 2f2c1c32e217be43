//! Finds near-duplicate items by the Jaccard similarity of their term sets.

use std::sync::Arc;

use foldhash::HashMap;
use pathrule_shared::Item;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::tokenize::{normalize_text, visit_terms, visit_words};

/// The minimum ratio of the shared terms of two items to all of their terms.
const MIN_JACCARD_SIMILARITY: f32 = 0.6;
/// Smaller term sets overlap by chance.
const MIN_TERMS: usize = 4;
/// Candidates come from this many of an item's rarest shared terms, which keeps the time linear in the item count.
const MAX_PROBE_TERMS: usize = 6;
/// The number of nearest preceding items that each probe term contributes as candidates.
const MAX_CANDIDATES_PER_TERM: usize = 16;

/// Returns an `[earlier, later]` pair for each of `items` that is a near-duplicate of an earlier one.
///
/// `earlier` is the most similar candidate. Only titles and bodies are compared.
pub fn find_near_duplicates<'a>(items: &[&'a Arc<Item>]) -> Vec<[&'a Arc<Item>; 2]> {
    let chunk_size = items.len().div_ceil(rayon::current_num_threads()).max(1);
    let term_sets: Vec<_> = items.par_chunks(chunk_size).flat_map_iter(build_term_sets).collect();
    let mut postings = HashMap::<u64, Vec<usize>>::default();
    for (index, terms) in term_sets.iter().enumerate().filter(|(_, terms)| terms.len() >= MIN_TERMS) {
        for &term in terms {
            postings.entry(term).or_default().push(index);
        }
    }
    let find_duplicate = |(index, terms): (usize, &Vec<u64>)| {
        if terms.len() < MIN_TERMS {
            return None;
        }
        let mut lists: Vec<_> =
            terms.iter().filter_map(|term| postings.get(term)).filter(|list| list[0] < index).collect();
        lists.sort_by_key(|list| list.len());
        let earlier_lists =
            lists.iter().take(MAX_PROBE_TERMS).map(|list| &list[..list.partition_point(|&other| other < index)]);
        let candidates = earlier_lists.flat_map(|list| list.iter().rev().take(MAX_CANDIDATES_PER_TERM));
        let similarities =
            candidates.filter_map(|&other| Some((compute_jaccard_similarity(terms, &term_sets[other])?, other)));
        let (_, most_similar) = similarities.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some([items[most_similar], items[index]])
    };
    term_sets.par_iter().enumerate().filter_map(find_duplicate).collect()
}

/// Returns the sorted, distinct hashes of each item's terms.
fn build_term_sets(items: &[&Arc<Item>]) -> Vec<Vec<u64>> {
    // Caches the term hashes of each word, because stemming is much slower than a lookup.
    let mut terms_by_word = HashMap::<u64, Vec<u64>>::default();
    let build_term_set = |item: &&Arc<Item>| {
        let mut term_set = Vec::<u64>::new();
        visit_words(&normalize_text(&format!("{}\n{}", item.title, item.body)), |word| {
            term_set.extend(&*terms_by_word.entry(xxh3_64(word.as_bytes())).or_insert_with(|| {
                let mut terms = Vec::new();
                visit_terms(word, |term| terms.push(xxh3_64(term.as_bytes())));
                terms
            }));
        });
        term_set.sort_unstable();
        term_set.dedup();
        term_set
    };
    items.iter().map(build_term_set).collect()
}

/// Returns the Jaccard similarity of two sorted sets, or `None` if it is below [`MIN_JACCARD_SIMILARITY`].
///
/// Stops as soon as the threshold is unreachable, which is early for most pairs.
fn compute_jaccard_similarity(left: &[u64], right: &[u64]) -> Option<f32> {
    let total = left.len() + right.len();
    let max_unshared = (total as f32 * (1.0 - MIN_JACCARD_SIMILARITY) / (1.0 + MIN_JACCARD_SIMILARITY)).ceil() as usize;
    let (mut left_index, mut right_index, mut shared_count) = (0, 0, 0);
    while let (Some(left_term), Some(right_term)) = (left.get(left_index), right.get(right_index))
        && left_index + right_index - 2 * shared_count <= max_unshared
    {
        left_index += usize::from(left_term <= right_term);
        right_index += usize::from(right_term <= left_term);
        shared_count += usize::from(left_term == right_term);
    }
    let similarity = shared_count as f32 / (total - shared_count) as f32;
    (similarity >= MIN_JACCARD_SIMILARITY).then_some(similarity)
}
