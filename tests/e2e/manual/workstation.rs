//! An operator's folder and shell, in which the manual's commands run as they are written.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use lab::{KubeadmCluster, Scratch, run, tool};

use crate::{BINARY, ROOT, block};

pub(crate) struct Workstation {
    folder: Scratch,
    kubeconfig: PathBuf,
}

impl Workstation {
    /// With a copy of the repository's `manifests` and `policies`.
    pub(crate) fn new(cluster: &KubeadmCluster) -> Self {
        let workstation = Self {
            folder: Scratch::new(),
            kubeconfig: cluster.kubeconfig(),
        };
        workstation.run(&format!("mkdir bin; cp -R '{ROOT}/policies' ."));
        for program in ["helm", "kubectl"] {
            workstation.run(&format!("ln -s '{}' bin", tool(program).display()));
        }
        workstation.use_release(ROOT.as_ref(), BINARY.as_ref());
        workstation
    }

    /// Takes `manifests` from this folder, and this binary as `csr-warden`.
    pub(crate) fn use_release(&self, folder: &Path, binary: &Path) {
        let (folder, binary) = (folder.display(), binary.display());
        self.run(&format!(
            "rm -rf manifests; cp -R '{folder}/manifests' .; ln -sf '{binary}' bin/csr-warden"
        ));
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        self.folder.write(name, text);
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    pub(crate) fn command(&self, script: &str) -> Command {
        let path = format!("{}:/usr/bin:/bin", self.folder.join("bin").display());
        let mut shell = lab::isolated("bash");
        shell
            .args(["-o", "pipefail", "-ec", script])
            .current_dir(self.folder.path())
            .env("PATH", path)
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", &self.kubeconfig);
        shell
    }

    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> String {
        run(&mut self.command(script), "")
    }

    /// Runs the commands of the page's block that holds this text, and gives what they printed. Each must end with its
    /// status.
    #[track_caller]
    pub(crate) fn follow(&self, page: &str, holding: &str, statuses: &[i32]) -> String {
        let commands = commands(page, holding);
        assert_eq!(commands.len(), statuses.len(), "{commands:#?}");
        let mut printed = String::new();
        for (command, &status) in commands.iter().zip(statuses) {
            let output = self.command(command).output().unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            println!("{:.0} $ {command}\n{text}", jiff::Timestamp::now());
            assert_eq!(output.status.code(), Some(status), "{command}");
            printed += &text;
        }
        printed
    }
}

/// A block's commands. One that shows their output too has `$ ` before each.
#[track_caller]
pub(crate) fn commands(page: &str, holding: &str) -> Vec<String> {
    let text = block(page, holding).replace("\\\n", " ");
    let prompt = if text.starts_with("$ ") { "$ " } else { "" };
    let lines = text.lines().filter_map(|line| line.strip_prefix(prompt));
    lines
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect()
}
