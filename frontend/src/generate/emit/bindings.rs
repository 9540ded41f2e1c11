//! Names the user's types, and leads from each root's type to its description.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment, literal, message},
};
use crate::base::diagnostic::Diagnostic;
use crate::generate::{
    layout::{LayoutId, Program, Role, Shape, Spelling, UNREAD},
    plan::{Clue, Container, ContainerShape, KeyRule, Keys, Kind, Plan, Root, TypeId, clues},
};
use std::collections::{HashMap, HashSet};

/// An explicit instantiation may name a private type, and its friend function carries it out.
pub(super) const PRIVATE_ACCESS: &str = "template <int Number>
struct hpvm_dc_private {
  friend constexpr auto hpvm_dc_reveal(hpvm_dc_private);
};
template <int Number, class Hpvm>
struct hpvm_dc_expose {
  friend constexpr auto hpvm_dc_reveal(hpvm_dc_private<Number>) { return ::hpvm::detail::Box<Hpvm>{}; }
};
";

const ENTRY_POINT: &str = "template <class Hpvm, ::hpvm::detail::Role HpvmRole>
const hpvm_dc_root* hpvm::detail::run_hetero_dc_on_this_file() {";

/// The assertion that a use of a type has a root.
fn assert_seen(program: &Program, condition: &str) -> String {
    let cause = match &program.unread {
        Some(Diagnostic { location: Some(at), message, .. }) => format!(
            "libclang cannot read {}:{} as your compiler does ({message}), so {UNREAD}",
            at.file.display(),
            at.line
        ),
        _ => "the generated file is stale, so run hetero-dc again, with the same flags as the compiler".into(),
    };
    let message = message(&format!("hetero-dc did not see this use of this type: {cause}"));
    format!("  static_assert({condition},\n                {message});")
}

/// For a file in which libclang has found no use of a type, but may have missed one.
pub(super) fn entry_point_without_roots(program: &Program) -> String {
    if program.unread.is_none() || program.is_c {
        return String::new();
    }
    let assertion = assert_seen(program, "sizeof(Hpvm) == 0");
    format!("{ENTRY_POINT}\n{assertion}\n  return nullptr;\n}}\n")
}

/// What the compiler matches a root's type against.
#[derive(PartialEq, Eq, Hash)]
pub struct Pattern {
    role: &'static str,
    /// Its local types are called `HpvmLocal0` and so on.
    text: String,
    locals: Vec<Vec<Clue>>,
}

impl Pattern {
    pub fn of(plan: &Plan, root: &Root) -> Option<Self> {
        let spelling = plan.program[root.layout].names.spelling.as_ref()?;
        let renamed = spelling.locals.iter().enumerate().fold(
            spelling.text.clone(),
            |text, (index, &local)| {
                text.replace(&Spelling::placeholder(local), &format!("HpvmLocal{index}"))
            },
        );
        let role = match root.role {
            Role::Write => "write",
            Role::Read => "read",
            Role::Hook => "hook",
            Role::Restore => "restore",
            Role::Class => return None,
        };
        Some(Self {
            role,
            text: renamed,
            locals: spelling.locals.iter().map(|&id| clues(plan.program, id)).collect(),
        })
    }
}

fn condition(local: &str, clue: &Clue) -> String {
    match clue {
        Clue::Name(name) => format!("::hpvm::detail::is_called<{local}>({})", literal(name)),
        Clue::Size { size, align } => {
            format!("sizeof({local}) == {size} && alignof({local}) == {align}")
        }
        Clue::Field { name, offset, size, is_pointer } => format!(
            "__builtin_offsetof({local}, {name}) == {offset} && sizeof({local}::{name}) == {size} && \
             ::std::is_pointer_v<decltype({local}::{name})> == {is_pointer}"
        ),
        Clue::FieldType { name, spelling } => {
            format!("::hpvm::detail::is_declared_as<decltype({local}::{name}), {spelling}>")
        }
    }
}

impl Emitter<'_> {
    pub(super) fn aliases(&self, out: &mut Text) {
        heading(out, "The program's types");
        let program = self.plan.program;
        let named = self
            .used_layouts()
            .into_iter()
            .filter_map(|id| Some((id, self.alias(id)?, program[id].names.nameable()?)));
        let named: Vec<_> = named.collect();
        if named.iter().any(|(_, _, spelling)| spelling.is_private) {
            out.lines(PRIVATE_ACCESS);
        }
        for (id, alias, Spelling { text, is_private, .. }) in named {
            if *is_private {
                out.line(format_args!("template struct hpvm_dc_expose<{}, {text}>;", id.0));
                out.line(format_args!(
                    "using {alias} = decltype(hpvm_dc_reveal(hpvm_dc_private<{}>{{}}))::type;",
                    id.0
                ));
            } else {
                out.line(format_args!("using {alias} = {text};"));
            }
        }
    }

    /// The fields of a type's `hpvm_dc_binding`, if it needs one.
    pub(super) fn binding(&self, id: TypeId) -> Option<String> {
        let ty = &self.plan[id];
        let [mut tag, mut local_name, mut hook, mut less, mut hash] = [const { None }; 5];
        if let Kind::Container(Container {
            shape,
            keys: Some(Keys { rule: KeyRule::Recheck, container, .. }),
            ..
        }) = ty.kind
        {
            let (field, function) = if matches!(shape, ContainerShape::Tree { .. }) {
                (&mut less, "call_less")
            } else {
                (&mut hash, "call_hash")
            };
            *field = self
                .alias(container)
                .map(|container| format!("::hpvm::detail::{function}<{container}>"));
        }
        // The heap's tag belongs to the entry for whole objects, with their hook.
        let is_tagged = |&layout: &LayoutId| {
            let is_unhooked =
                self.plan.program[layout].has_hook && !matches!(ty.kind, Kind::Hooked(_));
            !(self.plan.program.is_c
                || is_unhooked
                || ty.is_base
                || ty.size == 0
                || matches!(self.plan.program[layout].shape, Shape::Unknown))
        };
        if let Some(layout) = ty.layout.filter(is_tagged) {
            let alias = self.alias(layout);
            tag = alias.as_ref().map(|alias| format!("&::hpvm::detail::tag<{alias}>"));
            local_name = alias.is_none().then(|| literal(&self.plan.program[layout].names.simple));
            hook = alias
                .filter(|_| matches!(ty.kind, Kind::Hooked(_)))
                .map(|alias| format!("::hpvm::detail::call_hook<{alias}>"));
        }
        let fields = [
            tag,
            local_name,
            hook,
            less,
            hash,
            self.extent_function(id).map(|function| function.name).or_else(|| self.promise(id)),
        ];
        fields
            .iter()
            .any(Option::is_some)
            .then(|| fields.map(|field| field.unwrap_or_else(|| self.null().into())).join(", "))
    }

    pub(super) fn bindings(&self, out: &mut Text) {
        heading(out, "Heap tags, hooks and key functions");
        for &id in &self.used {
            if let Some(fields) = self.binding(id) {
                out.line(format_args!(
                    "static const hpvm_dc_binding hpvm_dc_binding_{} = {{{fields}}};",
                    self.suffix(id)
                ));
            }
        }
    }

    /// Its `hpvm_dc_root`.
    pub(super) fn root_fields(&self, root: &Root) -> String {
        let is_matrix = |&id: &TypeId| {
            matches!(self.plan[id].kind, Kind::Storage(_))
                && self.plan[id].name.starts_with("Eigen::Dense")
        };
        let is_joined = root.role != Role::Class
            && root.reached.iter().any(|id| self.plan.elsewhere.contains_key(id));
        let align = if root.reached.iter().any(is_matrix) { "::Eigen::AlignedMax" } else { "0" };
        format!(
            "{{{}, {:#018x}u, {:#x}u, {align}}}",
            self.entry(root.ty),
            if is_joined { 0 } else { root.fingerprint },
            root.aliased
        )
    }

    /// Classes come last among the plan's roots, and have a table of their own.
    pub(super) fn root_table(&self, out: &mut Text) {
        let mut called = self.plan.roots.iter().filter(|root| root.role != Role::Class).peekable();
        if called.peek().is_some() {
            heading(out, "Roots");
            out.nested("static const hpvm_dc_root hpvm_dc_roots[] = {", "};", |out| {
                called.for_each(|root| out.line(format_args!("{},", self.root_fields(root))));
            });
        }
    }

    /// Closes the anonymous namespace, and defines the function that the header calls.
    pub(super) fn entry_point(&self, out: &mut Text) {
        if self.plan.roots.iter().all(|root| root.role == Role::Class) {
            out.line("}  // namespace");
            return out.lines(&entry_point_without_roots(self.plan.program));
        }
        self.root_index(out);
        out.blank();
        out.line(ENTRY_POINT);
        out.line("  constexpr int hpvm_index = ::hpvm_dc_root_of<Hpvm, HpvmRole>::hpvm_index;");
        out.line(assert_seen(self.plan.program, "hpvm_index >= 0"));
        self.local_keys_call().iter().for_each(|call| out.line(format_args!("  {call}")));
        out.line("  return &::hpvm_dc_roots[hpvm_index];\n}");
    }

    /// Defines `hpvm_dc_root_of`, and closes the anonymous namespace.
    pub(super) fn root_index(&self, out: &mut Text) {
        out.blank();
        out.line("template <class Hpvm, ::hpvm::detail::Role, class = void>");
        out.line("struct hpvm_dc_root_of { static constexpr int hpvm_index = -1; };");
        let mut seen = HashSet::new();
        let mut recognizers = HashMap::new();
        for (index, root) in self
            .plan
            .roots
            .iter()
            .enumerate()
            .filter(|(_, root)| self.used.binary_search(&root.ty).is_ok())
        {
            let Some(pattern) =
                Pattern::of(self.plan, root).filter(|pattern| !seen.contains(pattern))
            else {
                continue;
            };
            let tests = pattern.locals.iter().enumerate().map(|(local, clues)| {
                let next = recognizers.len();
                let number = *recognizers
                    .entry(clues.clone())
                    .or_insert_with(|| recognizer(out, next, clues));
                format!("hpvm_dc_is_local_{number}<HpvmLocal{local}>")
            });
            let tests: Vec<_> = tests.collect();
            let parameters: Vec<_> =
                (0..tests.len()).map(|local| format!("class HpvmLocal{local}")).collect();
            let guard = if tests.is_empty() {
                String::new()
            } else {
                format!(", ::std::enable_if_t<{}>", tests.join(" && "))
            };
            let ty = self.alias(root.layout).unwrap_or_else(|| pattern.text.clone());
            out.line(format_args!(
                "template <{}> {}",
                parameters.join(", "),
                comment(&self.plan[root.ty].name)
            ));
            out.line(format_args!(
                "struct hpvm_dc_root_of<{ty}, ::hpvm::detail::Role::{}{guard}> {{ static constexpr int hpvm_index = {index}; }};",
                pattern.role
            ));
            seen.insert(pattern);
        }
        out.blank();
        out.line("}  // namespace");
    }
}

/// Writes the test for a local type, and gives back its number.
fn recognizer(out: &mut Text, number: usize, clues: &[Clue]) -> usize {
    out.line("template <class Hpvm, class = void>");
    out.line(format_args!("constexpr bool hpvm_dc_is_local_{number} = false;"));
    out.line("template <class Hpvm>");
    out.nested(
        format_args!("constexpr bool hpvm_dc_is_local_{number}<Hpvm, ::std::void_t<"),
        "    void>> = true;",
        |out| {
            for clue in clues {
                out.line(format_args!("  ::std::enable_if_t<{}>,", condition("Hpvm", clue)));
            }
        },
    );
    number
}
