//! The seven commands that a proof needs of a TPM 2.0. Nothing is persisted in it, or left loaded.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::PublicKeyComponents;

use super::cannot;
use crate::attest::tpm::{Binder, P256, P384};
use crate::attest::wire::{Reader, sized, unpadded};

const CREATE_PRIMARY: u32 = 0x131;
const ACTIVATE_CREDENTIAL: u32 = 0x147;
const POLICY_SECRET: u32 = 0x151;
const FLUSH_CONTEXT: u32 = 0x165;
const LOAD_EXTERNAL: u32 = 0x167;
const READ_PUBLIC: u32 = 0x173;
const START_AUTH_SESSION: u32 = 0x176;

const NULL: u32 = 0x4000_0007;
/// The session that gives an empty password.
const PASSWORD: u32 = 0x4000_0009;
const ENDORSEMENT: u32 = 0x4000_000b;
/// Where makers persist the RSA-2048, P-256 and P-384 keys.
const PERSISTED: [u32; 3] = [0x8101_0001, 0x8101_0002, 0x8101_0016];
/// The TCG's default template, L-1, without its `unique` of 256 zeros.
const TEMPLATE: &[u8] = b"\x00\x01\x00\x0b\x00\x03\x00\xb2\x00\x20\
    \x83\x71\x97\x67\x44\x84\xb3\xf8\x1a\x90\xcc\x8d\x46\xa5\xd7\x24\xfd\x52\xd7\x6e\x06\x52\x0b\x64\xf2\xa1\xda\x1b\x33\x14\x69\xaa\
    \x00\x06\x00\x80\x00\x43\x00\x10\x08\x00\x00\x00\x00\x00";
/// It has yielded, is testing itself, or could not start.
const BUSY: [u32; 3] = [0x908, 0x90a, 0x922];
const USER_WITH_AUTH: u32 = 0x40;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its reply is malformed, or its endorsement key is not RSA-2048, P-256 or P-384")]
    Malformed,
    #[error("its endorsement hierarchy has a password; clear that, or use --method ssh")]
    Password,
    #[error("it refused command {0:#x} with code {1:#x}")]
    Refused(u32, u32),
}

pub struct Tpm {
    path: PathBuf,
    device: File,
    loaded: Vec<u32>,
}

pub struct EndorsementKey {
    pub key_info: Vec<u8>,
    handle: u32,
    takes_password: bool,
}

impl EndorsementKey {
    /// From a TPM2B_PUBLIC.
    pub(super) fn read(handle: u32, reply: &mut Reader) -> Option<Self> {
        let mut public = Reader(reply.sized()?);
        let (kind, _hash, attributes, _policy) =
            (public.u16()?, public.u16()?, public.u32()?, public.sized()?);
        let (_cipher_and_scheme, size) = (public.bytes(8)?, public.u16()?);
        let key_info = match (kind, size) {
            (0x01, 2048) => {
                let exponent = Some(public.u32()?)
                    .filter(|e| *e != 0)
                    .unwrap_or(65537)
                    .to_be_bytes();
                PublicKeyComponents {
                    n: public.sized()?,
                    e: unpadded(&exponent),
                }
                .as_der()
                .ok()?
                .as_ref()
                .into()
            }
            (0x23, 3 | 4) => public.u16().and(
                if size == 3 { &P256 } else { &P384 }.key_info(public.sized()?, public.sized()?),
            )?,
            _ => return None,
        };
        Some(Self {
            key_info,
            handle,
            takes_password: attributes & USER_WITH_AUTH != 0,
        })
    }
}

impl Tpm {
    pub fn open(path: &Path) -> Result<Self, String> {
        let open = || match std::fs::metadata(path)?.file_type() {
            kind if kind.is_char_device() => File::options().read(true).write(true).open(path),
            kind if kind.is_socket() => {
                let socket = UnixStream::connect(path)?;
                socket
                    .set_read_timeout(Some(Duration::from_secs(120)))
                    .map(|()| OwnedFd::from(socket).into())
            }
            _ => Err(io::Error::other("it is neither a device nor a socket")),
        };
        let device = open().map_err(|error| cannot("open the TPM", path, error))?;
        Ok(Self {
            path: path.into(),
            device,
            loaded: Vec::new(),
        })
    }

    pub fn endorsement_key(&mut self) -> Result<EndorsementKey, String> {
        self.find_key()
            .map_err(|fault| cannot("use the TPM", &self.path, fault))
    }

    /// The secret in a challenge. The TPM gives it only if the challenge was made for this binder.
    pub fn activate(&mut self, credential: &[u8], binder: &Binder) -> Result<Vec<u8>, String> {
        self.open_credential(credential, binder)
            .map_err(|fault| cannot("answer the challenge with the TPM", &self.path, fault))
    }

