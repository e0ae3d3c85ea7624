//! The components that are built into the binary.

pub const ALL: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

pub fn component(name: &str) -> Option<&'static [u8]> {
    ALL.iter().find(|(bundled, _)| *bundled == name).map(|(_, component)| *component)
}
