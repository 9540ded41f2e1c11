//! What tells a type from its other versions, and from other types of its name, between programs.

use crate::source;
use hpvm_tests::{Build, CLANG, Flow, GCC, assert_has, fail, hetero_dc, stdout, succeed};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

#[test]
fn a_change_that_moves_no_field_is_refused_and_released_files_open() {
    let builds = [
        Build::new(GCC, Flow::Source, "dclib"),
        Build::new(CLANG, Flow::InPlace, "dclib"),
        Build::new(GCC, Flow::InPlace, "dclib").with(["-DCHANGED"]),
    ];
    let [writer, same, changed] = builds.each_ref().map(|own| own.program(&source("details.cc")));
    succeed(Command::new(writer).arg("save").arg(builds[0].folder.path()));
    for reader in [&same, &changed] {
        succeed(Command::new(reader).arg("load").arg(builds[0].folder.path()));
    }
    for file in [&builds[0].path("all"), &source("details.hpvm")[0]] {
        succeed(Command::new(&same).arg("all").arg(file));
        succeed(hetero_dc().args(["inspect", "--check"]).arg(file));
    }
}

#[test]
fn a_deque_with_other_chunks_does_not_build() {
    let build = Build::new(GCC, Flow::Source, "dclib");
    let text = "#include <deque>\n#include <hpvm_dclib.hpp>\n\
                auto take(std::deque<short>& all) { return hpvm_do_snapshot(&all); }\n";
    let generated = build.generate(&build.write("a.cc", text));
    let mut compile = build.compiler();
    compile.args(["-fsyntax-only", "-D_GLIBCXX_DEQUE_BUF_SIZE=64"]).arg(generated);
    assert_has(&fail(&mut compile), &["std::deque of short", "without _GLIBCXX_DEQUE_BUF_SIZE"]);
}

/// The program of `twins/`, with any choice of its steps.
struct Twins {
    build: Build,
    main: PathBuf,
}

impl Twins {
    fn new(compiler: &'static str, flow: Flow) -> Self {
        let headers = format!("-I{}", source("twins/add")[0].display());
        let build = Build::new(compiler, flow, "dclib").with([&headers, "-fPIC"]);
        let main = build.object(&source("twins/main.cc")[0]);
        Self { build, main }
    }

    /// The object of a step whose source lies at `path` in this build's folder, after `edit`.
    fn step(&self, step: &str, path: &str, edit: (&str, &str)) -> PathBuf {
        let text = fs::read_to_string(&source(&format!("twins/{step}/step.cc"))[0]).unwrap();
        let source = self.build.write(path, text.replace(edit.0, edit.1));
        fs::rename(self.build.object(&source), source.with_extension("o")).unwrap();
        source.with_extension("o")
    }

    fn library(&self, object: &Path) -> PathBuf {
        let (mut link, library) = (self.build.compiler(), object.with_extension("so"));
        self.build.step(link.arg("-shared").arg(object).arg("-o").arg(&library));
        library
    }

    fn with(&self, steps: &[&PathBuf], command: &str, file: &Path) -> Command {
        let (mut link, program) = (self.build.compiler(), self.build.path("program"));
        link.arg("-Wl,--no-as-needed").arg(&self.main).args(steps).arg("-o").arg(&program);
        self.build.step(link.args(&self.build.libraries));
        let mut run = Command::new(program);
        run.arg(command).arg(file).current_dir(&self.build.folder);
        run
    }
}

#[test]
fn classes_of_one_name_are_told_apart_or_refused() {
    const SAME: (&str, &str) = ("", "");
    const EDIT: (&str, &str) = ("return combine(", "return 100 + combine(");
    let (writer, reader) = (Twins::new(GCC, Flow::Source), Twins::new(CLANG, Flow::InPlace));
    let save = |name, steps: &[&PathBuf]| {
        succeed(&mut writer.with(steps, "save", &writer.build.path(name)));
        writer.build.path(name)
    };
    let read =
        |file: &Path, steps: &[&PathBuf]| stdout(&succeed(&mut reader.with(steps, "load", file)));
    let refusal = |file: &Path, steps: &[&PathBuf]| fail(&mut reader.with(steps, "load", file));

    let [add, multiply] =
        ["add", "multiply"].map(|own| writer.step(own, &format!("{own}/step.cc"), SAME));
    let named = writer.step("add", "add.cc", SAME);
    let (both, one) = (save("both", &[&add, &multiply]), save("one", &[&named]));
    succeed(hetero_dc().args(["inspect", "--check"]).arg(&both));

    let [add, multiply] =
        ["add", "multiply"].map(|own| reader.step(own, &format!("x/{own}/step.cc"), SAME));
    let edited = reader.step("add", "add.cc", EDIT);
    assert_eq!(read(&both, &[&multiply, &add]), "13 30 ");
    assert_eq!(read(&both, &[&reader.library(&multiply), &reader.library(&add)]), "13 30 ");
    assert_has(&refusal(&both, &[&add]), &["holds a `Impl`", "is defined otherwise"]);
    // A class is still known after a move, or after an edit.
    assert_eq!(read(&one, &[&multiply, &add]), "13 ");
    assert_eq!(read(&one, &[&multiply, &edited]), "113 ");
    assert_has(&refusal(&one, &[&multiply]), &["is from add.cc", "from step.cc, is defined"]);

    let [released] = source("twins/released.hpvm");
    assert_eq!(read(&released, &[&add]), "13 ");
    assert_has(
        &refusal(&released, &[&edited, &multiply]),
        &["holds a `Impl`, and does not say which", "from add.cc and step.cc"],
    );
}

/// Each class is declared before the one that points to it, and the reader constructs none.
#[test]
fn a_reader_knows_the_classes_that_only_other_classes_lead_to() {
    const TYPES: &str = "#include <hpvm_dclib.hpp>
        #include <memory>
        struct Texture { virtual ~Texture() = default; virtual int at() const = 0; };
        struct Plain : Texture { int at() const override { return 7; } };
        struct Material { virtual ~Material() = default; virtual int at() const = 0; };
        struct Matte : Material { std::shared_ptr<Texture> texture; int at() const override { return texture->at(); } };
        struct Shape { virtual ~Shape() = default; virtual int at() const = 0; };
        struct Ball : Shape { std::shared_ptr<Material> material; int at() const override { return material->at(); } };
        using Scene = std::shared_ptr<Shape>;";
    const WRITER: &str = "int main(int, char** argv) {
        const auto matte = std::make_shared<Matte>();
        const auto ball = std::make_shared<Ball>();
        matte->texture = std::make_shared<Plain>();
        ball->material = matte;
        const Scene scene = ball;
        return hpvm::save(hpvm_do_snapshot(&scene), argv[1]) ? 0 : 1; }";
    const READER: &str = "int main(int, char** argv) { const auto own = *hpvm::load<Scene>(argv[1]); return (*own.view())->at() == 7 ? 0 : 1; }";
    let build = Build::new(GCC, Flow::Source, "dclib");
    for (name, main) in [("writer.cc", WRITER), ("reader.cc", READER)] {
        let program = build.program(&[build.write(name, [TYPES, main].concat())]);
        succeed(Command::new(program).arg(build.path("scene")));
    }
}
