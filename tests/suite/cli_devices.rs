use crate::support::{devclock, json};

#[test]
fn the_cpu_is_always_listed() {
    let listing = json(devclock().args(["devices", "--json"]));
    let devices = listing["devices"].as_array().unwrap();
    assert!(devices.iter().any(|device| device["id"] == "cpu"));
    assert!(listing["unavailable"].is_array());
}

#[cfg(target_os = "linux")]
#[test]
fn without_nvidias_driver_the_command_starts_and_gives_the_cause_and_the_fix() {
    let says = |command: &mut std::process::Command, cause: &str| {
        let listing = json(command.args(["devices", "--json"]));
        let missing = listing["unavailable"].as_array().unwrap();
        let cuda = missing.iter().find(|missing| missing["backend"] == "cuda");
        let reason = cuda.unwrap()["reason"].as_str().unwrap();
        for words in [
            "libcuda.so.1 did not load",
            cause,
            "install NVIDIA's driver",
        ] {
            assert!(reason.contains(words), "{reason}");
        }
    };
    let folder = tempfile::tempdir().unwrap();
    let damaged = folder.path().join("libcuda.so.1");
    std::fs::write(&damaged, "").unwrap();
    says(
        devclock().env("LD_LIBRARY_PATH", folder.path()),
        damaged.to_str().unwrap(),
    );

    // SAFETY: the system's library of this name is NVIDIA's driver.
    match unsafe { libloading::Library::new("libcuda.so.1") } {
        Ok(driver) => {
            std::mem::forget(driver);
            crate::support::skipped("a system without libcuda", "this one has it");
        }
        Err(_) => says(&mut devclock(), "No such file"),
    }
}

#[test]
fn cuda_and_vulkan_devices_have_uuids() {
    use devclock_host::backend::{self, Backend};
    use devclock_host::capture::{Calibration, Capture};

    let listing = json(devclock().args(["devices", "--json"]));
    for (at, info) in backend::list().devices.into_iter().enumerate() {
        let reported = info.uuid.and_then(|uuid| {
            let capture = Capture::new(Calibration::unknown("any").with_uuid(uuid));
            capture.decode().devices.remove(0).uuid
        });
        assert_eq!(listing["devices"][at].get("uuid"), Some(&reported.into()));
        if matches!(info.id.backend, Backend::Cuda | Backend::Vulkan) {
            assert!(info.uuid.is_some(), "{info:?}");
        }
    }
}
