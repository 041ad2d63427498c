//! Tables of text. The last byte chooses the flags.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((&flags, text)) = data.split_last() {
        clustering::fuzz_reader(text, flags);
    }
});
