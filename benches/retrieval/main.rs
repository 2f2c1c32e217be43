//! Recall, precision and silence of prompt ranking, by kind of prompt. docs/ranking.md describes the files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use pathrule_engine::rank;
use pathrule_engine::snapshot::Snapshot;
use pathrule_search::embedding::model_files::ModelFiles;
use pathrule_search::embedding::{self, EmbeddingIndex, EmbeddingModel};
use pathrule_shared::{Item, Kind, Scope, StateDirectory, WorkspacePath};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Long enough that accuracy does not depend on machine load.
const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Parser)]
struct Args {
    /// The items, as JSON lines [default: each set beside this benchmark]
    #[arg(requires = "prompts")]
    corpus: Option<PathBuf>,
    /// The labelled prompts, as JSON lines
    prompts: Vec<PathBuf>,
    /// Use the held-out halves of the sets beside this benchmark
    #[arg(long, conflicts_with = "corpus")]
    held_out: bool,
    /// Rank with the embedding model in this directory too
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Rank each prompt in a workspace of COUNT items: its relevant items, and random others
    #[arg(long, value_name = "COUNT")]
    items: Option<usize>,
    /// Print each prompt whose results differ from its labels
    #[arg(long)]
    mistakes: bool,
    /// Fail below these percentages
    #[arg(long, value_name = "RECALL,PRECISION,SILENCE", value_delimiter = ',')]
    require: Vec<f64>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// One line of the corpus file.
#[derive(Deserialize)]
struct CorpusItem {
    id: String,
    #[serde(default)]
    kind: Kind,
    title: String,
    description: Option<String>,
    #[serde(default)]
    path: WorkspacePath,
    body: String,
}

/// One line of a prompt file.
#[derive(Deserialize)]
struct Prompt {
    prompt: String,
    #[serde(default)]
    kind: String,
    /// The ids that must be delivered. If there are none, nothing should be delivered.
    relevant: Vec<String>,
    /// The ids that may be delivered without reducing precision.
    #[serde(default)]
    acceptable: Vec<String>,
    /// The paths that the agent accessed before the prompt.
    #[serde(default)]
    recent: Vec<WorkspacePath>,
}

/// The accumulated accuracy of a set of prompts.
#[derive(Default)]
struct AccuracyMetrics {
    prompt_count: usize,
    /// The numerator and denominator of recall, precision and silence, in that order.
    fractions: [(usize, usize); 3],
}

impl AccuracyMetrics {
    fn record_result(&mut self, prompt: &Prompt, delivered: &[&String]) {
        let count_delivered = |ids: &[String]| delivered.iter().filter(|id| ids.contains(id)).count();
        let expects_silence = prompt.relevant.is_empty();
        let outcomes = [
            (count_delivered(&prompt.relevant), prompt.relevant.len()),
            (count_delivered(&[&prompt.relevant[..], &prompt.acceptable].concat()), delivered.len()),
            (usize::from(expects_silence && delivered.is_empty()), usize::from(expects_silence)),
        ];
        self.prompt_count += 1;
        for ((numerator, denominator), (new_numerator, new_denominator)) in self.fractions.iter_mut().zip(outcomes) {
            *numerator += new_numerator;
            *denominator += new_denominator;
        }
    }

    fn get_percentages(&self) -> [Option<f64>; 3] {
        self.fractions
            .map(|(numerator, denominator)| (denominator > 0).then(|| 100.0 * numerator as f64 / denominator as f64))
    }

