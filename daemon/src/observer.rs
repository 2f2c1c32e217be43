//! Schedules the observations of each checkout, on a thread of its own so that no hook has to wait for git.
//!
//! A small scope is observed before the hook responds. A large one is observed in the background, and change times
//! then show during which call a file changed.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use moka::sync::Cache;
use parking_lot::{Condvar, Mutex};
use pathrule_policy::rules::Rules;
use pathrule_policy::turn::{Baseline, SmallScope};
use pathrule_shared::memory::MemoryScope;
use pathrule_shared::{Deadline, StateDirectory};

use crate::sessions::SessionDatabase;

const MAX_CHECKOUTS: u64 = 16;
/// Around a tool call, a hook waits for an observation for this fraction of its remaining time.
const CALL_WAIT_DIVISOR: u32 = 3;
/// The pause after a background observation as a multiple of its duration, which limits them to a fifth of the time.
const PAUSE_MULTIPLIER: u32 = 4;
/// Lets a very short call end before the observation that its start requested, so that one observation serves both.
const MIN_PAUSE: Duration = Duration::from_millis(15);
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// The observed checkouts of this process, by workspace root.
pub struct Observer {
    /// A separate connection, so that storing an observation does not hold the lock of the hooks' connection.
    database: Arc<SessionDatabase>,
    checkouts: Cache<PathBuf, Arc<Checkout>>,
}

/// The outcome of waiting for an observation.
pub enum ObservationStatus {
    Complete,
    Pending,
    Failed(String),
}

struct Checkout {
    root: PathBuf,
    schedule: Mutex<Schedule>,
    schedule_changed: Condvar,
    /// The baseline with its stored revision. Only the observing thread locks it.
    cached_baseline: Mutex<(i64, Baseline)>,
}

#[derive(Default)]
struct Schedule {
    /// The rules of the latest request.
    rules: Arc<Rules>,
    /// Requests are numbered. An observation completes all those made before it started.
    requested: u64,
    completed: u64,
    /// The latest request that a hook waits for, and that must start without a pause.
    awaited: u64,
    is_thread_running: bool,
    resume_at: Option<Instant>,
    last_error: Option<String>,
    /// The start of the last successful observation on the file system's clock, or zero.
    observed_at: u64,
    scope_size: ScopeSize,
}

/// What the last observation found about the scope of the rules with the given observation hash.
#[derive(Default)]
enum ScopeSize {
    #[default]
    Unknown,
    Small(u64, SmallScope),
    Large(u64),
}

impl Observer {
    pub fn new(state_directory: Option<StateDirectory>) -> Self {
        Self { database: Arc::new(SessionDatabase::new(state_directory)), checkouts: Cache::new(MAX_CHECKOUTS) }
    }

    /// Observes `root` at the start or end of a call. Waits briefly if the scope is small or its size is not yet known.
    /// `ended_at` is the end of the call's window, if it has ended.
    pub fn observe_around_call(&self, root: &Path, rules: &Arc<Rules>, ended_at: Option<u64>, deadline: Deadline) {
        let checkout = self.get_checkout(root);
        let schedule = checkout.schedule.lock();
        let rules_hash = rules.get_observation_hash();
        let should_wait = match &schedule.scope_size {
            ScopeSize::Small(hash, scope) if *hash == rules_hash && scope.is_unchanged() => {
                if let Some(ended_at) = ended_at {
                    self.database.delete_observed_windows(root, ended_at);
                }
                return;
            }
            ScopeSize::Large(hash) => *hash != rules_hash,
            ScopeSize::Small(..) => true,
            ScopeSize::Unknown => !schedule.is_thread_running,
        };
        drop(schedule);
        self.request_observation(root, rules, should_wait.then(|| deadline.divide_remaining_time(CALL_WAIT_DIVISOR)));
    }

    /// Returns the start of this process's last observation of `root` on the file system's clock, or zero.
    pub fn get_observation_time(&self, root: &Path) -> u64 {
        self.checkouts.get(root).map_or(0, |checkout| checkout.schedule.lock().observed_at)
    }

    /// Starts a background observation of `root`, unless its scope is small and so is observed before each call.
    pub fn observe_between_turns(&self, root: &Path, rules: &Arc<Rules>) {
        if !matches!(self.get_checkout(root).schedule.lock().scope_size, ScopeSize::Small(..)) {
            self.request_observation(root, rules, None);
        }
    }

    /// Observes `root` now and waits until `deadline`, whatever the size of the scope.
    pub fn observe_and_wait(&self, root: &Path, rules: &Arc<Rules>, deadline: Deadline) {
        self.request_observation(root, rules, Some(deadline));
    }