    fn find_key(&mut self) -> Result<EndorsementKey, Fault> {
        for handle in PERSISTED {
            match self.call(READ_PUBLIC, &[handle], &[], &[]) {
                Ok(reply) if let Some(key) = EndorsementKey::read(handle, &mut Reader(&reply)) => {
                    return Ok(key);
                }
                Ok(_) | Err(Fault::Refused(..)) => {}
                Err(fault) => return Err(fault),
            }
        }
        let template = sized(&[TEMPLATE, &sized(&[0; 256])].concat());
        // No secret before the template, and no outside data or PCRs after it.
        let reply = self.call(
            CREATE_PRIMARY,
            &[ENDORSEMENT],
            &[PASSWORD],
            &[&sized(&[0; 4]), &template, &[0; 6]],
        )?;
        let (handle, mut reply) = (self.keep(&reply)?, Reader(&reply));
        reply
            .bytes(8)
            .and_then(|_| EndorsementKey::read(handle, &mut reply))
            .ok_or(Fault::Malformed)
    }

    fn open_credential(&mut self, credential: &[u8], binder: &Binder) -> Result<Vec<u8>, Fault> {
        let key = self.find_key()?;
        let object = [
            &sized(&binder.sensitive())[..],
            &sized(&binder.public()),
            &NULL.to_be_bytes(),
        ];
        let reply = self.call(LOAD_EXTERNAL, &[], &[], &object)?;
        let (binder, session) = (
            self.keep(&reply)?,
            if key.takes_password {
                PASSWORD
            } else {
                self.endorsement_session()?
            },
        );
        let reply = self.call(
            ACTIVATE_CREDENTIAL,
            &[binder, key.handle],
            &[PASSWORD, session],
            &[credential],
        )?;
        let mut reply = Reader(&reply);
        Ok(reply
            .u32()
            .and(reply.sized())
            .ok_or(Fault::Malformed)?
            .into())
    }

    fn endorsement_session(&mut self) -> Result<u32, Fault> {
        // A nonce, no salt, the type "policy", no cipher, and SHA-256.
        let parameters = [&sized(&[0; 16])[..], &[0, 0, 0x01, 0, 0x10, 0, 0x0b]];
        let reply = self.call(START_AUTH_SESSION, &[NULL, NULL], &[], &parameters)?;
        let session = self.keep(&reply)?;
        // No nonce, hash, reference or expiry.
        self.call(
            POLICY_SECRET,
            &[ENDORSEMENT, session],
            &[PASSWORD],
            &[&[0; 10]],
        )
        .map(|_| session)
    }

    /// The handle that a reply starts with, which is flushed at the end.
    fn keep(&mut self, reply: &[u8]) -> Result<u32, Fault> {
        let handle = Reader(reply).u32().ok_or(Fault::Malformed)?;
        self.loaded.push(handle);
        Ok(handle)
    }

    /// Gives the reply without its header.
    fn call(
        &mut self,
        code: u32,
        handles: &[u32],
        sessions: &[u32],
        parameters: &[&[u8]],
    ) -> Result<Vec<u8>, Fault> {
        let mut body: Vec<u8> = [code]
            .iter()
            .chain(handles)
            .flat_map(|word| word.to_be_bytes())
            .collect();
        if !sessions.is_empty() {
            body.extend((9 * sessions.len() as u32).to_be_bytes());
            // No nonce, `continueSession`, and an empty password.
            body.extend(
                sessions
                    .iter()
                    .flat_map(|session| session.to_be_bytes().into_iter().chain([0, 0, 1, 0, 0])),
            );
        }
        body.extend(parameters.concat());
        let tag = [0x80, if sessions.is_empty() { 1 } else { 2 }];
        let (command, mut tries) = (
            [&tag[..], &(6 + body.len() as u32).to_be_bytes(), &body].concat(),
            0..50,
        );
        loop {
            match self.transmit(&command)? {
                (0, reply) => return Ok(reply),
                (result, _) if BUSY.contains(&result) && tries.next().is_some() => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                (0x9a2, _) if handles.first() == Some(&ENDORSEMENT) => return Err(Fault::Password),
                (result, _) => return Err(Fault::Refused(code, result)),
            }
        }
    }

    /// An older kernel gives a reply only to the first read.
    fn transmit(&mut self, command: &[u8]) -> Result<(u32, Vec<u8>), Fault> {
        self.device.write_all(command)?;
        let (mut reply, mut chunk) = (Vec::new(), [0; 4096]);
        loop {
            let count = self.device.read(&mut chunk)?;
            reply.extend(
                chunk
                    .get(..count)
                    .filter(|_| count > 0 && reply.len() < chunk.len())
                    .ok_or(Fault::Malformed)?,
            );
            let mut header = Reader(&reply);
            if let (Some(_tag), Some(size), Some(result)) =
                (header.u16(), header.u32(), header.u32())
                && size as usize <= reply.len()
            {
                return Ok((result, header.0.into()));
            }
        }
    }
}

impl Drop for Tpm {
    fn drop(&mut self) {
        for handle in std::mem::take(&mut self.loaded) {
            _ = self.call(FLUSH_CONTEXT, &[handle], &[], &[]);
        }
    }
}