    fn print_row(&self, name: &str) {
        let [recall, precision, silence] = self
            .get_percentages()
            .map(|percentage| percentage.map_or("-".into(), |percentage| format!("{percentage:.0}")));
        println!("{name:12} {:7} {recall:>7} {precision:>9} {silence:>7}", self.prompt_count);
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    // The state directory is under `target`, so that embeddings are cached between runs.
    let state_directory = StateDirectory::from_root(Path::new(env!("CARGO_TARGET_TMPDIR")).join("retrieval"), "bench");
    if let Some(directory) = &args.model {
        ModelFiles::from_directory(directory)?.install_model(&state_directory)?;
    }
    if let Some(corpus) = &args.corpus {
        return measure_accuracy(&args, &state_directory, corpus, &args.prompts);
    }
    let prompt_file_name = if args.held_out { "held-out.jsonl" } else { "tuning.jsonl" };
    for name in ["clinic-en", "shop-ja"] {
        let dataset_directory = Path::new("benches/retrieval").join(name);
        measure_accuracy(
            &args,
            &state_directory,
            &dataset_directory.join("items.jsonl"),
            &[dataset_directory.join(prompt_file_name)],
        )?;
    }
    Ok(())
}

fn measure_accuracy(
    args: &Args,
    state_directory: &StateDirectory,
    corpus: &Path,
    prompt_files: &[PathBuf],
) -> Result<()> {
    let to_item = |CorpusItem { id, kind, title, description, path, body }| {
        Arc::new(Item { id, kind, title, description, scope: Scope::from_path(path), body, ..Item::default() })
    };
    let mut items: Vec<_> = read_json_lines(corpus)?.into_iter().map(to_item).collect();
    let mut model = None;
    if let Some(directory) = &args.model {
        embedding::index_items(state_directory, ModelFiles::from_directory(directory)?, &items, || ())?;
        model = Some(Arc::new(EmbeddingModel::load_installed(state_directory)?));
    }
    let full_snapshot = build_snapshot(&items, &model);
    for file in prompt_files {
        println!(
            "\n{}: {} items, {}",
            file.display(),
            args.items.unwrap_or(items.len()),
            if model.is_some() { "with the model" } else { "no model" }
        );
        let (mut total, mut by_kind, mut latencies) =
            (AccuracyMetrics::default(), BTreeMap::<_, AccuracyMetrics>::new(), Vec::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for prompt in read_json_lines::<Prompt>(file)? {
            ensure!(
                prompt.relevant.iter().all(|id| full_snapshot.get_item(id).is_some()),
                "the corpus lacks at least one of the relevant items {:?}",
                prompt.relevant
            );
            let sample = args.items.map(|count| {
                rng.shuffle(&mut items);
                items.sort_by_key(|item| !prompt.relevant.contains(&item.id));
                build_snapshot(&items[..count.min(items.len())], &model)
            });
            let start_time = Instant::now();
            let hits = rank::rank_for_prompt(sample.as_ref().unwrap_or(&full_snapshot), &prompt.prompt, &prompt.recent);
            latencies.push(start_time.elapsed());
            let delivered: Vec<_> = hits.iter().map(|hit| &hit.item.id).collect();
            let mut prompt_metrics = AccuracyMetrics::default();
            for metrics in [&mut prompt_metrics, &mut total, by_kind.entry(prompt.kind.clone()).or_default()] {
                metrics.record_result(&prompt, &delivered);
            }
            if args.mistakes && prompt_metrics.fractions.iter().any(|(numerator, denominator)| numerator < denominator)
            {
                println!("{:.70?}\n    expected {:?}, got {delivered:?}", prompt.prompt, prompt.relevant);
            }
        }
        println!("kind         prompts  recall precision silence");
        for (kind, metrics) in &by_kind {
            metrics.print_row(kind);
        }
        total.print_row("all");
        latencies.sort();
        println!("median time  {:.0?}", latencies.get(latencies.len() / 2).context("the prompt file is empty")?);
        let meets_requirements = total
            .get_percentages()
            .iter()
            .zip(&args.require)
            .all(|(actual, minimum)| actual.is_none_or(|actual| actual >= *minimum));
        ensure!(
            meets_requirements,
            "recall, precision or silence is below the required percentages {:?}",
            args.require
        );
    }
    Ok(())
}

/// Builds a snapshot of `items`, and waits until its search index and embeddings are complete.
fn build_snapshot(items: &[Arc<Item>], model: &Option<Arc<EmbeddingModel>>) -> Snapshot {
    let mut snapshot = Snapshot::new(PathBuf::new());
    for item in items {
        snapshot.insert_item(item.clone());
    }
    snapshot.set_vectors(model.clone().map(|model| EmbeddingIndex::new(model, EMBEDDING_TIMEOUT)));
    snapshot.get_search_index();
    while snapshot.get_vectors().is_some_and(|vectors| vectors.count_pending_items() > 0) {
        std::thread::sleep(Duration::from_millis(1));
    }
    snapshot
}

fn read_json_lines<T: DeserializeOwned>(file: &Path) -> Result<Vec<T>> {
    let context = || format!("cannot read {}", file.display());
    let text = std::fs::read_to_string(file).with_context(context)?;
    let records = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    records.collect::<Result<_, _>>().with_context(context)
}
