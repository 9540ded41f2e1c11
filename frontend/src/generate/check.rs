//! Every error in a program that parses. After this, emitting cannot fail.

use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics, Location},
    generate::{
        emit,
        layout::{Hidden, Role, Stray},
        plan::{
            Access, Container, ContainerShape, Contents, Extent, KeyRule, Keys, Kind, Plan,
            Problem, Root, TypeId, missing_adapter, ownership,
        },
    },
};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

const HASHED_BY_ADDRESS: Problem = Problem {
    code: Code::PointerKey,
    cause: Cow::Borrowed(
        "is hashed by address, and generated code cannot name it to link it again",
    ),
    remedy: "declare its types outside any function, or make the field public",
};
const UNCHECKED_KEYS: Problem = Problem {
    code: Code::PointerKey,
    cause: Cow::Borrowed(
        "has pointers in its keys; its copy will find them only if their order and hashes do \
            not depend on addresses, which cannot be checked for a type that generated code cannot name",
    ),
    remedy: "declare the key and its comparison or hash outside any function; for nvcc, make them public",
};
const UNREACHABLE_ORDER: Problem = Problem {
    code: Code::Order,
    cause: Cow::Borrowed(
        "has a hash or a comparison that generated code cannot name, so a reader cannot check that its \
            own gives the same order",
    ),
    remedy: "declare the key and that function outside any function, or make the field public",
};
const AMBIGUOUS_ORDER: Problem = Problem {
    code: Code::Order,
    cause: Cow::Borrowed(
        "has a hash or a comparison with the same name as another's, so a reader cannot check that its \
            own gives the same order",
    ),
    remedy: "make each a struct with a name of its own",
};
const FLAT_ORDER: Problem = Problem {
    code: Code::Order,
    cause: Cow::Borrowed(
        "does not keep its elements in vectors, so they cannot be sorted again if their order depends on \
            addresses or on the process",
    ),
    remedy: "use the default containers, or std::set or std::map",
};
const UNNAMEABLE_HOOK: Problem = Problem {
    code: Code::Hook,
    cause: Cow::Borrowed("has a hook, but generated code cannot name the type to call it"),
    remedy: "declare the type, and its template arguments, outside any function; for nvcc, make them public",
};

/// Gives the warnings, if there is no error.
pub fn check(plan: &Plan) -> Result<Vec<Diagnostic>, Diagnostics> {
    let mut found = Vec::new();
    for location in &plan.program.unclear_hooks {
        let error =
            Diagnostic::error(Code::Hook, "hetero-dc cannot tell which types this hook is for");
        let remedy = "write it for one type, or for one class template: \
                      hpvm_snapshot_custom(HpvmBuf&, Box<T>*, Box<T>*)";
        found.push(error.at(location.clone()).remedy(remedy));
    }
    let mut walk = Walk { plan, steps: HashMap::new(), reported: HashSet::new() };
    for root in plan.roots.iter().filter(|root| matches!(root.role, Role::Write | Role::Hook)) {
        walk.check_root(root, &mut found);
    }
    // The program may never put an object of such a class into a snapshot. If it does, that fails.
    let errors = found.len();
    for class in plan
        .roots
        .iter()
        .filter(|root| root.role == Role::Class && plan.may_be_written(root.layout))
    {
        walk.check_root(class, &mut found);
    }
    found[errors..]
        .iter_mut()
        .for_each(|diagnostic| diagnostic.is_warning = diagnostic.code != Code::Annotation);
    found.extend(ownership::mistakes(plan));
    found.extend(plan.mistakes.iter().cloned());
    found.extend(plan.program.stray_annotations.iter().map(stray_annotation));
    found.extend(renamed_by_nvcc(plan));
    check_bindings(plan, &mut found);
    found.sort_by(|a, b| a.location.cmp(&b.location));
    if found.iter().all(|diagnostic| diagnostic.is_warning) {
        Ok(found)
    } else {
        Err(Diagnostics(found))
    }
}

fn stray_annotation((location, stray): &(Option<Location>, Stray)) -> Diagnostic {
    let (message, remedy) = match stray {
        Stray::Field(path) => (
            format!("HPVM_ANNOTATE names `{path}`, which is not a field of that type"),
            "name a field, or a path such as `payload.text`, after the type's definition",
        ),
        Stray::Subject(name) => (
            format!("HPVM_HISTORY names `{name}`, and this file declares nothing so"),
            "name a namespace, a class, a template without its arguments, an enum, a field or an enumerator, as \
             it is called now",
        ),
        Stray::Type => (
            "HPVM_ANNOTATE cannot tell which types this is for".into(),
            "outside any class, name one type, or a class template with a parameter or a complete type for \
             each argument: template <class T> HPVM_ANNOTATE(Box<T>, ...)",
        ),
    };
    Diagnostic::error(Code::Annotation, message).at(location.clone()).remedy(remedy)
}

