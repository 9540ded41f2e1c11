//! Checks the manual against the product: its examples, its tutorial, its error codes and its links.

mod codes;
mod examples;
mod links;
mod page;
mod tutorial;

use libtest_mimic::{Arguments, Trial};

fn trial(name: &str, check: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(format!("docs::{name}"), move || {
        check();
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
