//! A TOML document whose values keep their source spans, so that every error has a line number.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::create_io_error;
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};

pub struct TomlDocument<'a> {
    file: FileId,
    table: DeTable<'a>,
    /// The absolute directory that the paths in the file are relative to.
    pub directory: PathBuf,
    path: PathBuf,
}

/// A TOML table. A missing key is looked up in `defaults`.
#[derive(Clone, Copy)]
pub struct TomlSection<'a> {
    pub span: Span,
    table: &'a DeTable<'a>,
    defaults: Option<&'a DeTable<'a>>,
}

#[derive(Clone, Copy)]
pub struct TomlValue<'a> {
    pub key: &'a str,
    pub span: Span,
    pub raw: &'a DeValue<'a>,
}

fn create_span(file: FileId, range: Range<usize>) -> Span {
    Span { file, start: range.start as u32, end: range.end as u32, expansion: None }
}

pub fn get_default_output_directory(file: &Path) -> PathBuf {
    file.with_extension("out")
}

impl<'a> TomlDocument<'a> {
    pub fn parse(sources: &'a Sources, file: FileId) -> Result<TomlDocument<'a>, Diagnostic> {
        let table = DeTable::parse(sources.get_text(file)).map_err(|error| {
            Diagnostic::new_error(
                error.span().map(|range| create_span(file, range)),
                error.message(),
            )
        })?;
        let path = PathBuf::from(sources.get_file_name(file));
        let absolute =
            std::path::absolute(&path).map_err(|error| create_io_error("find", &path, error))?;
        let directory = absolute.parent().unwrap_or(&absolute).into();
        Ok(TomlDocument { file, table: table.into_inner(), directory, path })
    }

    pub fn get_top_level(&self) -> TomlSection<'_> {
        TomlSection { span: create_span(self.file, 0..0), table: &self.table, defaults: None }
    }

    /// Returns the tables `[[key]]`, which inherit from the top level and may contain only
    /// `known_keys`. Returns the top level itself if `key` is absent.
    pub fn list_sections(
        &self,
        key: &str,
        known_keys: &[&str],
    ) -> Result<Vec<TomlSection<'_>>, Diagnostic> {
        let sections =
            self.get_top_level().read_list(key, |value| value.parse_section(known_keys))?;
        let inherit = |section| TomlSection { defaults: Some(&self.table), ..section };
        Ok(sections
            .map_or(vec![self.get_top_level()], |all| all.into_iter().map(inherit).collect()))
    }

    /// Returns the value of `title`, or else the stem of the file name.
    pub fn read_title(&self) -> Result<String, Diagnostic> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(self
            .get_top_level()
            .read_optional("title", TomlValue::parse_string)?
            .unwrap_or(stem.into()))
    }

    /// Returns the value of `output`, or else a directory named after the file.
    pub fn read_output_directory(&self) -> Result<PathBuf, Diagnostic> {
        let resolve_path = |name| self.path.parent().unwrap_or(Path::new("")).join(name);
        let configured = self.get_top_level().read_optional("output", TomlValue::parse_string)?;
        Ok(configured.map_or(get_default_output_directory(&self.path), resolve_path))
    }
}

impl<'a> TomlSection<'a> {
    pub fn check_keys(self, known_keys: &[&str]) -> Result<TomlSection<'a>, Diagnostic> {
        let unknown = self.table.keys().filter(|key| !known_keys.contains(&&**key.get_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(self) };
        let name = key.get_ref();
        Err(Diagnostic::new_error(
            create_span(self.span.file, key.span()),
            format!("unknown key `{name}`"),
        )
        .with_help(format!("the valid keys in this table are {}", known_keys.join(", ")))
        .with_suggestion(name, known_keys.iter().copied()))
    }

