//! The log and the progress bar, on stderr, and the library's notes and errors in terms of flags.

use std::io::Write;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use indicatif_log_bridge::LogWrapper;
use log::{Level, LevelFilter};

use crate::control::{Control, Error, Note, NoteKind, lock};

/// The control that every call of the library gets.
pub(crate) static CONTROL: LazyLock<Control> =
    LazyLock::new(|| Control::new().on_progress(show_progress).on_note(|note| show(&note)));
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(crate) fn start() {
    let logger = env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), LevelFilter::Trace)
        .format(|out, record| match record.level() {
            Level::Error => writeln!(out, "error: {}", record.args()),
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            _ => writeln!(out, "{}", record.args()),
        })
        .build();
    // A program that embeds us may have a logger of its own, which then gets our messages.
    let _ = LogWrapper::new(BARS.clone(), logger).try_init();
    log::set_max_level(LevelFilter::Info);
}

/// The flag for a setting, with the value to give it.
pub(crate) fn flag(setting: &str, value: Option<&str>) -> String {
    let flag = match setting {
        "expression" => "-e",
        "level_stem" | "neighbors_output" => "-b",
        "k" => "-k",
        "output" => "-o",
        "radius" => "-r",
        "selected_states" => "-S",
        _ => &long_flag(setting),
    };
    value.map_or_else(|| flag.to_owned(), |value| format!("{flag} {value}"))
}

pub(crate) fn long_flag(setting: &str) -> String {
    if setting == "k" { "--neighbors".into() } else { format!("--{}", setting.replace('_', "-")) }
}

pub(crate) fn show(note: &Note) {
    let level = if note.kind == NoteKind::Reading { Level::Info } else { Level::Warn };
    log::log!(level, "{}", note.worded(flag));
}

pub(crate) fn show_error(error: anyhow::Error) {
    show_progress("", 1.0);
    log::error!("{}", Error::from(error).worded(flag));
}

/// `| head` is no reason to lose the other outputs.
pub(crate) fn unless_pipe_is_closed<T>(written: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match written {
        Err(error) if is_closed_pipe(&error) => Ok(None),
        written => written.map(Some),
    }
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

/// Draws the progress bar, on a terminal only and not under `-q`.
fn show_progress(step: &str, done: f64) {
    /// Shorter work needs no bar.
    const PATIENCE: Duration = Duration::from_millis(500);
    const STEPS: f64 = 10_000.0;
    /// When the present step began, and its bar once that is shown.
    static STATE: Mutex<Option<(Instant, Option<ProgressBar>)>> = Mutex::new(None);

    let mut state = lock(&STATE);
    if done == 1.0 {
        if let Some((_, Some(bar))) = state.take() {
            bar.finish_and_clear();
            BARS.remove(&bar);
        }
        return;
    }
    let (started, shown) = state.get_or_insert_with(|| (Instant::now(), None));
    if started.elapsed() < PATIENCE || log::max_level() < LevelFilter::Info || BARS.is_hidden() {
        return;
    }
    let bar = shown.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg:16}");
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden());
        BARS.add(bar.with_style(style.expect("it is valid")).with_prefix(step.to_owned()))
    });
    // Jobs are fair samples of the work, so the pace so far is the best guess.
    let left = Duration::try_from_secs_f64(started.elapsed().as_secs_f64() * (1.0 - done) / done);
    bar.set_message(left.map(|left| format!("ETA {}", HumanDuration(left))).unwrap_or_default());
    bar.set_position((done * STEPS) as u64);
}
