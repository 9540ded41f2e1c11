//! The functions of `topic.h`. An endpoint's handle is an `Arc`. A message or a loan lies in the
//! caller's struct, so that passing one allocates nothing.

use super::{
    arguments::{graph, require, text},
    device::Opened,
    errors::{ErrorOut, code, guarded, reported},
};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
    },
    device::{Accepted, DeviceSnapshot, Queue, gpu::cuda, opencl},
    topic::{
        Domain, Shared,
        publisher::{Loan, Publisher},
        subscriber::{Message, Subscriber},
    },
    types::tables::Root,
    write::Untracked,
};
use hpvm_format::header::{Header, MAX_SIZE};
use hpvm_topic::{
    Access, Count, Deadline, MAX_RECORDS, Name,
    pool::{Allocator, CustomAllocator, UNIT},
};
use std::{
    ffi::{CStr, c_char},
    mem::{ManuallyDrop, offset_of},
    sync::Arc,
    time::Duration,
};

const DEFAULT_DEPTH: u64 = 16;
/// A fixed allocator's default for its number of messages is its size over this, up to the next.
const SMALLEST_MESSAGE: usize = 256;
const DEFAULT_MESSAGES: usize = 1024;

/// Runs after the program's own static destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static END: extern "C" fn() = {
    extern "C" fn end() {
        quietly(crate::topic::leave_at_exit);
    }
    end
};

/// Borrows a handle. The `Option` is null.
type Handle<T> = ManuallyDrop<Option<Arc<T>>>;

trait Endpoint {
    const NAME: &str;
    fn shared(&self) -> &Shared;
}

impl Endpoint for Publisher {
    const NAME: &str = "publisher";
    fn shared(&self) -> &Shared {
        &self.shared
    }
}

impl Endpoint for Subscriber {
    const NAME: &str = "subscriber";
    fn shared(&self) -> &Shared {
        &self.shared
    }
}

fn quietly<T: Default>(work: impl FnOnce() -> T) -> T {
    guarded(|| Ok(work())).unwrap_or_default()
}

fn about(name: &Name) -> impl FnOnce(Error) -> Error {
    move |error| error.about(format_args!("topic \"{name}\""))
}

/// Puts the topic's name before any error.
#[inline(always)]
fn with<E: Endpoint, T>(
    handle: Option<&Arc<E>>,
    work: impl FnOnce(&Arc<E>) -> Result<T>,
) -> Result<T> {
    let endpoint = require(handle, E::NAME)?;
    let shared = endpoint.shared();
    shared.check_process().and_then(|()| work(endpoint)).map_err(about(&shared.topic.name))
}

fn ask<E: Endpoint, T: Default>(handle: &Handle<E>, question: impl FnOnce(&E) -> T) -> T {
    guarded(|| with(handle.as_ref(), |endpoint| Ok(question(endpoint)))).unwrap_or_default()
}

/// What a forked child has inherited is left alone, since its memory is the parent's.
fn close<E: Endpoint>(handle: Handle<E>, end: impl FnOnce(&E)) {
    if handle.as_ref().is_some_and(|endpoint| endpoint.shared().check_process().is_ok()) {
        quietly(|| ManuallyDrop::into_inner(handle).as_deref().map(end));
    }
}

#[inline]
fn deadline(nanoseconds: i64) -> Deadline {
    Deadline::after(Duration::from_nanos(u64::try_from(nanoseconds).unwrap_or(0)))
}

fn invalid(why: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(Code::InvalidArgument, why)
}

struct Callbacks(abi::hpvm_allocator);

// SAFETY: the header says that any thread may make the calls, one at a time.
unsafe impl Send for Callbacks {}

impl CustomAllocator for Callbacks {
    fn allocate(&mut self, len: usize, align: usize) -> Option<usize> {
        // SAFETY: the user vouches for the function and its context until the endpoint closes.
        Some(unsafe { self.0.allocate?(self.0.context, len, align) })
            .filter(|&offset| offset != usize::MAX)
    }

    fn deallocate(&mut self, offset: usize, len: usize) {
        // SAFETY: as above.
        self.0.deallocate.inspect(|call| unsafe { call(self.0.context, offset, len) });
    }

    fn resize(&mut self, offset: usize, len: usize, new_len: usize) -> bool {
        // SAFETY: as above.
        self.0.resize.is_some_and(|call| unsafe { call(self.0.context, offset, len, new_len) } != 0)
    }
}

