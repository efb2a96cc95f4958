//! The interval domain, which over-approximates sets of integers.

use crate::ir::{BinaryOp, ScalarType, UnaryOp};

/// The values from `low` to `high`, and 0 if `has_zero`. Zero is tracked separately because it is
/// every variable's default value, and would otherwise widen the range of each channel variable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Interval {
    low: i64,
    high: i64,
    has_zero: bool,
}

impl Interval {
    pub const EMPTY: Interval = Interval { low: i64::MAX, high: i64::MIN, has_zero: false };
    pub const ALL: Interval =
        Interval { low: i32::MIN as i64, high: i32::MAX as i64, has_zero: true };
    pub const BOOLEAN: Interval = Interval { low: 1, high: 1, has_zero: true };

    /// Returns the interval from `low` to `high`, or all values if a bound exceeds 32 bits and so
    /// wraps around.
    pub fn new(low: i64, high: i64) -> Interval {
        match (low, high) {
            _ if low > high => Interval::EMPTY,
            _ if low < Interval::ALL.low || high > Interval::ALL.high => Interval::ALL,
            (0, 0) => Interval { has_zero: true, ..Interval::EMPTY },
            _ => Interval {
                low: if low == 0 { 1 } else { low },
                high,
                has_zero: low <= 0 && 0 <= high,
            },
        }
    }

    pub fn from_value(value: i32) -> Interval {
        Interval::new(value.into(), value.into())
    }

    pub fn from_scalar_type(scalar_type: ScalarType) -> Interval {
        let count = 1i64 << scalar_type.bit_count;
        if scalar_type.is_signed {
            Interval::new(-count / 2, count / 2 - 1)
        } else {
            Interval::new(0, count - 1)
        }
    }

    pub fn get_min(self) -> i64 {
        if self.has_zero { self.low.min(0) } else { self.low }
    }

    pub fn get_max(self) -> i64 {
        if self.has_zero { self.high.max(0) } else { self.high }
    }

    pub fn is_empty(self) -> bool {
        self.get_min() > self.get_max()
    }

    pub fn get_constant(self) -> Option<i32> {
        (self.get_min() == self.get_max()).then_some(self.get_min() as i32)
    }

    pub fn contains_value(self, value: i64) -> bool {
        (self.low..=self.high).contains(&value) || (value == 0 && self.has_zero)
    }

    pub fn is_subset_of(self, other: Interval) -> bool {
        self.get_min() >= other.get_min() && self.get_max() <= other.get_max()
    }

    /// Returns whether every value is a valid index into `length` elements.
    pub fn is_valid_index(self, length: usize) -> bool {
        self.get_min() >= 0 && self.get_max() < length as i64
    }

    /// Returns the positive values up to `limit`.
    pub fn get_positive_range(self, limit: usize) -> std::ops::RangeInclusive<usize> {
        self.low.max(1) as usize..=self.high.clamp(0, limit as i64) as usize
    }

    pub fn compute_union(self, other: Interval) -> Interval {
        Interval {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            has_zero: self.has_zero || other.has_zero,
        }
    }

    pub fn truncate_to_type(self, scalar_type: ScalarType) -> Interval {
        if self.is_subset_of(Interval::from_scalar_type(scalar_type)) {
            self
        } else {
            Interval::from_scalar_type(scalar_type)
        }
    }

    /// Returns the narrowest machine integer type that holds every value.
    pub fn select_storage_type(self) -> ScalarType {
        let types = [
            ScalarType::BYTE,
            ScalarType::with_bit_count(8, true),
            ScalarType::with_bit_count(16, false),
            ScalarType::SHORT,
        ];
        types
            .into_iter()
            .find(|&scalar_type| self.is_subset_of(Interval::from_scalar_type(scalar_type)))
            .unwrap_or(ScalarType::with_bit_count(32, self.get_min() < 0))
    }

