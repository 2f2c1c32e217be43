//! `pathrule mcp`, tested over stdin and stdout.

pub mod client;
mod protocol;
mod reads;
mod writes;
