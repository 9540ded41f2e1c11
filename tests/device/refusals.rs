//! What `hetero-dc kernel` refuses, and what it then says.

use crate::support::{build, bundle, can_build_for, kernel};
use hpvm_tests::{assert_has, fail, hetero_dc};
use std::fs;

const START: &str = "#include <hpvm_dclib/kernel.hpp>\n";

/// `text` starts on line 2. An earlier bundle must survive.
fn refusal(text: &str, target: &str) -> String {
    let build = build();
    let (source, old) =
        (build.write("k.cc", [START, text].concat()), build.write("k.bundle", "old"));
    let said = fail(&mut kernel(&build, &source, &[target]));
    assert_eq!(fs::read(old).unwrap(), b"old");
    said.replace(&format!("{}/", build.folder.path().display()), "")
}

#[test]
fn all_code_that_a_device_cannot_run_is_named_by_its_line() {
    const TEXT: &str = "#include <vector>
        #include <iostream>
        struct Shape { int sides() const; };
        struct World { std::vector<int> numbers; Shape* shape; int result; };
        int limit = 3; int elsewhere(int); const int seed = elsewhere(1);
        World& world(HpvmBuf* buf) { return *use_on_device<World>(buf); }
        HPVM_KERNEL void grows(HpvmBuf* buf) { world(buf).numbers.push_back(1); }
        HPVM_KERNEL void calls(HpvmBuf* buf) { world(buf).result = world(buf).shape->sides(); }
        HPVM_KERNEL void has_several(int* x) {
          x[0] = limit;
          x[1] = elsewhere(*x);
          x[2] = seed;
          std::cout << *x;
          asm volatile(\"pause\");
        #pragma omp critical
          x[3] += 1;
        #pragma acc atomic
          x[4] += 1;
        }
        void only_on_the_host(int* x) {
        #pragma omp critical
          *x += limit;
        }";
    for target in ["spirv64", "sm_90", "gfx90a"].into_iter().filter(|target| can_build_for(target))
    {
        let said = refusal(TEXT, target);
        let errors: Vec<_> = said.lines().filter(|line| line.contains("[DC018]")).collect();
        let expected = [
            (8, "`push_back` allocates or frees memory"),
            (9, "calls `Shape::sides() const`, which is not defined in this source"),
            (11, "uses the host's variable `limit`"),
            (12, "calls `elsewhere(int)`, which is not defined in this source"),
            (13, "the constant `seed`, whose value is not known until the program runs"),
            (14, "writes to a stream"),
            (15, "the host's assembly"),
            (16, "cannot honour `#pragma omp critical`"),
            (18, "cannot honour `#pragma acc atomic`"),
        ];
        assert_eq!(errors.len(), expected.len(), "{said}");
        for (error, (line, cause)) in errors.iter().zip(expected) {
            assert_has(error, &[&format!("k.cc:{line}:"), target, cause]);
        }
    }
}

#[test]
fn the_remedy_fits_the_call() {
    let said = refusal(
        "#include <cstdlib>\n#include <map>\n#include <string>
        const std::string name = \"short\";
        HPVM_KERNEL void k(HpvmBuf* buf, int* x) {
          x[0] = (*use_on_device<std::map<int, int>>(buf))[1];
          x[1] = std::rand();
          x[2] = name[*x]; }",
        "spirv64",
    );
    assert_has(
        &said,
        &[
            "with at() or find()",
            "a generator of its own",
            "variable `name`",
            "needs no destructor",
        ],
    );
    let said =
        refusal("HPVM_KERNEL void k(int* x) { HPVM_GROUP_SHARED int c = 5; *x = c; }", "spirv64");
    assert_has(&said, &["k.cc:2:", "no initializer"]);
}

#[test]
fn the_optimizers_own_hints_are_no_fault() {
    const TEXT: &str = "struct V { double e[3]; };
        V twice(const V& p) { V v; for (int i = 0; i < 3; ++i) v.e[i] = 2 * p.e[i]; return v; }
        struct Paint { virtual V at(const V& p) const { V v = p; for (int i = 0; i < n; ++i) v = twice(v); return twice(v); } int n; };
        struct Scaled : Paint { Paint* inner; V at(const V& p) const override { return twice(inner->at(twice(p))); } };
        HPVM_KERNEL void k(HpvmBuf* buf, V* all) { all[1] = use_on_device<Scaled>(buf)->inner->at(all[0]); }";
    let build = build();
    let path = bundle(&build, &build.write("k.cc", [START, TEXT].concat()), &["spirv64"]);
    assert!(hpvm_format::bundle::is_bundle(&fs::read(path).unwrap()));
}

#[test]
fn a_number_that_a_device_lacks_is_named() {
    for (body, target, cause) in [
        (
            "long double wide = *x; *x = wide / 3;",
            "sm_90",
            "`k(long*)`: it computes with long double",
        ),
        ("*x = (__float128)x[0] / x[1];", "spirv64", "computes with __float128"),
        ("*x = __atomic_exchange_n((char*)x, 1, 0);", "spir64", "use one of 32 or 64 bits"),
    ] {
        if !can_build_for(target) {
            continue;
        }
        assert_has(
            &refusal(&format!("HPVM_KERNEL void k(long* x) {{ {body} }}"), target),
            &[cause, "DC018"],
        );
    }
}

#[test]
fn a_layout_that_differs_is_an_error_that_names_it() {
    const KERNEL: &str = "\nstruct Root { S* s; };\n\
                          HPVM_KERNEL void k(HpvmBuf* buf) { use_on_device<Root>(buf)->s->x = 1; }";
    const ON_DEVICE: &str = "\n#if defined(__SPIR__) || defined(__NVPTX__)\n";
    for (fields, name, target) in [
        ("long double wide; int x;", "`S.x`", "sm_90"),
        ("DEVICE int y, x; \n#else\n int x, y; \n#endif\n", "`S.x`", "spir64"),
        ("DEVICE float x; \n#else\n int x; \n#endif\n", "`S.x`", "spirv64"),
        ("DEVICE int y : 4; \n#else\n int y : 3; \n#endif\n int x : 5;", "`S.y`", "spir64"),
        ("int x; char c; DEVICE char in_padding; \n#endif\n", "`S`", "sm_90"),
    ] {
        if !can_build_for(target) {
            continue;
        }
        let text = format!("struct S {{ {} }};{KERNEL}", fields.replace("DEVICE", ON_DEVICE));
        assert_has(&refusal(&text, target), &["k.cc:", name, "another layout", target, "[DC019]"]);
    }
    let by_value =
        "struct S { char c; long double x; };\nHPVM_KERNEL void k(S s, int* x) { *x = s.c; }";
    assert_has(&refusal(by_value, "sm_90"), &["`S.x`", "[DC019]"]);
}

#[test]
fn a_kernel_that_cannot_be_launched_is_refused() {
    let said = refusal(
        "struct Linked { int* p; };
         HPVM_KERNEL int gives() { return 1; }
         HPVM_KERNEL void refers(int& x) { x = 1; }
         HPVM_KERNEL void follows(Linked* x) { *x->p = 1; }
         HPVM_KERNEL void twice(int) {}
         HPVM_KERNEL void twice(float) {}",
        "sm_90",
    );
    assert_has(
        &said,
        &[
            "`gives` is not a plain function that returns void",
            "`refers` cannot take its parameter 1",
            "`follows` cannot take its parameter 1, a `Linked *`",
            "`twice` has the name of another",
        ],
    );
    assert_has(&refusal("void k() {}", "sm_90"), &["k.cc defines no kernel", "HPVM_KERNEL"]);
    let template = "template <class T> HPVM_KERNEL void k(T* x) { *x = 1; }";
    assert_has(&refusal(template, "sm_90"), &["k.cc:2:", "template", "instance"]);
    assert_has(&refusal("HPVM_KERNEL void k() { x; }", "sm_90"), &["k.cc:2:", "[DC004]"]);
}

#[test]
fn a_missing_toolchain_is_named_with_its_package() {
    let build = build();
    let text = "#include <cmath>\nHPVM_KERNEL void k(double* x) { *x = std::tan(*x); }";
    let source = build.write("k.cc", [START, text].concat());
    let said =
        |target, variable, value| fail(kernel(&build, &source, &[target]).env(variable, value));
    assert_has(
        &said("spir64", "PATH", "/nowhere"),
        &["needs clang 15", "install clang-15", "DC016"],
    );
    assert_has(&said("sm_90", "PATH", "/nowhere"), &["needs clang 19 or newer"]);
    assert_has(&said("spirv64", "HPVM_KERNEL_CLANG", "true"), &["HPVM_KERNEL_CLANG is true,"]);
    assert_has(
        &said("gfx90a", "ROCM_PATH", "/nowhere"),
        &["needs `tan_f64`", "ocml.bc", "ROCM_PATH"],
    );
    assert_has(&said("spir64", "HPVM_SPIR_CLANG", "clang"), &["HPVM_SPIR_CLANG is clang,"]);
    assert_has(&said("sm_90", "CUDA_PATH", "/nowhere"), &["needs `tan`", "libdevice", "CUDA_PATH"]);

    let output = hpvm_tests::run(&mut kernel(&build, &source, &["mi250"]));
    assert_has(&hpvm_tests::stderr(&output), &["mi250", "gfx90a", "spirv64", "sm_"]);
}

#[test]
fn no_file_of_the_users_is_overwritten() {
    let build = build();
    let source = build.write("k.cc", [START, "HPVM_KERNEL void k(int* x) { *x = 1; }"].concat());
    let mut command = hetero_dc();
    command.arg("kernel").arg(&source).args(["--target", "sm_90"]);
    build.write("k.bundle", "notes");
    assert_has(&fail(&mut command), &["it exists, and is not a bundle"]);
    assert_has(&fail(command.arg("-o").arg(&source)), &["one of the program's own sources"]);
    assert!(hpvm_format::bundle::is_bundle(
        &fs::read(bundle(&build, &source, &["sm_90"])).unwrap()
    ));
}
