//! Reads CSV files and spreadsheets. The header is the row with the most known names; the same
//! score selects the separator and the worksheet.

use super::row::SheetRow;
use super::workbook;
use crate::claims::{Encoding, InputFile, InputResult, create_input_error, normalise_name};

/// The number of leading rows that are searched for the header.
const MAX_HEADER_SEARCH_ROWS: usize = 50;
const MAX_COLUMNS: usize = 1000;
/// Labels that mark the last row as a row of totals.
const TOTAL_ROW_LABELS: [&str; 8] =
    ["total", "totals", "grandtotal", "sum", "合计", "合計", "总计", "總計"];

pub struct Sheet {
    pub header: Vec<String>,
    pub rows: Vec<SheetRow>,
    pub is_comma_separated: bool,
}

pub fn read_sheet(
    file: &InputFile,
    encoding: Option<&'static Encoding>,
    is_known: &dyn Fn(&str) -> bool,
) -> InputResult<Sheet> {
    let name = file.path.display();
    let count_known_names = |row: &SheetRow| row.cells.iter().filter(|cell| is_known(cell)).count();
    let find_header = |rows: &[SheetRow]| {
        let first = rows.iter().take(MAX_HEADER_SEARCH_ROWS).enumerate().rev();
        first
            .map(|(index, row)| (count_known_names(row), index))
            .max_by_key(|candidate| candidate.0)
            .unwrap_or_default()
    };
    let mut is_comma_separated = false;
    let rows = if workbook::is_workbook(&file.bytes) {
        let sheets = workbook::read_sheets(&file.bytes).map_err(|error| error.to_string());
        sheets.map(|sheets| sheets.into_iter().rev().max_by_key(|rows| find_header(rows).0))
    } else {
        let text = file.decode_text(encoding)?.replace("\r\n", "\n").replace('\r', "\n");
        let score = |&separator: &u8| {
            find_header(
                &parse_records(&text, separator, MAX_HEADER_SEARCH_ROWS).unwrap_or_default(),
            )
            .0
        };
        let separator = [b'|', b'\t', b';', b','].into_iter().max_by_key(score).unwrap_or(b',');
        is_comma_separated = separator == b',';
        parse_csv(text, separator).map(Some)
    };
    let mut rows = rows
        .or_else(|cause| create_input_error(None, format!("cannot read {name}: {cause}")))?
        .unwrap_or_default();
    let (match_count, index) = find_header(&rows);
    if match_count == 0 {
        let cause =
            "no header names an attribute or a protected name; map one with `--column HEADER=NAME`";
        return create_input_error(None, format!("{name}: {cause}"));
    }
    let header = rows.drain(..=index).next_back().unwrap_or_default().cells;
    rows.retain(|row| row.cells != header);
    rows.pop_if(|last| {
        last.cells.iter().any(|cell| TOTAL_ROW_LABELS.contains(&normalise_name(cell).as_str()))
    });
    let has_extra_cells =
        |row: &&SheetRow| row.cells.iter().skip(header.len()).any(|cell| !cell.is_empty());
    if header.len() > MAX_COLUMNS {
        create_input_error(None, format!("{name} has more than {MAX_COLUMNS} columns"))
    } else if let Some(row) = rows.iter().find(has_extra_cells) {
        let cause =
            format!("the row has {} cells, but the header has {}", row.cells.len(), header.len());
        create_input_error(
            None,
            format!("{name}:{}: {cause}; quote a cell that holds the separator", row.line),
        )
    } else if rows.is_empty() {
        create_input_error(None, format!("{name} has no rows below its header"))
    } else {
        Ok(Sheet { header, rows, is_comma_separated })
    }
}

/// Returns all rows of `text`. The `csv` crate reads an unclosed quotation as one cell that extends
/// to the end of the text, which a final sentinel row detects.
fn parse_csv(text: String, separator: u8) -> Result<Vec<SheetRow>, String> {
    const SENTINEL: &str = "end";
    let mut rows = parse_records(&(text + "\n" + SENTINEL), separator, usize::MAX)?;
    match rows.pop() {
        Some(last) if last.cells != [SENTINEL] => {
            Err(format!("the row on line {} has no closing quotation mark", last.line))
        }
        _ => Ok(rows),
    }
}

fn parse_records(text: &str, separator: u8, max_row_count: usize) -> Result<Vec<SheetRow>, String> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let rows = reader.into_records().filter_map(|record| match record {
        Ok(record) => {
            let line = record.position().map_or(0, |position| position.line() as usize);
            SheetRow::from_cells(line, record.iter().map(String::from)).map(Ok)
        }
        Err(error) => Some(Err(error.to_string())),
    });
    rows.take(max_row_count).collect()
}
