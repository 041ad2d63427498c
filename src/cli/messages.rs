//! The log and the progress bar, on stderr.

use std::io::{IsTerminal, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use indicatif_log_bridge::LogWrapper;
use log::{Level, LevelFilter};

use crate::neighbors::Progress;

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

/// Shorter work needs no bar.
const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: f64 = 10_000.0;

/// When the present query began, and its bar once that is shown.
#[derive(Default)]
struct Bar(Mutex<Option<(Instant, Option<ProgressBar>)>>);

/// On a terminal only, and not under `-q`.
pub(crate) fn progress_bar() -> Option<Box<dyn Progress>> {
    let is_wanted = std::io::stderr().is_terminal() && log::max_level() >= LevelFilter::Info;
    is_wanted.then(|| Box::new(Bar::default()) as Box<dyn Progress>)
}

impl Progress for Bar {
    fn update(&self, task: &str, done: f64) {
        let Ok(mut state) = self.0.lock() else { return };
        let (started, shown) = state.get_or_insert_with(|| (Instant::now(), None));
        if started.elapsed() < PATIENCE {
            return;
        }
        let bar = shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg:16}");
            let bar =
                ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden());
            BARS.add(
                bar.with_style(style.expect("the template is valid")).with_prefix(task.to_owned()),
            )
        });
        // Jobs are fair samples of the work, so the pace so far is the best guess.
        let left =
            Duration::try_from_secs_f64(started.elapsed().as_secs_f64() * (1.0 - done) / done);
        bar.set_message(
            left.map(|left| format!("ETA {}", HumanDuration(left))).unwrap_or_default(),
        );
        bar.set_position((done * STEPS) as u64);
    }

    fn clear(&self) {
        if let Some((_, Some(bar))) = self.0.lock().ok().and_then(|mut state| state.take()) {
            bar.finish_and_clear();
            BARS.remove(&bar);
        }
    }
}
