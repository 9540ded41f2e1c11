//! Replaces the instructions that a device lacks, and that take a loop, by calls.
//!
//! Each gets a function of its own, so that what one's addresses lead to says nothing of another's.

use crate::commands::kernel::ir::{Call, Instruction, Module, Op, Operand, Type, stem};

/// A copy of at most this many units needs no loop.
const UNROLLED: u64 = 16;

const DECLARATIONS: &str = "declare void @hpvm_dc_divide_wide(ptr, i32)
    declare float @hpvm_dc_wide_to_float(ptr, i32)
    declare double @hpvm_dc_wide_to_double(ptr, i32)
    declare void @hpvm_dc_wide_from_float(ptr, float)
    declare void @hpvm_dc_wide_from_double(ptr, double)";

/// Code that moves `size` bytes at the offset `at`, or fills them with `%from`.
fn moving(own: &str, size: u64, at: &str, is_fill: bool) -> String {
    let ty = Type::Integer(8 * size as u32);
    let value = match (is_fill, size) {
        (false, _) => format!(
            "{own}.from = getelementptr i8, ptr %from, i64 {at}\n{own} = load {ty}, ptr {own}.from, align {size}"
        ),
        (true, _) => format!(
            "{own}.byte = zext i8 %from to {ty}\n{own} = mul {ty} {own}.byte, {}",
            (u64::MAX / 255) >> (64 - 8 * size)
        ),
    };
    format!(
        "{value}\n{own}.to = getelementptr i8, ptr %to, i64 {at}\nstore {ty} {own}, ptr {own}.to, align {size}\n"
    )
}

/// A loop over the offsets from `start` to `end`, or the other way. It follows the block `own`.
fn looping(
    own: &str,
    size: u64,
    [start, end]: [&str; 2],
    is_fill: bool,
    is_backward: bool,
) -> String {
    let (first, last, step) =
        if is_backward { (end, start, -(size as i64)) } else { (start, end, size as i64) };
    let at = format!("%{own}.{}", if is_backward { "next" } else { "at" });
    format!(
        "br label %{own}\n{own}:\nbr label %{own}.test\n{own}.test:
         %{own}.at = phi i64 [ {first}, %{own} ], [ %{own}.next, %{own}.body ]
         %{own}.ends = icmp eq i64 %{own}.at, {last}
         br i1 %{own}.ends, label %{own}.done, label %{own}.body\n{own}.body:
         %{own}.next = add i64 %{own}.at, {step}
         {}br label %{own}.test\n{own}.done:\n",
        moving(&format!("%{own}.value"), size, &at, is_fill)
    )
}

/// The body of `memcpy`, `memmove` or `memset`.
fn copying(stem: &str, [to, from, size]: &[Operand; 3]) -> String {
    let is_fill = stem == "memset";
    let unit = to.align().min(if is_fill { 8 } else { from.align() }).min(8);
    if let Some(size) = size
        .integer()
        .map(|own| own as u64)
        .filter(|&own| own <= UNROLLED * unit && stem != "memmove")
    {
        let (mut code, mut at) = (String::new(), 0);
        while at < size {
            let step = unit.min(1 << (size - at).ilog2());
            code += &moving(&format!("%value{at}"), step, &at.to_string(), is_fill);
            at += step;
        }
        return code + "ret void";
    }
    let start =
        format!("%size = zext {} %count to i64\n%whole = and i64 %size, -{unit}\n", size.ty);
    let loops = |is_backward| {
        let own = if is_backward { "back" } else { "forth" };
        let units = looping(&format!("{own}.units"), unit, ["0", "%whole"], is_fill, is_backward);
        let bytes = looping(&format!("{own}.bytes"), 1, ["%whole", "%size"], is_fill, is_backward);
        if is_backward { bytes + &units } else { units + &bytes }
    };
    match stem {
        "memmove" => format!(
            "{start}%is.later = icmp ugt ptr %to, %from
             br i1 %is.later, label %back, label %forth\nback:\n{}ret void\nforth:\n{}ret void",
            loops(true),
            loops(false)
        ),
        _ => format!("{start}{}ret void", loops(false)),
    }
}

/// The body of an `atomicrmw` that OpenCL lacks. It tries until no other thread has come between.
fn retrying(name: &str, ty: &Type, bits: u32) -> Option<String> {
    let word = Type::Integer(bits);
    let new = match name {
        "fadd" | "fsub" => format!("{name} {ty} %old, %value"),
        "fmin" | "fmax" => format!("call {ty} @opencl.{name}.f{bits}({ty} %old, {ty} %value)"),
        "nand" => format!("xor {ty} %both, -1"),
        _ => return None,
    };
    let both =
        if name == "nand" { format!("%both = and {ty} %old, %value") } else { String::new() };
    Some(format!(
        "%first = load volatile {word}, ptr %at, align {align}
         br label %again\nagain:
         %expected = phi {word} [ %first, %start ], [ %seen, %again ]
         %old = bitcast {word} %expected to {ty}
         {both}\n%new = {new}
         %bits = bitcast {ty} %new to {word}
         %both.results = cmpxchg ptr %at, {word} %expected, {word} %bits ORDER monotonic, align {align}
         %seen = extractvalue {{ {word}, i1 }} %both.results, 0
         %has.won = extractvalue {{ {word}, i1 }} %both.results, 1
         br i1 %has.won, label %end, label %again\nend:\nret {ty} %old",
        align = bits / 8
    ))
}

