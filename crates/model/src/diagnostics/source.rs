//! The source files of a model, and spans in those files.

use std::collections::BTreeMap;
use std::path::Path;

use codespan_reporting::files::{Files, SimpleFiles};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct FileId(pub(super) u32);

/// Identifies one expansion of a macro, an inline or an included file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ExpansionId(u32);

/// A byte range in a file's text, and the expansion that contains the range.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
    pub expansion: Option<ExpansionId>,
}

#[derive(Clone, Debug)]
pub struct Sources {
    /// The files with each lone carriage return replaced by a line feed, for line numbers and excerpts.
    pub(super) files: SimpleFiles<String, String>,
    /// The unmodified text of each file in which that replacement occurred.
    original_texts: BTreeMap<usize, String>,
    /// The call site of each expansion, and a label such as "in this use of the macro `N`".
    expansions: Vec<(Span, String)>,
    /// The operand of each `#include` that was processed, and the file that it resolved to.
    inclusions: Vec<(Span, FileId)>,
}

impl Default for Sources {
    fn default() -> Sources {
        Sources {
            files: SimpleFiles::new(),
            original_texts: BTreeMap::new(),
            expansions: Vec::new(),
            inclusions: Vec::new(),
        }
    }
}

impl Sources {
    /// Adds a file and returns its ID. A byte order mark is removed, and invalid bytes become
    /// U+FFFD.
    pub fn add_file(&mut self, path: &Path, bytes: &[u8]) -> FileId {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut normalized = text.to_string();
        for (offset, _) in text.match_indices('\r') {
            if !text[offset..].starts_with("\r\n") {
                normalized.replace_range(offset..=offset, "\n");
            }
        }
        let original = (normalized != text).then(|| text.into_owned());
        let index = self.files.add(path.display().to_string(), normalized);
        self.original_texts.extend(original.map(|text| (index, text)));
        FileId(index as u32)
    }

    pub fn add_expansion(&mut self, call_site: Span, label: String) -> ExpansionId {
        self.expansions.push((call_site, label));
        ExpansionId(self.expansions.len() as u32 - 1)
    }

    pub fn add_inclusion(&mut self, call_site: Span, file: FileId) -> ExpansionId {
        self.inclusions.push((call_site, file));
        self.add_expansion(call_site, "in the file included here".into())
    }

    /// Returns, for each `#include`, the index of its file, its offset and the index of the
    /// included file.
    pub fn list_inclusions(&self) -> Vec<[u32; 3]> {
        self.inclusions.iter().map(|(span, file)| [span.file.0, span.start, file.0]).collect()
    }

    pub fn get_file_name(&self, file: FileId) -> &str {
        self.files.get(file.0 as usize).map_or("", |file| file.name())
    }

    pub fn get_text(&self, file: FileId) -> &str {
        let index = file.0 as usize;
        let text = self.files.get(index).map(|file| file.source());
        self.original_texts.get(&index).or(text.ok()).map_or("", String::as_str)
    }

    /// Returns the name and text of every file, in insertion order.
    pub fn iter_files(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = (0..).map_while(|index| self.files.get(index).ok());
        files.zip(0..).map(|(file, index)| (file.name().as_str(), self.get_text(FileId(index))))
    }

    /// Returns the 1-based line on which `span` starts.
    pub fn get_line_number(&self, span: Span) -> usize {
        self.files.line_index(span.file.0 as usize, span.start as usize).map_or(0, |line| line + 1)
    }

    /// Returns the expansions that enclose `span`, innermost first.
    pub fn iter_expansions(&self, span: Span) -> impl Iterator<Item = &(Span, String)> {
        let enclosing = |span: Span| span.expansion.map(|id| &self.expansions[id.0 as usize]);
        std::iter::successors(enclosing(span), move |(call_site, _)| enclosing(*call_site))
    }
}
