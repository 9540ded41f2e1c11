//! Snapshots that outlive their program: in stored files, under changed types, over sockets and MPI.
//!
//! `LARGE=1` takes the graphs past 4 GiB in a file and past 2 GiB over MPI, and needs 16 GiB of memory.

mod identity;

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, hetero_dc, mpirun, needs, pkg_config,
    prefix, succeed, system_headers,
};
use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

fn source(name: &str) -> [PathBuf; 1] {
    [checkout().join("tests/storage").join(name)]
}

fn golden(name: &str) -> PathBuf {
    checkout().join("tests/golden").join(name)
}

/// Checks each stored version of `name`, and a new one, which it gives.
fn check_stored(program: &Path, name: &str) -> Vec<u8> {
    let new = program.with_extension("hpvm");
    succeed(Command::new(program).arg("save").arg(&new));
    let formats = fs::read_dir(golden(""))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let stored: Vec<_> = formats.map(|folder| folder.join(name)).collect();
    assert!(!stored.is_empty());
    for file in stored.iter().chain([&new]) {
        succeed(Command::new(program).arg("check").arg(file));
        succeed(hetero_dc().args(["inspect", "--check"]).arg(file));
    }
    fs::read(new).unwrap()
}

#[test]
fn stored_zoos_open_and_both_compilers_write_the_same_bytes() {
    needs!("libc++");
    let builds = [
        Build::new(GCC, Flow::Source, "dclib").with(["-O1"]),
        Build::new(CLANG, Flow::InPlace, "dclib").with(["-std=c++20"]),
        Build::new(CLANG, Flow::Source, "dclib").with(["-stdlib=libc++"]),
    ];
    let [gcc, clang, libcxx] = builds.each_ref().map(|build| build.program(&source("zoo.cc")));
    assert!(check_stored(&gcc, "zoo-libstdc++.hpvm") == check_stored(&clang, "zoo-libstdc++.hpvm"));
    check_stored(&libcxx, "zoo-libc++.hpvm");
    assert_has(
        &fail(Command::new(gcc).arg("check").arg(golden("format-1/zoo-libc++.hpvm"))),
        &["another ABI", "its standard library is libc++, and this program's is libstdc++"],
    );
}

#[test]
fn stored_matrices_and_c_structs_open() {
    needs!("eigen");
    let plain = Build::new(GCC, Flow::Source, "dclib").with(system_headers("eigen3"));
    let patched = Build::new(CLANG, Flow::Source, "dclib-eigen");
    let [plain, patched] = [plain, patched]
        .map(|build| check_stored(&build.program(&source("matrices.cc")), "matrices.hpvm"));
    assert!(plain == patched);
    let [gcc, clang] = [GCC, CLANG].map(|compiler| {
        let build = Build::new(compiler, Flow::Source, "dclib").for_c();
        check_stored(&build.program(&source("ring.c")), "ring.hpvm")
    });
    assert!(gcc == clang);
}

#[test]
fn snapshots_from_before_a_library_type_had_a_model_open() {
    needs!("gcc16");
    let build = Build::new(GCC, Flow::Source, "dclib").for_gcc16().with(["-std=c++26"]);
    let program = build.program(&source("unmodelled.cc"));
    let [stored, new] = [&source("unmodelled.hpvm")[0], &build.path("new")].map(PathBuf::clone);
    succeed(Command::new(&program).arg("save").arg(&new));
    let fingerprint = |file: &Path| fs::read(file).unwrap()[24..32].to_vec();
    assert!(fingerprint(&stored) != fingerprint(&new));
    for file in [stored, new] {
        succeed(Command::new(&program).arg("check").arg(file));
    }
}

#[test]
fn snapshots_from_before_boosts_types_had_models_open() {
    needs!("boost");
    for module in ["dclib", "dclib-new"] {
        let build = Build::new(GCC, Flow::Source, module);
        let (program, new) = (build.program(&source("boost.cc")), build.path("new"));
        succeed(Command::new(&program).arg("save").arg(&new));
        for file in [&source("boost.hpvm")[0], &new] {
            succeed(Command::new(&program).arg("check").arg(file));
        }
    }
}

#[test]
fn a_stored_snapshot_whose_parts_lie_in_another_order_is_written_back() {
    let build = Build::new(GCC, Flow::Source, "dclib");
    let new = check_stored(&build.program(&source("names.cc")), "names.hpvm");
    assert!(new != fs::read(golden("format-1/names.hpvm")).unwrap());
    let new = check_stored(&build.for_c().program(&source("row.c")), "row.hpvm");
    assert!(new != fs::read(golden("format-1/row.hpvm")).unwrap());
}

