//! Reads any number of blobs in bounded memory.

use anyhow::{Result, ensure};
use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use pathrule_shared::{WorkspacePath, memory};

use super::Git;

/// The total size of the blobs that one git process reads, unless a single blob is larger.
const MAX_BATCH_BYTES: usize = 2 << 20;

/// A file at a revision.
pub enum BlobContent {
    /// The revision has no such file.
    Missing,
    /// The blob with this id exceeds [`MAX_MESSAGE_BYTES`], and was not read.
    TooLarge(String),
    /// The file's content.
    Bytes(Vec<u8>),
}

impl Git<'_> {
    /// Calls `convert` with the index and the content of each pair of a revision and a path in `files`, and returns
    /// the results in order. An empty revision has no files. Releases the thread's memory reservation after each batch.
    pub fn map_files_at_revisions<T>(
        &self,
        files: &[(&str, &WorkspacePath)],
        mut convert: impl FnMut(usize, BlobContent) -> T,
    ) -> Result<Vec<T>> {
        let present_files = files.iter().filter(|(revision, _)| !revision.is_empty());
        let names = present_files.map(|(revision, path)| format!("{revision}:.{path}"));
        let mut objects = self.resolve_objects(names, "blob")?.into_iter();
        let blobs: Vec<_> =
            files.iter().map(|(revision, _)| if revision.is_empty() { None } else { objects.next()? }).collect();
        let present_paths = files.iter().zip(&blobs).filter(|(_, blob)| blob.is_some()).map(|((_, path), _)| *path);
        let conversions = self.query_conversions(present_paths.filter(|path| self.has_attributes_file(path)))?;
        let mut results = Vec::new();
        while results.len() < blobs.len() {
            let (mut end_index, mut batch_bytes, mut batch) = (results.len(), 0, Vec::new());
            for blob in &blobs[end_index..] {
                if let Some((blob_id, size)) = blob.as_ref().filter(|(_, size)| *size <= MAX_MESSAGE_BYTES) {
                    if !batch.is_empty() && batch_bytes + size > MAX_BATCH_BYTES {
                        break;
                    }
                    batch_bytes += size;
                    batch.push((blob_id.as_str(), files[end_index].1));
                }
                end_index += 1;
            }
            ensure!(memory::reserve_memory(2 * batch_bytes, self.deadline), "timed out waiting to read git blobs");
            let mut contents = self.read_converted_blobs(&batch, &conversions)?.into_iter();
            for blob in &blobs[results.len()..end_index] {
                let content = match blob {
                    None => BlobContent::Missing,
                    Some((blob_id, size)) if *size > MAX_MESSAGE_BYTES => BlobContent::TooLarge(blob_id.clone()),
                    Some(_) => BlobContent::Bytes(contents.next().unwrap_or_default()),
                };
                results.push(convert(results.len(), content));
            }
            memory::release_memory();
        }
        Ok(results)
    }
}
