//! Bundles inside ELF files and static archives.

use crate::support::{Folder, NVPTX, image};
use hpvm_format::bundle;
use hpvm_tests::{CLANG, assert_has, needs};
use serde_json::json;
use std::fs;

fn embed(folder: &Folder, code: &str, object: &str, flags: &[&str]) {
    folder.write("embedded", bundle::write(&[image(&[("triple", "t")], code)]));
    folder.write(object, "");
    let compile = [CLANG, "-xc", "/dev/null", "-c", "-Xclang", "-fembed-offload-object=embedded"];
    folder.tool(&[&compile[..], &["-o", object], flags].concat());
}

#[test]
fn clangs_fat_objects_are_read_alone_and_after_a_partial_link() {
    needs!("clang-19");
    let folder = Folder::new();
    for (compiler, name) in [("clang++-19", "old"), (CLANG, "new")] {
        let (source, object) = (format!("{name}.cu"), format!("{name}.o"));
        folder.write(&source, format!("__attribute__((device)) int {name}_variable = 1;"));
        let offload = ["-fgpu-rdc", "--offload-new-driver", "--offload-arch=sm_80,sm_90"];
        // Bitcode takes no toolkit to make.
        let flags =
            ["-foffload-lto", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx80", "-c", &source];
        folder.tool(&[&[compiler], &offload[..], &flags].concat());
        assert_eq!(folder.listed(&[&object], "triple"), json!([NVPTX, NVPTX]));
        assert_eq!(
            folder.listed(&[&object, "--image=kind=cuda"], "arch"),
            json!(["sm_80", "sm_90"])
        );
    }
    folder.tool(&["ld", "-r", "old.o", "new.o", "-o", "both.o"]);
    let names = folder.bundle(&["extract", "both.o", "--image=arch=sm_90"]);
    assert_eq!(names, format!("both-{NVPTX}-sm_90.1.bc\nboth-{NVPTX}-sm_90.3.bc\n"));
    for (file, variable) in names.lines().zip(["old_variable", "new_variable"]) {
        let bitcode = folder.read(file);
        assert!(bitcode.starts_with(b"BC") && String::from_utf8_lossy(&bitcode).contains(variable));
    }
}

#[test]
fn elf_files_of_any_class_and_byte_order_are_read() {
    let folder = Folder::new();
    for target in ["i686-linux-gnu", "powerpc64-linux-gnu"] {
        embed(&folder, target, target, &["-target", target]);
        assert_eq!(folder.extracted(&[target]), [target.as_bytes()]);
    }
    folder.tool(&["objcopy", "--add-section=.llvm.offloading=k.bundle", "/bin/true", "program"]);
    assert_eq!(folder.listed(&["program"], "bytes"), json!([4, 3, 3, 5]));
    assert_has(&folder.refusal(&["list", "/bin/true"]), &["holds no bundle", "DC014", "help:"]);
}

#[test]
fn archives_are_read_whole_or_thin_with_repeated_names() {
    let folder = Folder::new();
    let members = ["lib/a/même nom très long.o", "lib/odd.txt", "lib/b/même nom très long.o"];
    embed(&folder, "first", members[0], &[]);
    // The next member is then not aligned.
    folder.write(members[1], "x");
    embed(&folder, "second", members[2], &[]);
    for (archive, flags) in
        [("lib/gnu.a", "--format=gnu"), ("lib/bsd.a", "--format=bsd"), ("lib/thin.a", "--thin")]
    {
        folder.tool(&[&["llvm-ar", flags, "qc", archive], &members[..], &["k.bundle"]].concat());
        let output = format!("--output-dir={archive}.out");
        let images = folder.extracted(&[archive, &output]);
        assert_eq!(images, ["first", "second", "zero", "one", "two", "three"].map(str::as_bytes));
        assert_eq!(folder.text(&format!("{archive}.out/même_nom_très_long-t.1.bin")), "second");
        assert_has(&folder.bundle(&["list", archive]), &["member\n", "même nom très long.o\n"]);
    }
    folder.tool(&["ar", "qcT", "nested.a", "lib/gnu.a", "k.bundle"]);
    assert_eq!(folder.listed(&["nested.a"], "bytes"), json!([5, 6, 4, 3, 3, 5, 4, 3, 3, 5]));
    let own_member = ["extract", "lib/thin.a", "--index=0", "-o", members[2]];
    assert_has(&folder.refusal(&own_member), &["it is an input"]);
    fs::remove_file(folder.path(members[2])).unwrap();
    assert_has(&folder.refusal(&["extract", "lib/thin.a"]), &["its member lib/b/même", "DC014"]);
}

#[test]
fn a_members_name_never_leads_out_of_the_folder() {
    let folder = Folder::new();
    let (name, bytes) = ("../../up.o/\n", folder.read("k.bundle"));
    let header = |name: &str, size: usize| format!("{name:48}{size:<10}`\n");
    let start = format!("!<arch>\n{}{name}{}", header("//", name.len()), header("/0", bytes.len()));
    folder.write("up.a", [start.as_bytes(), &bytes].concat());
    let names = folder.bundle(&["extract", "up.a", "--index=3", "--output-dir=a/b"]);
    assert_eq!(names, "a/b/up-spirv64.3.spv\n");
}

#[test]
fn one_damaged_member_refuses_the_archive() {
    let folder = Folder::new();
    embed(&folder, "code", "good.o", &[]);
    embed(&folder, "code", "lto.o", &["-flto"]);
    folder.write("cut.bundle", &folder.read("k.bundle")[..200]);
    folder.write("cut.o", &folder.read("good.o")[..200]);
    let cases = [
        ("cut.bundle", "(cut.bundle): the bundle is truncated"),
        ("cut.o", "(cut.o): the ELF file is damaged"),
        ("lto.o", "(lto.o): it is LLVM bitcode"),
    ];
    for (member, message) in cases {
        let archive = format!("{member}.a");
        folder.tool(&["ar", "qcS", &archive, "good.o", member]);
        assert_has(&folder.refusal(&["extract", &archive]), &[message, "DC014"]);
    }
    folder.write("short.a", &folder.read("lto.o.a")[..300]);
    assert_has(&folder.refusal(&["extract", "short.a"]), &["it ends inside its member good.o"]);
}
