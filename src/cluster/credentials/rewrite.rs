//! Changes a kubeconfig under kubectl's lock, and so that no reader sees half of it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

const LOCK_TRIES: u32 = 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);
const PRIVATE_MODE: u32 = 0o600;

/// Says whether `change` had new text for the file.
pub(super) fn rewrite(path: &Path, change: impl Fn(&str) -> Option<String>) -> io::Result<bool> {
    let _lock = lock(path)?;
    let Some(text) = change(&fs::read_to_string(path)?) else {
        return Ok(false);
    };
    let path = fs::canonicalize(path)?;
    let old = fs::metadata(&path)?;
    if old.permissions().readonly() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    let draft = Temporary(path.with_added_extension("csr-warden"));
    _ = fs::remove_file(&draft.0);
    let mut file = create_private(&draft.0)?;
    file.write_all(text.as_bytes())?;
    fchown(&file, Some(old.uid()), None)?;
    file.set_permissions(old.permissions())?;
    file.sync_all()?;
    fs::rename(&draft.0, path)?;
    Ok(true)
}

/// A file that is removed on drop.
struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// The lock is a file beside the kubeconfig, which its holder has created.
fn lock(kubeconfig: &Path) -> io::Result<Temporary> {
    let path = kubeconfig.with_added_extension("lock");
    for _ in 0..LOCK_TRIES {
        match create_private(&path) {
            Ok(_) => return Ok(Temporary(path)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                std::thread::sleep(BETWEEN_TRIES)
            }
            Err(error) => return Err(error),
        }
    }
    Err(ErrorKind::ResourceBusy.into())
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(PRIVATE_MODE)
        .open(path)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_kubeconfig_is_replaced_whole_through_its_link_and_only_under_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link, lock] =
            ["real", "config", "config.lock"].map(|name| folder.path().join(name));
        fs::write(&real, "old").unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let renew = || rewrite(&link, |_| Some("new".into()));

        fs::write(&lock, "").unwrap();
        assert!(renew().is_err() && lock.exists());
        assert_eq!(fs::read_to_string(&real).unwrap(), "old");

        fs::remove_file(&lock).unwrap();
        let (mut reader, mut read) = (File::open(&real).unwrap(), String::new());
        assert!(renew().unwrap());
        reader.read_to_string(&mut read).unwrap();
        assert_eq!([read, fs::read_to_string(&real).unwrap()], ["old", "new"]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
