//! Sentences that point to settings, which each front end names in its own way.

use std::fmt;

/// What a user can set: a flag of the command, or an argument of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Setting {
    AllowSingleCluster,
    Array,
    Columns,
    Comments,
    Core,
    Count,
    Decimal,
    Delimiter,
    Device,
    DeviceMemory,
    Dims,
    Drop,
    Expression,
    Header,
    Keep,
    Kt,
    Lag,
    LevelStem,
    LinkRadius,
    LogWeights,
    MaxClusterSize,
    Metric,
    MinBarrier,
    MinClusterSize,
    MinMetastability,
    MinPoints,
    MinPopulation,
    MinSamples,
    MinShare,
    Missing,
    Neighbors,
    NeighborsOutput,
    Noise,
    OutDir,
    Output,
    PerTrajectory,
    Period,
    Radius,
    Reversible,
    Rows,
    Scale,
    SelectedStates,
    Selection,
    SelectionEpsilon,
    Skip,
    Step,
    Unit,
    Weights,
    With,
}

impl Setting {
    pub(crate) fn to(self, value: impl ToString) -> Message {
        Message(vec![Part::Setting(self, Some(value.to_string()))])
    }

    /// In lower case, with `joint` between its words.
    pub(crate) fn name(self, joint: &str) -> String {
        let spaced = |c: char| if c.is_uppercase() { format!("{joint}{c}") } else { c.into() };
        format!("{self:?}").chars().map(spaced).collect::<String>()[joint.len()..].to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    /// With the value to give it.
    Setting(Setting, Option<String>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Message(Vec<Part>);

impl Message {
    pub(crate) fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().flat_map(|message| message.0).collect())
    }

    pub(crate) fn worded(&self, name: impl Fn(Setting, Option<&str>) -> String) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Setting(setting, value) => name(*setting, value.as_deref()),
        };
        self.0.iter().map(word).collect()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Self(vec![Part::Setting(setting, None)])
    }
}

/// Names the settings as the Rust library does.
impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.worded(|setting, value| match value {
            Some(value) => format!("{}={value}", setting.name("_")),
            None => format!("`{}`", setting.name("_")),
        }))
    }
}

/// Joins format strings, which capture their variables, with settings, strings and messages.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::control::Message::join([$($crate::control::part!($part)),+])
    };
}

macro_rules! part {
    ($text:literal) => {
        $crate::control::Message::from(std::fmt::format(format_args!($text)))
    };
    ($other:expr) => {
        $crate::control::Message::from($other)
    };
}

pub(crate) use {message, part};
