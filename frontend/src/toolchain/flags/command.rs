//! Splits a compiler's command into the program, its sources and its flags.

use crate::toolchain::{
    cuda,
    words::{self, is_among},
};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The flags of GCC and clang whose value may be the next word.
const WITH_A_VALUE: &str = "-A -B -D -F -I -L -T -U -e -l -u -z -MF -MJ -MQ -MT -Xassembler -Xclang \
    -Xlinker -Xpreprocessor -Xarch_device -Xarch_host -Xcuda-ptxas -Xcuda-fatbinary -aux-info \
    -cxx-isystem -dumpbase -dumpbase-ext -dumpdir -idirafter -imacros -imultilib -include \
    -include-pch -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix \
    -iwithprefixbefore -mllvm -resource-dir -specs -target -wrapper --config --param --sysroot \
    --serialize-diagnostics -stdlib++-isystem";
const NVCC_WITH_A_VALUE: &str = "-Werror -Xcompiler -odir -std --compiler-options --define-macro \
    --dependency-output --include-path --output-directory --pre-include --std --system-include";
/// With one of these, no object or program is made.
const MAKE_NO_CODE: &str = "-E -M -MM -### -fsyntax-only --analyze --help --precompile --preprocess \
    --version --generate-dependencies -dryrun --dryrun -dumpmachine -dumpspecs -dumpversion";
/// These go before a compiler.
const LAUNCHERS: [&str; 4] = ["ccache", "distcc", "icecc", "sccache"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Cuda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Flag,
    Output,
    /// `-x`, which holds for the files after it.
    Language,
    Source(Language),
    /// An object, a header to precompile, or anything else that needs no generated code.
    OtherFile,
}

#[derive(Clone, Debug)]
pub struct Argument {
    /// With its value, if that is a word of its own.
    pub words: Vec<OsString>,
    pub role: Role,
}

pub struct CompilerCommand {
    /// The compiler, after anything that runs it, as ccache does.
    pub program: Vec<OsString>,
    pub arguments: Vec<Argument>,
}

fn file_name(word: &OsStr) -> &str {
    Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn is_compiler(word: &OsStr) -> bool {
    let name = file_name(word);
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    let is_file = name.rsplit_once('.').is_some_and(|(_, last)| last.parse::<u32>().is_err());
    ["cc", "++", "cxx", "clang"].iter().any(|end| bare.ends_with(end))
        && !is_file
        && !LAUNCHERS.contains(&name)
        && !word.as_bytes().contains(&b'=')
        && !word.as_bytes().starts_with(b"-")
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cxx => "c++",
            Self::Cuda => "cuda",
        }
    }

    fn stated(name: &OsStr) -> Option<Self> {
        let name = if name == "cu" { "cuda".as_ref() } else { name };
        [Self::C, Self::Cxx, Self::Cuda].into_iter().find(|own| name == own.name())
    }

    fn of(file: &OsStr, is_cxx_driver: bool) -> Option<Self> {
        match Path::new(file).extension()?.to_str()? {
            "c" if !is_cxx_driver => Some(Self::C),
            "c" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CC" | "CPP" => Some(Self::Cxx),
            "cu" => Some(Self::Cuda),
            _ => None,
        }
    }
}

impl Argument {
    /// Of a flag with a two-letter name.
    fn value(&self) -> &OsStr {
        let joined = || {
            let rest = self.words[0].as_bytes().get(2..).unwrap_or_default();
            words::after(&self.words[0], "--output=").unwrap_or(OsStr::from_bytes(rest))
        };
        self.words.get(1).map_or_else(joined, OsString::as_os_str)
    }
}

