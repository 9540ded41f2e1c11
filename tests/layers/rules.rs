//! Judges what a crate's modules use.

use crate::imports::{Crate, Names};
use std::collections::{BTreeMap, VecDeque};

/// From one part of a folder to another, with an example. A part is a file, a subfolder, or the
/// folder's own `mod.rs`.
type Arrows = BTreeMap<Names, BTreeMap<Names, String>>;

fn shown(module: &Names) -> String {
    if module.is_empty() { "the root".into() } else { module.join("::") }
}

pub fn faults(of: &Crate) -> Vec<String> {
    let (mut faults, mut folders) = (Vec::new(), BTreeMap::<Names, Arrows>::new());
    for (user, used) in of.uses() {
        let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
        let [from, to] = [&user, &used].map(|names| names[..names.len().min(shared + 1)].to_vec());
        let example = format!("{} uses {}", shown(&user), shown(&used));
        let layer = |part: &Names| of.layers.iter().position(|layer| *part == [layer.clone()]);
        if layer(&from).zip(layer(&to)).is_some_and(|(from, to)| from < to) {
            faults.push(format!("{example}, but lib.rs declares {} after {}", to[0], from[0]));
        } else {
            let arrows = folders.entry(user[..shared].into()).or_default();
            arrows.entry(from).or_default().entry(to).or_insert(example);
        }
    }
    for mut arrows in folders.into_values() {
        while let Some(start) = arrows.keys().next().cloned() {
            faults.extend(
                shortest_cycle(&arrows, &start)
                    .map(|steps| format!("a cycle: {}", steps.join(", "))),
            );
            arrows.remove(&start);
        }
    }
    faults
}

fn shortest_cycle<'a>(arrows: &'a Arrows, start: &'a Names) -> Option<Vec<&'a str>> {
    let (mut pending, mut seen) = (VecDeque::from([(start, Vec::new())]), Vec::new());
    while let Some((from, steps)) = pending.pop_front() {
        for (to, example) in arrows.get(from).into_iter().flatten() {
            let steps = [&steps[..], &[example.as_str()]].concat();
            if to == start {
                return Some(steps);
            }
            if !seen.contains(&to) {
                seen.push(to);
                pending.push_back((to, steps));
            }
        }
    }
    None
}
