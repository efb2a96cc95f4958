//! Unrolls loops whose length is small but only known at run time.

/// Evaluates `$body` with `$length` as a constant if it is small, so that the compiler unrolls the
/// loops over it.
macro_rules! unrolled {
    ($length:ident, $body:expr) => {
        unrolled!($length, $body, 1 2 3 4 5 6)
    };
    ($length:ident, $body:expr, $($small:literal)*) => {
        match $length {
            $($small => {
                let $length = $small;
                $body
            })*
            _ => $body,
        }
    };
}

pub(crate) use unrolled;
