//! The bytes that a wallet would send.

use crate::{Transaction, Version};

impl Transaction {
    pub fn to_wire(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(1232);
        match &self.message.version {
            Version::Legacy => self.write_classic(&mut out, &[]),
            Version::V0(lookups) => {
                self.write_classic(&mut out, &[0x80]);
                short(&mut out, lookups.len());
                for lookup in lookups {
                    out.extend(lookup.table.0);
                    counted(&mut out, &lookup.writable);
                    counted(&mut out, &lookup.readonly);
                }
            }
            Version::V1 { priority_fee, compute_unit_limit } => {
                self.write_v1(&mut out, *priority_fee, *compute_unit_limit);
            }
        }
        out
    }

    fn write_classic(&self, out: &mut Vec<u8>, prefix: &[u8]) {
        let message = &self.message;
        short(out, self.signatures.len());
        self.signatures.iter().for_each(|signature| out.extend_from_slice(&signature.0));
        out.extend_from_slice(prefix);
        out.extend(message.header);
        short(out, message.keys.len());
        message.keys.iter().for_each(|key| out.extend_from_slice(&key.0));
        out.extend(message.recent_hash.0);
        short(out, message.instructions.len());
        for instruction in &message.instructions {
            out.push(instruction.program);
            counted(out, &instruction.accounts);
            counted(out, &instruction.data);
        }
    }

    fn write_v1(&self, out: &mut Vec<u8>, priority_fee: u64, compute_unit_limit: u32) {
        /// Two bits for the fee and one for the limit.
        const CONFIG_MASK: u32 = 0b111;
        let message = &self.message;
        out.push(0x81);
        out.extend(message.header);
        out.extend(CONFIG_MASK.to_le_bytes());
        out.extend(message.recent_hash.0);
        out.extend([message.instructions.len() as u8, message.keys.len() as u8]);
        message.keys.iter().for_each(|key| out.extend_from_slice(&key.0));
        out.extend(priority_fee.to_le_bytes());
        out.extend(compute_unit_limit.to_le_bytes());
        for instruction in &message.instructions {
            out.extend([instruction.program, instruction.accounts.len() as u8]);
            out.extend((instruction.data.len() as u16).to_le_bytes());
        }
        for instruction in &message.instructions {
            out.extend_from_slice(&instruction.accounts);
            out.extend_from_slice(&instruction.data);
        }
        self.signatures.iter().for_each(|signature| out.extend_from_slice(&signature.0));
    }
}

fn short(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn counted(out: &mut Vec<u8>, bytes: &[u8]) {
    short(out, bytes.len());
    out.extend_from_slice(bytes);
}
