//! `hetero-dc link`: which device code static archives give, as cuobjdump sees it.

mod fixtures;

use fixtures::{
    CLANG_22, Fixture, NVCC, UNUSED, USED, assert_defines, clang, clang_with, dump, prelude, source,
};
use hpvm_tests::{
    CLANG, GCC, assert_has, cuda, fail, hetero_dc, needs, run, stderr, stdout, succeed, toolchain,
};
use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

const PRIVATE: [&str; 1] = ["private_kernel"];
/// `helper.o` needs a member of the archive before it.
const ARCHIVES: [&str; 4] = ["-L.", "-lkernels", "libhelper.a", "-lkernels"];

fn with_archives<'a>(first: &[&'a str]) -> Vec<&'a str> {
    [first, &ARCHIVES].concat()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn check_both_programs(fixture: &Fixture) {
    assert_defines(&fixture.link(&with_archives(&["main.o"])), &USED);
    assert_defines(&fixture.link(&with_archives(&["plain.o"])), &PRIVATE);
}

#[test]
fn nvcc_links_just_the_members_in_use() {
    check_both_programs(&NVCC);
}

#[test]
fn clang_22_links_just_the_members_in_use() {
    check_both_programs(&CLANG_22);
}

#[test]
fn clang_19_links_just_the_members_in_use() {
    needs!("clang-19");
    check_both_programs(&clang("19", "clang++-19", &[], &[]));
}

#[test]
fn clang_links_just_the_members_in_use_with_lto() {
    needs!("lld");
    let mut fixture = clang("lto", CLANG, &["-flto", "-foffload-lto"], &[]);
    fixture.flags.push("-fuse-ld=lld".into());
    check_both_programs(&fixture);
}

/// When one of these fails, a compiler has been mended, and the manual needs to say so.
#[test]
fn the_compilers_alone_take_all_members_or_none() {
    let work = TempDir::new().unwrap();
    let program = work.path().join("program");
    let alone = |fixture: &Fixture, main| {
        let mut command = fixture.compiler();
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), text(&cuda("bin")));
        command.env("PATH", path).args(with_archives(&[main])).args(&fixture.libraries);
        command.arg("-o").arg(&program);
        command
    };
    succeed(&mut alone(&NVCC, "plain.o"));
    assert_defines(&dump("-symbols", &program), &[&USED[..], &UNUSED].concat());
    succeed(&mut alone(&CLANG_22, "plain.o"));
    assert_has(&dump("-lelf", &program), &["does not contain device code"]);
    assert_has(&fail(&mut alone(&CLANG_22, "main.o")), &["not declared __global__"]);
}

#[test]
fn sources_on_the_command_line_are_compiled_first() {
    let (main, plain, prelude) = (source("main.cu"), source("plain.cc"), prelude());
    let flags = [text(&prelude[0]), text(&prelude[1]), text(&prelude[2]), text(&main)];
    assert_defines(&CLANG_22.link(&with_archives(&flags)), &USED);
    assert_defines(&NVCC.link(&with_archives(&[text(&plain)])), &PRIVATE);
}

#[test]
fn a_kernel_of_another_object_is_declared_as_ptxas_would_declare_it() {
    let work = TempDir::new().unwrap();
    let program = work.path().join("program");
    let objects = ["main.o", "kernel.o", "template.o", "variables.o", "helper.o", "launcher.o"];
    succeed(CLANG_22.start(&work).args(objects).args(&CLANG_22.libraries).arg("-o").arg(&program));
    let relocations =
        ["_Z5scalePi    R_CUDA_FUNC_DESC_64", "_Z4fillIiEvPT_    R_CUDA_FUNC_DESC_64"];
    assert_has(&dump("-elf", &program), &relocations);
}

/// Its images have a second table of symbols, with relocations of its own.
#[test]
fn clang_links_for_sm_120() {
    needs!("newest-cuda");
    let toolkit = PathBuf::from(toolchain("HPVM_TEST_NEWEST_CUDA"));
    let fixture = clang_with(
        &toolkit,
        "sm_120",
        CLANG,
        &["--no-offload-arch=all", "--offload-arch=sm_120"],
        &[],
    );
    let work = TempDir::new().unwrap();
    let program = work.path().join("program");
    succeed(
        fixture
            .start(&work)
            .args(with_archives(&["main.o"]))
            .args(&fixture.libraries)
            .arg("-o")
            .arg(&program),
    );
    let dump = |option| {
        stdout(&succeed(fixture.tool(toolkit.join("bin/cuobjdump")).arg(option).arg(&program)))
    };
    assert_defines(&dump("-symbols"), &USED);
    assert_has(&dump("-elf"), &["sm_120", "_Z5scalePi    R_CUDA_FUNC_DESC_64"]);
}

