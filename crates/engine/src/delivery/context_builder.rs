//! The content of one reply while it is being built. `selection` adds the items, and `compose` renders them.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pathrule_shared::event::Client;
use pathrule_shared::{Deadline, Item, WorkspacePath, word_enum};

use crate::delivery_log::{DeliveryKey, DeliveryLevel, DeliveryLog};
use crate::snapshot::{IndexEntry, Snapshot};

word_enum! {
    /// The reason that an item was selected. The most explicit request sorts first.
    SelectionReason {
        /// The prompt invokes the item as `::id`.
        Called = "called",
        /// The item ranks high for the prompt.
        Prompt = "prompt",
        /// The item's scope matches the working directory, an accessed path or a path in the prompt.
        Path = "path",
    }
}

/// An item that was selected for a reply.
#[derive(Clone, Copy)]
pub struct SelectedItem<'a> {
    /// The item, or a file that an external item imports.
    pub item: &'a Arc<Item>,
    /// The reason that it was selected.
    pub reason: SelectionReason,
    pub(super) entry: IndexEntry,
    pub(super) snapshot: &'a Snapshot,
}

impl SelectedItem<'_> {
    /// Returns the warning to deliver with the item if it is stale. Waits for git until `deadline` at most.
    pub(crate) fn get_stale_warning(&self, deadline: Deadline) -> Option<String> {
        self.snapshot.get_staleness_tracker()?.get_stale_warning(self.item, deadline)
    }

    /// Returns the path of the item's file, in a form that an agent working in `cwd` can open.
    pub(super) fn format_file_path(&self, cwd: Option<&Path>) -> String {
        let root = self.snapshot.get_root();
        if cwd.is_some_and(|cwd| cwd != root) {
            root.join(&self.item.file).to_string_lossy().into()
        } else {
            self.item.file.clone()
        }
    }

    pub(super) fn get_delivery_level(&self) -> DeliveryLevel {
        if self.reason == SelectionReason::Called { DeliveryLevel::FullText } else { DeliveryLevel::Delivered }
    }
}

/// Collects the items for one reply from any number of workspaces, excluding those that the agent has received.
pub struct ContextBuilder<'a> {
    pub(super) delivery_log: &'a DeliveryLog,
    /// The text that starts the reply. It is rendered even if it exceeds the budget.
    pub(super) preamble: String,
    /// The deliveries to record regardless of which items are within the budget.
    pub(super) preamble_deliveries: Vec<(DeliveryKey, DeliveryLevel)>,
    /// The line that ends the reply, if it is within the byte limit.
    pub(super) footer: &'a str,
    pub(super) selected_items: Vec<SelectedItem<'a>>,
    pub(super) selected_keys: HashSet<DeliveryKey>,
    /// The items to list by title in the remaining capacity.
    pub(super) title_only_items: Vec<&'a Arc<Item>>,
    /// The client that receives the reply, and its working directory.
    pub(super) client: Option<(Client, &'a Path)>,
    /// Maps the key of each selected external item to the key of its text, which all copies of that text share.
    pub(super) text_keys: HashMap<DeliveryKey, DeliveryKey>,
    /// Other clients' root instruction files, which are listed by id only.
    pub(super) near_duplicates: Vec<&'a Arc<Item>>,
    pub(super) referenced_paths: Vec<WorkspacePath>,
    pub(super) deadline: Deadline,
}

impl<'a> ContextBuilder<'a> {
    /// Creates an empty builder for the agent whose earlier deliveries are in `delivery_log`.
    pub fn new(delivery_log: &'a DeliveryLog) -> Self {
        Self {
            delivery_log,
            preamble: String::new(),
            preamble_deliveries: Vec::new(),
            footer: "",
            selected_items: Vec::new(),
            selected_keys: HashSet::default(),
            title_only_items: Vec::new(),
            client: None,
            text_keys: HashMap::default(),
            near_duplicates: Vec::new(),
            referenced_paths: Vec::new(),
            deadline: Deadline::NEVER,
        }
    }

    /// Sets the deadline of the request, which bounds the wait for git to resolve the baselines of stale items.
    pub fn set_deadline(&mut self, deadline: Deadline) {
        self.deadline = deadline;
    }

    /// Excludes the rule files that `client` loads natively. `cwd` is its working directory, with symlinks resolved.
    pub fn set_client(&mut self, client: Client, cwd: &'a Path) {
        self.client = Some((client, cwd));
    }

    /// Appends `paragraph` to the text that precedes the items.
    pub fn append_preamble(&mut self, paragraph: &str) {
        if !self.preamble.is_empty() {
            self.preamble.push_str("\n\n");
        }
        self.preamble.push_str(paragraph);
    }

    /// Sets the last line of the reply. It is dropped if it would make the reply exceed the byte limit.
    pub fn set_footer(&mut self, line: &'a str) {
        self.footer = line;
    }

    /// Records `key` as delivered and excludes it from selection, because the preamble contains its full text.
    pub fn mark_delivered(&mut self, key: DeliveryKey) {
        self.selected_keys.insert(key);
        self.preamble_deliveries.push((key, DeliveryLevel::Delivered));
    }

    pub(super) fn add_if_unselected(&mut self, candidate: SelectedItem<'a>) {
        if self.selected_keys.insert(candidate.entry.delivery_key) {
            self.selected_items.push(candidate);
        }
    }
}
