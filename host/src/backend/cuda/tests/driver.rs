//! Finding the driver, its errors, contexts and modules.

use std::ffi::{CStr, c_char};

use super::*;
use crate::backend::cuda::discover::list;
use crate::backend::cuda::resources::{Memory, Stream};
use crate::backend::cuda::{Cuda, current};

#[test]
fn every_status_is_an_error_with_its_number() {
    let name = "driver::every_status_is_an_error_with_its_number";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let (mut device, kernel) = open();
    for (status, words) in [
        (
            46,
            "error 46, CUDA_ERROR_DEVICE_UNAVAILABLE (busy or unavailable)",
        ),
        (226, "error 226, CUDA_ERROR_CONTAINED"),
        (810, "error 810, CUDA_ERROR_MPS_CLIENT_TERMINATED"),
        (54_321, "error 54321, for which the driver has no name"),
    ] {
        for call in ["init_status", "launch_status", "fault"] {
            driver.set(call, status);
            let outcome = list().and_then(|_| launch(&mut *device, &kernel, ONE));
            says(outcome, words);
            if call == "fault" {
                says(device.wait(LIMIT), words);
            }
            driver.set(call, 0);
        }
    }
    driver.set("device_count", 0);
    says(list(), "the driver has no device; install NVIDIA's driver");
    says(current(), "the driver has no device");
}

#[test]
fn a_missing_function_is_named() {
    let name = "driver::a_missing_function_is_named";
    if StandIn::for_test(name, &["-DOLD", "-DTOO_OLD"]).is_some() {
        says(
            list(),
            "lacks cuStreamIsCapturing; install NVIDIA's driver for CUDA 10",
        );
    }
}

#[test]
fn a_driver_for_cuda_10_is_enough() {
    let name = "driver::a_driver_for_cuda_10_is_enough";
    let Some(driver) = StandIn::for_test(name, &["-DOLD"]) else {
        return;
    };
    let (mut device, kernel) = open();
    assert_eq!(device.info().uuid, Some([1; 16]));
    launch(&mut *device, &kernel, ONE).unwrap();
    drop((device, kernel));
    assert_eq!(driver.get("primary_references"), 0);
    driver.set_context(OWN);
    current().unwrap().upload(&[0_u32]).unwrap();
}

#[test]
fn a_device_leaves_the_thread_and_the_driver_as_it_found_them() {
    let name = "driver::a_device_leaves_the_thread_and_the_driver_as_it_found_them";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    driver.set_context(OWN);
    let (mut device, kernel) = open();
    let info = device.info();
    assert_eq!((&*info.name, &*info.driver), ("Stand-in", "CUDA 12.4"));
    let (buffer, mapped) = (
        device.upload(&[7_u32, 8]).unwrap(),
        device.map(3).unwrap().unwrap(),
    );
    for _ in 0..3 {
        launch(&mut *device, &kernel, ONE).unwrap();
    }
    assert_eq!((driver.get("launches"), driver.get("lookups")), (3, 1));
    assert_eq!(device.download::<u32>(&buffer).unwrap(), [7, 8]);
    driver.set("fault", 226);
    assert_eq!(device.download::<u32>(mapped.buffer()).unwrap(), [0; 3]);
    drop(device);
    assert_eq!(driver.get("primary_references"), 1);
    drop((kernel, buffer, mapped));
    for count in [
        "primary_references",
        "allocations",
        "modules",
        "capture_mode",
    ] {
        assert_eq!(driver.get(count), 0, "{count}");
    }
    assert_eq!(driver.context(), OWN);
}

#[test]
fn the_current_context_is_joined() {
    let name = "driver::the_current_context_is_joined";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    says(current(), "no current CUDA context; make yours current");

    let primary = open();
    driver.set_context(PRIMARY);
    let joined = current().unwrap();
    drop(primary);
    assert_eq!(driver.get("primary_references"), 1);
    drop(joined);

    driver.set("device_count", 2);
    driver.set_context(OWN);
    let mut device = Cuda::current().unwrap();
    assert_eq!(
        (device.context.raw, driver.get("primary_references")),
        (OWN, 0)
    );
    assert_eq!(
        (device.info().id.index, device.info().uuid),
        (1, Some([3; 16]))
    );
    let memory = Memory::on_device(&device.context, 4).unwrap();
    let stream = Stream::new(&device.context).unwrap();
    // SAFETY: the memory has four bytes.
    let elsewhere = std::thread::spawn(move || unsafe { stream.write(memory.address(), &[0; 4]) });
    elsewhere.join().unwrap().unwrap();

    let _outlives_the_context = device.upload_bytes(&[0; 4]).unwrap();
    driver.set_context(Handle::NULL);
    driver.set("own_context_id", 0);
    says(device.upload_bytes(&[0; 4]), "context was destroyed");
}

#[test]
fn wrong_modules_and_arguments_are_errors() {
    let name = "driver::wrong_modules_and_arguments_are_errors";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let (mut device, kernel) = open();
    let mut load = |ptx, entry| device.load(&Module::new().ptx(ptx), entry);
    says(
        load("nonsense", "fill"),
        "CUDA_ERROR_INVALID_PTX\nline 1: no kernel",
    );
    says(load("a\0b", "fill"), "NUL");
    says(load(PTX, "other"), "it has: fill");
    says(load(PTX, "fi\0ll"), "it has: fill");
    let unread = load(".entry odd(.param .texref a, .param .texref b) {}", "odd").unwrap();
    says(
        launch(&mut *device, &unread, ONE),
        "[8, 8] bytes, and the arguments make [8]",
    );
    // SAFETY: the launch is refused.
    says(unsafe { device.launch(&kernel, ONE, &[]) }, "[8] bytes");
    says(
        launch(&mut *open().0, &kernel, ONE),
        "kernel belongs to another device",
    );
    assert_eq!(driver.get("launches"), 0);
}

#[test]
fn the_built_in_kernels_suit_maxwell_and_pascal() {
    let name = "driver::the_built_in_kernels_suit_maxwell_and_pascal";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let handed = |major, module: Module<'_>, entry| {
        driver.set("major", major);
        open().0.load(&module, entry).unwrap();
        // SAFETY: the variable points at the stand-in's copy of the last module, which it keeps.
        let text = unsafe { CStr::from_ptr(*driver.variable::<*const c_char>("ptx")) };
        text.to_str().unwrap()
    };
    let built_in = crate::samples::module();
    let (volta, maxwell) = (
        handed(7, built_in, "time_work"),
        handed(5, built_in, "time_work"),
    );
    assert!(Some(volta) == built_in.ptx && maxwell.contains("\n.target sm_50\n"));
    assert!(handed(6, built_in, "time_work") == maxwell);
    assert!(
        handed(5, built_in.ptx(volta), "time_work") == volta,
        "a user's text was changed"
    );

    // CUDA 13 has dropped these GPUs.
    let ptxas = std::env::var_os("DEVCLOCK_PTXAS_12");
    if !have("ptxas-12", ptxas.is_some()) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let assemble = |text: &str, gpu: &str| {
        std::fs::write(folder.path().join("k.ptx"), text).unwrap();
        let mut command = Command::new(ptxas.as_ref().unwrap());
        let output = command
            .args(["-arch", gpu, "k.ptx"])
            .current_dir(&folder)
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for gpu in ["sm_50", "sm_61"] {
        let (assembled, log) = assemble(maxwell, gpu);
        assert!(assembled, "{gpu}: {log}");
        let (assembled, log) = assemble(volta, gpu);
        assert!(!assembled && log.contains(".target"), "{gpu}: {log}");
    }
}
