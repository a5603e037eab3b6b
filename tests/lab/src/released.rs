//! The last release, taken from the project's history and built once.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::process::{Scratch, run};
use crate::tools::cache;

const COMMIT: &str = "ae91daf";

/// A folder that holds that release's `csr-warden` and its `manifests`. Call it before [`crate::sealed`], since the
/// build may download crates.
pub fn last_release() -> PathBuf {
    let folder = cache().join(format!("release-{COMMIT}"));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if folder.join("csr-warden").exists() {
        return folder;
    }
    eprintln!("Building the last release into {}", folder.display());
    let script = format!(
        r#"git -C "$1" archive --output "$PWD/source.tar" {COMMIT}
           tar -xf source.tar
           cargo build --locked --quiet --target-dir target
           cp -R manifests "$2"
           strip -o "$2/partial" target/debug/csr-warden
           mv "$2/partial" "$2/csr-warden""#
    );
    let work = Scratch::new();
    let mut build = Command::new("sh");
    build.current_dir(work.path());
    run(
        build
            .args(["-ec", &script, "sh", crate::PROJECT])
            .arg(&folder),
        "",
    );
    folder
}
