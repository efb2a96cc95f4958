//! Formats the output of a model's `printf` statements.

use crate::ir::IrModel;
use crate::ir::interpreter::MoveEffects;

/// The maximum field width.
const MAX_FIELD_WIDTH: usize = 1000;

/// Returns the text that the move with `effects` printed.
pub fn format_output(model: &IrModel, effects: &MoveEffects) -> String {
    let names = model.enumerations.first().map_or(&[][..], |enumeration| &enumeration.names);
    effects.printed.iter().map(|(format, values)| format_printf(format, values, names)).collect()
}

/// Returns `format` with `values` substituted, and with `names` for `%e`. A conversion that is
/// unknown or lacks a value is copied unchanged.
fn format_printf(mut format: &str, values: &[i32], names: &[String]) -> String {
    let (mut text, mut values) = (String::new(), values.iter().copied());
    while let Some((plain, rest)) = format.split_once('%') {
        text.push_str(plain);
        let (width, rest) = rest.split_at(
            rest.find(|next: char| !matches!(next, '-' | '0'..='9')).unwrap_or(rest.len()),
        );
        let mut after = rest.chars();
        let converted = match after.next() {
            Some('%') => Some("%".into()),
            Some(kind) if "diuxXoce".contains(kind) => {
                values.next().map(|value| convert_value(kind, value, names))
            }
            _ => None,
        };
        let Some(converted) = converted else {
            text.extend(["%", width]);
            format = rest;
            continue;
        };
        let columns = width.trim_start_matches('-').parse().unwrap_or(0).min(MAX_FIELD_WIDTH);
        text.push_str(&match (width.chars().next(), converted.parse::<i64>()) {
            (Some('-'), _) => format!("{converted:<columns$}"),
            (Some('0'), Ok(number)) => format!("{number:0columns$}"),
            (Some('0'), _) => format!("{converted:0>columns$}"),
            _ => format!("{converted:>columns$}"),
        });
        format = after.as_str();
    }
    text + format
}

fn convert_value(kind: char, value: i32, names: &[String]) -> String {
    match kind {
        'u' => (value as u32).to_string(),
        'x' => format!("{value:x}"),
        'X' => format!("{value:X}"),
        'o' => format!("{value:o}"),
        'c' => char::from(value as u8).into(),
        'e' if let Some(name) = names.get((value as usize).wrapping_sub(1)) => name.clone(),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conversions_match_c_printf() {
        let printf = |format, values| super::format_printf(format, values, &["ack".into()]);
        assert_eq!(
            printf("%d %u %x %o %c %e %e 5%%", &[-1, -1, 255, 8, 65, 1, 0]),
            "-1 4294967295 ff 10 A ack 0 5%"
        );
        assert_eq!(printf("%3d|%-3d|%03d|%02x", &[1, 2, -3, 10]), "  1|2  |-03|0a");
        assert_eq!(printf("%s %d %d %é %", &[7]), "%s 7 %d %é %");
    }
}
