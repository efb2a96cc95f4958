//! Operator precedence levels, on the scale of the operators shared by all front ends.

pub const OR: u8 = 1;
pub const AND: u8 = 2;
pub const ABOVE_AND: u8 = 3;
pub const EQUALITY: u8 = 6;
pub const ORDER: u8 = 7;
pub const SUM: u8 = 9;
pub const PRODUCT: u8 = 10;
