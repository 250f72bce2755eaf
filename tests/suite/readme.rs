//! The README's code is the code of examples/first, and it runs.

use std::time::Instant;

use crate::vulkan::adapters;

#[path = "../../examples/first/host.rs"]
mod host;

#[test]
fn the_first_example_gives_a_time_inside_the_hosts() {
    if !adapters().is_empty() {
        let began = Instant::now();
        let ns = host::run().unwrap();
        assert!(
            (1..=began.elapsed().as_nanos()).contains(&ns.into()),
            "{ns}"
        );
    }
}

#[test]
fn the_readme_shows_that_example() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let sources = [
        include_str!("../../examples/first/src/lib.rs"),
        include_str!("../../examples/first/host.rs"),
    ];
    let blocks = include_str!("../../README.md").split("```rust").skip(1);
    let blocks: Vec<&str> = blocks
        .map(|block| block.split("```").next().unwrap().trim())
        .collect();
    assert!(blocks.len() >= sources.len());
    for (block, source) in blocks.into_iter().zip(sources) {
        assert!(
            unindented(source).contains(&unindented(block)),
            "not in the example:\n{block}"
        );
    }
}
