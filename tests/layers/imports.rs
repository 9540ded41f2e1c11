//! Reads which of a crate's files use which others. It works on tokens, and so sees into macros.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs,
    path::Path,
};

/// The parts of a path. For a module they start at the crate's root.
pub type Names = Vec<String>;

/// The words that come before the name of an item.
const DEFINES: [&str; 8] = ["const", "enum", "fn", "static", "struct", "trait", "type", "union"];

/// One file, with the modules that are written out in it.
#[derive(Default)]
struct Module {
    /// Those in files of their own, in the order of their declarations.
    children: Vec<String>,
    defined: HashSet<String>,
    /// What each name from a `use` stands for.
    imported: HashMap<String, Names>,
    /// The paths before a `::*`.
    globs: Vec<Names>,
    /// Every path and name in it, except in a `pub use`.
    mentioned: BTreeSet<Names>,
}

#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Names, Module>,
    /// The root's modules, lowest first. A program has none.
    pub layers: Vec<String>,
}

/// Takes a path, or a tree of them as in a `use`, and gives each with the name that it ends in.
fn take_paths(tokens: &mut &[TokenTree], mut path: Names, is_use: bool) -> Vec<(Names, String)> {
    use TokenTree::{Group, Ident, Punct};
    loop {
        match tokens.split_off_first() {
            Some(Group(list)) if is_use => {
                let inner = Vec::from_iter(list.stream());
                let trees = inner.split(|token| is(token, ",")).filter(|tree| !tree.is_empty());
                return trees
                    .flat_map(|mut tree| take_paths(&mut tree, path.clone(), true))
                    .collect();
            }
            Some(Ident(name)) => path.extend((name != "self").then(|| name.to_string())),
            Some(star) if is(star, "*") => return vec![(path, "*".into())],
            _ => return Vec::new(),
        }
        match *tokens {
            [Punct(first), Punct(second), next, ..]
                if [first.as_char(), second.as_char()] == [':'; 2]
                    && (is_use || matches!(next, Ident(_))) =>
            {
                *tokens = &tokens[2..];
            }
            [word, alias, ..] if is_use && is(word, "as") => {
                return vec![(path, alias.to_string())];
            }
            _ => return path.last().cloned().map(|name| (path, name)).into_iter().collect(),
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(sign) => text.as_bytes() == [sign.as_char() as u8],
        _ => false,
    }
}

fn ends_item(token: &TokenTree) -> bool {
    is(token, ";")
        || matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
}

impl Module {
    /// `depth` counts the modules in this file that the tokens are in.
    fn scan(&mut self, stream: TokenStream, depth: usize, is_top: bool) {
        let all = Vec::from_iter(stream);
        let mut rest = all.as_slice();
        let from_file = |path: Names| {
            let within = path.iter().take(depth).take_while(|name| *name == "super").count();
            path[within..].to_vec()
        };
        while let Some(token) = rest.first() {
            let before = &all[..all.len() - rest.len()];
            match rest {
                [hash, TokenTree::Group(attribute), item @ ..] if is(hash, "#") => {
                    let is_test = attribute.stream().to_string().replace(' ', "") == "cfg(test)";
                    let end = item.iter().position(ends_item).filter(|_| is_test);
                    rest = &item[end.map_or(0, |end| end + 1)..];
                }
                [word, name, body, after @ ..] if is(word, "mod") => {
                    match body {
                        TokenTree::Group(body) => self.scan(body.stream(), depth + 1, false),
                        _ => self.children.push(name.to_string()),
                    }
                    self.defined.insert(name.to_string());
                    rest = after;
                }
                [word, tree @ ..] if is(word, "use") => {
                    let is_export = before.iter().rev().take(2).any(|word| is(word, "pub"));
                    rest = tree;
                    for (path, name) in take_paths(&mut rest, Vec::new(), true) {
                        let path = from_file(path);
                        self.mentioned.extend((!is_export || !is_top).then(|| path.clone()));
                        if name == "*" {
                            self.globs.push(path);
                        } else {
                            self.imported.entry(name).or_insert(path);
                        }
                    }
                }
                [TokenTree::Ident(word), after @ ..] => {
                    if is_top && DEFINES.iter().any(|own| word == own) {
                        self.defined.extend(after.first().map(ToString::to_string));
                    }
                    let is_member =
                        matches!(before, [.., other, dot] if is(dot, ".") && !is(other, "."));
                    let paths = take_paths(&mut rest, Vec::new(), false).into_iter();
                    self.mentioned
                        .extend(paths.filter(|_| !is_member).map(|(path, _)| from_file(path)));
                }
                _ => {
                    if let TokenTree::Group(group) = token {
                        self.scan(group.stream(), depth, false);
                    }
                    rest = &rest[1..];
                }
            }
        }
    }
}

impl Crate {
    /// `root` is a `lib.rs` or a `main.rs`.
    pub fn read(root: &Path) -> Self {
        let (mut own, mut pending) = (Self::default(), vec![Names::new()]);
        while let Some(names) = pending.pop() {
            let folder = root.with_file_name(names.join("/"));
            let files = [folder.join("mod.rs"), folder.with_extension("rs")];
            let file = files.iter().find(|file| file.is_file()).unwrap_or(&files[1]);
            let file = if names.is_empty() { root } else { file };
            let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
            let mut module = Module::default();
            module.scan(text.parse().expect("Rust's tokens"), 0, true);
            pending.extend(
                module
                    .children
                    .iter()
                    .map(|child| [&names[..], std::slice::from_ref(child)].concat()),
            );
            if names.is_empty() && root.ends_with("lib.rs") {
                own.layers.clone_from(&module.children);
            }
            own.modules.insert(names, module);
        }
        own
    }

    /// Each module with each other one that it uses.
    pub fn uses(&self) -> BTreeSet<(Names, Names)> {
        let mut uses = BTreeSet::new();
        for (user, module) in &self.modules {
            // A variable may have a child's name, and `pub(super)` uses nothing.
            let is_bare_module = |path: &&Names| matches!(&path[..], [name] if ["crate", "super"].contains(&name.as_str()) || module.children.contains(name));
            for path in module.mentioned.iter().filter(|path| !is_bare_module(path)) {
                let Some((used, is_item)) = self.resolve(user, path, &mut Vec::new()) else {
                    continue;
                };
                // Importing a folder uses nothing yet. The paths that go through it do.
                if used != *user && (is_item || self.modules[&used].children.is_empty()) {
                    uses.insert((user.clone(), used));
                }
            }
        }
        uses
    }

    /// The module that `path` leads to from `start`, and whether it ends in an item there. `None` for
    /// another crate's. `open` has the names that are being looked up, since imports may be circular.
    fn resolve(
        &self,
        start: &Names,
        path: &[String],
        open: &mut Vec<(Names, String)>,
    ) -> Option<(Names, bool)> {
        let mut place = start.clone();
        for (index, name) in path.iter().enumerate() {
            let module = &self.modules[&place];
            match name.as_str() {
                "crate" => place.clear(),
                "super" => drop(place.pop()?),
                _ if module.children.contains(name) && index + 1 < path.len() => {
                    place.push(name.clone())
                }
                _ => return self.look_up(&place, &path[index..], open),
            }
        }
        Some((place, false))
    }

    /// `path` starts with a name in the scope of `place`.
    fn look_up(
        &self,
        place: &Names,
        path: &[String],
        open: &mut Vec<(Names, String)>,
    ) -> Option<(Names, bool)> {
        let (module, name) = (&self.modules[place], &path[0]);
        if module.children.contains(name) {
            return Some(([&place[..], &path[..1]].concat(), false));
        }
        if module.defined.contains(name) {
            return Some((place.clone(), true));
        }
        let key = (place.clone(), name.clone());
        if open.contains(&key) {
            return None;
        }
        open.push(key);
        let found = match module.imported.get(name) {
            Some(full) => self.resolve(place, &[full, &path[1..]].concat(), open),
            None => module.globs.iter().find_map(|glob| {
                // The glob of an enum brings in only its variants.
                let (from, false) = self.resolve(place, glob, open)? else { return None };
                self.resolve(&from, path, open)
            }),
        };
        open.pop();
        found
    }
}
