//! Keeps optimized IR to what SPIR-V can hold, and to what llvm-spirv 15 translates rightly.

use super::ir;
use std::collections::BTreeSet;

/// Told of no integer widths, the optimizer narrows a `switch` to two or three bits.
const NATIVE_WIDTHS: &str = "-n8:16:32:64\"";

pub fn with_native_widths(text: &str) -> String {
    let edit =
        |line: &str| match line.strip_suffix('"').filter(|_| line.starts_with("target datalayout"))
        {
            Some(layout) => format!("{layout}{NATIVE_WIDTHS}\n"),
            None => format!("{line}\n"),
        };
    text.lines().map(edit).collect()
}

/// The body of an intrinsic that has no counterpart. Its operands are `%a` and `%b`, of the type `T`.
fn body_of(operation: &str, bits: u32) -> Option<String> {
    const SIGNED_SUM: &str = "%r = add T %a, %b; %x = xor T %r, %a; %y = xor T %r, %b; %z = and T %x, %y; %o = icmp slt T %z, 0";
    const SIGNED_DIFFERENCE: &str = "%r = sub T %a, %b; %x = xor T %r, %a; %y = xor T %a, %b; %z = and T %x, %y; %o = icmp slt T %z, 0";
    const SIGNED_LIMIT: &str = "%n = icmp slt T %a, 0; %limit = select i1 %n, T LEAST, T MOST";
    let (name, result) = operation.split_once('.')?;
    // `%r` is the wrapped result, and `%o` says whether it has overflowed.
    let (steps, limit) = match name {
        "uadd" => ("%r = add T %a, %b; %o = icmp ult T %r, %a", "%limit = add T -1, 0"),
        "usub" => ("%r = sub T %a, %b; %o = icmp ult T %a, %b", "%limit = add T 0, 0"),
        "sadd" => (SIGNED_SUM, SIGNED_LIMIT),
        "ssub" => (SIGNED_DIFFERENCE, SIGNED_LIMIT),
        "umul" => (
            "%r = mul T %a, %b; %zero = icmp eq T %a, 0; %d = select i1 %zero, T 1, T %a; %q = udiv T %r, %d; \
             %off = icmp ne T %q, %b; %o = select i1 %zero, i1 false, i1 %off",
            "",
        ),
        "smul" => (
            "%r = mul T %a, %b; %zero = icmp eq T %a, 0; %minus = icmp eq T %a, -1; %odd = or i1 %zero, %minus; \
             %d = select i1 %odd, T 1, T %a; %q = sdiv T %r, %d; %off = icmp ne T %q, %b; \
             %least = icmp eq T %b, LEAST; %edge = and i1 %minus, %least; %o = select i1 %odd, i1 %edge, i1 %off",
            "",
        ),
        _ => return None,
    };
    let ending = match result {
        "sat" => format!("{limit}; %s = select i1 %o, T %limit, T %r; ret T %s"),
        "with.overflow" => "%p = insertvalue { T, i1 } undef, T %r, 0; %s = insertvalue { T, i1 } %p, i1 %o, 1; ret { T, i1 } %s".into(),
        _ => return None,
    };
    let least = i64::MIN >> 64_u32.checked_sub(bits)?;
    let body = format!("{steps}; {ending}")
        .replace("LEAST", &least.to_string())
        .replace("MOST", &(!least).to_string());
    Some(body.replace('T', &format!("i{bits}")).replace("; ", "\n  "))
}

/// A function that replaces the intrinsic of this name.
fn replacement(intrinsic: &str) -> Option<String> {
    let (operation, bits) = intrinsic.strip_prefix("llvm.")?.rsplit_once(".i")?;
    let body = body_of(operation, bits.parse().ok()?)?;
    let result =
        if operation.ends_with("sat") { format!("i{bits}") } else { format!("{{ i{bits}, i1 }}") };
    Some(format!(
        "define internal spir_func {result} @hpvm_dc.{intrinsic}(i{bits} %a, i{bits} %b) {{\n  {body}\n}}\n"
    ))
}

