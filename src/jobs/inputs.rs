//! The input files of a job, and the fingerprint that detects changes to them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::case::ModelSpec;
use super::{RunnerContext, process};

/// Must never change: the hash of the contents names the checkpoint directory of a job, which later
/// builds must find.
const HASH_PREFIX: &[u8] = b"0.1.0";

/// The JSON output of `lariat inputs`.
#[derive(Default, Serialize, Deserialize)]
pub struct InputListing {
    /// The model and its included files, in the order of first inclusion.
    pub files: Vec<String>,
    /// For each `#include`: the index in `files` of its file, its byte offset, and the index of its
    /// target.
    pub inclusions: Vec<[u32; 3]>,
    /// The properties that `check` verifies by default, or `None` if the model has an error.
    pub properties: Option<Vec<String>>,
    /// The names given with `-D` that the model never mentions, each with a hint if there is one.
    pub unused_macros: BTreeMap<String, Option<String>>,
    /// An error message for each `-D` that the model overrides.
    pub override_errors: Vec<String>,
}

#[derive(Default)]
pub(super) struct JobInputs {
    pub listing: InputListing,
    /// A hash of the file contents and the include targets, or `None` if `lariat inputs` failed.
    pub fingerprint: Option<String>,
}

impl JobInputs {
    /// Lists the inputs of `model` in a child process, because the front end may crash or hang.
    pub fn from_model(
        model: &ModelSpec,
        root: &Path,
        timeout: Option<Duration>,
        context: RunnerContext,
    ) -> JobInputs {
        let mut command = Command::new(context.executable);
        command.arg("inputs").args(model.list_arguments()).current_dir(root);
        let output = process::run_process(command, Stdio::null(), timeout, context.stop).ok();
        let listing = output.filter(|output| output.get_status().success()).and_then(|output| {
            serde_json::from_reader::<_, InputListing>(BufReader::new(output.stdout)).ok()
        });
        let fingerprint = listing.as_ref().map(|listing| compute_fingerprint(listing, root));
        JobInputs { listing: listing.unwrap_or_default(), fingerprint }
    }

    pub fn list_paths(&self, root: &Path) -> impl Iterator<Item = PathBuf> {
        self.listing.files.iter().map(move |name| root.join(name))
    }

    /// Returns whether the fingerprint has changed. The includes are resolved again, because a new
    /// file can shadow an included file without modifying any file.
    pub fn have_changed(
        &self,
        model: &ModelSpec,
        root: &Path,
        timeout: Option<Duration>,
        context: RunnerContext,
    ) -> bool {
        let Some(previous) = &self.fingerprint else { return false };
        let has_no_includes = self.listing.properties.is_some()
            && !self.list_paths(root).skip(1).any(|path| path.exists());
        if has_no_includes {
            return *previous != compute_fingerprint(&self.listing, root);
        }
        // A job that has finished is recorded even if the batch is stopping.
        let context = RunnerContext { stop: &AtomicBool::new(false), ..context };
        JobInputs::from_model(model, root, timeout, context).fingerprint.as_ref() != Some(previous)
    }
}

/// Returns the part of `fingerprint` that covers the contents of the files.
pub(super) fn get_contents_hash(fingerprint: &str) -> &str {
    fingerprint.split_once('-').map_or(fingerprint, |(contents_hash, _)| contents_hash)
}

fn compute_fingerprint(listing: &InputListing, root: &Path) -> String {
    let (mut contents, mut inclusions) = (Xxh3::new(), Xxh3::new());
    contents.update(HASH_PREFIX);
    for name in &listing.files {
        // A source that is not a file, such as the command line, hashes to 0.
        contents.update(&hash_file(&root.join(name)).unwrap_or(0).to_le_bytes());
    }
    listing
        .inclusions
        .as_flattened()
        .iter()
        .for_each(|index| inclusions.update(&index.to_le_bytes()));
    format!("{:032x}-{:016x}", contents.digest128(), inclusions.digest())
}

fn hash_file(path: &Path) -> io::Result<u128> {
    let (mut file, mut hash, mut block) = (File::open(path)?, Xxh3::new(), [0; 1 << 16]);
    loop {
        match file.read(&mut block)? {
            0 => return Ok(hash.digest128()),
            length => hash.update(&block[..length]),
        }
    }
}
