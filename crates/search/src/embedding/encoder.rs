//! Converts text to vectors with a BERT-style sentence encoder in ONNX format.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use pathrule_shared::Item;
use rten::{ModelOptions, RunOptions, ThreadPool, ValueView, op_registry};
use rten_text::tokenizer::{EncodeOptions, Tokenizer};

/// The number of components of an embedding.
pub(super) const DIMENSIONS: usize = 384;
/// The factor applied to a unit vector's components before rounding. Few components saturate an `i8` at this scale.
const QUANTIZATION_SCALE: f32 = 400.0;
/// Inference time grows with the token count, and the hook waits for the result.
const MAX_PROMPT_TOKENS: usize = 48;
const MAX_PASSAGE_TOKENS: usize = 96;
/// A passage ends at the first sentence boundary after this many bytes.
const TARGET_PASSAGE_BYTES: usize = 120;
const MAX_PASSAGES: usize = 10;
/// Text is truncated to this many bytes per allowed token before tokenization.
const MAX_BYTES_PER_TOKEN: usize = 8;

/// A unit vector, scaled by [`QUANTIZATION_SCALE`] and rounded.
#[derive(Clone)]
pub(super) struct QuantizedVector(pub [i8; DIMENSIONS]);

impl QuantizedVector {
    fn from_embedding(embedding: Embedding) -> Self {
        Self(normalize_vector(embedding).map(|component| (component * QUANTIZATION_SCALE).round() as i8))
    }

    /// Returns the cosine similarity of `self` and `other`.
    pub(super) fn compute_cosine(&self, other: &Self) -> f32 {
        let products = self.0.iter().zip(&other.0).map(|(&a, &b)| i32::from(a) * i32::from(b));
        products.sum::<i32>() as f32 / (QUANTIZATION_SCALE * QUANTIZATION_SCALE)
    }
}

type Embedding = [f32; DIMENSIONS];

fn normalize_vector(embedding: Embedding) -> Embedding {
    let norm = embedding.iter().map(|component| component * component).sum::<f32>().sqrt();
    embedding.map(|component| component / norm)
}

/// The loaded model graph and weights, shared between threads.
#[derive(Clone)]
pub(super) struct OnnxModel(Arc<rten::Model>);

impl OnnxModel {
    /// Loads the ONNX file content `onnx`. Fails if it is invalid or uses an unregistered operator.
    pub(super) fn from_bytes(onnx: Vec<u8>) -> Result<Self> {
        // Registering only these operators lets the linker omit the others.
        #[rustfmt::skip]
        let operators = op_registry!(
            Add, Cast, Concat, ConstantOfShape, DequantizeLinear, Div, DynamicQuantizeLinear, Equal, Erf, Expand, Gather,
            LayerNormalization, MatMul, MatMulInteger, Mul, Pow, ReduceMean, Reshape, Shape, Slice, Softmax, Sqrt, Sub,
            Transpose, Unsqueeze, Where
        );
        Ok(Self(Arc::new(ModelOptions::with_ops(operators).prepack_weights(true).load(onnx)?)))
    }
}

/// One thread's handle to the model, with its own tokenizer and inference thread pool.
pub(super) struct Encoder {
    model: OnnxModel,
    tokenizer: Tokenizer,
    thread_pool: Arc<ThreadPool>,
}

impl Encoder {
    /// Creates an encoder with `thread_count` inference threads. Fails if `tokenizer_json` is invalid.
    pub(super) fn new(model: &OnnxModel, tokenizer_json: &str, thread_count: usize) -> Result<Self> {
        let tokenizer =
            Tokenizer::from_json(tokenizer_json).map_err(|error| anyhow!("cannot parse tokenizer.json: {error}"))?;
        Ok(Self { model: model.clone(), tokenizer, thread_pool: Arc::new(ThreadPool::with_num_threads(thread_count)) })
    }

