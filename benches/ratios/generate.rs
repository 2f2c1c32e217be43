//! Seeded workspaces: a directory tree with items of 1.5 KB on average, whose word frequencies follow Zipf's law.

use fastrand::Rng;
use pathrule_shared::Kind;

use crate::sandbox::Sandbox;

const VOCABULARY_SIZE: usize = 30_000;
const ITEMS_PER_DIRECTORY: usize = 5;
const TOP_LEVEL_DIRECTORY_COUNT: usize = 8;
/// One item in this many is scoped to the workspace root.
const ROOT_ITEM_INTERVAL: usize = 50;
const GLOBS: &[&str] = &["**/*.ts", "*.{ts,tsx}", "**/*.rs", "**/*.test.ts", "*.sql", "**/*.py, !scripts/**"];

/// A generated workspace.
pub struct GeneratedWorkspace {
    /// The sandbox that contains the workspace.
    pub sandbox: Sandbox,
    /// The items, in order of creation.
    pub items: Vec<GeneratedItem>,
    /// The directories, relative to the repository root. Each contains `main.ts`, and has its own rule without globs.
    pub directories: Vec<String>,
    /// The vocabulary of the items.
    pub vocabulary: Vocabulary,
}

/// The metadata of a generated item.
pub struct GeneratedItem {
    /// The item id.
    pub id: String,
    /// The item kind.
    pub kind: Kind,
    /// The title, which has six words.
    pub title: String,
}

/// Random pronounceable words, ordered by descending frequency.
pub struct Vocabulary(Vec<String>);

impl Vocabulary {
    fn new(rng: &mut Rng) -> Self {
        let choose_letter =
            |rng: &mut Rng, alphabet: &str| rng.choice(alphabet.as_bytes()).map(|&byte| char::from(byte));
        let mut next_word = || {
            let syllable_count = rng.usize(2..=4);
            (0..syllable_count)
                .flat_map(|_| [choose_letter(rng, "bcdfghklmnprstvw"), choose_letter(rng, "aeiou")])
                .flatten()
                .collect()
        };
        Self((0..VOCABULARY_SIZE).map(|_| next_word()).collect())
    }

    /// Returns `count` space-separated words, drawn according to Zipf's law.
    pub fn generate_phrase(&self, rng: &mut Rng, count: usize) -> String {
        let mut next_word = || self.0[(VOCABULARY_SIZE as f64).powf(rng.f64()) as usize - 1].as_str();
        (0..count).map(|_| next_word()).collect::<Vec<_>>().join(" ")
    }

    /// Returns sentences whose total length is approximately `byte_count`.
    pub fn generate_text(&self, rng: &mut Rng, byte_count: usize) -> String {
        let mut text = String::new();
        while text.len() + 40 < byte_count {
            let count = rng.usize(6..18);
            text += &(self.generate_phrase(rng, count) + ".\n");
        }
        text
    }
}

/// Generates a workspace with `item_count` items. The same `seed` produces the same workspace.
pub fn generate_workspace(item_count: usize, seed: u64) -> GeneratedWorkspace {
    let mut rng = Rng::with_seed(seed);
    let vocabulary = Vocabulary::new(&mut rng);
    let sandbox = Sandbox::new();
    let mut directories: Vec<String> = Vec::new();
    for index in 0..item_count.div_ceil(ITEMS_PER_DIRECTORY) {
        let mut prefix = String::new();
        if index >= TOP_LEVEL_DIRECTORY_COUNT {
            let parent = &directories[rng.usize(..index)];
            if parent.matches('/').count() < 5 {
                prefix = format!("{parent}/");
            }
        }
        directories.push(format!("{prefix}{}{index}", vocabulary.generate_phrase(&mut rng, 1)));
        sandbox.write_file(&format!("{}/main.ts", directories[index]), "export function start() {\n  run();\n}\n");
    }
    let mut items = Vec::new();
    for index in 0..item_count {
        let is_directory_rule = index < directories.len();
        let kind = match rng.usize(..10) {
            draw if is_directory_rule || draw < 3 => Kind::Rule,
            3..9 => Kind::Memory,
            _ => Kind::Skill,
        };
        let (id, title) = (format!("{kind}-{index}"), vocabulary.generate_phrase(&mut rng, 6));
        let directory = if is_directory_rule {
            &directories[index]
        } else if index.is_multiple_of(ROOT_ITEM_INTERVAL) {
            ""
        } else {
            &directories[rng.usize(..directories.len())]
        };
        let mut front_matter =
            format!("title: {title}\ndescription: {}\npath: /{directory}", vocabulary.generate_phrase(&mut rng, 12));
        if kind == Kind::Rule {
            front_matter += &format!("\npriority: {}", rng.choice(["high", "medium", "low"]).unwrap());
            if !is_directory_rule && rng.bool() {
                front_matter += &format!("\nglobs: {}", rng.choice(GLOBS).unwrap());
            }
        }
        let byte_count = rng.usize(300..2300);
        let body = vocabulary.generate_text(&mut rng, byte_count);
        match kind {
            Kind::Rule => sandbox.write_rule(&id, &front_matter, &body),
            Kind::Memory => sandbox.write_memory(&id, &front_matter, &body),
            Kind::Skill => sandbox.write_skill(&id, &front_matter, &body),
        }
        items.push(GeneratedItem { id, kind, title });
    }
    GeneratedWorkspace { sandbox, items, directories, vocabulary }
}

impl GeneratedWorkspace {
    /// Starts the supervisor, and waits until it has loaded and indexed the workspace.
    pub fn warm_up(&self) {
        let agent = self.sandbox.create_agent("warm-up");
        agent.start_session("startup");
        agent.submit_prompt(&self.items[0].title);
        // The supervisor executes this query, so the command returns after the supervisor has built its index.
        self.sandbox.run_pathrule(&["context", &self.items[0].title]).assert_success();
        std::thread::sleep(std::time::Duration::from_millis(700 + self.items.len() as u64 / 20));
    }

    /// Returns a random file that is in the scope of some items, relative to the repository root.
    pub fn choose_file(&self, rng: &mut Rng) -> String {
        format!("{}/main.ts", rng.choice(&self.directories).unwrap())
    }
}
