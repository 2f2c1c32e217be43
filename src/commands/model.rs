//! `pathrule model`: installs, inspects and removes the embedding model.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use pathrule_search::embedding;
use pathrule_search::embedding::model_files::{self, MODEL_REPOSITORY, ModelFiles};
use pathrule_shared::{Item, StateDirectory, WithHint, env};
use pathrule_transport::http;
use reqwest::Url;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::invocation::Invocation;

/// The commit of [`MODEL_REPOSITORY`] to download from.
const MODEL_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const WEIGHTS_FILE: RemoteFile = RemoteFile {
    path: "onnx/model_quantized.onnx",
    size_bytes: 22_972_370,
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};
const TOKENIZER_FILE: RemoteFile = RemoteFile {
    path: "tokenizer.json",
    size_bytes: 711_661,
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
};
/// The time without received data after which a download fails.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// A file of [`MODEL_REPOSITORY`] at [`MODEL_REVISION`].
struct RemoteFile {
    path: &'static str,
    size_bytes: usize,
    sha256: &'static str,
}

/// The subcommands of `pathrule model`.
#[derive(clap::Subcommand)]
pub enum ModelCommand {
    /// Download all-MiniLM-L6-v2 (24 MB, Apache-2.0) from Hugging Face, or from HF_ENDPOINT
    Install {
        /// Copy model.onnx and tokenizer.json from this directory instead
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
    },
    /// Show whether the model is installed and intact, and how many items are indexed
    Status,
    /// Index this workspace's items now, rather than in the background
    Index,
    /// Remove the model
    Remove,
}

impl ModelCommand {
    /// Runs the subcommand.
    pub fn run_model(self, invocation: &Invocation) -> Result<ExitCode> {
        let state_directory = invocation.locate_state_directory()?;
        match self {
            Self::Install { from } => install_model(invocation, &state_directory, from.as_deref())?,
            Self::Status => print_status(invocation, &state_directory)?,
            Self::Index => index_workspace(invocation, &state_directory)?,
            Self::Remove => {
                let was_removed = model_files::remove_model(&state_directory)?;
                let message = if was_removed { "Removed the model." } else { "No model was installed." };
                invocation.print_report(&json!({ "removed": was_removed }), |out| writeln!(out, "{message}"))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Installs the model from `source_directory`, or downloads it if that is `None`.
fn install_model(
    invocation: &Invocation,
    state_directory: &StateDirectory,
    source_directory: Option<&Path>,
) -> Result<()> {
    let files = match source_directory {
        Some(directory) => ModelFiles::from_directory(directory)?,
        None => download_model()?,
    };
    files.install_model(state_directory)?;
    let directory = model_files::get_model_directory(state_directory);
    invocation.print_report(&json!({ "installed": true, "folder": directory }), |out| {
        writeln!(out, "Installed the model in {}.", directory.display())?;
        writeln!(out, "Items are indexed in the background; `pathrule model index` indexes them now.")
    })?;
    Ok(())
}

fn print_status(invocation: &Invocation, state_directory: &StateDirectory) -> Result<()> {
    let Some(files) = ModelFiles::load_installed(state_directory)? else {
        let message = "No model is installed, so prompts match by words. See `pathrule model install --help`.";
        invocation.print_report(&json!({ "installed": false }), |out| writeln!(out, "{message}"))?;
        return Ok(());
    };
    let items = if invocation.find_workspace_root().is_ok() { load_workspace_items(invocation)? } else { Vec::new() };
    let item_count = items.len();
    let indexed_count = embedding::count_indexed_items(state_directory, &files, &items)?;
    let directory = model_files::get_model_directory(state_directory);
    let report = json!({ "installed": true, "folder": directory, "items": item_count, "indexed": indexed_count });
    invocation.print_report(&report, |out| {
        let directory = directory.display();
        writeln!(out, "The model is in {directory}. It has indexed {indexed_count} of the {item_count} items here.")
    })?;
    Ok(())
}

fn index_workspace(invocation: &Invocation, state_directory: &StateDirectory) -> Result<()> {
    let files = ModelFiles::load_installed(state_directory)?
        .context("no model is installed")
        .with_hint("run `pathrule model install`")?;
    let items = load_workspace_items(invocation)?;
    let item_count = items.len();
    let progress_bar = create_progress_bar(item_count, "Indexing {wide_bar} {pos}/{len} items, {eta} left")?;
    embedding::index_items(state_directory, files, &items, || progress_bar.inc(1))?;
    progress_bar.finish_and_clear();
    invocation.print_report(&json!({ "indexed": item_count }), |out| {
        writeln!(out, "The model has indexed all {item_count} items.")
    })?;
    Ok(())
}

fn load_workspace_items(invocation: &Invocation) -> Result<Vec<Arc<Item>>> {
    invocation
        .create_supervisor_client()?
        .with_snapshot(&invocation.find_workspace_root()?, |snapshot| snapshot.iter_items().cloned().collect())
}

/// Creates a progress bar with `length` steps, which is drawn only if stderr is a terminal.
fn create_progress_bar(length: usize, template: &str) -> Result<ProgressBar> {
    Ok(ProgressBar::new(length as u64).with_style(ProgressStyle::with_template(template)?))
}

/// Downloads the weights and the tokenizer from `HF_ENDPOINT` or Hugging Face, and verifies their checksums.
fn download_model() -> Result<ModelFiles> {
    let endpoint = env::get_string_variable(env::HF_ENDPOINT).unwrap_or_else(|| "https://huggingface.co".into());
    let base_url = format!("{}/{MODEL_REPOSITORY}/resolve/{MODEL_REVISION}/", endpoint.trim_end_matches('/'));
    let base_url = Url::parse(&base_url).context("HF_ENDPOINT is not a URL")?;
    let client = http::create_client_builder(&base_url)?.read_timeout(READ_TIMEOUT).build()?;
    let progress_bar = create_progress_bar(
        WEIGHTS_FILE.size_bytes + TOKENIZER_FILE.size_bytes,
        "Downloading {wide_bar} {decimal_bytes}/{decimal_total_bytes}",
    )?;
    let fetch_file = async |file: &RemoteFile| {
        let mut response = client.get(base_url.join(file.path)?).send().await?.error_for_status()?;
        let mut bytes = Vec::with_capacity(file.size_bytes);
        while bytes.len() <= file.size_bytes
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
            progress_bar.inc(chunk.len() as u64);
        }
        ensure!(hex::encode(Sha256::digest(&bytes)) == file.sha256, "it does not have the published checksum");
        Ok(bytes)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let download_file = |file: &RemoteFile| {
        runtime
            .block_on(fetch_file(file))
            .with_context(|| format!("cannot download {}", file.path))
            .with_hint("try again, name a mirror in HF_ENDPOINT, or copy the files by hand and use `--from DIR`")
    };
    let weights = download_file(&WEIGHTS_FILE)?;
    let tokenizer = String::from_utf8(download_file(&TOKENIZER_FILE)?)?;
    progress_bar.finish_and_clear();
    Ok(ModelFiles { weights, tokenizer })
}
