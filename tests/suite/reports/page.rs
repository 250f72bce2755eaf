//! The page and the picture in headless Chromium.

use serde_json::{Value, json};

use super::fixture::{AWKWARD, Record, Saved, capture, node, span};
use crate::support;

/// What a reader sees in an export, which must cause no error and no request.
fn browse(saved: &Saved, extension: &str) -> Option<Value> {
    let script = include_str!("../../tools/page.js");
    let mut node = node(
        "chromium",
        script,
        &["DEVCLOCK_PLAYWRIGHT", "DEVCLOCK_CHROMIUM"],
    )?;
    let seen = support::json(node.arg(saved.export(extension)));
    assert_eq!([&seen["errors"], &seen["requests"]], [&json!([]); 2]);
    Some(seen)
}

/// The pixels of each name in the legend.
fn pixels(state: &Value) -> Vec<u64> {
    let names = state["names"].as_array().unwrap().iter();
    names.map(|name| name["pixels"].as_u64().unwrap()).collect()
}

fn says(value: &Value, words: &str) -> bool {
    value.as_str().unwrap().contains(words)
}

/// Lanes in which `compute` takes three times as long as `load`, in turns.
fn tiles(lanes: usize, tiles: u32) -> Saved {
    let tile = |at: u32| {
        let compute = Record {
            payload: Some(77),
            ..span(1, at + 100, at + 400)
        };
        [span(0, at, at + 100), compute]
    };
    let lane = (0..tiles).flat_map(|nth| tile(nth * 400)).collect();
    Saved::lanes(&["load", "compute"], vec![lane; lanes])
}

fn assert_three_to_one(state: &Value) {
    let pixels = pixels(state);
    let ratio = pixels[0] as f64 / pixels[1] as f64;
    assert!((2.7..3.3).contains(&ratio), "{pixels:?}");
}

#[test]
fn the_page_loads_zooms_pans_hovers_and_filters() {
    let Some(seen) = browse(&tiles(6, 2), "html") else {
        return;
    };
    assert_three_to_one(&seen["loaded"]);
    assert_eq!(seen["histograms"], 2);
    for words in ["compute\n300 ns", "on unit", "payload 77"] {
        assert!(says(&seen["tip"], words), "{}", seen["tip"]);
    }
    assert_ne!(pixels(&seen["zoomed"]), pixels(&seen["loaded"]));
    assert_ne!(seen["panned"]["range"], seen["zoomed"]["range"]);
    assert_eq!(seen["reset"], seen["loaded"]);
    let all = pixels(&seen["loaded"]);
    assert_eq!(pixels(&seen["filtered"]), [0, all[1]]);
    assert_eq!(pixels(&seen["alone"]), [all[0], 0]);
}

#[test]
fn beyond_200_000_spans_the_page_summarises_and_says_so() {
    let Some(whole) = browse(&tiles(100, 1_000), "html") else {
        return;
    };
    assert!(says(&whole["tip"], "payload 77") && !says(&whole["text"], "summary"));
    let more = tiles(100, 1_001);
    let seen = browse(&more, "html").unwrap();
    assert!(says(&seen["text"], "The timeline is a summary") && says(&seen["text"], "100,100"));
    assert!(says(&seen["tip"], "not one span"));
    assert_three_to_one(&seen["loaded"]);
    assert!(more.export("svg").metadata().unwrap().len() < 300_000);
}

#[test]
fn awkward_names_stay_text_in_the_page_and_the_picture() {
    let saved = Saved::awkward();
    for extension in ["html", "svg"] {
        let Some(seen) = browse(&saved, extension) else {
            return;
        };
        for name in AWKWARD {
            let shown = name.replace('\u{1}', r"\u{1}").replace('\u{1b}', r"\u{1b}");
            assert!(
                says(&seen["text"], &shown.replace('\n', r"\n")),
                "{extension}: {name:?}"
            );
        }
    }
}

#[test]
fn an_empty_capture_makes_a_page_and_a_picture_that_say_so() {
    for extension in ["html", "svg"] {
        let Some(seen) = browse(&Saved::new(&capture(1)), extension) else {
            return;
        };
        assert!(says(&seen["text"], "0 records"));
    }
}
