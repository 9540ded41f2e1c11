//! What the program's own functions convert its fields to and from.
//!
//! Each conversion is traced back to the fields that its operand comes from, through variables,
//! parameters and results. The order of statements plays no part.

use super::storage::{self, Declared};
use crate::{
    generate::{
        clang::expressions::{bare, before_casts, is_cast, operands},
        layout::POINTER_SIZE,
    },
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

/// Bounds one trace, since a small function may have any number of callers.
const MAX_STEPS: usize = 256;

/// The standard library's functions that give their argument, or its address.
const PASS_ON: [&str; 7] =
    ["launder", "addressof", "assume_aligned", "data", "move", "forward", "exchange"];
/// Its members that give what their object holds.
const ACCESSORS: [&str; 10] =
    ["data", "get", "begin", "front", "back", "at", "load", "value", "operator[]", "operator*"];

fn is_pointer(ty: Ty) -> bool {
    ty.kind() == CXType_Pointer
}

fn is_word(ty: Ty) -> bool {
    storage::is_integer(ty) && ty.size() == Some(POINTER_SIZE)
}

/// Whether it adds to a pointer to bytes, or subtracts from one.
fn is_byte_sum(expression: Cursor) -> bool {
    [CXBinaryOperator_Add, CXBinaryOperator_Sub].contains(&expression.binary_operator())
        && expression.ty().pointee().is_some_and(storage::is_byte)
}

/// The expressions that may tell of a field.
#[derive(Default)]
pub struct Code<'u> {
    conversions: Vec<Cursor<'u>>,
    /// Assignments, braced lists and constructors.
    pub(super) stores: Vec<Cursor<'u>>,
    byte_sums: Vec<Cursor<'u>>,
}

impl<'u> Code<'u> {
    pub fn wants(expression: Cursor) -> bool {
        match expression.kind() {
            self::CXCursor_CXXNewExpr | self::CXCursor_InitListExpr => true,
            self::CXCursor_UnexposedExpr => is_pointer(expression.ty()),
            self::CXCursor_CompoundAssignOperator => {
                is_word(expression.ty()) || is_pointer(expression.ty())
            }
            self::CXCursor_UnaryOperator => {
                expression.is_increment() && is_pointer(expression.ty())
            }
            self::CXCursor_BinaryOperator => {
                expression.binary_operator() == CXBinaryOperator_Assign || is_byte_sum(expression)
            }
            kind => is_cast(kind),
        }
    }

    /// Takes what `wants` wants, and constructors.
    pub fn add(&mut self, cursor: Cursor<'u>) {
        let kind = cursor.kind();
        if is_cast(kind) || [CXCursor_CXXNewExpr, CXCursor_UnexposedExpr].contains(&kind) {
            self.conversions.push(cursor);
        } else if kind == CXCursor_BinaryOperator && is_byte_sum(cursor) {
            self.byte_sums.push(cursor);
        } else {
            self.stores.push(cursor);
        }
    }
}

/// The least telling comes first.
#[derive(Clone, Copy)]
pub enum Use<'u> {
    /// Objects without pointers are built in it.
    PlainData,
    Address,
    /// It is added to the address of its own object.
    Distance,
    Objects(Ty<'u>),
}

impl Use<'_> {
    fn weight(self) -> u8 {
        match self {
            Self::PlainData => 0,
            Self::Address => 1,
            Self::Distance => 2,
            Self::Objects(_) => 3,
        }
    }
}

/// A field, by its record's identity and its name.
type FieldKey = (usize, String);

fn key_of(field: Cursor) -> Option<FieldKey> {
    Some((field.parent()?.ty().unqualified().identity(), field.name()))
}

pub struct Uses<'u>(HashMap<FieldKey, Use<'u>>);

