//! A file with its tokens and its syntax trees.

use super::{
    files::File,
    lexer::{self, Directive, Kind, Lexed},
};
use std::ops::Range;
use tree_sitter::{Node, Tree};

/// A macro's body is parsed as that of a function.
pub const BODY_PREFIX: &[u8] = b"void f(){";

pub const BODY_SUFFIX: &[u8] = b";}";

pub struct ParsedFile {
    pub file: File,
    pub lexed: Lexed,
    pub is_cxx: bool,
    pub units: Vec<Unit>,
    /// Whether each token is in an attribute, where `malloc` is not a function.
    pub in_attribute: Vec<bool>,
    line_starts: Vec<usize>,
}

/// The file's code, or one macro's body.
pub struct Unit {
    pub tree: Tree,
    pub definition: Option<Macro>,
    /// Indices of tokens.
    pub tokens: Range<usize>,
    pub bytes: Range<usize>,
}

pub struct Macro {
    pub name: String,
    pub parameters: Option<Vec<String>>,
}

/// A unit, with the text that its nodes stand for.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub source: &'a ParsedFile,
    pub unit: &'a Unit,
}

impl ParsedFile {
    pub fn new(file: File) -> Self {
        let lexed = lexer::lex(&file.text);
        let ends = (0..file.text.len()).filter(|&at| lexer::newline(&file.text[at..]) == 1);
        let line_starts = [0].into_iter().chain(ends.map(|at| at + 1)).collect();
        let in_attribute = vec![false; lexed.tokens.len()];
        Self { file, lexed, is_cxx: false, units: Vec::new(), in_attribute, line_starts }
    }

    /// Empty past either end of the file, and for a name that is not UTF-8.
    pub fn token(&self, index: usize) -> &str {
        let bytes =
            self.lexed.tokens.get(index).map(|token| &self.file.text[token.start..token.end]);
        bytes.and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    /// The index of the first token that starts at `offset` or later.
    pub fn token_from(&self, offset: usize) -> usize {
        self.lexed.tokens.partition_point(|token| token.start < offset)
    }

    /// The directive's token after the `#` is number 1.
    pub fn word(&self, directive: &Directive, number: usize) -> &str {
        directive.tokens.clone().nth(number).map_or("", |index| self.token(index))
    }

    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        (line, offset - self.line_starts[line - 1].max(self.lexed.breaks[0]) + 1)
    }

    pub fn texts(&self) -> impl Iterator<Item = Text<'_>> {
        self.units.iter().map(|unit| Text { source: self, unit })
    }

    pub fn is_word(&self, index: usize) -> bool {
        self.lexed.tokens.get(index).is_some_and(|token| token.kind == Kind::Word)
    }
}

impl<'a> Text<'a> {
    /// The node's place in the file.
    pub fn range(self, node: Node) -> Range<usize> {
        let prefix = if self.unit.definition.is_some() { BODY_PREFIX.len() } else { 0 };
        let Range { start, end } = self.unit.bytes;
        let place = |offset: usize| (start + offset.saturating_sub(prefix)).min(end);
        place(node.start_byte())..place(node.end_byte())
    }

    pub fn of(self, node: Node) -> &'a str {
        str::from_utf8(&self.source.file.text[self.range(node)]).unwrap_or_default()
    }

    pub fn tokens(self, node: Node) -> impl Iterator<Item = &'a str> {
        let Range { start, end } = self.range(node);
        let source = self.source;
        (source.token_from(start)..source.token_from(end)).map(|index| source.token(index))
    }
}
