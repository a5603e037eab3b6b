//! A cgroup for one machine in each of the host's hierarchies.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::wait::until;

const ROOT: &str = "/sys/fs/cgroup";

pub(super) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    pub(super) fn new(name: &str) -> Self {
        let mut folders = Vec::new();
        for line in fs::read_to_string("/proc/self/cgroup").unwrap().lines() {
            let parent = parent_for(line);
            let folder = parent.join(name);
            fs::create_dir(&folder).unwrap();
            // In version 1 a new cpuset has no processors and no memory.
            if line.contains(":cpuset:") {
                for file in ["cpuset.cpus", "cpuset.mems"] {
                    fs::write(folder.join(file), fs::read(parent.join(file)).unwrap()).unwrap();
                }
            }
            folders.push(folder);
        }
        Self(folders)
    }

    /// A command that runs in these cgroups.
    pub(super) fn command(&self, program: &str) -> Command {
        let mut script = String::new();
        for folder in &self.0 {
            script += &format!("echo $$ >'{}/cgroup.procs'; ", folder.display());
        }
        script += r#"exec "$@""#;
        let mut command = Command::new("sh");
        command.args(["-ec", &script, "sh", program]);
        command
    }
}

/// Takes a line of `/proc/self/cgroup`. Machines go under the test's own cgroup, so that its limits hold for them. With
/// version 2 alone they go beside it, since there a cgroup that has processes passes no controllers on.
fn parent_for(line: &str) -> PathBuf {
    let (_, line) = line.split_once(':').unwrap();
    let (controllers, own) = line.split_once(':').unwrap();
    if Path::new(ROOT).join("cgroup.controllers").exists() {
        let beside = Path::new(own).parent().unwrap_or(Path::new("/"));
        return format!("{ROOT}{}", beside.display()).into();
    }
    let hierarchy = match controllers {
        "" => "unified",
        named => named.trim_start_matches("name="),
    };
    format!("{ROOT}/{hierarchy}{own}").into()
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        until("a machine's processes to end", || {
            let mut find = Command::new("find");
            find.args(&self.0).args(["-type", "d", "-delete"]);
            _ = find.output();
            !self.0.iter().any(|folder| folder.exists())
        });
    }
}
