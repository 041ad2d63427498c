//! How numbers are written.

use crate::points::push_float;

/// A type that [`super::Output`] can write.
pub(crate) trait Number: Copy + Sync {
    const IS_INTEGER: bool;

    fn push_text(self, text: &mut Vec<u8>);

    /// The bytes of an `<i8` if `as_integer`, else of an `<f8`.
    fn npy_bytes(self, as_integer: bool) -> [u8; 8];
}

impl Number for f64 {
    const IS_INTEGER: bool = false;

    fn push_text(self, text: &mut Vec<u8>) {
        push_float(text, self);
    }

    fn npy_bytes(self, as_integer: bool) -> [u8; 8] {
        if as_integer { (self as i64).to_le_bytes() } else { self.to_le_bytes() }
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            const IS_INTEGER: bool = true;

            fn push_text(self, text: &mut Vec<u8>) {
                text.extend_from_slice(itoa::Buffer::new().format(self).as_bytes());
            }

            fn npy_bytes(self, as_integer: bool) -> [u8; 8] {
                if as_integer { i64::from(self).to_le_bytes() } else { (self as f64).to_le_bytes() }
            }
        }
    )*};
}

integers!(u32, i64);
