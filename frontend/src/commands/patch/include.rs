//! Chooses where a changed file includes the library's header.

use super::{
    headers::{Headers, file_name, included},
    lexer::{self, Directive},
    parsed::ParsedFile,
    site::{Edit, Family, Site},
};

const C_HEADER: &str = "hpvm_dclib.h";
const CXX_HEADER: &str = "hpvm_dclib.hpp";

/// Why the file cannot be given the header that calls of `family` need.
pub fn obstacle(source: &ParsedFile, family: Family, headers: &Headers) -> Option<&'static str> {
    let tests_language = |directive: &Directive| {
        let words: Vec<_> = directive.tokens.clone().map(|i| source.token(i)).collect();
        words.contains(&"__cplusplus") && words.iter().any(|w| matches!(*w, "ifdef" | "defined"))
    };
    let name = file_name(source);
    let is_shared_with_c = headers.with_c_linkage.contains(&name)
        || name.ends_with(".h") && source.lexed.directives.iter().any(tests_language);
    if headers.nested.contains(&name) {
        Some("this file is included between braces, so it cannot include a header")
    } else if position(source, headers).is_none() {
        Some("no unconditional line lies between this file's feature-test macros and its code")
    } else if family == Family::Cxx && is_shared_with_c {
        Some("this header also serves C, so it cannot include hpvm_dclib.hpp")
    } else {
        None
    }
}

/// Nothing, if the header is already in force at all the sites.
pub fn edit(source: &ParsedFile, sites: &[&Site], headers: &Headers) -> Option<Edit> {
    let needs_cxx = sites.iter().any(|site| site.family == Family::Cxx);
    let header = if needs_cxx { CXX_HEADER } else { C_HEADER };
    let is_in_code = |offset: &usize| !source.lexed.tokens[source.token_from(*offset)].in_directive;
    let first_use = sites.iter().map(|site| site.place.offset).filter(is_in_code).min();
    let is_included = body(source).any(|(directive, depth)| {
        depth == 0
            && first_use.is_none_or(|offset| directive.lines.start < offset)
            && included(source, directive).is_some_and(|name| name == header || name == CXX_HEADER)
    });
    if is_included {
        return None;
    }
    let at = position(source, headers)?;
    let text = &source.file.text;
    let mut endings =
        (at..text.len()).chain(0..at).map(|i| &text[i..i + lexer::newline(&text[i..])]);
    let ending = endings.find(|ending| !ending.is_empty()).unwrap_or(b"\n");
    Some(Edit::insert(at, [format!("#include \"{header}\"").as_bytes(), ending].concat()))
}

/// The directives inside the include guard, each with how many conditionals are open after it.
fn body(source: &ParsedFile) -> impl Iterator<Item = (&Directive, isize)> {
    let skipped = guard(source).map_or(0, |define| define + 1);
    with_depths(source, &source.lexed.directives[skipped..])
}

fn with_depths<'a>(
    source: &'a ParsedFile,
    directives: &'a [Directive],
) -> impl Iterator<Item = (&'a Directive, isize)> {
    directives.iter().scan(0, |depth, directive| {
        let name = source.word(directive, 1);
        *depth += isize::from(name.starts_with("if")) - isize::from(name == "endif");
        Some((directive, *depth))
    })
}

fn first_code(source: &ParsedFile) -> usize {
    source.lexed.tokens.iter().find(|token| !token.in_directive).map_or(usize::MAX, |t| t.start)
}

/// The index of the `#define` of a guard that spans all the file's code and macros.
fn guard(source: &ParsedFile) -> Option<usize> {
    let directives = &source.lexed.directives;
    let first = directives.iter().position(|directive| source.word(directive, 1) != "pragma")?;
    let [test, define, rest @ ..] = &directives[first..] else { return None };
    let words: Vec<_> = test.tokens.clone().skip(1).map(|index| source.token(index)).collect();
    let (["ifndef", name] | ["if", "!", "defined", name] | ["if", "!", "defined", "(", name, ")"]) =
        words[..]
    else {
        return None;
    };
    let ends_branch = |&(directive, depth): &(&Directive, isize)| {
        depth < 0 || depth == 0 && source.word(directive, 1).starts_with("el")
    };
    let (end, _) = with_depths(source, rest).find(ends_branch)?;
    let is_guard = (source.word(define, 1), source.word(define, 2)) == ("define", name)
        && define.lines.start < first_code(source)
        && end.tokens.end == source.lexed.tokens.len();
    is_guard.then_some(first + 1)
}

/// A line start before all code, outside conditionals, and after whatever must come first.
fn position(source: &ParsedFile, headers: &Headers) -> Option<usize> {
    let code = first_code(source);
    let mut position = guard(source).map(|define| source.lexed.directives[define].lines.end);
    let mut is_waiting = false;
    for (directive, depth) in body(source).take_while(|(directive, _)| directive.lines.start < code)
    {
        let is_once = (source.word(directive, 1), source.word(directive, 2)) == ("pragma", "once");
        is_waiting |= is_once && depth == 0 || headers.must_lead(source, directive);
        if is_waiting && depth == 0 {
            (position, is_waiting) = (Some(directive.lines.end), false);
        }
    }
    let position = position.unwrap_or_else(|| after_leading_comment(source));
    (!is_waiting && source.lexed.breaks.binary_search(&position).is_ok()).then_some(position)
}

/// A later comment describes the code below it, and stays with that.
fn after_leading_comment(source: &ParsedFile) -> usize {
    let first = source.lexed.tokens.first().map_or(0, |token| token.start);
    let breaks = &source.lexed.breaks;
    let starts = &breaks[..breaks.partition_point(|&start| start <= first).max(1)];
    let is_blank = |line: &&[usize]| source.file.text[line[0]..line[1]].trim_ascii().is_empty();
    let blank = starts.windows(2).skip_while(is_blank).find(is_blank);
    blank.map_or(starts[starts.len() - 1], |line| line[1])
}
