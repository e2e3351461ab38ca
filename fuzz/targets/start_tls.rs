#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    canaryd::fuzz::start_tls(bytes);
});
