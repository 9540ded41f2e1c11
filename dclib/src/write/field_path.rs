//! Names a field for a message, as in `Map.frames[].parent`.
#![forbid(unsafe_code)]

use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error},
    },
    types::{
        classes,
        tables::{Root, Type},
    },
};
use rustc_hash::FxHashMap;
use std::{collections::VecDeque, fmt::Display};

/// The error of a field whose value cannot be right. `problem` goes on from the field's name.
#[cold]
pub fn bad_field(root: Root, site: Type, problem: impl Display) -> Error {
    Error::new(Code::BadObject, format!("{} {problem}", path_to(root, site)))
}

/// The shortest way from the root to the field whose type is this entry.
pub fn path_to(root: Root, site: Type) -> String {
    // A derived class from another file is not among the root's types.
    let classes = classes::all().into_iter().map(|class| class.root().ty());
    let starts = [root.ty()].into_iter().chain(root.types()).chain(classes);
    // From an entry to the one it was reached from, and the member's name if by a member.
    let mut steps: FxHashMap<Address, Option<(Type, Option<String>)>> = FxHashMap::default();
    for (index, start) in starts.enumerate() {
        if steps.contains_key(&site.entry()) {
            break;
        }
        if steps.contains_key(&start.entry()) || (index > 0 && start.members().next().is_none()) {
            continue;
        }
        steps.insert(start.entry(), None);
        // Ways through owned storage come before ways through raw pointers.
        let (mut owned, mut pointers) = (VecDeque::from([start]), VecDeque::new());
        while let Some(ty) = owned.pop_front().or_else(|| pointers.pop_front()) {
            let members = ty.members().map(|member| (member.ty, Some(member.name().into_owned())));
            for (next, name) in members.chain(ty.element().map(|element| (element, None))) {
                steps.entry(next.entry()).or_insert_with(|| {
                    let is_raw = next.kind() == abi::HPVM_DC_POINTER;
                    if is_raw { &mut pointers } else { &mut owned }.push_back(next);
                    Some((ty, name))
                });
            }
        }
    }
    let (mut path, mut first) = (String::new(), site);
    while let Some(Some((outer, name))) = steps.get(&first.entry()) {
        let is_pointer = matches!(outer.kind(), abi::HPVM_DC_POINTER | abi::HPVM_DC_UNIQUE);
        path = match name.as_deref() {
            Some("") => path,
            Some(name) => format!(".{name}{path}"),
            None if outer.kind() == abi::HPVM_DC_REBUILT => path,
            None if is_pointer => {
                path.strip_prefix('.').map_or(format!("[]{path}"), |rest| format!("->{rest}"))
            }
            None => format!("[]{path}"),
        };
        first = *outer;
    }
    format!("`{}{path}`", first.name())
}
