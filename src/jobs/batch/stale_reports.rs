//! Removes the reports of the previous run, so that they cannot be mistaken for the results of a
//! killed or rejected run.

use std::fs::{self, File, Permissions};
use std::path::{Path, PathBuf};

use super::{output_directory, report};
use crate::diagnostics::Diagnostic;
use crate::jobs::{create_io_error, remove_file_if_exists};

/// The reports that were removed, each with its mode.
#[derive(Default)]
pub struct RemovedReports(Vec<(PathBuf, Permissions)>);

pub fn list_report_paths(directory: &Path) -> impl Iterator<Item = PathBuf> {
    report::REPORT_FILES.iter().map(move |(name, _)| directory.join(name))
}

/// Returns whether a batch has recorded a job in `directory`. Otherwise, files with the names of
/// reports may belong to the user.
pub fn has_journal_entries(directory: &Path) -> bool {
    output_directory::read_latest_entries(directory, &mut Vec::new())
        .is_ok_and(|entries| !entries.is_empty())
}

impl RemovedReports {
    /// Removes each report in `directory` that is a regular file and not one of `inputs`. A symbolic
    /// link is not followed, because its target may be an included file that is not yet known.
    pub fn remove_reports(
        directory: &Path,
        inputs: &[PathBuf],
    ) -> Result<RemovedReports, Diagnostic> {
        let input_paths =
            Vec::from_iter(inputs.iter().filter_map(|input| input.canonicalize().ok()));
        let mut removed = Vec::new();
        for path in list_report_paths(directory) {
            let is_input = path.canonicalize().is_ok_and(|target| input_paths.contains(&target));
            if let Ok(metadata) = fs::symlink_metadata(&path)
                && metadata.is_file()
                && !is_input
            {
                remove_file_if_exists(&path)?;
                removed.push((path, metadata.permissions()));
            }
        }
        Ok(RemovedReports(removed))
    }

    /// Creates each report as an empty file with its former mode, which later replacements
    /// preserve.
    pub fn recreate_reports(self) -> Result<(), Diagnostic> {
        self.0.into_iter().try_for_each(|(path, permissions)| {
            let file =
                File::create(&path).map_err(|error| create_io_error("create", &path, error))?;
            // A file system without modes may reject any change.
            let _ = file.set_permissions(permissions);
            Ok(())
        })
    }
}
