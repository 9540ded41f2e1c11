//! libFuzzer's entry to all that `hetero-dc bundle` reads: bundles, ELF files and archives.

#![expect(unsafe_code)]

use hetero_dc::commands::bundle::{Container, Format, Selection, derived_name, list};
use hpvm_format::bundle;
use std::path::Path;

#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer passes a block of `size` bytes, which outlives the call.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    // A thin archive names other files, and the fuzzer should not wander among them.
    if !bytes.starts_with(b"!<thin>")
        && let Ok(container) = Container::new(Path::new("input"), bytes.into())
    {
        check(&container);
    }
    0
}

fn check(container: &Container) {
    let Ok(all) = container.images() else { return };
    for found in &all {
        let name = derived_name(container, found);
        assert!(!name.contains('/') && !name.starts_with(['.', '-']) && name.len() <= 255);
    }
    let images: Vec<_> = all.into_iter().map(|found| found.image).collect();
    assert_eq!(bundle::read(&bundle::write(&images)).unwrap(), images);

    let listed = |format| list(container, &Selection::default(), format).unwrap();
    assert!(!listed(Format::Text).contains(|c: char| c.is_control() && c != '\n'));
    let json: Vec<serde_json::Value> = serde_json::from_str(&listed(Format::Json)).unwrap();
    assert_eq!(json.len(), images.len());
}
