//! Both directions, against LLVM's own tools.

use crate::support::{Folder, NVPTX, image};
use hpvm_format::bundle::{self, Image, OffloadKind};
use hpvm_tests::{has, needs};
use serde_json::json;

const PACKAGERS: [&str; 2] = ["clang-offload-packager-19", "clang-offload-packager"];
const FILES: [&str; 6] = ["a.o", "b.bc", "c.cubin", "d.fatbin", "e.s", "f.other"];

fn packagers() -> &'static [&'static str] {
    if has(&["clang-19"]) { &PACKAGERS } else { &PACKAGERS[1..] }
}

/// The `--image` options for a file of each format, and of each length of padding.
fn options(folder: &Folder, kinds: [&str; 6]) -> Vec<String> {
    let files = FILES.iter().zip(kinds).enumerate();
    let option = |(n, (file, kind)): (usize, (&&str, &str))| {
        folder.write(file, &b"\0\xff\x10 code, more code"[..3 * n + 2]);
        format!("--image=file={file},triple={NVPTX},arch=sm_{n},kind={kind},f=+a,f=+b,x=sm_{n},y=")
    };
    files.map(option).collect()
}

fn words(options: &[String]) -> Vec<&str> {
    options.iter().map(String::as_str).collect()
}

/// LLVM writes keys in the order of a hash table.
fn sorted(bytes: &[u8]) -> Vec<Image<'_>> {
    let mut images = bundle::read(bytes).unwrap();
    images.iter_mut().for_each(|image| image.strings.sort());
    images
}

#[test]
fn the_same_options_pack_the_same_images() {
    for packager in packagers() {
        let folder = Folder::new();
        let options = options(&folder, ["cuda", "openmp", "none", "cuda", "cuda", "openmp"]);
        folder.tool(&[&[packager, "-o", "theirs"], &*words(&options)].concat());
        folder.bundle(&[&["pack", "-o", "ours"], &*words(&options)].concat());
        assert_eq!(sorted(&folder.read("theirs")), sorted(&folder.read("ours")));
        assert_eq!(folder.extracted(&["theirs"]), FILES.map(|file| folder.read(file)));
        let formats = json!(["object", "bitcode", "cubin", "fatbinary", "ptx", "none"]);
        assert_eq!(folder.listed(&["theirs"], "format"), formats);
    }
}

#[test]
fn llvm_extracts_what_is_packed_here() {
    for packager in packagers() {
        let folder = Folder::new();
        let mut options = options(&folder, ["cuda"; 6]);
        folder.write("g.spv", "spirv");
        folder.write("empty.o", "");
        options
            .extend(["g.spv", "empty.o"].map(|file| format!("--image=file={file},triple={file}")));
        folder.bundle(&[&["pack", "-o", "ours"], &*words(&options)].concat());
        for (n, file) in FILES.iter().enumerate() {
            folder.tool(&[
                packager,
                "ours",
                &format!("--image=file=out,kind=cuda,arch=sm_{n},x=sm_{n}"),
            ]);
            assert_eq!(folder.read("out"), folder.read(file));
        }
        for file in ["g.spv", "empty.o"] {
            folder.tool(&[packager, "ours", &format!("--image=file=out,triple={file}")]);
            assert_eq!(folder.read("out"), folder.read(file));
        }
    }
}

#[test]
fn each_releases_number_for_hip_is_read_and_can_be_written() {
    needs!("clang-19");
    for (packager, ours) in PACKAGERS.into_iter().zip(["3", "hip"]) {
        let folder = Folder::new();
        folder.write("a.o", "code");
        folder.tool(&[packager, "-o", "theirs", "--image=file=a.o,triple=t,kind=hip"]);
        assert_eq!(folder.listed(&["theirs", "--image=kind=hip"], "kind"), json!(["hip"]));
        folder.bundle(&["pack", "-o", "ours", &format!("--image=file=a.o,triple=t,kind={ours}")]);
        folder.tool(&[packager, "ours", "--image=file=out,kind=hip"]);
        assert_eq!(folder.text("out"), "code");
    }
    let folder = Folder::new();
    folder.tool(&[PACKAGERS[1], "-o", "sycl", "--image=file=k.bundle,triple=t,kind=sycl"]);
    assert_eq!(folder.listed(&["sycl"], "kind"), json!(["sycl"]));
}

/// `llvm-offload-binary` 23.1.4 has packed it from the images below.
#[test]
fn version_2_has_several_images_in_one_binary() {
    let bytes =
        [&include_bytes!("llvm-23.bundle")[..], &bundle::write(&[image(&[], "last")])].concat();
    let expected = [
        (OffloadKind::CUDA, image(&[("arch", "sm_90"), ("triple", NVPTX)], "first code")),
        (
            OffloadKind::HIP,
            image(
                &[("arch", "gfx90a"), ("note", "sm_90"), ("triple", "amdgcn-amd-amdhsa")],
                "second",
            ),
        ),
        (OffloadKind::NONE, image(&[("triple", "spir64")], "")),
        (OffloadKind::NONE, image(&[], "last")),
    ];
    let found = sorted(&bytes);
    assert_eq!(found.len(), expected.len());
    for (found, (kind, expected)) in found.iter().zip(expected) {
        assert_eq!(
            (found.offload_kind, &found.strings, found.bytes),
            (kind, &expected.strings, expected.bytes)
        );
    }
}
