//! Names the field at an offset, for messages.

use super::{
    program::Checker,
    survey::{Provenance, Region, Survey},
};
use crate::{
    image::Image,
    schema::{Kind, Member, Shape, TypeId, printable},
};

/// A path starts at a type's name if the root lies further away than this many pointers.
const MAX_HOPS: usize = 6;

impl Checker {
    /// The members and indexes that lead from the start of a `ty` to `offset`, as in `.a[2].b`.
    pub(super) fn steps_to(&self, mut ty: TypeId, mut offset: usize) -> String {
        let (schema, mut steps) = (self.schema(), String::new());
        loop {
            let covers =
                |member: &&Member| offset.wrapping_sub(member.offset) < self.data_size(member.ty);
            match (&schema[ty].kind, schema[ty].members().find(covers)) {
                (&(Kind::Array { element, .. } | Kind::Elements { element, .. }), _) => {
                    let size = schema[element].size.max(1);
                    steps += &format!("[{}]", offset / size);
                    (ty, offset) = (element, offset % size);
                }
                (Kind::Record(_), Some(member)) => {
                    if !member.name.is_empty() {
                        steps += &format!(".{}", printable(&member.name));
                    }
                    (ty, offset) = (member.ty, offset - member.offset);
                }
                _ => return steps,
            }
        }
    }

    /// A way from the root to the field at `at`, as in `Scene.meshes[].material`. For an offset that
    /// no member's name covers, such as a vtable pointer's, that is the way to its object.
    pub fn path_to(&self, image: &Image, survey: &Survey, mut at: usize) -> String {
        let (schema, mut path) = (self.schema(), String::new());
        for hops in 0.. {
            let placed = survey.placed.iter().rfind(|own| (own.start..own.end()).contains(&at));
            let region = placed.or_else(|| Some(&survey.regions[survey.holding(at)?]));
            let Some((region, ty)) = region.and_then(|region| Some((region, region.element?)))
            else {
                break;
            };
            let offset = at.saturating_sub(region.first);
            let offset = if region.count > 1 { offset % schema[ty].size.max(1) } else { offset };
            path = self.steps_to(ty, offset) + &path;
            let Some(outer) = way_in(image, survey, region).filter(|_| hops < MAX_HOPS) else {
                return schema.name(ty) + &path;
            };
            let is_single = match region.provenance {
                Provenance::Owned { container, .. } => matches!(
                    schema[container].kind,
                    Kind::Container(own) if own.shape == Shape::Unique
                ),
                Provenance::Block { .. } => region.count == 1,
            };
            path = match path.strip_prefix('.') {
                Some(rest) if is_single => format!("->{rest}"),
                _ if is_single => path,
                _ => format!("[]{path}"),
            };
            at = outer;
        }
        format!("(offset {at}){path}")
    }
}

/// The container that owns a region, or the first pointer into it.
fn way_in(image: &Image, survey: &Survey, region: &Region) -> Option<usize> {
    let extent = region.start..region.end();
    match region.provenance {
        _ if extent.contains(&(image.header.root as usize)) => None,
        Provenance::Owned { by, .. } => Some(by),
        // What comes just before a region has an end pointer with the address of its start.
        Provenance::Block { .. } => image.slots().find(|&slot| {
            !extent.contains(&slot)
                && !survey.ends.contains(slot)
                && extent.contains(&image.target(slot))
        }),
    }
}