#[test]
fn a_changed_type_is_refused_with_the_first_field_that_differs() {
    const TYPES: &str = "struct Material { float shine; int kind; unsigned bits : 3; enum { MATT, GLOSSY } finish; __extension__ enum Side { FRONT, BACK } side : 2; };\n\
        struct Mesh { int count; short* indexes HPVM_COUNT(count); struct Material* material; };\n\
        struct Scene { long version; struct Mesh meshes[2]; char last; };\n";
    const MAIN: &str = "int main(int count, char** arguments) { static struct Scene scene; hpvm_error error;\n\
        if (count == 3) return (int)hpvm_save(hpvm_do_snapshot(&scene), arguments[1], NULL);\n\
        if (hpvm_load(struct Scene, arguments[1], NULL, &error)) return 0;\n\
        fputs(error.message, stderr); return error.code == HPVM_ERROR_WRONG_TYPE ? 1 : 2; }\n";
    let build = Build::new(GCC, Flow::Source, "dclib").for_c();
    let program = |types: &str| {
        let text = format!("#include <hpvm_dclib.h>\n#include <stdio.h>\n{types}{MAIN}");
        let mut command = Command::new(build.program(&[build.write("scene.c", text)]));
        command.arg(build.path("scene"));
        command
    };
    succeed(program(TYPES).arg("save"));
    succeed(&mut program(&format!(
        "/* Moved, and with company. */ struct Other {{ int a; }};\n{TYPES}"
    )));
    for (old, new, difference) in [
        (
            "float shine",
            "int shine",
            "`Scene.meshes[].material->shine` is `float` in the snapshot and `int` here",
        ),
        (
            "int kind;",
            "int sort;",
            "`Scene.meshes[].material->sort` is called `kind` in the snapshot",
        ),
        ("bits : 3", "bits : 4", "`Scene.meshes[].material->bits` is a bit-field that differs"),
        ("int count;", "int count; int added;", "`Scene.meshes[].added` is not in the snapshot"),
        ("int count;", "int count; double added;", "`Scene.meshes[].added` is not in the snapshot"),
        ("(count)", "(count * 2)", "`Scene.meshes[].indexes` has other annotations"),
        (
            "meshes[2]",
            "meshes[3]",
            "`Scene.meshes` is `Mesh[2]` in the snapshot and `Mesh[3]` here",
        ),
        (
            "MATT, GLOSSY",
            "GLOSSY, MATT",
            "finish` declares `MATT = 0` in the snapshot and `GLOSSY = 0` here",
        ),
        ("FRONT, BACK", "BACK, FRONT", "material->side` has `FRONT = 0` in the snapshot"),
        (" char last;", "", "`Scene.last` is in the snapshot, but not in this program"),
    ] {
        assert_has(
            &fail(&mut program(&TYPES.replace(old, new))),
            &["`Scene` has changed", difference],
        );
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn one_program_saves_a_second_maps_and_a_third_receives_restores_and_grows() {
    needs!("sanitizers");
    let example = |name| [checkout().join("examples/relay").join(name)];
    let gcc = Build::new(GCC, Flow::Source, "dclib");
    let clang = Build::new(CLANG, Flow::Source, "dclib")
        .with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    let (file, socket) = (gcc.path("atlas"), gcc.path("socket"));
    succeed(Command::new(gcc.program(&example("save.cc"))).arg(&file));
    let mut forward = Command::new(gcc.program(&example("forward.cc")));
    forward.arg(&file).arg(&socket);
    let mut grow = Server(
        Command::new(clang.program(&example("grow.cc")))
            .arg(&socket)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(grow.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "listening");

    let sound = fs::read(&file).unwrap();
    let mut rng = fastrand::Rng::with_seed(4);
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= rng.u8(1..);
        if at % 8 == 0 {
            fs::write(&file, &damaged).unwrap();
            assert_has(&fail(&mut forward), &["snapshot"]);
        }
        // A stranger can leave the checksum out. The server may hang up before it has read all.
        let mut unchecked = damaged.clone();
        [84..88, 120..128].into_iter().for_each(|field| unchecked[field].fill(0));
        for (bytes, start) in [(damaged, "refused: "), (unchecked, "r")] {
            let _ = UnixStream::connect(&socket).unwrap().write_all(&bytes);
            assert!(
                lines.next().expect("a server that is still there").starts_with(start),
                "byte {at}"
            );
        }
    }
    fs::write(&file, sound).unwrap();
    assert_eq!(succeed(&mut forward).stdout, b"forwarding 3 cities\n");
    assert_eq!(
        lines.next().unwrap(),
        "roads from Bern: [Zurich] [La Chaux-de-Fonds] [Geneva], and it is still shared"
    );
}

/// In MiB.
fn size(usual: u32, large: u32) -> String {
    if env::var_os("LARGE").is_some() { large } else { usual }.to_string()
}

#[test]
fn a_large_graph_goes_through_a_file_and_a_pipe() {
    let build = Build::new(GCC, Flow::Source, "dclib").with(["-O1"]);
    succeed(
        Command::new(build.program(&source("large.cc")))
            .arg(size(20, 4300))
            .arg(build.path("large")),
    );
}

#[test]
fn two_mpi_ranks_send_receive_and_broadcast() {
    needs!("mpi");
    let with_mpi = |mut build: Build| {
        build.libraries.extend(pkg_config(prefix(), &["--libs", "ompi-c"]));
        build.with(system_headers("ompi-c")).with(["-O1", "-DOMPI_SKIP_MPICXX"])
    };
    let cxx = with_mpi(Build::new(GCC, Flow::Source, "dclib"));
    let c = with_mpi(Build::new(CLANG, Flow::InPlace, "dclib").for_c());
    for program in [cxx.program(&source("ranks.cc")), c.program(&source("ranks.c"))] {
        // The ranks talk through shared memory, and the launcher on the loopback interface only.
        succeed(mpirun().arg(program).arg(size(70, 2200)));
    }
}
