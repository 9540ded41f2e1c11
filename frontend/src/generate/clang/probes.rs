//! Code that is appended for a further parse, and how its answers are read.

use crate::{
    generate::layout::Probe,
    sys::libclang::{Cursor, Ty},
};

/// An explicit instantiation may name private types, and taking a function's address there
/// instantiates the function.
const SUPPORT: &str = "namespace {
template <int, auto> struct hetero_dc_probe {};
template <class Hpvm> void hetero_dc_no_hook() {}
template <class Hpvm> void hetero_dc_hook() {
  if constexpr (hetero_dc_fits((Hpvm*)0)) { (void)&::hpvm::detail::call_hook<Hpvm>; } else { hetero_dc_no_hook<Hpvm>(); }
}
template <class Hpvm> void hetero_dc_no_form() {}
template <class Hpvm, class HpvmValue> void hetero_dc_has_form() {}
template <class Hpvm, bool HpvmIsStandard> void hetero_dc_form() {
  if constexpr (HpvmIsStandard || ::hpvm::detail::has_stored_as<Hpvm>) {
    using HpvmValue = ::hpvm::detail::StoredValue<Hpvm>;
    hetero_dc_has_form<Hpvm, HpvmValue>();
    if constexpr (!::std::is_void_v<HpvmValue>) { (void)sizeof(HpvmValue); }
  } else { hetero_dc_no_form<Hpvm>(); }
}
template <class Hpvm, class HpvmHeld> void hetero_dc_held() {}
template <class HpvmAny, class Hpvm> void hetero_dc_any() {
  if constexpr (::std::is_copy_constructible_v<Hpvm> && !::std::is_same_v<Hpvm, HpvmAny>) {
    (void)::hpvm::detail::AnyType<HpvmAny>::template of<Hpvm>();
    hetero_dc_held<Hpvm, ::hpvm::detail::Held<HpvmAny, Hpvm>>();
  }
}
template <class Hpvm> void hetero_dc_allocate(Hpvm& hpvm_own) { hpvm_own.deallocate(hpvm_own.allocate(1), 1); }
template <class Hpvm, class HpvmKey> auto hetero_dc_call(Hpvm& hpvm_own, const HpvmKey& hpvm_key, int)
    -> decltype(void(hpvm_own(hpvm_key, hpvm_key))) { (void)hpvm_own(hpvm_key, hpvm_key); }
template <class Hpvm, class HpvmKey> auto hetero_dc_call(Hpvm& hpvm_own, const HpvmKey& hpvm_key, long)
    -> decltype(void(hpvm_own(hpvm_key))) { (void)hpvm_own(hpvm_key); }
template <class Hpvm, class HpvmKey> void hetero_dc_call(Hpvm&, const HpvmKey&, ...) {}
template <class Hpvm, class HpvmKey, bool HpvmUsesLess> void hetero_dc_order(Hpvm& hpvm_own, const HpvmKey& hpvm_key) {
  if constexpr (!HpvmUsesLess || ::hpvm::detail::has_less<HpvmKey>) { hetero_dc_call(hpvm_own, hpvm_key, 0); }
}
template <class Hpvm> extern Hpvm hetero_dc_object;
template <class Hpvm, class HpvmBase> void hetero_dc_base_offset() {
  const long hpvm_offset = (char*)(HpvmBase*)&hetero_dc_object<Hpvm> - (char*)&hetero_dc_object<Hpvm>;
}
";

const GLOBAL_SUPPORT: &str =
    "template <class Hpvm> void hetero_dc_mangle() { void hetero_dc_name(Hpvm*); }
template <class Hpvm> constexpr auto hetero_dc_fits(Hpvm* hpvm_object)
    -> decltype(hpvm_snapshot_custom(*(HpvmBuf*)0, hpvm_object, hpvm_object), true) { return true; }
constexpr bool hetero_dc_fits(...) { return false; }
";

/// As in the header's `NoteList`.
pub const NOTE_LISTS: [&str; 3] = ["by_column", "by_line", "outside"];

pub fn digest_name(list: &str) -> String {
    format!("hetero_dc_digest_{list}")
}

pub fn code(probes: &[Probe], is_c: bool, is_preprocessed: bool) -> String {
    let mut code = String::new();
    if is_c && !is_preprocessed {
        code += "enum { hetero_dc_counter = __COUNTER__ };\n";
    }
    let [by_column, by_line, outside] = NOTE_LISTS;
    for list in
        [if is_preprocessed { by_line } else { by_column }, outside].iter().filter(|_| !is_c)
    {
        code += &format!(
            "enum : unsigned long {{ {} = ::hpvm::detail::list_digest<::hpvm::detail::NoteList::{list}, void>() }};\n",
            digest_name(list)
        );
    }
    let mut instantiations = String::new();
    for (index, probe) in probes.iter().enumerate() {
        let value = match probe {
            Probe::Instantiate(name) => format!("sizeof({name})"),
            Probe::Hook(name) => format!("&hetero_dc_hook<{name}>"),
            Probe::Form { name, is_standard } => format!("&hetero_dc_form<{name}, {is_standard}>"),
            Probe::Any(name) => format!("&hetero_dc_any<::std::any, {name}>"),
            Probe::Mangle(name) => format!("&hetero_dc_mangle<{name}>"),
            Probe::Allocate(name) => format!("&hetero_dc_allocate<{name}>"),
            Probe::Order { function, key, uses_less } => {
                format!("&hetero_dc_order<{function}, {key}, {uses_less}>")
            }
            Probe::BaseOffset { class, base } => format!("&hetero_dc_base_offset<{class}, {base}>"),
            Probe::Constant(text) => {
                code += &format!(
                    "static const long long {} = (long long)({text});\n",
                    Probe::name_for(text)
                );
                continue;
            }
            Probe::Type(text) => {
                code += &format!("typedef __typeof__({text}) {};\n", Probe::name_for(text));
                continue;
            }
        };
        instantiations += &format!("template struct hetero_dc_probe<{index}, {value}>;\n");
    }
    if !instantiations.is_empty() {
        code += &[GLOBAL_SUPPORT, SUPPORT, &instantiations, "}\n"].concat();
    }
    code
}

/// The class's identity and its mangled name, from an instance of `hetero_dc_mangle`.
pub fn mangled(probe: Cursor) -> Option<(usize, String)> {
    let function =
        probe.descendants().into_iter().find(|inner| inner.name() == "hetero_dc_name")?;
    Some((
        probe.type_argument(0)?.identity(),
        function.mangled().split_once("hetero_dc_nameP")?.1.into(),
    ))
}

/// The class, the base and its offset, from an instance of `hetero_dc_base_offset`.
pub fn base_offset(probe: Cursor) -> Option<(Ty, Ty, u64)> {
    let offset = probe.descendants().into_iter().find_map(Cursor::integer_value)?;
    Some((probe.type_argument(0)?, probe.type_argument(1)?, offset.try_into().ok()?))
}
