//! Schemas that no program has, as a sender may make up for a block that a pointer leads into.

use super::{Checker, Trust};
use crate::{
    WORD,
    header::{self, Header},
    image::{Block, Image, Origin, UsedType},
    schema::*,
};

const POINTER: u32 = 0;
const NUMBER: u32 = 1;
const VTABLE: u32 = 2;
const BYTES: u32 = 4;
/// The first of a test's own types.
const OWN: u32 = 5;

fn ty(size: usize, kind: Kind) -> Type {
    Type { name: String::new(), size, align: 1, kind, notes: Vec::new() }
}

fn member(offset: usize, ty: u32) -> Member {
    Member {
        name: String::new(),
        offset,
        ty: TypeId(ty),
        relation: Relation::Field,
        count: None,
        when: None,
    }
}

fn record(size: usize, members: impl Into<Vec<Member>>) -> Type {
    ty(size, Kind::Record(Record { members: members.into(), ..Record::default() }))
}

fn constant(value: i64) -> Option<Expr> {
    Some(Expr(vec![Term::Constant(value)]))
}

/// The last type is the block's.
fn checker(own: impl IntoIterator<Item = Type>) -> Result<Checker, String> {
    let mut types = vec![
        ty(8, Kind::Pointer { target: Some(TypeId(NUMBER)), role: Role::Plain }),
        ty(8, Kind::Integer { is_signed: true }),
        ty(8, Kind::VtablePointer),
        ty(1, Kind::Byte { is_signed: false }),
        ty(8, Kind::Array { element: TypeId(3), count: 8 }),
    ];
    types.extend(own);
    let used = vec![TypeId::ROOT, TypeId(types.len() as u32 - 1)];
    Checker::new(Description { schema: Schema { types }, used })
        .map_err(|refusal| refusal.to_string())
}

/// A null root, and a block of one zero word. `slots` are the bits of those two words.
fn verdict(checker: &Checker, slots: u64, placed: Option<UsedType>) -> Result<(), String> {
    let block = |at, ty, origin| Block { at, len: WORD, ty, origin, extra_align: 0 }.words();
    let mut blocks =
        vec![block(128, UsedType::ROOT, Origin::New), block(136, UsedType(2), Origin::New)];
    blocks.extend(placed.map(|ty| block(136, ty, Origin::Placement)));
    let body = [&[0, 0, slots << 16], blocks.as_flattened(), &[0]].concat();
    let header = Header {
        magic: header::MAGIC,
        version: header::VERSION,
        pointer_size: 8,
        byte_order: header::LITTLE_ENDIAN,
        alignment: 8,
        size: (header::SIZE + body.len() * WORD) as u64,
        root: 128,
        bitmap: 144,
        blocks: blocks.len() as u64,
        ..Header::default()
    };
    let bytes = [header.as_bytes(), bytemuck::cast_slice(&body)].concat();
    checker
        .validate(&Image::new(&bytes).unwrap(), Trust::None)
        .map(drop)
        .map_err(|refusal| refusal.to_string())
}

#[test]
fn impossible_layouts_are_refused() {
    let array = |element| ty(8, Kind::Elements { element: TypeId(element), capacity: 1 });
    let flexible = ty(0, Kind::Elements { element: TypeId(NUMBER), capacity: 0 });
    let counted = |offset, ty| Member { count: constant(1), ..member(offset, ty) };
    let alternatives = vec![Some(counted(0, OWN))];
    let unique = Container {
        shape: Shape::Unique,
        library: Library::Gnu,
        element: TypeId(OWN + 1),
        allocator: Allocator::New,
    };
    let disguised = [
        Member { when: constant(0), ..member(0, VTABLE) },
        Member { when: constant(1), ..member(0, POINTER) },
    ];
    let forgeries = [
        vec![record(8, [member(0, OWN)])],
        vec![record(8, [member(4, NUMBER)])],
        vec![record(8, [member(0, POINTER), member(0, NUMBER)])],
        vec![array(POINTER), ty(16, Kind::Sum(Sum { tag_offset: 8, tag_size: 1, alternatives }))],
        vec![record(8, [Member { when: Some(Expr(vec![Term::Room(0)])), ..member(0, POINTER) }])],
        vec![flexible.clone(), record(8, [counted(0, OWN), member(0, POINTER)])],
        vec![flexible, record(8, [counted(8, OWN)]), ty(8, Kind::Container(unique))],
        vec![
            record(8, disguised),
            record(8, [member(0, NUMBER), Member { relation: Relation::Base, ..member(0, OWN) }]),
        ],
    ];
    for (index, types) in forgeries.into_iter().enumerate() {
        assert!(checker(types).is_err_and(|error| error.contains("impossible layout")), "{index}");
    }
    let nested = (0..300)
        .map(|level| record(8, [member(0, if level == 0 { NUMBER } else { OWN + level - 1 })]));
    assert!(checker(nested).is_err_and(|error| error.contains("more than 256 deep")));
}

#[test]
fn a_pointer_may_lie_only_in_bytes_that_nothing_else_reads() {
    let with_placed =
        |own: Type, slots| verdict(&checker([own]).unwrap(), slots, Some(UsedType::ROOT));
    assert_eq!(with_placed(record(8, [member(0, BYTES)]), 0b11), Ok(()));
    assert!(
        with_placed(record(8, [member(0, NUMBER)]), 0b11)
            .unwrap_err()
            .contains("not an array of bytes")
    );
    let reads_itself = Expr(vec![
        Term::Field { offset: 4, size: 4, is_signed: false },
        Term::Constant(0),
        Term::Binary(Operator::Equal),
    ]);
    let conditional = Member { when: Some(reads_itself), ..member(0, BYTES) };
    assert!(
        with_placed(record(8, [conditional]), 0b11).unwrap_err().contains("not an array of bytes")
    );
    let both = [member(0, POINTER), Member { when: constant(1), ..member(0, BYTES) }];
    assert!(with_placed(record(8, both), 0b11).unwrap_err().contains("active together"));
}

#[test]
fn a_schema_that_is_made_to_be_slow_is_cut_short() {
    let idle = ty(0, Kind::Absent);
    let doubled = (0..60).map(|level| record(0, [member(0, OWN + level), member(0, OWN + level)]));
    let checker = checker([idle].into_iter().chain(doubled)).unwrap();
    assert!(verdict(&checker, 0b01, None).unwrap_err().contains("steps for each byte"));
}
