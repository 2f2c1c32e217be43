//! `pathrule proxy`: relays between a client that supports only stdio and a Streamable HTTP server.
//!
//! This file starts and stops the relay. `dispatch` reads the client's messages, `call` forwards each request, and
//! `response` and `event_stream` read the server's messages.

mod backpressure;
mod body;
mod call;
mod diagnostics;
mod dispatch;
mod event_stream;
mod handshake;
mod message;
mod pending;
mod response;
mod session;
mod state;
mod stateless;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pathrule_transport::endpoint::Endpoint;
use pathrule_transport::signals::ShutdownSignals;
use pathrule_transport::stdio::StdoutWriter;
use tokio::runtime::{self, Runtime};
use tokio::time::{sleep, timeout};

pub use self::diagnostics::print_sign_in_prompt;
use self::dispatch::Dispatcher;
use self::state::Relay;

/// How long pending requests may run after stdin closes, so that a hung request cannot keep an orphaned process alive.
const EOF_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long pending requests may run after a signal. Clients kill a server that takes two seconds to exit.
const SIGNAL_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Relays between stdio and `endpoint` until stdin ends, stdout closes or a shutdown signal arrives. Fails if the
/// runtime cannot start or stdin cannot be read.
pub fn run_relay(endpoint: Endpoint) -> Result<()> {
    let runtime = build_runtime()?;
    let result = runtime.block_on(async {
        let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
        let mut signals = ShutdownSignals::register_handlers()?;
        let relay = Arc::new(Relay::new(endpoint, StdoutWriter::spawn_writer(stdout)));
        let mut dispatch_task = tokio::spawn(Dispatcher::new(relay.clone()).run_dispatch_loop(stdin));
        let run_until_eof = async {
            let dispatch_result = (&mut dispatch_task).await;
            _ = timeout(EOF_SHUTDOWN_TIMEOUT, relay.wait_until_idle()).await;
            relay.fail_pending_requests().await;
            dispatch_result?.context("cannot read stdin")
        };
        let result = tokio::select! {
            result = run_until_eof => result,
            () = relay.output.wait_until_closed() => Ok(()),
            () = signals.wait_for_signal() => {
                dispatch_task.abort();
                tokio::select! {
                    () = relay.wait_until_idle() => {}
                    () = sleep(SIGNAL_SHUTDOWN_TIMEOUT) => {}
                    () = signals.wait_for_signal() => {}
                }
                _ = timeout(SIGNAL_SHUTDOWN_TIMEOUT / 4, relay.fail_pending_requests()).await;
                Ok(())
            }
        };
        relay.end_session().await;
        result
    });
    // A thread may be blocked reading stdin or resolving a host name.
    runtime.shutdown_background();
    result
}

/// Signs in to `endpoint` before any client connects, because some clients allow a server only seconds to start. Fails
/// if `endpoint` has static credentials, or if the sign-in fails.
pub fn sign_in(endpoint: &Endpoint) -> Result<()> {
    let oauth_session =
        endpoint.get_oauth_session().context("cannot sign in when the URL or a --header contains credentials")?;
    build_runtime()?
        .block_on(oauth_session.sign_in(print_sign_in_prompt))
        .map_err(|error| anyhow!(endpoint.format_redacted_error(&error)))
}

/// Builds the single-threaded runtime that the dispatcher requires.
fn build_runtime() -> std::io::Result<Runtime> {
    runtime::Builder::new_current_thread().enable_all().build()
}
