//! The editor's sample panel, which evaluates an unsaved rule against a sample file and command during editing.

use askama::Template;
use axum::response::Response;
use pathrule_policy::examples;
use pathrule_policy::finding::Finding;
use pathrule_policy::sample::{RuleSample, evaluate_sample};
use pathrule_service::types::{Result, ServiceError, StoredItem};
use pathrule_service::write;
use pathrule_shared::{Kind, WorkspacePath};
use serde::Deserialize;

use super::context::Console;
use super::form::ItemFields;
use super::layout::render_page;

const MAX_DISPLAYED_FINDINGS: usize = 10;

/// The sample panel's fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SampleFields {
    /// The path of a hypothetical new file.
    pub sample_file: String,
    /// The contents of that file.
    pub sample_text: String,
    /// A shell command, which is analyzed and never executed.
    pub sample_command: String,
}

/// The form of `POST /sample`.
#[derive(Deserialize)]
pub struct SampleForm {
    #[serde(flatten)]
    fields: ItemFields,
    #[serde(flatten)]
    sample: SampleFields,
}

#[derive(Default, Template)]
#[template(path = "console/sample.html")]
struct SampleResult {
    /// The reason that the evaluation stopped. The command's findings can precede an error for the file.
    error_message: Option<String>,
    /// Whether the command or the file was evaluated.
    is_evaluated: bool,
    findings: Vec<Finding>,
}

/// Renders the findings for `form` as an HTML fragment. An invalid rule or sample is reported in the fragment.
pub fn show_sample_result(_: &Console, form: SampleForm) -> Result<Response> {
    let mut result = SampleResult::default();
    if let Err(error) = result.evaluate_form(form) {
        result.error_message = Some(error.to_string());
    }
    Ok(render_page(&result))
}

impl SampleResult {
    fn evaluate_form(&mut self, SampleForm { fields, sample }: SampleForm) -> Result<()> {
        let text = write::apply_patch(Kind::Rule, "", &fields.build_patch(&ItemFields::default()))?;
        let StoredItem { item: rule, diagnostics, .. } = StoredItem::from_text(Kind::Rule, "", "", text);
        if let Some(diagnostic) = diagnostics.first() {
            return Err(ServiceError::invalid_arguments(format!("{}; {}", diagnostic.message, diagnostic.hint)));
        }

        if !examples::has_sample_checks(&rule) {
            if sample.sample_text.is_empty() && sample.sample_command.is_empty() {
                return Ok(());
            }
            return Err(ServiceError::invalid_arguments("add a check that a file or a command can violate"));
        }

        let command = &sample.sample_command;
        if !command.trim().is_empty() {
            let working_directory = rule.scope.get_node_path();
            self.findings = evaluate_sample(rule.clone(), RuleSample::Command { working_directory, command });
            self.is_evaluated = true;
        }

        let path = &WorkspacePath::parse_path(&sample.sample_file)?;
        if path.is_root() {
            if sample.sample_text.is_empty() {
                return Ok(());
            }
            return Err(ServiceError::invalid_arguments("enter the file's path, which determines scope and language"));
        }
        if !rule.scope.matches_path(path) {
            let message = format!("this rule does not cover {path}, only {}", rule.scope);
            return Err(ServiceError::invalid_arguments(message));
        }
        let file_sample = RuleSample::File { path, old_text: None, new_text: &sample.sample_text };
        self.findings.extend(evaluate_sample(rule, file_sample));
        self.is_evaluated = true;
        Ok(())
    }
}
