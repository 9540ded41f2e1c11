//! libFuzzer's entry to the bundle reader.

#![expect(unsafe_code)]

use hpvm_format::bundle;

#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer passes a block of `size` bytes, which outlives the call.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    if let Ok(images) = bundle::read(bytes) {
        assert_eq!(bundle::read(&bundle::write(&images)).unwrap(), images);
    }
    0
}
