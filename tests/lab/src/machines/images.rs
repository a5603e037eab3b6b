//! Kubernetes' own images, made from the lab's programs, since no registry can be reached.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::process::{Scratch, run};
use crate::release::sha256;
use crate::tools::{KUBERNETES, tool};

/// The name that kubeadm and the machines' containerd expect.
const PAUSE: &str = "registry.k8s.io/pause:3.10.1";

/// Writes what every node needs into the folder `node`, and the rest into `control-plane`.
pub(super) fn write_kubernetes(shared: &Scratch) {
    let sleep = tool("sleep");
    write(&shared.join("node/pause.tar"), PAUSE, &[sleep]);
    write(
        &shared.join("node/kube-proxy.tar"),
        &format!("registry.k8s.io/kube-proxy:v{KUBERNETES}"),
        &[tool("kube-proxy"), tool("nft")],
    );
    for program in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        write(
            &shared.join(&format!("control-plane/{program}.tar")),
            &format!("registry.k8s.io/{program}:v{KUBERNETES}"),
            &[tool(program)],
        );
    }
    write(
        &shared.join("control-plane/etcd.tar"),
        &format!("registry.k8s.io/etcd:{}", etcd_version()),
        &[tool("etcd")],
    );
}

pub(super) fn etcd_version() -> String {
    let text = run(Command::new(tool("etcd")).arg("--version"), "");
    text.split_whitespace().nth(2).unwrap().into()
}

/// An archive as `docker save` writes it, with one layer: the programs and their libraries. Only the pause image is
/// started without a command.
fn write(archive: &Path, name: &str, programs: &[PathBuf]) {
    let work = Scratch::new();
    for program in programs {
        let file = program.file_name().unwrap().to_str().unwrap();
        link(program, &work.join(&format!("root/usr/local/bin/{file}")));
        // A Go program that `ldd` calls static may still name the loader, which every other one lists.
        let libraries = Command::new("ldd").arg(program).arg("/bin/true").output();
        for word in String::from_utf8_lossy(&libraries.unwrap().stdout).split_whitespace() {
            if word.starts_with('/') && word.contains(".so") {
                link(word.as_ref(), &work.join(&format!("root{word}")));
            }
        }
    }
    let tar = |args: &[&str]| run(Command::new("tar").current_dir(work.path()).args(args), "");
    tar(&["--dereference", "-C", "root", "-cf", "layer.tar", "."]);

    let layer = sha256(&fs::read(work.join("layer.tar")).unwrap());
    let config = json!({
        "os": "linux",
        "architecture": crate::release::architecture(),
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{layer}")]},
        "config": {"Env": ["PATH=/usr/local/bin"], "Cmd": ["sleep", "infinity"]},
    });
    work.write("config.json", config.to_string());
    let manifest = json!([{"RepoTags": [name], "Config": "config.json", "Layers": ["layer.tar"]}]);
    work.write("manifest.json", manifest.to_string());
    fs::create_dir_all(archive.parent().unwrap()).unwrap();
    let archive = archive.to_str().unwrap();
    tar(&["-cf", archive, "manifest.json", "config.json", "layer.tar"]);
}

fn link(file: &Path, place: &Path) {
    if !place.exists() {
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(file, place).unwrap();
    }
}
