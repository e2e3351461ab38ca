#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    canaryd::fuzz::http_answer(bytes);
});
