//! `mdspan`: a view of as many elements as its mapping's `required_span_size()` says.

use super::subject::{Found, Model, Subject};
use crate::{
    base::diagnostic::Code,
    generate::{
        layout::POINTER_SIZE,
        plan::{Expr, Kind, Member, Memory, Problem, Record},
    },
};
use hpvm_format::schema::Library;
use std::borrow::Cow;

/// `std::dynamic_extent`.
const DYNAMIC: i64 = -1;

const OTHER_POLICY: Problem = Problem {
    code: Code::Library,
    cause: Cow::Borrowed(
        "has a layout or an accessor whose needs for memory and alignment hetero-dc does not know",
    ),
    remedy: "use a standard layout with std::default_accessor, or mark the field HPVM_SKIP",
};

pub fn model(name: &str, _: Library) -> Option<Model> {
    (name == "std::mdspan").then_some(mdspan)
}

fn mdspan(subject: &mut Subject) -> Option<Kind> {
    let (program, library) = (subject.program, subject.library());
    let data = subject.find(library.choose("_M_handle", "__ptr_"))?;
    if subject.pointee(data).is_none() {
        // The accessor's own kind of handle is copied as any field is.
        return Some(Kind::Record(subject.lowerer.members(subject.id, subject.site)));
    }
    let policy = |index| program[subject.record.type_argument(index)?].record();
    let (layout, accessor) = (policy(2)?, policy(3)?);
    if !layout.is_library || accessor.name != "std::default_accessor" {
        return Some(Kind::Unknown(OTHER_POLICY));
    }
    let mapping = subject.find(library.choose("_M_mapping", "__map_"))?;
    let mut mapping = Mapping { subject, mapping, members: Vec::new(), notes: Vec::new() };
    let extents = mapping.extents(library.choose("_M_extents", "__extents_"), "extents")?;
    let mut count = mapping.span_size(&layout.name, &extents)?;
    let Mapping { members, notes, .. } = mapping;

    let dynamic = extents.into_iter().filter(|extent| !matches!(extent, Expr::Constant(_)));
    let requires = dynamic.reduce(|all, next| all.with("|", next)).map(|all| all.by(">=", 0));
    if requires.is_none() {
        // One that a hook or HPVM_SKIP leaves out is null, though its type gives it elements.
        let pointer = Expr::Field { offset: data.offset, size: POINTER_SIZE, is_signed: false };
        count = Expr::Choice(Box::new([pointer, count, Expr::Constant(0)]));
    }
    let pointer = Member { name: "data_handle()".into(), ..subject.view(data, count)? };
    subject.lowerer.distinguish(pointer.ty, Memory::New, notes);
    let members = [pointer].into_iter().chain(members).collect();
    Some(Kind::Record(Record { members, requires, is_managed: true, ..Record::default() }))
}

/// One more than the offset of the last element, or zero if there is none.
fn strided_size(extents: &[Expr], strides: &[Expr]) -> Expr {
    let choice = |condition, then, otherwise| Expr::Choice(Box::new([condition, then, otherwise]));
    let (mut size, mut is_empty) = (Expr::Constant(1), Expr::Constant(0));
    let mut overflows = Expr::Constant(0);
    for (extent, stride) in extents.iter().zip(strides) {
        let step = extent.clone().by("-", 1).with("*", stride.clone());
        size = size.with("+", step.clone());
        overflows = overflows.with("|", step).with("|", size.clone());
        is_empty = is_empty.with("|", extent.clone().by("==", 0));
    }
    choice(is_empty, Expr::Constant(0), choice(overflows.by("<", 0), Expr::Constant(-1), size))
}

/// Collects the members that a mapping keeps its values in.
struct Mapping<'s, 'a, 'p> {
    subject: &'s mut Subject<'a, 'p>,
    mapping: Found,
    members: Vec<Member>,
    /// The values that the type fixes, which its stored name leaves out.
    notes: Vec<String>,
}

impl Mapping<'_, '_, '_> {
    /// The values in the array `found`, which becomes the member `name`.
    fn array(&mut self, found: Found, name: &str, count: usize) -> Option<Vec<Expr>> {
        if count == 0 {
            return Some(Vec::new());
        }
        let program = self.subject.program;
        let index = &program[program.without_extents(found.layout)];
        let (size, is_signed) = (index.size, index.signedness()?);
        (size <= 8 && program[found.layout].size == size * count as u64).then_some(())?;
        let member = Member::hidden(name, found.offset, self.subject.type_of(found.layout));
        self.members.push(Member { name: name.into(), ..member });
        let offsets = (found.offset..).step_by(size as usize).take(count);
        Some(offsets.map(|offset| Expr::Field { offset, size, is_signed }).collect())
    }

    /// The values of the `std::extents` in `field`. Its type has some, and an array the others.
    fn extents(&mut self, field: &str, name: &str) -> Option<Vec<Expr>> {
        let extents = self.subject.find_in(self.mapping, field)?;
        let record = self.subject.program[extents.layout].record()?;
        let fixed = (1..record.arguments.len()).map(|index| record.integer_argument(index));
        let fixed = fixed.collect::<Option<Vec<_>>>()?;
        let spelled =
            |&value: &i64| if value == DYNAMIC { "dynamic".into() } else { value.to_string() };
        self.notes
            .push(format!("{name} {}", fixed.iter().map(spelled).collect::<Vec<_>>().join(", ")));
        let count = fixed.iter().filter(|&&value| value == DYNAMIC).count();
        let path = self.subject.library().choose("_M_dyn_exts", "__dyn_vals_.__vals_");
        let array = if count > 0 { self.subject.find_in(extents, path)? } else { extents };
        let mut dynamic = self.array(array, &format!("dynamic {name}"), count)?.into_iter();
        let value =
            |value| if value == DYNAMIC { dynamic.next() } else { Some(Expr::Constant(value)) };
        fixed.into_iter().map(value).collect()
    }

    /// `required_span_size()`. It is negative if that overflows, since any step that does gives -1.
    fn span_size(&mut self, layout: &str, extents: &[Expr]) -> Option<Expr> {
        let product = |lengths: &[Expr]| {
            let product = lengths.iter().cloned().reduce(|all, next| all.with("*", next));
            product.unwrap_or(Expr::Constant(1))
        };
        // From the extent whose neighbours lie side by side.
        let mut extents = extents.to_vec();
        match layout.strip_prefix("std::layout_")? {
            "left" | "right" => return Some(product(&extents)),
            "stride" if extents.is_empty() => return Some(product(&extents)),
            "stride" => {
                let path = self.subject.library().choose("_M_strides", "__strides_.__vals_");
                let array = self.subject.find_in(self.mapping, path)?;
                return Some(strided_size(&extents, &self.array(array, "strides", extents.len())?));
            }
            "left_padded" => {}
            "right_padded" => extents.reverse(),
            _ => return None,
        }
        let mut lengths = extents.clone();
        if let [first, _, ..] = &mut lengths[..] {
            *first = self.extents("_M_stride", "padded extent")?.pop()?;
        }
        let strides: Vec<_> = (0..lengths.len()).map(|index| product(&lengths[..index])).collect();
        Some(strided_size(&extents, &strides))
    }
}
