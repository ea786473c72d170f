//! A set's image. It must not panic, hang, or decode to more metrics than it has room for.
#![no_main]

use iolens_fuzz::ldms::image;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(set) = image::decode(bytes) {
        assert!(set.metrics.len() <= bytes.len() / 4);
    }
});
