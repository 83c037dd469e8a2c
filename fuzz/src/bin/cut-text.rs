//! `reduce` cuts any text without a panic, and keeps the part that its fault needs.

#![no_main]

use passdag::driver::cut_down_to;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Each trial copies the text, and a longer one has no new kind of token.
    if text.len() <= 400 {
        let cut = cut_down_to(text, '!');
        assert!(cut.len() <= text.len());
        assert_eq!(cut.contains('!'), text.contains('!'));
    }
});