    pub fn apply_unary(self, operator: UnaryOp) -> Interval {
        match operator {
            _ if self.is_empty() => self,
            UnaryOp::Not => Interval::BOOLEAN,
            UnaryOp::Negate => Interval::new(-self.get_max(), -self.get_min()),
            UnaryOp::Complement => Interval::new(!self.get_max(), !self.get_min()),
        }
    }

    pub fn apply_binary(self, operator: BinaryOp, right: Interval) -> Interval {
        use BinaryOp::*;
        if matches!(
            operator,
            And | Or | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual
        ) {
            return Interval::BOOLEAN;
        } else if self.is_empty() || right.is_empty() {
            return Interval::EMPTY;
        } else if let (Some(left), Some(right)) = (self.get_constant(), right.get_constant()) {
            return operator
                .apply_to_operands(left, right)
                .map_or(Interval::EMPTY, Interval::from_value);
        }
        let (left_min, left_max, right_min, right_max) =
            (self.get_min(), self.get_max(), right.get_min(), right.get_max());
        let evaluate_at_bounds = |apply: fn(i64, i64) -> i64| {
            let values = [
                apply(left_min, right_min),
                apply(left_min, right_max),
                apply(left_max, right_min),
                apply(left_max, right_max),
            ];
            Interval::new(
                values.into_iter().fold(i64::MAX, i64::min),
                values.into_iter().fold(i64::MIN, i64::max),
            )
        };
        match operator {
            Add => evaluate_at_bounds(|left, right| left + right),
            Subtract => evaluate_at_bounds(|left, right| left - right),
            Multiply => evaluate_at_bounds(|left, right| left * right),
            Divide if right_min > 0 => evaluate_at_bounds(|left, right| left / right),
            Divide if left_min >= 0 && right_min >= 0 => Interval::new(0, left_max),
            Remainder => {
                let largest = (right_min.abs().max(right_max.abs()) - 1).max(0);
                Interval::new(left_min.clamp(-largest, 0), left_max.clamp(0, largest))
            }
            ShiftLeft if right.is_valid_index(32) => {
                evaluate_at_bounds(|left, right| left << right)
            }
            ShiftRight if right.is_valid_index(32) => {
                evaluate_at_bounds(|left, right| left >> right)
            }
            BitAnd if left_min >= 0 && right_min >= 0 => Interval::new(0, left_max.min(right_max)),
            BitAnd if left_min >= 0 || right_min >= 0 => {
                Interval::new(0, if left_min >= 0 { left_max } else { right_max })
            }
            BitOr | BitXor if left_min >= 0 && right_min >= 0 => Interval::new(
                0,
                (left_max.max(right_max) as u64 + 1).next_power_of_two() as i64 - 1,
            ),
            _ => Interval::ALL,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_contains_operator_result() {
        use BinaryOp::*;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let mut generate_operand = || {
                let mut values = [(); 3].map(|()| {
                    (random.i32(..) >> [0, 16, 24, 27, 30][random.usize(..5)])
                        .wrapping_add(random.i32(0..3))
                });
                values.sort();
                (values[random.usize(..3)], Interval::new(values[0].into(), values[2].into()))
            };
            let ((left, left_interval), (right, right_interval)) =
                (generate_operand(), generate_operand());
            for operator in [
                Add, Subtract, Multiply, Divide, Remainder, ShiftLeft, ShiftRight, BitAnd, BitOr,
                BitXor, Less,
            ] {
                let is_contained = |value: i32| {
                    left_interval
                        .apply_binary(operator, right_interval)
                        .contains_value(value.into())
                };
                assert!(
                    operator.apply_to_operands(left, right).is_none_or(is_contained),
                    "{left_interval:?} {operator:?} {right_interval:?}"
                );
            }
            for operator in [UnaryOp::Negate, UnaryOp::Not, UnaryOp::Complement] {
                assert!(
                    left_interval
                        .apply_unary(operator)
                        .contains_value(operator.apply_to_operand(left).into())
                );
            }
        }
    }
}
