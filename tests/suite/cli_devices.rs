use crate::support::{devclock, json};

#[test]
fn the_cpu_is_always_listed() {
    let listing = json(devclock().args(["devices", "--json"]));
    let devices = listing["devices"].as_array().unwrap();
    assert!(devices.iter().any(|device| device["id"] == "cpu"));
    assert!(listing["unavailable"].is_array());
}
