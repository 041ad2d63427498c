//! How numbers are written.

/// Appends the shortest text that reads back as `value`: `3`, `0.1`, `1e+16`, `nan`, `-inf`.
pub(crate) fn push_float(text: &mut Vec<u8>, value: f64) {
    let mut buffer = zmij::Buffer::new();
    let digits = if value.is_nan() { "nan" } else { buffer.format(value) };
    text.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

/// [`push_float`] as a string.
pub(crate) fn format_float(value: f64) -> String {
    let mut text = Vec::new();
    push_float(&mut text, value);
    String::from_utf8_lossy(&text).into_owned()
}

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
