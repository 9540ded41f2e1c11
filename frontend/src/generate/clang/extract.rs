//! Copies out the layout of every type that the roots reach.

use super::{
    classes,
    declarations::{self, Declarations},
    definitions::{self, Definitions},
    details, elsewhere,
    entry_points::{EntryPoints, HOOK},
    fates::Fates,
    forms::{self, Verdict},
    hidden::Evidence,
    history::{self, Histories},
    initializers, model_texts, named, names,
    outside::{self, Bindings, Outside},
    pods, probes, virtuals,
};
use crate::{
    base::diagnostic::Diagnostics,
    generate::layout::{
        Annotation, Argument, Base, Enumerators, Field, Kernel, Layout, LayoutId, POINTER_SIZE,
        Parameter, Program, Record, Role, Root, Scalar, Shape, Site, Statement, Vtable,
    },
    sys::libclang::{Cursor, Ty},
    toolchain::libclang::{Dialect, HEADER_FOLDER, Parsed, Target},
};
use clang_sys::*;
use std::collections::HashMap;

/// Also gives libclang's type for each layout.
pub fn program(parsed: &Parsed) -> Result<(Program, Vec<Ty<'_>>), Diagnostics> {
    let &Parsed { ref unit, dialect, has_quadruple, .. } = parsed;
    let (entry_points, declarations) = EntryPoints::find(unit.cursor());
    let (is_c, is_for_nvcc) = (dialect == Dialect::C, dialect == Dialect::Nvcc);
    let mut included_files = unit.included_files();
    included_files.retain(|file| !file.starts_with(HEADER_FOLDER));
    let mut program = Program { included_files, is_c, is_for_nvcc, ..Program::default() };
    let outside = Outside::new(&declarations.outside_annotations);
    let defined = elsewhere::defined(&declarations);
    if entry_points.roots.is_empty()
        && defined.is_empty()
        && declarations.classes.is_empty()
        && declarations.kernels.is_empty()
    {
        program.named = named::find(unit.cursor(), dialect, &declarations, &outside, &[]);
        return Ok((program, Vec::new()));
    }
    let target = Target::of(unit)?;
    let mut extractor = Extractor {
        unit: unit.cursor(),
        entry_points: &entry_points,
        declarations: &declarations,
        definitions: Definitions::new(unit.cursor()),
        outside,
        histories: Histories::new(unit.cursor(), &declarations),
        evidence: Evidence::new(unit.cursor(), &declarations.code, &declarations.calls),
        dialect,
        has_annotations: false,
        fates: Fates::new(unit),
        base_offsets: HashMap::new(),
        named_aliases: HashMap::new(),
        has_x87: target.triple.starts_with("x86") && !has_quadruple,
        architecture: target.architecture(),
        ids: HashMap::new(),
        types: Vec::new(),
    };
    for &(ty, role, variable) in &entry_points.roots {
        let location = variable
            .and_then(Cursor::location)
            .or_else(|| entry_points.call_sites.get(&ty.unqualified().identity()).cloned());
        let site = variable.and_then(|variable| {
            let number = variable.name().rsplit('_').next()?.parse().ok()?;
            Some(Site { number, variable: variable.name(), layout: extractor.id_of(variable.ty()) })
        });
        program.roots.push(Root { site, layout: extractor.id_of(ty), role, location });
    }
    for &function in &declarations.kernels {
        program.kernels.push(extractor.kernel(function, &mut program.roots));
    }
    program.eigen_align = declarations.constant("hetero_dc_eigen_align");
    program.classes = declarations
        .classes
        .iter()
        .map(|class| (extractor.id_of(class.ty()), class.is_in_system_header()))
        .collect();
    let is_in_source = |ty: Ty| ty.declaration().is_some_and(definitions::is_in_source_file);
    program.defined =
        defined.into_iter().map(|ty| (extractor.id_of(ty), is_in_source(ty))).collect();
    for &(class, base, offset) in &entry_points.base_offsets {
        let key = (extractor.id_of(class), extractor.id_of(base));
        extractor.base_offsets.insert(key, offset);
    }
    program.counter = declarations.constant("hetero_dc_counter");
    program.allocated = entry_points.allocated.iter().map(|&ty| extractor.id_of(ty)).collect();
    program.unclear_hooks.clone_from(&entry_points.unclear_hooks);
    program.filled_by_hooks.clone_from(&entry_points.filled_by_hooks);
    for answer in declarations.probed_types().filter(|_| !declarations.models.is_empty()) {
        program.probed_types.insert(answer.name(), extractor.id_of(answer.ty()));
    }
    extractor.finish(&mut program.layouts);
    if program.layouts.iter().any(|layout| layout.names.stable == "std::any") {
        program.in_any = entry_points.in_any.iter().map(|&ty| extractor.id_of(ty)).collect();
        program.held = entry_points.held.iter().map(|&(ty, _)| extractor.id_of(ty)).collect();
        extractor.finish(&mut program.layouts);
    }
    extractor.add_heirs(&mut program);
    if is_c {
        // These come last, so that they change no other type's number.
        let is_global = |scope: Cursor| scope.kind() == CXCursor_TranslationUnit;
        let structs = declarations.outside_annotations.iter();
        let structs = structs.filter(|own| own.parent().is_some_and(is_global));
        program.outside_annotations = structs.map(|own| extractor.id_of(own.ty())).collect();
        extractor.finish(&mut program.layouts);
    }
    let digest = |list| Some((list, declarations.constant(&probes::digest_name(list))? as u64));
    program.note_digests = probes::NOTE_LISTS.into_iter().filter_map(digest).collect();
    program.models = model_texts::read(unit.cursor(), &declarations.models);
    if extractor.has_annotations || !program.models.is_empty() {
        program.constants = declarations.constants();
    }
    program.named =
        named::find(unit.cursor(), dialect, &declarations, &extractor.outside, &extractor.types);
    program.stray_annotations = [extractor.outside.strays, extractor.histories.strays].concat();
    program.migrates = declarations.sets_migrate
        || declarations
            .histories
            .iter()
            .any(|own| own.children().into_iter().all(|field| !field.has_attributes()));
    if program.layouts.iter().any(|layout| matches!(layout.shape, Shape::Pointer(_))) {
        program.aligned_allocations = super::aligned::allocations(unit.cursor());
    }
    super::conduct::add(&mut program, unit.cursor(), &extractor.types);
    program.base_offsets = extractor.base_offsets;
    program.named_aliases = extractor.named_aliases;
    Ok((program, extractor.types))
}

