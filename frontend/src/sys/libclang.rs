//! A safe wrapper around the parts of libclang that the tool uses.
//!
//! Every handle borrows the unit that it came from, and libclang accepts any such handle in any of
//! these queries, answering with a null or invalid one where the question makes no sense.
#![allow(unsafe_code)]

use crate::base::diagnostic::Location;
use clang_sys::*;
use std::{
    borrow::Cow,
    env,
    ffi::{CStr, CString, OsStr, OsString, c_uint},
    marker::PhantomData,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    ptr,
};

/// Calls a libclang function that takes only handles and numbers.
macro_rules! query {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: see the top of the file.
        unsafe { $function($($argument),*) }
    };
}

mod errors;
mod places;

pub use errors::Error;
pub use places::Place;

fn bytes(string: CXString) -> Vec<u8> {
    let text = query!(clang_getCString(string));
    let text = if text.is_null() { c"".as_ptr() } else { text };
    // SAFETY: the text is terminated, and lives until the string is disposed of.
    let owned = unsafe { CStr::from_ptr(text) }.to_bytes().into();
    query!(clang_disposeString(string));
    owned
}

fn text(string: CXString) -> String {
    String::from_utf8_lossy(&bytes(string)).into()
}

/// clang-sys can be told the file only through the environment. Call this before any thread uses
/// libclang.
pub fn open(file: &Path) -> Result<SharedLibrary, String> {
    const VARIABLE: &str = "LIBCLANG_PATH";
    let set = |value: Option<&OsStr>| match value {
        // SAFETY: only libclang reads the environment without the standard library's lock.
        Some(value) => unsafe { env::set_var(VARIABLE, value) },
        // SAFETY: the same.
        None => unsafe { env::remove_var(VARIABLE) },
    };
    let before = env::var_os(VARIABLE);
    set(Some(file.as_ref()));
    let library = load_manually();
    set(before.as_deref());
    library
}

/// `None` if the loaded library is something else.
pub fn version() -> Option<String> {
    clang_getClangVersion::is_loaded().then(|| text(query!(clang_getClangVersion())))
}

/// Follows line markers, so it names the user's own file and line.
fn location(raw: CXSourceLocation) -> Option<Location> {
    let (mut file, mut line, mut column) = (CXString::default(), 0, 0);
    query!(clang_getPresumedLocation(raw, &mut file, &mut line, &mut column));
    let file = PathBuf::from(OsString::from_vec(bytes(file)));
    (line > 0).then_some(Location { file, line, column })
}

pub struct Unit {
    index: CXIndex,
    raw: CXTranslationUnit,
}

impl Unit {
    pub fn parse(
        path: &Path,
        arguments: &[OsString],
        files: &[(PathBuf, Cow<[u8]>)],
    ) -> Option<Self> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes()).ok();
        let path = c_string(path.as_os_str())?;
        let arguments: Vec<_> =
            arguments.iter().map(|text| c_string(text)).collect::<Option<_>>()?;
        let names: Vec<_> =
            files.iter().map(|(name, _)| c_string(name.as_os_str())).collect::<Option<_>>()?;
        let argv: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        let unsaved = names.iter().zip(files).map(|(name, (_, text))| CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: text.as_ptr().cast(),
            Length: text.len() as _,
        });
        let mut unsaved: Vec<_> = unsaved.collect();
        // With the first argument set, each instantiated function is a child of the unit's cursor.
        let mut unit = Self { index: query!(clang_createIndex(1, 0)), raw: ptr::null_mut() };
        // SAFETY: the arrays have the stated lengths and outlive the call, which copies them.
        let status = unsafe {
            clang_parseTranslationUnit2(
                unit.index,
                path.as_ptr(),
                argv.as_ptr(),
                argv.len() as _,
                unsaved.as_mut_ptr(),
                unsaved.len() as _,
                CXTranslationUnit_None,
                &mut unit.raw,
            )
        };
        (status == CXError_Success).then_some(unit)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor(query!(clang_getTranslationUnitCursor(self.raw)), PhantomData)
    }

    /// The target's triple, and the size of its pointers in bits.
    pub fn target(&self) -> (String, i32) {
        let info = query!(clang_getTranslationUnitTargetInfo(self.raw));
        let target = (
            text(query!(clang_TargetInfo_getTriple(info))),
            query!(clang_TargetInfo_getPointerWidth(info)),
        );
        query!(clang_TargetInfo_dispose(info));
        target
    }

    pub fn included_files(&self) -> Vec<PathBuf> {
        extern "C" fn add(
            file: CXFile,
            _: *mut CXSourceLocation,
            depth: c_uint,
            list: CXClientData,
        ) {
            if depth > 0 {
                let name = OsString::from_vec(bytes(query!(clang_getFileName(file))));
                // SAFETY: `list` is the vector below.
                unsafe { &mut *list.cast::<Vec<PathBuf>>() }.push(name.into());
            }
        }
        let mut files = Vec::new();
        query!(clang_getInclusions(self.raw, add, (&raw mut files).cast()));
        files
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        query!(clang_disposeTranslationUnit(self.raw));
        query!(clang_disposeIndex(self.index));
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Cursor<'u>(CXCursor, PhantomData<&'u Unit>);

