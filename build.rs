//! Hashes all that decides the program's behaviour, for `lariat::get_build_id`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Relative to the package, so that the hash does not depend on where it is built.
const INPUT_PATHS: [&str; 4] = ["src", "crates", "Cargo.toml", "Cargo.lock"];

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        (path, fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut children: Vec<PathBuf> = entries.collect::<io::Result<_>>()?;
    // Editors keep swap files and dangling lock links under hidden names.
    children.retain(|child| {
        child.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A copy inside another workspace may have no Cargo.lock.
    for path in INPUT_PATHS.into_iter().map(Path::new).filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        hash_tree(path, &mut hasher)?;
    }
    let compiler = env::var_os("RUSTC").expect("Cargo sets RUSTC for build scripts");
    Command::new(compiler).arg("--version").output()?.stdout.hash(&mut hasher);
    println!("cargo::rustc-env=LARIAT_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