#[test]
fn a_kernel_that_only_plain_host_code_names_is_kept() {
    let work = TempDir::new().unwrap();
    let (user, object) = (work.path().join("user.cc"), work.path().join("user.o"));
    let code =
        "void unused_kernel(int*);\nvoid (*volatile kernel)(int*) = unused_kernel;\nint main() {}";
    fs::write(&user, code).unwrap();
    succeed(NVCC.tool(GCC).arg("-c").arg(&user).arg("-o").arg(&object));
    let mixed = work.path().join("libmixed.a");
    succeed(NVCC.tool("ar").arg("rcs").arg(&mixed).args(["template.o", "unused.o"]).arg(object));
    assert_defines(&NVCC.link(&["launcher.o", text(&mixed)]), &[PRIVATE[0], UNUSED[0], UNUSED[1]]);
}

#[test]
fn the_linkers_own_options_count() {
    let forced = ["plain.o", "-fuse-ld=gold", "-Wl,-u,counter,--no-undefined", "libkernels.a"];
    assert_defines(&CLANG_22.link(&forced), &["counter", "factor", "private_kernel"]);
    let whole = ["plain.o", "-Wl,--whole-archive", "libhelper.a", "-Wl,--no-whole-archive"];
    let symbols = CLANG_22.link(&[&whole[..], &["-L.", "-l:libkernels.a"]].concat());
    assert_defines(&symbols, &["helper_calls", "private_kernel"]);
}

#[test]
fn clang_links_an_archive_of_archives_without_offloading_flags() {
    let flags = vec![format!("--cuda-path={}", text(&cuda("")))];
    let (folder, libraries) = (CLANG_22.folder.clone(), CLANG_22.libraries.clone());
    let bare = Fixture { folder, compiler: CLANG.into(), flags, libraries };
    let work = TempDir::new().unwrap();
    let merged = work.path().join("libmerged.a");
    succeed(
        bare.tool("ar")
            .arg("rcsT")
            .arg(&merged)
            .args(["libhelper.a", "libkernels.a"].map(|name| bare.folder.join(name))),
    );
    assert_defines(&bare.link(&["main.o", text(&merged)]), &USED);
}

#[test]
fn response_files_odd_paths_thin_archives_and_repeated_names_work() {
    for (fixture, option) in [(&*NVCC, "--options-file="), (&*CLANG_22, "@")] {
        let work = TempDir::new().unwrap();
        let folder = work.path().join("l'été (2)");
        let members = [("a", "unused.o"), ("b", "launcher.o"), ("c", "template.o")];
        for (subfolder, object) in members {
            fs::create_dir_all(folder.join(subfolder)).unwrap();
            fs::copy(fixture.folder.join(object), folder.join(subfolder).join("same name.o"))
                .unwrap();
        }
        let mut ar = fixture.tool("ar");
        ar.current_dir(&folder).args(["qcsT", "libodd one.a"]);
        succeed(ar.args(members.map(|(subfolder, _)| format!("{subfolder}/same name.o"))));
        let (response, depfile) = (work.path().join("arguments"), work.path().join("link.d"));
        let words = format!(
            "plain.o\n-L \"{}\" \"-lodd one\"\n-Xlinker --dependency-file={}",
            text(&folder),
            text(&depfile)
        );
        fs::write(&response, words).unwrap();
        assert_defines(&fixture.link(&[format!("{option}{}", text(&response))]), &PRIVATE);

        let dependencies = fs::read_to_string(depfile).unwrap();
        assert_has(&dependencies, &["l'été\\ (2)/libodd\\ one.a"]);
        assert!(!dependencies.contains("libodd one.a"), "{dependencies}");
    }
}

#[test]
fn a_separate_device_link_chooses_members_once_it_sees_main() {
    let work = TempDir::new().unwrap();
    let (device, program) = (work.path().join("device.o"), work.path().join("program"));
    succeed(NVCC.start(&work).args(with_archives(&["-dlink", "plain.o", "-o", text(&device)])));
    let mut host = NVCC.tool(GCC);
    host.args(with_archives(&["plain.o", text(&device), "-o", text(&program)]));
    succeed(host.arg("-L").arg(cuda("lib64")).arg("-lcudart"));
    assert_defines(&dump("-symbols", &program), &PRIVATE);

    assert_has(&NVCC.link(&with_archives(&["-dlink"])), &["unused_variable"]);
}