/// A vtable is found by its symbol, and nvcc puts a hash of its own into such a class's.
fn renamed_by_nvcc<'p>(plan: &'p Plan) -> impl Iterator<Item = Diagnostic> + 'p {
    let classes =
        plan.roots.iter().filter(|root| root.role == Role::Class && plan.program.is_for_nvcc);
    let used =
        classes.filter(|class| plan.may_be_written(class.layout) || plan.may_be_read(class.layout));
    used.filter_map(|class| {
        let layout = &plan.program[class.layout];
        layout
            .record()?
            .vtable
            .as_ref()?
            .symbol
            .as_ref()
            .filter(|symbol| symbol.contains("_GLOBAL__N_"))?;
        let message = format!(
            "no snapshot can hold a `{}`: nvcc hides the vtables of an anonymous namespace",
            layout.names.stable
        );
        let warning = Diagnostic::error(Code::Unsupported, message).at(layout.location.clone());
        Some(warning.remedy("give the namespace a name").into_warning())
    })
}

fn unadapted(plan: &Plan, id: TypeId) -> Option<Problem> {
    missing_adapter(
        plan.program,
        plan[id].layout.filter(|_| matches!(plan[id].kind, Kind::Record(_)))?,
    )
}

/// Objects in bytes are found all the same if pointers lead to them.
fn hidden_objects(plan: &Plan, id: TypeId, root: &Root) -> Option<Problem> {
    let Hidden::Objects(name) = plan.hidden(id)? else { return None };
    let mut targets = root.reached.iter().filter_map(|&own| plan[plan[own].pointee()?].layout);
    (!targets.any(|target| plan.program[target].names.stable == *name)).then(|| Problem {
        code: Code::Hidden,
        cause: format!("is copied as bytes, but may hold a `{name}`, which has pointers").into(),
        remedy: "say what it holds with HPVM_AS and HPVM_WHEN or HPVM_COUNT (by HPVM_ANNOTATE for a library's \
                 type), copy it in a hook, or mark it HPVM_PLAIN if its bytes are enough",
    })
}

/// Each root must be one that the compiler can tell from the others.
fn check_bindings(plan: &Plan, found: &mut Vec<Diagnostic>) {
    let mut patterns: HashMap<_, &Root> = HashMap::new();
    for root in plan.roots.iter().filter(|root| root.role != Role::Class && root.site.is_none()) {
        let layout = &plan.program[root.layout];
        let error = |message: &str| {
            let location = root.location.clone().or_else(|| layout.location.clone());
            Diagnostic::error(Code::AmbiguousLocal, format!("`{}` {message}", layout.names.display))
                .at(location)
        };
        let Some(pattern) = emit::Pattern::of(plan, root) else {
            found.push(
                error("cannot be named by generated code")
                    .remedy("wrap it in a struct, and snapshot that"),
            );
            continue;
        };
        let first = patterns.entry(pattern).or_insert(root);
        if first.fingerprint != root.fingerprint {
            let mut error =
                error("cannot be told from another local type of the same name and size");
            error.notes.push((first.location.clone(), "the other is used here".into()));
            found.push(error.remedy("rename one, or declare it outside its function"));
        }
    }
}

/// How a type was first reached.
#[derive(Clone, Copy)]
struct Step<'a> {
    from: TypeId,
    /// `None` for an element or a pointee.
    member: Option<(&'a str, &'a Option<Location>)>,
}

struct Walk<'a> {
    plan: &'a Plan<'a>,
    steps: HashMap<TypeId, Option<Step<'a>>>,
    reported: HashSet<String>,
}

impl<'a> Walk<'a> {
    /// Breadth first and raw pointers last, so that each path is the plainest. A hook answers for
    /// all inside its type.
    fn check_root(&mut self, root: &Root, found: &mut Vec<Diagnostic>) {
        let plan = self.plan;
        let (mut owned, mut pointers) = (VecDeque::new(), VecDeque::new());
        if self.steps.insert(root.ty, None).is_none() {
            owned.push_back(root.ty);
        }
        while let Some(id) = owned.pop_front().or_else(|| pointers.pop_front()) {
            found.extend(self.diagnose(id, root));
            let next: Vec<_> = match &plan[id].kind {
                Kind::Hooked(_) | Kind::Skipped(_) => Vec::new(),
                _ if plan.elsewhere.contains_key(&id) => Vec::new(),
                _ if plan.hidden(id).is_some() || unadapted(plan, id).is_some() => Vec::new(),
                Kind::Record(_)
                    if plan[id].contents == Contents::Plain && !plan.facts(id).needs_fixup =>
                {
                    Vec::new()
                }
                Kind::Record(record) => record
                    .members
                    .iter()
                    .map(|m| (m.ty, Some((m.name.as_str(), &m.location))))
                    .collect(),
                _ => plan[id].successors().map(|next| (next, None)).collect(),
            };
            for (next, member) in next {
                self.steps.entry(next).or_insert_with(|| {
                    let is_raw = matches!(plan[next].kind, Kind::Pointer(..));
                    if is_raw { &mut pointers } else { &mut owned }.push_back(next);
                    Some(Step { from: id, member })
                });
            }
        }
    }

