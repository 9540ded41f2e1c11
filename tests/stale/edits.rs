//! Edits that move no field. In each declaration, `old|new` between backticks is the edit.

/// The name that the error must have, and declarations in which `@` stands for it. The program stores
/// the type of that name, or `@s` if there is one.
pub type Edit = (&'static str, &'static str);

pub const LAYOUTS: &[Edit] = &[
    ("Padded", "struct @ { char a; `|char b;` long c; };"),
    ("Single", "struct @ { _Alignas(8) char a; `|char b;` };"),
    ("Huge", "struct @ { char a; `|char b;` struct { char c; int d; } many[100000]; };"),
    ("Mixed", "struct @ { union { char a; short b; }; `|char c;` long d; };"),
    ("Wider", "struct @ { unsigned a : `3|4`; };"),
    ("Narrower", "struct @ { int a : 3, b : `9|8`; };"),
    ("Traded", "struct @ { unsigned a : `3|4`, b : `5|4`; };"),
    ("SpareBit", "struct @ { unsigned a : 3; `|unsigned b : 1;` };"),
    ("Nested", "struct @ { struct { char a; `|char b;` int c; } inner[2]; };"),
    ("Inner", "struct @ { struct { int `a, b|b, a`; }* inner; };"),
    ("Renumbered", "enum @ { @a = -1, @b = `1|2` }; struct @s { enum @ e; };"),
    ("Extended", "enum @ { @a, @b `|, @c` }; struct @s { enum @ e; };"),
    ("Shortened", "enum @ { @a `, @b|` }; struct @s { enum @ e; };"),
    ("Narrow", "enum @ { @a = `1|2`, @b = 0 }; struct @s { __extension__ enum @ e : 2; };"),
    ("Tagged", "struct @ { enum { `@a, @b|@b, @a` } tag; };"),
    ("Limited", "enum { @n = `2|3` }; struct @ { int* p HPVM_COUNT(@n); };"),
    ("Constant", "static const int @n = `2|3`; struct @ { int* p HPVM_COUNT(@n); };"),
    ("Aliased", "typedef `int|long` @t; struct @ { void* p HPVM_AS(@t); };"),
];

/// Clang finds these only when it optimizes, and otherwise as the program is loaded.
pub const PLACES: &[Edit] = &[
    ("Swapped", "struct @ { unsigned `a : 3, b : 3|b : 3, a : 3`; };"),
    ("Shifted", "struct @ { unsigned a : 3, : `1|2`, b : 3; };"),
];

/// Each of these is tried alone, since one error may name all annotated types.
pub const ANNOTATIONS: &[Edit] = &[
    ("Added", "struct @ { int n; int* p `|HPVM_COUNT(n)`; };"),
    ("Removed", "struct @ { int n; int* p HPVM_COUNT(n);\nint* q `HPVM_COUNT(n)|`; };"),
    ("Changed", "struct @ { int n, m; int* p HPVM_COUNT(`n|m`); };"),
    ("Moved", "struct @ { int n; int* p `HPVM_COUNT(n)|`; int* q `|HPVM_COUNT(n)`; };"),
    ("Second", "struct @ { int n; void* p HPVM_AS(int) `|HPVM_COUNT(n)`; };"),
    (
        "Guarded",
        "struct @ { int k; union { int* p HPVM_WHEN(k == `1|2`); long v HPVM_WHEN(k == 0); }; };",
    ),
    ("Outside", "struct @ { int n, m; int* p; };\nHPVM_ANNOTATE(struct @, p, HPVM_COUNT(`n|m`));"),
    ("Plain", "struct @ { unsigned long id `|HPVM_PLAIN`; };"),
    (
        "Macro",
        "#define @N `2|3`\nstruct @ { int* p; };\nHPVM_ANNOTATE(struct @, p, HPVM_COUNT(@N));",
    ),
    ("Retargeted", "struct @ { int *p, *q; };\nHPVM_ANNOTATE(struct @, `p|q`, HPVM_SKIP);"),
];

pub const CLASSES: &[Edit] = &[
    ("Private", "class @ { std::string s; char a; `|char b;` int* c; };"),
    ("Derived", "struct @b { long a; }; struct @ : @b { char b; `|char c;` };"),
    ("InTail", "struct @b { @b() {} long a; char b; }; struct @ : @b { `|char c;` };"),
    ("Empty", "struct @ { `|char a;` };"),
    ("NewBase", "struct @b {}; struct @ `|: @b` { long a; };"),
    ("Generic", "template <class T> class @t { T a; `|T b;` long c; }; using @ = @t<char>;"),
    ("Hidden", "class @ { unsigned a : `3|4`, b : `5|4`; };"),
    (
        "Instantiated",
        "template <class T> struct @t { enum class E { a = `1|2` } e; }; using @ = @t<int>;",
    ),
    ("Scoped", "class @ { enum class E : unsigned { a, b }; E e : `2|3`; };"),
    ("Appended", "struct @ { virtual void f() {} `|virtual void g() {}` };"),
    ("Dropped", "struct @ { virtual void f() {} `virtual void g() {}|` };"),
    ("Direct", "struct @ { virtual void f() {} `virtual|` void g() {} };"),
    ("Reordered", "class @ { virtual void `f|g`() {} virtual void `g|f`() {} };"),
    (
        "Overloads",
        "struct @ { virtual void f(`int|long`) const {} virtual void f(`long|int`) const {} };",
    ),
    ("Signature", "struct @ { virtual void f(`int|long`) {} };"),
    (
        "Destructor",
        "struct @ final { `|virtual void f() {}` virtual ~@() {} `virtual void f() {}|` };",
    ),
    ("Overrides", "struct @b { virtual void f() {} }; struct @ : @b { `|void f() override {}` };"),
    ("Inherits", "struct @b { virtual void f() {} }; struct @ : @b { `void f() override {}|` };"),
    (
        "Template",
        "template <class T> struct @t { virtual void `f|g`(T) {} virtual void `g|f`(T) {} }; using @ = @t<int>;",
    ),
    (
        "Allocator",
        "struct @ { long a; `|static void* operator new(size_t n) { return ::operator new(n); }` };",
    ),
    (
        "Member",
        "template <class T> struct @t { T* p HPVM_COUNT(n); private: enum { m = `2|3`, n }; }; using @ = @t<int>;",
    ),
];

/// As `PLACES`, for C++.
pub const PRIVATE_PLACES: &[Edit] =
    &[("Secret", "class @ { unsigned `a : 3, b : 4|b : 4, a : 3`; };")];
