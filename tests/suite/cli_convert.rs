use crate::support::devclock;

/// The exit code, stdout and stderr of `devclock convert`.
fn convert(args: &str) -> (i32, String, String) {
    let output = devclock()
        .arg("convert")
        .args(args.split(' '))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn it_prints_whole_nanoseconds_and_nothing_else() {
    let cases = [
        ("--hz 19.2MHz 1_152_000_000", "60000000000"),
        ("--period-ns 83.333336 12000000", "1000000000"),
        ("--period-ns 83.333 12000000", "999996000"),
        ("--hz 1.92e7 1.92e10", "1000000000000"),
        ("--hz 12mhz --bits 32 4294967000 704", "83333"),
        ("--hz 19_200_000 68719476636 92 --bits 36", "10000"),
        ("--hz 1GHz 0xFFFFFFFFFFFFFFFB 5", "10"),
        ("--hz 1e9 3600000000000 3600000005000", "5000"),
        ("--hz 1GHz 18446744073709551615", "18446744073709551615"),
        ("--hz 1GHz --bits 8 0x1000", "4096"),
    ];
    for (args, ns) in cases {
        assert_eq!(
            convert(args),
            (0, format!("{ns}\n"), String::new()),
            "{args}"
        );
    }
}

#[test]
fn a_wrap_over_half_the_range_is_a_result_with_a_warning() {
    let (code, out, err) = convert("--hz 1GHz --bits 32 5000000 4999000");
    assert_eq!((code, out.as_str()), (0, "4294966296\n"));
    assert!(err.starts_with("warning") && err.contains("half"), "{err}");
}

#[test]
fn failures_exit_with_1_and_wrong_calls_with_2() {
    let cases = [
        ("--hz 1GHz 5000000 4999000", 1, "reversed"),
        ("--hz 1 18446744073709551615", 1, "does not fit"),
        ("--hz 0 5", 2, "zero"),
        ("--period-ns 0 5", 2, "zero"),
        ("--hz fast 5", 2, "19.2MHz"),
        ("--hz 1GHz -5", 2, "whole number"),
        ("--hz 1GHz 1.5", 2, "whole number"),
        ("--hz 1GHz --bits 65 1 2", 2, "1 to 64"),
        ("--hz 1GHz --period-ns 1 5", 2, "cannot be used with"),
        ("5", 2, "--hz"),
    ];
    for (args, expected, cause) in cases {
        let (code, out, err) = convert(args);
        assert_eq!((code, out.as_str()), (expected, ""), "{args}");
        assert!(err.contains(cause), "{args}: {err}");
    }
}
