//! Says why a library's type is not laid out as its model expects.

use super::{eigen, subject::library_of};
use crate::{
    base::diagnostic::Code,
    generate::{
        layout::{LayoutId, Program},
        plan::Problem,
    },
};
use hpvm_format::{WORD, schema::Library};
use std::borrow::Cow;

const fn problem(cause: &'static str, remedy: &'static str) -> Problem {
    Problem { code: Code::Library, cause: Cow::Borrowed(cause), remedy }
}

const DEBUG_MODE: Problem = problem(
    "is of libstdc++'s debug mode (_GLIBCXX_DEBUG), which links containers to their iterators",
    "build without -D_GLIBCXX_DEBUG; -D_GLIBCXX_ASSERTIONS also checks bounds, and changes no layout",
);
const OLD_ABI: Problem = problem(
    "has the layout of libstdc++'s old string ABI (_GLIBCXX_USE_CXX11_ABI=0)",
    "build with -D_GLIBCXX_USE_CXX11_ABI=1, or use std::vector, which is the same in both",
);
const OWN_POINTERS: Problem = problem(
    "has an allocator with a pointer type of its own",
    "use one whose `pointer` is a plain pointer, or mark the field HPVM_SKIP to leave it out",
);
const OTHER_GNU: Problem = problem(
    "is laid out as in no version of libstdc++ that hetero-dc knows",
    "build with libstdc++ 12 to 16, or mark the field HPVM_SKIP to leave it out",
);
const OTHER_LLVM: Problem = problem(
    "is laid out as in no version of libc++ that hetero-dc knows",
    "build with libc++ 16 to 22 in its stable ABI, with no _LIBCPP_ABI_ macro of your own, or mark \
     the field HPVM_SKIP to leave it out",
);
const OTHER_EIGEN: Problem = problem(
    "is laid out as in no version of Eigen that hetero-dc knows",
    "build with Eigen 3.4 or 5.0, or mark the field HPVM_SKIP to leave it out",
);

/// `Some` for a container or an iterator of the debug mode.
pub fn debug_mode(program: &Program, id: LayoutId) -> Option<Problem> {
    let mut parts = program.bases(id).map(|base| base.layout).chain([id]);
    let is_debug =
        |id| program[id].record().is_some_and(|own| own.name.starts_with("__gnu_debug::"));
    parts.any(is_debug).then_some(DEBUG_MODE)
}

pub fn unexpected_layout(program: &Program, id: LayoutId) -> Problem {
    let (layout, library) = (&program[id], library_of(program, id));
    let name = layout.record().map_or("", |record| record.name.as_str());
    // The old string is one pointer, the old list has no size, and a path is a string and a pointer.
    let is_old = ["std::basic_string", "std::list", "std::filesystem::path"].contains(&name)
        && layout.size <= 2 * WORD as u64;
    let last_argument = layout.record().and_then(|record| record.type_arguments().last());
    let names_pointer = last_argument.and_then(|own| program[own].record()).is_some_and(|own| {
        !own.is_library && own.other_names.iter().any(|member| member == "pointer")
    });
    match library {
        _ if layout.record().and_then(eigen::model).is_some() => OTHER_EIGEN,
        Library::Gnu if is_old => OLD_ABI,
        _ if names_pointer => OWN_POINTERS,
        Library::Gnu => OTHER_GNU,
        Library::Llvm => OTHER_LLVM,
    }
}
