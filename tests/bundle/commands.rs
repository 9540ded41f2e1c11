//! Packing, listing, selecting and extracting, and the files that they must leave alone.

use crate::support::{Folder, NVPTX, image};
use hpvm_format::bundle;
use hpvm_tests::assert_has;
use serde_json::json;
use std::{fs, os::unix::fs::symlink};

const FIRST: &str = "k-nvptx64-nvidia-cuda-sm_90.0.s";
const LAST: &str = "k-spirv64.3.spv";

#[test]
fn what_is_packed_is_listed_and_extracted() {
    let folder = Folder::new();
    folder.write("l'été, 2.ptx", "code");
    folder.write("empty.spv", "");
    let hash = "0123456789abcdef".repeat(100);
    let first = format!("--image=file=l'été, 2.ptx,triple={NVPTX},arch=sm_90,kind=cuda,x=a=b,x=c");
    let second = format!("file=empty.spv,triple=spirv64,hpvm.hash={hash}");
    folder.bundle(&["pack", &first, "--image", &second, "-o", "né w.bundle"]);
    assert_eq!(
        folder.bundle(&["list", "né w.bundle"]),
        "index  triple               arch   kind  format  bytes\n\
         0      nvptx64-nvidia-cuda  sm_90  cuda  ptx     4\n       \
                x=a=b,c\n\
         1      spirv64              -      none  spirv   0\n       \
                hpvm.hash=0123456789abcdef0123456789abcdef... (1600 bytes)\n"
    );
    assert_eq!(folder.listed(&["né w.bundle"], "keys")[1]["hpvm.hash"], hash);
    assert_eq!(
        folder.bundle(&["extract", "né w.bundle", "--output-dir", "a b/ç"]),
        "a b/ç/né_w-nvptx64-nvidia-cuda-sm_90.0.s\na b/ç/né_w-spirv64.1.spv\n"
    );
    assert_eq!(folder.text("a b/ç/né_w-nvptx64-nvidia-cuda-sm_90.0.s"), "code");
    assert_eq!(folder.text("a b/ç/né_w-spirv64.1.spv"), "");
}

#[test]
fn everything_is_extracted_by_default_under_names_of_its_own() {
    let all = Folder::new().extracted(&["k.bundle"]);
    assert_eq!(all, ["zero", "one", "two", "three"].map(str::as_bytes));
}

#[test]
fn any_subset_of_keys_or_an_index_selects() {
    let folder = Folder::new();
    let cases = [
        (&["--image=kind=cuda"][..], json!([0, 1, 2])),
        (&["--image=arch=sm_90"], json!([0, 1])),
        (&["--image=arch=sm_90,feature=+a,feature=+b"], json!([1])),
        (&["--image=arch=sm_90,feature="], json!([0])),
        (&["--image=triple=spirv64", "--image=arch=sm_80"], json!([2, 3])),
        (&["--index=3,0", "--index=3", "--image=kind=none"], json!([0, 3])),
    ];
    for (selection, indices) in cases {
        assert_eq!(folder.listed(&[&["k.bundle"], selection].concat(), "index"), indices);
    }
    assert_eq!(folder.extracted(&["k.bundle", "--image=arch=sm_80"]), [b"two"]);
    folder.bundle(&["extract", "k.bundle", "--image=file=x.s,arch=sm_80", "--output-dir=out"]);
    assert_eq!(folder.text("out/x.s"), "two");
    folder.bundle(&["extract", "k.bundle", "--index=1", "-o", "out/x.s"]);
    assert_eq!(folder.text("out/x.s"), "one");
}

#[test]
fn pipes_serve_as_input_and_output() {
    let folder = Folder::new();
    let mut command = folder.command(&["extract", "-", "--index=3", "-o", "-"]);
    let output = command.stdin(fs::File::open(folder.path("k.bundle")).unwrap()).output().unwrap();
    assert_eq!(output.stdout, b"three");
    let packed =
        folder.command(&["pack", "--image=file=k.bundle,triple=t", "-o-"]).output().unwrap();
    assert_eq!(bundle::read(&packed.stdout).unwrap()[0].bytes, folder.read("k.bundle"));
    assert_has(&folder.refusal(&["list", "/dev/zero"]), &["not a bundle"]);
}

#[test]
fn a_selection_of_nothing_or_too_much_lists_what_is_there() {
    let folder = Folder::new();
    let there = "image 1 has triple=nvptx64-nvidia-cuda,arch=sm_90,kind=cuda";
    let cases = [
        (&["--image=arch=sm_80", "--image=arch=sm_9"][..], "matches --image=arch=sm_9 [DC014]"),
        (&["--index=4"], "no image in k.bundle matches --index 4"),
        (&["--image=file=x,arch=sm_90"], "2 images are selected for x"),
        (&["-o", "x"], "4 images are selected for x"),
    ];
    for (selection, message) in cases {
        let arguments = [&["extract", "k.bundle", "--output-dir=out"], selection].concat();
        assert_has(&folder.refusal(&arguments), &[message, there]);
    }
}

