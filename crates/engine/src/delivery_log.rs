//! Records what one agent has received, so that nothing is delivered twice.

use std::path::Path;

use foldhash::HashMap;
use pathrule_shared::item::ContentHash;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The size in bytes of one encoded delivery: two `u64` values and the level.
const ENCODED_ENTRY_SIZE: usize = 17;

/// Identifies one version of one subject in one workspace. A subject is an item, the agent instructions or a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeliveryKey {
    /// The hash of the workspace root and the subject.
    pub subject_hash: u64,
    /// The content hash of the subject.
    pub version: ContentHash,
}

impl DeliveryKey {
    /// Creates the key of `subject` in the workspace at `root`.
    ///
    /// `subject` is an item id, or else starts with `/`, which no id does.
    pub fn new(root: &Path, subject: &str, version: ContentHash) -> Self {
        let root_hash = xxh3_64(root.as_os_str().as_encoded_bytes());
        Self { subject_hash: xxh3_64_with_seed(subject.as_bytes(), root_hash), version }
    }
}

/// How much of a subject an agent has received. The discriminants are stored, so the variant order must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeliveryLevel {
    /// The item was listed by id or counted. The agent can request its text.
    IdOnly,
    /// The full text of a rule or memory, or the title and description of a skill.
    Delivered,
    /// The full text of a skill.
    FullText,
}

/// The last delivered version and level of each subject, for one agent.
#[derive(Debug, Default)]
pub struct DeliveryLog(HashMap<u64, (ContentHash, DeliveryLevel)>);

impl DeliveryLog {
    /// Returns whether the version in `key` was delivered at `level` or higher.
    pub fn contains_delivery(&self, key: DeliveryKey, level: DeliveryLevel) -> bool {
        self.0
            .get(&key.subject_hash)
            .is_some_and(|&(version, recorded_level)| version == key.version && recorded_level >= level)
    }

    /// Returns whether the last delivery of the subject in `key` had a different version.
    pub(crate) fn has_other_version(&self, key: DeliveryKey) -> bool {
        self.0.get(&key.subject_hash).is_some_and(|&(version, _)| version != key.version)
    }

    /// Records a delivery. It replaces any other version of the subject, and never lowers the level of this version.
    pub fn record_delivery(&mut self, key: DeliveryKey, level: DeliveryLevel) {
        if !self.contains_delivery(key, level) {
            self.0.insert(key.subject_hash, (key.version, level));
        }
    }

    /// Encodes `deliveries` for storage: subject hash and version as little-endian `u64` values, then one level byte.
    pub fn encode_deliveries(deliveries: &[(DeliveryKey, DeliveryLevel)]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(deliveries.len() * ENCODED_ENTRY_SIZE);
        for (key, level) in deliveries {
            bytes.extend(key.subject_hash.to_le_bytes());
            bytes.extend(key.version.0.to_le_bytes());
            bytes.push(*level as u8);
        }
        bytes
    }

    /// Records the deliveries in `bytes`, the output of [`Self::encode_deliveries`]. Ignores a trailing partial entry.
    pub fn record_encoded(&mut self, bytes: &[u8]) {
        for [key_bytes @ .., level_byte] in bytes.as_chunks::<ENCODED_ENTRY_SIZE>().0 {
            let key_bits = u128::from_le_bytes(*key_bytes);
            let key = DeliveryKey { subject_hash: key_bits as u64, version: ContentHash((key_bits >> 64) as u64) };
            let level = match level_byte {
                0 => DeliveryLevel::IdOnly,
                1 => DeliveryLevel::Delivered,
                _ => DeliveryLevel::FullText,
            };
            self.record_delivery(key, level);
        }
    }
}
