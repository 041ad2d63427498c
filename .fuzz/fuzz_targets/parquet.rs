//! Parquet files; start it from some. The last byte chooses the flags.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((&flags, file)) = data.split_last() {
        // Such a byte is no part of a sound file, so put back the end that it has taken.
        let body = file.strip_suffix(b"PAR").unwrap_or(file);
        clustering::fuzz_reader(&[body, b"PAR1"].concat(), flags);
    }
});