#[test]
fn a_wrong_image_option_is_explained() {
    let folder = Folder::new();
    let cases = [
        ("triple=t", "`file` and `triple` are both needed"),
        ("file=k.bundle", "`file` and `triple` are both needed"),
        ("file=,triple=t", "`file` is empty"),
        ("file=k.bundle,triple=t,sm_90", "`sm_90` is not KEY=VALUE"),
        ("file=k.bundle,triple=t,kind=opencl", "`opencl` is not a kind"),
        ("file=k.bundle,triple=t,arch=a,arch=b", "`arch` is there twice"),
        ("file=missing,triple=t", "cannot read missing"),
    ];
    for (keys, message) in cases {
        assert_has(&folder.refusal(&["pack", "--image", keys, "-o", "out"]), &[message, "help:"]);
    }
    assert_has(&folder.refusal(&["list", "k.bundle", "--image=file=x"]), &["writes no file"]);
    let twice = ["extract", "k.bundle", "--image=file=x,arch=sm_80", "-o", "y"];
    assert_has(&folder.refusal(&twice), &["both it and -o"]);
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = Folder::new();
    symlink("k.bundle", folder.path("link")).unwrap();
    fs::hard_link(folder.path("k.bundle"), folder.path(FIRST)).unwrap();
    let cases = [
        &["pack", "--image=file=k.bundle,triple=t", "-o", "./k.bundle"][..],
        &["extract", "k.bundle", "--index=0", "-o", "link"],
        &["extract", "link", "--image=arch=sm_80,file=k.bundle"],
        &["extract", "k.bundle", "--force"],
    ];
    for arguments in cases {
        assert_has(&folder.refusal(arguments), &["it is an input", "DC002"]);
    }
}

#[test]
fn a_derived_name_replaces_a_file_only_by_force() {
    let folder = Folder::new();
    folder.write(LAST, "mine!");
    assert_has(&folder.refusal(&["extract", "k.bundle"]), &[LAST, "it exists", "--force"]);
    assert_eq!(folder.extracted(&["k.bundle", "--force"])[3], b"three");
    // The same bytes again lose nothing.
    assert_eq!(folder.extracted(&["k.bundle"]).len(), 4);
}

#[test]
fn a_refusal_leaves_no_file_and_no_folder() {
    let folder = Folder::new();
    let cases = [
        ("--image=file=missing/x,triple=spirv64", "cannot write new/out/missing/x"),
        ("--image=file=./first,triple=spirv64", "two images would go there"),
        ("--image=file=..,triple=spirv64", "it is a folder"),
        ("--image=file=/dev/full,triple=spirv64", "No space left"),
    ];
    for (second, message) in cases {
        let first = "--image=file=first,arch=sm_80";
        let arguments = ["extract", "k.bundle", "--output-dir=new/out", first, second];
        assert_has(&folder.refusal(&arguments), &[message]);
    }
}

#[test]
fn names_in_a_bundle_never_lead_out_of_the_folder() {
    let folder = Folder::new();
    let (outside, long) = (folder.path("outside"), "é".repeat(500));
    let names = ["../../up", outside.to_str().unwrap(), "..", "a\\b\n", "", &long];
    let images = names.map(|name| image(&[("triple", name), ("arch", name), ("file", name)], name));
    folder.write("..-.bundle", bundle::write(&images));
    let before = folder.contents().len();
    let printed = folder.bundle(&["extract", "..-.bundle", "--output-dir=a/b"]);
    for (path, name) in printed.lines().zip(names) {
        let file = path.strip_prefix("a/b/").unwrap();
        assert!(!file.contains('/') && !file.starts_with(['.', '-']), "{file}");
        assert_eq!(folder.text(path), name);
    }
    assert_eq!(folder.contents().len(), before + 2 + names.len());
}

#[test]
fn a_link_at_a_derived_name_is_not_followed() {
    let folder = Folder::new();
    folder.write("precious", "mine");
    fs::create_dir(folder.path("out")).unwrap();
    symlink("../precious", folder.path("out").join(FIRST)).unwrap();
    symlink("../dangling", folder.path("out").join(LAST)).unwrap();
    assert_has(&folder.refusal(&["extract", "k.bundle", "--output-dir=out"]), &["it exists"]);
    assert_eq!(folder.extracted(&["k.bundle", "--output-dir=out", "--force"])[0], b"zero");
    assert_eq!(folder.text("precious"), "mine");
    assert!(!folder.path("dangling").exists());
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let folder = Folder::new();
    let text = "a\x1b[2J\r\n\u{202e}";
    folder.write("odd", bundle::write(&[image(&[("triple", text), (text, text)], "")]));
    for shown in [folder.bundle(&["list", "odd"]), folder.refusal(&["list", "odd", "--index=1"])] {
        assert_has(&shown, &[r"a\u{1b}[2J\r\n\u{202e}"]);
        assert!(!shown.contains(['\x1b', '\r', '\u{202e}']), "{shown}");
    }
    assert_eq!(folder.listed(&["odd"], "triple"), json!([text]));
}