    /// Gives the inference thread the lowest scheduling priority. The encoder must have exactly one thread.
    pub(super) fn set_idle_priority(&self) {
        self.thread_pool.run(|| {
            #[cfg(target_os = "linux")]
            // SAFETY: a zeroed sched_param is valid and outlives the call, which affects only this thread.
            unsafe {
                libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_IDLE, &std::mem::zeroed());
            }
            #[cfg(target_os = "macos")]
            // SAFETY: takes no pointers, and affects only the calling thread.
            unsafe {
                libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_BACKGROUND, 0);
            }
        });
    }

    /// Returns the vector of the first [`MAX_PROMPT_TOKENS`] tokens of `text`.
    pub(super) fn encode_prompt(&self, text: &str) -> Result<QuantizedVector> {
        self.compute_embedding(text, MAX_PROMPT_TOKENS).map(QuantizedVector::from_embedding)
    }

    /// Returns the vector of the whole item, followed by the vector of each body passage.
    ///
    /// `passages` is a non-empty result of [`split_passages`]. The item's vector is the mean of all passages, in which the
    /// heading has one third of the weight.
    pub(super) fn encode_passages(&self, passages: &[String]) -> Result<Vec<QuantizedVector>> {
        let (mut sum, mut vectors) = ([0.0; DIMENSIONS], Vec::new());
        for (index, passage) in passages.iter().enumerate() {
            let weight = if index == 0 { 0.5 } else { 1.0 / (passages.len() - 1) as f32 };
            let embedding = self.compute_embedding(passage, MAX_PASSAGE_TOKENS)?;
            for (total, component) in sum.iter_mut().zip(embedding) {
                *total += weight * component;
            }
            vectors.push(QuantizedVector::from_embedding(embedding));
        }
        vectors[0] = QuantizedVector::from_embedding(sum);
        Ok(vectors)
    }

    /// Fails unless the model scores a related pair of sentences above an unrelated pair.
    pub(super) fn run_self_test(&self) -> Result<()> {
        let reference = self.encode_prompt("The car will not start.")?;
        let related = reference.compute_cosine(&self.encode_prompt("My vehicle's engine is dead.")?);
        let unrelated = reference.compute_cosine(&self.encode_prompt("The cake will not rise.")?);
        ensure!(
            related > unrelated,
            "embedding self-test failed: similarity of the related pair ({related:.2}) is not above that of the \
             unrelated pair ({unrelated:.2})"
        );
        Ok(())
    }

    /// Returns the normalized mean of the hidden states of the first `max_tokens` tokens of `text`.
    fn compute_embedding(&self, text: &str, max_tokens: usize) -> Result<Embedding> {
        let text = text.trim_start();
        let text = &text[..text.floor_char_boundary(max_tokens * MAX_BYTES_PER_TOKEN)];
        let options = EncodeOptions { max_chunk_len: Some(max_tokens), overlap: 0 };
        let tokens =
            self.tokenizer.encode(text, Some(options)).map_err(|error| anyhow!("cannot tokenize the text: {error}"))?;
        let token_ids: Vec<_> = tokens.token_ids().iter().map(|&id| id as i32).collect();
        let (ones, zeros) = (vec![1; token_ids.len()], vec![0; token_ids.len()]);

        let model = &self.model.0;
        let mut inputs = Vec::new();
        for (name, values) in [("input_ids", &token_ids), ("attention_mask", &ones), ("token_type_ids", &zeros)] {
            inputs.push((model.node_id(name)?, ValueView::from_shape([1, token_ids.len()], values)?.into()));
        }
        let options = RunOptions::default().with_thread_pool(Some(self.thread_pool.clone()));
        let [states] = model.run_n(inputs, [model.node_id("last_hidden_state")?], Some(options))?;
        let ([_, _, width], states) = states.into_shape_vec::<f32, 3>()?;
        ensure!(width == DIMENSIONS, "the model's embeddings have {width} dimensions, expected {DIMENSIONS}");
        let token_states = states.as_chunks::<DIMENSIONS>().0;
        Ok(normalize_vector(std::array::from_fn(|dimension| token_states.iter().map(|state| state[dimension]).sum())))
    }
}

/// Returns the heading of `item`, followed by the start of its body in passages short enough to have one topic each.
///
/// Returns no passage if most bytes are non-ASCII, because the model supports only English.
pub(super) fn split_passages(item: &Item) -> Vec<String> {
    let mut passages = vec![format!("{}. {}", item.title, item.description.as_deref().unwrap_or_default())];
    let body = &item.body[..item.body.floor_char_boundary(MAX_PASSAGES * MAX_PASSAGE_TOKENS * MAX_BYTES_PER_TOKEN)];
    let mut passage = String::new();
    for line in body.lines().map(str::trim) {
        let text = line.trim_start_matches(['-', '*', '#', '>', ' ']);
        for (index, sentence) in text.split_inclusive(". ").enumerate() {
            let starts_block = index == 0 && text.len() < line.len();
            let ends_passage = passage.trim_end().ends_with('.') && passage.len() >= TARGET_PASSAGE_BYTES;
            if ends_passage
                || starts_block && passage.len() >= TARGET_PASSAGE_BYTES / 3
                || passage.len() >= 3 * TARGET_PASSAGE_BYTES
            {
                passages.push(std::mem::take(&mut passage));
            }
            passage.extend([sentence.trim_end(), " "]);
        }
    }
    if !passage.is_empty() {
        passages.push(passage);
    }
    passages.truncate(1 + MAX_PASSAGES);

    let iter_bytes = || passages.iter().flat_map(|passage| passage.bytes());
    if iter_bytes().filter(u8::is_ascii).count() * 2 < iter_bytes().count() { Vec::new() } else { passages }
}
