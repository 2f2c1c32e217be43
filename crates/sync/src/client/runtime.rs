//! The async runtime on which all team server requests run.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Started on first use, so that a process without a team link does not pay for it.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("team").enable_all().build().expect("cannot start the team client's runtime")
});

/// Runs `future` to completion, and propagates its panic. It can be called from any thread, including one that belongs
/// to another runtime.
pub fn block_on_future<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let result = std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
