#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| fairgate_fuzz::sql::check(input));
