//! Decides which sites are converted. A site that stays on its heap holds there every site that
//! shares memory with it, and those hold others in turn.

use super::{
    files::Place,
    flow::{Boundary, Cell, Crossing, Graph},
    site::{Family, Obstacle, Site},
};
use std::collections::{HashMap, VecDeque};

#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Convert,
    /// A release that no known allocation reaches, while this untracked one has no known release.
    ConvertUnmatched(Place),
    Keep(Cause<'a>),
}

#[derive(Clone, Copy)]
pub enum Cause<'a> {
    Own(&'a Obstacle),
    Boundary(&'a Boundary),
    /// The site at the start of the chain, which is the one to deal with.
    Partner(&'a Site),
    /// A site that shares memory with one that this boundary holds.
    Beyond(&'a Boundary),
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Backward,
}

pub fn decide<'a>(sites: &'a [Site], graph: &'a Graph) -> Vec<Verdict<'a>> {
    let mut verdicts = vec![Verdict::Convert; sites.len()];
    for family in [Family::C, Family::Cxx] {
        let members: Vec<_> =
            sites.iter().enumerate().filter(|(_, s)| s.family == family).collect();
        judge(&members, graph, family, &mut verdicts);
    }
    verdicts
}

fn judge<'a>(
    sites: &[(usize, &'a Site)],
    graph: &'a Graph,
    family: Family,
    verdicts: &mut [Verdict<'a>],
) {
    let boundaries =
        |crossing| graph.boundaries.iter().filter(move |boundary| boundary.crossing == crossing);
    let c_allocations = || boundaries(Crossing::Allocates).filter(|_| family == Family::C);
    let releases = sites.iter().filter_map(|(_, site)| site.releases);
    let releases = releases.chain(boundaries(Crossing::Releases).map(|boundary| boundary.cell));
    let released = reach(graph, Direction::Backward, releases.map(|cell| (cell, ())));
    let escaped =
        reach(graph, Direction::Backward, boundaries(Crossing::Receives).map(|b| (b.cell, b)));

    let mut spread = Spread::new(graph, sites);
    for &(number, site) in sites {
        if let Some(obstacle) = &site.obstacle {
            spread.keep(number, site, Cause::Own(obstacle), verdicts);
        }
    }
    for boundary in c_allocations().chain(boundaries(Crossing::Returns)) {
        spread.pending.push_back((boundary.cell, Direction::Forward, Cause::Boundary(boundary)));
    }
    for boundary in boundaries(Crossing::Releases) {
        spread.pending.push_back((boundary.cell, Direction::Backward, Cause::Boundary(boundary)));
    }
    spread.run(verdicts);
    // Code outside the tree is taken to borrow what the tree releases, and to own the rest.
    for &(number, site) in sites {
        let unreleased = site.allocates.filter(|cell| released[cell.0].is_none());
        if let Some(boundary) = unreleased.and_then(|cell| escaped[cell.0]) {
            spread.keep(number, site, Cause::Boundary(boundary), verdicts);
        }
    }
    spread.run(verdicts);

    let kept = sites.iter().filter(|(number, _)| matches!(verdicts[*number], Verdict::Keep(_)));
    let mut untracked = kept
        .filter_map(|(_, site)| Some((site.allocates?, site.place)))
        .chain(c_allocations().map(|boundary| (boundary.cell, boundary.place)));
    let Some((_, lost)) = untracked.find(|(cell, _)| released[cell.0].is_none()) else { return };
    let allocations = sites.iter().filter_map(|(_, site)| Some((site.allocates?, ())));
    let supplied = reach(graph, Direction::Forward, allocations);
    for &(number, site) in sites {
        let is_unmatched = site.releases.is_some_and(|cell| supplied[cell.0].is_none());
        if is_unmatched && matches!(verdicts[number], Verdict::Convert) {
            verdicts[number] = Verdict::ConvertUnmatched(lost);
        }
    }
}

fn neighbours(graph: &Graph, cell: Cell, direction: Direction) -> &[Cell] {
    match direction {
        Direction::Forward => &graph.successors[cell.0],
        Direction::Backward => &graph.predecessors[cell.0],
    }
}

/// For each cell, the label of the nearest start that leads to it.
fn reach<T: Copy>(
    graph: &Graph,
    direction: Direction,
    starts: impl Iterator<Item = (Cell, T)>,
) -> Vec<Option<T>> {
    let mut labels = vec![None; graph.successors.len()];
    let mut pending: VecDeque<_> = starts.collect();
    while let Some((cell, label)) = pending.pop_front() {
        if labels[cell.0].is_none() {
            labels[cell.0] = Some(label);
            pending.extend(neighbours(graph, cell, direction).iter().map(|&next| (next, label)));
        }
    }
    labels
}

/// Untracked memory spreads forward to releases, and the need for it backward to allocations.
struct Spread<'a> {
    graph: &'a Graph,
    /// By direction: the sites that release at a cell, and those that allocate at it.
    stops: [HashMap<Cell, Vec<(usize, &'a Site)>>; 2],
    visited: Vec<[bool; 2]>,
    pending: VecDeque<(Cell, Direction, Cause<'a>)>,
}

impl<'a> Spread<'a> {
    fn new(graph: &'a Graph, sites: &[(usize, &'a Site)]) -> Self {
        let mut stops = [HashMap::new(), HashMap::new()];
        for &(number, site) in sites {
            for (stops, cell) in stops.iter_mut().zip([site.releases, site.allocates]) {
                if let Some(cell) = cell {
                    stops.entry(cell).or_insert_with(Vec::new).push((number, site));
                }
            }
        }
        let visited = vec![[false; 2]; graph.successors.len()];
        Self { graph, stops, visited, pending: VecDeque::new() }
    }

    fn keep(
        &mut self,
        number: usize,
        site: &'a Site,
        cause: Cause<'a>,
        verdicts: &mut [Verdict<'a>],
    ) {
        if let Verdict::Keep(_) = verdicts[number] {
            return;
        }
        verdicts[number] = Verdict::Keep(cause);
        let onward = match cause {
            Cause::Own(_) => Cause::Partner(site),
            Cause::Boundary(boundary) => Cause::Beyond(boundary),
            cause => cause,
        };
        self.pending.extend(site.allocates.map(|cell| (cell, Direction::Forward, onward)));
        self.pending.extend(site.releases.map(|cell| (cell, Direction::Backward, onward)));
    }

    fn run(&mut self, verdicts: &mut [Verdict<'a>]) {
        while let Some((cell, direction, cause)) = self.pending.pop_front() {
            if std::mem::replace(&mut self.visited[cell.0][direction as usize], true) {
                continue;
            }
            for (number, site) in self.stops[direction as usize].remove(&cell).unwrap_or_default() {
                self.keep(number, site, cause, verdicts);
            }
            let next = neighbours(self.graph, cell, direction);
            self.pending.extend(next.iter().map(|&next| (next, direction, cause)));
        }
    }
}

impl Verdict<'_> {
    /// What the user is told about the site, if anything.
    pub fn explain(&self, site: &Site, locate: impl Fn(Place) -> String) -> Option<String> {
        const COPY: &str = "if a snapshot must follow this memory, copy it to the tracked heap";
        let name = &site.name;
        let (reason, remedy) = match *self {
            Self::Convert => return None,
            Self::ConvertUnmatched(lost) => {
                return Some(format!(
                    "check `{name}`: it is converted, but no allocation in the tree is seen to reach \
                     it\n  help: undo that if it can get the untracked memory from {}",
                    locate(lost)
                ));
            }
            Self::Keep(Cause::Own(obstacle)) => (obstacle.reason.clone(), obstacle.remedy),
            Self::Keep(Cause::Partner(Site { name, place, .. })) => (
                format!("it may share memory with the `{name}` at {}, which stays", locate(*place)),
                "convert the two together, or leave both",
            ),
            Self::Keep(Cause::Beyond(Boundary { party, place, .. })) => (
                format!(
                    "it may share memory with a call that {party} at {} keeps off the tracked heap",
                    locate(*place)
                ),
                "convert those calls together, or leave them all",
            ),
            Self::Keep(Cause::Boundary(Boundary { crossing, party, place, .. })) => {
                let party = format!("{party} at {}", locate(*place));
                match crossing {
                    Crossing::Allocates | Crossing::Returns => {
                        (format!("it may get untracked memory from {party}"), COPY)
                    }
                    Crossing::Releases => (
                        format!("its memory may be released by {party}"),
                        "leave it, or convert it and have the owner release it with hpvm_free or hpvm_delete",
                    ),
                    Crossing::Receives => (
                        format!("the tree never releases its memory, but hands it to {party}"),
                        "convert it by hand if the receiver does not release it",
                    ),
                }
            }
        };
        Some(format!("`{name}` not converted: {reason}\n  help: {remedy}"))
    }
}
