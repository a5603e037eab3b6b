//! Sends a command to a TPM's device or socket, and reads its reply.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use tpm2_protocol::basic::{TpmUint16, TpmUint32};
use tpm2_protocol::constant::TPM_MAX_COMMAND_SIZE;
use tpm2_protocol::data::{TpmSt, TpmsAuthCommand};
use tpm2_protocol::frame::{TpmFrame, tpm_marshal_command};
use tpm2_protocol::{TpmUnmarshal, TpmWriter};

use super::TpmError;

const SOCKET_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 4096;

const SUCCESS: u32 = 0;
const YIELDED: u32 = 0x908;
const TESTING: u32 = 0x90a;
const RETRY: u32 = 0x922;
const MAX_RETRIES: u32 = 50;
const BEFORE_RETRY: Duration = Duration::from_millis(100);

pub(super) struct Device(File);

struct Reply {
    code: u32,
    /// What follows the header.
    body: Vec<u8>,
}

impl Device {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file_type = std::fs::metadata(path)?.file_type();
        if file_type.is_char_device() {
            return File::options().read(true).write(true).open(path).map(Self);
        }
        if !file_type.is_socket() {
            return Err(io::Error::other("it is neither a device nor a socket"));
        }
        let socket = UnixStream::connect(path)?;
        socket.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        Ok(Self(OwnedFd::from(socket).into()))
    }

    /// Gives the reply without its header. While the TPM is busy, it tries again.
    pub(super) fn call(
        &mut self,
        command: &impl TpmFrame,
        sessions: &[TpmsAuthCommand],
    ) -> Result<Vec<u8>, TpmError> {
        let tag = if sessions.is_empty() {
            TpmSt::NoSessions
        } else {
            TpmSt::Sessions
        };
        let mut buffer = [0; TPM_MAX_COMMAND_SIZE];
        let mut writer = TpmWriter::new(&mut buffer);
        tpm_marshal_command(command, tag, sessions, &mut writer)?;

        let mut retries = 0;
        loop {
            self.0.write_all(writer.as_bytes())?;
            let reply = self.read_reply()?;
            match reply.code {
                SUCCESS => return Ok(reply.body),
                YIELDED | TESTING | RETRY if retries < MAX_RETRIES => {
                    retries += 1;
                    std::thread::sleep(BEFORE_RETRY);
                }
                code => {
                    let command = command.cc().value();
                    return Err(TpmError::Refused { command, code });
                }
            }
        }
    }

    /// An older kernel gives a reply only to the first read, so each read has room for all of it.
    fn read_reply(&mut self) -> Result<Reply, TpmError> {
        let mut received = Vec::new();
        let mut chunk = [0; MAX_REPLY_BYTES];
        loop {
            let count = self.0.read(&mut chunk)?;
            if count == 0 || received.len() >= MAX_REPLY_BYTES {
                return Err(TpmError::Malformed);
            }
            received.extend(chunk.iter().take(count));
            if let Some(reply) = whole_reply(&received) {
                return Ok(reply);
            }
        }
    }
}

/// `None` while some of it has yet to come. The code stays a number, since a maker may have codes
/// of its own.
fn whole_reply(received: &[u8]) -> Option<Reply> {
    let (_tag, rest) = TpmUint16::unmarshal(received).ok()?;
    let (size, rest) = TpmUint32::unmarshal(rest).ok()?;
    let (code, body) = TpmUint32::unmarshal(rest).ok()?;
    if received.len() < size.value() as usize {
        return None;
    }
    Some(Reply {
        code: code.value(),
        body: body.into(),
    })
}
