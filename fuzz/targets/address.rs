#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    canaryd::fuzz::address(text);
});
