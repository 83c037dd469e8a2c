//! Any text is refused as a file test, or is refreshed to one that a second refresh leaves alone.

#![no_main]

use passdag::driver::refreshed_by_echo;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(fresh) = refreshed_by_echo(text) {
        assert_eq!(refreshed_by_echo(&fresh).unwrap(), fresh);
    }
});
