//! Joins markup, style, scripts and data into one file that needs nothing else.

use std::io::{self, Write};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::write::GzEncoder;
use serde::Serialize;

/// The browser itself then refuses any request to the network.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

const COMMON_SCRIPTS: [&str; 3] =
    [include_str!("page/page.js"), include_str!("page/figure.js"), include_str!("page/tree.js")];

/// The `scripts` share one scope with the common ones, and run after them. Users' text enters only
/// through `data`, which the scripts show as text.
pub(super) fn write_page(
    scripts: &[&str],
    data: &impl Serialize,
    out: &mut impl Write,
) -> Result<()> {
    // Without a `<`, nothing in the data can end the element that holds it.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    write!(
        out,
        include_str!("page/frame.html"),
        policy = POLICY,
        style = include_str!("page/style.css"),
        data = data,
        d3_licence = include_str!("vendor/d3.LICENSE"),
        d3 = include_str!("vendor/d3.min.js"),
        scripts = [&COMMON_SCRIPTS, scripts].concat().join("\n"),
    )?;
    Ok(())
}

/// A bulky part of the data as gzipped JSON in Base64, for the page's `unpack`.
pub(super) fn pack(value: &impl Serialize) -> io::Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&serde_json::to_vec(value)?)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
