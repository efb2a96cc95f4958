//! Source files, spans, and the errors and warnings that refer to spans.

mod diagnostic;
mod source;

pub use diagnostic::Diagnostic;
pub use source::{ExpansionId, FileId, Sources, Span};
