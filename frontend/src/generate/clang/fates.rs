//! Reads from the file's own code how each pointer's target is freed, so that `restore` can allocate
//! it to match.

use super::{classes, expressions::operands, names, rooms::Rooms};
use crate::{
    generate::layout::{Fate, Release},
    sys::libclang::{Cursor, Ty, Unit},
};
use clang_sys::*;
use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
};

/// How many calls, or local variables, a pointer is followed through.
const MAX_DEPTH: usize = 4;

/// A function whose name has one of these may free its argument.
const FREEING_WORDS: [&str; 6] = ["free", "dealloc", "release", "recycle", "destroy", "delete"];

pub struct Fates<'u> {
    unit: &'u Unit,
    index: OnceCell<Index<'u>>,
    rooms: OnceCell<Rooms<'u>>,
    /// By function.
    summaries: RefCell<HashMap<usize, Summary>>,
}

/// Where a pointer's value comes from. Declarations are named by their identity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Field(usize),
    Parameter(usize),
    This,
}

/// What a function does with the pointers that it is given or that it reads from fields.
#[derive(Clone, Default)]
struct Summary {
    fates: HashMap<Source, Fate>,
    /// It hands `this` to code that is elsewhere.
    is_incomplete: bool,
}

#[derive(Default)]
struct Index<'u> {
    fields: HashMap<Source, Fate>,
    /// The instantiated destructors and call operators, by their class.
    instances: HashMap<usize, Vec<Cursor<'u>>>,
    /// The types that some `shared_ptr` is given a deleter for, which does more than free them.
    deleted_by_hand: HashSet<usize>,
    /// The fields that some code decrements, and those that decide whether their object is freed.
    decremented: HashSet<Source>,
    deciding: HashSet<Source>,
}

/// What is known from both.
fn merged(left: Fate, right: Fate) -> Fate {
    match (left, right) {
        (Fate::Freed(left), Fate::Freed(right)) if left != right => Fate::Varied,
        (Fate::Varied, _) | (_, Fate::Varied) => Fate::Varied,
        (known @ Fate::Freed(_), _) | (_, known @ Fate::Freed(_)) => known,
        (Fate::Kept, other) | (other, Fate::Kept) => other,
        (Fate::Unseen, Fate::Unseen) => Fate::Unseen,
        _ => Fate::Passed,
    }
}

fn add(fates: &mut HashMap<Source, Fate>, source: Source, fate: Fate) {
    fates.entry(source).and_modify(|known| *known = merged(*known, fate)).or_insert(fate);
}

fn is_standard(scope: &str) -> bool {
    scope.starts_with("std::") || scope.starts_with("__gnu")
}

fn is_action(cursor: Cursor) -> bool {
    [CXCursor_CallExpr, CXCursor_CXXDeleteExpr].contains(&cursor.kind())
}

fn operand(expression: Cursor) -> Option<Cursor> {
    super::expressions::operands(expression).next_back()
}

/// The expression without its casts and parentheses.
fn bare(mut expression: Cursor) -> Cursor {
    const WRAPPERS: [CXCursorKind; 7] = [
        CXCursor_UnexposedExpr,
        CXCursor_ParenExpr,
        CXCursor_CStyleCastExpr,
        CXCursor_CXXStaticCastExpr,
        CXCursor_CXXReinterpretCastExpr,
        CXCursor_CXXConstCastExpr,
        CXCursor_CXXFunctionalCastExpr,
    ];
    while let Some(inner) =
        WRAPPERS.contains(&expression.kind()).then(|| operand(expression)).flatten()
    {
        expression = inner;
    }
    expression
}

fn source_of(mut expression: Cursor) -> Option<Source> {
    for _ in 0..MAX_DEPTH {
        let own = bare(expression);
        expression = match (own.kind(), own.referenced().map(|target| (target.kind(), target))) {
            (self::CXCursor_CXXThisExpr, _) => return Some(Source::This),
            (self::CXCursor_MemberRefExpr, Some((self::CXCursor_FieldDecl, field))) => {
                return Some(Source::Field(field.identity()));
            }
            (self::CXCursor_DeclRefExpr, Some((self::CXCursor_ParmDecl, parameter))) => {
                return Some(Source::Parameter(parameter.identity()));
            }
            (self::CXCursor_DeclRefExpr, Some((self::CXCursor_VarDecl, variable))) => {
                operand(variable)?
            }
            // An element of an array that is itself the field.
            (self::CXCursor_ArraySubscriptExpr, _) => {
                let array = bare(*own.children().first()?);
                Some(array).filter(|array| array.ty().element().is_some())?
            }
            (self::CXCursor_CallExpr, _) if own.name() == "exchange" => *own.arguments().first()?,
            _ => return None,
        };
    }
    None
}

