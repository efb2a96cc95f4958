//! Reads XLSX, XLSB, XLS and ODS workbooks.
//!
//! Invariant: the cell limit is checked before a sheet is expanded to a dense array. A file of a
//! few hundred bytes can describe billions of cells.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufRead, BufReader, Cursor};

use calamine::{Cell, Data, DataRef, Range, Reader, SheetType, Sheets, Xls, XlsOptions};
use quick_xml::events::{BytesStart, Event};

use super::row::SheetRow;

const MAX_CELLS: usize = 50_000_000;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const XLS_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

type WorkbookResult<T> = std::result::Result<T, Box<dyn Error>>;
/// The non-empty cells of a sheet, by row and column index.
type SparseCells = BTreeMap<(usize, usize), String>;

pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP_MAGIC) || bytes.starts_with(XLS_MAGIC)
}

/// Returns the non-empty rows of each worksheet in the file contents `bytes`.
pub fn read_sheets(bytes: &[u8]) -> WorkbookResult<Vec<Vec<SheetRow>>> {
    let mut workbook = open_workbook(bytes)?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let read_sheet = |sheet: &calamine::Sheet| {
        build_rows(match &mut workbook {
            Sheets::Xlsx(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(&sheet.name)?;
                collect_stream(|| Ok(reader.next_cell()?))?
            }
            Sheets::Xlsb(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(&sheet.name)?;
                collect_stream(|| Ok(reader.next_cell()?))?
            }
            dense => collect_range(&dense.worksheet_range(&sheet.name)?),
        })
    };
    sheets.iter().map(read_sheet).collect()
}

/// Opens `bytes` under the cell limit. calamine expands every XLS or ODS sheet when it opens the
/// file.
fn open_workbook(bytes: &[u8]) -> WorkbookResult<Sheets<Cursor<&[u8]>>> {
    if bytes.starts_with(XLS_MAGIC) {
        let mut options = XlsOptions::default();
        options.max_cells = MAX_CELLS;
        return Ok(Sheets::Xls(Xls::new_with_options(Cursor::new(bytes), options)?));
    }
    if let Ok(content) = zip::ZipArchive::new(Cursor::new(bytes))?.by_name("content.xml") {
        check_ods_size(BufReader::new(content))?;
    }
    Ok(calamine::open_workbook_auto_from_rs(Cursor::new(bytes))?)
}

fn check_cell_count(cell_count: usize) -> WorkbookResult<()> {
    if cell_count > MAX_CELLS {
        return Err(format!("its used range has more than {MAX_CELLS} cells").into());
    }
    Ok(())
}

/// Rejects the ODS `content` if its sheets exceed `MAX_CELLS` in total. Each sheet counts from A1
/// to its last cell with a value or formula.
fn check_ods_size(content: impl BufRead) -> WorkbookResult<()> {
    let parse_repeat_count = |element: &BytesStart, name: &str| -> WorkbookResult<usize> {
        let attribute = element.try_get_attribute(name)?;
        Ok(attribute.map_or(Ok(1), |xml_attribute| xml_attribute.value.parse::<u32>())? as usize)
    };
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(content), Vec::new());
    let [mut row_end, mut column_end, mut width, mut sheet_size, mut previous_size] = [0usize; 5];
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(()),
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table" => {
                previous_size += std::mem::take(&mut sheet_size);
                (row_end, width) = (0, 0);
            }
            "table:table-row" => {
                row_end += parse_repeat_count(&element, "table:number-rows-repeated")?;
                column_end = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                column_end += parse_repeat_count(&element, "table:number-columns-repeated")?;
                let is_content =
                    |name: &str| name.starts_with("office:") || name == "table:formula";
                if element
                    .attributes()
                    .flatten()
                    .any(|xml_attribute| is_content(xml_attribute.key.as_ref()))
                {
                    width = width.max(column_end);
                    sheet_size = width.saturating_mul(row_end);
                    check_cell_count(previous_size.saturating_add(sheet_size))?;
                }
            }
            _ => {}
        }
    }
}

/// Returns `value` as text. A fraction gets an exponent, so that 1.234 is not parsed as an integer
/// with a thousands separator.
fn format_cell(value: &Data) -> String {
    match value {
        Data::Float(number) if number.fract() != 0.0 => format!("{number:e}"),
        other => other.to_string(),
    }
}

fn collect_stream<'a>(
    mut read_cell: impl FnMut() -> WorkbookResult<Option<Cell<DataRef<'a>>>>,
) -> WorkbookResult<SparseCells> {
    let mut cells = SparseCells::new();
    while let Some(cell) = read_cell()? {
        let (row, column) = cell.get_position();
        let text = format_cell(&cell.get_value().clone().into());
        cells.extend((!text.is_empty()).then_some(((row as usize, column as usize), text)));
        check_cell_count(cells.len())?;
    }
    Ok(cells)
}

fn collect_range(range: &Range<Data>) -> SparseCells {
    let first_row = range.start().map_or(0, |start| start.0 as usize);
    let cells = range.used_cells();
    cells.map(|(row, column, value)| ((first_row + row, column), format_cell(value))).collect()
}

fn build_rows(cells: SparseCells) -> WorkbookResult<Vec<SheetRow>> {
    let compute_extent = |get_index: fn(&(usize, usize)) -> usize| {
        let first = cells.keys().map(get_index).min().unwrap_or(0);
        first..cells.keys().map(get_index).max().map_or(0, |last| last + 1)
    };
    let (row_range, column_range) =
        (compute_extent(|position| position.0), compute_extent(|position| position.1));
    check_cell_count(row_range.len().saturating_mul(column_range.len()))?;
    let mut rows: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for ((row_index, column_index), text) in cells {
        let row = rows.entry(row_index).or_default();
        row.resize(column_index - column_range.start, String::new());
        row.push(text);
    }
    let rows =
        rows.into_iter().map(|(index, cells)| SheetRow::from_cells(index + 1, cells.into_iter()));
    Ok(rows.flatten().collect())
}
