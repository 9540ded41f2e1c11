//! Where pointers may go: a graph of assignments, arguments and results that ignores their order.

use super::files::Place;
use std::collections::HashMap;

/// A slot has a cell for its value, one for what that points to, and so on.
pub const LEVELS: i8 = 3;

/// The name of whichever function a call through a pointer or a function object reaches.
pub const INDIRECT: &str = "(*)";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell(pub usize);

/// The slots that files share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    /// A global or a field.
    Variable(String),
    Parameter(String, usize),
    /// What a function stores through a reference parameter.
    Output(String, usize),
    Result(String),
    This(String),
    /// Pointers to a type that pass through callers outside the tree.
    Outside(String),
    /// Everything that smart pointers hold.
    Owned,
}

/// A slot behind some number of `*`. At depth -1 it is the slot's address.
#[derive(Clone, Copy)]
pub struct Value {
    slot: usize,
    depth: i8,
    /// How many of the slot's cells can hold a pointer: none for an `int`, one for a `char*`.
    levels: i8,
}

impl Value {
    pub fn deeper(self, levels: i8) -> Self {
        Self { depth: self.depth.saturating_add(levels).clamp(-1, LEVELS - 1), ..self }
    }

    pub fn with_levels(self, levels: i8) -> Self {
        Self { levels, ..self }
    }

    /// A cast can make a pointer to numbers into a pointer to pointers.
    pub fn cast(self) -> Self {
        if self.cell().is_some() { self.with_levels(LEVELS) } else { self }
    }

    pub fn is_address(self) -> bool {
        self.depth < 0
    }

    pub fn cell(self) -> Option<Cell> {
        (0..self.levels).contains(&self.depth).then(|| Cell(self.slot + self.depth as usize))
    }
}

/// How memory passes between the tree and code that it does not control.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crossing {
    /// Memory of the C library's heap arrives.
    Allocates,
    /// Memory of unknown origin arrives.
    Returns,
    Releases,
    /// Memory goes to code that may or may not release it.
    Receives,
}

/// A place where that happens.
pub struct Boundary {
    pub cell: Cell,
    pub crossing: Crossing,
    pub place: Place,
    pub party: String,
}

#[derive(Default)]
pub struct Graph {
    pub successors: Vec<Vec<Cell>>,
    pub predecessors: Vec<Vec<Cell>>,
    pub boundaries: Vec<Boundary>,
    shared: HashMap<Key, Value>,
}

impl Graph {
    pub fn fresh(&mut self) -> Value {
        let slot = self.successors.len();
        self.successors.resize(slot + LEVELS as usize, Vec::new());
        self.predecessors.resize(slot + LEVELS as usize, Vec::new());
        Value { slot, depth: 0, levels: LEVELS }
    }

    pub fn shared(&mut self, key: Key) -> Value {
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let value = self.fresh();
            self.shared.insert(key, value);
            value
        })
    }

    /// Afterwards both point to the same things, so what is stored through one is seen through both.
    pub fn assign(&mut self, from: Value, to: Value) {
        self.pass(from, to);
        for level in 1..LEVELS - from.depth.max(to.depth) {
            self.pass(from.deeper(level), to.deeper(level));
            self.pass(to.deeper(level), from.deeper(level));
        }
    }

    /// The pointer alone goes across.
    pub fn pass(&mut self, from: Value, to: Value) {
        if let (Some(from), Some(to)) = (from.cell(), to.cell()) {
            self.successors[from.0].push(to);
            self.predecessors[to.0].push(from);
        }
    }

    pub fn boundary(&mut self, value: Value, crossing: Crossing, place: Place, party: &str) {
        self.boundaries.extend(value.cell().map(|cell| Boundary {
            cell,
            crossing,
            place,
            party: party.into(),
        }));
    }
}
