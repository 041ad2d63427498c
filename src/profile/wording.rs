//! Numbers and users' text, as a reader wants to see them.

use super::Statistics;
use crate::points::{format_float, round_to_digits};

/// A value with the digits that tell it from one a twentieth of the `spread` away.
pub(crate) fn number(value: f64, spread: f64) -> String {
    let power = |own: f64| libm::log10(own.abs()).floor();
    let digits = if spread > 0.0 { power(value) - power(spread / 20.0) + 1.0 } else { 7.0 };
    let digits = digits.clamp(3.0, 15.0) as usize;
    let text = format_float(round_to_digits(value, digits) + 0.0);
    let end = text.find('.').unwrap_or(text.len());
    let start = usize::from(value < 0.0);
    // Years and the like have no commas.
    if end - start < 5 || text.contains('e') {
        return text;
    }
    let mut grouped = text;
    (start + 1..end - 2).rev().step_by(3).for_each(|at| grouped.insert(at, ','));
    grouped
}

pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        ..=0.0 => "0%".into(),
        ..0.1 => "under 0.1%".into(),
        own if (9.95..99.5).contains(&own) || own >= 99.95 => format!("{own:.0}%"),
        own => format!("{own:.1}%"),
    }
}

/// The median, and the range of the middle half.
pub(super) fn typical([low, median, high]: [f64; 3], spread: f64) -> String {
    let [from, middle, to] = [low, median, high].map(|own| number(own, spread));
    if low == high { middle } else { format!("{middle} ({from} to {to})") }
}

/// A cluster's values and those of all rows. They are means where the medians would not show the effect.
pub(super) fn side_by_side(own: &Statistics, all: &Statistics, gist: &str) -> [String; 2] {
    let [median, overall] = [own, all].map(|one| one.quartiles[1]);
    match (gist == "high" && median <= overall) || (gist == "low" && median >= overall) {
        true => [own, all].map(|one| format!("mean {}", number(one.mean, all.std))),
        false => [own, all].map(|one| typical(one.quartiles, one.spread)),
    }
}

/// Text on one line of at most so many characters, with nothing that would steer a terminal.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    let steers = |own: char| {
        own.is_control() || matches!(own, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut characters = text.trim().chars().map(|own| if steers(own) { ' ' } else { own });
    let mut short = String::from_iter(characters.by_ref().take(most));
    if characters.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_digits_that_its_spread_needs() {
        for (value, spread, text) in [
            (83_712.4, 8000.0, "83,700"),
            (-1_234_567.0, 10.0, "-1,234,567"),
            (123_456.0, 1.0, "123,456"),
            (-122.419_416, 0.002, "-122.4194"),
            (2015.0, 6.0, "2015"),
            (0.100_000_001_5, 0.0, "0.1"),
            (0.0, 1.0, "0"),
            (1.234_5e30, 1e30, "1.23e+30"),
        ] {
            assert_eq!(number(value, spread), text);
        }
    }
}
