//! NumPy arrays and archives. The last byte chooses the flags.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&flags, data)) = data.split_last() else { return };
    if data.starts_with(b"PK") || data.starts_with(b"\x93NUMPY") {
        clustering::fuzz_reader(data, flags);
    } else if let Some(end) = data.iter().position(|&byte| byte == b'\n') {
        // The first line becomes the header, so that an edit need not also hit its length.
        let length = (end as u32 + 1).to_le_bytes();
        clustering::fuzz_reader(&[b"\x93NUMPY\x02\x00", &length[..], data].concat(), flags);
    }
});
