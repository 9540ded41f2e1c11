//! The schemas that snapshots carry, cut from the generated files' own when first needed.
#![forbid(unsafe_code)]

use super::{
    named::Target,
    tables::{RootInfo, Type},
};
use crate::base::{
    abi,
    address::Address,
    error::{Code, Error, Result},
};
use hpvm_format::{
    WORD,
    containers::storage,
    header::MAX_SCHEMA_SIZE,
    schema::{self as stored, Kind, Record, Rule, Schema, TypeId},
};
use std::{collections::HashSet, sync::Arc};

/// The same for all of one file's entries for a type, and different for the types of a library that is loaded anew.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity(Address, TypeId);

impl Type {
    pub fn stored(self) -> Result<&'static stored::Type> {
        self.in_schema().map(|(schema, id)| &schema[id])
    }

    pub fn identity(self) -> Result<Identity> {
        self.in_schema().map(|(schema, id)| Identity(Address::of(schema), id))
    }

    #[inline(always)]
    pub fn root_info(self) -> Result<&'static RootInfo> {
        let make = move || {
            let (file, id) = self.in_schema()?;
            let own = file.extract(&[id]).description.schema;
            Ok(RootInfo {
                description: describe(&[self], &[])?,
                piece_align: piece_align(self).filter(|_| self.one_element_tail().is_none()),
                keeps_origin: own.root_is_known_by_allocation(),
                may_be_a_part: own
                    .types
                    .iter()
                    .any(|ty| matches!(ty.kind, Kind::Pointer { .. } | Kind::Shared { .. }))
                    && own.types.iter().any(|ty| {
                        matches!(ty.kind, Kind::Pointer { target: None, .. })
                            || ty.links().contains(&&TypeId::ROOT)
                    }),
            })
        };
        self.cached_root_info(make)
    }
}

fn piece_align(root: Type) -> Option<usize> {
    let (mut pending, mut seen, mut align) = (vec![root], HashSet::new(), WORD);
    while let Some(ty) = pending.pop() {
        align = align.max(match ty.kind() {
            abi::HPVM_DC_POINTER
            | abi::HPVM_DC_CODE_POINTER
            | abi::HPVM_DC_VTABLE_POINTER
            | abi::HPVM_DC_UNKNOWN
            | abi::HPVM_DC_PATH
            | abi::HPVM_DC_REBUILT
            | abi::HPVM_DC_SHARED_COUNT
            | abi::HPVM_DC_WEAK_COUNT => return None,
            abi::HPVM_DC_STORAGE => storage::MAX_ALIGN,
            _ => ty.align(),
        });
        let calls_back = ty.binding().is_some_and(|own| {
            own.hook.is_some() || own.less.is_some() || own.hash.is_some() || own.extent.is_some()
        });
        let is_packed = ty.members().any(|member| {
            member.ty.needs_fixup() && (member.offset % WORD != 0 || ty.size() % WORD != 0)
        });
        // Its gaps are cleared as soon as its arrays have been met.
        let is_sparse = matches!(
            ty.stored().ok()?.kind,
            Kind::Record(Record { rule: Some(Rule::Sparse(_)), .. })
        );
        if calls_back || ty.is(abi::HPVM_DC_HIDING | abi::HPVM_DC_ALIGNED) || is_packed || is_sparse
        {
            return None;
        }
        let parts = ty.members().map(|member| member.ty).chain(ty.element());
        pending.extend(parts.filter(|part| seen.insert(part.entry())));
    }
    Some(align)
}

/// The encoded description of these types, which may come from several files, and then of the names.
#[cold]
pub fn describe(used: &[Type], names: &[Arc<Target>]) -> Result<Vec<u8>> {
    let used = used.iter().map(|ty| ty.in_schema()).collect::<Result<Vec<_>>>()?;
    let mut description = match used.first() {
        Some(&(file, _)) if used.iter().all(|&(other, _)| std::ptr::eq(file, other)) => {
            file.extract(&used.iter().map(|&(_, id)| id).collect::<Vec<_>>()).description
        }
        _ => {
            let (schema, ids) = merge(&used);
            schema.extract(&ids).description
        }
    };
    for target in names {
        let (name, kind) = (target.name.clone(), Kind::Named(target.named.clone()));
        description.used.push(TypeId(description.schema.types.len() as u32));
        description.schema.types.push(stored::Type {
            name,
            size: 0,
            align: 1,
            kind,
            notes: vec![],
        });
    }
    let bytes = description.encode();
    if bytes.len() > MAX_SCHEMA_SIZE {
        return Err(Error::new(
            Code::TooLarge,
            "the description of the graph's types would pass the limit of 16 MiB; snapshot a part of it",
        ));
    }
    Ok(bytes)
}

/// One schema for the files of these types, and the id of each in it. The first keeps its fingerprint.
pub fn merge(used: &[(&'static Schema, TypeId)]) -> (Schema, Vec<TypeId>) {
    let (mut all, mut first_ids) = (Schema::default(), Vec::<(&Schema, u32)>::new());
    let mut starts = Vec::new();
    for &(file, id) in used {
        let known = first_ids
            .iter()
            .find(|&&(other, _)| std::ptr::eq(file, other))
            .map(|&(_, first)| first);
        let first = known.unwrap_or_else(|| all.append(file));
        first_ids.extend(known.is_none().then_some((file, first)));
        starts.push((first + id.0) as usize);
    }
    starts.first().into_iter().for_each(|&root| all.share_details(TypeId(root as u32)));
    let (merged, ids) = all.minimized();
    (merged, starts.into_iter().map(|start| ids[start]).collect())
}
