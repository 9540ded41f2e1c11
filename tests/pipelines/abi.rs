//! What programs that are already built rely on. After an addition, `BLESS=1` rewrites `abi.txt`.
//! A line of it may change or go only together with the SONAME.

use crate::project::Project;
use hpvm_tests::{assert_has, checkout};
use std::{collections::BTreeSet, env, fs};

/// The declarations of the C headers, one to a line and without comments.
fn declarations(project: &Project) -> String {
    let text = project.sh("cc -E -P -x c -nostdinc -I. \"${cflags[@]}\" all.h");
    let (mut lines, mut depth) = (String::new(), 0);
    for word in text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        depth += word.matches('{').count() as i32 - word.matches('}').count() as i32;
        lines += word;
        lines += if depth == 0 && word.ends_with(';') { "\n" } else { " " };
    }
    lines
}

#[test]
fn the_library_exports_just_what_the_headers_have_always_declared() {
    let all = "#include <hpvm_dclib/detail/abi.h>\n#include <hpvm_dclib/detail/threads.h>\n#include <hpvm_dclib/device.h>\n#include <hpvm_dclib/heap.h>\n#include <hpvm_dclib/topic.h>\n";
    let project = Project::new(&[("all.h", all), ("stddef.h", ""), ("stdint.h", "")]);
    let (declared, pinned) = (declarations(&project), checkout().join("tests/pipelines/abi.txt"));
    if env::var_os("BLESS").is_some() {
        fs::write(&pinned, &declared).unwrap();
    }
    let pinned = fs::read_to_string(pinned).unwrap();
    let [old, new] = [&pinned, &declared].map(|text| text.lines().collect::<BTreeSet<_>>());
    assert_eq!(old.symmetric_difference(&new).collect::<Vec<_>>(), [&""; 0]);

    let is_function = |line: &&str| !line.contains('{') && !line.starts_with("typedef");
    let names = declared.lines().filter(is_function).filter_map(|line| {
        let mut words = line.split_inclusive('(').flat_map(|part| part.split([' ', '*']));
        words.find(|word| word.starts_with("hpvm_") && word.ends_with('('))?.strip_suffix('(')
    });
    let library = format!("'{}/lib/libdclib.so'", project.prefix.display());
    let exported = project.sh(&format!("nm -D --defined-only -j {library}"));
    assert_eq!(exported.lines().collect::<BTreeSet<_>>(), names.collect());
    let section = project.sh(&format!("readelf -d {library}"));
    assert_has(&section, &["soname: [libdclib.so.1]"]);
    assert!(
        !["clang", "OpenCL", "cuda", "stdc++"]
            .iter()
            .any(|other| section.contains(&format!("[lib{other}"))),
        "{section}"
    );
}