    /// Requests an observation of `root`. With a `deadline`, starts it at once and waits for it until then.
    pub fn request_observation(
        &self,
        root: &Path,
        rules: &Arc<Rules>,
        deadline: Option<Deadline>,
    ) -> ObservationStatus {
        let checkout = self.get_checkout(root);
        let mut schedule = checkout.schedule.lock();
        schedule.rules = rules.clone();
        schedule.requested += 1;
        let request = schedule.requested;
        if !schedule.is_thread_running {
            let (checkout, database) = (checkout.clone(), self.database.clone());
            if let Err(error) = std::thread::Builder::new().spawn(move || checkout.run_observations(&database)) {
                return ObservationStatus::Failed(format!("cannot start a thread: {error}"));
            }
            schedule.is_thread_running = true;
        }
        let Some(deadline) = deadline else { return ObservationStatus::Pending };
        schedule.awaited = request;
        checkout.schedule_changed.notify_all();
        checkout.schedule_changed.wait_while_for(
            &mut schedule,
            |schedule| schedule.completed < request,
            deadline.get_remaining_time(),
        );
        match &schedule.last_error {
            _ if schedule.completed < request => ObservationStatus::Pending,
            Some(error) => ObservationStatus::Failed(error.clone()),
            None => ObservationStatus::Complete,
        }
    }

    /// Waits until `deadline` for the observations of `root` that were requested already.
    pub fn finish_observations(&self, root: &Path, deadline: Deadline) {
        let Some(checkout) = self.checkouts.get(root) else { return };
        let mut schedule = checkout.schedule.lock();
        let request = schedule.requested;
        schedule.awaited = request;
        checkout.schedule_changed.notify_all();
        checkout.schedule_changed.wait_while_for(
            &mut schedule,
            |schedule| schedule.completed < request,
            deadline.get_remaining_time(),
        );
    }

    /// Calls [`Self::finish_observations`] for every checkout, before the process exits.
    pub fn finish_all_observations(&self, deadline: Deadline) {
        for (root, _) in &self.checkouts {
            self.finish_observations(&root, deadline);
        }
    }

    fn get_checkout(&self, root: &Path) -> Arc<Checkout> {
        self.checkouts.get_with_by_ref(root, || {
            Arc::new(Checkout {
                root: root.into(),
                schedule: Mutex::default(),
                schedule_changed: Condvar::new(),
                cached_baseline: Mutex::default(),
            })
        })
    }
}

impl Checkout {
    /// Runs observations until every request is complete.
    fn run_observations(&self, database: &SessionDatabase) {
        let mut schedule = self.schedule.lock();
        while schedule.completed < schedule.requested {
            let resume_at = schedule.resume_at.max(Some(Instant::now() + MIN_PAUSE)).unwrap_or_else(Instant::now);
            let is_unawaited = |schedule: &mut Schedule| schedule.awaited <= schedule.completed;
            self.schedule_changed.wait_while_until(&mut schedule, is_unawaited, resume_at);
            let (request, rules, started_at) = (schedule.requested, schedule.rules.clone(), Instant::now());
            drop(schedule);
            let result = panic::catch_unwind(AssertUnwindSafe(|| self.observe_and_store(&rules, database)))
                .unwrap_or_else(|_| Err(anyhow!("the check panicked")));
            schedule = self.schedule.lock();
            (schedule.scope_size, schedule.last_error) = match result {
                Ok((scope_size, observed_at)) => {
                    schedule.observed_at = observed_at;
                    (scope_size, None)
                }
                Err(error) => (ScopeSize::Large(rules.get_observation_hash()), Some(format!("{error:#}"))),
            };
            schedule.completed = request;
            schedule.resume_at = Some(Instant::now() + MAX_PAUSE.min(started_at.elapsed() * PAUSE_MULTIPLIER));
            self.schedule_changed.notify_all();
        }
        schedule.is_thread_running = false;
    }

    /// Returns the size of the scope, and the start time of the observation.
    fn observe_and_store(&self, rules: &Rules, database: &SessionDatabase) -> Result<(ScopeSize, u64)> {
        let _memory_scope = MemoryScope::enter_scope();
        let small_scope = SmallScope::read_stamps(&self.root, rules);
        let (revision, baseline) = &mut *self.cached_baseline.lock();
        // Another process may observe at the same time, and delete windows that this observation still needs.
        let observed_at = loop {
            let (stored_revision, stored_baseline) =
                database.load_baseline(&self.root, *revision).context("cannot read sessions.db")?;
            if let Some(stored_baseline) = stored_baseline {
                (*revision, *baseline) = (stored_revision, stored_baseline);
            }
            let load_windows = || database.load_workspace_windows(&self.root).context("cannot read sessions.db");
            let observation = baseline.observe_checkout(&self.root, rules, load_windows)?;
            let new_revision = observation.baseline.differs_from(baseline).then_some(observation.started_at as i64);
            let is_stored = database.store_observation(&self.root, &observation, *revision, new_revision);
            if is_stored.context("cannot write sessions.db")? {
                (*revision, *baseline) = (new_revision.unwrap_or(*revision), observation.baseline);
                break observation.started_at;
            }
        };
        let scope_size = match small_scope {
            Some(scope) => ScopeSize::Small(rules.get_observation_hash(), scope),
            None => ScopeSize::Large(rules.get_observation_hash()),
        };
        Ok((scope_size, observed_at))
    }
}
