//! Holds each container's walk against its check, on the stored snapshots and on damaged ones.

use super::{Contents, Part, Run, SHAPES, Write, contents, description, tree::Tree};
use crate::{
    WORD, golden,
    image::Image,
    schema::{Description, Kind, Library, Shape, TypeId},
    validate::{Checker, Provenance, Trust},
};
use std::{collections::BTreeMap, convert::Infallible, mem::discriminant};

/// By the offset and type of their header: the runs of elements that validation has found.
fn owned_runs(image: &Image, checker: &Checker) -> BTreeMap<(usize, TypeId), Vec<Run>> {
    let mut regions = checker.survey(image, Trust::None).unwrap().regions;
    regions.sort_by_key(|region| region.found);
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for region in regions {
        if let Provenance::Owned { by, container, part } = region.provenance {
            let run = Run { first: region.first, count: region.count };
            let is_live = part != Part::Index && run.count > 0;
            runs.entry((by, container)).or_default().extend(is_live.then_some(run));
        }
    }
    runs
}

fn walk(image: &Image, contents: Contents) -> Vec<Run> {
    match contents {
        Contents::Text { first, length, .. } => vec![Run { first, count: length }],
        Contents::Bits { .. } | Contents::Object(None) => Vec::new(),
        Contents::Object(Some(first)) => vec![Run { first, count: 1 }],
        Contents::Elements(mut rest) => std::iter::from_fn(|| rest.next_run(image)).collect(),
    }
}

fn checker(image: &Image) -> Checker {
    Checker::new(Description::decode(image.schema()).unwrap()).unwrap()
}

const ZOOS: [&str; 2] = ["zoo-libstdc++", "zoo-libc++"];

#[test]
fn a_walk_meets_the_elements_that_validation_does() {
    let mut met = Vec::new();
    for bytes in ZOOS.map(golden::bytes) {
        let image = Image::new(&bytes).unwrap();
        let checker = checker(&image);
        for ((at, ty), runs) in owned_runs(&image, &checker) {
            let Kind::Container(own) = checker.schema()[ty].kind else { continue };
            let found = contents(&image, checker.schema(), at, own).unwrap();
            // A path's text is its string's, which is checked as one.
            if own.shape != Shape::Path {
                assert_eq!(walk(&image, found), runs, "{own:?}");
            }
            met.push(discriminant(&own.shape));
        }
    }
    // No library of the standard's has one.
    met.push(discriminant(&Shape::Ring));
    let missed: Vec<_> =
        SHAPES.iter().filter(|shape| !met.contains(&discriminant(shape))).collect();
    assert!(missed.is_empty(), "no stored snapshot has a {missed:?}");
}

#[test]
fn a_walk_of_damaged_bytes_ends_and_stays_among_the_objects() {
    let mut random = fastrand::Rng::with_seed(14);
    for sound in ZOOS.map(golden::bytes) {
        let image = Image::new(&sound).unwrap();
        let (checker, end) = (checker(&image), image.objects_end());
        let headers: Vec<_> = owned_runs(&image, &checker).into_keys().collect();
        for _ in 0..300 {
            let mut bytes = sound.clone();
            (0..20).for_each(|_| golden::damage(&mut bytes, crate::header::SIZE..end, &mut random));
            let image = Image::new(&bytes).unwrap();
            for &(at, ty) in &headers {
                let Kind::Container(own) = checker.schema()[ty].kind else { continue };
                let Some(found) = contents(&image, checker.schema(), at, own) else { continue };
                let size = match found {
                    Contents::Text { unit, .. } => unit,
                    _ => checker.schema()[own.element].size,
                };
                let is_inside = |run: &Run| run.count == 0 || run.first + run.count * size <= end;
                assert!(walk(&image, found).iter().all(is_inside), "{own:?}");
            }
        }
    }
}

#[test]
fn each_description_lies_within_its_header() {
    for (&shape, library) in
        SHAPES.iter().flat_map(|shape| [(shape, Library::Gnu), (shape, Library::Llvm)])
    {
        let own = description(shape, library);
        assert!(own.fields.first().is_none_or(|first| first.offset == 0), "{shape:?}");
        assert!(own.fields.iter().all(|field| field.offset < own.size), "{shape:?}");
        assert!(own.empty.iter().all(|&(offset, _)| offset + WORD <= own.size), "{shape:?}");
    }
}

struct Bytes(Vec<u8>);

impl super::Read for Bytes {
    type At = usize;

    fn word(&self, at: usize) -> usize {
        usize::from_le_bytes(*self.0[at..].first_chunk().unwrap())
    }

    fn target(&self, slot: usize) -> usize {
        self.word(slot)
    }
}

impl Write for Bytes {
    type At = usize;
    type Error = Infallible;

    fn store(&mut self, at: usize, word: usize) {
        self.0[at..at + WORD].copy_from_slice(&word.to_le_bytes());
    }

    fn store_byte(&mut self, at: usize, byte: u8) {
        self.0[at] = byte;
    }

    fn point(&mut self, slot: usize, target: usize) -> Result<(), Infallible> {
        self.store(slot, target);
        Ok(())
    }
}

#[test]
fn a_linked_tree_is_walked_by_rank() {
    const HEADER: usize = 64;
    for (tree, count) in (1..70)
        .flat_map(|count| [Library::Gnu, Library::Llvm].map(|library| (Tree::of(library), count)))
    {
        let size = tree.node_layout((WORD, WORD)).size;
        let node = |rank| 2 * HEADER + (count - 1 - rank) * size;
        let mut memory = Bytes(vec![0xAB; node(0) + size]);
        let Ok(()) = tree.link(&mut memory, HEADER, count, node);
        assert_eq!((tree.first(&memory, HEADER), tree.count(&memory, HEADER)), (node(0), count));
        assert!((1..count).all(|rank| tree.successor(&memory, node(rank - 1)) == node(rank)));
    }
}

#[test]
fn an_empty_tree_is_the_same_however_it_is_made() {
    for library in [Library::Gnu, Library::Llvm] {
        let [mut linked, mut made] = [(); 2].map(|()| Bytes(vec![0; 128]));
        let Ok(()) = Tree::of(library).link(&mut linked, 64, 0, |_| 0);
        let Ok(()) = description(Shape::Tree { key_size: 0 }, library).make_empty(&mut made, 64);
        assert_eq!(linked.0, made.0);
    }
}