/// Always canonical: no typedef stands between it and what it is.
#[derive(Clone, Copy)]
pub struct Ty<'u>(CXType, PhantomData<&'u Unit>);

fn push(list: CXClientData, cursor: CXCursor) {
    // SAFETY: `list` is the vector in `gather`.
    unsafe { &mut *list.cast::<Vec<Cursor>>() }.push(Cursor(cursor, PhantomData));
}

extern "C" fn push_member(cursor: CXCursor, list: CXClientData) -> CXVisitorResult {
    push(list, cursor);
    CXVisit_Continue
}

fn gather<'u, R>(visit: impl FnOnce(CXClientData) -> R) -> Vec<Cursor<'u>> {
    let mut list = Vec::new();
    visit((&raw mut list).cast());
    list
}

impl<'u> Cursor<'u> {
    fn valid(raw: CXCursor) -> Option<Self> {
        (query!(clang_isInvalid(raw.kind)) == 0).then_some(Self(raw, PhantomData))
    }

    pub fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    pub fn is_record(self) -> bool {
        [CXCursor_StructDecl, CXCursor_ClassDecl, CXCursor_UnionDecl].contains(&self.kind())
    }

    pub fn name(self) -> String {
        text(query!(clang_getCursorSpelling(self.0)))
    }

    pub fn usr(self) -> String {
        text(query!(clang_getCursorUSR(self.0)))
    }

