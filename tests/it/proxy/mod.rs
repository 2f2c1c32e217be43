//! `pathrule proxy`, tested between a scripted stdio client and scripted HTTP servers on loopback.

mod calls;
mod client;
// On Windows, no environment variable overrides the home directory, so these tests would write to the real one.
#[cfg(unix)]
mod install;
mod network;
mod oauth;
mod server;
mod sessions;
