//! The memory in which a bundle's kernels report a failure, and leave what they print.
#![forbid(unsafe_code)]

use super::{
    printing,
    queue::{Memory, Queue},
};
use crate::base::{
    abi,
    address::Address,
    error::{self, Code, Error, Result},
};
use bytemuck::{Pod, Zeroable};
use hpvm_format::{
    WORD,
    header::Header,
    kernels::{Details, MOVED, OVERFLOWED, PARTED, REFUSED},
    schema::printable,
};
use std::{mem::offset_of, sync::Arc};

const PRINT_SIZE: usize = abi::HPVM_DC_PRINT_WORDS as usize * WORD;

/// `hpvm_dc_status` in `status.h`, which describes the fields.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    pub launch: u32,
    pub cause: u32,
    place: u32,
    printed_words: u32,
    thread: [u64; 3],
    lost_prints: u32,
    unused: u32,
}

const SIZE: usize = size_of::<Report>();
const _: () = assert!(SIZE == size_of::<abi::hpvm_dc_status>());

pub struct Status(Arc<dyn Memory>);

impl Status {
    pub fn new(queue: &Arc<dyn Queue>) -> Result<Self> {
        let memory = queue.clone().allocate(SIZE + PRINT_SIZE, WORD)?;
        memory.write(0, &[0; SIZE]).map(|()| Self(memory))
    }

    pub fn handle(&self) -> Address {
        self.0.handle()
    }

    /// Waits for the kernels, prints what they have left, and gives the first failure. It is then as new.
    pub fn take(&self) -> Result<Option<Report>> {
        let mut report = Report::default();
        self.0
            .read(0, bytemuck::bytes_of_mut(&mut report))
            .map_err(|error| error.about("while it ran"))?;
        if report.printed_words > 0 {
            let mut records = vec![0; PRINT_SIZE.min(report.printed_words as usize * WORD)];
            self.0.read(SIZE, &mut records)?;
            printing::print(&records);
        }
        if report.lost_prints > 0 {
            error::print(format_args!(
                "warning: {} calls of printf in a kernel were left out, since {PRINT_SIZE} bytes were waiting; print less in one launch",
                report.lost_prints
            ));
        }
        if report != Report::default() {
            self.0.write(0, &[0; SIZE])?;
        }
        Ok((report.launch != 0).then_some(report))
    }
}

impl Report {
    pub fn error(&self, details: &Details) -> Error {
        let cause = match self.cause {
            REFUSED => {
                return Error::new(
                    Code::WrongType,
                    "it has refused a snapshot that lies inside an argument, or that it has been given as bytes; give it one of the type that it asks for",
                );
            }
            MOVED => {
                let message = "the driver has moved a snapshot since its upload, so this and the later launches did nothing; use launch in place of start on this device";
                return Error::new(Code::Device, message);
            }
            OVERFLOWED => format!(
                "its stack of {} bytes has overflowed; if the recursion is to go so deep, give hetero-dc kernel a larger --stack-size",
                details.stack_size
            ),
            PARTED => "the threads of its group have not all reached the same barrier; have them all reach it, and do not return before it".into(),
            cause => {
                printable(details.text(cause).unwrap_or("it has overwritten the loader's memory"))
            }
        };
        let place = details.text(self.place).map(|own| printable(own) + ": ").unwrap_or_default();
        let [x, y, z] = self.thread;
        Error::new(Code::KernelFailed, format!("thread ({x}, {y}, {z}) has failed: {place}{cause}"))
    }
}

/// A kernel that has refused a snapshot says so in its header. That is reported once, and the
/// snapshot stays usable.
pub fn clear_refusal(snapshot: &dyn Memory, header: &Header) -> Result {
    let flags = header.without_kernel_refusal().flags;
    if flags == header.flags {
        Ok(())
    } else {
        snapshot.write(offset_of!(Header, flags), &flags.to_le_bytes())
    }
}

/// Gives the header as a kernel has left it, if that kernel has refused the snapshot.
pub fn take_refusal(snapshot: &dyn Memory) -> Result<Option<Header>> {
    let mut header = Header::default();
    snapshot.read(0, bytemuck::bytes_of_mut(&mut header))?;
    clear_refusal(snapshot, &header)?;
    Ok(header.kernel_refusal().map(|_| header))
}
