//! Any order can be checked, and flags that an order records earn no warning when they are used.

#![no_main]

use passdag_orders::{Flags, warnings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A word that starts with `@` would name a file to read, and no argument can hold a zero.
    let flags = Flags::new(text.replace(['@', '\0'], "").split(' '));
    warnings(text, &flags);
    assert_eq!(warnings(&flags.line(), &flags), [""; 0]);
});