/// What a call of a member function is made on.
fn receiver(call: Cursor) -> Option<Source> {
    let callee = call.children().into_iter().next()?;
    (callee.kind() == CXCursor_MemberRefExpr).then_some(())?;
    operand(callee).map_or(Some(Source::This), source_of)
}

/// What the expression subtracts from.
fn decremented(expression: Cursor) -> Option<Source> {
    if expression.kind() == CXCursor_UnaryOperator {
        return operand(expression).filter(|_| expression.is_decrement()).and_then(source_of);
    }
    let is_decrement = ["operator--", "fetch_sub"].contains(&expression.name().as_str());
    let object = || receiver(expression).or_else(|| source_of(*expression.arguments().first()?));
    is_decrement.then(object)?
}

fn known_release(callee: Cursor) -> Option<Release> {
    let name = callee.name();
    match callee.parent().filter(|parent| parent.is_record()) {
        None => Release::by_function(&name).filter(|_| {
            let qualified = names::qualified(callee);
            qualified.strip_prefix("std::").unwrap_or(&qualified) == name
        }),
        Some(class) => {
            let standard = ["std::allocator", "std::__new_allocator", "__gnu_cxx::new_allocator"];
            (name == "deallocate" && standard.contains(&names::qualified(class).as_str()))
                .then_some(Release::OperatorDelete)
        }
    }
}

fn is_named_for_freeing(callee: Cursor) -> bool {
    let name = callee.name().to_lowercase();
    FREEING_WORDS.iter().any(|word| name.contains(word))
}

