//! Runs a kernel: checks its arguments, moves them to the device, and brings them back.
#![allow(unsafe_code)]

use super::{
    arguments::{self, Argument, invalid, numbered},
    grid::Size,
    pending::Started,
    program::Program,
    refusals,
    staging::{self, Staged},
    status::Status,
};
use crate::base::error::Result;
use hpvm_format::kernels::{LOADER_ENTRY, MOVED, REFUSED};
use std::sync::Arc;

/// A kernel whose arguments are on the device.
struct Ready<'a> {
    program: &'a Program,
    kernel: &'a str,
    size: Size,
    values: Vec<Vec<u8>>,
}

impl<'a> Ready<'a> {
    fn new(
        program: &'a Program,
        kernel: &'a str,
        size: Size,
        arguments: &[Argument],
        staged: &mut Vec<Staged>,
    ) -> Result<Self> {
        let values = arguments.iter().enumerate().map(|(index, argument)| {
            staging::stage(program, argument, staged).map_err(|error| error.about(numbered(index)))
        });
        Ok(Self { program, kernel, size, values: values.collect::<Result<_>>()? })
    }

    /// # Safety
    /// The kernel is safe to run with its arguments, which stay alive until it has ended.
    unsafe fn start(&self, status: &Status, number: u32) -> Result {
        let (mut values, listed) = (self.values.clone(), self.program.listed(self.kernel));
        let needs = listed.and_then(|own| own.1);
        let name = listed.map_or(self.kernel, |own| &own.0.name);
        if needs.is_some() {
            let words = [status.handle().0].into_iter().chain(self.size.threads);
            values.extend(
                words.map(|word| word.to_ne_bytes().into()).chain([number.to_ne_bytes().into()]),
            );
        }
        let name = [if needs.is_some() { LOADER_ENTRY } else { "" }, name].concat();
        let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
        // SAFETY: the caller's promise.
        unsafe {
            self.program.module.start(&name, &|limits| self.size.fitted(needs, limits), &values)
        }
    }
}

/// # Safety
/// The kernel is safe to run with these arguments. Those that come back are writable, and no other
/// thread uses them meanwhile.
pub unsafe fn launch(
    program: &Program,
    kernel: &str,
    size: Size,
    arguments: Vec<Argument>,
) -> Result {
    arguments::check(program, kernel, &arguments)?;
    program.pending.wait()?;
    if size.threads.contains(&0) {
        return Ok(());
    }
    let mut staged = Vec::new();
    let ready = Ready::new(program, kernel, size, &arguments, &mut staged)?;
    let run = || {
        program.pending.with_status(|status| {
            // SAFETY: the caller's promise, and `take` waits for the kernel.
            unsafe { ready.start(status, 1) }?;
            status.take()
        })
    };
    let mut report = run()?;
    // The kernel has then done nothing.
    if report.is_some_and(|own| own.cause == MOVED) {
        refusals::snapshots(&arguments, &staged).try_for_each(|(_, own)| own.memory.relocate())?;
        report = run()?;
    }
    let details = program.manifest.details.as_ref();
    if details.is_none() || report.is_some() {
        let refusal = refusals::check(&program.manifest, &arguments, &staged);
        report.is_none_or(|own| own.cause == REFUSED).then_some(refusal).transpose()?;
    }
    if let Some((report, details)) = report.zip(details) {
        return Err(report.error(details));
    }
    drop(arguments);

    // All is fetched before anything is stored, so that a failure changes nothing.
    let returning = staged.iter().filter(|own| own.comes_back && own.len > 0);
    let fetched = returning.map(|own| Ok((own, own.fetch()?))).collect::<Result<Vec<_>>>()?;
    for (own, buffer) in fetched {
        // SAFETY: the caller's promise, and the arguments that borrowed these bytes are gone.
        own.store(&buffer, unsafe { own.start.bytes_mut(own.len) });
    }
    Ok(())
}

/// Does not wait for the kernel.
///
/// # Safety
/// The kernel is safe to run with these arguments.
pub unsafe fn start(
    program: &Program,
    kernel: &str,
    size: Size,
    arguments: Vec<Argument>,
) -> Result {
    arguments::check(program, kernel, &arguments)?;
    let (mut snapshots, mut arrays) = (Vec::new(), Vec::new());
    let is_own = |pending| Arc::ptr_eq(pending, &program.pending);
    for (index, argument) in arguments.iter().enumerate() {
        match argument {
            Argument::Value(..) => {}
            Argument::Resident(own) if own.pending.as_ref().is_some_and(is_own) => {
                snapshots.push(own.memory.clone())
            }
            Argument::ResidentArray(_, own) if is_own(&own.pending) => {
                arrays.push(own.memory.clone())
            }
            _ => {
                let message = "a launch that does not wait takes only values, and what this program's Device has made with upload or array; make it so, or use launch";
                return Err(invalid(message.into()).about(numbered(index)));
            }
        }
    }
    if size.threads.contains(&0) {
        return Ok(());
    }
    let ready = Ready::new(program, kernel, size, &arguments, &mut Vec::new())?;
    let (manifest, module) = (program.manifest.clone(), program.module.clone());
    let started =
        Started { kernel: kernel.into(), manifest, snapshots, _arrays: arrays, _module: module };
    // SAFETY: the caller's promise, and `started` keeps the arguments alive.
    program.pending.add(started, |status, number| unsafe { ready.start(status, number) })
}
