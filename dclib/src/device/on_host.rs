//! Runs a kernel's threads on the calling thread. Those that wait at a barrier each have a stack.
#![allow(unsafe_code)]

use super::grid::Size;
use crate::base::{
    abi,
    error::{Code, Error, Result},
    os::memory::Mapping,
};
use std::{cell::Cell, mem::MaybeUninit, ptr};

/// It takes memory only as far as it is used.
const STACK_SIZE: usize = 1 << 20;
/// Below each stack, so that an overflow is a fault.
const GUARD_SIZE: usize = 64 << 10;

type Context = MaybeUninit<libc::ucontext_t>;

/// Several stacks use it, so all that changes is in cells.
struct Run<'a> {
    thread: *mut abi::hpvm_dc_thread,
    size: [usize; 3],
    group: [usize; 3],
    /// Gives whether to go on.
    kernel: &'a dyn Fn() -> bool,
    /// The current group's first thread, and how many of its threads have started and have ended.
    corner: Cell<[usize; 3]>,
    started: Cell<usize>,
    ended: Cell<usize>,
    has_stopped: Cell<bool>,
    /// The one that runs, whether it has reached a barrier, and where it goes back to.
    current: Cell<*mut Context>,
    waits: Cell<bool>,
    scheduler: *mut Context,
}

thread_local! {
    static RUN: Cell<*const Run<'static>> = const { Cell::new(ptr::null()) };
}

/// The place of the one with this index, among so many along each side.
fn place(index: usize, [x, y, _]: [usize; 3]) -> [usize; 3] {
    [index % x, index / x % y, index / x / y]
}

fn current<'a>() -> Option<&'a Run<'a>> {
    // SAFETY: it is set only while `run` has it.
    unsafe { RUN.get().as_ref() }
}

pub fn group_size(dimension: usize) -> usize {
    current().and_then(|run| run.group.get(dimension).copied()).unwrap_or(1)
}

pub fn barrier() {
    if let Some(run) = current().filter(|run| !run.current.get().is_null()) {
        // SAFETY: the thread outlives the run, and both contexts are the run's.
        unsafe {
            let id = (*run.thread).id;
            run.waits.set(true);
            libc::swapcontext(run.current.get().cast(), run.scheduler.cast());
            (*run.thread).id = id;
        }
    }
}

/// Runs the group's threads that have not started, one after the other.
extern "C" fn work() {
    let Some(run) = current() else { return };
    while run.started.get() < run.group.iter().product() && !run.has_stopped.get() {
        let local = place(run.started.replace(run.started.get() + 1), run.group);
        let id = [0, 1, 2].map(|axis| run.corner.get()[axis] + local[axis]);
        if id.iter().zip(run.size).all(|(&own, count)| own < count) {
            // SAFETY: the thread outlives the run.
            unsafe { (*run.thread).id = id };
            run.has_stopped.set(!(run.kernel)());
        }
        run.ended.set(run.ended.get() + 1);
    }
}

struct Fiber {
    context: Box<Context>,
    stack: Mapping,
}

impl Fiber {
    fn new() -> Result<Self> {
        let stack = Mapping::new(GUARD_SIZE + STACK_SIZE, GUARD_SIZE);
        let stack = stack.ok_or(Error::new(
            Code::OutOfMemory,
            "there is no room for the threads' stacks; use smaller groups",
        ))?;
        stack.avoid_huge_pages();
        // SAFETY: the pages are the mapping's first, and nothing lies in them.
        unsafe { libc::mprotect(stack.start().pointer(), GUARD_SIZE, libc::PROT_NONE) };
        Ok(Self { context: Box::new(Context::zeroed()), stack })
    }

    /// Has it start with `work`, and go back to the scheduler after that.
    fn reset(&mut self, run: &Run) {
        let context = self.context.as_mut_ptr();
        // SAFETY: the context is filled in first, and no frame on the stack is in use.
        unsafe {
            libc::getcontext(context);
            (*context).uc_stack.ss_sp = (self.stack.start() + GUARD_SIZE).pointer();
            (*context).uc_stack.ss_size = STACK_SIZE;
            (*context).uc_link = run.scheduler.cast();
            libc::makecontext(context, work, 0);
        }
    }

    /// Gives whether it has stopped at a barrier.
    fn resume(&mut self, run: &Run) -> bool {
        run.current.set(&raw mut *self.context);
        // SAFETY: it has been reset, or waits in `barrier`.
        unsafe { libc::swapcontext(run.scheduler.cast(), self.context.as_ptr()) };
        run.waits.take()
    }
}

fn run_group(run: &Run, fibers: &mut Vec<Fiber>) -> Result {
    let (count, mut waiting) = (run.group.iter().product(), 0);
    while run.started.get() < count && !run.has_stopped.get() {
        fibers.extend((waiting == fibers.len()).then(Fiber::new).transpose()?);
        fibers[waiting].reset(run);
        waiting += usize::from(fibers[waiting].resume(run));
    }
    while run.ended.get() < count && !run.has_stopped.get() {
        if run.ended.get() > 0 {
            let message = format!(
                "in the group at {:?}, {} threads have ended while the others wait at a barrier; launch whole groups, and have all threads reach each barrier",
                run.corner.get(),
                run.ended.get()
            );
            return Err(Error::new(Code::KernelFailed, message));
        }
        for fiber in fibers[..waiting].iter_mut().take_while(|_| !run.has_stopped.get()) {
            fiber.resume(run);
        }
    }
    Ok(())
}

/// # Safety
/// `thread` is valid throughout, and `kernel` does not unwind.
pub unsafe fn run(
    thread: *mut abi::hpvm_dc_thread,
    size: Size,
    kernel: &dyn Fn() -> bool,
) -> Result {
    let (group, mut scheduler, mut fibers) =
        (size.group.unwrap_or([1; 3]), Context::zeroed(), Vec::new());
    let run = Run {
        thread,
        size: size.threads,
        group,
        kernel,
        corner: Cell::default(),
        started: Cell::default(),
        ended: Cell::default(),
        has_stopped: Cell::default(),
        current: Cell::new(ptr::null_mut()),
        waits: Cell::default(),
        scheduler: &raw mut scheduler,
    };
    let outer = RUN.replace((&raw const run).cast());
    let groups = [0, 1, 2].map(|axis| size.threads[axis].div_ceil(group[axis]));
    let result =
        (0..groups.iter().product()).take_while(|_| !run.has_stopped.get()).try_for_each(|index| {
            let own = place(index, groups);
            run.corner.set([0, 1, 2].map(|axis| own[axis] * group[axis]));
            [&run.started, &run.ended].iter().for_each(|count| count.set(0));
            if group == [1; 3] {
                work();
                return Ok(());
            }
            run_group(&run, &mut fibers)
        });
    RUN.set(outer);
    result
}