/// The body of a division or a conversion of an integer that is wider than a word.
fn wide(name: &str, from: &Type, to: &Type) -> Option<String> {
    let (is_signed, room) =
        (u8::from(name.starts_with('s')), "%room = alloca [2 x i128], align 16");
    let unless_whole = |cast, ty: &Type| if *ty == Type::Integer(128) { "bitcast" } else { cast };
    let (extend, cut) = (
        unless_whole(if name.starts_with('s') { "sext" } else { "zext" }, from),
        unless_whole("trunc", to),
    );
    let put = |value: &str, at: &str| {
        format!(
            "{value}.wide = {extend} {from} {value} to i128\nstore i128 {value}.wide, ptr {at}, align 16"
        )
    };
    let take = |at: &str| {
        format!("%wide = load i128, ptr {at}, align 16\n%result = {cut} i128 %wide to {to}")
    };
    let code = match (name, from, to) {
        ("udiv" | "sdiv" | "urem" | "srem", Type::Integer(65..=128), _) => format!(
            "%second = getelementptr i8, ptr %room, i64 16\n{}\n{}
             call void @hpvm_dc_divide_wide(ptr %room, i32 {is_signed})\n{}",
            put("%a", "%room"),
            put("%b", "%second"),
            take(if name.ends_with("div") { "%room" } else { "%second" })
        ),
        ("uitofp" | "sitofp", Type::Integer(65..=128), _) => {
            format!(
                "{}\n%result = call {to} @hpvm_dc_wide_to_{to}(ptr %room, i32 {is_signed})",
                put("%a", "%room")
            )
        }
        ("fptoui" | "fptosi", _, Type::Integer(65..=128)) => {
            format!("call void @hpvm_dc_wide_from_{from}(ptr %room, {from} %a)\n{}", take("%room"))
        }
        _ => return None,
    };
    Some(format!("{room}\n{code}\nret {to} %result"))
}

/// The result's type, the arguments with the names of their parameters, and the body.
type Replacement<'a> = (Type, Vec<(Operand<'a>, &'static str)>, String);

fn replacement(instruction: &Instruction) -> Option<Replacement<'_>> {
    Some(match instruction.op() {
        Op::Call(ref call @ Call { ref arguments, .. }) => {
            let stem = stem(call.name()?).filter(|own| own.starts_with("mem"))?;
            let operands = arguments.first_chunk()?;
            (
                Type::Void,
                operands.iter().cloned().zip(["%to", "%from", "%count"]).collect(),
                copying(stem, operands),
            )
        }
        Op::Modify { name, at, value, access } => {
            let (Type::Integer(bits) | Type::Float(bits)) = value.ty else { return None };
            let order = if access.order?.acquires || access.order?.releases {
                "seq_cst"
            } else {
                "monotonic"
            };
            let body = retrying(name, &value.ty, bits)?.replace("ORDER", order);
            (value.ty.clone(), vec![(at, "%at"), (value, "%value")], body)
        }
        Op::Binary { name, left, right, .. } => {
            let body = wide(name, &left.ty, &left.ty)?;
            (left.ty.clone(), vec![(left, "%a"), (right, "%b")], body)
        }
        Op::Cast { name, from, to } => {
            let body = wide(name, &from.ty, &to)?;
            (to, vec![(from, "%a")], body)
        }
        _ => return None,
    })
}

pub fn for_opencl(module: &mut Module) {
    run(module, |_| true);
}

/// LLVM expands the others itself.
pub fn for_gpu(module: &mut Module) {
    run(module, |instruction| {
        ["uitofp", "sitofp", "fptoui", "fptosi"].iter().any(|name| instruction.is(name))
    });
}

fn run(module: &mut Module, is_lacking: fn(&Instruction) -> bool) {
    let mut added = Vec::new();
    for instruction in module
        .definitions_mut()
        .flat_map(|own| own.instructions_mut())
        .filter(|own| is_lacking(own))
    {
        let Some((result, arguments, body)) = replacement(instruction) else { continue };
        let name = format!("@hpvm_dc.step{}", added.len());
        let parameters = arguments.iter().map(|(own, name)| format!("{} {name}", own.ty));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        added.push(format!("define {result} {name}({parameters}) {{\nstart:\n{body}\n}}\n"));
        let arguments =
            arguments.iter().map(|own| own.0.to_string()).collect::<Vec<_>>().join(", ");
        instruction.text = format!("call {result} {name}({arguments})");
    }
    module.add(&(added.concat() + DECLARATIONS));
    for function in module.definitions_mut().filter(|own| own.name.starts_with("@hpvm_dc.step")) {
        function.attributes.push("alwaysinline".into());
    }
}
