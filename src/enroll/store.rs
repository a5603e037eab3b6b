//! Puts the certificate where the kubelet looks, as the kubelet itself would.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf, absolute};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, Kubeconfig, NamedCluster};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::LocalError;
use crate::model::{NODE_PREFIX, X509};

const CURRENT: &str = "kubelet-client-current.pem";
const FOLDER_MODE: u32 = 0o755;
const PRIVATE_MODE: u32 = 0o600;
/// More than a certificate, its key and a kubeconfig take together.
const ROOM_BYTES: usize = 16 << 10;

/// Whether the kubelet has an unexpired certificate for this name, in its folder or through its
/// kubeconfig.
pub(crate) fn has_certificate(node: &str, folder: &Path, kubeconfig: &Path) -> bool {
    if let Ok(pair) = fs::read(folder.join(CURRENT))
        && PrivateKeyDer::from_pem_slice(&pair).is_ok()
        && is_valid_for(node, &pair)
    {
        return true;
    }
    let Ok(config) = Kubeconfig::read_from(kubeconfig) else {
        return false;
    };
    let users = config.auth_infos.into_iter();
    users
        .filter_map(|user| client_certificate(user.auth_info?))
        .any(|pem| is_valid_for(node, &pem))
}

fn client_certificate(user: AuthInfo) -> Option<Vec<u8>> {
    match user.client_certificate_data {
        Some(data) => STANDARD.decode(data).ok(),
        None => fs::read(user.client_certificate?).ok(),
    }
}

fn is_valid_for(node: &str, pem: &[u8]) -> bool {
    let Some(certificate) = X509::from_pem(pem) else {
        return false;
    };
    certificate.common_name.strip_prefix(NODE_PREFIX) == Some(node)
        && certificate.not_after > Timestamp::now()
}

/// The link to the kubelet's certificate and key.
pub(crate) fn current_pair(folder: &Path) -> Result<PathBuf, LocalError> {
    absolute(folder.join(CURRENT)).map_err(cannot_write(folder))
}

/// Call it before asking, so that no certificate is issued only to be lost.
pub(crate) fn check_writable(file: &Path) -> Result<(), LocalError> {
    let file = absolute(file).map_err(cannot_write(file))?;
    let probe = file.with_added_extension("probe");
    write_private(&probe, &[b'#'; ROOM_BYTES])?;
    _ = fs::remove_file(probe);
    Ok(())
}

/// Writes the pair to a dated file, and gives the link to it. Were that link a plain file, the
/// kubelet could not store its first renewal.
pub(crate) fn write_certificate(
    folder: &Path,
    certificate: &[u8],
    key: &str,
) -> Result<PathBuf, LocalError> {
    let folder = absolute(folder).map_err(cannot_write(folder))?;
    let date = Timestamp::now().strftime("%Y-%m-%d-%H-%M-%S");
    let file = folder.join(format!("kubelet-client-{date}.pem"));
    let pair = [certificate.trim_ascii_end(), b"\n", key.as_bytes()].concat();
    write_private(&file, &pair)?;

    let link = folder.join(CURRENT);
    replace(&link, |draft| symlink(&file, draft)).map_err(cannot_write(&link))?;
    Ok(link)
}

/// Writes a kubeconfig with the bootstrap kubeconfig's cluster, and none of its credentials.
pub(crate) fn write_kubeconfig(
    path: &Path,
    bootstrap: &Path,
    pair: &Path,
) -> Result<(), LocalError> {
    let bootstrap = absolute(bootstrap).map_err(cannot_write(path))?;
    let path = absolute(path).map_err(cannot_write(path))?;
    let Some(cluster) = current_cluster(&bootstrap) else {
        return Err(LocalError::NoCurrentCluster(bootstrap));
    };
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [cluster],
        "users": [{"name": "kubelet", "user": {"client-certificate": pair, "client-key": pair}}],
        "contexts": [{"name": "default", "context": {"cluster": cluster.name, "user": "kubelet"}}],
        "current-context": "default",
    });
    write_private(&path, format!("{config:#}\n").as_bytes())
}

fn current_cluster(kubeconfig: &Path) -> Option<NamedCluster> {
    let config = Kubeconfig::read_from(kubeconfig).ok()?;
    let current = config.current_context?;
    let mut contexts = config.contexts.into_iter();
    let context = contexts.find(|context| context.name == current)?.context?;
    let mut clusters = config.clusters.into_iter();
    clusters.find(|cluster| cluster.name == context.cluster)
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<(), LocalError> {
    let write = |draft: &Path| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(PRIVATE_MODE)
            .open(draft)?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    replace(path, write).map_err(cannot_write(path))
}

/// Has `make` create a draft beside `path`, and then renames that, so that `path` is never half
/// written.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new()
        .recursive(true)
        .mode(FOLDER_MODE)
        .create(folder)?;
    let draft = path.with_added_extension("new");
    _ = fs::remove_file(&draft);
    if let Err(error) = make(&draft).and_then(|()| fs::rename(&draft, path)) {
        _ = fs::remove_file(&draft);
        return Err(error);
    }
    File::open(folder)?.sync_all()
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> LocalError {
    move |error| LocalError::Write(path.into(), error)
}