impl<'u> Fates<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        Self { unit, index: OnceCell::new(), rooms: OnceCell::new(), summaries: RefCell::default() }
    }

    /// `scope` is the record's name.
    pub fn of_field(&self, record: Ty<'u>, scope: &str, field: Cursor<'u>) -> Fate {
        let innermost = std::iter::successors(Some(field.ty()), |ty| ty.element()).last();
        let is_pointer = innermost.is_some_and(|ty| ty.kind() == CXType_Pointer);
        if !is_pointer || is_standard(scope) {
            return Fate::Kept;
        }
        let (index, source) = (self.index(), Source::Field(field.identity()));
        let in_destructor = match self.bodies(record, |own| own.kind() == CXCursor_Destructor) {
            None => Fate::Unseen,
            Some(bodies) => bodies.into_iter().fold(Fate::Kept, |fate, body| {
                let summary = self.summary(body, 0);
                let otherwise = if summary.is_incomplete { Fate::Unseen } else { Fate::Kept };
                merged(fate, summary.fates.get(&source).copied().unwrap_or(otherwise))
            }),
        };
        merged(in_destructor, index.fields.get(&source).copied().unwrap_or_default())
    }

    /// The names of the fields that give the size of what is allocated for this one.
    pub fn sizes_of(&self, scope: &str, field: Cursor<'u>) -> Vec<String> {
        if field.ty().kind() != CXType_Pointer || is_standard(scope) {
            return Vec::new();
        }
        self.rooms.get_or_init(|| Rooms::new(self.unit.cursor())).of_field(field)
    }

    /// Whether it is a `unique_ptr` whose deleter passes every pointer but null to `free`.
    pub fn always_frees(&self, pointer: Ty<'u>, name: &str) -> bool {
        let frees = |function: &Cursor<'u>| {
            let source = function.arguments().first().map(|own| Source::Parameter(own.identity()));
            let is_free = |call: &Cursor| {
                call.name() == "free"
                    && call.arguments().first().and_then(|&own| source_of(own)) == source
            };
            let is_branch = |own: Cursor| {
                [CXCursor_IfStmt, CXCursor_SwitchStmt, CXCursor_ConditionalOperator]
                    .contains(&own.kind())
            };
            let is_other = |own: Cursor| {
                [CXCursor_DeclRefExpr, CXCursor_MemberRefExpr].contains(&own.kind())
                    && source_of(own) != source
            };
            let tests_null = |branch: &Cursor| {
                operands(*branch)
                    .next()
                    .is_some_and(|own| !is_other(own) && own.descendants_that(is_other).is_empty())
            };
            function.descendants_that(is_action).iter().any(is_free)
                && function.descendants_that(is_branch).iter().all(tests_null)
        };
        let functions = || self.call_operators(self.index(), (*pointer.arguments()?.get(1)?)?);
        self.of_deleter(pointer, name) == Some(Fate::Freed(Release::Free))
            && functions().is_some_and(|all| all.iter().all(frees))
    }

    /// `name` is the smart pointer's.
    pub fn of_deleter(&self, pointer: Ty<'u>, name: &str) -> Option<Fate> {
        let argument = |index: usize| pointer.arguments()?.get(index).copied().flatten();
        match name {
            "std::unique_ptr" => {
                let deleter = argument(1)?;
                let name = deleter.declaration().map(names::qualified).unwrap_or_default();
                (name != "std::default_delete")
                    .then(|| self.of_functions(self.call_operators(self.index(), deleter)))
            }
            "std::shared_ptr" => {
                let target = argument(0)?.unqualified().identity();
                self.index().deleted_by_hand.contains(&target).then_some(Fate::Passed)
            }
            _ => None,
        }
    }

    /// What the functions do with their one parameter.
    fn of_functions(&self, functions: Option<Vec<Cursor<'u>>>) -> Fate {
        let Some(functions) = functions.filter(|all| !all.is_empty()) else { return Fate::Passed };
        functions.into_iter().fold(Fate::Kept, |fate, function| {
            let Some(&parameter) = function.arguments().first() else { return Fate::Passed };
            let source = Source::Parameter(parameter.identity());
            let is_use =
                |own: Cursor| own.kind() == CXCursor_DeclRefExpr && source_of(own) == Some(source);
            let own = match self.summary(function, 0).fates.get(&source) {
                Some(&freed @ Fate::Freed(_)) => freed,
                _ if function.descendants_that(is_use).is_empty() => Fate::Kept,
                _ => Fate::Passed,
            };
            merged(fate, own)
        })
    }

    fn call_operators(&self, index: &Index<'u>, class: Ty<'u>) -> Option<Vec<Cursor<'u>>> {
        Self::bodies_in(index, class, |member| member.name() == "operator()")
    }

    fn bodies(&self, class: Ty<'u>, is_wanted: fn(&Cursor) -> bool) -> Option<Vec<Cursor<'u>>> {
        Self::bodies_in(self.index(), class, is_wanted)
    }

    /// The definitions of some of a class's member functions. `None` if the file lacks them.
    fn bodies_in(
        index: &Index<'u>,
        class: Ty<'u>,
        is_wanted: fn(&Cursor) -> bool,
    ) -> Option<Vec<Cursor<'u>>> {
        let declaration = class.declaration()?;
        let mut declared = classes::declared_members(declaration);
        declared.retain(|member| is_wanted(member) && member.is_user_provided());
        let is_template = |member: &Cursor| member.kind() == CXCursor_FunctionTemplate;
        if declared.is_empty()
            || (declaration.pattern().is_none() && !declared.iter().any(is_template))
        {
            return declared.into_iter().map(Cursor::definition).collect();
        }
        let instances = index.instances.get(&class.unqualified().identity())?;
        Some(instances.iter().copied().filter(is_wanted).collect())
            .filter(|all: &Vec<_>| !all.is_empty())
    }

    fn index(&self) -> &Index<'u> {
        self.index.get_or_init(|| {
            let (mut index, top_level) = (Index::default(), self.unit.cursor().children());
            for &function in &top_level {
                let is_kept = function.kind() == CXCursor_Destructor
                    || (function.kind() == CXCursor_CXXMethod && function.name() == "operator()");
                if let Some(class) =
                    function.parent().filter(|_| is_kept && function.is_definition())
                {
                    index.instances.entry(class.ty().identity()).or_default().push(function);
                }
            }
            let own = top_level.into_iter().filter(|cursor| !cursor.is_in_system_header());
            let is_wanted = |own: Cursor| {
                is_action(own) || [CXCursor_IfStmt, CXCursor_UnaryOperator].contains(&own.kind())
            };
            for action in own.flat_map(|cursor| cursor.descendants_that(is_wanted)) {
                if action.kind() == CXCursor_IfStmt {
                    index.deciding.extend(self.deciding_fields(action));
                    continue;
                }
                index.decremented.extend(decremented(action));
                if !is_action(action) {
                    continue;
                }
                let mut summary = Summary::default();
                self.apply(action, &mut summary, 0, |source| matches!(source, Source::Field(_)));
                // Any function may take a pointer, and few free it.
                let may_free = || action.referenced().is_some_and(is_named_for_freeing);
                for (source, fate) in summary.fates {
                    if fate != Fate::Passed || may_free() {
                        add(&mut index.fields, source, fate);
                    }
                }
                let target = self.deleted_by_hand(&index, action);
                index.deleted_by_hand.extend(target);
            }
            index
        })
    }

    /// The fields in the condition of `if (--node->uses == 0) delete node;`.
    fn deciding_fields(&self, statement: Cursor<'u>) -> Vec<Source> {
        let [condition, then, ..] = statement.children()[..] else { return Vec::new() };
        let is_field = |own: Cursor| {
            own.kind() == CXCursor_MemberRefExpr && matches!(source_of(own), Some(Source::Field(_)))
        };
        let fields = condition.descendants_that(is_field);
        let mut summary = Summary::default();
        let branch =
            if then.kind() == CXCursor_CompoundStmt { then.children() } else { vec![then] };
        for action in branch.into_iter().filter(|&own| is_action(own) && !fields.is_empty()) {
            self.apply(action, &mut summary, 0, |_| true);
        }
        let is_of_freed = |field: &Cursor| {
            // A count may lie in a header, which is itself a field.
            let objects = std::iter::successors(operand(*field), |&own| {
                operand(bare(own)).filter(|_| bare(own).ty().pointee().is_none())
            });
            let object = objects.last().map_or(Some(Source::This), source_of);
            object.is_some_and(|object| summary.fates.contains_key(&object))
        };
        fields.into_iter().filter(is_of_freed).filter_map(source_of).collect()
    }

    /// Whether the code counts the field down, and frees its object depending on it.
    pub fn is_use_count(&self, scope: &str, field: Cursor<'u>) -> bool {
        let source = Source::Field(field.identity());
        let is_in =
            |index: &Index| index.decremented.contains(&source) && index.deciding.contains(&source);
        !is_standard(scope) && is_in(self.index())
    }

    /// The target type of a `shared_ptr` to which the call gives a deleter that does more than free it.
    fn deleted_by_hand(&self, index: &Index<'u>, call: Cursor<'u>) -> Option<usize> {
        let [pointer, deleter, ..] = call.arguments()[..] else { return None };
        (pointer.ty().kind() == CXType_Pointer).then_some(())?;
        let callee =
            call.referenced().filter(|own| own.is_constructor() || own.name() == "reset")?;
        let class = callee.parent()?;
        ["std::shared_ptr", "std::__shared_ptr"]
            .contains(&names::qualified(class).as_str())
            .then_some(())?;
        let named = |own: Cursor| own.kind() == CXCursor_DeclRefExpr;
        let functions = match deleter.ty().declaration() {
            Some(class) if names::qualified(class) == "std::default_delete" => return None,
            Some(_) => self.call_operators(index, deleter.ty()),
            None => {
                let function = [deleter]
                    .into_iter()
                    .chain(deleter.descendants_that(named))
                    .rfind(|own| named(*own));
                let function = function.and_then(Cursor::referenced);
                if function.and_then(known_release).is_some() {
                    return None;
                }
                function.and_then(Cursor::definition).map(|function| vec![function])
            }
        };
        let is_short = |function: &Cursor| function.descendants_that(is_action).len() <= 1;
        let is_simple = functions.iter().flatten().all(is_short)
            && self.of_functions(functions) != Fate::Passed;
        (!is_simple).then(|| Some(class.type_argument(0)?.unqualified().identity()))?
    }

    fn summary(&self, function: Cursor<'u>, depth: usize) -> Summary {
        if let Some(known) = self.summaries.borrow().get(&function.identity()) {
            return known.clone();
        }
        // A function that calls itself adds nothing by that.
        let mut summary = Summary::default();
        self.summaries.borrow_mut().insert(function.identity(), summary.clone());
        for action in function.descendants_that(is_action) {
            self.apply(action, &mut summary, depth, |_| true);
        }
        self.summaries.borrow_mut().insert(function.identity(), summary.clone());
        summary
    }

    /// Adds what one call or `delete` does with the pointers that are `wanted`.
    fn apply(
        &self,
        action: Cursor<'u>,
        to: &mut Summary,
        depth: usize,
        wanted: fn(&Source) -> bool,
    ) {
        if action.kind() == CXCursor_CXXDeleteExpr {
            if let Some(source) = operand(action).and_then(source_of).filter(wanted) {
                add(&mut to.fates, source, self.fate_of_delete(action));
            }
            return;
        }
        let arguments = action.arguments();
        let source = |own: &Cursor| own.ty().pointee().and_then(|_| source_of(*own)).filter(wanted);
        let sources: Vec<_> = arguments.iter().map(source).collect();
        let object = receiver(action).filter(wanted);
        if object.is_none() && sources.iter().all(Option::is_none) {
            return;
        }
        let callee = action.referenced();
        if let Some(release) = callee.and_then(known_release) {
            let first = sources.first().copied().flatten();
            return first.into_iter().for_each(|own| add(&mut to.fates, own, Fate::Freed(release)));
        }
        let body = callee.and_then(Cursor::definition).filter(|body| {
            depth < MAX_DEPTH && body.kind() != CXCursor_VarDecl && body.ty().pointee().is_none()
        });
        let Some(body) = body else {
            let is_constant =
                |own: &Cursor| own.ty().pointee().is_some_and(|to| to.qualifiers() == "const");
            // The C library's functions that free are all known.
            let is_harmless =
                callee.is_some_and(|own| own.is_in_system_header() && !is_named_for_freeing(own));
            for (argument, source) in arguments.iter().zip(sources).filter(|_| !is_harmless) {
                to.is_incomplete |= source == Some(Source::This);
                source
                    .filter(|_| !is_constant(argument))
                    .into_iter()
                    .for_each(|own| add(&mut to.fates, own, Fate::Passed));
            }
            return to.is_incomplete |= object == Some(Source::This);
        };
        let (inner, parameters) = (self.summary(body, depth + 1), body.arguments());
        // An operator's first argument may be its object.
        let given = sources.iter().rev().zip(parameters.iter().rev());
        let given =
            given.map(|(source, parameter)| (*source, Source::Parameter(parameter.identity())));
        for (source, inside) in given.chain([(object, Source::This)]) {
            let fate = match inner.fates.get(&inside) {
                None if inside != Source::This && is_named_for_freeing(body) => Some(Fate::Passed),
                known => known.copied(),
            };
            source
                .zip(fate)
                .into_iter()
                .for_each(|(source, fate)| add(&mut to.fates, source, fate));
        }
        if object == Some(Source::This) || sources.contains(&Some(Source::This)) {
            to.is_incomplete |= inner.is_incomplete;
            let fields =
                inner.fates.iter().filter(|(source, _)| matches!(source, Source::Field(_)));
            fields.for_each(|(&source, &fate)| add(&mut to.fates, source, fate));
        }
    }

    /// libclang does not tell `delete` from `delete[]`, so the text has to.
    fn fate_of_delete(&self, expression: Cursor) -> Fate {
        let place = expression.spelled_at();
        let text = self.unit.file_at(place).and_then(|(_, text)| text.get(place.offset as usize..));
        let letters = text.into_iter().flatten().filter(|byte| !b" \t\r\n\\:".contains(byte));
        match letters.take("delete[".len()).copied().collect::<Vec<_>>().strip_prefix(b"delete") {
            Some(b"[") => Fate::Freed(Release::DeleteArray),
            Some(b"/" | b"#") | None => Fate::Passed,
            Some(_) => Fate::Freed(Release::Delete),
        }
    }
}
