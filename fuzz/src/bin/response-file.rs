//! Any response file of clang is read without a panic, and its words survive being quoted again.

#![no_main]

use passdag_cc::describe_response_file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = describe_response_file(bytes);
    let mut quoted = Vec::new();
    for word in &read.0 {
        quoted.push(b' ');
        quoted.extend(
            word.as_encoded_bytes()
                .iter()
                .flat_map(|&byte| [b'\\', byte]),
        );
    }
    assert_eq!(describe_response_file(&quoted), read);
});