fn instruction(line: &str) -> Option<String> {
    let (result, rest) = line.split_once(" = ").filter(|_| line.starts_with("  %"))?;
    let rest = rest.split(", !").next()?;
    if let Some(operand) = rest.strip_prefix("freeze ") {
        return Some(format!("{result} = select i1 true, {operand}, {operand}"));
    }
    // The translator would take true for 1.
    let (condition, ty) = rest.strip_prefix("sitofp i1 ")?.split_once(" to ")?;
    Some(format!("{result} = select i1 {condition}, {ty} -1.0, {ty} 0.0"))
}

pub fn legalized(text: &str) -> String {
    let (mut out, mut added) = (String::new(), BTreeSet::new());
    for line in text.lines() {
        let mut line = without_function_types(&instruction(line).unwrap_or(line.into()));
        let intrinsic = ir::globals(&line)
            .next()
            .filter(|name| name.starts_with("llvm.") && !line.starts_with('@'));
        let is_hint = intrinsic.is_some_and(|name| name.starts_with("llvm.prefetch"));
        match intrinsic.and_then(replacement) {
            _ if is_hint => continue,
            Some(function) if line.starts_with("declare ") => {
                added.insert(function);
                continue;
            }
            Some(_) => {
                line = line.replacen("call ", "call spir_func ", 1).replacen(
                    "@llvm.",
                    "@hpvm_dc.llvm.",
                    1,
                )
            }
            None if line.starts_with("target datalayout") => {
                line = line.replace(NATIVE_WIDTHS, "\"")
            }
            None => {}
        }
        out += &(line + "\n");
    }
    out.extend(added);
    out
}

/// The width of an integer in an instruction that SPIR-V has no type for.
pub fn odd_width(line: &str) -> Option<u32> {
    let outside_quotes = line.split('"').step_by(2);
    let words = outside_quotes.flat_map(|part| part.split([' ', ',', '(', ')', '*', '[', ']']));
    let mut widths = words.filter_map(|word| word.strip_prefix('i')?.parse().ok());
    widths.find(|width| ![1, 8, 16, 32, 64].contains(width))
}

/// SPIR-V has no pointers to functions, even as fields that no kernel reads, such as a control block's
/// vtable pointer. Each becomes a pointer to the function's result.
fn without_function_types(line: &str) -> String {
    let (mut out, mut rest) = (String::new(), line);
    while let Some(at) = rest.find([' ', '"']) {
        // A name or a string may hold anything.
        let end =
            if rest[at..].starts_with('"') { at + ir::name_at(&rest[at..]).len() } else { at + 1 };
        let after = ir::in_parentheses(&rest[at + 1..]).map(|inner| &rest[at + inner.len() + 3..]);
        match after.filter(|after| {
            end == at + 1 && (after.starts_with('*') || after.starts_with(" addrspace("))
        }) {
            Some(after) => {
                out += &rest[..at];
                if let Some(before) = out.strip_suffix("void") {
                    out = format!("{before}i8");
                }
                rest = after;
            }
            None => {
                out += &rest[..end];
                rest = &rest[end..];
            }
        }
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_to_a_function_becomes_a_pointer_to_data() {
        for (line, expected) in [
            (
                "%a = type { i32 (...)**, void (i8* (i8)*) addrspace(4)* }",
                "%a = type { i32**, i8 addrspace(4)* }",
            ),
            (
                "%\"f<int (int)*>\" = type { i8* (i1)* (i8)* }",
                "%\"f<int (int)*>\" = type { i8*** }",
            ),
            ("  call void (i8*, ...) @f(i8* bitcast (i32* @x to i8*))", ""),
        ] {
            assert_eq!(
                without_function_types(line),
                if expected.is_empty() { line } else { expected }
            );
        }
    }
}
