//! Tells from preprocessed text, without parsing it, that a file needs no generated code.

use crate::base::{
    input::GENERATED_NAME,
    markers::{self, Stretch},
    text::contains,
};
use memchr::memmem;
use std::collections::HashSet;

/// Every call, hook and annotation of ours has one of these in it.
const OUR_NAMES: [&str; 4] = ["hpvm", "HpvmBuf", "hetero_dc_run_again", "use_on_device"];

/// A class must be registered even in a file that takes no snapshot.
fn may_define_polymorphic_class(text: &[u8]) -> bool {
    let has_base = |at: usize| {
        let head = text[at..].split(|byte| b"{;".contains(byte)).next().unwrap_or_default();
        head.chunk_by(|a, b| a == b).any(|run| run[0] == b':' && run.len() != 2)
    };
    contains(text, "virtual")
        || ["class", "struct"].iter().any(|keyword| memmem::find_iter(text, keyword).any(has_base))
}

/// So must a function whose address it takes, if it sees a field for that.
fn may_declare_function_pointer(text: &[u8]) -> bool {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let is_declarator = |at: usize| {
        text[..at]
            .rsplit(|byte| b"();".contains(byte))
            .next()
            .is_some_and(|own| own.contains(&b'*'))
    };
    contains(&text, "function<") || memmem::find_iter(&text, ")(").any(is_declarator)
}

/// So must a class that it defines after a declaration, since other files may have only that.
fn may_define_declared_class(text: &[u8]) -> bool {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_:".contains(byte) || *byte > 127;
    let mut heads: Vec<_> = (["class ", "struct ", "union "].iter())
        .flat_map(|keyword| memmem::find_iter(text, keyword).map(|at| at + keyword.len()))
        .collect();
    heads.sort_unstable();
    let mut declared = HashSet::new();
    heads.into_iter().any(|at| {
        let head = text[at..].trim_ascii_start();
        let (name, rest) = head.split_at(head.iter().take_while(|byte| is_in_name(byte)).count());
        let is_new = declared.insert(name.rsplit(|&byte| byte == b':').find(|own| !own.is_empty()));
        let rest = rest.trim_ascii_start();
        !is_new && !name.is_empty() && (rest.starts_with(b"{") || rest.starts_with(b"final"))
    })
}

pub fn may_need_code(preprocessed: &[u8]) -> bool {
    if !contains(preprocessed, "run_hetero_dc_on_this_file")
        || contains(preprocessed, GENERATED_NAME)
    {
        return false;
    }
    // A line marker may fall in the middle of a class's head, so the user's own text is joined first.
    let mut own = Vec::new();
    for stretch in markers::stretches(preprocessed) {
        let Stretch { marker, text } = stretch;
        if !["/hpvm_dclib/", "/hpvm_dclib.h", "/hpvm_mpi.h"]
            .iter()
            .any(|ours| contains(marker, ours))
        {
            if OUR_NAMES.iter().any(|name| contains(text, name)) {
                return true;
            }
            own.extend(if stretch.is_system() { &[] } else { text });
        }
    }
    may_define_polymorphic_class(&own)
        || may_declare_function_pointer(&own)
        || may_define_declared_class(&own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_names_and_possible_vtables_and_function_pointers_count() {
        let with_header = |text: &str| {
            let header = "# 1 \"i/hpvm_dclib/root.hpp\" 1\nhpvm run_hetero_dc_on_this_file\n";
            may_need_code(
                format!("{header}# 1 \"/typeinfo\" 1 3\nvirtual\n# 2 \"hpvm.cc\" 2\n{text}")
                    .as_bytes(),
            )
        };
        assert!(!with_header(
            "struct A { int b : 1; }; template <class T> std::string f(T* t) { x: g(1)(*t); }"
        ));
        for text in [
            "hpvm::open",
            "class A { struct Impl; }; struct A::Impl {};",
            "typedef struct a a_t; struct a\n{ int b; };",
            "struct A { int ( * call ) (int); };",
            "using Step = void (A::*)();",
            "struct A { std::function <void()> call; };",
            "struct A { virtual ~A(); };",
            "struct alignas(16) A : B {};",
            "class A\n# 9 \"hpvm.cc\"\n:::B {};",
        ] {
            assert!(with_header(text), "{text}");
        }
        assert!(!may_need_code(b"struct A { virtual ~A(); }; int hpvm;"));
    }
}
