//! How the tree's files include one another, by file name.

use super::{lexer::Directive, library, parsed::ParsedFile};
use std::collections::HashSet;

#[derive(Default)]
pub struct Headers {
    /// These set a feature-test macro, or include a header that does.
    leading: HashSet<String>,
    /// These are included in a function, a class, a namespace or an initializer.
    pub nested: HashSet<String>,
    /// These are included in an `extern "C"` block, where no template can be declared.
    pub with_c_linkage: HashSet<String>,
}

impl Headers {
    pub fn new(sources: &[ParsedFile]) -> Self {
        let mut headers = Self::default();
        sources.iter().for_each(|source| headers.add_nested(source));
        loop {
            let is_leading = |source: &&ParsedFile| {
                source.lexed.directives.iter().any(|directive| headers.must_lead(source, directive))
            };
            let leading: HashSet<_> = sources.iter().filter(is_leading).map(file_name).collect();
            if leading.len() == headers.leading.len() {
                return headers;
            }
            headers.leading = leading;
        }
    }

    fn add_nested(&mut self, source: &ParsedFile) {
        let mut blocks = Vec::new();
        let mut directives = source.lexed.directives.iter().peekable();
        for (index, token) in source.lexed.tokens.iter().enumerate() {
            if let Some(directive) = directives.next_if(|d| d.tokens.start == index) {
                let Some(name) = included(source, directive) else { continue };
                if blocks.contains(&false) {
                    self.nested.insert(name);
                } else if !blocks.is_empty() {
                    self.with_c_linkage.insert(name);
                }
            } else if !token.in_directive && source.token(index) == "{" {
                blocks.push(source.token(index.wrapping_sub(2)) == "extern");
            } else if !token.in_directive && source.token(index) == "}" {
                blocks.pop();
            }
        }
    }

    pub fn must_lead(&self, source: &ParsedFile, directive: &Directive) -> bool {
        match included(source, directive) {
            Some(name) => library::is_leading_header(&name) || self.leading.contains(&name),
            None => {
                matches!(source.word(directive, 1), "define" | "undef")
                    && library::is_feature_macro(source.word(directive, 2))
            }
        }
    }
}

pub fn file_name(source: &ParsedFile) -> String {
    source.file.name.file_name().unwrap_or_default().to_string_lossy().into()
}

pub fn included(source: &ParsedFile, directive: &Directive) -> Option<String> {
    (source.word(directive, 1) == "include").then(|| {
        let path: String = directive.tokens.clone().skip(2).map(|i| source.token(i)).collect();
        path.trim_matches(['"', '<', '>']).rsplit('/').next().unwrap_or_default().into()
    })
}
