//! The ways in which a program can be built with Eigen.

use hpvm_tests::{Build, CLANG, Flow, GCC, prefix, say_skipped, stdout, succeed, toolchain};
use std::{env, process::Command};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    System,
    Five,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Scalar,
    Sse,
    Avx,
    Avx512,
}

#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub version: Version,
    pub is_patched: bool,
    pub width: Width,
}

pub fn is_large() -> bool {
    env::var_os("LARGE").is_some()
}

impl Version {
    pub fn pkg_config(self, arguments: &[&str]) -> String {
        let mut path = prefix().join("lib/pkgconfig").into_os_string();
        if self == Self::Five {
            path.push(format!(":{}/share/pkgconfig", toolchain("HPVM_TEST_EIGEN5")));
        }
        stdout(&succeed(Command::new("pkg-config").env("PKG_CONFIG_PATH", path).args(arguments)))
    }
}

impl Width {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Scalar => &["-DEIGEN_DONT_VECTORIZE"],
            Self::Sse => &[],
            Self::Avx => &["-mavx2"],
            Self::Avx512 => &["-mavx512f", "-mfma"],
        }
    }

    /// If not, says that the run is skipped.
    pub fn runs_here(self) -> bool {
        let runs = match self {
            Self::Scalar | Self::Sse => true,
            Self::Avx => is_x86_feature_detected!("avx2"),
            Self::Avx512 => is_x86_feature_detected!("avx512f"),
        };
        if !runs {
            say_skipped(&format!(
                "this processor cannot run what is built with {:?}",
                self.flags()
            ));
        }
        runs
    }
}

impl Variant {
    pub const FIVE: Self = Self { version: Version::Five, is_patched: false, width: Width::Sse };

    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for version in [Version::System, Version::Five] {
            for width in [Width::Scalar, Width::Sse, Width::Avx, Width::Avx512] {
                all.extend([false, true].map(|is_patched| Self { version, is_patched, width }));
            }
        }
        all
    }

    /// With g++, or with clang and its sanitizers. Each compiler meets each version and each width,
    /// with the patch and without.
    pub fn build(self) -> Build {
        let is_clang = (self.version == Version::Five) != self.is_patched;
        if is_clang {
            self.build_with(CLANG, Flow::Source)
                .with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"])
        } else {
            self.build_with(GCC, Flow::Source)
        }
    }

    pub fn build_with(self, compiler: &'static str, flow: Flow) -> Build {
        let module = if self.is_patched { "dclib-eigen" } else { "eigen3" };
        let folders = shlex::split(&self.version.pkg_config(&["--cflags-only-I", module])).unwrap();
        // Eigen's own warnings are not ours to mend.
        let folders = folders.into_iter().map(|flag| {
            if flag.ends_with("/eigen3") { flag.replacen("-I", "-isystem", 1) } else { flag }
        });
        Build::new(compiler, flow, "dclib").with(folders).with(self.width.flags().iter().copied())
    }
}