fn allocator(raw: &abi::hpvm_allocator) -> Result<Allocator> {
    let (size, messages) = (raw.size as usize, raw.max_messages as usize);
    let custom: Option<Box<dyn CustomAllocator>> = match raw.kind {
        abi::HPVM_ALLOCATOR_DYNAMIC if size == 0 => return Ok(Allocator::DYNAMIC),
        abi::HPVM_ALLOCATOR_DYNAMIC => {
            return Ok(Allocator { size: size.min(MAX_SIZE) / UNIT * UNIT, ..Allocator::DYNAMIC });
        }
        abi::HPVM_ALLOCATOR_STATIC => None,
        abi::HPVM_ALLOCATOR_CUSTOM if raw.allocate.is_some() && raw.deallocate.is_some() => {
            Some(Box::new(Callbacks(*raw)))
        }
        _ => {
            return Err(invalid(
                "the allocator's kind is unknown, or it is custom and lacks allocate or deallocate",
            ));
        }
    };
    if !(SMALLEST_MESSAGE..=MAX_SIZE).contains(&size) || messages > MAX_RECORDS {
        return Err(invalid(format!(
            "the allocator has {size} bytes for {messages} messages; give it from {SMALLEST_MESSAGE} bytes \
             to 16 TiB, for at most {MAX_RECORDS}"
        )));
    }
    let messages =
        if messages == 0 { (size / SMALLEST_MESSAGE).min(DEFAULT_MESSAGES) } else { messages };
    Ok(Allocator { is_fixed: true, size: size / UNIT * UNIT, messages, custom })
}

/// # Safety
/// Its handle is what its kind says.
unsafe fn domain(raw: &abi::hpvm_domain) -> Result<Domain> {
    let handle = Address::of(raw.handle);
    // SAFETY: the caller's promise.
    let queue: Arc<dyn Queue> = unsafe {
        match raw.kind {
            abi::HPVM_DOMAIN_HOST => return Ok(Domain::Host),
            abi::HPVM_DOMAIN_DEVICE => {
                require(handle.pointer::<Opened>().as_ref(), "device")?.device.queue.clone()
            }
            abi::HPVM_DOMAIN_OPENCL => Arc::new(opencl::CommandQueue::of_user(handle)?),
            abi::HPVM_DOMAIN_CUDA => Arc::new(cuda::users_stream(handle)?),
            _ => return Err(invalid("the domain's kind is not an hpvm_domain_kind")),
        }
    };
    Ok(Domain::Device(queue, Accepted { vtables: raw.accept_vtables != 0, untracked: false }))
}

fn opened<E>(
    name: &CStr,
    with_group: u32,
    error: ErrorOut,
    open: impl FnOnce(&Name) -> Result<E>,
) -> Option<Arc<E>> {
    let work = || {
        let name =
            Name::new(name.to_bytes(), if with_group == 0 { Access::User } else { Access::Group })?;
        open(&name).map(Arc::new).map_err(about(&name))
    };
    reported(error, work).ok()
}

/// An `hpvm_message` or an `hpvm_loan`.
#[repr(C)]
struct CallerOwned<T> {
    root: Address,
    buf: Address,
    device_buf: Address,
    sequence: u64,
    is_filled: u64,
    own: std::mem::MaybeUninit<T>,
}

const _: () = assert!(
    size_of::<CallerOwned<Message>>() <= size_of::<abi::hpvm_message>()
        && size_of::<CallerOwned<Loan>>() <= size_of::<abi::hpvm_loan>()
        && offset_of!(CallerOwned<Message>, is_filled) == offset_of!(abi::hpvm_message, detail)
        && offset_of!(CallerOwned<Loan>, device_buf) == offset_of!(abi::hpvm_loan, device_buf)
);

impl<T> CallerOwned<T> {
    #[inline(always)]
    fn clear(&mut self) {
        (self.root, self.buf, self.device_buf, self.sequence, self.is_filled) = Default::default();
    }

    /// `buf` is null or a snapshot that `own` keeps alive.
    #[inline(always)]
    fn fill(&mut self, (buf, device_buf): (Address, Address), own: T) {
        // SAFETY: see above.
        let header = unsafe { buf.pointer::<Header>().as_ref() };
        (self.root, self.buf) =
            (header.map_or(Address::NULL, |header| buf + header.root as usize), buf);
        (self.device_buf, self.is_filled) = (device_buf, 1);
        self.own.write(own);
    }

    #[inline(always)]
    fn get(&mut self) -> Option<&mut T> {
        // SAFETY: `fill` has written it.
        (self.is_filled == 1).then(|| unsafe { self.own.assume_init_mut() })
    }

