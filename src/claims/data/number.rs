//! Parses numeric cells, in which `.` and `,` can each be a decimal or a thousands separator.

#[derive(Clone, Copy)]
pub enum NumberError {
    Invalid,
    /// An ambiguous number, such as `2.600`, which is 2.6 or 2600.
    Ambiguous,
}

/// The evidence on the separator of one column.
#[derive(PartialEq, Eq)]
pub enum NumberFormat {
    /// A cell shows that the separator is decimal.
    Decimal,
    /// Every number has a point and three more digits, in a comma-separated file.
    FixedPrecision,
    Unknown,
}

impl NumberFormat {
    /// Infers the format of `cells`. A separator is decimal if it is the only separator in the
    /// column and some cell cannot be a grouped integer. If `is_comma_separated` and every number
    /// has a point, the column has fixed precision.
    pub fn infer_from_cells(cells: &[Option<String>], is_comma_separated: bool) -> NumberFormat {
        let numbers = || cells.iter().flatten().filter(|cell| parse_decimal(cell).is_some());
        let is_decimal = |&(separator, other): &(char, char)| {
            numbers().any(|cell| cell.contains(separator) && !is_grouped_integer(cell))
                && !numbers().any(|cell| cell.contains(other))
        };
        let has_fixed_precision = is_comma_separated && numbers().all(|cell| cell.contains('.'));
        if [('.', ','), (',', '.')].iter().any(is_decimal) {
            NumberFormat::Decimal
        } else if has_fixed_precision {
            NumberFormat::FixedPrecision
        } else {
            NumberFormat::Unknown
        }
    }

    /// Returns the category that `classify_value` gives the number in `cell`. With fixed precision,
    /// the decimal and the thousands reading must have the same category.
    pub fn classify_cell<T: PartialEq>(
        &self,
        cell: &str,
        classify_value: impl Fn(f64) -> T,
    ) -> Result<T, NumberError> {
        let value = self.parse_cell(cell)?;
        let category = classify_value(value);
        if *self == NumberFormat::FixedPrecision
            && classify_value((value * 1000.0).round()) != category
        {
            return Err(NumberError::Ambiguous);
        }
        Ok(category)
    }

    pub fn parse_cell(&self, cell: &str) -> Result<f64, NumberError> {
        let value = parse_decimal(cell).ok_or(NumberError::Invalid)?;
        if *self == NumberFormat::Unknown && is_grouped_integer(cell) {
            return Err(NumberError::Ambiguous);
        }
        Ok(value)
    }
}

impl NumberError {
    pub fn format_message(self, cell: &str, header: &str) -> String {
        let cause = match self {
            NumberError::Invalid => "is not a plain number; write it like 2500 or 2500.5".into(),
            NumberError::Ambiguous => {
                let integer = cell.replace(['.', ','], "");
                format!("is ambiguous; write {integer} for thousands, or {cell}0 for decimals")
            }
        };
        format!("`{cell}` in the column `{header}` {cause}")
    }
}

fn parse_decimal(cell: &str) -> Option<f64> {
    // Most cells need no replacement, and so no allocation.
    let value = cell.parse().or_else(|_| cell.replacen(',', ".", 1).replace('−', "-").parse());
    value.ok().filter(|value: &f64| value.is_finite())
}

/// Returns whether `cell` is a valid integer with one thousands separator.
fn is_grouped_integer(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−']).split_once(['.', ',']).is_some_and(
        |(integer_part, fraction_part)| {
            (1..=3).contains(&integer_part.len())
                && !integer_part.starts_with('0')
                && fraction_part.len() == 3
                && fraction_part.bytes().all(|byte| byte.is_ascii_digit())
        },
    )
}
