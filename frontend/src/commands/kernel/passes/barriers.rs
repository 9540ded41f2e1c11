//! Lets a thread fail while the rest of its group waits at a barrier.
//!
//! All threads of a group must reach the same barrier, so a thread cannot simply leave. A kernel
//! that has barriers and may fail becomes a loop around a single one. Each barrier and each return
//! jumps there, and if any thread has failed, all leave together. So does a failure from before the
//! kernel's start, since PoCL miscompiles such a loop if there is a way around it.
//!
//! Threads that come to that barrier from different places fail. A kernel is spared the loop if it
//! cannot fail, and its threads surely come from the same place.

use super::{
    divergence,
    markers::{BARRIER, FAILURE, failing},
};
use crate::commands::kernel::ir::{Block, Module, Type, flow, ssa};
use hpvm_format::kernels::PARTED;

const DECLARATIONS: &str = "declare void @hpvm_dc_begin_meetings()
    declare i1 @hpvm_dc_meet(i64, i32, i64)
    declare i64 @hpvm_dc_failure_after_meetings()";

/// The library's function that has the single barrier.
pub const MEET: &str = "@hpvm_dc_meet";

/// Which code a thread goes on with.
const NEXT: &str = "%dc.next";

/// Gives `function` a way to fail that is never taken, if it needs the loop all the same. PoCL
/// miscompiles some barriers that are under a condition.
pub fn require_loop(module: &mut Module, function: &str, is_opencl: bool) {
    let own = &module.functions[function];
    let is_needed = own.globals().any(|name| name == BARRIER)
        && (divergence::may_miss_barrier(module, own)
            || (is_opencl && divergence::has_conditional_barrier(own)));
    let mut places = is_needed.then_some("dc.parted");
    let Some(function) = module.functions.get_mut(function) else { return };
    function.rewrite(|instruction| {
        let own = instruction.call_of(BARRIER).and_then(|_| places.take())?;
        Some(format!("br i1 false, label %{own}, label %{own}.not\n{own}:\n{}\nunreachable\n{own}.not:\n{instruction}", failing(PARTED)))
    });
}

/// Has all threads of a kernel that is spared the loop meet before they return. Otherwise its last
/// branch joins the way around the kernel, and PoCL takes one thread's choice there for that of all.
pub fn close(module: &mut Module, body: &str) {
    let function =
        module.functions.get_mut(body).filter(|own| own.globals().any(|name| name == BARRIER));
    let Some(function) = function else { return };
    function.rewrite(|own| own.is("ret").then(|| "br label %dc.close".into()));
    Block::append(&mut function.blocks, &format!("dc.close:\ncall void {BARRIER}()\nret void"), "");
}

/// `body` may fail, and has all its barriers in itself.
pub fn run(module: &mut Module, body: &str) {
    let Some(function) = module.functions.get_mut(body) else { return };
    let mut variables = ssa::values(function, &module.layouts);
    let mut count = 0;
    let mut merged = function.clone();
    merged.rewrite(|instruction| {
        instruction.call_of(BARRIER)?;
        count += 1;
        Some(format!("{instruction}\nbr label %dc.after{count}\ndc.after{count}:"))
    });
    if count == 0 {
        return;
    }
    let fixed =
        merged.blocks[0].instructions.extract_if(.., |own| own.is("alloca")).collect::<Vec<_>>();
    let outside = fixed.iter().filter_map(|own| own.result.as_ref());
    outside
        .chain(merged.parameters.iter().map(|own| &own.name))
        .for_each(|name| _ = variables.remove(name));
    let live = flow::live_at_starts(&merged, |name| variables.contains_key(name));
    let after =
        merged.blocks.iter().zip(&live).filter(|(block, _)| block.label.starts_with("%dc.after"));
    let after: Vec<_> = after.map(|(_, live)| live).collect();
    variables.retain(|name, _| after.iter().any(|live| live.contains(name)));
    variables.insert(NEXT.into(), Type::Integer(32));

    let mut numbers = 1..;
    merged.rewrite(|instruction| {
        if instruction.is("ret") {
            return Some("br label %dc.return".into());
        }
        let number = instruction.call_of(BARRIER).and_then(|_| numbers.next())?;
        Some(format!("{NEXT} = add i32 {number}, 0\nbr label %dc.meet\ndc.wake{number}:"))
    });
    let cases = (1..=count).map(|number| format!("i32 {number}, label %dc.wake{number} "));
    let mut blocks = vec![Block { label: "%dc.begin".into(), instructions: fixed }];
    let code = format!(
        "call void @hpvm_dc_begin_meetings()
         %dc.failure.at = call ptr {FAILURE}()
         %dc.early = load i64, ptr %dc.failure.at, align 8
         %dc.is.early = icmp ne i64 %dc.early, 0
         {NEXT} = sext i1 %dc.is.early to i32
         br label %dc.choose
         dc.choose:
         switch i32 {NEXT}, label {} [ i32 -1, label %dc.return {}]
         dc.return:
         {NEXT} = add i32 -1, 0
         br label %dc.meet
         dc.meet:
         %dc.meet.own = load i64, ptr %dc.failure.at, align 8
         %dc.meet.any = call i1 {MEET}(i64 %dc.meet.own, i32 {NEXT}, i64 {PARTED})
         %dc.meet.done = icmp slt i32 {NEXT}, 0
         %dc.meet.ends = or i1 %dc.meet.any, %dc.meet.done
         br i1 %dc.meet.ends, label %dc.end, label %dc.choose
         dc.end:
         %dc.end.own = call i64 @hpvm_dc_failure_after_meetings()
         store i64 %dc.end.own, ptr %dc.failure.at, align 8
         ret void",
        merged.blocks[0].label,
        cases.collect::<String>()
    );
    Block::append(&mut blocks, &code, "");
    merged.blocks.splice(0..0, blocks);
    ssa::restore(&mut merged, &variables, "b");
    *function = merged;
    module.add(DECLARATIONS);
}
