//! A folder that changes the way a mounted ConfigMap does.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::process::Scratch;

/// Each file is a link into `..data`, itself a link to the current generation, which is swapped in one step.
#[derive(Default)]
pub struct Volume {
    scratch: Scratch,
    state: Mutex<(u32, BTreeMap<String, String>)>,
}

impl Volume {
    pub fn path(&self) -> &Path {
        self.scratch.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    /// Adds or replaces these files, all at once.
    pub fn update(&self, changes: &[(&str, &str)]) {
        let (generation, files) = &mut *self.state.lock().unwrap();
        files.extend(
            changes
                .iter()
                .map(|(name, text)| (name.to_string(), text.to_string())),
        );
        let old = format!("..{generation}");
        *generation += 1;
        let new = format!("..{generation}");
        for (name, text) in files.iter() {
            self.scratch.write(&format!("{new}/{name}"), text);
        }
        symlink(&new, self.join("..data_tmp")).unwrap();
        fs::rename(self.join("..data_tmp"), self.join("..data")).unwrap();
        for name in files.keys().filter(|name| !self.join(name).is_symlink()) {
            symlink(format!("..data/{name}"), self.join(name)).unwrap();
        }
        let _ = fs::remove_dir_all(self.join(&old));
    }
}