    pub fn ty(self) -> Ty<'u> {
        Ty::new(query!(clang_getCursorType(self.0)))
    }

    pub fn location(self) -> Option<Location> {
        location(query!(clang_getCursorLocation(self.0)))
    }

    pub fn is_in_system_header(self) -> bool {
        query!(clang_Location_isInSystemHeader(clang_getCursorLocation(self.0))) != 0
    }

    pub fn children(self) -> Vec<Self> {
        extern "C" fn visit(
            cursor: CXCursor,
            _: CXCursor,
            list: CXClientData,
        ) -> CXChildVisitResult {
            push(list, cursor);
            CXChildVisit_Continue
        }
        gather(|list| query!(clang_visitChildren(self.0, visit, list)))
    }

    /// The calls and declarations at any depth below it.
    pub fn descendants(self) -> Vec<Self> {
        self.descendants_that(Self::is_call_or_declaration)
    }

    pub fn descendants_that(self, is_wanted: impl Fn(Self) -> bool) -> Vec<Self> {
        extern "C" fn visit(
            cursor: CXCursor,
            _: CXCursor,
            take: CXClientData,
        ) -> CXChildVisitResult {
            // SAFETY: `take` is the reference below.
            (unsafe { &mut *take.cast::<&mut dyn FnMut(CXCursor)>() })(cursor);
            CXChildVisit_Recurse
        }
        let mut list = Vec::new();
        let mut take: &mut dyn FnMut(CXCursor) =
            &mut |raw| list.extend(Some(Self(raw, PhantomData)).filter(|&own| is_wanted(own)));
        query!(clang_visitChildren(self.0, visit, (&raw mut take).cast()));
        list
    }

    pub fn is_call_or_declaration(self) -> bool {
        self.kind() == CXCursor_CallExpr || query!(clang_isDeclaration(self.kind())) != 0
    }

    pub fn is_expression(self) -> bool {
        query!(clang_isExpression(self.kind())) != 0
    }

    /// Of a call, or a function's parameters.
    pub fn arguments(self) -> Vec<Self> {
        let count = query!(clang_Cursor_getNumArguments(self.0)).max(0) as u32;
        (0..count)
            .filter_map(|index| Self::valid(query!(clang_Cursor_getArgument(self.0, index))))
            .collect()
    }

    pub fn binary_operator(self) -> CXBinaryOperatorKind {
        query!(clang_getCursorBinaryOperatorKind(self.0))
    }

    /// Its type by the names that the declaration uses.
    pub fn written_type(self) -> String {
        text(query!(clang_getTypeSpelling(clang_getCursorType(self.0))))
    }

    /// The declaration that it is written in. In C that may be a struct, which is no scope there.
    pub fn written_in(self) -> Option<Self> {
        Self::valid(query!(clang_getCursorLexicalParent(self.0)))
    }

    pub fn is_invalid(self) -> bool {
        query!(clang_isInvalidDeclaration(self.0)) != 0
    }

    pub fn is_definition(self) -> bool {
        query!(clang_isCursorDefinition(self.0)) != 0
    }

    pub fn is_increment(self) -> bool {
        [CXUnaryOperator_PreInc, CXUnaryOperator_PostInc]
            .contains(&query!(clang_getCursorUnaryOperatorKind(self.0)))
    }

    pub fn is_decrement(self) -> bool {
        [CXUnaryOperator_PreDec, CXUnaryOperator_PostDec]
            .contains(&query!(clang_getCursorUnaryOperatorKind(self.0)))
    }

    pub fn is_variadic(self) -> bool {
        query!(clang_Cursor_isVariadic(self.0)) != 0
    }

    pub fn definition(self) -> Option<Self> {
        Self::valid(query!(clang_getCursorDefinition(self.0)))
    }

    pub fn first_declaration(self) -> Self {
        Self::valid(query!(clang_getCanonicalCursor(self.0))).unwrap_or(self)
    }

    pub fn is_defined(self) -> bool {
        self.definition().is_some()
    }

    /// Equal for equal declarations.
    pub fn identity(self) -> usize {
        self.0.data[0] as usize
    }

    pub fn has_external_linkage(self) -> bool {
        query!(clang_getCursorLinkage(self.0)) == CXLinkage_External
    }

    /// It is a global, static or thread-local variable.
    pub fn has_global_storage(self) -> bool {
        self.kind() == CXCursor_VarDecl && query!(clang_Cursor_hasVarDeclGlobalStorage(self.0)) == 1
    }

    pub fn is_thread_local(self) -> bool {
        query!(clang_getCursorTLSKind(self.0)) != CXTLS_None
    }

    pub fn is_static_method(self) -> bool {
        query!(clang_CXXMethod_isStatic(self.0)) != 0
    }

    pub fn mangled(self) -> String {
        text(query!(clang_Cursor_getMangling(self.0)))
    }

    pub fn is_abstract(self) -> bool {
        query!(clang_CXXRecord_isAbstract(self.0)) != 0
    }

    pub fn is_pure_virtual(self) -> bool {
        query!(clang_CXXMethod_isPureVirtual(self.0)) != 0
    }

    /// A constructor that is not deleted, and neither copies nor moves.
    pub fn is_plain_constructor(self) -> bool {
        self.kind() == CXCursor_Constructor
            && query!(clang_CXXMethod_isDeleted(self.0)) == 0
            && query!(clang_CXXConstructor_isCopyConstructor(self.0)) == 0
            && query!(clang_CXXConstructor_isMoveConstructor(self.0)) == 0
    }

    /// Also a template of one.
    pub fn is_constructor(self) -> bool {
        self.kind() == CXCursor_Constructor
            || query!(clang_getTemplateCursorKind(self.0)) == CXCursor_Constructor
    }

    /// A member function that is neither defaulted nor deleted.
    pub fn is_user_provided(self) -> bool {
        query!(clang_CXXMethod_isDefaulted(self.0)) == 0
            && query!(clang_CXXMethod_isDeleted(self.0)) == 0
    }

    pub fn has_attributes(self) -> bool {
        query!(clang_Cursor_hasAttrs(self.0)) != 0
    }

    /// A declaration as the compiler prints it, with macros expanded.
    pub fn printed(self) -> String {
        text(query!(clang_getCursorPrettyPrinted(self.0, ptr::null_mut())))
    }

    pub fn enum_base(self) -> Ty<'u> {
        Ty::new(query!(clang_getEnumDeclIntegerType(self.0)))
    }

    pub fn enumerator_value(self) -> i64 {
        query!(clang_getEnumConstantDeclValue(self.0))
    }

    pub fn unsigned_enumerator_value(self) -> u64 {
        query!(clang_getEnumConstantDeclUnsignedValue(self.0))
    }

    pub fn parent(self) -> Option<Self> {
        Self::valid(query!(clang_getCursorSemanticParent(self.0)))
    }

    pub fn referenced(self) -> Option<Self> {
        Self::valid(query!(clang_getCursorReferenced(self.0)))
    }

    /// The declarations that an unresolved name may stand for, or else itself.
    pub fn overloads(self) -> Vec<Self> {
        if self.kind() != CXCursor_OverloadedDeclRef {
            return vec![self];
        }
        let count = query!(clang_getNumOverloadedDecls(self.0));
        (0..count)
            .filter_map(|index| Self::valid(query!(clang_getOverloadedDecl(self.0, index))))
            .collect()
    }

    /// The template, or the member of a template, that it comes from.
    pub fn pattern(self) -> Option<Self> {
        let pattern = Self::valid(query!(clang_getSpecializedCursorTemplate(self.0)))?;
        Self::valid(query!(clang_getCursorDefinition(pattern.0))).or(Some(pattern))
    }

    pub fn is_anonymous(self) -> bool {
        query!(clang_Cursor_isAnonymous(self.0)) != 0
    }

    pub fn is_inline_namespace(self) -> bool {
        query!(clang_Cursor_isInlineNamespace(self.0)) != 0
    }

    pub fn is_public(self) -> bool {
        ![CX_CXXPrivate, CX_CXXProtected].contains(&query!(clang_getCXXAccessSpecifier(self.0)))
    }

    pub fn is_virtual_method(self) -> bool {
        query!(clang_CXXMethod_isVirtual(self.0)) != 0
    }

    pub fn is_deleted(self) -> bool {
        query!(clang_CXXMethod_isDeleted(self.0)) != 0
    }

    pub fn has_child(self, kind: CXCursorKind) -> bool {
        self.children().into_iter().any(|child| child.kind() == kind)
    }

    pub fn is_virtual_base(self) -> bool {
        query!(clang_isVirtualBase(self.0)) != 0
    }

    pub fn field_bit_offset(self) -> Option<u64> {
        query!(clang_Cursor_getOffsetOfField(self.0)).try_into().ok()
    }

    pub fn base_bit_offset(self, base: Self) -> Option<u64> {
        query!(clang_getOffsetOfBase(self.0, base.0)).try_into().ok()
    }

    pub fn bit_width(self) -> Option<u64> {
        query!(clang_getFieldDeclBitWidth(self.0)).try_into().ok()
    }

    pub fn type_argument(self, index: u32) -> Option<Ty<'u>> {
        Ty::valid(query!(clang_Cursor_getTemplateArgumentType(self.0, index)))
    }

    pub fn integer_argument(self, index: u32) -> Option<i64> {
        (query!(clang_Cursor_getTemplateArgumentKind(self.0, index))
            == CXTemplateArgumentKind_Integral)
            .then(|| query!(clang_Cursor_getTemplateArgumentValue(self.0, index)))
    }

    /// The value of a constant variable.
    pub fn integer_value(self) -> Option<i64> {
        let result =
            Some(query!(clang_Cursor_Evaluate(self.0))).filter(|result| !result.is_null())?;
        let is_integer = query!(clang_EvalResult_getKind(result)) == CXEval_Int;
        let value = is_integer.then(|| query!(clang_EvalResult_getAsLongLong(result)));
        query!(clang_EvalResult_dispose(result));
        value
    }

    /// The value of a field's default member initializer, if that is a constant number.
    pub fn constant_initializer(self) -> Option<Constant> {
        let result =
            Some(query!(clang_Cursor_Evaluate(self.0))).filter(|result| !result.is_null())?;
        let value = match query!(clang_EvalResult_getKind(result)) {
            self::CXEval_Int => {
                Some(Constant::Integer(query!(clang_EvalResult_getAsLongLong(result))))
            }
            self::CXEval_Float => {
                Some(Constant::Float(query!(clang_EvalResult_getAsDouble(result))))
            }
            _ => None,
        };
        query!(clang_EvalResult_dispose(result));
        value
    }

    /// What follows a field's declarator as its default member initializer, with macros expanded.
    pub fn printed_initializer(self) -> Option<String> {
        let policy = query!(clang_getCursorPrintingPolicy(self.0));
        let [with, without] = [0, 1].map(|is_left_out| {
            for (property, value) in [
                (CXPrintingPolicy_PolishForDeclaration, 1),
                (CXPrintingPolicy_SuppressInitializers, is_left_out),
            ] {
                query!(clang_PrintingPolicy_setProperty(policy, property, value));
            }
            text(query!(clang_getCursorPrettyPrinted(self.0, policy)))
        });
        query!(clang_PrintingPolicy_dispose(policy));
        (with != without).then(|| with.strip_prefix(&without).unwrap_or(&with).trim().into())
    }

    /// A constructor that can be called without arguments.
    pub fn is_default_constructor(self) -> bool {
        query!(clang_CXXConstructor_isDefaultConstructor(self.0)) != 0
    }

    /// How the compiler prints a type, without file names or scopes that cannot be written.
    pub fn print(self, ty: Ty) -> String {
        let policy = query!(clang_getCursorPrintingPolicy(self.0));
        query!(clang_PrintingPolicy_setProperty(
            policy,
            CXPrintingPolicy_SuppressUnwrittenScope,
            1
        ));
        query!(clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_AnonymousTagLocations, 0));
        let printed = text(query!(clang_getTypePrettyPrinted(ty.0, policy)));
        query!(clang_PrintingPolicy_dispose(policy));
        printed
    }
}

