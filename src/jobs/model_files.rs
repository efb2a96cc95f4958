//! Expands the paths and globs of `models` and `exclude`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::limits::{MAX_CASES, create_case_limit_error};
use super::toml_document::{TomlSection, TomlValue};
use crate::diagnostics::Diagnostic;

/// Returns the paths, relative to `root`, that match `models` and not `exclude` in `section`.
pub fn list_models(section: TomlSection, root: &Path) -> Result<Vec<String>, Diagnostic> {
    let models_value = section.get_required("models")?;
    let expand_key = |key| {
        Ok(section.read_list(key, |value| expand_glob(value, root))?.unwrap_or_default().concat())
    };
    let (mut models, excluded): (Vec<_>, Vec<_>) = (expand_key("models")?, expand_key("exclude")?);
    let mut seen: HashSet<_> = excluded.into_iter().collect();
    models.retain(|model| seen.insert(model.clone()));
    if models.is_empty() {
        Err(models_value.create_error("`models` minus `exclude` leaves no model"))
    } else {
        Ok(models)
    }
}

/// Returns the file that `value` names literally, or else the sorted files that match it as a glob,
/// without hidden files.
fn expand_glob(value: TomlValue, root: &Path) -> Result<Vec<String>, Diagnostic> {
    let text = value.parse_string()?;
    let name = |path: &Path| {
        let relative = path.strip_prefix(root).unwrap_or(path);
        PathBuf::from_iter(relative.components()).to_string_lossy().into_owned()
    };
    if root.join(&text).is_file() {
        return Ok(vec![name(&root.join(&text))]);
    }
    let pattern = Path::new(&Pattern::escape(&root.to_string_lossy())).join(&text);
    let paths = glob::glob(&pattern.to_string_lossy())
        .map_err(|error| value.create_error(format!("invalid pattern: {}", error.msg)))?;
    let (literal_path, mut names) = (root.join(&text), Vec::new());
    let is_hidden_component = |component: &OsStr| {
        component.as_encoded_bytes().starts_with(b".")
            && !literal_path.iter().any(|literal_component| literal_component == component)
    };
    for path in paths {
        let path = path.map_err(|error| value.create_error(error.to_string()))?;
        let is_hidden = path.iter().any(is_hidden_component);
        names.extend((path.is_file() && !is_hidden).then(|| name(&path)));
        if names.len() > MAX_CASES {
            return Err(create_case_limit_error(value.span));
        }
    }
    if let Some(path) =
        find_non_utf8_match(&pattern).filter(|path| !path.iter().any(is_hidden_component))
    {
        let message = format!("`{text}` matches `{}`, whose name is not UTF-8", name(&path));
        return Err(value.create_error(message).with_help("rename the file"));
    }
    if names.is_empty() {
        let message_prefix =
            if text.contains(['*', '?', '[']) { "no file matches" } else { "there is no file" };
        let help = format!("paths are relative to {}", root.display());
        return Err(value.create_error(format!("{message_prefix} `{text}`")).with_help(help));
    }
    Ok(names)
}

/// Returns a path that matches `pattern` and is not UTF-8. The `glob` crate silently skips such
/// names, which would leave a model unchecked.
fn find_non_utf8_match(pattern: &Path) -> Option<PathBuf> {
    pattern.ancestors().find_map(|prefix| {
        // `**` descends into a directory whose name is not UTF-8.
        let name = prefix.file_name()?.to_str().filter(|name| *name != "**")?;
        let name_pattern = Pattern::new(name).ok()?;
        // A trailing `**` matches only subdirectories, so the path before it is expanded too.
        let parent = prefix.parent()?;
        let parents =
            [parent].into_iter().chain(parent.parent().filter(|_| parent.ends_with("**")));
        let directories =
            parents.filter_map(|entry| glob::glob(entry.to_str()?).ok()).flatten().flatten();
        let entries = directories.filter_map(|entry| entry.read_dir().ok()).flatten().flatten();
        let is_skipped =
            |name: &OsStr| name.to_str().is_none() && name_pattern.matches(&name.to_string_lossy());
        let mut paths =
            entries.filter(|entry| is_skipped(&entry.file_name())).map(|entry| entry.path());
        paths.find(|path| if prefix == pattern { path.is_file() } else { path.is_dir() })
    })
}
