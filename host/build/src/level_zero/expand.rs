//! Plain IR for the intrinsics that llc or a driver lacks, or gets wrong.

/// Splits `llvm.uadd.with.overflow.i32` into `uadd.with.overflow` and its types.
pub fn intrinsic(name: &str) -> Option<(String, Vec<&str>)> {
    let is_type = |part: &&str| {
        part.get(1..)
            .is_some_and(|bits| bits.parse::<u32>().is_ok())
    };
    let (types, stem): (Vec<_>, Vec<_>) = name.strip_prefix("llvm.")?.split('.').partition(is_type);
    Some((stem.join("."), types))
}

/// A definition of `@replacement` that does what the intrinsic `name` does, if it needs one.
pub fn definition(name: &str, replacement: &str) -> Option<String> {
    let (stem, types) = intrinsic(name)?;
    let (&first, &last) = (types.first()?, types.last()?);
    let t = match last {
        "f32" => "float",
        "f64" => "double",
        integer => integer,
    };
    let bits: u32 = first[1..]
        .parse()
        .ok()
        .filter(|bits| (1..=64).contains(bits))?;
    let least = -1_i128 << (bits - 1);
    let two = format!("{t} %a, {t} %b");
    let (result, parameters, body) = match stem.as_str() {
        "minimumnum" | "maximumnum" | "minnum" | "maxnum" => {
            let order = if stem.starts_with("min") {
                "olt"
            } else {
                "ogt"
            };
            let body = format!(
                "%better = fcmp {order} {t} %a, %b
                 %b.nan = fcmp uno {t} %b, %b
                 %take = or i1 %better, %b.nan
                 %r = select i1 %take, {t} %a, {t} %b"
            );
            (t.to_owned(), two, body)
        }
        "scmp" | "ucmp" => {
            let sign = &stem[..1];
            let body = format!(
                "%less = icmp {sign}lt {t} %a, %b
                 %differ = icmp ne {t} %a, %b
                 %one = zext i1 %differ to {first}
                 %r = select i1 %less, {first} -1, {first} %one"
            );
            (first.to_owned(), two, body)
        }
        // No shift is by the whole width, which SPIR-V leaves undefined.
        "fshl" | "fshr" => {
            let (near, far) = if stem == "fshl" {
                ("shl", "lshr")
            } else {
                ("lshr", "shl")
            };
            let (kept, entering) = if stem == "fshl" {
                ("%a", "%b")
            } else {
                ("%b", "%a")
            };
            let mask = bits - 1;
            let body = format!(
                "%by = and {t} %c, {mask}
                 %rest = xor {t} %by, {mask}
                 %kept = {near} {t} {kept}, %by
                 %step = {far} {t} {entering}, 1
                 %entering = {far} {t} %step, %rest
                 %r = or {t} %kept, %entering"
            );
            (t.to_owned(), format!("{two}, {t} %c"), body)
        }
        // Swaps neighbouring bits, then pairs, and so on up to halves.
        "bitreverse" => {
            let swap = |width: u32| {
                let (mask, next) = ((u64::MAX >> (64 - bits)) / ((1 << width) + 1), width * 2);
                format!(
                    "%low{width} = and {t} %x{width}, {mask}
                     %up{width} = shl {t} %low{width}, {width}
                     %high{width} = lshr {t} %x{width}, {width}
                     %down{width} = and {t} %high{width}, {mask}
                     %x{next} = or {t} %up{width}, %down{width}\n"
                )
            };
            let swaps: String = (0..bits.ilog2()).map(|step| swap(1 << step)).collect();
            (
                t.to_owned(),
                format!("{t} %x1"),
                format!("{swaps}%r = or {t} %x{bits}, 0"),
            )
        }
        // Rust's `as` from a float. The bounds are powers of two, which every float holds exactly.
        "fptosi.sat" | "fptoui.sat" => {
            let (low, high) = if stem == "fptosi.sat" {
                (least, -least)
            } else {
                (0, -2 * least)
            };
            let body = format!(
                "%within = {} {t} %a to {first}
                 %under = fcmp olt {t} %a, {low}.0
                 %over = fcmp oge {t} %a, {high}.0
                 %nan = fcmp uno {t} %a, %a
                 %r1 = select i1 %under, {first} {low}, {first} %within
                 %r2 = select i1 %over, {first} {}, {first} %r1
                 %r = select i1 %nan, {first} 0, {first} %r2",
                &stem[..6],
                high - 1
            );
            (first.to_owned(), format!("{t} %a"), body)
        }
        _ => {
            let operation = stem.strip_suffix(".with.overflow")?;
            let pair = format!("{{ {t}, i1 }}");
            let body = format!(
                "%v = {} {t} %a, %b
                 {}
                 %half = insertvalue {pair} poison, {t} %v, 0
                 %r = insertvalue {pair} %half, i1 %overflow, 1",
                operation.get(1..)?,
                overflow(operation, t, least)?
            );
            (pair, two, body)
        }
    };
    Some(format!(
        "define internal {result} @{replacement}({parameters}) alwaysinline {{\n{body}\nret {result} %r\n}}"
    ))
}

/// Sets `%overflow` from `%a`, `%b` and their wrapped result `%v`.
fn overflow(operation: &str, t: &str, least: i128) -> Option<String> {
    let signed = |x: &str, y: &str| {
        format!(
            "%x = xor {t} {x}
             %y = xor {t} {y}
             %both = and {t} %x, %y
             %overflow = icmp slt {t} %both, 0"
        )
    };
    Some(match operation {
        "uadd" => format!("%overflow = icmp ult {t} %v, %a"),
        "usub" => format!("%overflow = icmp ult {t} %a, %b"),
        "sadd" => signed("%a, %v", "%b, %v"),
        "ssub" => signed("%a, %v", "%a, %b"),
        "umul" => format!(
            "%zero = icmp eq {t} %a, 0
             %divisor = select i1 %zero, {t} 1, {t} %a
             %most = udiv {t} -1, %divisor
             %overflow = icmp ugt {t} %b, %most"
        ),
        // Dividing the product by `a` gives `b` again, where `a` is not 0 or -1.
        "smul" => format!(
            "%next = add {t} %a, 1
             %small = icmp ult {t} %next, 2
             %divisor = select i1 %small, {t} 1, {t} %a
             %back = sdiv {t} %v, %divisor
             %differs = icmp ne {t} %back, %b
             %least = icmp eq {t} %v, {least}
             %overflow = select i1 %small, i1 %least, i1 %differs"
        ),
        _ => return None,
    })
}
