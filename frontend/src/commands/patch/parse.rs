//! Parses a file, and each of its macros, without preprocessing it.
//!
//! The parser gets a mask: a copy with the same offsets, in which whatever the grammar stumbles
//! over is blanked or respelled. Names are always read from the real text.

use super::{
    files::File,
    lexer::{Directive, Kind},
    library::{self, is_in},
    parsed::{BODY_PREFIX, BODY_SUFFIX, Macro, ParsedFile, Unit},
    syntax::{self, Declarator, Step, children, field},
};
use std::ops::Range;
use tree_sitter::{Node, Parser, Tree};

const CXX_KEYWORDS: &str = "new delete class this template typename namespace using operator \
    private protected public friend virtual explicit try catch throw mutable concept requires";

/// No type or expression can come just before one of these.
const AFTER_DECORATION: &str = "void bool char short int long unsigned float double size_t struct \
    class static extern explicit virtual template typedef public protected private";

pub fn parse_all(files: Vec<File>) -> Vec<ParsedFile> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cpp::LANGUAGE.into()).expect("the grammar suits the parser");
    let has_extension = |file: &File, wanted| file.name.extension().is_some_and(|e| e == wanted);
    let has_cxx =
        files.iter().any(|file| !["c", "h", "inc"].iter().any(|e| has_extension(file, *e)));
    let is_all_cxx = has_cxx && !files.iter().any(|file| has_extension(file, "c"));
    let parse = |file: File| {
        let is_c = has_extension(&file, "c");
        let may_be_c = !is_all_cxx && (has_extension(&file, "h") || has_extension(&file, "inc"));
        let mut source = ParsedFile::new(file);
        source.is_cxx = !is_c && (!may_be_c || source.looks_like_cxx());
        source.parse(&mut parser);
        source
    };
    files.into_iter().map(parse).collect()
}

impl ParsedFile {
    fn looks_like_cxx(&self) -> bool {
        (0..self.lexed.tokens.len()).any(|index| match self.token(index) {
            "::" => self.is_word(index + 1),
            "class" | "namespace" | "new" | "operator" => self.is_word(index + 1),
            "delete" => self.is_word(index + 1) || self.token(index + 2) == "]",
            "template" => self.token(index + 1) == "<",
            _ => false,
        })
    }

    fn parse(&mut self, parser: &mut Parser) {
        let is_cxx = self.is_cxx;
        let mut parse = |text: &[u8]| {
            let mut run =
                |text: &[u8]| parser.parse(text, None).expect("nothing cancels the parser");
            let tree = run(text);
            let lists = if is_cxx { misread_initializers(&tree) } else { Vec::new() };
            if lists.is_empty() {
                return tree;
            }
            let mut braced = text.to_vec();
            for list in lists {
                (braced[list.start], braced[list.end - 1]) = (b'{', b'}');
            }
            run(&braced)
        };
        let mask = self.mask();
        let without = |is_dropped: &dyn Fn(&str) -> bool| {
            let mut mask = mask.clone();
            for directive in self.lexed.directives.iter().filter(|d| is_dropped(self.word(d, 1))) {
                mask[directive.lines.clone()].fill(b' ');
            }
            mask
        };
        // Branches usually read well one after another, even where the grammar allows no `#if`.
        let mut tree = parse(&without(&|_| true));
        if tree.root_node().has_error() {
            let branched = parse(&without(&|name| {
                !name.starts_with("if") && !name.starts_with("el") && name != "endif"
            }));
            if damage(&branched) < damage(&tree) {
                tree = branched;
            }
        }
        let tokens = 0..self.lexed.tokens.len();
        let mut units = vec![Unit { tree, definition: None, tokens, bytes: 0..mask.len() }];

        for directive in self.lexed.directives.iter().filter(|d| self.word(d, 1) == "define") {
            let Some((definition, tokens)) = self.definition(directive) else { continue };
            let start = self.lexed.tokens[tokens.start - 1].end;
            let bytes = start..self.lexed.tokens[tokens.end - 1].end;
            let tree = parse(&[BODY_PREFIX, &mask[bytes.clone()], BODY_SUFFIX].concat());
            units.push(Unit { tree, definition: Some(definition), tokens, bytes });
        }
        self.units = units;
    }

    fn definition(&self, directive: &Directive) -> Option<(Macro, Range<usize>)> {
        let name = directive.tokens.clone().nth(2)?;
        let (mut body, mut parameters) = (name + 1..directive.tokens.end, None);
        let tokens = &self.lexed.tokens;
        if self.word(directive, 3) == "(" && tokens[name].end == tokens[name + 1].start {
            let close = body.clone().find(|&index| self.token(index) == ")")?;
            let names = (body.start..close).filter(|&index| self.is_word(index));
            let variadic = (self.token(close - 1) == ".").then_some("__VA_ARGS__");
            parameters =
                Some(names.map(|i| self.token(i)).chain(variadic).map(String::from).collect());
            body.start = close + 1;
        }
        Some((Macro { name: self.token(name).into(), parameters }, body))
    }