    /// Returns the values of this table in file order, without inherited values.
    pub fn list_values(self) -> Vec<TomlValue<'a>> {
        let own_values = self.table.keys().filter_map(|key| self.get_value(key.get_ref()));
        let mut values: Vec<_> = own_values.collect();
        values.sort_by_key(|value| value.span.start);
        values
    }

    pub fn get_value(self, key: &str) -> Option<TomlValue<'a>> {
        let mut tables = [self.table].into_iter().chain(self.defaults);
        let (key, value) = tables.find_map(|table| table.get_key_value(key))?;
        Some(TomlValue::new(key.get_ref(), self.span.file, value))
    }

    pub fn has_own_key(self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    pub fn get_required(self, key: &str) -> Result<TomlValue<'a>, Diagnostic> {
        self.get_value(key)
            .ok_or_else(|| Diagnostic::new_error(self.span, format!("`{key}` is missing")))
    }

    pub fn read_optional<T>(
        self,
        key: &str,
        parse: impl FnOnce(TomlValue<'a>) -> Result<T, Diagnostic>,
    ) -> Result<Option<T>, Diagnostic> {
        self.get_value(key).map(parse).transpose()
    }

    /// Parses each element of the list at `key` with `parse`. A single value counts as a list of
    /// length 1.
    pub fn read_list<T>(
        self,
        key: &str,
        parse: impl FnMut(TomlValue<'a>) -> Result<T, Diagnostic>,
    ) -> Result<Option<Vec<T>>, Diagnostic> {
        self.read_optional(key, |value| value.list_items().into_iter().map(parse).collect())
    }

    pub fn read_strings(self, key: &str) -> Result<Vec<String>, Diagnostic> {
        Ok(self.read_list(key, TomlValue::parse_string)?.unwrap_or_default())
    }
}

impl<'a> TomlValue<'a> {
    fn new(key: &'a str, file: FileId, value: &'a Spanned<DeValue<'a>>) -> TomlValue<'a> {
        TomlValue { key, span: create_span(file, value.span()), raw: value.get_ref() }
    }

    pub fn create_error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new_error(self.span, message)
    }

    pub fn create_type_error(self, expected: &str) -> Diagnostic {
        self.create_error(format!("`{}` must be {expected}", self.key))
    }

    pub fn list_items(self) -> Vec<TomlValue<'a>> {
        let item = |value| TomlValue::new(self.key, self.span.file, value);
        self.raw.as_array().map_or(vec![self], |array| array.iter().map(item).collect())
    }

    pub fn parse_string(self) -> Result<String, Diagnostic> {
        let text =
            self.raw.as_str().ok_or_else(|| self.create_type_error("a string, in quotes"))?;
        if text.contains('\0') {
            Err(self.create_type_error("a string without NUL characters"))
        } else {
            Ok(text.into())
        }
    }

    pub fn parse_bool(self) -> Result<bool, Diagnostic> {
        self.raw.as_bool().ok_or_else(|| self.create_type_error("true or false"))
    }

    pub fn to_integer(self) -> Option<i64> {
        let integer = self.raw.as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn parse_number(self, range: RangeInclusive<u64>) -> Result<u64, Diagnostic> {
        let number = self.to_integer().and_then(|integer| u64::try_from(integer).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            self.create_type_error(&format!("an integer from {} to {}", range.start(), range.end()))
        })
    }

    pub fn parse_with<T, E: Display>(
        self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Diagnostic> {
        parse(self.parse_string()?.trim())
            .map_err(|error| self.create_error(format!("invalid `{}`: {error}", self.key)))
    }

    /// Returns the element of `choices` whose name equals this string, ignoring case.
    pub fn parse_choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
        let text = self.raw.as_str().unwrap_or_default().trim();
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
            self.create_type_error(&format!("one of {}", names.join(", ")))
        })
    }

    /// Returns this value as a table with arbitrary keys.
    pub fn parse_table(self) -> Result<TomlSection<'a>, Diagnostic> {
        let table = self.raw.as_table().ok_or_else(|| self.create_type_error("a table"))?;
        Ok(TomlSection { span: self.span, table, defaults: None })
    }

    pub fn parse_section(self, known_keys: &[&str]) -> Result<TomlSection<'a>, Diagnostic> {
        self.parse_table()?.check_keys(known_keys)
    }
}
