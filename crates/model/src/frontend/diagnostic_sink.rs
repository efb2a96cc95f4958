//! Collects diagnostics, and bounds the size to which a model can expand.

use foldhash::HashSet;

use crate::diagnostics::{Diagnostic, FileId, Span};

/// The maximum number of errors, and of warnings, that one run reports.
const MAX_REPORTED: usize = 20;
/// The maximum number of duplicate errors before parsing aborts. Each duplicate may require a
/// search for similar names.
const MAX_DUPLICATE_ERRORS: usize = 100;
/// The maximum total size of copies: inline bodies, structure fields, and edges that several
/// locations share. The unit is about one token or one expression node.
const MAX_COPIED_SIZE: usize = 1 << 23;

/// The error for a name that contains U+FFFD, the replacement of an invalid byte.
pub const INVALID_UTF8: &str = "this is not valid UTF-8; save the file as UTF-8";

/// The error is boxed to keep the stack frames of the recursive descent small.
pub type FrontendResult<T> = Result<T, Box<Diagnostic>>;

pub fn create_error<T>(span: Span, message: impl Into<String>) -> FrontendResult<T> {
    Err(Diagnostic::new_error(span, message).into())
}

pub struct DiagnosticSink<'a> {
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Deduplicates diagnostics, so that an error in an inline or a macro is reported once for all
    /// uses.
    seen: HashSet<(Option<(FileId, u32)>, String)>,
    error_count: usize,
    warning_count: usize,
    duplicate_count: usize,
    copied_size: usize,
    is_aborted: bool,
}

impl<'a> DiagnosticSink<'a> {
    pub fn new(diagnostics: &'a mut Vec<Diagnostic>) -> DiagnosticSink<'a> {
        let seen = HashSet::default();
        DiagnosticSink {
            diagnostics,
            seen,
            error_count: 0,
            warning_count: 0,
            duplicate_count: 0,
            copied_size: 0,
            is_aborted: false,
        }
    }

    pub fn report_diagnostic(&mut self, diagnostic: Diagnostic) {
        let count =
            if diagnostic.is_error() { &mut self.error_count } else { &mut self.warning_count };
        let position = diagnostic.span.map(|span| (span.file, span.start));
        if self.is_aborted || !self.seen.insert((position, diagnostic.message.clone())) {
            self.duplicate_count += usize::from(diagnostic.is_error());
            self.is_aborted |= self.duplicate_count > MAX_DUPLICATE_ERRORS;
            return;
        }
        *count += 1;
        if *count <= MAX_REPORTED {
            self.diagnostics.push(diagnostic);
        } else if diagnostic.is_error() {
            let message = format!("too many errors; stopping after {MAX_REPORTED}");
            self.diagnostics.push(Diagnostic::new_error(None, message));
            self.is_aborted = true;
        }
    }

    pub fn report_warning(&mut self, span: Span, message: impl Into<String>) {
        self.report_diagnostic(Diagnostic::new_warning(span, message));
    }

    /// Returns the value of `result`, or `None` after reporting its error.
    pub fn check_result<T>(&mut self, result: FrontendResult<T>) -> Option<T> {
        result.map_err(|error| self.report_diagnostic(*error)).ok()
    }

    /// Reports a fatal error with `message` at `span`, and returns that error. Later diagnostics
    /// are dropped.
    pub fn report_fatal_error<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
    ) -> FrontendResult<T> {
        let error = Diagnostic::new_error(span, message);
        self.report_diagnostic(error.clone());
        self.is_aborted = true;
        Err(error.into())
    }

    /// Adds `size` to the total size of copies. Fails above the limit, with a message that names
    /// `cause`.
    pub fn consume_copy_budget(
        &mut self,
        size: usize,
        span: Span,
        cause: &str,
    ) -> FrontendResult<()> {
        self.copied_size = self.copied_size.saturating_add(size);
        if self.copied_size > MAX_COPIED_SIZE {
            let message =
                format!("the model is too large: it exceeds {MAX_COPIED_SIZE} nodes once {cause}");
            return self.report_fatal_error(span, message);
        }
        Ok(())
    }

    pub fn has_errors(&self) -> bool {
        self.error_count > 0
    }

    pub fn has_aborted(&self) -> bool {
        self.is_aborted
    }
}
