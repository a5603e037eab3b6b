//! Downloads of official releases, checked against their published SHA-256 sums.

use std::env::consts;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

use crate::process::attempt;

const ETCD: &str = "v3.5.21";
const HELM: &str = "v3.19.0";
const KUSTOMIZE: &str = "v5.7.1";
const COREDNS: &str = "1.12.1";
const PROMETHEUS: &str = "3.5.0";

/// Where one program is published.
#[derive(Debug, Clone)]
pub struct Release {
    pub url: String,
    /// A file that holds either one bare sum or lines of `SUM  FILE`.
    pub sums_url: String,
    /// The program's path in the archive, or `None` if the download is the program.
    pub member: Option<String>,
}

impl Release {
    /// The release of `name` for this machine, with `kubernetes` as the version of Kubernetes' own programs.
    pub fn official(name: &str, kubernetes: &str) -> Option<Self> {
        let os = consts::OS;
        let arch = architecture();
        let github =
            |repo: &str, tag: &str| format!("https://github.com/{repo}/releases/download/{tag}");
        let (folder, file, sums, member) = match name {
            "etcd" => {
                let stem = format!("etcd-{ETCD}-{os}-{arch}");
                let member = format!("{stem}/etcd");
                (
                    github("etcd-io/etcd", ETCD),
                    format!("{stem}.tar.gz"),
                    "SHA256SUMS".into(),
                    Some(member),
                )
            }
            "helm" => {
                let file = format!("helm-{HELM}-{os}-{arch}.tar.gz");
                let sums = format!("{file}.sha256sum");
                (
                    "https://get.helm.sh".into(),
                    file,
                    sums,
                    Some(format!("{os}-{arch}/helm")),
                )
            }
            "kustomize" => {
                let folder = github(
                    "kubernetes-sigs/kustomize",
                    &format!("kustomize%2F{KUSTOMIZE}"),
                );
                let file = format!("kustomize_{KUSTOMIZE}_{os}_{arch}.tar.gz");
                (folder, file, "checksums.txt".into(), Some(name.into()))
            }
            "coredns" => {
                let file = format!("coredns_{COREDNS}_{os}_{arch}.tgz");
                let sums = format!("{file}.sha256");
                (
                    github("coredns/coredns", &format!("v{COREDNS}")),
                    file,
                    sums,
                    Some(name.into()),
                )
            }
            "prometheus" | "promtool" => {
                let folder = github("prometheus/prometheus", &format!("v{PROMETHEUS}"));
                let stem = format!("prometheus-{PROMETHEUS}.{os}-{arch}");
                (
                    folder,
                    format!("{stem}.tar.gz"),
                    "sha256sums.txt".into(),
                    Some(format!("{stem}/{name}")),
                )
            }
            _ if name.starts_with("kube") => {
                let folder = format!("https://dl.k8s.io/release/v{kubernetes}/bin/{os}/{arch}");
                (folder, name.to_owned(), format!("{name}.sha256"), None)
            }
            _ => return None,
        };
        Some(Self {
            url: format!("{folder}/{file}"),
            sums_url: format!("{folder}/{sums}"),
            member,
        })
    }

    /// Puts the program at `target`, whole and verified, or leaves `target` as it was.
    pub fn install(&self, target: &Path) -> Result<(), String> {
        let file = self.url.rsplit('/').next().unwrap_or_default();
        let sums = download(&self.sums_url)?;
        let sums = String::from_utf8_lossy(&sums);
        let published =
            published_sum(&sums, file).ok_or(format!("{} lists no {file}", self.sums_url))?;
        let bytes = download(&self.url)?;
        let actual = sha256(&bytes);
        if actual != published {
            return Err(format!(
                "{} has SHA-256 {actual}, but {published} is published",
                self.url
            ));
        }

        let staging =
            tempfile::tempdir_in(target.parent().unwrap()).map_err(|error| error.to_string())?;
        let mut program = staging.path().join("download");
        fs::write(&program, bytes).map_err(|error| error.to_string())?;
        if let Some(member) = &self.member {
            attempt(
                Command::new("tar")
                    .current_dir(&staging)
                    .args(["-xzf", "download", member]),
            )?;
            program = staging.path().join(member);
        }
        fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
        fs::rename(program, target).map_err(|error| error.to_string())
    }
}

/// This machine's, as Go names it.
pub(crate) fn architecture() -> &'static str {
    match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// The SHA-256 sum in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn published_sum<'a>(sums: &'a str, file: &str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words
            .next()
            .is_none_or(|name| name.rsplit(['/', '*']).next() == Some(file))
            .then_some(sum)
    })
}

fn download(url: &str) -> Result<Vec<u8>, String> {
    let mut client = reqwest::blocking::Client::builder().timeout(Duration::from_secs(900));
    if url.starts_with("http://127.0.0.1:") {
        client = client.no_proxy();
    }
    let client = client.connect_timeout(Duration::from_secs(20)).build();
    let body = client.and_then(|client| client.get(url).send()?.error_for_status()?.bytes());
    body.map(Vec::from).map_err(|error| error.to_string())
}
