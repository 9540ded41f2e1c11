//! iceoryx2-peer BYTES BATCHES TRIPS: prints the nanoseconds of one hand-over, in the best batch. It
//! starts itself again as the other end, and does what `hand_over` in `bench/topics.cc` does.

use iceoryx2::prelude::*;
use std::{
    env,
    error::Error,
    mem::MaybeUninit,
    process::{self, Command},
    time::Instant,
};

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = env::args().skip(1).map(|word| word.parse()).collect::<Result<Vec<u64>, _>>()?;
    let &[bytes, batches, trips, ref parent @ ..] = &numbers[..] else {
        return Err("usage: iceoryx2-peer BYTES BATCHES TRIPS".into());
    };
    let (words, is_first) = (bytes as usize / 8, parent.is_empty());
    let id = parent.first().copied().unwrap_or(process::id().into());
    set_log_level(LogLevel::Error);
    let node = NodeBuilder::new().create::<ipc::Service>()?;
    let service = |is_forward: bool| -> Result<_, Box<dyn Error>> {
        let name: ServiceName = format!("hpvm-bench/{id}/{is_forward}").as_str().try_into()?;
        let builder = node.service_builder(&name).publish_subscribe::<[u64]>();
        let smallest = builder
            .max_publishers(1)
            .max_subscribers(1)
            .history_size(0)
            .subscriber_max_buffer_size(1);
        Ok(smallest.enable_safe_overflow(true).open_or_create()?)
    };
    let (outward, inward) = (service(is_first)?, service(!is_first)?);
    let publisher = outward.publisher_builder().initial_max_slice_len(words).create()?;
    let subscriber = inward.subscriber_builder().create()?;
    let other = is_first.then(|| {
        Command::new(env::current_exe()?).args(env::args().skip(1)).arg(id.to_string()).spawn()
    });
    let other = other.transpose()?;
    while outward.dynamic_config().number_of_subscribers() == 0 {
        std::thread::yield_now();
    }

    let receive = |trip: u64| -> Result<(), Box<dyn Error>> {
        loop {
            if let Some(sample) = subscriber.receive()? {
                return if sample[0] == trip { Ok(()) } else { Err("a wrong message".into()) };
            }
        }
    };
    let (mut loan, mut best) = (publisher.loan_slice_uninit(words)?, f64::INFINITY);
    for _ in 0..batches {
        let start = Instant::now();
        for trip in 0..trips {
            if !is_first {
                receive(trip)?;
            }
            loan.payload_mut()[0] = MaybeUninit::new(trip);
            // SAFETY: shared memory starts as zeros, and only the first word is read.
            unsafe { loan.assume_init() }.send()?;
            loan = publisher.loan_slice_uninit(words)?;
            if is_first {
                receive(trip)?;
            }
        }
        best = best.min(start.elapsed().as_nanos() as f64 / (2 * trips) as f64);
    }
    let Some(mut other) = other else {
        // Its last message would go with it.
        while outward.dynamic_config().number_of_subscribers() > 0 {
            std::thread::yield_now();
        }
        return Ok(());
    };
    drop(subscriber);
    println!("{best}");
    if other.wait()?.success() { Ok(()) } else { Err("the other end has failed".into()) }
}
