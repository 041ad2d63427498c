//! Numbers as text.

/// Appends the shortest text that reads back as `value`: `3`, `0.1`, `1e+16`, `nan`, `-inf`.
pub(crate) fn push_float(text: &mut Vec<u8>, value: impl zmij::Float + Into<f64> + Copy) {
    let mut buffer = zmij::Buffer::new();
    let digits = if value.into().is_nan() { "nan" } else { buffer.format(value) };
    text.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

/// [`push_float`] as a string.
pub(crate) fn format_float(value: f64) -> String {
    let mut text = Vec::new();
    push_float(&mut text, value);
    String::from_utf8_lossy(&text).into_owned()
}

/// The double nearest to `value` with this many significant decimal digits, at least 1.
pub(crate) fn round_to_digits(value: f64, digits: usize) -> f64 {
    let rounded = format!("{value:.0$e}", digits - 1).parse();
    rounded.ok().filter(|rounded: &f64| rounded.is_finite()).unwrap_or(value)
}

/// Formats a period as a user would write it.
pub(crate) fn format_period(period: f64) -> String {
    if period == std::f64::consts::TAU { "2pi".to_owned() } else { format_float(period) }
}

/// A count with its noun: `1 state`, `2 states`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}