impl CompilerCommand {
    /// `command` is not empty.
    pub fn parse(command: &[OsString]) -> Self {
        let by_name = || command.iter().position(|word| !LAUNCHERS.contains(&file_name(word)));
        // Other launchers have flags of their own, as `cmake -E env` has.
        let early =
            command.iter().take_while(|word| !words::is_one_of(word, &["-c", "-o", "-x", "-I"]));
        let compiler = early.into_iter().position(|word| is_compiler(word)).or_else(by_name);
        let (program, rest) = command.split_at(compiler.unwrap_or(0) + 1);
        let mut own = Self { program: program.into(), arguments: Vec::new() };
        let expanded = if own.is_nvcc() {
            cuda::expand_options_files(rest)
        } else {
            words::expand_at_files(rest)
        };
        let mut rest = expanded.as_slice();
        while let Some(word) = rest.first() {
            let (role, takes_value) = own.role_of(word);
            let (words, after) = rest.split_at(rest.len().min(1 + usize::from(takes_value)));
            own.arguments.push(Argument { words: words.into(), role });
            rest = after;
        }
        own.find_sources();
        own
    }

    fn role_of(&self, word: &OsStr) -> (Role, bool) {
        let is_nvcc = self.is_nvcc();
        match word.as_bytes() {
            b"-o" | b"--output" | b"--output-file" => (Role::Output, true),
            b"-x" => (Role::Language, true),
            [b'-', b'o', ..] if !is_nvcc => (Role::Output, false),
            own if own.starts_with(b"--output=") => (Role::Output, false),
            [b'-', b'x', ..] => (Role::Language, false),
            [b'-', _, ..] => {
                let is_nvccs =
                    is_nvcc && (is_among(word, NVCC_WITH_A_VALUE) || cuda::takes_a_value(word));
                (Role::Flag, is_nvccs || is_among(word, WITH_A_VALUE))
            }
            _ => (Role::OtherFile, false),
        }
    }

    fn find_sources(&mut self) {
        let is_cxx_driver = ["++", "cxx"].iter().any(|part| self.compiler_name().contains(part));
        for index in 0..self.arguments.len() {
            let Argument { words, role } = &self.arguments[index];
            if *role == Role::OtherFile && words[0] != "-" {
                let stated = self.stated_language(index).filter(|name| *name != "none");
                let language =
                    stated.map_or_else(|| Language::of(&words[0], is_cxx_driver), Language::stated);
                self.arguments[index].role = language.map_or(Role::OtherFile, Role::Source);
            }
        }
    }

    /// The value of the `-x` that holds for an argument. nvcc's holds for all.
    pub fn stated_language(&self, index: usize) -> Option<&OsStr> {
        let before = if self.is_nvcc() { &self.arguments[..] } else { &self.arguments[..index] };
        let value = before.iter().rfind(|argument| argument.role == Role::Language)?.value();
        Some(words::after(value, "=").unwrap_or(value))
    }

    pub fn compiler_name(&self) -> &str {
        self.program.last().map_or("", |compiler| file_name(compiler))
    }

    pub fn is_nvcc(&self) -> bool {
        self.compiler_name().starts_with("nvcc")
    }

    pub fn flags(&self) -> impl Iterator<Item = &[OsString]> {
        let flags = self.arguments.iter().filter(|argument| argument.role == Role::Flag);
        flags.map(|argument| argument.words.as_slice())
    }

    pub fn has(&self, flags: &str) -> bool {
        self.flags().any(|words| is_among(&words[0], flags))
    }

    pub fn makes_code(&self) -> bool {
        !self.has(MAKE_NO_CODE)
    }

