//! The socket protocol: one request frame, then one response frame, on each connection.
//!
//! A frame is a little-endian `u32` length followed by a body of that many bytes. The body is a sequence of fields,
//! each prefixed with its length in the same way. Both ends are the same build, so there is no version negotiation.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Deadline, limits};

/// A frame with an empty body. The supervisor sends it before a response to show that it is still working.
pub const KEEP_ALIVE_FRAME: [u8; 4] = [0; 4];

/// The payload with which `pathrule doctor` tests a hook. The hook echoes it, and no invocation is recorded.
pub const PROBE_PAYLOAD: &str = "pathrule doctor";

/// The argument after the event name that distinguishes a user-level hook from a project-level hook.
pub const USER_FLAG: &str = "--user";

/// A request to the supervisor.
pub enum IpcRequest<'a> {
    /// Handles a hook invocation.
    Hook(HookCall<'a>),
    /// Executes this JSON-encoded workspace query.
    Query(&'a [u8]),
    /// Returns the supervisor's status.
    Status,
    /// Stops the supervisor.
    Stop,
}

/// An unparsed invocation of `pathrule-hook CLIENT EVENT`.
#[derive(Clone, Debug, Default)]
pub struct HookCall<'a> {
    /// The `CLIENT` argument.
    pub client: &'a str,
    /// The `EVENT` argument.
    pub event: &'a str,
    /// Whether [`USER_FLAG`] was passed.
    pub is_user_hook: bool,
    /// The hook process's working directory, used if the payload specifies none.
    pub cwd: PathBuf,
    /// The hook's standard input.
    pub payload: &'a [u8],
    /// Whether the input exceeded the size limit, so that `payload` is only a prefix of it.
    pub is_truncated: bool,
    /// The deadline of all work for this call, measured from the start of the hook process.
    pub deadline: Deadline,
}

/// The output and exit status of the hook process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookOutput {
    /// The bytes to write to standard output.
    pub stdout: Vec<u8>,
    /// If set, the hook writes this to standard error and exits with status 2, which is the only way to block some
    /// clients.
    pub block_reason: Option<Vec<u8>>,
}

impl<'a> IpcRequest<'a> {
    /// Encodes the request as a frame.
    pub fn encode_frame(&self) -> Vec<u8> {
        match self {
            Self::Hook(call) => {
                let cwd = call.cwd.to_string_lossy();
                let (client, event) = (call.client.as_bytes(), call.event.as_bytes());
                let flags = [call.is_user_hook, call.is_truncated].map(u8::from);
                build_frame(&[b"hook", client, event, cwd.as_bytes(), &flags, &call.deadline.to_bytes(), call.payload])
            }
            Self::Query(json) => build_frame(&[b"query", json]),
            Self::Status => build_frame(&[b"status"]),
            Self::Stop => build_frame(&[b"stop"]),
        }
    }

    /// Decodes the `body` of a request frame. Returns `None` if it is malformed.
    pub fn decode_body(body: &'a [u8]) -> Option<Self> {
        let decode_text = |bytes| str::from_utf8(bytes).ok();
        Some(match split_fields(body)?[..] {
            [b"hook", client, event, cwd, &[is_user_hook, is_truncated], deadline, payload] => Self::Hook(HookCall {
                client: decode_text(client)?,
                event: decode_text(event)?,
                is_user_hook: is_user_hook != 0,
                cwd: Path::new(decode_text(cwd)?).into(),
                payload,
                is_truncated: is_truncated != 0,
                deadline: Deadline::from_bytes(deadline.try_into().ok()?),
            }),
            [b"query", json] => Self::Query(json),
            [b"status"] => Self::Status,
            [b"stop"] => Self::Stop,
            _ => return None,
        })
    }
}

impl HookOutput {
    /// Encodes the output as a frame.
    pub fn encode_frame(&self) -> Vec<u8> {
        match &self.block_reason {
            Some(reason) => build_frame(&[&self.stdout, reason]),
            None => build_frame(&[&self.stdout]),
        }
    }

    /// Decodes the `body` of a response frame. Returns `None` if it is malformed.
    pub fn decode_body(body: &[u8]) -> Option<Self> {
        match split_fields(body)?[..] {
            [stdout] => Some(Self { stdout: stdout.into(), block_reason: None }),
            [stdout, reason] => Some(Self { stdout: stdout.into(), block_reason: Some(reason.into()) }),
            _ => None,
        }
    }
}

/// Encodes `fields` as one frame.
pub fn build_frame(fields: &[&[u8]]) -> Vec<u8> {
    let length: usize = fields.iter().map(|field| 4 + field.len()).sum();
    let mut bytes = Vec::with_capacity(4 + length);
    bytes.extend((length as u32).to_le_bytes());
    for field in fields {
        bytes.extend((field.len() as u32).to_le_bytes());
        bytes.extend_from_slice(field);
    }
    bytes
}

/// Splits the `body` of a frame into its fields. Returns `None` if a field is truncated.
pub fn split_fields(mut body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while let Some((length, rest)) = body.split_first_chunk() {
        let (field, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        fields.push(field);
        body = rest;
    }
    body.is_empty().then_some(fields)
}

/// Returns the body length in bytes that `header` declares. Fails if it exceeds twice [`limits::MAX_MESSAGE_BYTES`].
pub fn parse_body_length(header: [u8; 4]) -> io::Result<usize> {
    const MAX_BODY_BYTES: usize = 2 * limits::MAX_MESSAGE_BYTES;
    let length = u32::from_le_bytes(header) as usize;
    if length > MAX_BODY_BYTES {
        return Err(io::Error::other(format!("frame of {length} bytes exceeds the limit of {MAX_BODY_BYTES} bytes")));
    }
    Ok(length)
}

/// Reads one frame from `source` and returns its body, skipping keep-alive frames. Fails if the frame is truncated or too large.
pub fn read_frame(source: impl Read) -> io::Result<Vec<u8>> {
    // The buffer is large enough to receive a typical response in one system call.
    let mut source = io::BufReader::with_capacity(16 << 10, source);
    let mut header = KEEP_ALIVE_FRAME;
    while header == KEEP_ALIVE_FRAME {
        source.read_exact(&mut header)?;
    }
    let mut body = vec![0; parse_body_length(header)?];
    source.read_exact(&mut body)?;
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_frame_skips_keep_alive_frames_and_rejects_truncated_frame() {
        let output = HookOutput { stdout: b"{}".into(), block_reason: Some(b"no".into()) };
        let bytes = [&KEEP_ALIVE_FRAME[..], &KEEP_ALIVE_FRAME, &output.encode_frame()].concat();
        assert_eq!(HookOutput::decode_body(&read_frame(&bytes[..]).unwrap()), Some(output));
        for length in 0..bytes.len() {
            assert!(read_frame(&bytes[..length]).is_err());
        }
    }
}