impl<'u> Uses<'u> {
    pub fn of(code: &Code<'u>, calls: &[Cursor<'u>], declared: &mut Declared) -> Self {
        let (mut uses, flow) = (Self(HashMap::new()), Flow::of(code, calls));
        let mut takes_addresses = false;
        let conversions = code.conversions.iter().chain(calls).flat_map(|&own| converted(own));
        for (target, operand) in conversions {
            let from = operand.ty();
            if target.kind() == CXType_Record && storage::is_raw(from) {
                // A cast to a reference has the type that is referred to.
                uses.add_objects(&flow.trace(operand), target.unqualified(), declared);
            } else if !is_pointer(target) {
                takes_addresses |= is_word(target) && is_pointer(from);
            } else if storage::is_integer(from) {
                uses.add_address(&flow.trace(operand), false);
            } else if let Some(object) = target.pointee().map(Ty::unqualified) {
                uses.add_objects(&flow.trace(operand), object, declared);
            }
        }
        for &sum in &code.byte_sums {
            uses.add_distances(&flow.trace(sum));
        }
        let stores = code.stores.iter().chain(calls).filter(|_| takes_addresses);
        for (fields, value) in stores.flat_map(|&store| stored(store)) {
            let origins = flow.trace(value);
            if origins.has_address {
                uses.add_address(&Origins { values: fields, ..origins }, true);
            }
        }
        uses
    }

    pub fn get(&self, record: Ty, field: Cursor) -> Option<Use<'u>> {
        self.0.get(&(record.unqualified().identity(), field.name())).copied()
    }

    fn add(&mut self, field: Cursor, found: Use<'u>) {
        if let Some(key) = key_of(field) {
            let known = self.0.entry(key).or_insert(found);
            *known = if known.weight() < found.weight() { found } else { *known };
        }
    }

    /// The fields are made a pointer, or one `is_stored` in them.
    fn add_address(&mut self, origins: &Origins, is_stored: bool) {
        for &field in &origins.values {
            // A difference is no address, and what is added to an address is an index.
            let is_address = if is_stored { !origins.has_difference } else { !origins.has_address };
            if origins.is_distance(field) && (!is_stored || origins.has_difference) {
                self.add(field, Use::Distance);
            } else if is_address && has_leaf(field.ty(), is_word) {
                self.add(field, Use::Address);
            }
        }
    }

    /// The origins are a pointer's. True if a distance is among them.
    fn add_distances(&mut self, origins: &Origins) -> bool {
        let mut distances = origins.values.iter().filter(|&&field| origins.is_distance(field));
        distances.clone().for_each(|&field| self.add(field, Use::Distance));
        distances.next().is_some()
    }

    /// The memory that the origins lead to is taken for an `object`.
    fn add_objects(&mut self, origins: &Origins, object: Ty<'u>, declared: &mut Declared) {
        if storage::is_byte(object) || object.kind() == CXType_Void || self.add_distances(origins) {
            return;
        }
        let found =
            if declared.holds_pointers(object) { Use::Objects(object) } else { Use::PlainData };
        let is_room = |ty: Ty| {
            ty.kind() == CXType_Void
                || storage::is_integer(ty)
                || storage::is_byte(ty)
                || storage::is_raw(ty)
        };
        // A smaller field is a member, from which the program goes back to the object around it.
        let is_large = |ty: Ty| !storage::is_in_place(ty) || ty.size() >= object.size();
        let places =
            origins.places.iter().filter(|own| has_leaf(own.ty(), is_room) && is_large(own.ty()));
        places.for_each(|&field| self.add(field, found));
    }
}

/// Whether it is such a type, or an array, a pointer or a library's container that leads to one.
fn has_leaf(ty: Ty, is_leaf: impl Fn(Ty) -> bool + Copy) -> bool {
    let arguments = || ty.arguments().filter(|_| storage::is_library(ty)).unwrap_or_default();
    is_leaf(ty)
        || ty
            .element()
            .or(ty.pointee())
            .or(ty.value_type())
            .is_some_and(|own| has_leaf(own, is_leaf))
        || arguments().into_iter().flatten().any(|own| has_leaf(own, is_leaf))
}

/// Each type that an expression takes something else for, and the operand that gives it.
fn converted(expression: Cursor) -> Vec<(Ty, Cursor)> {
    let is_void = |own: &Cursor| own.ty().pointee().is_some_and(|ty| ty.kind() == CXType_Void);
    let (target, mut all) = (expression.ty(), operands(expression));
    let operand = match expression.kind() {
        self::CXCursor_CXXNewExpr | self::CXCursor_UnexposedExpr => all.next().filter(is_void),
        self::CXCursor_CallExpr => match expression.name().trim_start_matches("__builtin_") {
            "bit_cast" | "start_lifetime_as" | "start_lifetime_as_array" => {
                expression.arguments().first().copied()
            }
            "memcpy" | "memmove" => {
                let [to, from, ..] = expression.arguments()[..] else { return Vec::new() };
                return vec![(before_casts(to).ty(), from), (before_casts(from).ty(), to)];
            }
            _ => None,
        },
        _ => all.next_back(),
    };
    let converts = |own: &Cursor| own.ty().identity() != target.identity();
    operand.filter(converts).map(|own| (target, own)).into_iter().collect()
}