    /// Each with its index among the arguments.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &Path, Language)> {
        self.arguments.iter().enumerate().filter_map(|(index, argument)| match argument.role {
            Role::Source(language) => Some((index, Path::new(&argument.words[0]), language)),
            _ => None,
        })
    }

    /// The object or the program that `source` goes into.
    pub fn output_of(&self, source: &Path) -> PathBuf {
        match self.arguments.iter().rfind(|argument| argument.role == Role::Output) {
            Some(output) => output.value().into(),
            None if self.has("-c -S -dc") => {
                Path::new(source.file_name().unwrap_or_default()).with_extension("o")
            }
            None => "a.out".into(),
        }
    }

    /// Where the compiler lists what `source` includes, if it is asked to.
    pub fn depfile_of(&self, source: &Path) -> Option<PathBuf> {
        let named = |words: &[OsString]| match words {
            [flag, value] if is_among(flag, "-MF --dependency-output") => Some(value.into()),
            [flag] => {
                let passed =
                    ["-Wp,-MD,", "-Wp,-MMD,"].iter().find_map(|start| words::after(flag, start));
                let passed =
                    passed.and_then(|rest| rest.as_bytes().split(|&byte| byte == b',').next());
                passed.map(OsStr::from_bytes).or(words::after(flag, "-MF")).map(Into::into)
            }
            _ => None,
        };
        let usual = || {
            self.has("-MD -MMD --write-dependencies --write-user-dependencies")
                .then(|| self.output_of(source).with_extension("d"))
        };
        self.flags().filter_map(named).last().or_else(usual)
    }

    /// What `generate` takes for one of its sources.
    pub fn flags_for(&self, language: Language) -> Vec<OsString> {
        let mut flags = Vec::new();
        // A cross compiler is named after its target, as in aarch64-linux-gnu-g++-12.
        let parts: Vec<_> = self.compiler_name().split('-').collect();
        if let Some(end) =
            parts.iter().position(|part| is_compiler(part.as_ref())).filter(|&end| end > 2)
        {
            flags.push(format!("--target={}", parts[..end].join("-")).into());
        }
        flags.extend(self.flags().flatten().cloned());
        if self.is_nvcc() && language != Language::Cuda {
            flags = cuda::without_nvcc_flags(&flags);
        } else if self.is_nvcc() {
            flags.extend(self.program.last().and_then(|nvcc| cuda::toolkit_flag(nvcc)));
        }
        flags.extend(["-x", language.name()].map(Into::into));
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> CompilerCommand {
        CompilerCommand::parse(&text.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn the_compiler_is_found_behind_its_launchers() {
        for (command, length) in [
            ("g++-12 a.cc", 1),
            ("ccache distcc /opt/cc a.cc", 3),
            ("cmake -E env CC=gcc ccache clang++-22.1 -c a.cc", 6),
            ("ccache icpx a.cc -o cc", 2),
        ] {
            let parsed = parse(command);
            assert_eq!((parsed.program.len(), parsed.makes_code()), (length, true), "{command}");
        }
    }

    #[test]
    fn sources_are_told_from_values_and_other_files() {
        let sources = |text| -> Vec<_> {
            parse(text)
                .sources()
                .map(|(_, path, language)| format!("{}:{}", path.display(), language.name()))
                .collect()
        };
        assert_eq!(
            sources("gcc a.c -include b.c -MT c.c d.o -x c++ e - -xnone f.cu"),
            ["a.c:c", "e:c++", "f.cu:cuda"]
        );
        assert_eq!(sources("c++ a.c -x c++-header b.cc"), ["a.c:c++"]);
        assert_eq!(sources("nvcc -ccbin g.cc a.cc -x cu"), ["a.cc:cuda"]);
    }

    #[test]
    fn outputs_and_targets_are_the_compilers() {
        let depfile = |text| parse(text).depfile_of("s/a.cc".as_ref());
        assert_eq!(depfile("c++ -c -MMD s/a.cc"), Some("a.d".into()));
        assert_eq!(depfile("c++ -c -MD s/a.cc -oo/b.o"), Some("o/b.d".into()));
        assert_eq!(depfile("c++ -c -Wp,-MD,x,-MP s/a.cc"), Some("x".into()));
        assert_eq!(depfile("c++ -c --write-dependencies s/a.cc --output=b.o"), Some("b.d".into()));
        assert_eq!(depfile("c++ -c s/a.cc"), None);
        let flags = parse("aarch64-linux-gnu-g++-12 -c a.cc -o a.o").flags_for(Language::Cxx);
        assert_eq!(flags, ["--target=aarch64-linux-gnu", "-c", "-x", "c++"]);
    }
}
