//! Reads, installs and removes the model's files in the state directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{StateDirectory, WithHint, files};

use super::encoder::{Encoder, OnnxModel};

/// The Hugging Face repository of all-MiniLM-L6-v2 by Sentence Transformers, converted to ONNX. Apache-2.0.
pub const MODEL_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";

const MODEL_DIRECTORY: &str = "model";
const WEIGHTS_FILE: &str = "model.onnx";
const TOKENIZER_FILE: &str = "tokenizer.json";
/// Written last, so its presence shows that the other two files are complete.
const CHECKSUM_FILE: &str = "checksum";
/// The paths of the weights in a copy of a Hugging Face repository, with the fastest variant first.
const REPOSITORY_WEIGHTS_PATHS: [&str; 4] =
    ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", WEIGHTS_FILE];
const MAX_FILE_BYTES: u64 = 512 << 20;

/// The contents of the embedding model's files.
pub struct ModelFiles {
    /// The content of the ONNX file.
    pub weights: Vec<u8>,
    /// The content of `tokenizer.json`.
    pub tokenizer: String,
}

impl ModelFiles {
    /// Reads the model from `directory`, a copy of its Hugging Face repository.
    ///
    /// Fails if a file is missing, unreadable or larger than 512 MiB.
    pub fn from_directory(directory: &Path) -> Result<Self> {
        let mut weights_paths = REPOSITORY_WEIGHTS_PATHS.iter().map(|path| directory.join(path));
        let result = match weights_paths.find(|path| path.is_file()) {
            Some(weights_path) => Self::read_files(&weights_path, &directory.join(TOKENIZER_FILE)),
            None => Err(anyhow!("cannot find {WEIGHTS_FILE} in {}", directory.display())),
        };
        result.with_hint(format!(
            "copy {} and {TOKENIZER_FILE} there from huggingface.co/{MODEL_REPOSITORY}",
            REPOSITORY_WEIGHTS_PATHS[0]
        ))
    }

    /// Reads the installed model. Returns `None` if there is none, and fails if it is incomplete or corrupt.
    pub fn load_installed(state_directory: &StateDirectory) -> Result<Option<Self>> {
        let directory = get_model_directory(state_directory);
        if ![WEIGHTS_FILE, TOKENIZER_FILE, CHECKSUM_FILE].iter().any(|name| directory.join(name).exists()) {
            return Ok(None);
        }
        let result = Self::read_and_verify(&directory).context("the embedding model is corrupt");
        result.with_hint("run `pathrule model install` again").map(Some)
    }

    fn read_and_verify(directory: &Path) -> Result<Self> {
        let files = Self::read_files(&directory.join(WEIGHTS_FILE), &directory.join(TOKENIZER_FILE))?;
        let expected_checksum =
            fs::read_to_string(directory.join(CHECKSUM_FILE)).context("its installation did not finish")?;
        ensure!(
            expected_checksum == files.compute_checksum().to_string(),
            "the files in {} have changed since they were installed",
            directory.display()
        );
        Ok(files)
    }

    fn read_files(weights_path: &Path, tokenizer_path: &Path) -> Result<Self> {
        let weights = read_model_file(weights_path)?;
        let tokenizer = String::from_utf8_lossy(&read_model_file(tokenizer_path)?).into_owned();
        Ok(Self { weights, tokenizer })
    }

    /// Hashes both files. The result identifies the model in the vector cache.
    pub(super) fn compute_checksum(&self) -> ContentHash {
        ContentHash(xxhash_rust::xxh3::xxh3_64_with_seed(
            &self.weights,
            ContentHash::from_bytes(self.tokenizer.as_bytes()).0,
        ))
    }

    /// Runs the model's self-test, then copies the files to `state_directory`. Fails if the test or a write fails.
    pub fn install_model(&self, state_directory: &StateDirectory) -> Result<()> {
        OnnxModel::from_bytes(self.weights.clone())
            .and_then(|model| Encoder::new(&model, &self.tokenizer, 1)?.run_self_test())
            .context("this is not a usable embedding model")
            .with_hint(format!("use the files of huggingface.co/{MODEL_REPOSITORY}"))?;
        let write_files = || {
            let directory = state_directory.create_private_directory(MODEL_DIRECTORY)?;
            files::write_atomically(&directory.join(WEIGHTS_FILE), &self.weights)?;
            files::write_atomically(&directory.join(TOKENIZER_FILE), self.tokenizer.as_bytes())?;
            files::write_atomically(&directory.join(CHECKSUM_FILE), self.compute_checksum().to_string().as_bytes())
        };
        write_files().with_context(|| format!("cannot write to {}", get_model_directory(state_directory).display()))
    }
}

fn read_model_file(path: &Path) -> Result<Vec<u8>> {
    let describe_error = || format!("cannot read {}", path.display());
    let size = fs::metadata(path).with_context(describe_error)?.len();
    ensure!(size <= MAX_FILE_BYTES, "{} is larger than {} MiB", path.display(), MAX_FILE_BYTES >> 20);
    fs::read(path).with_context(describe_error)
}

/// Returns the directory of the installed model, which may not exist.
pub fn get_model_directory(state_directory: &StateDirectory) -> PathBuf {
    state_directory.get_root().join(MODEL_DIRECTORY)
}

/// Returns the time of the last completed installation, or `None` if no model is installed.
pub(super) fn get_install_time(state_directory: &StateDirectory) -> Option<SystemTime> {
    fs::metadata(get_model_directory(state_directory).join(CHECKSUM_FILE)).and_then(|metadata| metadata.modified()).ok()
}

/// Deletes the model directory, and returns whether it existed. Fails on an I/O error.
pub fn remove_model(state_directory: &StateDirectory) -> Result<bool> {
    let directory = get_model_directory(state_directory);
    let existed = directory.exists();
    if existed {
        fs::remove_dir_all(&directory).with_context(|| format!("cannot remove {}", directory.display()))?;
    }
    Ok(existed)
}
