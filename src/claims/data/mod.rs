//! A data set, as categorical columns mapped to the model's names.
//!
//! Invariant: no cell value is guessed. A column that is discretised at a guard's constant must
//! hold plain numbers, and an empty cell excludes its row from that column's measures only.

mod number;
mod row;
mod sheet;
mod workbook;

use foldhash::HashMap;

use number::{NumberError, NumberFormat};
use row::SheetRow;
use sheet::Sheet;
use unicode_normalization::UnicodeNormalization;

use super::metric::Measures;
use super::uml::{Design, UmlExpr, UmlOperator, UmlType};
use super::{ClaimsOptions, InputFile, InputResult, create_input_error, normalise_name};
use crate::diagnostics::Diagnostic;

const MISSING_VALUE_MARKERS: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "?"];
/// The maximum distinct value count of a categorical numeric column. Above it, the column is a
/// quantity.
const MAX_NUMERIC_CATEGORIES: usize = 10;

pub struct DataSetColumn {
    pub header: String,
    /// The attribute or protected name that the column holds.
    pub name: Option<String>,
    /// If `name` is `None`, the model's name that is most similar to `header`.
    pub nearest_name: Option<String>,
    /// The comparisons that discretise the column.
    pub cuts: Vec<String>,
    pub categories: usize,
    /// The column is numeric and not discretised, with too many values for proxy detection.
    pub needs_cut: bool,
    cells: Vec<Option<u32>>,
}

pub struct DataSet {
    pub columns: Vec<DataSetColumn>,
}

impl DataSet {
    pub fn from_file(
        file: &InputFile,
        design: &Design,
        options: &ClaimsOptions,
    ) -> InputResult<DataSet> {
        let attributes = design.attributes.iter().map(|attribute| attribute.name.as_str());
        let protected = design.annotations.protected.iter().map(|name| strip_qualifier(name));
        let names: Vec<&str> = attributes.chain(protected).collect();
        let names_by_key: HashMap<String, &str> =
            names.iter().rev().map(|&item| (normalise_name(item), item)).collect();
        let find_name = |name: &str| names_by_key.get(&normalise_name(name)).copied();
        for name in options
            .columns
            .iter()
            .map(|item| &item.1)
            .chain(options.cuts.iter().map(|item| &item.0))
        {
            if find_name(name).is_none() {
                let error = Diagnostic::new_error(
                    None,
                    format!("`{name}` is not an attribute or a protected name"),
                );
                return Err(error.with_suggestion(name, names).into());
            }
        }
        let map_header = |header: &str| {
            let mapping = options
                .columns
                .iter()
                .find(|item| normalise_name(&item.0) == normalise_name(header));
            find_name(mapping.map_or(header, |item| &item.1))
        };
        // Accepts a header with a suffix, such as `Age>=50` or `income (EUR)`.
        let map_suffixed_header =
            |header: &str| find_name(header.split(['<', '>', '=', '(', '[', '≥', '≤']).next()?);
        let sheet = sheet::read_sheet(file, options.encoding, &|header| {
            map_header(header).or(map_suffixed_header(header)).is_some()
        })?;
        let path = file.path.display();
        for (header, _) in &options.columns {
            if !sheet.header.iter().any(|item| normalise_name(item) == normalise_name(header)) {
                let error = Diagnostic::new_error(None, format!("{path} has no column `{header}`"));
                return Err(error
                    .with_suggestion(header, sheet.header.iter().map(String::as_str))
                    .into());
            }
        }
        let mut column_names: Vec<Option<&str>> =
            sheet.header.iter().map(|item| map_header(item)).collect();
        for (index, header) in sheet.header.iter().enumerate() {
            if let Some(name) =
                column_names[index].filter(|&item| column_names[..index].contains(&Some(item)))
            {
                return create_input_error(None, format!("{path} has two columns for `{name}`"));
            }
            column_names[index] =
                column_names[index]
                    .or(map_suffixed_header(header)
                        .filter(|&item| !column_names.contains(&Some(item))));
        }
        let mut columns = Vec::new();
        for (index, header) in sheet.header.iter().enumerate().filter(|item| !item.1.is_empty()) {
            let cuts = column_names[index]
                .map(|name| collect_cut_points(name, design, options))
                .unwrap_or_default();
            let mut column = discretise_column(&sheet, index, &cuts)
                .or_else(|cause| create_input_error(None, format!("{path}:{cause}")))?;
            let similarity = |name: &&&str| {
                let [header, name] = [header, **name]
                    .map(|item| normalise_name(item).chars().take(100).collect::<String>());
                (strsim::jaro_winkler(&header, &name) * 1e6) as u32
            };
            let nearest =
                names.iter().max_by_key(similarity).filter(|_| column_names[index].is_none());
            column.nearest_name = nearest.map(|name| name.to_string());
            column.name = column_names[index].map(String::from);
            columns.push(column);
        }
        Ok(DataSet { columns })
    }

    /// Returns the column for `name`. A column without values counts as absent.
    pub fn find_column(&self, name: &str) -> Option<&DataSetColumn> {
        let name = normalise_name(strip_qualifier(name));
        self.columns.iter().filter(|column| column.categories > 0).find(|column| {
            column.name.as_ref().is_some_and(|column_name| normalise_name(column_name) == name)
        })
    }
}

