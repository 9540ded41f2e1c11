//! Finds which restored `shared_ptr`s share a control block, and what each of those owns.
#![forbid(unsafe_code)]

use super::{
    allocation::Operators,
    controls::{Controls, Objects},
    copies::Copies,
    own_types::OwnTypes,
    surveyed::Surveyed,
};
use crate::{
    base::error::{Code, Error, Result},
    types::revival::Revival,
};
use hpvm_format::{
    containers::shared::{self, Counts},
    image::Origin,
    schema::{Kind, Library, TypeId},
    validate::Provenance,
};
use std::collections::HashMap;

/// The pointers that share one of the snapshot's control blocks.
struct Group {
    /// One of their types.
    ty: TypeId,
    library: Library,
    shared: u32,
    weak: u32,
    /// The region that they own, and whether it is likely to have been made for them.
    region: Option<(usize, bool)>,
}

/// In the order of their control blocks' offsets.
fn groups(snapshot: Surveyed) -> Result<Vec<(usize, Group)>> {
    let (mut groups, root) = (HashMap::new(), snapshot.root_region()?);
    for &(at, ty) in &snapshot.survey.notable {
        let Kind::Shared { is_weak, library, .. } = snapshot.checker.schema()[ty].kind else {
            continue;
        };
        let control @ 1.. = snapshot.image.target(at + shared::CONTROL) else { continue };
        groups.try_reserve(1)?;
        let group = groups.entry(control).or_insert(Group {
            ty,
            library,
            shared: 0,
            weak: 0,
            region: None,
        });
        *if is_weak { &mut group.weak } else { &mut group.shared } += 1;
        let is_followed = !is_weak && snapshot.image.is_relocated(at);
        let region = snapshot
            .survey
            .region_of_pointer(at, snapshot.image.target(at))
            .filter(|&index| is_followed && index != root);
        // An aliasing pointer may lead to something that has another owner.
        if let Some((index, Provenance::Block { origin, owner: None, .. })) =
            region.map(|index| (index, snapshot.survey.regions[index].provenance))
        {
            let is_likely = matches!(origin, Origin::New | Origin::NewArray);
            if group.region.is_none_or(|(_, was_likely)| is_likely && !was_likely) {
                group.region = Some((index, is_likely));
            }
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|&(at, _)| at);
    Ok(groups)
}

fn objects_in(snapshot: Surveyed, own_types: &mut OwnTypes, index: usize) -> Result<Objects> {
    let (region, mut revival) = (&snapshot.survey.regions[index], Revival::default());
    if let Some(ty) = region.element {
        revival = own_types.of(ty)?.revival;
        if revival.raw().destroy.is_none() && own_types.has_destructor(ty)? {
            return Err(unseen(&snapshot.checker.schema().name(ty)));
        }
    }
    let own = region.element.map(|ty| own_types.of(ty)).transpose()?.and_then(|own| own.ty);
    Ok(Objects {
        index,
        count: region.count,
        revival,
        fingerprint: own.map_or(0, |ty| ty.fingerprint()),
    })
}

pub fn make_controls(
    snapshot: Surveyed,
    own_types: &mut OwnTypes,
    copies: &Copies,
    operators: Operators,
) -> Result<Controls> {
    let groups = groups(snapshot)?;
    let mut controls = Controls::with_capacity(groups.len(), operators.single)?;
    for (at, group) in groups {
        let pointer = own_types.of(group.ty)?.revival;
        if pointer.raw().make_control.is_none() {
            return Err(unseen(&snapshot.checker.schema().name(group.ty)));
        }
        let objects =
            group.region.map(|(index, _)| objects_in(snapshot, own_types, index)).transpose()?;
        let counts = Counts::of(
            group.shared,
            group.weak,
            shared::is_alive(snapshot.image, group.library, at),
        );
        controls.add(at, (pointer, group.library), counts, objects, copies.allocations())?;
    }
    Ok(controls)
}

fn unseen(name: &str) -> Error {
    Error::new(
        Code::Unsupported,
        format!(
            "cannot restore the shared ownership of a `{name}`: the file that calls restore cannot name \
             or destroy one; include its definition there, outside any function, with a public destructor"
        ),
    )
}
