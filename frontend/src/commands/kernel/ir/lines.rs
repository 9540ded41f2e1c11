//! Finds the user's line behind an instruction, from line tables.

use super::{
    function::{Function, Instruction},
    module::Module,
    syntax::unescaped,
};
use crate::base::diagnostic::Location;
use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::PathBuf,
};

pub struct Lines<'a> {
    pub metadata: &'a HashMap<String, String>,
    /// The files that are no library's.
    pub own_files: &'a BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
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

fn without_arguments(name: &str) -> String {
    name.split('<').next().unwrap_or_default().into()
}

impl<'a> Lines<'a> {
    fn node(&self, of: &str, key: &str) -> Option<&'a str> {
        self.metadata.get(field(of, key)?).map(String::as_str)
    }

    /// `node` has the line, and `scope` the file.
    fn location(&self, node: &str, scope: &str) -> Option<Location> {
        let file = field(self.node(scope, "file")?, "filename")?.trim_start_matches("./");
        let number = |key| field(node, key).and_then(|text| text.parse().ok());
        Some(Location {
            file: OsString::from_vec(unescaped(file)).into(),
            line: number("line").filter(|&line| line > 0)?,
            column: number("column").unwrap_or(1),
        })
    }

    /// A function's name with its template arguments, and where its definition starts.
    pub fn definition(&self, function: &Function) -> Option<(String, Location)> {
        let node = self.metadata.get(function.debug.as_ref()?)?;
        let name = String::from_utf8_lossy(&unescaped(field(node, "name")?)).into();
        Some((name, self.location(node, node)?))
    }

    /// An instruction's place, and then each call that it has been inlined at, with its function's name.
    pub fn frames(
        &self,
        instruction: &Instruction,
    ) -> impl Iterator<Item = (Option<Location>, String)> {
        let first = instruction.attachment("dbg").and_then(|own| self.metadata.get(own));
        let nodes =
            std::iter::successors(first.map(String::as_str), |&own| self.node(own, "inlinedAt"));
        nodes.filter_map(|node| {
            let scope = self.node(node, "scope")?;
            let name = std::iter::successors(Some(scope), |&scope| self.node(scope, "scope"))
                .find_map(|scope| field(scope, "name"));
            Some((self.location(node, scope), without_arguments(name?)))
        })
    }

    /// If the instruction has none of the user's lines, this gives the outermost function that it lies in.
    fn search(
        &self,
        instruction: &Instruction,
        mut through: Option<String>,
    ) -> Result<Place, Option<String>> {
        for (location, name) in self.frames(instruction) {
            match location {
                Some(location) if self.own_files.contains(&location.file) => {
                    return Ok(Place { location, through });
                }
                Some(_) => through = Some(name),
                None => {}
            }
        }
        Err(through)
    }

    /// The user's line that an instruction comes from. `callee` is the library's function that it calls.
    pub fn own_place(&self, instruction: &Instruction, callee: Option<&Function>) -> Option<Place> {
        let callee = callee.and_then(|own| self.definition(own));
        self.search(instruction, callee.map(|(name, _)| without_arguments(&name))).ok()
    }

    /// The nearest of the user's lines on each way that leads to an instruction of a function.
    pub fn places(&self, module: &Module, function: &str, instruction: &Instruction) -> Vec<Place> {
        let mut pending = VecDeque::from([(function, instruction, None)]);
        let (mut seen, mut places) = (HashSet::new(), Vec::new());
        while let Some((function, instruction, through)) = pending.pop_front() {
            match self.search(instruction, through) {
                Ok(place) => places.push(place),
                Err(_) if !seen.insert(function) => {}
                Err(through) => {
                    for caller in module.definitions() {
                        let calls =
                            caller.instructions().filter(|own| own.call_of(function).is_some());
                        pending.extend(calls.map(|call| (&*caller.name, call, through.clone())));
                    }
                }
            }
        }
        places
    }
}
