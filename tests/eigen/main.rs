//! Eigen 3.4 and 5, with and without the Eigen patch, at each vector width.
//!
//! `LARGE=1` builds every such variant instead of three, and more programs under Eigen 5. The first
//! release wrote the `.hpvm` files here, so they are never changed.
#![cfg(target_arch = "x86_64")]

mod variant;

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, hetero_dc, needs, say_skipped, stdout,
    succeed,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use variant::{Variant, Version, Width, is_large};

fn here(name: &str) -> PathBuf {
    checkout().join("tests/eigen").join(name)
}

fn has_same_bytes(left: &Path, right: &Path) -> bool {
    fs::read(left).unwrap() == fs::read(right).unwrap()
}

/// A file's size, types and values. The order of its blocks is the writer's choice.
fn contents(file: &Path) -> Vec<String> {
    let shown = stdout(&succeed(hetero_dc().arg("inspect").arg(file)));
    let stays = |line: &&str| !line.contains("alignment") && !line.contains("checksum");
    shown.lines().filter(stays).map(str::to_owned).collect()
}

/// `matrices.cc`, built in one way.
struct Matrices {
    variant: Variant,
    build: Build,
    program: PathBuf,
}

impl Matrices {
    fn new(variant: Variant) -> Self {
        let build = variant.build();
        Self { variant, program: build.program(&[here("matrices.cc")]), build }
    }

    fn command(&self, verb: &str, part: &str, file: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args([verb, part]).arg(file);
        command
    }

    /// What the release wrote under Eigen 3.4, at this width.
    fn stored_fixed(&self) -> PathBuf {
        here(&format!("fixed-{:?}.hpvm", self.variant.width).to_lowercase())
    }
}

#[test]
fn what_one_variant_stores_opens_under_every_other() {
    needs!("eigen", "eigen5", "sanitizers");
    let sample = vec![
        Variant { width: Width::Avx, ..Variant::FIVE },
        Variant { is_patched: true, ..Variant::FIVE },
        Variant { version: Version::System, is_patched: false, width: Width::Avx },
    ];
    let variants = if is_large() { Variant::all() } else { sample };
    let built = variants.into_iter().map(Matrices::new);
    let all: Vec<_> = built.filter(|own| own.variant.width.runs_here()).collect();
    let is_system_old = Version::System.pkg_config(&["--modversion", "eigen3"]).starts_with("3.4.");
    if !is_system_old {
        say_skipped("the system's Eigen is not 3.4");
    }
    for own in &all {
        let [any, fixed] = ["any", "fixed"].map(|part| {
            succeed(&mut own.command("save", part, &own.build.path(part)));
            own.build.path(part)
        });
        assert!(has_same_bytes(&fixed, &own.stored_fixed()), "{:?}", own.variant);
        // Eigen 5 leaves other gaps in a sparse matrix, and wider vectors raise the alignment.
        if is_system_old && own.variant.version == Version::System {
            assert_eq!(contents(&any), contents(&here("any.hpvm")), "{:?}", own.variant);
        }
    }
    for reader in &all {
        succeed(&mut reader.command("check", "any", &here("any.hpvm")));
        succeed(&mut reader.command("check", "fixed", &reader.stored_fixed()));
        for writer in &all {
            succeed(&mut reader.command("check", "any", &writer.build.path("any")));
            if writer.variant.width != reader.variant.width {
                let refusal = fail(&mut reader.command("check", "fixed", &writer.stored_fixed()));
                assert_has(&refusal, &["`OneWidth` has changed", "vector width"]);
            }
        }
    }
    if is_large() && Width::Avx.runs_here() {
        let build = Variant { width: Width::Avx, ..Variant::FIVE }.build();
        let build = build.with(["-DEIGEN_MAX_STATIC_ALIGN_BYTES=16"]);
        let mut reader = Command::new(build.program(&[here("matrices.cc")]));
        succeed(reader.args(["check", "fixed"]).arg(here("fixed-sse.hpvm")));
    }
}

#[test]
fn what_the_first_release_stored_under_eigen_5_opens() {
    needs!("eigen", "eigen5");
    let versions = [Version::Five].into_iter().chain(is_large().then_some(Version::System));
    for version in versions {
        let build = Variant { version, ..Variant::FIVE }.build_with(GCC, Flow::InPlace);
        let (program, new) = (build.program(&[here("released.cc")]), build.path("new"));
        succeed(Command::new(&program).arg("save").arg(&new));
        assert!(!has_same_bytes(&new, &here("released.hpvm")));
        for file in [new, here("released.hpvm")] {
            succeed(Command::new(&program).arg("check").arg(file));
        }
    }
}

#[test]
fn the_corpus_and_the_estimator_work_under_eigen_5() {
    needs!("eigen", "eigen5", "sanitizers");
    let cases = [
        ("eigen/sparse.cc", true),
        ("eigen/dense.cc", true),
        ("eigen/unpatched.cc", false),
        ("restore/eigen.cc", false),
        ("restore/eigen_patched.cc", true),
    ];
    for (case, is_patched) in cases.into_iter().take(if is_large() { cases.len() } else { 1 }) {
        let variant = Variant { is_patched, width: Width::Avx, ..Variant::FIVE };
        let build = variant.build();
        let program = build.program(&[checkout().join("tests/cases").join(case)]);
        if variant.width.runs_here() {
            succeed(&mut Command::new(program));
        }
    }
    if is_large() {
        let builds = [Version::System, Version::Five]
            .map(|version| Variant { version, ..Variant::FIVE }.build_with(CLANG, Flow::Source));
        let programs = |name| {
            let source = [checkout().join("examples/estimator").join(name)];
            builds.each_ref().map(|build| build.program(&source))
        };
        for (writer, reader) in programs("track.cc").iter().zip(programs("resume.cc").iter().rev())
        {
            let mut pipe = Command::new("bash");
            pipe.args(["-o", "pipefail", "-c", "\"$0\" | \"$1\""]).args([writer, reader]);
            assert_has(&stdout(&succeed(&mut pipe)), &["landmark 42", "a solve gives 5.25"]);
        }
    }
}

#[test]
fn an_unknown_layout_is_refused_by_name_and_can_be_skipped() {
    const DENSE: &str = "template <class T, int, int, int, int> class DenseStorage";
    const ARGUMENTS: &str = "DenseStorage<float, -1, -1, 1, 0>";
    let build = Build::new(GCC, Flow::Source, "dclib");
    for (definition, used) in [
        (format!("{DENSE} {{ T* m_data; long m_rows, m_capacity; }};"), ARGUMENTS),
        (format!("{DENSE} {{ T* m_begin; T* m_end; }};"), ARGUMENTS),
        ("class SparseMatrix { long m_outerSize; int* m_starts; };".into(), "SparseMatrix"),
    ] {
        let source = |annotation| {
            let text = format!(
                "#include <hpvm_dclib.hpp>\nnamespace Eigen {{ {definition} }}\n\
                 struct Model {{ int steps = 3; Eigen::{used} weights {annotation} {{}}; }};\n\
                 int main() {{ Model model; auto copy = hpvm_do_snapshot(&model);\n\
                 return copy.view()->steps - 3; }}\n"
            );
            build.write("model.cc", text)
        };
        assert_has(
            &fail(&mut build.prepare(&source("")).0),
            &["`Model.weights`", "no version of Eigen", "Eigen 3.4 or 5.0", "HPVM_SKIP"],
        );
        succeed(&mut Command::new(build.program(&[source("HPVM_SKIP")])));
    }
}
