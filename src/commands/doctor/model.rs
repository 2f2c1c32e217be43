//! Checks the optional embedding model. Hooks ignore a corrupt model silently, so this check reports it.

use anyhow::Result;
use pathrule_search::embedding::model_files::{self, ModelFiles};

use super::context::DoctorContext;
use super::finding::Finding;

/// Reports whether the model is installed. Fails if its files are corrupt.
pub fn check_model(context: &DoctorContext) -> Result<Vec<Finding>> {
    Ok(vec![Finding::new_ok(match ModelFiles::load_installed(&context.state_directory)? {
        Some(_) => format!("installed in {}", model_files::get_model_directory(&context.state_directory).display()),
        None => "not installed; `pathrule model install` (24 MB) lets prompts match by meaning too".into(),
    })])
}
