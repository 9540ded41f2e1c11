//! Takes the ABI's types from the C header that defines them.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    bindgen::builder()
        .header("../dclib-cxx/include/hpvm_dclib/detail/abi.h")
        .header("../dclib-cxx/include/hpvm_dclib/detail/status.h")
        .header("../dclib-cxx/include/hpvm_dclib/detail/threads.h")
        .header("../dclib-cxx/include/hpvm_dclib/device.h")
        .header("../dclib-cxx/include/hpvm_dclib/topic.h")
        .allowlist_type("(hpvm|Hpvm).*")
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .generate()?
        .write_to_file(out.join("abi.rs"))?;
    // Thread-exit callbacks point into the library, so it must outlive a dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libdclib.so.1,-z,nodelete");
    Ok(())
}
