//! The formats that declare their columns, each in its own way.

use super::format_headers;
use super::syntax::{Dialect, LineKind, trim};
use crate::points::MAX_MAGNITUDE;
use crate::points::parse_angle;
use crate::table::columns::{Column, ColumnRole};

/// The components that PLUMED's biases report, even where the bias itself is not printed. A
/// component that starts with an underscore follows the name of a variable.
#[rustfmt::skip]
const BIAS_PARTS: [&str; 12] = [
    "zed", "neff", "nker", "nlker", "nlsteps", "force2", "pace", "maxbias", "transbias", "_cntr",
    "_work", "_kappa",
];

/// Recognises a dialect by the lines above the first row.
pub(super) fn recognise<'a>(lines: impl Iterator<Item = &'a [u8]> + Clone) -> Dialect {
    if format_headers::is_obj(lines.clone()) {
        return Dialect::Obj;
    }
    for line in lines.map(trim) {
        let word = line.split(u8::is_ascii_whitespace).next().unwrap_or(line);
        match (Dialect::Xvg.classify(line), word) {
            (LineKind::Content, _) => break,
            (LineKind::Fields, _) => return Dialect::Plumed,
            _ if word.eq_ignore_ascii_case(b"@relation") => return Dialect::Arff,
            // The keyword must be a bare word, so that a header such as `@timestamp,x` does not
            // match.
            (_, [b'@', keyword @ ..]) if keyword.iter().all(u8::is_ascii_alphanumeric) => {
                return Dialect::Xvg;
            }
            _ => {}
        }
    }
    Dialect::Plain
}

/// The columns that the last `#! FIELDS time phi` names, with periods from `#! SET min_phi -pi` and
/// `max_phi`.
pub(super) fn plumed_columns(comments: &[String]) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    let mut bounds = std::collections::HashMap::new();
    for comment in comments {
        match comment.split_whitespace().collect::<Vec<_>>()[..] {
            ["#!", "FIELDS", ref names @ ..] => {
                columns = names.iter().map(|n| Column::named(n)).collect()
            }
            ["#!", "SET", key, value] => {
                bounds.extend(parse_angle(value).map(|value| (key, value)))
            }
            _ => {}
        }
    }
    for column in &mut columns {
        if let Some((_, part)) = column.name.as_ref().and_then(|name| name.split_once('.'))
            && BIAS_PARTS
                .iter()
                .any(|&end| part == end || (end.starts_with('_') && part.ends_with(end)))
        {
            column.role = ColumnRole::Bookkeeping;
        }
        let bound = |end: &str| bounds.get(format!("{end}_{}", column.name.as_ref()?).as_str());
        let range =
            bound("min").zip(bound("max")).map(|(min, max)| (max - min, min.midpoint(*max)));
        (column.period, column.centre) =
            range.filter(|own| (0.0..=MAX_MAGNITUDE).contains(&own.0)).unwrap_or_default();
    }
    columns
}

/// The columns that the `@ATTRIBUTE name type` lines declare.
pub(super) fn arff_columns(comments: &[String]) -> Vec<Column> {
    let column = |comment: &String| {
        let (keyword, rest) = comment.split_once(char::is_whitespace)?;
        let rest = keyword.eq_ignore_ascii_case("@attribute").then_some(rest.trim_start())?;
        let name = match rest.chars().next()? {
            quote @ ('\'' | '"') => rest[1..].split(quote).next(),
            _ => rest.split(|c: char| c.is_whitespace() || c == '{').next(),
        };
        name.map(Column::named)
    };
    comments.iter().filter_map(column).collect()
}

/// The columns, named by the axis labels and the legends. Where sets lie one under another, the
/// legends name the sets and are ignored.
pub(super) fn xvg_columns(comments: &[String], width: usize, has_sets: bool) -> Vec<Column> {
    let mut x_label = None;
    let mut y_labels = Vec::new();
    let mut legends = Vec::new();
    for comment in comments {
        let Some((command, text)) = comment.strip_prefix('@').and_then(|c| c.split_once('"'))
        else {
            continue;
        };
        let text = text.rsplit_once('"').map_or(text, |(text, _)| text);
        match command.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            ["xaxis", "label"] if !text.is_empty() => x_label = Some(text),
            ["yaxis", "label"] => y_labels.push(text),
            [set, "legend"] | ["legend", "string", set] if !has_sets => {
                let set = set.trim_start_matches('s').parse::<usize>();
                legends.extend(set.map(|set| (set, text)));
            }
            _ => {}
        }
    }
    if legends.is_empty() {
        let count = if y_labels.len() + 1 == width && !has_sets { width } else { 1 };
        legends.extend(y_labels.into_iter().take(count).enumerate());
    }
    let mut columns = vec![Column::default(); width];
    if let Some((x, ys)) = columns.split_first_mut() {
        *x = Column::named(x_label.unwrap_or(""));
        for (set, name) in legends {
            if let Some(y) = ys.get_mut(set) {
                *y = Column::named(name);
            }
        }
    }
    columns
}
