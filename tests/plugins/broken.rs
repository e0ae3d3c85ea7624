//! Files that are no plugins.

use crate::{harness::*, operator::*};

/// Exports every name of the `decoder` world, each with the wrong type.
const MISTYPED: &str = r#"(component
    (core module $m (func (export "f")))
    (core instance $i (instantiate $m))
    (func $f (canon lift (core func $i "f")))
    (export "configure" (func $f)) (export "decode" (func $f)) (export "decode-accounts" (func $f)))"#;

#[test]
fn each_is_refused_with_its_cause_and_the_stream_goes_on() {
    let whole = variant(ORCA, 0);
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let importing =
        |name| wat(&format!(r#"(component (import "{name}" (instance (export "f" (func)))))"#));
    let cases = [
        (Vec::new(), "it is not WebAssembly"),
        (b"<html>404</html>".to_vec(), "it is not WebAssembly"),
        (wat("(module)"), "core WebAssembly module, not a component"),
        (whole[..whole.len() / 2].to_vec(), "not a valid component"),
        (wat("(component)"), "neither the `decoder` nor the `filter` world"),
        (importing("acme:net/fetch"), "imports something that plugins are not given"),
        (
            importing("slotweir:plugin/host@0.2.0"),
            "built for slotweir:plugin@0.2.0, and this host runs slotweir:plugin@0.1: rebuild",
        ),
        (
            wat(
                r#"(component (instance $i) (export "slotweir:plugin/decoder@1.0.0" (instance $i)))"#,
            ),
            "built for slotweir:plugin@1.0.0, and this host runs slotweir:plugin@0.1: rebuild",
        ),
        (wat(MISTYPED), "exports are not those of slotweir:plugin@0.1: rebuild"),
        (
            wat(&MISTYPED.replace(r#"(export "configure" (func $f))"#, "")),
            "exports are not those of",
        ),
        (variant("venues", 0), "it refused its config"),
    ];
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    let running = |rig: &Rig| {
        Vec::from_iter(
            rig.plugin(&["list"])
                .as_array()
                .unwrap()
                .iter()
                .map(|report| (report["name"].clone(), report["provenance"].clone())),
        )
    };
    let before = running(&rig);
    for (bytes, cause) in cases {
        rig.provider.step();
        let file = rig.write("broken.wasm", bytes);
        assert_says(&rig.try_plugin(&["load", &file, "--force"]).unwrap_err(), cause);
    }
    assert_says(&rig.try_plugin(&["load", "absent.wasm"]).unwrap_err(), "absent.wasm");
    assert_eq!(running(&rig), before);
    rig.assert_all_arrives();
    rig.file.assert_no_gap();
}
