//! Puts the certificate where the kubelet looks, as the kubelet itself would.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf, absolute};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::Kubeconfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::cannot;
use crate::model::{NODE_PREFIX, X509};

const CURRENT: &str = "kubelet-client-current.pem";

/// Whether the kubelet has an unexpired one for this name, in its folder or through its kubeconfig.
pub fn has_certificate(node: &str, folder: &Path, kubeconfig: &Path) -> bool {
    let users = Kubeconfig::read_from(kubeconfig)
        .map(|config| config.auth_infos)
        .unwrap_or_default();
    let configured = users.into_iter().filter_map(|user| {
        let user = user.auth_info?;
        user.client_certificate_data.map_or_else(
            || fs::read(user.client_certificate?).ok(),
            |data| STANDARD.decode(data).ok(),
        )
    });
    let has_key = |pem: &Vec<u8>| PrivateKeyDer::from_pem_slice(pem).is_ok();
    let own = fs::read(folder.join(CURRENT)).ok().filter(has_key);
    let mut all = own
        .into_iter()
        .chain(configured)
        .filter_map(|pem| X509::from_pem(&pem));
    all.any(|it| {
        it.common_name.strip_prefix(NODE_PREFIX) == Some(node) && it.not_after > Timestamp::now()
    })
}

/// The link to the kubelet's certificate and key.
pub fn current_pair(folder: &Path) -> Result<PathBuf, String> {
    absolute(folder.join(CURRENT)).map_err(|error| cannot("write", folder, error))
}

/// Call it before asking, so that no certificate is issued only to be lost.
pub fn check_writable(folder: &Path) -> Result<(), String> {
    let probe = current_pair(folder)?.with_added_extension("probe");
    write_private(&probe, b"").map(|()| _ = fs::remove_file(probe))
}

/// Has `make` fill a name beside `path`, and then gives it that one in one step.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), String> {
    let (folder, draft) = (
        path.parent().unwrap_or(path),
        path.with_added_extension("new"),
    );
    let work = || {
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(folder)?;
        _ = fs::remove_file(&draft);
        make(&draft).and_then(|()| fs::rename(&draft, path))?;
        File::open(folder)?.sync_all()
    };
    work().map_err(|error| cannot("write", path, error))
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<(), String> {
    replace(path, |draft| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(draft)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    })
}

/// Gives the link. Were that a plain file, the kubelet could not store its first renewal.
pub fn write_certificate(folder: &Path, certificate: &[u8], key: &str) -> Result<PathBuf, String> {
    let folder = absolute(folder).map_err(|error| cannot("write", folder, error))?;
    let file = folder.join(format!(
        "kubelet-client-{}.pem",
        Timestamp::now().strftime("%Y-%m-%d-%H-%M-%S")
    ));
    write_private(
        &file,
        &[certificate.trim_ascii_end(), b"\n", key.as_bytes()].concat(),
    )?;
    replace(&folder.join(CURRENT), |draft| symlink(&file, draft)).map(|()| folder.join(CURRENT))
}

/// With the bootstrap kubeconfig's cluster, and none of its credentials.
pub fn write_kubeconfig(path: &Path, bootstrap: &Path, pair: &Path) -> Result<(), String> {
    let (path, bootstrap) = absolute(path)
        .and_then(|path| Ok((path, absolute(bootstrap)?)))
        .map_err(|error| cannot("write", path, error))?;
    let config = Kubeconfig::read_from(&bootstrap).unwrap_or_default();
    let context = config
        .contexts
        .iter()
        .find(|context| Some(&context.name) == config.current_context.as_ref());
    let name = context.and_then(|context| Some(&context.context.as_ref()?.cluster));
    let cluster = config
        .clusters
        .iter()
        .find(|cluster| Some(&cluster.name) == name);
    let cluster = cluster.ok_or_else(|| cannot("use", &bootstrap, "it has no current cluster"))?;
    let written = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [cluster],
        "users": [{"name": "kubelet", "user": {"client-certificate": pair, "client-key": pair}}],
        "contexts": [{"name": "default", "context": {"cluster": cluster.name, "user": "kubelet"}}],
        "current-context": "default",
    });
    write_private(&path, format!("{written:#}\n").as_bytes())
}
