//! Builds the public headers into the tool, so that it finds them wherever it is installed.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};
use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let include = fs::canonicalize("../dclib-cxx/include")?;
    println!("cargo::rerun-if-changed=../dclib-cxx/include");
    let mut list = String::from("&[");
    for entry in WalkDir::new(&include).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&include)?;
            // A file that exists only in memory cannot be reached through "..".
            let text = fs::read_to_string(entry.path())?
                .replace("#include \"../", "#include \"hpvm_dclib/");
            write!(list, "({name:?}, {text:?}),")?;
        }
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("headers.rs"), list + "]")?;
    Ok(())
}