impl<'u> Ty<'u> {
    fn new(raw: CXType) -> Self {
        Self(query!(clang_getCanonicalType(raw)), PhantomData)
    }

    fn valid(raw: CXType) -> Option<Self> {
        (raw.kind != CXType_Invalid).then(|| Self::new(raw))
    }

    pub fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    /// Equal for equal types.
    pub fn identity(self) -> usize {
        self.0.data[0] as usize
    }

    pub fn unqualified(self) -> Self {
        if self.kind() == CXType_Invalid {
            self
        } else {
            Self::new(query!(clang_getUnqualifiedType(self.0)))
        }
    }

    pub fn qualifiers(self) -> &'static str {
        match (
            query!(clang_isConstQualifiedType(self.0)),
            query!(clang_isVolatileQualifiedType(self.0)),
        ) {
            (0, 0) => "",
            (_, 0) => "const",
            (0, _) => "volatile",
            _ => "const volatile",
        }
    }

    pub fn is_reference(self) -> bool {
        [CXType_LValueReference, CXType_RValueReference].contains(&self.kind())
    }

    pub fn size(self) -> Option<u64> {
        query!(clang_Type_getSizeOf(self.0)).try_into().ok()
    }

    pub fn align(self) -> Option<u64> {
        query!(clang_Type_getAlignOf(self.0)).try_into().ok()
    }

    pub fn pointee(self) -> Option<Self> {
        // libclang gives an `auto` that has not been deduced as its own pointee.
        Self::valid(query!(clang_getPointeeType(self.0)))
            .filter(|own| own.identity() != self.identity())
    }

    /// Of an array, a vector or a complex number.
    pub fn element(self) -> Option<Self> {
        Self::valid(query!(clang_getElementType(self.0)))
    }

    pub fn array_len(self) -> Option<u64> {
        query!(clang_getArraySize(self.0)).try_into().ok()
    }

    /// Of an `_Atomic` type.
    pub fn value_type(self) -> Option<Self> {
        Self::valid(query!(clang_Type_getValueType(self.0)))
    }

    /// Of a pointer to a member.
    pub fn class(self) -> Option<Self> {
        Self::valid(query!(clang_Type_getClassType(self.0)))
    }

    /// Of a function: the result, then the parameters.
    pub fn signature(self) -> Vec<Self> {
        let count = query!(clang_getNumArgTypes(self.0)).max(0) as u32;
        let parameters = (0..count).map(|index| query!(clang_getArgType(self.0, index)));
        [query!(clang_getResultType(self.0))]
            .into_iter()
            .chain(parameters)
            .filter_map(Self::valid)
            .collect()
    }

    /// The definition, if there is one. A forward declaration shows no members.
    pub fn declaration(self) -> Option<Cursor<'u>> {
        let first = Cursor::valid(query!(clang_getTypeDeclaration(self.0)))?;
        Cursor::valid(query!(clang_getCursorDefinition(first.0))).or(Some(first))
    }

    /// With packs expanded. Those that are not types are `None`.
    pub fn arguments(self) -> Option<Vec<Option<Self>>> {
        let count = u32::try_from(query!(clang_Type_getNumTemplateArguments(self.0))).ok()?;
        Some(
            (0..count)
                .map(|index| {
                    Self::valid(query!(clang_Type_getTemplateArgumentAsType(self.0, index)))
                })
                .collect(),
        )
    }

    pub fn fields(self) -> Vec<Cursor<'u>> {
        gather(|list| query!(clang_Type_visitFields(self.0, push_member, list)))
    }

    pub fn bases(self) -> Vec<Cursor<'u>> {
        gather(|list| query!(clang_visitCXXBaseClasses(self.0, push_member, list)))
    }
}

#[derive(Clone, Copy)]
pub enum Constant {
    Integer(i64),
    Float(f64),
}
