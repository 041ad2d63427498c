//! Sends the log to stderr, above any progress bar.

use std::io::Write;
use std::sync::LazyLock;

use indicatif::MultiProgress;
use indicatif_log_bridge::LogWrapper;
use log::{Level, LevelFilter};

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