/// Returns `name` without its class qualifier.
pub fn strip_qualifier(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl DataSetColumn {
    /// Returns the association of this column with the joint value of `others` (one or two
    /// columns).
    pub fn measure_association(&self, others: &[&DataSetColumn]) -> Measures {
        let get_category_pair = |(row, category): (usize, &Option<u32>)| {
            let mut cells = others.iter().map(|column| column.cells[row]);
            let other = cells.try_fold(0, |high: u64, cell| Some(high << 32 | u64::from(cell?)))?;
            Some((u64::from((*category)?), other))
        };
        Measures::from_category_pairs(self.cells.iter().enumerate().filter_map(get_category_pair))
    }
}

/// Returns the cut points for `name`: those of `options`, or else the constants in `design`.
fn collect_cut_points(
    name: &str,
    design: &Design,
    options: &ClaimsOptions,
) -> Vec<(UmlOperator, f64)> {
    let user_cuts =
        options.cuts.iter().filter(|item| normalise_name(&item.0) == normalise_name(name));
    let mut cuts: Vec<_> =
        user_cuts.flat_map(|item| &item.1).map(|&item| (UmlOperator::AtLeast, item)).collect();
    if cuts.is_empty() {
        let guards = design.classes.iter().flat_map(|class| class.machine.iter_guards());
        let values = design
            .classes
            .iter()
            .flat_map(|class| class.machine.iter_assignments())
            .map(|item| item.1);
        for (id, operator, constant) in guards
            .chain(values)
            .flat_map(UmlExpr::collect_comparisons)
            .filter_map(UmlExpr::as_bound)
        {
            let operator = match operator {
                UmlOperator::Less => UmlOperator::AtLeast,
                UmlOperator::AtMost => UmlOperator::Greater,
                UmlOperator::NotEqual => UmlOperator::Equal,
                other => other,
            };
            let cut = (operator, f64::from(constant));
            if design[id].name == name
                && design[id].kind == UmlType::Integer
                && !cuts.contains(&cut)
            {
                cuts.push(cut);
            }
        }
    }
    cuts
}

fn discretise_column(
    sheet: &Sheet,
    index: usize,
    cuts: &[(UmlOperator, f64)],
) -> Result<DataSetColumn, String> {
    let header = &sheet.header[index];
    let normalise_cell = |row: &SheetRow| {
        let cell: String = row.cells.get(index)?.nfkc().filter(|item| !item.is_control()).collect();
        let cell = cell.trim_end_matches(['.', '。']).to_lowercase();
        (!MISSING_VALUE_MARKERS.contains(&cell.as_str())).then_some(cell)
    };
    let cells: Vec<Option<String>> = sheet.rows.iter().map(normalise_cell).collect();
    let format = NumberFormat::infer_from_cells(&cells, sheet.is_comma_separated);
    let canonicalise_cell = |cell: &String| match cell.as_str() {
        "true" | "yes" => "1".into(),
        "false" | "no" => "0".into(),
        _ => format.parse_cell(cell).map_or_else(|_| cell.clone(), |number| number.to_string()),
    };
    let (mut category_count, mut category_indices) =
        intern_values(cells.iter().map(|item| item.as_ref().map(canonicalise_cell)));
    let is_numeric = |cell: &&String| !matches!(format.parse_cell(cell), Err(NumberError::Invalid));
    let numeric_cells =
        cells.iter().map(|cell| cell.as_ref().filter(is_numeric).map(canonicalise_cell));
    let needs_cut = cuts.is_empty() && intern_values(numeric_cells).0 > MAX_NUMERIC_CATEGORIES;
    // A column with at most two values is already discretised.
    let cuts = if category_count > 2 { cuts } else { &[] };
    if !cuts.is_empty() {
        let comparison_results = |(row, cell): (&SheetRow, &Option<String>)| {
            let Some(cell) = cell else { return Ok(None) };
            let compare_with_cuts = |value: f64| -> Vec<bool> {
                cuts.iter()
                    .map(|&(operator, point)| operator.compare_values(value, point))
                    .collect()
            };
            format
                .classify_cell(cell, compare_with_cuts)
                .map(Some)
                .map_err(|error| format!("{}: {}", row.line, error.format_message(cell, header)))
        };
        let comparison_results: Vec<_> =
            sheet.rows.iter().zip(&cells).map(comparison_results).collect::<Result<_, String>>()?;
        (category_count, category_indices) = intern_values(comparison_results.into_iter());
    }
    let cuts = cuts
        .iter()
        .map(|(operator, cut_point)| format!("{} {cut_point}", operator.get_symbol()))
        .collect();
    Ok(DataSetColumn {
        header: header.clone(),
        name: None,
        nearest_name: None,
        cuts,
        categories: category_count,
        needs_cut,
        cells: category_indices,
    })
}

/// Returns the number of distinct values in `cells`, and the category index of each cell.
fn intern_values<T: std::hash::Hash + Eq>(
    cells: impl Iterator<Item = Option<T>>,
) -> (usize, Vec<Option<u32>>) {
    let mut indices = HashMap::default();
    let mut number = |value: T| {
        let next = indices.len() as u32;
        *indices.entry(value).or_insert(next)
    };
    let cells = cells.map(|cell| cell.map(&mut number)).collect();
    (indices.len(), cells)
}