struct Extractor<'a, 'u> {
    unit: Cursor<'u>,
    entry_points: &'a EntryPoints<'u>,
    declarations: &'a Declarations<'u>,
    definitions: Definitions<'u>,
    outside: Outside<'u>,
    histories: Histories,
    evidence: Evidence<'u>,
    dialect: Dialect,
    has_x87: bool,
    architecture: &'a str,
    has_annotations: bool,
    fates: Fates<'u>,
    base_offsets: HashMap<(LayoutId, LayoutId), u64>,
    named_aliases: HashMap<LayoutId, Vec<String>>,
    ids: HashMap<usize, LayoutId>,
    /// By id. Those past the layouts made so far are the worklist.
    types: Vec<Ty<'u>>,
}

impl<'u> Extractor<'_, 'u> {
    /// The structs that it takes become roots, so that their layouts are checked like a snapshot's.
    fn kernel(&mut self, function: Cursor<'u>, roots: &mut Vec<Root>) -> Kernel {
        let is_template = function.kind() == CXCursor_FunctionTemplate
            && function.parent().is_none_or(|scope| !scope.is_record());
        let signature = if function.kind() == CXCursor_FunctionTemplate {
            Vec::new()
        } else {
            function.ty().signature()
        };
        let location = function.location();
        let mut parameters = Vec::new();
        for &ty in signature.iter().skip(1) {
            let data = ty.pointee().unwrap_or(ty);
            let record = data.declaration().filter(|own| own.is_record() && data.size().is_some());
            if record.is_some_and(|record| record.name() != "HpvmBuf") {
                let (layout, location) = (self.id_of(data), location.clone());
                roots.push(Root { site: None, layout, role: Role::Read, location });
            }
            parameters.push(Parameter { layout: self.id_of(ty), is_reference: ty.is_reference() });
        }
        let is_plain = function.kind() == CXCursor_FunctionDecl
            && !function.is_variadic()
            && signature.first().is_some_and(|result| result.kind() == CXType_Void);
        Kernel {
            name: function.name(),
            qualified_name: names::qualified(function),
            location,
            is_plain,
            is_template,
            parameters,
        }
    }

    /// Adds the layouts of the types that have been met, and of those that they lead to.
    fn finish(&mut self, layouts: &mut Vec<Layout>) {
        loop {
            while let Some(&ty) = self.types.get(layouts.len()) {
                layouts.push(self.layout(ty));
            }
            if !self.outside.apply_to_instances(&self.types) {
                return;
            }
            layouts.clear();
        }
    }

    /// Adds the classes that a `shared_ptr` may own behind a base without a vtable.
    fn add_heirs(&mut self, program: &mut Program) {
        let mut next = 0;
        while let Some(layout) = program.layouts.get(next) {
            next += 1;
            let is_shared =
                |record: &&Record| ["std::shared_ptr", "std::weak_ptr"].contains(&&*record.name);
            let Some(base) = layout.record().filter(is_shared).and_then(|own| own.type_argument(0))
            else {
                continue;
            };
            for heir in self.declarations.heirs.behind(self.types[base.0]) {
                program.heirs.push(self.id_of(heir));
            }
            self.finish(&mut program.layouts);
        }
        program.heirs.sort();
        program.heirs.dedup();
    }

    fn id_of(&mut self, ty: Ty<'u>) -> LayoutId {
        let ty = ty.unqualified();
        *self.ids.entry(ty.identity()).or_insert_with(|| {
            self.types.push(ty);
            LayoutId(self.types.len() - 1)
        })
    }

    fn layout(&mut self, ty: Ty<'u>) -> Layout {
        let members = if ty.kind() == CXType_Record {
            ty.declaration().map(classes::declared_members)
        } else {
            None
        };
        let members = members.unwrap_or_default();
        let (unit, dialect) = (self.unit, self.dialect);
        let verdict = self.form_of(ty);
        let is_form_unknown = matches!(verdict, Verdict::Possible | Verdict::Likely);
        let shape = match verdict {
            Verdict::None | Verdict::Possible => self.shape(ty, &members).unwrap_or(Shape::Unknown),
            Verdict::Likely => self.rebuilt(ty, None),
            Verdict::Stored(value) => self.rebuilt(ty, Some(value)),
        };
        let (size, align) = match shape {
            // The compiler would give a reference its target's size.
            Shape::Pointer(_) => (POINTER_SIZE, POINTER_SIZE),
            Shape::Void | Shape::Function | Shape::Incomplete { .. } => (0, 1),
            _ => (ty.size().unwrap_or(0), ty.align().unwrap_or(1)),
        };
        let is_hook =
            |friend: Cursor| friend.kind() == CXCursor_FunctionDecl && friend.name() == HOOK;
        let befriends_own_hook = |member: &Cursor| {
            member.kind() == CXCursor_FriendDecl
                && member
                    .children()
                    .into_iter()
                    .any(|friend| is_hook(friend) && !is_for_other_type(friend, ty))
        };
        let has_hook = self.entry_points.hooked_types.contains(&ty.identity())
            || members.iter().any(befriends_own_hook)
            || matches!(&shape, Shape::Record(record) if self.entry_points.hooked_templates.contains(&record.name) && !self.entry_points.unhooked_types.contains(&ty.identity()));
        let names = names::names(unit, dialect, ty, &mut |local| self.id_of(local));
        let enumerators = details::enumerators(ty);
        Layout {
            names,
            size,
            align,
            shape,
            has_hook,
            is_form_unknown,
            notes: self.notes(ty, &enumerators),
            details: details::of(unit, ty, &members),
            enumerators,
            history: self.histories.of(ty, &self.outside),
            is_of_one_file: dialect != Dialect::C && definitions::is_of_one_file(ty),
            link_names: elsewhere::link_names(ty, dialect == Dialect::C),
            location: ty.declaration().and_then(Cursor::location),
        }
    }

    fn form_of(&self, ty: Ty<'u>) -> Verdict<'u> {
        let is_class =
            ty.kind() == CXType_Record && ty.size().is_some() && self.dialect != Dialect::C;
        let Some(class) = ty.declaration().filter(|_| is_class) else { return Verdict::None };
        let is_nameable = || names::nameable(self.unit, self.dialect, ty).is_some();
        self.entry_points.forms.verdict(ty, &names::qualified(class), is_nameable)
    }

    fn rebuilt(&mut self, ty: Ty<'u>, value: Option<Ty<'u>>) -> Shape {
        let name = ty.declaration().map(names::qualified).unwrap_or_default();
        Shape::Rebuilt {
            value: value.map(|value| self.id_of(value)),
            is_polymorphic: forms::is_polymorphic(ty),
            is_library: forms::is_standard(ty, &name),
        }
    }

    fn notes(&self, ty: Ty<'u>, enumerators: &Enumerators) -> Vec<String> {
        let number = ty.element().filter(|_| ty.kind() == CXType_Complex).unwrap_or(ty);
        match number.kind() {
            self::CXType_Enum if !enumerators.is_in_template => enumerators.values.clone(),
            // These have the size of the x87's, which has no note.
            self::CXType_LongDouble if !self.has_x87 && number.size() == Some(16) => {
                let is_ibms = self.architecture.starts_with("powerpc");
                vec![
                    if is_ibms { "in PowerPC's format" } else { "in IEEE quadruple precision" }
                        .into(),
                ]
            }
            _ => Vec::new(),
        }
    }

    /// `None` if libclang cannot describe it.
    fn shape(&mut self, ty: Ty<'u>, members: &[Cursor<'u>]) -> Option<Shape> {
        Some(match ty.kind() {
            self::CXType_Void => Shape::Void,
            self::CXType_FunctionProto | self::CXType_FunctionNoProto => Shape::Function,
            self::CXType_Pointer | self::CXType_LValueReference | self::CXType_RValueReference => {
                Shape::Pointer(self.id_of(ty.pointee()?))
            }
            self::CXType_MemberPointer if ty.pointee()?.kind() == CXType_FunctionProto => {
                Shape::MemberFunctionPointer
            }
            self::CXType_ConstantArray | self::CXType_IncompleteArray => {
                Shape::Array { element: self.id_of(ty.element()?), count: ty.array_len() }
            }
            self::CXType_Record if ty.size().is_none() => {
                Shape::Incomplete { is_template: ty.declaration()?.pattern().is_some() }
            }
            self::CXType_Record => Shape::Record(self.record(ty, members)?),
            self::CXType_Atomic => {
                let value = ty.value_type().filter(|value| value.size() == ty.size())?;
                Shape::Array { element: self.id_of(value), count: Some(1) }
            }
            _ => Shape::Scalar(self.scalar(ty)?),
        })
    }

    fn scalar(&self, ty: Ty<'u>) -> Option<Scalar> {
        Some(match ty.kind() {
            self::CXType_Char_U | self::CXType_Char16 | self::CXType_Char32 => {
                Scalar::Character { is_signed: false }
            }
            self::CXType_Char_S => Scalar::Character { is_signed: true },
            self::CXType_WChar => Scalar::Character { is_signed: self.architecture != "aarch64" },
            self::CXType_UChar => Scalar::Byte { is_signed: false },
            self::CXType_SChar => Scalar::Byte { is_signed: true },
            self::CXType_Bool => Scalar::Bool,
            self::CXType_Float | self::CXType_Double => Scalar::Float,
            self::CXType_UShort..=self::CXType_UInt128 => Scalar::Integer { is_signed: false },
            self::CXType_Short..=self::CXType_Int128 => Scalar::Integer { is_signed: true },
            self::CXType_Enum if names::qualified(ty.declaration()?) == "std::byte" => {
                Scalar::Byte { is_signed: false }
            }
            self::CXType_Enum => {
                Scalar::Enum { is_signed: declarations::is_signed(ty.declaration()?.enum_base()) }
            }
            self::CXType_LongDouble if self.has_x87 && ty.size() == Some(16) => Scalar::Extended,
            self::CXType_Complex if self.scalar(ty.element()?)? == Scalar::Extended => {
                Scalar::Extended
            }
            self::CXType_NullPtr => Scalar::Nothing,
            self::CXType_Void..=self::CXType_Ibm128
            | self::CXType_Complex
            | self::CXType_Vector
            | self::CXType_ExtVector
            | self::CXType_MemberPointer => Scalar::Other,
            // libclang has no kind for these.
            _ => match self.unit.print(ty).as_str() {
                "char8_t" => Scalar::Character { is_signed: false },
                name if name.contains("_BitInt(") || name == "__bf16" => Scalar::Other,
                _ => return None,
            },
        })
    }

    fn record(&mut self, ty: Ty<'u>, members: &[Cursor<'u>]) -> Option<Record> {
        let declaration = ty.declaration()?;
        let name = names::qualified(declaration);
        let is_standard =
            ["std::", "__gnu_cxx::", "__gnu_debug::"].iter().any(|scope| name.starts_with(scope));
        let arguments =
            ty.arguments().unwrap_or_default().into_iter().zip(0..).map(|(argument, index)| {
                match argument {
                    Some(argument) => Argument::Type(self.id_of(argument)),
                    None => declaration
                        .integer_argument(index)
                        .or_else(|| names::printed_integer(self.unit, ty, index as usize))
                        .map_or(Argument::Other, Argument::Integer),
                }
            });
        let arguments = arguments.collect();
        let own = self.id_of(ty);
        let bases = ty.bases().into_iter().map(|base| {
            let (layout, offset) = (self.id_of(base.ty()), declaration.base_bit_offset(base)? / 8);
            if base.is_virtual_base() {
                self.base_offsets.insert((own, layout), offset);
            }
            Some(Base { layout, offset, is_virtual: base.is_virtual_base() })
        });
        let bases = bases.collect::<Option<_>>()?;
        // A user's specialization, as of std::hash, is the user's own.
        let is_library = is_standard && declaration.is_in_system_header();
        let fields = ty
            .fields()
            .into_iter()
            .filter(|field| field.name() != pods::ADDED_FIELD)
            .map(|field| self.field((ty, members), &name, field, is_library))
            .collect::<Option<_>>()?;
        let vtable = (!is_library && classes::is_concrete_and_dynamic(declaration))
            .then(|| Box::new(self.vtable(declaration)));
        let virtuals = members.iter().filter(|member| member.is_virtual_method());
        // A template's members are seen as written, so their types would depend on libclang's printing.
        let signature = |member: &Cursor| match declaration.pattern() {
            Some(_) => member.name(),
            None => format!("{}: {}", member.name(), names::stable(self.unit, member.ty())),
        };
        let others = members.iter().filter(|member| member.kind() != CXCursor_FieldDecl);
        let may_have_twin = !is_library && !self.declarations.classes.is_empty();
        Some(Record {
            is_library,
            definition: may_have_twin
                .then(|| self.definitions.note(ty, vtable.is_some()))
                .flatten(),
            vtable,
            starts_another: self.declarations.first_parts.contains(&ty.identity()),
            is_extended: self.declarations.heirs.is_extended(ty),
            is_union: declaration.kind() == CXCursor_UnionDecl,
            is_instantiated: declaration.pattern().is_some(),
            is_closure: declaration.name().starts_with("(lambda"),
            virtuals: virtuals.map(signature).collect(),
            methods: virtuals::methods(self.unit, self.dialect, declaration, members),
            is_final: virtuals::is_final(declaration, members),
            deleter: self.fates.of_deleter(ty, &name),
            always_frees: self.fates.always_frees(ty, &name),
            default_constructor: initializers::default_constructor(declaration, members),
            other_names: others.map(|member| member.name()).collect(),
            name,
            arguments,
            bases,
            fields,
        })
    }

    fn vtable(&mut self, class: Cursor<'u>) -> Vtable {
        let probed = self.entry_points.mangled.get(&class.ty().identity()).cloned();
        let parameters =
            classes::constructor(class).map(|constructor| constructor.ty().signature());
        Vtable {
            symbol: classes::mangled(class).or(probed).map(|name| format!("_ZTV{name}")),
            defined_with: classes::defined_with(class),
            constructor: parameters
                .map(|types| types.into_iter().skip(1).map(|ty| self.id_of(ty)).collect()),
        }
    }

    /// `scope` is where the names in it are looked up.
    fn annotation(
        &mut self,
        note: &str,
        scope: &str,
        bindings: &Bindings<'u>,
    ) -> Option<Annotation> {
        let (kind, text) = note.split_once(':')?;
        self.has_annotations = true;
        Some(match kind {
            "count" => Annotation::Count(text.into()),
            "string" => Annotation::String,
            "as" => {
                let bound = bindings.iter().find(|(name, _)| name == text);
                let layout = bound.map(|&(_, ty)| self.id_of(ty));
                Annotation::As {
                    text: text.into(),
                    layout: layout.or_else(|| self.type_called(scope, text)),
                }
            }
            "plain" => Annotation::Plain,
            "by_name" => Annotation::ByName,
            "when" => Annotation::When(text.into()),
            "opaque" => Annotation::Opaque,
            "skip" => Annotation::Skip,
            _ => return None,
        })
    }

    fn type_called(&mut self, scope: &str, text: &str) -> Option<LayoutId> {
        let declaration = self.declarations.type_called(scope, text)?;
        let id = self.id_of(declaration.ty());
        if let Some(alias) = names::of_alias(declaration, text) {
            let known = self.named_aliases.entry(id).or_default();
            if !known.contains(&alias) {
                known.push(alias);
            }
        }
        Some(id)
    }

    fn field(
        &mut self,
        (record, members): (Ty<'u>, &[Cursor<'u>]),
        scope: &str,
        field: Cursor<'u>,
        is_library: bool,
    ) -> Option<Field> {
        let outside::Notes { texts, mut bindings } = self.outside.of_field(record, field);
        let notes = [declarations::notes(field), texts].concat();
        if !notes.is_empty() {
            bindings.extend(outside::bindings_of(record));
        }
        Some(Field {
            statements: notes.iter().filter_map(|note| Statement::parse(note)).collect(),
            is_counted_down: self.fates.is_use_count(scope, field),
            sized_by: self.fates.sizes_of(scope, field),
            fate: self.fates.of_field(record, scope, field),
            annotations: notes
                .iter()
                .filter_map(|note| self.annotation(note, scope, &bindings))
                .collect(),
            is_advanced: self.evidence.is_advanced(field),
            hidden: (!is_library).then(|| self.evidence.of_field(record, field)).flatten(),
            notes: Vec::from_iter(
                declarations::notes(field).into_iter().filter(|own| !history::is_history(own)),
            ),
            initializer: (!is_library).then(|| initializers::of_field(field, members)).flatten(),
            is_unprintable: field.bit_width().is_some() && !is_printable(field.ty()),
            has_other_attribute: field.has_child(CXCursor_UnexposedAttr),
            name: Some(field.name()).filter(|name| !name.contains('(')).unwrap_or_default(),
            layout: self.id_of(field.ty()),
            bit_offset: field.field_bit_offset()?,
            bit_width: field.bit_width(),
            is_public: field.is_public(),
            is_reference: field.ty().is_reference(),
            location: field.location(),
        })
    }
}

fn is_printable(integer: Ty) -> bool {
    let underlying = integer.declaration().map_or(integer, Cursor::enum_base).kind();
    let others = [CXType_Char16, CXType_Char32, CXType_UInt128, CXType_WChar];
    integer.kind() == CXType_Bool
        || ((CXType_Char_U..=CXType_LongLong).contains(&underlying)
            && !others.contains(&underlying))
}

/// Whether a befriended hook is plainly some other type's.
fn is_for_other_type(hook: Cursor, ty: Ty) -> bool {
    let hooked = hook.ty().signature().get(2).and_then(|pointer| pointer.pointee());
    hooked.is_some_and(|hooked| {
        hooked.size().is_some() && hooked.unqualified().identity() != ty.identity()
    })
}
