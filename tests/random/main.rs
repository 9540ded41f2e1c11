//! Generates struct definitions from a seed, and has `graph.hpp` build random graphs of them and
//! check, in a fresh process, that each snapshot validates, is isomorphic to its original, restores
//! and writes back. `migration` does the like for pairs of versions.
//! `SEEDS=100..200` runs other seeds.

mod migration;

use fastrand::Rng;
use hpvm_tests::{Build, CLANG, Flow, GCC, checkout, stderr, succeed};
use libtest_mimic::{Arguments, Trial};
use std::{env, ops::Range, process::Command};

const STRUCTS: usize = 7;
const NUMBERS: [&str; 8] =
    ["char", "bool", "short", "int", "long", "float", "double", "long double"];
const KEYS: [&str; 4] = ["short", "long", "double", "std::string"];

struct Generator {
    rng: Rng,
    /// The struct being defined. Only earlier ones are complete.
    current: usize,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_struct(&mut self) -> String {
        format!("S{}", self.rng.usize(..STRUCTS))
    }

    fn ty(&mut self, depth: u32) -> String {
        let allocator = self.pick(&["std::allocator", "DeepCopyAlloc"]);
        match self.rng.u32(..if depth == 0 { 10 } else { 27 }) {
            0 | 1 => self.pick(&NUMBERS).into(),
            2 | 3 => format!("{}*", self.any_struct()),
            4 => format!("{}*", self.pick(&["int", "double", "long*"])),
            5 if self.rng.u32(..3) == 0 => format!("std::weak_ptr<{}>", self.any_struct()),
            5 => self
                .pick(&["std::string_view", "std::valarray<int>", "std::list<int>::iterator"])
                .into(),
            6 => format!("Text<{allocator}>"),
            7 if self.current > 0 => format!("S{}", self.rng.usize(..self.current)),
            7 | 8 => {
                format!("std::{}_ptr<{}>", self.pick(&["unique", "shared"]), self.any_struct())
            }
            9 => match self.pick(&["Lanes", "Cursor", "Understated", "Constants", ""]) {
                "" => format!("Pointers<{}>", self.any_struct()),
                kind => kind.into(),
            },
            24 | 25 => format!("Maybe<{}>", self.ty(depth - 1)),
            26 => format!("Seeded<{}, {}>", self.pick(&KEYS), self.ty(depth - 1)),
            23 => format!("In<std::vector, {}, {allocator}>", self.any_struct()),
            10..=13 => {
                let sequence = self.pick(&["vector", "vector", "deque", "list", "forward_list"]);
                format!("In<std::{sequence}, {}, {allocator}>", self.ty(depth - 1))
            }
            14 => format!("std::array<{}, {}>", self.ty(depth - 1), self.rng.u32(1..3)),
            15 => format!(
                "std::{}<{}, {}>",
                self.pick(&["pair", "tuple"]),
                self.ty(depth - 1),
                self.ty(depth - 1)
            ),
            19 | 20 => format!("std::optional<{}>", self.ty(depth - 1)),
            21 | 22 => format!("std::variant<{}, {}>", self.ty(depth - 1), self.ty(depth - 1)),
            16 => {
                let set = self.pick(&["set", "multiset", "unordered_set", "unordered_multiset"]);
                format!("std::{set}<{}>", self.pick(&KEYS))
            }
            _ => {
                let map = self.pick(&["map", "multimap", "unordered_map", "unordered_multimap"]);
                format!("std::{map}<{}, {}>", self.pick(&KEYS), self.ty(depth - 1))
            }
        }
    }