#[test]
fn a_failed_link_keeps_its_messages_and_leaves_nothing() {
    let cases = [
        (&*NVCC, ["main.o", "libkernels.a"], "Undefined reference to '_Z6helperi'"),
        (&*CLANG_22, ["main.o", "libkernels.a"], "Undefined reference to '_Z6helperi'"),
        (&*CLANG_22, ["-lmissing", "libkernels.a"], "-lmissing"),
        (&*CLANG_22, ["missing.o", "libkernels.a"], "no such file or directory: 'missing.o'"),
    ];
    for (fixture, arguments, message) in cases {
        let work = TempDir::new().unwrap();
        let mut command = fixture.start(&work);
        command.arg("launcher.o").args(arguments).args(&fixture.libraries);
        let output = run(command.arg("-o").arg(work.path().join("program")));
        assert!(!output.status.success());
        assert_has(&stderr(&output), &[message]);
        assert_eq!(fs::read_dir(&work).unwrap().count(), 0);
    }
}

#[test]
fn device_code_that_is_lost_or_cannot_be_chosen_is_reported() {
    let work = TempDir::new().unwrap();
    let (object, program) = (work.path().join("other.o"), work.path().join("program"));
    let warning = |fixture: &Fixture, compiler: &OsStr, arguments: &[&str]| {
        let mut command = hetero_dc();
        command.current_dir(&fixture.folder).arg("link").arg(compiler).args(arguments);
        stderr(&succeed(command.args(&fixture.libraries).arg("-o").arg(&program)))
    };
    let said = warning(&CLANG_22, GCC.as_ref(), &["plain.o", "-L.", "-lkernels"]);
    assert_has(&said, &["warning: g++ leaves out", "libkernels.a", "DC015", "link with clang++"]);

    let mut compile = CLANG_22.compiler();
    compile.args(["--no-offload-arch=all", "--offload-arch=sm_80"]).args(prelude());
    succeed(compile.arg("-c").arg(source("unused.cu")).arg("-o").arg(&object));
    let toolkit = format!("--cuda-path={}", text(&cuda("")));
    let said =
        warning(&CLANG_22, CLANG.as_ref(), &[&toolkit, "plain.o", text(&object), "libkernels.a"]);
    assert_has(&said, &["libkernels.a(launcher.o) has no device code for sm_80", "DC015"]);

    let mut compile = NVCC.tool(&NVCC.compiler);
    compile.args(["-dc", "-arch=compute_90"]).arg(source("variables.cu"));
    succeed(compile.arg("-o").arg(&object));
    let arguments = ["-arch=sm_90", "plain.o", "launcher.o", text(&object), "libhelper.a"];
    let said = warning(&NVCC, NVCC.compiler.as_ref(), &arguments);
    assert_has(&said, &["nvcc links every archive member", "other.o has only PTX", "DC015"]);
    assert_has(&dump("-symbols", &program), &["private_kernel", "helper_calls"]);
}

#[test]
fn any_other_command_runs_as_it_is_or_is_refused_clearly() {
    let work = TempDir::new().unwrap();
    let script = work.path().join("compiler");
    fs::write(&script, "printf '[%s]' \"$@\"; echo said >&2; exit 7").unwrap();
    let output = run(hetero_dc().args(["link", "sh", text(&script), "a b", "--help", "--", "$x"]));
    assert_eq!(output.status.code(), Some(7));
    assert_eq!((&*output.stdout, &*stderr(&output)), (&b"[a b][--help][--][$x]"[..], "said\n"));

    let cut = work.path().join("libcut.a");
    fs::write(&cut, "!<arch>\ncut short").unwrap();
    let said = fail(hetero_dc().args(["link", CLANG, text(&cut), "-o"]).arg(work.path().join("x")));
    assert_has(&said, &["cannot read", "libcut.a", "DC015"]);

    fs::set_permissions(&script, fs::Permissions::from_mode(0o644)).unwrap();
    assert_has(&fail(hetero_dc().arg("link").arg(&script)), &["cannot run", "DC015"]);
}
