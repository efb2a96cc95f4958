//! Writes output files atomically, and never over an input file.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use lariat::checkpoint::is_checkpoint_file_name;
use lariat::property::Property;
use lariat::report::{ReportContext, html};
use lariat::trace::RecordedTrace;
use lariat::trace::trail::{ModelOrigin, PropertySpec, Trail};
use tempfile::NamedTempFile;

use super::{CliStatus, report_error};

#[derive(clap::Args)]
pub struct TraceOutputArgs {
    /// Save the trace as a trail file, for `lariat replay`
    #[arg(long, value_name = "FILE")]
    trail: Option<PathBuf>,
    /// Save the trace as a self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl TraceOutputArgs {
    pub fn is_requested(&self) -> bool {
        self.trail.is_some() || self.html.is_some()
    }

    /// Checks before the search that the output paths are distinct, writable and not among
    /// `inputs`.
    pub fn check_paths(&self, inputs: &[PathBuf]) -> Result<(), CliStatus> {
        let paths = [&self.trail, &self.html];
        let resolve_target = |path: &Option<PathBuf>| match resolve_destination(path.as_ref()?) {
            Ok(OutputDestination::Replacement(target)) => Some(target),
            _ => path.clone(),
        };
        if matches!(paths.map(resolve_target), [Some(trail), Some(html)] if trail == html) {
            return Err(report_error("--trail and --html name the same file", CliStatus::BadInput));
        }
        paths.into_iter().flatten().try_for_each(|path| check_output_path(path, inputs))
    }

    /// Checks that no output path is the checkpoint directory `directory`, which need not exist yet,
    /// or has a name that a checkpoint uses in it.
    pub fn check_checkpoint_conflict(&self, directory: &Path) -> Result<(), CliStatus> {
        let resolve_target = |path: &Path| match resolve_destination(path) {
            Ok(OutputDestination::Replacement(target)) => Some(target),
            _ => None,
        };
        let directory = fs::canonicalize(directory).ok().or_else(|| resolve_target(directory));
        let is_reserved = |target: PathBuf| {
            Some(&target) == directory.as_ref()
                || (target.parent() == directory.as_deref() && is_checkpoint_file_name(&target))
        };
        let mut paths = [&self.trail, &self.html].into_iter().flatten();
        paths.find(|path| resolve_target(path).is_some_and(is_reserved)).map_or(Ok(()), |path| {
            Err(report_write_error(path, &io::Error::other("--checkpoint uses this path")))
        })
    }

    pub fn save_trace(
        &self,
        context: ReportContext,
        origin: ModelOrigin,
        (property, spec): (&Property, PropertySpec),
        trace: &RecordedTrace,
    ) -> Result<(), CliStatus> {
        let name = origin.file.clone();
        if let Some(path) = &self.trail {
            let trail = Trail::new(context.model, context.sources, origin, spec, trace);
            write_file(path, |output| trail.write_json(output))?;
        }
        self.html.iter().try_for_each(|path| {
            write_file(path, |output| {
                html::write_page(output, context, &name, property, trace, None)
            })
        })
    }
}

fn report_write_error(path: &Path, error: &io::Error) -> CliStatus {
    report_error(&format!("cannot write {}: {error}", path.display()), CliStatus::BadInput)
}

/// The kind of an output path, which determines how it is written.
enum OutputDestination {
    /// The file on which standard output or standard error is open. Writes share its offset.
    StandardStream(File),
    /// A pipe, a device or `/dev/fd/N`, which is appended to.
    Stream,
    /// A regular file, which need not exist, at this path with symbolic links resolved.
    Replacement(PathBuf),
}

fn is_same_file(left: &Metadata, right: &Metadata) -> bool {
    (left.dev(), left.ino()) == (right.dev(), right.ino())
}

fn resolve_destination(path: &Path) -> io::Result<OutputDestination> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(metadata) => {
            for descriptor in [io::stdout().as_fd(), io::stderr().as_fd()] {
                let stream = File::from(descriptor.try_clone_to_owned()?);
                if is_same_file(&stream.metadata()?, &metadata) {
                    return Ok(OutputDestination::StandardStream(stream));
                }
            }
            if !metadata.is_file() {
                return Ok(OutputDestination::Stream);
            }
        }
        // This case includes a cycle of symbolic links, so the loop below terminates.
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) => {}
    }
    // `canonicalize` would fail on a dangling link, and would resolve `/dev/fd/N` to its target.
    let mut path = std::path::absolute(path)?;
    loop {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
        let directory = fs::canonicalize(parent)?;
        if fs::canonicalize("/dev/fd").is_ok_and(|descriptors| descriptors == directory) {
            return fs::metadata(&path).map(|_| OutputDestination::Stream);
        }
        match fs::read_link(&path) {
            Ok(target) => path = directory.join(target),
            Err(_) => return Ok(OutputDestination::Replacement(directory.join(name))),
        }
    }
}

/// Creates a temporary file in the directory of `target`, with the mode and owner of `target` if
/// that exists.
fn create_replacement(target: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new().make_in(target.parent().unwrap_or(target), create)?;
    if let Ok(previous) = fs::metadata(target) {
        // Either call may fail: only a member may set the group, and only root the owner.
        let _ = fchown(file.as_file(), None, Some(previous.gid()));
        let _ = fchown(file.as_file(), Some(previous.uid()), None);
        // A file system without modes may reject any change.
        if file.as_file().metadata()?.mode() != previous.mode() {
            file.as_file().set_permissions(previous.permissions())?;
        }
    }
    Ok(file)
}

/// Checks that `path` is writable, and that it is not the same file as any of `inputs`.
pub fn check_output_path(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<(), CliStatus> {
    let check = || {
        if let Some(output) = fs::metadata(path).ok().filter(Metadata::is_file) {
            let is_output = |input: Metadata| is_same_file(&input, &output);
            if let Some(input) = inputs
                .iter()
                .map(AsRef::as_ref)
                .find(|input| fs::metadata(input).is_ok_and(is_output))
            {
                return Err(io::Error::other(format!("it is an input ({})", input.display())));
            }
        }
        match resolve_destination(path)? {
            OutputDestination::Replacement(target) => create_replacement(&target).map(drop),
            _ => Ok(()),
        }
    };
    check().map_err(|error| report_write_error(path, &error))
}

/// Streams `contents` to `path`. A regular file is replaced atomically, and keeps its mode.
pub fn write_file(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), CliStatus> {
    let write_contents = |file: &File| {
        let mut output = BufWriter::new(file);
        contents(&mut output).and_then(|()| output.flush())
    };
    let result = resolve_destination(path).and_then(|destination| match destination {
        OutputDestination::StandardStream(stream) => write_contents(&stream),
        OutputDestination::Stream => write_contents(&File::options().append(true).open(path)?),
        OutputDestination::Replacement(target) => {
            let file = create_replacement(&target)?;
            write_contents(file.as_file())?;
            file.as_file().sync_data()?;
            file.persist(target).map(drop).map_err(|failure| failure.error)
        }
    });
    result.map_err(|error| report_write_error(path, &error))
}