/// The field that an expression names, or names an element of.
fn field_named(mut expression: Cursor) -> Option<Cursor> {
    loop {
        expression = bare(expression);
        let field = expression.referenced().filter(|own| own.kind() == CXCursor_FieldDecl);
        let is_users =
            |field: &Cursor| field.parent().is_some_and(|own| !storage::is_library(own.ty()));
        if let Some(field) = field.filter(is_users) {
            return Some(field);
        }
        expression = operands(expression).next()?;
    }
}

/// Each value that a statement puts into fields that can hold an address, with those fields.
fn stored(store: Cursor) -> Vec<(Vec<Cursor>, Cursor)> {
    let pairs: Vec<(Vec<Cursor>, Cursor)> = match store.kind() {
        self::CXCursor_InitListExpr => {
            let mut fields = store.ty().fields();
            fields.retain(|field| is_word(field.ty()));
            let values =
                operands(store).filter(|value| !fields.is_empty() && !is_pointer(value.ty()));
            values.map(|value| (fields.clone(), value)).collect()
        }
        self::CXCursor_Constructor => {
            let children = store.children();
            let initializers =
                children.windows(2).filter(|pair| pair[0].kind() == CXCursor_MemberRef);
            initializers.map(|pair| (Vec::from_iter(pair[0].referenced()), pair[1])).collect()
        }
        // A call of a container's function, such as `push_back`, starts with the container too.
        kind => {
            let values =
                if kind == CXCursor_CallExpr { store.arguments() } else { store.children() };
            let values: Vec<_> = values.into_iter().filter(|value| is_word(value.ty())).collect();
            let field = values.first().and_then(|_| field_named(operands(store).next()?));
            values.into_iter().map(|value| (Vec::from_iter(field), value)).collect()
        }
    };
    let can_hold =
        |field: &Cursor| !is_pointer(field.ty()) && has_leaf(field.ty(), storage::is_integer);
    let narrowed = pairs
        .into_iter()
        .map(|(fields, value)| (fields.into_iter().filter(can_hold).collect::<Vec<_>>(), value));
    narrowed.filter(|(fields, _)| !fields.is_empty()).collect()
}

/// What an expression is computed from.
#[derive(Default)]
struct Origins<'u> {
    /// The fields that give it a number.
    values: Vec<Cursor<'u>>,
    /// Those whose memory it points to.
    places: Vec<Cursor<'u>>,
    /// The records whose own address is a part of it, by identity.
    selves: Vec<usize>,
    /// A pointer has been made an integer for it.
    has_address: bool,
    has_difference: bool,
}

impl Origins<'_> {
    fn is_distance(&self, field: Cursor) -> bool {
        let Some(key) = key_of(field).filter(|_| storage::is_integer(field.ty())) else {
            return false;
        };
        self.selves.contains(&key.0)
            || self.places.iter().any(|&own| key_of(own).as_ref() == Some(&key))
    }
}

/// Where variables and parameters get their values, by their declarations' identities.
struct Flow<'u> {
    assigned: HashMap<usize, Vec<Cursor<'u>>>,
    /// The calls of each of the program's functions.
    calls: HashMap<usize, Vec<Cursor<'u>>>,
}

fn own_function(call: Cursor) -> Option<Cursor> {
    call.referenced()?.definition().filter(|function| !function.is_in_system_header())
}

