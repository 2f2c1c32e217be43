//! Renders the selected items as one reply. An item that exceeds the budget is listed or counted, never truncated.

use std::ops::Add;

use pathrule_format::render;
use pathrule_shared::{Deadline, Kind, WorkspacePath};

use super::context_builder::{ContextBuilder, SelectedItem, SelectionReason};
use crate::delivery_log::{DeliveryKey, DeliveryLevel};
use crate::staleness;

/// The maximum size of a reply's text in bytes, including JSON escapes.
///
/// Clients truncate replies at 10,000 bytes. The difference is reserved for the JSON envelope and a notice.
pub const MAX_REPLY_BYTES: usize = 9_400;
/// After this many items have exceeded the budget, the remaining items are omitted without being rendered.
const MAX_OVERFLOWED_ITEMS: usize = 4;
const CONTEXT_HEADING: &str = "Pathrule: project knowledge that applies here.";
const OMITTED_LIST_HEADING: &str =
    "Also relevant, not shown (rules will follow; read the others by id if you need them):";
const TITLE_LIST_HEADING: &str = "Available here (read by id when you need them):";
/// The capacity reserved for the count that ends an incomplete list, such as ` 100000 more.`
const REMAINDER_SUFFIX_SIZE: TextSize = TextSize::from_ascii_length(20);
/// The size of the blank line before a paragraph: two newlines, each of which JSON escapes as two bytes.
const PARAGRAPH_SEPARATOR_SIZE: TextSize = TextSize::from_ascii_length(4);

/// The text of one reply, and the items that it delivers and omits.
#[derive(Default)]
pub struct RenderedContext<'a> {
    /// The reply text. It is empty if there is nothing to deliver.
    pub text: String,
    /// The items that `text` contains, in order.
    pub delivered: Vec<SelectedItem<'a>>,
    /// The selected items that exceeded the budget.
    pub omitted: Vec<SelectedItem<'a>>,
    /// The deliveries to record after the reply has been written to the agent.
    pub deliveries: Vec<(DeliveryKey, DeliveryLevel)>,
    /// The paths that a prompt references, and the subdirectories whose external rules were selected for it.
    pub referenced_paths: Vec<WorkspacePath>,
}

/// The size of a text in the two units that limit a reply.
#[derive(Clone, Copy, Default)]
struct TextSize {
    char_count: usize,
    /// The length in bytes as a JSON string, without the quotes.
    escaped_byte_count: usize,
}

impl TextSize {
    const fn from_ascii_length(length: usize) -> Self {
        Self { char_count: length, escaped_byte_count: length }
    }

    fn measure_text(text: &str) -> Self {
        // Each chunk is too short for its sum to overflow a `u8`, and `u8` sums compile to vector instructions.
        let count_extra_bytes = |&byte: &u8| {
            let has_short_escape = (byte == b'"') | (byte == b'\\') | (byte == b'\n') | (byte == b'\t');
            u8::from(has_short_escape) + 5 * u8::from((byte < b' ') & !has_short_escape)
        };
        let (chunks, remainder) = text.as_bytes().as_chunks::<32>();
        let chunk_total: usize =
            chunks.iter().map(|chunk| usize::from(chunk.iter().map(count_extra_bytes).sum::<u8>())).sum();
        let extra_byte_count = chunk_total + usize::from(remainder.iter().map(count_extra_bytes).sum::<u8>());
        Self { char_count: text.chars().count(), escaped_byte_count: text.len() + extra_byte_count }
    }

    /// Returns the size of a list with the ASCII `heading`, no entries and a remainder count.
    fn measure_empty_list(heading: &str) -> Self {
        PARAGRAPH_SEPARATOR_SIZE + Self::from_ascii_length(heading.len()) + REMAINDER_SUFFIX_SIZE
    }

    fn is_within_byte_limit(self) -> bool {
        self.escaped_byte_count <= MAX_REPLY_BYTES
    }

    fn is_within_budget(self, char_budget: usize) -> bool {
        self.char_count <= char_budget && self.is_within_byte_limit()
    }
}

impl Add for TextSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            char_count: self.char_count + other.char_count,
            escaped_byte_count: self.escaped_byte_count + other.escaped_byte_count,
        }
    }
}

/// A text and its measured size.
#[derive(Default)]
struct MeasuredText {
    text: String,
    size: TextSize,
}

impl MeasuredText {
    fn from_paragraph(paragraph: &str) -> Self {
        let text = format!("\n\n{paragraph}");
        Self { size: TextSize::measure_text(&text), text }
    }

    fn append_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.size = self.size + TextSize::measure_text(text);
    }

    /// Appends `heading`, the `entries` that are within `char_budget`, and then `count_prefix` and the remaining count.
    fn append_list(
        &mut self,
        heading: &str,
        entries: impl ExactSizeIterator<Item = String>,
        count_prefix: &str,
        char_budget: usize,
    ) {
        self.append_text("\n\n");
        self.append_text(heading);
        let mut remaining_count = entries.len();
        for entry in entries {
            if !(self.size + TextSize::measure_text(&entry) + REMAINDER_SUFFIX_SIZE).is_within_budget(char_budget) {
                break;
            }
            self.append_text(&entry);
            remaining_count -= 1;
        }
        if remaining_count > 0 {
            self.append_text(&format!("{count_prefix}{remaining_count} more."));
        }
    }
}