    #[inline(always)]
    fn take(&mut self) -> Option<ManuallyDrop<T>> {
        // SAFETY: `fill` has written it, and it is read once.
        let own = (self.is_filled == 1)
            .then(|| ManuallyDrop::new(unsafe { self.own.assume_init_read() }));
        self.clear();
        own
    }

    #[inline(always)]
    fn release(&mut self, shared: impl FnOnce(&T) -> &Shared) {
        if let Some(own) = self.take().filter(|own| !shared(own).topic.is_inherited()) {
            quietly(|| drop(ManuallyDrop::into_inner(own)));
        }
    }
}

#[inline(always)]
fn places(start: Address, on_device: Option<&DeviceSnapshot>) -> (Address, Address) {
    (start, on_device.map_or(Address::NULL, |snapshot| Address::of(snapshot)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_publisher_open_v2(
    name: *const c_char,
    root: Root,
    options: Option<&abi::hpvm_publisher_options>,
    error: ErrorOut,
) -> Address {
    let options = options.copied().unwrap_or_default();
    let untracked = if options.null_untracked == 0 { Untracked::Refuse } else { Untracked::Null };
    // SAFETY: the caller passes a string, and a domain's handle.
    into_handle(opened(unsafe { text(name) }, options.with_group, error, |name| unsafe {
        Publisher::open(
            name,
            root,
            domain(&options.domain)?,
            allocator(&options.allocator)?,
            (untracked, options.migrates()),
            options.keep_last as usize,
        )
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_subscriber_open_v2(
    name: *const c_char,
    root: Root,
    options: Option<&abi::hpvm_subscriber_options>,
    error: ErrorOut,
) -> Address {
    let options = options.copied().unwrap_or_default();
    let depth = if options.depth == 0 { DEFAULT_DEPTH } else { options.depth };
    // SAFETY: the caller passes a string, and a domain's handle.
    into_handle(opened(unsafe { text(name) }, options.with_group, error, |name| unsafe {
        let (domain, allocator) = (domain(&options.domain)?, allocator(&options.allocator)?);
        Subscriber::open(
            name,
            root,
            domain,
            allocator,
            (depth, options.hold_back != 0),
            options.migrates(),
        )
    }))
}

fn into_handle<E>(endpoint: Option<Arc<E>>) -> Address {
    endpoint.map_or(Address::NULL, |own| Address::of(Arc::into_raw(own)))
}

/// # Safety
/// `raw` is null or came from `into_handle`, and has not been closed.
#[inline(always)]
unsafe fn handle<E>(raw: *const E) -> Handle<E> {
    // SAFETY: the caller's promise.
    ManuallyDrop::new((!raw.is_null()).then(|| unsafe { Arc::from_raw(raw) }))
}

/// Defines functions whose first parameter is an endpoint's handle.
macro_rules! on_endpoint {
    ($(fn $name:ident($own:ident: $endpoint:ty $(, $parameter:ident: $ty:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($own: *const $endpoint $(, $parameter: $ty)*) $(-> $result)? {
            // SAFETY: the caller passes null or an open handle.
            let $own = unsafe { handle($own) };
            $body
        }
    )*};
}

on_endpoint! {
    fn hpvm_dc_publish_v2(own: Publisher, object: Address, root: Root, timeout: i64, error: ErrorOut) -> u32 {
        code(error, || with(own.as_ref(), |own| {
            // SAFETY: the caller passes an object of the root's type.
            own.publish(unsafe { graph(object, root) }?, &mut deadline(timeout))
        }))
    }

    fn hpvm_dc_set_prototype_v2(own: Publisher, object: Address, root: Root, error: ErrorOut) -> u32 {
        code(error, || with(own.as_ref(), |own| {
            // SAFETY: the caller passes an object of the root's type.
            own.set_prototype(unsafe { graph(object, root) }?)
        }))
    }

    fn hpvm_publish_device_buf(own: Publisher, buf: &mut Option<Box<DeviceSnapshot>>, timeout: i64, error: ErrorOut) -> u32 {
        code(error, || with(own.as_ref(), |own| {
            let mut snapshot = buf.take().map(|boxed| *boxed);
            let result = own.publish_from_device(&mut snapshot, &mut deadline(timeout));
            *buf = snapshot.map(Box::new);
            result
        }))
    }

    fn hpvm_borrow(own: Publisher, loan: &mut CallerOwned<Loan>, error: ErrorOut) -> u32 {
        loan.clear();
        code(error, || {
            let lent = with(own.as_ref(), Publisher::lend)?;
            loan.fill(places(lent.start(), lent.on_device()), lent);
            Ok(())
        })
    }

    fn hpvm_publish_loan(own: Publisher, loan: &mut CallerOwned<Loan>, timeout: i64, error: ErrorOut) -> u32 {
        code(error, || with(own.as_ref(), |own| {
            let lent = loan.get().ok_or_else(|| invalid("the loan is empty; borrow one first"))?;
            if !Arc::ptr_eq(own, &lent.publisher) {
                return Err(invalid("the loan is from another publisher; publish it with that one"));
            }
            lent.publish(&mut deadline(timeout))?;
            loan.release(|lent| &lent.publisher.shared);
            Ok(())
        }))
    }

    fn hpvm_wait_for_subscribers(own: Publisher, count: usize, timeout: i64, error: ErrorOut) -> u32 {
        code(error, || with(own.as_ref(), |own| {
            let why = || format!("fewer than {count} subscribers have come; start them, or wait longer");
            let have_come = own.shared.topic.wait_for_subscribers(count, &mut deadline(timeout));
            have_come.then_some(()).ok_or_else(|| Error::new(Code::TimedOut, why()))
        }))
    }

    fn hpvm_publisher_in_use(own: Publisher) -> u64 {
        ask(&own, |own| own.in_use() as u64)
    }

    fn hpvm_publisher_stats(own: Publisher) -> abi::hpvm_topic_stats {
        ask(&own, stats)
    }

    fn hpvm_publisher_close(own: Publisher) {
        close(own, Publisher::close);
    }

    fn hpvm_take(own: Subscriber, timeout: i64, message: &mut CallerOwned<Message>, error: ErrorOut) -> u32 {
        message.clear();
        let mut error = error;
        let take = || with(own.as_ref(), |own| own.take(&mut deadline(timeout)));
        match reported(error.as_deref_mut(), take) {
            Ok(Some((sequence, taken))) => {
                message.sequence = sequence;
                message.fill(places(taken.start(), taken.on_device()), taken);
                abi::HPVM_OK
            }
            Ok(None) => no_message(error),
            Err(code) => code as u32,
        }
    }

    fn hpvm_subscriber_descriptor(own: Subscriber, error: ErrorOut) -> i32 {
        reported(error, || with(own.as_ref(), |own| Ok(own.reader.descriptor()?))).unwrap_or(-1)
    }

    fn hpvm_subscriber_waiting(own: Subscriber) -> u64 {
        ask(&own, |own| own.reader.waiting())
    }

    fn hpvm_subscriber_dropped(own: Subscriber) -> u64 {
        ask(&own, Subscriber::dropped)
    }

    fn hpvm_subscriber_stats(own: Subscriber) -> abi::hpvm_topic_stats {
        ask(&own, stats)
    }

    fn hpvm_subscriber_close(own: Subscriber) {
        close(own, Subscriber::close);
    }
}

/// This is the usual answer to a poll, so it allocates nothing and writes little.
#[inline(always)]
fn no_message(error: ErrorOut) -> u32 {
    const WHY: &CStr = c"no message has come in time";
    if let Some(error) = error.map(|error| error.as_mut_ptr()) {
        // SAFETY: there is room for an error, whose message is longer than this.
        unsafe {
            (*error).code = abi::HPVM_ERROR_TIMED_OUT;
            (&raw mut (*error).message)
                .cast::<c_char>()
                .copy_from_nonoverlapping(WHY.as_ptr(), WHY.count_bytes() + 1);
        }
    }
    abi::HPVM_ERROR_TIMED_OUT
}

fn stats(endpoint: &impl Endpoint) -> abi::hpvm_topic_stats {
    let status = endpoint.shared().topic.status();
    abi::hpvm_topic_stats {
        publishers: status.publishers.len() as u64,
        subscribers: status.subscribers.len() as u64,
        published: status.published,
        copies: status.counts[Count::Copies as usize],
        private_copies: status.counts[Count::PrivateCopies as usize],
        shared_bytes: status.bytes,
        ..Default::default()
    }
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_loan_release(loan: &mut CallerOwned<Loan>) {
    loan.release(|own| &own.publisher.shared);
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_message_time(message: &CallerOwned<Message>) -> i64 {
    // SAFETY: `fill` has written it.
    (message.is_filled == 1)
        .then(|| unsafe { message.own.assume_init_ref() })
        .map_or(0, |own| own.time as i64)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_message_release(message: &mut CallerOwned<Message>) {
    message.release(|own| &own.subscriber.shared);
}
