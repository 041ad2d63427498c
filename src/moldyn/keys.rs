//! The `#@` lines of a header, by which each file remembers the parameters that led to it.

use std::collections::BTreeMap;

pub(crate) const CLUSTERING_RADIUS: &str = "clustering_radius";
pub(crate) const CMIN: &str = "cmin";
pub(crate) const LIMITS: &str = "limits";
pub(crate) const LUMPING_RADIUS: &str = "lumping_radius";
pub(crate) const MINIMAL_POPULATION: &str = "minimal_population";
pub(crate) const SCREENING_FROM: &str = "screening_from";
pub(crate) const SCREENING_STEP: &str = "screening_step";
pub(crate) const SCREENING_TO: &str = "screening_to";

#[rustfmt::skip]
const KNOWN: [&str; 9] = [
    CLUSTERING_RADIUS, CMIN, LIMITS, LUMPING_RADIUS, MINIMAL_POPULATION,
    SCREENING_FROM, SCREENING_STEP, SCREENING_TO, "single_coring_time",
];

/// Two values of a key that are further apart than this come from different runs.
const TOLERANCE: f64 = 0.001;

/// The keys of a header. Setting a key to 0 removes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keys(BTreeMap<&'static str, f64>);

impl Keys {
    pub(crate) fn of(comments: &[String]) -> Self {
        let mut keys = Self::default();
        comments.iter().for_each(|comment| keys.read_comment(comment.as_bytes()));
        keys
    }

    pub(crate) fn get(&self, key: &str) -> Option<f64> {
        self.0.get(key).copied()
    }

    pub(crate) fn set(&mut self, key: &'static str, value: f64) {
        if value == 0.0 {
            self.0.remove(key);
        } else {
            self.0.insert(key, value);
        }
    }

    /// Copies in other keys. Returns each that contradicts a present key, with both values.
    pub(crate) fn inherit(&mut self, keys: &Keys) -> Vec<(&'static str, f64, f64)> {
        let all = keys.iter().map(|(key, new)| (key, self.0.insert(key, new).unwrap_or(new), new));
        all.filter(|(_, earlier, new)| (earlier - new).abs() > TOLERANCE).collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.0.iter().map(|(&key, &value)| (key, value))
    }

    /// Sets a key from a comment, if the comment is the line of a known key.
    pub(super) fn read_comment(&mut self, comment: &[u8]) {
        let parse = || {
            let (name, value) =
                str::from_utf8(comment).ok()?.strip_prefix("#@")?.split_once('=')?;
            let key = KNOWN.into_iter().find(|&key| key == name.trim())?;
            Some((key, value.trim().parse().ok().filter(|value: &f64| value.is_finite())?))
        };
        if let Some((key, value)) = parse() {
            self.set(key, value);
        }
    }
}
