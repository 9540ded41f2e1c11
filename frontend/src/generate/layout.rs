//! What the compiler knows of a program's types, as plain data. Sizes and offsets are in bytes.

mod history;
mod named;
mod ownership;

pub use history::{DefaultConstructor, History, Initializer};
pub use named::{Link, Named};
pub use ownership::{Fate, Release, Statement};

use crate::base::diagnostic::{Diagnostic, Location};
use std::{
    collections::{HashMap, HashSet},
    ops::Index,
    path::PathBuf,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LayoutId(pub usize);

pub const POINTER_SIZE: u64 = 8;

/// The remedy for `Program::unread`.
pub const UNREAD: &str = "write it in a way that clang takes too, or move it to another file";

#[derive(Default)]
pub struct Program {
    pub layouts: Vec<Layout>,
    pub roots: Vec<Root>,
    /// The types that this file allocates with `hpvm_new` or `DeepCopyAlloc`.
    pub allocated: Vec<LayoutId>,
    /// The classes that a `shared_ptr` may own, though it points to another type without a vtable.
    pub heirs: Vec<LayoutId>,
    /// Hook templates that do not name the class template they are for.
    pub unclear_hooks: Vec<Option<Location>>,
    /// The classes whose fields a hook copies one by one, by qualified name.
    pub filled_by_hooks: HashSet<String>,
    pub included_files: Vec<PathBuf>,
    /// The polymorphic classes that it defines, and whether each is from a system header.
    pub classes: Vec<(LayoutId, bool)>,
    /// The classes that it defines and other files may only declare, and whether each is from its source file.
    pub defined: Vec<(LayoutId, bool)>,
    /// Of each virtual base in a whole object, by the object's class and the base.
    pub base_offsets: HashMap<(LayoutId, LayoutId), u64>,
    /// The integer constants that annotations may name, by qualified name.
    pub constants: HashMap<String, i64>,
    /// Each `HPVM_ANNOTATE` that cannot be applied.
    pub stray_annotations: Vec<(Option<Location>, Stray)>,
    /// If a `std::any` is among the types: those that the file puts into one, or casts one to.
    pub in_any: Vec<LayoutId>,
    /// Those of them for which a probe has found a class.
    pub held: Vec<LayoutId>,
    pub models: Vec<ModelText>,
    /// The answers to `Probe::Type`, by their names, if there are any models.
    pub probed_types: HashMap<String, LayoutId>,
    /// By a type's stable name, a bit for each alignment that the program allocates such objects with.
    pub aligned_allocations: HashMap<String, u64>,
    /// By the allocator of each container, unless that is `std::allocator`.
    pub allocator_code: HashMap<LayoutId, AllocatorCode>,
    /// By a container's hash or comparison, and its key.
    pub key_code: HashMap<(LayoutId, LayoutId), KeyCode>,
    /// What its pointers to functions, and those that are `HPVM_BY_NAME`, may lead to.
    pub named: Vec<Named>,
    pub is_c: bool,
    /// It names the option `migrate`, or has `HPVM_MIGRATES`, so it may run default constructors.
    pub migrates: bool,
    /// The generated code is compiled with the very text that was read: by the launcher, or after
    /// the preprocessor's output.
    pub is_in_place: bool,
    /// nvcc prints the source anew for the host's compiler. In doing so it renames anonymous
    /// namespaces, and loops on code that names a private type from outside.
    pub is_for_nvcc: bool,
    /// The value of `__COUNTER__` at the end of a C source.
    pub counter: Option<i64>,
    /// An error of libclang's in the user's code, which is right for the user's compiler. It may
    /// hide a root.
    pub unread: Option<Diagnostic>,
    /// The structs that each `HPVM_ANNOTATE` of a C source declares.
    pub outside_annotations: Vec<LayoutId>,
    /// The digest of each list of annotations that the input has, by its name in `NoteList`.
    pub note_digests: Vec<(&'static str, u64)>,
    /// The plain names in an `HPVM_AS` that are aliases, qualified, and what each stands for.
    pub named_aliases: HashMap<LayoutId, Vec<String>>,
    /// These two are found only for `hetero-dc kernel`.
    pub kernels: Vec<Kernel>,
    pub eigen_align: Option<i64>,
}

/// An `HPVM_MODEL`.
pub struct ModelText {
    pub text: String,
    pub location: Option<Location>,
    /// Whether its first word names a class or a class template.
    pub has_class: bool,
}

pub struct AllocatorCode {
    /// The file has the bodies of its own functions. If not, a probe may instantiate them.
    pub is_seen: bool,
    /// It only passes each request on to the system, so a call changes nothing in the program.
    pub is_harmless: bool,
    /// A bit for each alignment that one of its template arguments or constants may stand for.
    pub named_alignments: u64,
}

pub struct KeyCode {
    /// As for an allocator.
    pub is_seen: bool,
    /// A global that it reads, and that a reader may not have filled yet.
    pub table: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Stray {
    /// The type has no field of this name.
    Field(String),
    /// The type depends on a template's parameters, and is not simply that template's instance.
    Type,
    /// An `HPVM_HISTORY` has this subject, and nothing is declared so.
    Subject(String),
}

/// A function that is marked `HPVM_KERNEL`.
#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub qualified_name: String,
    pub location: Option<Location>,
    /// It is no member, has no `...`, and returns nothing.
    pub is_plain: bool,
    /// Then it has no parameters here.
    pub is_template: bool,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub struct Parameter {
    pub layout: LayoutId,
    pub is_reference: bool,
}

/// Something that only a further parse can tell.
#[derive(Clone, PartialEq, Eq)]
pub enum Probe {
    /// The layout of a template that the program only points to.
    Instantiate(String),
    /// Whether a hook template fits this type, and the roots in its body.
    Hook(String),
    /// Whether a `stored_as` fits this type, and what it stores. The library has its own for some.
    Form {
        name: String,
        is_standard: bool,
    },
    /// The class in which a `std::any` that holds this type is stored.
    Any(String),
    /// The name of a class's vtable group.
    Mangle(String),
    /// The code of an allocator.
    Allocate(String),
    /// The code of a hash or a comparison.
    Order {
        function: String,
        key: String,
        uses_less: bool,
    },
    BaseOffset {
        class: String,
        base: String,
    },
    /// The value of an expression in an annotation, at file scope.
    Constant(String),
    /// The type in an `HPVM_AS`, at file scope.
    Type(String),
}

impl Probe {
    /// What the answer to a probe of this text is declared as.
    pub fn name_for(text: &str) -> String {
        format!("hetero_dc_answer_{:x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
    }
}

/// Where `name` may be declared when it is written inside `scope`, innermost first.
pub fn scoped_names(scope: &str, name: &str) -> Vec<String> {
    let ends = scope.rmatch_indices("::").map(|(at, _)| at);
    let scopes =
        [scope.len()].into_iter().chain(ends).map(|end| format!("{}::{name}", &scope[..end]));
    scopes.chain([name.trim_start_matches("::").into(), Probe::name_for(name)]).collect()
}

/// As in the header's `hpvm::detail::Role`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Write,
    Read,
    /// An argument of `buf.copy` or `buf.copy_array`.
    Hook,
    Restore,
    /// Not the header's: a polymorphic class, which a pointer to a base may lead to.
    Class,
}

/// A call in C, which generated code knows by its number.
#[derive(Clone)]
pub struct Site {
    pub number: u64,
    /// The pointer that the call declares, and its type.
    pub variable: String,
    pub layout: LayoutId,
}

pub struct Root {
    pub site: Option<Site>,
    pub layout: LayoutId,
    pub role: Role,
    /// Of the call that asks for it.
    pub location: Option<Location>,
}

/// A type without top-level `const` or `volatile`.
pub struct Layout {
    pub names: Names,
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
    pub has_hook: bool,
    /// Only a probe can tell whether it has a `stored_as`, or what that stores.
    pub is_form_unknown: bool,
    /// The enumerators of an enum outside any template, or the format of a `long double`.
    pub notes: Vec<String>,
    /// The schema's notes for what its stored name and `notes` leave out.
    pub details: Vec<String>,
    pub enumerators: Enumerators,
    pub history: History,
    /// It has internal linkage, and is from no header.
    pub is_of_one_file: bool,
    /// What its description is called between files, if it is a class that one may define for others. A file
    /// that only declares it uses the first.
    pub link_names: Vec<String>,
    pub location: Option<Location>,
}

#[derive(Default)]
pub struct Enumerators {
    /// Each is a name and its value.
    pub values: Vec<String>,
    pub is_in_template: bool,
    /// The name of one. A template's scoped enum has no values in a file that names none.
    pub uninstantiated: Option<String>,
}

#[derive(Clone, Default)]
pub struct Names {
    /// As the compiler prints it.
    pub display: String,
    /// The same under every version of libclang, and in C and C++. Snapshots store it.
    pub stable: String,
    /// The last identifier, without scope or template arguments. Empty for an unnamed type.
    pub simple: String,
    pub spelling: Option<Spelling>,
}

/// How code at the end of the file writes a type.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Spelling {
    pub text: String,
    /// The types in it that have no name there. `text` calls each by its `placeholder`.
    pub locals: Vec<LayoutId>,
    /// It mentions a private or protected member.
    pub is_private: bool,
}

impl Spelling {
    pub fn placeholder(local: LayoutId) -> String {
        format!("HpvmLocal{}_", local.0)
    }
}

impl Names {
    /// The spelling, if it needs no placeholder.
    pub fn nameable(&self) -> Option<&Spelling> {
        self.spelling.as_ref().filter(|spelling| spelling.locals.is_empty())
    }
}

pub enum Shape {
    Void,
    Scalar(Scalar),
    /// Also a reference.
    Pointer(LayoutId),
    Function,
    MemberFunctionPointer,
    /// A flexible array has no count.
    Array {
        element: LayoutId,
        count: Option<u64>,
    },
    Record(Record),
    /// A class with a `stored_as`, whose own fields are of no concern.
    Rebuilt {
        /// The stored type, once that is known.
        value: Option<LayoutId>,
        is_polymorphic: bool,
        is_library: bool,
    },
    Incomplete {
        is_template: bool,
    },
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// `float` or `double`.
    Float,
    Integer {
        is_signed: bool,
    },
    /// A character type of string literals.
    Character {
        is_signed: bool,
    },
    /// `unsigned char`, `signed char` and `std::byte`.
    Byte {
        is_signed: bool,
    },
    Enum {
        is_signed: bool,
    },
    /// One x87 `long double`, or two of a complex one: 10 bytes of data in every 16.
    Extended,
    /// `nullptr_t`, whose bytes mean nothing.
    Nothing,
    Other,
}

#[derive(Default)]
pub struct Record {
    /// With its namespaces but no template arguments: `std::vector`.
    pub name: String,
    pub arguments: Vec<Argument>,
    pub is_union: bool,
    /// Declared by the standard library.
    pub is_library: bool,
    pub is_closure: bool,
    /// It comes from a template, or is a member of one.
    pub is_instantiated: bool,
    /// The virtual functions that it declares.
    pub virtuals: Vec<String>,
    /// The same as generated code can name them. `None` if it cannot name them all.
    pub methods: Option<Vec<Method>>,
    /// It or its destructor is `final`.
    pub is_final: bool,
    /// `None` if it is abstract, or not polymorphic.
    pub vtable: Option<Box<Vtable>>,
    /// The schema's note that tells it from other classes of its name, if there may be any.
    pub definition: Option<String>,
    /// Another class of the program starts with this one.
    pub starts_another: bool,
    /// It has no vtable, and a class that is derived from it has more fields.
    pub is_extended: bool,
    pub default_constructor: DefaultConstructor,
    pub bases: Vec<Base>,
    pub fields: Vec<Field>,
    /// Of a `unique_ptr` with the user's deleter, or a `shared_ptr` that the file gives one.
    pub deleter: Option<Fate>,
    /// That deleter passes every pointer to `free`.
    pub always_frees: bool,
    /// Of members other than fields, which may hide a base's.
    pub other_names: Vec<String>,
}

/// A virtual function.
pub struct Method {
    /// A destructor's starts with `~`.
    pub name: String,
    /// Its type, if that can be spelled. A function whose name is overloaded always has one.
    pub signature: Option<String>,
}

/// How generated code gets at a class's vtable group.
#[derive(Default)]
pub struct Vtable {
    pub symbol: Option<String>,
    /// A function that is defined in the same object file as the group, if this file cannot emit it.
    pub defined_with: Option<String>,
    /// The parameters of a public constructor that this file defines.
    pub constructor: Option<Vec<LayoutId>>,
}

#[derive(Clone)]
pub enum Annotation {
    Count(String),
    String,
    As { text: String, layout: Option<LayoutId> },
    When(String),
    Opaque,
    Skip,
    Plain,
    ByName,
}

/// What the program may keep in a field's plain data.
#[derive(Clone, PartialEq, Eq)]
pub enum Hidden {
    /// Of the type with this name, which has pointers.
    Objects(String),
    Address,
    /// Either of those, by less direct signs.
    Likely,
    /// The number of bytes from the field, or its record, to something else.
    Distance,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    Type(LayoutId),
    Integer(i64),
    Other,
}

pub struct Base {
    pub layout: LayoutId,
    pub offset: u64,
    pub is_virtual: bool,
}

pub struct Field {
    /// Empty for an anonymous struct or union, and for a bit-field that only pads.
    pub name: String,
    pub layout: LayoutId,
    pub bit_offset: u64,
    pub bit_width: Option<u64>,
    pub is_public: bool,
    pub is_reference: bool,
    pub annotations: Vec<Annotation>,
    pub statements: Vec<Statement>,
    pub fate: Fate,
    /// The file counts it down, and frees its object depending on it.
    pub is_counted_down: bool,
    /// The fields beside it that the file uses in the size of its target's allocation.
    pub sized_by: Vec<String>,
    /// The texts of those that are written on the field itself.
    pub notes: Vec<String>,
    pub initializer: Option<Initializer>,
    pub hidden: Option<Hidden>,
    /// It is a pointer that the file's code adds to.
    pub is_advanced: bool,
    /// It has an attribute that libclang does not name, such as `unused`.
    pub has_other_attribute: bool,
    /// It is a bit-field of a type that clang has no `printf` format for.
    pub is_unprintable: bool,
    pub location: Option<Location>,
}

impl Field {
    /// Whether an annotation changes how it is copied.
    pub fn is_reinterpreted(&self) -> bool {
        self.annotations.iter().any(|note| !matches!(note, Annotation::Plain))
    }

    /// Whether the user has said that it is no more than its bits.
    pub fn is_plain(&self) -> bool {
        self.annotations.iter().any(|note| matches!(note, Annotation::Plain))
    }

    pub fn is_by_name(&self) -> bool {
        self.annotations.iter().any(|note| matches!(note, Annotation::ByName))
    }

    pub fn offset(&self) -> u64 {
        self.bit_offset / 8
    }
}

impl Layout {
    pub fn record(&self) -> Option<&Record> {
        match &self.shape {
            Shape::Record(record) => Some(record),
            _ => None,
        }
    }

    /// Whether it is a built-in integer type, and if so whether it is signed.
    pub fn signedness(&self) -> Option<bool> {
        use Scalar::{Byte, Character, Integer};
        match self.shape {
            Shape::Scalar(Integer { is_signed } | Character { is_signed } | Byte { is_signed }) => {
                Some(is_signed)
            }
            Shape::Scalar(Scalar::Bool) => Some(false),
            _ => None,
        }
    }
}

impl Record {
    /// A map with this comparison compiles even if its keys have no `<`.
    pub fn is_less(&self) -> bool {
        self.is_library && self.name == "std::less"
    }

    /// For one of the library's sets or maps, its hash or comparison and its key.
    pub fn key_function(&self) -> Option<(LayoutId, LayoutId)> {
        let name = self.name.strip_prefix("std::").filter(|_| self.is_library)?;
        let (family, form) = name.split_once('_').unwrap_or(("", name));
        let is_known = ["", "unordered", "flat"].contains(&family)
            && ["set", "multiset", "map", "multimap"].contains(&form);
        let function = self.type_argument(1 + usize::from(form.ends_with("map")));
        function.filter(|_| is_known).zip(self.type_argument(0))
    }

    pub fn type_argument(&self, index: usize) -> Option<LayoutId> {
        match self.arguments.get(index)? {
            Argument::Type(layout) => Some(*layout),
            _ => None,
        }
    }

    pub fn integer_argument(&self, index: usize) -> Option<i64> {
        match self.arguments.get(index)? {
            Argument::Integer(value) => Some(*value),
            _ => None,
        }
    }

    pub fn type_arguments(&self) -> impl Iterator<Item = LayoutId> {
        (0..self.arguments.len()).filter_map(|index| self.type_argument(index))
    }
}

impl Index<LayoutId> for Program {
    type Output = Layout;

    fn index(&self, id: LayoutId) -> &Layout {
        &self.layouts[id.0]
    }
}

impl Program {
    pub fn bases(&self, id: LayoutId) -> impl Iterator<Item = &Base> {
        self[id].record().into_iter().flat_map(|record| &record.bases)
    }

    /// Whether it has a virtual function, perhaps an inherited one.
    pub fn is_polymorphic(&self, id: LayoutId) -> bool {
        self[id].record().is_some_and(|record| !record.virtuals.is_empty())
            || matches!(self[id].shape, Shape::Rebuilt { is_polymorphic: true, .. })
            || self.bases(id).any(|base| self.is_polymorphic(base.layout))
    }

    /// Whether its objects have a vtable pointer.
    pub fn is_dynamic(&self, id: LayoutId) -> bool {
        self[id].record().is_some_and(|record| !record.virtuals.is_empty())
            || self.bases(id).any(|base| base.is_virtual || self.is_dynamic(base.layout))
    }

    /// At any depth, each once.
    pub fn virtual_bases(&self, id: LayoutId) -> Vec<LayoutId> {
        let mut found = Vec::new();
        for base in self.bases(id) {
            for layout in base
                .is_virtual
                .then_some(base.layout)
                .into_iter()
                .chain(self.virtual_bases(base.layout))
            {
                if !found.contains(&layout) {
                    found.push(layout);
                }
            }
        }
        found
    }

    pub fn derives_from(&self, id: LayoutId, ancestor: LayoutId) -> bool {
        id == ancestor || self.bases(id).any(|base| self.derives_from(base.layout, ancestor))
    }

    /// Whether it, or a base, declares an `operator new`.
    pub fn has_own_new(&self, id: LayoutId) -> bool {
        let is_new = |name: &String| name.starts_with("operator new");
        self[id].record().is_some_and(|record| record.other_names.iter().any(is_new))
            || self.bases(id).any(|base| self.has_own_new(base.layout))
    }

    /// Whether it is a class with no data in it at any depth.
    pub fn is_empty(&self, id: LayoutId) -> bool {
        self[id].record().is_some_and(|record| {
            !self.is_dynamic(id)
                && record.bases.iter().all(|base| self.is_empty(base.layout))
                && record.fields.iter().all(|field| self.is_empty(field.layout))
        })
    }

    /// The enums that its bit-fields have.
    pub fn bit_field_enums(&self, id: LayoutId) -> Vec<LayoutId> {
        let fields = self[id].record().into_iter().flat_map(|record| &record.fields);
        let of_field = |field: &Field| match &self[field.layout].shape {
            Shape::Scalar(Scalar::Enum { .. }) if field.bit_width.is_some() => vec![field.layout],
            // An annotated union's fields count as those of the record around it.
            Shape::Record(inner) if inner.is_union || field.name.is_empty() => {
                self.bit_field_enums(field.layout)
            }
            _ => Vec::new(),
        };
        fields.flat_map(of_field).collect()
    }

    /// Whether it is numbers and nothing else, so that other objects may be built in it.
    pub fn is_plain_room(&self, id: LayoutId) -> bool {
        match &self[self.without_extents(id)].shape {
            // A union may have any member for the sake of its alignment.
            Shape::Record(record) if record.is_union => {
                record.fields.iter().any(|field| self.is_plain_room(field.layout))
            }
            Shape::Record(record) => {
                let bases = record.bases.iter().map(|base| base.layout);
                let mut parts = bases.chain(record.fields.iter().map(|field| field.layout));
                !self.is_dynamic(id) && parts.all(|part| self.is_plain_room(part))
            }
            shape => matches!(shape, Shape::Scalar(_)),
        }
    }

    /// The type itself, or an array's innermost element.
    pub fn without_extents(&self, mut id: LayoutId) -> LayoutId {
        while let Shape::Array { element, .. } = self[id].shape {
            id = element;
        }
        id
    }
}
