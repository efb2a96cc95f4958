//! The sizes for which SPIN's verifier is configured.

use crate::diagnostics::Diagnostic;
use crate::jobs::toml_document::TomlValue;

pub const DEFAULT_VECTOR_BYTES: u64 = 1024;
pub const MAX_VECTOR_BYTES: u64 = 1 << 24;
pub const MAX_DEPTH: u64 = 2_000_000_000;

/// The sizes that pan reports for a model: stored states, search depth, and state vector bytes.
#[derive(Clone, Copy)]
pub struct PanSizes {
    pub states: u64,
    pub depth: u64,
    pub vector_bytes: u64,
}

impl PanSizes {
    pub fn parse_sizes(value: TomlValue) -> Result<PanSizes, Diagnostic> {
        let section = value.parse_section(&["states", "depth", "vector"])?;
        let vector =
            section.read_optional("vector", |value| value.parse_number(1..=MAX_VECTOR_BYTES))?;
        Ok(PanSizes {
            states: section.get_required("states")?.parse_number(1..=1 << 40)?,
            depth: section.get_required("depth")?.parse_number(0..=MAX_DEPTH)?,
            vector_bytes: vector.unwrap_or(DEFAULT_VECTOR_BYTES),
        })
    }
}
