//! One row of a CSV file or a worksheet.

#[derive(Default)]
pub struct SheetRow {
    /// The 1-based line or row number.
    pub line: usize,
    pub cells: Vec<String>,
}

impl SheetRow {
    /// Returns the trimmed `cells` as a row, or `None` if all are empty.
    pub fn from_cells(line: usize, cells: impl Iterator<Item = String>) -> Option<SheetRow> {
        let cells: Vec<String> = cells.map(|cell| cell.trim().into()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then_some(SheetRow { line, cells })
    }
}
