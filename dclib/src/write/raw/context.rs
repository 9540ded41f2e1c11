//! Calls into generated code, which calls back through `ffi::writer` with the same context.

use super::{output::Output, task::Task};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Error, Result},
        os::{modules::has_address_sanitizer, stream_to},
        program::ProgramMemory,
    },
    types::{
        graph::Graph,
        tables::{Root, Type},
    },
};

/// A snapshot of this many bytes would not stay in the cache.
const UNCACHED: usize = 16 << 20;

const FRAME_MAGIC: [u8; 8] = *b"HPVMhook";

/// The state that the exported functions of the writer work on.
///
/// # Safety
/// Those functions take an `hpvm_dc_writer*` for a `Context<Self>`, and a hook's `buf` for a
/// `HookFrame<Self>`.
pub unsafe trait Callbacks: Default {
    /// What is kept of a hook while it runs.
    type HookCall;
}

/// What an `hpvm_dc_writer*` points to.
#[repr(C)]
pub struct Context<S> {
    /// First, so that generated code and Rust share one pointer.
    pub out: Output,
    /// A callback cannot return an error through generated code, so it leaves it here.
    failure: Option<Error>,
    pub graph: Graph,
    pub state: S,
}

impl<S: Callbacks> Context<S> {
    pub fn new(graph: Graph) -> Self {
        Self { out: Output::default(), failure: None, graph, state: S::default() }
    }

    #[inline(always)]
    pub fn memory(&self) -> ProgramMemory {
        self.graph.memory()
    }

    #[inline(always)]
    pub fn root(&self) -> Root {
        self.graph.root()
    }

    /// Runs a callback's `work` unless an earlier one has failed, and keeps its failure.
    #[inline(always)]
    pub fn callback<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> T {
        if self.failure.is_some() {
            return T::default();
        }
        work(self).unwrap_or_else(|error| {
            self.failure = Some(error);
            T::default()
        })
    }

    #[inline]
    fn callbacks_result(&mut self) -> Result {
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    fn as_writer(&mut self) -> *mut abi::hpvm_dc_writer {
        std::ptr::from_mut(self).cast()
    }

    #[inline]
    pub fn copy_bytes(&mut self, at: Offset, from: Address, len: usize) {
        let memory = self.memory();
        self.out.bytes(at, len).copy_from_slice(memory.bytes(from, len));
    }

    /// See `ProgramMemory::copy_unknown`.
    pub fn copy_unknown_bytes(&mut self, at: Offset, from: Address, len: usize) {
        self.memory().copy_unknown(self.out.bytes(at, len), from);
    }

    /// `memcpy` bypasses the cache only by the size of one array, however many there are.
    pub fn copy_plain_array(&mut self, array: Task) {
        if self.out.used() < UNCACHED || has_address_sanitizer() {
            return self.copy_bytes(array.at, array.from, array.len());
        }
        let memory = self.memory();
        stream_to(self.out.bytes(array.at, array.len()), memory.bytes(array.from, array.len()));
    }

    /// Copies the plain data of one object, and nothing else.
    pub fn copy_values(&mut self, ty: Type, at: Offset, from: Address) {
        // SAFETY: as in `fix_up`.
        unsafe { self.memory().copy_values_to(ty, self.part(at).pointer(), from) }
    }

    /// Where a part of a reserved object lies. Its end cannot be checked: a base class has the
    /// size of a whole object, but its functions leave out its virtual bases.
    fn part(&self, at: Offset) -> Address {
        assert!(at.0 <= self.out.used());
        self.out.address(at)
    }

    /// Writes every byte of the task's objects, and queues what they point to.
    #[inline(always)]
    pub fn run(&mut self, Task { ty, at, from, count }: Task) -> Result {
        let Some(snapshot) = ty.raw().snapshot else {
            self.copy_bytes(at, from, count * ty.size());
            return Ok(());
        };
        debug_assert!(self.out.is_within_capacity(at, count * ty.size()));
        // SAFETY: the graph's promise and that of `Callbacks`; a task has its room.
        unsafe { snapshot(self.as_writer(), at.0 as u64, from.pointer(), count as u64) };
        self.callbacks_result()
    }

    /// Writes the pointers of objects whose other bytes are already in the buffer.
    pub fn fix_up(&mut self, Task { ty, at, from, count }: Task) -> Result {
        let Some(fixup) = ty.raw().fixup else { return Ok(()) };
        for offset in (0..count).map(|index| index * ty.size()) {
            // SAFETY: the graph's promise and that of `Callbacks`; a task has its room.
            unsafe { fixup(self.as_writer(), (at + offset).0 as u64, (from + offset).pointer()) };
        }
        self.callbacks_result()
    }

    /// Runs the hook of `ty` on `scratch`, which `call` keeps alive.
    pub fn call_hook(
        &mut self,
        ty: Type,
        (scratch, original): (Address, Address),
        call: S::HookCall,
    ) -> Result<Returned<S::HookCall>> {
        let hook = ty.binding().and_then(|binding| binding.hook);
        let hook = hook.ok_or_else(|| Error::internal("a hooked type has no hook"))?;
        let detail = abi::hpvm_dc_header { magic: FRAME_MAGIC, ..Default::default() };
        let mut frame =
            HookFrame { buf: abi::HpvmBuf { detail }, context: self, call, threw: false };
        // SAFETY: the generated function casts both objects back to `ty`, and catches exceptions.
        unsafe { hook((&raw mut frame).cast(), scratch.pointer(), original.pointer()) };
        let stack_top = Address::of(&raw const frame);
        self.callbacks_result().map(|()| Returned {
            call: frame.call,
            threw: frame.threw,
            stack_top,
        })
    }
}

/// How a hook has ended.
pub struct Returned<Call> {
    pub call: Call,
    pub threw: bool,
    /// The hook's locals lay below this, however the compiler has inlined its callers.
    pub stack_top: Address,
}

/// What a hook's `buf` refers to.
#[repr(C)]
pub struct HookFrame<S: Callbacks> {
    buf: abi::HpvmBuf,
    context: *mut Context<S>,
    call: S::HookCall,
    threw: bool,
}

impl<S: Callbacks> HookFrame<S> {
    /// # Safety
    /// `buf` is a header, and nothing else refers to it.
    pub unsafe fn from_buf<'a>(buf: *mut abi::HpvmBuf) -> Option<&'a mut Self> {
        // SAFETY: only the header of a live frame has this magic.
        unsafe { ((*buf).detail.magic == FRAME_MAGIC).then(|| &mut *buf.cast()) }
    }

    pub fn parts(&mut self) -> (&mut Context<S>, &mut S::HookCall) {
        // SAFETY: the context is suspended in `call_hook` for as long as the frame lives.
        (unsafe { &mut *self.context }, &mut self.call)
    }

    pub fn threw(&mut self) {
        self.threw = true;
    }
}
