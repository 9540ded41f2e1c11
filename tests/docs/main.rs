//! Checks the manual against the product: its examples, its tutorial, its error codes and its links.

mod codes;
mod examples;
mod links;
mod page;
mod tutorial;

use libtest_mimic::{Arguments, Trial};
use std::{panic, thread};

fn trial(name: &str, check: impl FnOnce() + Send + 'static) -> Trial {
    let name = format!("docs::{name}");
    Trial::test(name.clone(), move || {
        // A skipped test is called by its thread's name.
        let thread = thread::Builder::new().name(name).spawn(check)?;
        thread.join().unwrap_or_else(|failure| panic::resume_unwind(failure));
        Ok(())
    })
}

fn main() {
    let mut trials = vec![
        trial("codes::of_hetero_dc", codes::of_hetero_dc),
        trial("codes::of_the_library", codes::of_the_library),
        trial("codes::cannot_escape", codes::cannot_escape),
        trial("links::resolve", links::resolve),
        trial("links::lead_to_every_page", links::lead_to_every_page),
        trial("links::are_found_broken", links::are_found_broken),
        trial("tutorial::can_be_followed", tutorial::can_be_followed),
        trial("tutorial::finds_wrong_output", tutorial::finds_wrong_output),
    ];
    for (name, example) in examples::all() {
        trials.push(trial(&format!("examples::{name}"), move || examples::check(&example)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
