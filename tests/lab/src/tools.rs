//! Finds the programs that the lab runs, and installs the missing ones into a cache.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{attempt, local};
use crate::release::Release;

/// The Kubernetes version that tests run against.
pub const KUBERNETES: &str = "1.34.3";
/// The last minor version whose API server lets a node ask for another node's name.
pub const OLD_KUBERNETES: &str = "1.30.3";
const NETBOX: &str = "4.7.3";

/// The path of a Kubernetes program, `etcd`, `helm`, `kustomize`, `coredns`, `prometheus`, `promtool`, or
/// anything else on `PATH`.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    kube_tool(KUBERNETES, name)
}

/// Like [`tool`], for a given Kubernetes version.
///
/// Looks in `KUBEBUILDER_ASSETS`, the cache and `PATH`, then installs from a package or the official
/// release. Kubernetes and etcd are not taken from `PATH`, where their version is anyone's guess.
#[track_caller]
pub fn kube_tool(version: &str, name: &str) -> PathBuf {
    let assets = env::var_os("KUBEBUILDER_ASSETS").filter(|_| version == KUBERNETES);
    let cache = cache().join(format!("kube-{version}"));
    let versioned = name.starts_with("kube") || name == "etcd";
    let found = assets
        .map(|dir| Path::new(&dir).join(name))
        .into_iter()
        .chain([cache.join("bin").join(name)])
        .find(|path| path.is_file())
        .or_else(|| if versioned { None } else { on_path(name) });
    match found.map_or_else(|| install(&cache, version, name), Ok) {
        Ok(path) => path,
        Err(why) => {
            let place = if versioned {
                "in the folder that KUBEBUILDER_ASSETS names"
            } else {
                "on PATH"
            };
            panic!("{name} is missing: install it {place}.\n{why}")
        }
    }
}

/// A command for a program that holds or exports an inventory. They share one environment, which is made on first use.
#[track_caller]
pub fn inventory_tool(name: &str) -> Command {
    let folder = inventory_folder();
    let (prefix, whole) = (folder.join("env"), folder.join("installed"));
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let path = env::var("PATH")
        .map(|path| format!("{}:{path}", prefix.join("bin").display()))
        .unwrap();
    if !whole.exists() || !prefix.join("bin").join(name).exists() {
        eprintln!(
            "Installing NetBox, moto, Ansible and OpenTofu into {}",
            folder.display()
        );
        let _ = fs::remove_dir_all(&prefix);
        let packages = [
            "python=3.12",
            "pip",
            "postgresql",
            "redis-server",
            "opentofu",
            "jq",
        ];
        conda_create(&prefix, &packages).unwrap_or_else(|why| panic!("{name} is missing: {why}"));
        let packages = [
            &format!("netbox=={NETBOX}"),
            "moto[server]==5.2.5",
            "ansible-core",
        ];
        crate::run(
            Command::new(prefix.join("bin/pip"))
                .env("PATH", &path)
                .args(["install", "--quiet"])
                .args(packages),
            "",
        );
        fs::write(whole, "").unwrap();
    }
    let mut command = local(prefix.join("bin").join(name));
    command.env("PATH", path).env("LC_ALL", "C.UTF-8");
    command
}

pub(crate) fn inventory_folder() -> PathBuf {
    let folder = cache().join(format!("netbox-{NETBOX}"));
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn conda_create(prefix: &Path, packages: &[&str]) -> Result<(), String> {
    let conda = ["micromamba", "conda"]
        .into_iter()
        .find_map(on_path)
        .ok_or("no micromamba or conda")?;
    let options = [
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel=conda-forge",
        "--prefix",
    ];
    attempt(Command::new(conda).args(options).arg(prefix).args(packages))
}

pub(crate) fn cache() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME")
        .filter(|dir| !dir.is_empty())
        .map(PathBuf::from);
    base.or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("no home folder")
        .join("csr-warden")
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

/// `cache/bin/name` appears last and in one step, so an interrupted install is never mistaken for a whole one.
fn install(cache: &Path, version: &str, name: &str) -> Result<PathBuf, String> {
    let release = Release::official(name, version).ok_or("The lab has no download for it.")?;
    let target = cache.join("bin").join(name);
    fs::create_dir_all(cache.join("bin"))
        .map_err(|error| format!("{}: {error}", cache.display()))?;
    let lock = File::create(cache.join("lock"))
        .map_err(|error| format!("{}: {error}", cache.display()))?;
    lock.lock().unwrap();
    if target.is_file() {
        return Ok(target);
    }
    eprintln!("Installing {name} into {}", cache.display());
    // conda-forge's Prometheus comes without promtool.
    let packaged = match name {
        "promtool" => from_debian(cache, name, &target),
        _ => from_conda(cache, version, name, &target),
    };
    if let Err(packaged) = packaged {
        release
            .install(&target)
            .map_err(|official| format!("package: {packaged}\nrelease: {official}"))?;
    }
    Ok(target)
}

/// Unpacks one program from its Debian package, which needs no root.
fn from_debian(cache: &Path, name: &str, target: &Path) -> Result<(), String> {
    let staging = tempfile::tempdir_in(cache).map_err(|error| error.to_string())?;
    // Debian 13 gave promtool a package of its own.
    let script = "(apt-get download promtool || apt-get download prometheus) && dpkg-deb --extract ./*.deb .";
    attempt(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&staging),
    )?;
    fs::rename(staging.path().join("usr/bin").join(name), target).map_err(|error| error.to_string())
}

fn from_conda(cache: &Path, version: &str, name: &str, target: &Path) -> Result<(), String> {
    let package = match name {
        "kubectl" => format!("kubernetes-client={version}"),
        "kubelet" | "kubeadm" => format!("kubernetes-node={version}"),
        "helm" => "kubernetes-helm".into(),
        _ if name.starts_with("kube-") => format!("kubernetes-server={version}"),
        _ => name.into(),
    };
    let prefix = cache.join(package.replace('=', "-"));
    if !prefix.exists() {
        // These are Go programs, which still run after their prefix moves.
        let partial = cache.join("partial");
        let _ = fs::remove_dir_all(&partial);
        conda_create(&partial, &[&package])?;
        fs::rename(&partial, &prefix).unwrap();
    }
    let program = prefix.join("bin").join(name);
    if !program.is_file() {
        return Err(format!("{package} has no {name}"));
    }
    let _ = fs::remove_file(target);
    symlink(
        Path::new("..").join(program.strip_prefix(cache).unwrap()),
        target,
    )
    .map_err(|e| e.to_string())
}