    /// The definition, and the `parts` function through which `graph.hpp` sees its members.
    fn definition(&mut self) -> String {
        let own = self.current;
        let base = (own > 0 && self.rng.u32(..3) == 0).then(|| self.rng.usize(..own));
        let (mut fields, mut visits) = (String::new(), String::new());
        if let Some(base) = base {
            visits += &format!(" visit(static_cast<S{base}&>(*this));");
        }
        for index in 0..self.rng.u32(1..6) {
            let name = format!("f{own}_{index}");
            fields += self.pick(&["", "", "", " private:\n", " protected:\n", " public:\n"]);
            if self.rng.u32(..10) == 0 {
                let width = self.rng.u32(1..20);
                fields += &format!("  unsigned {name} : {width};\n");
                visits +=
                    &format!(" {{ unsigned bits = {name}; visit.bits(bits); {name} = bits; }}");
            } else {
                let extent = self.pick(&["", "", "", "", "[2]"]);
                fields += &format!("  {} {name}{extent};\n", self.ty(2));
                visits += &format!(" visit({name});");
            }
        }
        if self.rng.u32(..8) == 0 {
            fields += &format!(" public:\n  alignas(32) char aligned{own};\n");
            visits += &format!(" visit(aligned{own});");
        }
        if self.rng.u32(..3) == 0 {
            fields +=
                &format!(" public:\n  virtual unsigned number{own}() const {{ return {own}; }}\n");
            visits += &format!(" {{ unsigned number = number{own}(); visit.bits(number); }}");
        }
        let base = base
            .map(|base| format!(" : {}S{base}", self.pick(&["", "", "virtual "])))
            .unwrap_or_default();
        format!(
            "struct S{own}{base} {{\n{fields} public:\n  template <class Visit> void parts(Visit& visit) {{{visits} }}\n}};\n"
        )
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), current: 0 };
    let mut text = String::from("#include \"graph.hpp\"\n");
    text.extend((0..STRUCTS).map(|index| format!("struct S{index};\n")));
    for current in 0..STRUCTS {
        generator.current = current;
        text += &generator.definition();
    }
    let all: Vec<_> = (0..STRUCTS).map(|index| format!("S{index}")).collect();
    text + &format!(
        "int main(int, char** arguments) {{ check_graphs<{}>(arguments); }}\n",
        all.join(", ")
    )
}

fn seeds() -> Range<u64> {
    let parse = |text: String| {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    env::var("SEEDS").map_or(3..7, |text| parse(text).expect("SEEDS is a range, such as 0..8"))
}

fn build_for(seed: u64) -> Build {
    let compiler = if seed.is_multiple_of(2) { GCC } else { CLANG };
    let flow = if seed % 4 < 2 { Flow::Source } else { Flow::InPlace };
    let include = format!("-I{}", checkout().join("tests/random").display());
    let module = if seed.is_multiple_of(3) { "dclib-new" } else { "dclib" };
    // The generated classes are odd, but each object is only ever destroyed as its own class.
    let mut build =
        Build::new(compiler, flow, module).with([&include, "-Wno-delete-non-virtual-dtor"]);
    if compiler == GCC {
        build = build.with(["-Wno-virtual-move-assign"]);
    }
    if compiler == CLANG && seed % 8 > 4 {
        build = build.with(["-stdlib=libc++"]);
    }
    if seed % 4 == 1 {
        build = build.with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    }
    // A failure leaves the program there to be read.
    build.folder.disable_cleanup(true);
    build
}

fn check(seed: u64) {
    let mut build = build_for(seed);
    let program = build.program(&[build.write("random.cc", program(seed))]);
    assert_eq!(stderr(&succeed(&mut Command::new(program))), "");
    build.folder.disable_cleanup(false);
}

/// With an odd seed, the file goes from one standard library to the other.
fn check_migration(seed: u64) {
    let mut builds = vec![build_for(seed)];
    if !seed.is_multiple_of(2) {
        builds.push(build_for(seed ^ 4));
    }
    let folder = builds[0].path("");
    let programs = builds.iter_mut().map(|build| {
        build.flags.extend(["-Wno-unused-variable", "-Wno-unused-parameter"].map(Into::into));
        build.program(&[build.write("random.cc", migration::program(seed))])
    });
    let programs = Vec::from_iter(programs);
    for (program, mode) in [(&programs[programs.len() - 1], "save"), (&programs[0], "check")] {
        let mut command = Command::new(program);
        // Nothing owns a restored object that only weak pointers lead to.
        command.arg(mode).arg(&folder).env("ASAN_OPTIONS", "detect_leaks=0");
        assert_eq!(stderr(&succeed(&mut command)), "");
    }
    builds.iter_mut().for_each(|build| build.folder.disable_cleanup(false));
}

fn main() {
    let kinds = [("random", check as fn(u64)), ("migration", check_migration)];
    let trials = kinds.into_iter().flat_map(|(name, check)| {
        seeds().map(move |seed| {
            Trial::test(format!("{name}::seed_{seed}"), move || {
                check(seed);
                Ok(())
            })
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
