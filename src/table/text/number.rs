//! Reads one cell as a number, in the spellings of Fortran and of spreadsheets too.

use crate::table::DecimalMark;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Marks {
    pub(super) decimal: DecimalMark,
    /// True if `1,234` (or `1.234`, with decimal commas) is known to be a whole number.
    pub(super) grouped: bool,
}

impl Marks {
    pub(super) const POINT: Self = Self { decimal: DecimalMark::Point, grouped: false };
    pub(super) const COMMA: Self = Self { decimal: DecimalMark::Comma, grouped: false };

    pub(super) const fn grouped(self) -> Self {
        Self { grouped: true, ..self }
    }

    pub(super) fn reads(self, cell: &[u8]) -> bool {
        self.read(cell).is_some_and(|value| !value.is_nan())
    }

    /// Reads a cell as a number. A missing value gives NaN, and text gives `None`.
    pub(super) fn read(self, cell: &[u8]) -> Option<f64> {
        let is_plain = self.decimal == DecimalMark::Point || !cell.contains(&b'.');
        let plain = is_plain.then(|| fast_float2::parse::<f64, _>(cell).ok()).flatten();
        match plain.or_else(|| self.parse_normalized(cell)) {
            Some(value) => Some(if value.is_nan() { f64::NAN } else { value }),
            None => MISSING.iter().any(|word| word.as_bytes() == cell).then_some(f64::NAN),
        }
    }

    /// Rewrites a cell in the plain form, so that one parser does all the rounding.
    fn parse_normalized(self, cell: &[u8]) -> Option<f64> {
        let (mark, group_mark) = match self.decimal {
            DecimalMark::Point => (b'.', b','),
            DecimalMark::Comma => (b',', b'.'),
        };
        let mut plain = NumberBuffer { bytes: [0; 96], length: 0 };
        let mut rest = plain.take_sign(cell)?;

        let whole = digits(rest);
        let can_group = (1..=3).contains(&whole.len()) && whole[0] != b'0';
        rest = plain.take(rest, whole)?;
        let mut has_group_mark = false;
        loop {
            let after_mark = rest.strip_prefix(&[group_mark]);
            let after_space =
                || GROUP_SPACES.iter().find_map(|space| rest.strip_prefix(space.as_bytes()));
            let Some(after) = after_mark.or_else(after_space).filter(|_| can_group) else { break };
            has_group_mark |= after_mark.is_some();
            rest = plain.take(after, Some(digits(after)).filter(|group| group.len() == 3)?)?;
        }

        let fraction = rest.strip_prefix(&[mark]);
        if let Some(after) = fraction {
            plain.push(b".")?;
            rest = plain.take(after, digits(after))?;
        } else if has_group_mark && !self.grouped {
            return None;
        }

        let exponent = match rest {
            [] => None,
            [b'e' | b'E' | b'd' | b'D', exponent @ ..] => Some(exponent),
            // Fortran drops the letter to make room for a third digit.
            [b'+' | b'-', b'1'..=b'9', _, _] if fraction.is_some() => Some(rest),
            _ => return None,
        };
        if let Some(exponent) = exponent {
            plain.push(b"e")?;
            let unsigned = plain.take_sign(exponent)?;
            // Without a mark or a sign, `1d2` and `5D11` are more likely names than Fortran's.
            let is_name =
                matches!(rest[0], b'd' | b'D') && fraction.is_none() && unsigned == exponent;
            plain.push(Some(unsigned).filter(|_| !is_name && digits(unsigned) == unsigned)?)?;
        }
        fast_float2::parse(&plain.bytes[..plain.length]).ok()
    }
}

#[rustfmt::skip]
const MISSING: [&str; 14] = [
    "", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "missing", "?", "--",
    "nan(ind)", "-nan(ind)",
];
/// These also separate thousands: no-break, narrow no-break and thin spaces, and the Swiss
/// apostrophe.
const GROUP_SPACES: [&str; 4] = ["\u{a0}", "\u{202f}", "\u{2009}", "'"];

struct NumberBuffer {
    bytes: [u8; 96],
    length: usize,
}

impl NumberBuffer {
    fn push(&mut self, part: &[u8]) -> Option<()> {
        self.bytes.get_mut(self.length..self.length + part.len())?.copy_from_slice(part);
        self.length += part.len();
        Some(())
    }

    /// Copies `prefix`, and returns what follows it in `text`.
    fn take<'a>(&mut self, text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
        self.push(prefix).map(|()| &text[prefix.len()..])
    }

    fn take_sign<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        match text {
            // The second pattern is the Unicode minus sign, U+2212.
            [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => self.push(b"-").map(|()| rest),
            [b'+', rest @ ..] | rest => Some(rest),
        }
    }
}

fn digits(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count()]
}

/// The number of digits after the point, in a number that has one.
pub(super) fn decimals(cell: &[u8]) -> Option<usize> {
    let point = cell.iter().position(|&byte| byte == b'.')?;
    Marks::POINT.reads(cell).then(|| digits(&cell[point + 1..]).len())
}

/// The length of the first number in a run of fixed fields that touch, as in `1.5D+01-2.5D-01`.
/// Where no sign separates them, only the file's fixed number of decimals can: `100.123200.456`.
pub(super) fn joined_field_length(text: &[u8], fixed_decimals: Option<usize>) -> Option<usize> {
    let after_digits = |at: usize| at + digits(&text[at..]).len();
    let is_at = |at: usize, set: &[u8]| text.get(at).is_some_and(|byte| set.contains(byte));
    // Digits that run into another point end with the whole part of the next number.
    let field_end = |start: usize, fixed: Option<usize>| match after_digits(start) {
        end if is_at(end, b".") => Some(start + fixed?).filter(|&cut| cut < end),
        end => Some(end),
    };

    let mut end = after_digits(usize::from(is_at(0, b"+-")));
    if is_at(end, b".") {
        end = field_end(end + 1, fixed_decimals)?;
        if is_at(end, b"eEdD") && is_at(end + 1, b"+-") {
            end = field_end(end + 2, Some(2))?;
        } else if is_at(end, b"+-") && after_digits(end + 1) == end + 4 && !is_at(end + 4, b".") {
            end += 4;
        }
    }
    Some(end).filter(|&end| end > 0)
}

/// True for a number whose thousands are parted by spaces, as in `1 234,5`.
pub(super) fn has_blank_groups(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let (whole, fraction) = text
        .trim_start_matches('-')
        .split_once(['.', ','])
        .unwrap_or((text.trim_start_matches('-'), "0"));
    let groups = Vec::from_iter(whole.split(' '));
    groups.iter().chain([&fraction]).all(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        && matches!(&groups[..], [first, rest @ ..] if (1..=3).contains(&first.len())
            && !rest.is_empty() && rest.iter().all(|group| group.len() == 3))
}