/// Renders `selected` with its stale warning, or as a reference to `file_path` if no reply could contain it.
///
/// `overhead` is the capacity that every reply reserves. Git is awaited until `deadline` at most.
fn render_section(selected: &SelectedItem, file_path: &str, overhead: TextSize, deadline: Deadline) -> MeasuredText {
    let item = selected.item;
    let is_full_text = selected.get_delivery_level() == DeliveryLevel::FullText;
    let exceeds_reply_limit = item.body.len() > MAX_REPLY_BYTES && (is_full_text || item.kind != Kind::Skill);
    if !exceeds_reply_limit {
        let mut text = render::render_item_with_path(item, is_full_text, file_path);
        if let Some(warning) = selected.get_stale_warning(deadline) {
            text.extend(["\n", &warning]);
        }
        let section = MeasuredText::from_paragraph(&text);
        if (section.size + overhead).is_within_byte_limit() {
            return section;
        }
    }
    MeasuredText::from_paragraph(&render::render_file_reference(item, file_path))
}

/// Estimates the capacity to reserve for the list of omitted ids. The ids get at most an eighth of the reply.
fn estimate_omitted_list_size(selected_items: &[SelectedItem], char_budget: usize) -> TextSize {
    let ids_length: usize =
        selected_items.iter().take(char_budget / 50).map(|selected| selected.item.id.len() + 2).sum();
    let max_ids_length = char_budget.min(MAX_REPLY_BYTES) / 8;
    TextSize::measure_empty_list(OMITTED_LIST_HEADING) + TextSize::from_ascii_length(ids_length.min(max_ids_length))
}

impl<'a> ContextBuilder<'a> {
    /// Renders the reply in at most `char_budget` characters and [`MAX_REPLY_BYTES`] bytes.
    ///
    /// The preamble, or else the first item, is rendered even if it exceeds `char_budget`.
    pub fn render_context(self, char_budget: usize) -> RenderedContext<'a> {
        let Self {
            preamble,
            preamble_deliveries,
            footer,
            text_keys,
            referenced_paths,
            mut selected_items,
            title_only_items,
            client,
            deadline,
            ..
        } = self;
        let mut context =
            RenderedContext { deliveries: preamble_deliveries, referenced_paths, ..RenderedContext::default() };
        if preamble.is_empty() && selected_items.is_empty() {
            return RenderedContext { text: footer.into(), ..context };
        }
        // The sort is stable, so ranked items stay in rank order.
        selected_items.sort_by_key(|selected| {
            let path_order = (selected.reason == SelectionReason::Path).then_some(selected.entry.order);
            (selected.reason != SelectionReason::Called, selected.entry.order.enforcement, path_order)
        });

        let footer_size = if footer.is_empty() {
            TextSize::default()
        } else {
            PARAGRAPH_SEPARATOR_SIZE + TextSize::measure_text(footer)
        };
        let title_list_size = if title_only_items.is_empty() {
            TextSize::default()
        } else {
            TextSize::measure_empty_list(TITLE_LIST_HEADING)
        };
        let char_budget = char_budget.saturating_sub(footer_size.char_count);
        let mut reply = MeasuredText::default();
        reply.append_text(if preamble.is_empty() { CONTEXT_HEADING } else { &preamble });

        // Render sections only until the budget is exceeded, which determines whether an omitted list is needed.
        let overhead = TextSize::measure_text(CONTEXT_HEADING) + TextSize::measure_empty_list(OMITTED_LIST_HEADING);
        let deadline = staleness::get_git_deadline(deadline);
        let cwd = client.map(|(_, cwd)| cwd);
        let mut sections = selected_items
            .iter()
            .map(|selected| render_section(selected, &selected.format_file_path(cwd), overhead, deadline));
        let mut rendered_sections = Vec::new();
        let mut total_size = reply.size + title_list_size;
        while total_size.is_within_budget(char_budget)
            && let Some(section) = sections.next()
        {
            total_size = total_size + section.size;
            rendered_sections.push(section);
        }
        let mut reserved_size = title_list_size;
        if !total_size.is_within_budget(char_budget) {
            reserved_size = reserved_size + estimate_omitted_list_size(&selected_items, char_budget);
        }

        let mut sections = rendered_sections.into_iter().chain(sections);
        for &selected in &selected_items {
            let section = if context.omitted.len() < MAX_OVERFLOWED_ITEMS { sections.next() } else { None };
            let (key, level) = (selected.entry.delivery_key, selected.get_delivery_level());
            // After a preamble there is no spare capacity, so an oversized item is deferred to the next reply.
            let may_exceed_budget = preamble.is_empty() && context.delivered.is_empty();
            if let Some(section) = &section
                && (may_exceed_budget || (reply.size + section.size + reserved_size).is_within_budget(char_budget))
            {
                reply.append_text(&section.text);
                context.deliveries.push((key, level));
                if let Some(&text_key) = text_keys.get(&key) {
                    context.deliveries.push((text_key, level));
                }
                context.delivered.push(selected);
            } else {
                let needs_separate_reply = reply.size.is_within_budget(char_budget)
                    && section.is_some_and(|section| section.size.char_count > char_budget);
                if selected.entry.order.kind != Kind::Rule && !needs_separate_reply {
                    context.deliveries.push((key, DeliveryLevel::IdOnly));
                }
                context.omitted.push(selected);
            }
        }

        if !context.omitted.is_empty() {
            let ids = context.omitted.iter().map(|selected| format!(" {};", selected.item.id));
            reply.append_list(OMITTED_LIST_HEADING, ids, " ", char_budget.saturating_sub(title_list_size.char_count));
        }
        if !title_only_items.is_empty() {
            let titles = title_only_items.iter().map(|item| format!("\n{}", render::render_title_line(item)));
            reply.append_list(TITLE_LIST_HEADING, titles, "\n", char_budget);
        }
        if !footer.is_empty() && (reply.size + footer_size).is_within_byte_limit() {
            reply.text.extend(["\n\n", footer]);
        }
        context.text = reply.text;
        context
    }
}
