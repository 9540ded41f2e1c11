//! Runs a kernel: checks its arguments, moves them to the device, and brings them back.
#![allow(unsafe_code)]

use super::{
    arguments::{self, Argument, invalid, numbered},
    program::Program,
    refusals, staging,
};
use crate::base::error::Result;

/// # Safety
/// The kernel is safe to run with these arguments. Those that come back are writable, and no other
/// thread uses them meanwhile.
pub unsafe fn launch(
    program: &Program,
    kernel: &str,
    threads: [usize; 3],
    arguments: Vec<Argument>,
) -> Result {
    arguments::check(program, kernel, &arguments)?;
    if threads.contains(&0) {
        return Ok(());
    }
    if threads
        .into_iter()
        .try_fold(1, usize::checked_mul)
        .is_none_or(|all| all > isize::MAX as usize)
    {
        return Err(invalid(format!("{threads:?} threads are too many; is a count negative?")));
    }
    let (mut staged, mut handles) = (Vec::new(), Vec::new());
    for (index, argument) in arguments.iter().enumerate() {
        let handle = staging::stage(&program.queue, argument, &mut staged);
        let handle = handle.map_err(|error| error.about(numbered(index)))?;
        handles.push(handle.unwrap_or_default().0.to_ne_bytes());
    }
    let values = arguments.iter().zip(&handles).map(|(argument, handle)| match *argument {
        Argument::Value(_, bytes) => bytes,
        _ => handle.as_slice(),
    });
    // SAFETY: the caller's promise, and the memory of each handle is alive.
    unsafe { program.module.run(kernel, threads, &values.collect::<Vec<_>>()) }?;
    refusals::check(&program.manifest, &arguments, &staged)?;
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
