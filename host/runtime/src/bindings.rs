use slotweir_chain::Key;

wasmtime::component::bindgen!({ path: "../../wit", world: "decoder" });

mod filter {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "filter",
        with: { "slotweir:plugin/host": super::host, "slotweir:plugin/types": super::types },
    });
}

pub use self::{
    filter::{Filter, FilterPre, slotweir::plugin::filtering},
    slotweir::plugin::{host, types},
};

pub const PACKAGE: &str = "slotweir:plugin";
/// Components of any patch release of this version load.
pub const VERSION: &str = "0.1";

#[inline(always)]
pub fn key_from_words((a, b, c, d): types::Key) -> Key {
    bytemuck::cast([a.to_le(), b.to_le(), c.to_le(), d.to_le()])
}

pub fn key_to_words(key: &Key) -> types::Key {
    let words = key.0.as_chunks().0;
    std::array::from_fn::<_, 4, _>(|at| u64::from_le_bytes(words[at])).into()
}
