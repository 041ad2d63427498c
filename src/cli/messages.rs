//! The log and the progress bar, on stderr.

use std::cell::{Cell, RefCell};
use std::io::{IsTerminal, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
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

#[derive(Default)]
struct Bar {
    started: Cell<Option<Instant>>,
    shown: RefCell<Option<ProgressBar>>,
}

/// On a terminal only, and not under `-q`.
pub(crate) fn progress_bar() -> Option<Box<dyn Progress>> {
    let is_wanted = std::io::stderr().is_terminal() && log::max_level() >= LevelFilter::Info;
    is_wanted.then(|| Box::new(Bar::default()) as Box<dyn Progress>)
}

impl Progress for Bar {
    fn update(&self, task: &str, done: f64) {
        let started = self.started.get().unwrap_or_else(Instant::now);
        self.started.set(Some(started));
        if started.elapsed() < PATIENCE {
            return;
        }
        let position = (done * STEPS) as u64;
        let show = || {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, ETA {eta:4}");
            let bar =
                ProgressBar::new(STEPS as u64).with_style(style.expect("the template is valid"));
            let bar = BARS.add(bar.with_message(task.to_owned()).with_position(position));
            // The estimate must not credit this instant with all the work so far.
            bar.tick();
            bar.reset_eta();
            bar
        };
        self.shown.borrow_mut().get_or_insert_with(show).set_position(position);
    }

    fn clear(&self) {
        self.started.set(None);
        if let Some(bar) = self.shown.take() {
            bar.finish_and_clear();
            BARS.remove(&bar);
        }
    }
}
