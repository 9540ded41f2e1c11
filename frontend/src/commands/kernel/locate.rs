//! Finds the user's line behind an instruction, from line tables.

use super::ir::{self, Module};
use crate::base::diagnostic::Location;
use std::{
    collections::{HashMap, HashSet, VecDeque},
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

pub struct Locator<'a> {
    pub module: &'a Module<'a>,
    users: HashMap<&'a str, Vec<usize>>,
    is_library: &'a dyn Fn(&Path) -> bool,
}

pub struct Place {
    pub location: Location,
    /// The library's function that the user's code calls there.
    pub through: Option<String>,
}

/// The value of `key:` in a piece of metadata, without its quotes.
fn field<'t>(node: &'t str, key: &str) -> Option<&'t str> {
    let start = [" ", "("]
        .iter()
        .find_map(|before| Some(node.split_once(&format!("{before}{key}: "))?.1))?;
    match start.strip_prefix('"') {
        Some(text) => text.split('"').next(),
        None => start.split([',', ')']).next(),
    }
}

/// IR writes any other byte as a backslash and two hexadecimal digits.
fn unescaped(text: &str) -> PathBuf {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let coded = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([coded.unwrap_or(b'\\')]));
        rest = escape.get(if coded.is_some() { 2.. } else { 1.. }).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    OsString::from_vec(bytes).into()
}

impl<'a> Locator<'a> {
    pub fn new(module: &'a Module<'a>, is_library: &'a dyn Fn(&Path) -> bool) -> Self {
        Self { module, users: module.users(), is_library }
    }

    fn node(&self, of: &str, key: &str) -> Option<&'a str> {
        self.module.metadata.get(field(of, key)?).copied()
    }

    /// An instruction's place, and then each call that it has been inlined at, with its function's name.
    fn frames(&self, line: &str) -> impl Iterator<Item = (Location, String)> {
        let first = line
            .split_once("!dbg ")
            .and_then(|(_, rest)| self.module.metadata.get(rest.split(',').next()?).copied());
        std::iter::successors(first, |&node| self.node(node, "inlinedAt")).filter_map(|node| {
            let scope = self.node(node, "scope")?;
            let file = self.node(scope, "file")?;
            let file =
                unescaped(field(file, "directory")?).join(unescaped(field(file, "filename")?));
            let number = |key| field(node, key).and_then(|text| text.parse().ok());
            let location = Location {
                file,
                line: number("line").filter(|&line| line > 0)?,
                column: number("column").unwrap_or(1),
            };
            let name = std::iter::successors(Some(scope), |&scope| self.node(scope, "scope"))
                .find_map(|scope| field(scope, "name"));
            Some((location, name?.split('<').next()?.into()))
        })
    }

    /// The nearest of the user's lines that leads to an instruction of this function.
    pub fn place(&self, function: usize, line: &'a str) -> Option<Place> {
        let (mut pending, mut seen) =
            (VecDeque::from([(function, line, None)]), HashSet::from([function]));
        while let Some((function, line, mut through)) = pending.pop_front() {
            for (location, name) in self.frames(line) {
                if !(self.is_library)(&location.file) {
                    return Some(Place { location, through });
                }
                through = Some(name);
            }
            let name = self.module.functions[function].name;
            for &user in
                self.users.get(name).into_iter().flatten().filter(|&&user| seen.insert(user))
            {
                let call = self.module.functions[user]
                    .body
                    .iter()
                    .find(|line| ir::globals(line).any(|other| other == name));
                pending.extend(call.map(|&call| (user, call, through.clone())));
            }
        }
        None
    }
}