    fn mask(&mut self) -> Vec<u8> {
        let tokens = &self.lexed.tokens;
        let mut mask = vec![b' '; self.file.text.len()];
        self.lexed.breaks.iter().skip(1).for_each(|&start| mask[start - 1] = b'\n');
        for (index, token) in tokens.iter().enumerate() {
            let spelling = &mut mask[token.start..token.end];
            spelling.copy_from_slice(&self.file.text[token.start..token.end]);
            spelling.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'_');
            if token.kind == Kind::Quoted {
                spelling.fill(b'_');
                (spelling[0], spelling[spelling.len() - 1]) = (b'"', b'"');
                if spelling.len() == 1 {
                    spelling[0] = b' ';
                }
            } else if self.is_decoration(index) {
                spelling.fill(b' ');
            } else if !self.is_cxx && is_in(CXX_KEYWORDS, self.token(index)) {
                spelling[0] = b'_';
            }
        }
        let mut attributes = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let is_inner = token.in_directive && !self.starts_directive(index);
            let next = tokens.get(index + 1).filter(|next| is_inner && next.in_directive);
            match (self.token(index), next) {
                // Pasted and stringified tokens read as one unknown name.
                ("##", Some(next)) if self.is_word(index + 1) && self.token(index - 1) != "," => {
                    mask[tokens[index - 1].end..next.start].fill(b'_');
                }
                ("##", Some(_)) => mask[token.start..token.end].fill(b' '),
                ("#", Some(next)) => mask[token.start..next.start].fill(b'_'),
                ("__attribute__" | "__declspec", _) => {
                    attributes.push(index..self.after_parentheses(index + 1))
                }
                ("new", _) if self.is_cxx && self.token(index.wrapping_sub(1)) != "operator" => {
                    for qualifier in self.qualifiers_of_new(index) {
                        mask[tokens[qualifier].start..tokens[qualifier].end].fill(b' ');
                    }
                }
                _ => {}
            }
        }
        for index in attributes.into_iter().flatten() {
            mask[tokens[index].start..tokens[index].end].fill(b' ');
            self.in_attribute[index] = true;
        }
        mask
    }

    /// A macro such as `API` in `API void f()` or in `class API Name {`.
    fn is_decoration(&self, index: usize) -> bool {
        let word = self.token(index);
        let is_macro = word.len() > 2 && self.is_word(index) && !word.contains(char::is_lowercase);
        is_macro
            && (is_in(AFTER_DECORATION, self.token(index + 1))
                || matches!(self.token(index.wrapping_sub(1)), "class" | "struct")
                    && self.is_word(index + 1)
                    && self.token(index + 1) != "final"
                    && matches!(self.token(index + 2), "{" | ":" | "final"))
    }

    fn starts_directive(&self, index: usize) -> bool {
        self.lexed.directives.binary_search_by_key(&index, |d| d.tokens.start).is_ok()
    }

    /// `open` itself, if no balanced parentheses start there.
    fn after_parentheses(&self, open: usize) -> usize {
        let mut depth = 0;
        for index in open..self.lexed.tokens.len() {
            match self.token(index) {
                "(" => depth += 1,
                ")" if depth == 1 => return index + 1,
                ")" if depth > 1 => depth -= 1,
                _ if depth == 0 => break,
                _ => {}
            }
        }
        open
    }

    /// The grammar knows neither `new const T` nor `new T*[n]`.
    fn qualifiers_of_new(&self, new: usize) -> Vec<usize> {
        let (mut qualifiers, mut depth) = (Vec::new(), 0);
        for index in self.after_parentheses(new + 1)..self.lexed.tokens.len() {
            match self.token(index) {
                ";" | "{" | "}" | "#" => break,
                "<" => depth += 1,
                ">" if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                word if library::is_qualifier(word) => qualifiers.push(index),
                word if word == "::" || self.is_word(index) => {}
                _ => break,
            }
        }
        qualifiers
    }
}

/// Without types, `Owner owner(make());` in a function reads as the declaration of another function.
fn misread_initializers(tree: &Tree) -> Vec<Range<usize>> {
    let is_parameter = |parameter: &Node| {
        let kind = |name| field(*parameter, name).map_or("", |part| part.kind());
        matches!(kind("type"), "primitive_type" | "sized_type_specifier")
            || kind("declarator") == "identifier"
    };
    let blocks = syntax::walk(tree.root_node()).filter_map(|step| match step {
        Step::Enter(node) => {
            matches!(node.kind(), "compound_statement" | "case_statement").then_some(node)
        }
        Step::Leave(_) => None,
    });
    let declarations = blocks.flat_map(children).filter(|node| node.kind() == "declaration");
    let lists =
        declarations.flat_map(Declarator::all).filter_map(|declarator| declarator.parameters);
    let is_misread = |list: &Node| {
        !list.has_error()
            && list.named_child_count() > 0
            && !children(*list).iter().any(is_parameter)
    };
    lists.filter(is_misread).map(|list| list.byte_range()).collect()
}

/// How many bytes the parser gives up on.
fn damage(tree: &Tree) -> usize {
    let cost = |step| match step {
        Step::Enter(node) if Node::is_error(&node) || node.is_missing() => {
            node.byte_range().len() + 1
        }
        _ => 0,
    };
    syntax::walk(tree.root_node()).map(cost).sum()
}