    fn diagnose(&mut self, id: TypeId, root: &Root) -> Option<Diagnostic> {
        let (plan, ty) = (self.plan, &self.plan[id]);
        let rule = match &ty.kind {
            Kind::Container(Container { keys: Some(Keys { rule, .. }), .. }) => Some(*rule),
            _ => None,
        };
        let (unnameable_hook, hashed, unchecked) =
            (UNNAMEABLE_HOOK, HASHED_BY_ADDRESS, UNCHECKED_KEYS);
        let hiding = unadapted(plan, id).or_else(|| hidden_objects(plan, id, root));
        let unordered = unchecked_order(plan, id);
        let problem = match (&ty.kind, rule) {
            (Kind::Unknown(problem), _) => problem,
            (Kind::Hooked(_), _) if plan.program[ty.layout?].names.nameable().is_none() => {
                &unnameable_hook
            }
            (_, Some(KeyRule::HashedByAddress)) if !plan.is_settled(id) => &hashed,
            (_, Some(KeyRule::Unchecked)) => &unchecked,
            _ => hiding.as_ref().or(unordered.as_ref())?,
        };
        let is_warning =
            rule == Some(KeyRule::Unchecked) || [Code::Hidden, Code::Order].contains(&problem.code);
        let mut culprit = self.as_the_user_sees_it(id);
        let (name, mut verb) = (&plan[culprit].name, "");
        if let Some(step) = self.steps[&culprit].filter(|step| is_pointer(&plan[step.from].kind)) {
            (culprit, verb) = (self.as_the_user_sees_it(step.from), "points to ");
        }
        let (path, location) = self.path_to(culprit);
        let message = match verb {
            "" if path == *name => format!("`{path}` {}", problem.cause),
            "" => format!("`{path}`, of type `{name}`, {}", problem.cause),
            _ => format!("`{path}` points to `{name}`, which {}", problem.cause),
        };
        let location = location
            .or_else(|| root.location.clone())
            .or_else(|| plan.program[root.layout].location.clone());
        let error = Diagnostic::error(problem.code, message).at(location).remedy(problem.remedy);
        self.reported.insert(path).then_some(Diagnostic { is_warning, ..error })
    }

    /// The outermost library type that `id` is an inner part of, or `id` itself.
    fn as_the_user_sees_it(&self, mut id: TypeId) -> TypeId {
        let is_library = |id: TypeId| {
            let record = |layout| self.plan.program[layout].record();
            self.plan[id]
                .layout
                .is_none_or(|layout| record(layout).is_some_and(|record| record.is_library))
        };
        while let Some(Step { from, member: Some(("", _)) }) = self.steps[&id]
            && is_library(from)
            && is_library(id)
        {
            id = from;
        }
        id
    }

    /// Also gives the place of the last of the user's fields on the way.
    fn path_to(&self, mut id: TypeId) -> (String, Option<Location>) {
        let (mut path, mut location) = (String::new(), None);
        while let Some(step) = self.steps[&id] {
            path = match step.member {
                Some(("", Some(_))) if path.is_empty() => ".(anonymous)".into(),
                Some(("", _)) => path,
                Some((name, _)) => format!(".{name}{path}"),
                None if matches!(self.plan[step.from].kind, Kind::Rebuilt { .. }) => path,
                None if is_pointer(&self.plan[step.from].kind) && path.starts_with('.') => {
                    format!("->{}", &path[1..])
                }
                None => format!("[]{path}"),
            };
            location = location.or_else(|| step.member?.1.clone());
            id = step.from;
        }
        (format!("{}{path}", self.plan[id].name), location)
    }
}

/// Why no reader can check the order of this container, if that is so.
fn unchecked_order(plan: &Plan, id: TypeId) -> Option<Problem> {
    match plan.ordered.iter().find(|own| own.ty == id)?.access {
        Access::ReadsTable(ref table) => Some(Problem {
            code: Code::Order,
            cause: format!(
                "has a hash or a comparison that reads the variable `{table}`, which may not be \
                 filled yet when a snapshot is read, so a reader does not check its order"
            )
            .into(),
            remedy: "keep the table in the function object or make it const, or mark the field \
                     HPVM_PLAIN to state that the order holds",
        }),
        Access::Named | Access::Through(_) => None,
        Access::Unreachable => Some(UNREACHABLE_ORDER),
        Access::Ambiguous => Some(AMBIGUOUS_ORDER),
        Access::NotInVectors => Some(FLAT_ORDER),
    }
}

fn is_pointer(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Pointer(_, Extent::Unknown | Extent::Single)
            | Kind::Container(Container { shape: ContainerShape::Unique, .. })
    )
}
