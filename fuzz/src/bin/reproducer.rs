//! Any bytes are refused as a reproducer, or give one that is the same once written and read again.

#![no_main]

use passdag::driver::rewritten_reproducer;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(clean) = rewritten_reproducer(bytes) {
        assert_eq!(rewritten_reproducer(&clean).unwrap(), clean);
    }
});
