//! Verification of an item against its source files.

use pathrule_engine::query::{Verification, VerifyQuery};
use pathrule_format::baseline::BASELINE_KEY;

use crate::api::WorkspaceService;
use crate::types::{Change, Patch, Result, ServiceError};

/// Compares the item `id` with the current state of its source files.
///
/// Fails with `NotFound` if the item does not exist, and with `InvalidArgs` if the snapshot has not loaded it.
pub fn verify_item(service: &dyn WorkspaceService, id: &str) -> Result<Verification> {
    // The item is read first because the `NotFound` error of `read_item` suggests the closest id.
    let id = service.read_item(id)?.item.id;
    let verification = service.execute_query(VerifyQuery { id: id.clone() })?;
    verification.ok_or_else(|| {
        ServiceError::invalid_arguments(format!("`{id}` is not in use")).with_hint("`pathrule list` says why")
    })
}

/// Builds the change that stores the baseline of `verification` in its item, which confirms that the verified item
/// version is correct for the verified file contents.
///
/// Fails with `InvalidArgs` if there is no baseline, because the service has no checkout.
pub fn build_confirmation(verification: &Verification) -> Result<Change> {
    let id = verification.item.id.clone();
    let Some(baseline) = verification.baseline.clone() else {
        return Err(ServiceError::invalid_arguments(format!(
            "cannot confirm `{id}`: its source files are available only in a checkout"
        )));
    };
    let patch = Patch::default().with_key(BASELINE_KEY, baseline);
    Ok(Change::Update { id, expected: Some(verification.item.version), patch })
}
