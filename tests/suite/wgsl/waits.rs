//! `devclock_wait_for` in WGSL.

use devclock_host::backend::vulkan::Wgsl;
use devclock_host::backend::{Arg, Grid, Module};
use rspirv::spirv::Op;

use crate::wgsl::on_vulkan;

/// A shader that runs `statements`, and then adds 1 to its word `x`.
fn compile(statements: &str) -> Result<Wgsl, String> {
    let source = format!(
        "struct Pair {{ flag: bool, parts: array<vec2<i32>, 2> }}
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            let x = data[i];
            {statements}
            data[i] = x + 1u;
        }}"
    );
    Wgsl::compile(&source).map_err(|error| error.to_string())
}

fn count(shader: &Wgsl, op: Op) -> usize {
    let module = rspirv::dr::load_bytes(shader.spirv()).unwrap();
    let code = module.all_inst_iter();
    code.filter(|line| line.class.opcode == op).count()
}

/// Values, with how many numbers each has.
const VALUES: [(&str, usize); 12] = [
    ("x", 1),
    ("data[i]", 1),
    ("i32(x)", 1),
    ("f32(x)", 1),
    ("x == 3u", 1),
    ("7", 1),
    ("vec3(x, 0u, 0u)", 3),
    ("vec4(f32(x))", 4),
    ("mat2x3(vec3(f32(x)), vec3(1.0))", 6),
    ("array(x, x, x, x, x)", 5),
    ("array(vec4(x), vec4(i))", 8),
    ("Pair(x > 1u, array(vec2(i32(x)), vec2(1)))", 5),
];

#[test]
fn a_wait_depends_on_every_number_of_its_value() {
    for (value, numbers) in VALUES {
        let shader = compile(&format!("devclock_wait_for({value});")).unwrap();
        let found = [Op::BitwiseXor, Op::MemoryBarrier].map(|op| count(&shader, op));
        assert_eq!(found, [numbers, 1], "{value}");
    }
}

#[test]
fn waits_change_no_result_even_for_the_word_that_they_branch_on() {
    let waits = VALUES.map(|(value, _)| format!("devclock_wait_for({value});\n"));
    let shader = compile(&waits.concat()).unwrap();
    let words: Vec<u32> = (0..64).map(|i| [i, 0x7FB5_A5A5][i as usize % 2]).collect();
    on_vulkan(|device| {
        let kernel = device.load(&Module::new().vulkan(shader.spirv()), "main");
        let (kernel, data) = (kernel.unwrap(), device.upload(&words).unwrap());
        // SAFETY: the kernel takes this one buffer.
        unsafe { device.launch(&kernel, Grid::linear(1, 64), &[Arg::buffer(&data)]) }.unwrap();
        let after = device.download::<u32>(&data).unwrap();
        assert!(words.iter().map(|word| word + 1).eq(after));
    });
}

#[test]
fn a_wait_for_what_is_no_value_in_registers_is_refused() {
    let error = compile("devclock_wait_for(array<u32, 257>());").unwrap_err();
    assert!(error.contains("up to 256 numbers"), "{error}");
    for wrong in ["nothing", "x, x", "", "&data"] {
        let error = compile(&format!("devclock_wait_for({wrong});")).unwrap_err();
        assert!(error.contains("devclock_wait_for"), "{error}");
    }
}
