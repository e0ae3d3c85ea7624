//! The input is an IDL, a zero byte, and a call's data.

#![no_main]

use slotweir_plugin_anchor_idl::AnchorIdl;
use slotweir_sdk::{
    Body, Decoder,
    testing::{TestTransaction, address},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let idl = parts.next().and_then(|text| str::from_utf8(text).ok());
    let (Some(Ok(plugin)), Some(data)) = (idl.map(AnchorIdl::configure), parts.next()) else {
        return;
    };
    let mut transaction = TestTransaction::signed_by(address(0));
    transaction.call(1, plugin.1.programs[0].id, &[address(1), address(2)], data).log_data(data);
    for event in transaction.decode(&plugin).0 {
        let Body::Custom(custom) = event else { panic!("an IDL gives only custom events") };
        serde_json::from_str::<serde::de::IgnoredAny>(&custom.data).unwrap();
    }
});
