#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hal_core::fuzz::Fuzz::shell_words(bytes));