impl<'u> Flow<'u> {
    fn of(code: &Code<'u>, calls: &[Cursor<'u>]) -> Self {
        let mut flow = Self { assigned: HashMap::new(), calls: HashMap::new() };
        let is_assignment =
            |store: &&Cursor| store.kind() != CXCursor_InitListExpr && store.is_expression();
        for store in code.stores.iter().filter(is_assignment) {
            if let [left, right] = store.children()[..]
                && left.kind() == CXCursor_DeclRefExpr
                && let Some(variable) = left.referenced()
            {
                flow.assigned.entry(variable.identity()).or_default().push(right);
            }
        }
        for &call in calls {
            if let Some(function) = own_function(call) {
                flow.calls.entry(function.identity()).or_default().push(call);
            }
        }
        flow
    }

    fn trace(&self, start: Cursor<'u>) -> Origins<'u> {
        // Each expression comes with whether its address is what counts.
        let (mut origins, mut pending) = (Origins::default(), vec![(start, false)]);
        let mut seen = HashSet::new();
        for _ in 0..MAX_STEPS {
            let Some((expression, is_place)) = pending.pop() else { break };
            let is_place = is_place || !storage::is_integer(expression.ty());
            let (next, is_place) = self.step(expression, is_place, &mut origins, &mut seen);
            pending.extend(next.into_iter().map(|own| (own, is_place)));
        }
        origins
    }

    /// Gives the expressions that this one comes from, and whether their addresses count.
    fn step(
        &self,
        expression: Cursor<'u>,
        is_place: bool,
        origins: &mut Origins<'u>,
        seen: &mut HashSet<usize>,
    ) -> (Vec<Cursor<'u>>, bool) {
        let all = || operands(expression).collect::<Vec<_>>();
        let first = || operands(expression).take(1).collect::<Vec<_>>();
        let next = match expression.kind() {
            self::CXCursor_CXXThisExpr => {
                let own = expression.ty().pointee().filter(|&own| storage::is_raw(own));
                origins.places.extend(own.into_iter().flat_map(Ty::fields));
                Vec::new()
            }
            self::CXCursor_MemberRefExpr => {
                let field = expression.referenced().filter(|own| own.kind() == CXCursor_FieldDecl);
                let Some(field) = field else { return (first(), is_place) };
                let is_number = storage::is_integer(field.ty());
                origins.places.extend(is_place.then_some(field));
                origins.values.extend((!is_place || !is_number).then_some(field));
                Vec::new()
            }
            self::CXCursor_DeclRefExpr => {
                let variable = expression.referenced().filter(|own| seen.insert(own.identity()));
                variable.map(|own| self.values_of(own)).unwrap_or_default()
            }
            self::CXCursor_UnaryOperator if is_pointer(expression.ty()) => return (all(), true),
            self::CXCursor_ArraySubscriptExpr => first(),
            self::CXCursor_UnaryExpr | self::CXCursor_LambdaExpr => Vec::new(),
            self::CXCursor_ConditionalOperator => operands(expression).skip(1).collect(),
            self::CXCursor_CallExpr => match own_function(expression) {
                Some(function) if seen.insert(function.identity()) => {
                    let returns =
                        function.descendants_that(|own| own.kind() == CXCursor_ReturnStmt);
                    returns.into_iter().flat_map(operands).collect()
                }
                Some(_) => Vec::new(),
                None => match expression.name().trim_start_matches("__builtin_") {
                    name if PASS_ON.contains(&name) && !expression.arguments().is_empty() => {
                        expression.arguments().into_iter().take(1).collect()
                    }
                    name if ACCESSORS.contains(&name) || name.starts_with("operator ") => first(),
                    _ => Vec::new(),
                },
            },
            kind => {
                let is_number = storage::is_integer(expression.ty());
                let is_sub = kind == CXCursor_BinaryOperator
                    && expression.binary_operator() == CXBinaryOperator_Sub;
                origins.has_difference |= is_sub;
                let is_address = |own: Cursor| {
                    own.ty()
                        .pointee()
                        .is_some_and(|ty| is_cast(kind) || (is_sub && storage::is_byte(ty)))
                };
                let is_record = |ty: &Ty| ty.kind() == CXType_Record;
                if !expression.ty().pointee().is_some_and(|ty| is_record(&ty)) {
                    let records =
                        operands(expression).filter_map(|own| own.ty().pointee().filter(is_record));
                    origins.selves.extend(records.map(|ty| ty.unqualified().identity()));
                }
                origins.has_address |= is_number && operands(expression).any(is_address);
                return (all(), is_place && kind == CXCursor_ParenExpr);
            }
        };
        (next, false)
    }

    /// Of a variable or a parameter.
    fn values_of(&self, variable: Cursor<'u>) -> Vec<Cursor<'u>> {
        let mut values = self.assigned.get(&variable.identity()).cloned().unwrap_or_default();
        if variable.kind() == CXCursor_VarDecl {
            values.extend(operands(variable).next_back());
        } else if let Some(function) =
            variable.parent().filter(|_| variable.kind() == CXCursor_ParmDecl)
        {
            let parameters = function.arguments();
            let from_last =
                parameters.iter().rev().position(|own| own.identity() == variable.identity());
            // An operator's call has its object among the arguments.
            let argument = |call: &Cursor<'u>| call.arguments().into_iter().rev().nth(from_last?);
            let calls = self.calls.get(&function.identity()).into_iter().flatten();
            values.extend(calls.take(MAX_STEPS).filter_map(argument));
        }
        values
    }
}
