//! Git's binary hunks: base 85 over zlib over either the new file or a delta from the old one.
//!
//! Every size is checked before memory is spent on it.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::lines::{self, Reader};
use crate::base::limits;
use crate::{Error, Result};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const VALUES: [Option<u8>; 256] = {
    let mut values = [None; 256];
    let mut value = 0;
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = Some(value as u8);
        value += 1;
    }
    values
};

#[derive(Debug)]
pub struct BinaryBlock {
    line: usize,
    is_delta: bool,
    /// Once inflated.
    size: u64,
    deflated: Vec<u8>,
}

impl BinaryBlock {
    /// Reads what follows `GIT binary patch`, and drops the block that would reverse it.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let forward =
            Self::read_one(reader)?.ok_or_else(|| reader.error("the binary hunk has no data"))?;
        let reverse =
            Self::read_one(reader)?.ok_or_else(|| reader.error("the binary hunk is cut short"))?;
        // Only its data can show that the patch was not cut here.
        if reader.peek().is_none() {
            reverse.inflate()?;
        }
        Ok(forward)
    }

    fn read_one(reader: &mut Reader) -> Result<Option<Self>> {
        let is_delta = reader.at("delta ");
        let Some(size) = reader.take_after(if is_delta { "delta " } else { "literal " }) else {
            return Ok(None);
        };
        let size = String::from_utf8_lossy(size)
            .trim()
            .parse()
            .map_err(|_| reader.error("the size is not a number"))?;
        limits::check_size("the binary hunk", size, limits::FILE_BYTES)
            .map_err(|error| reader.error(error))?;
        let mut block = Self {
            line: reader.line,
            is_delta,
            size,
            deflated: Vec::new(),
        };
        while let Some(line) = reader
            .next()
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty())
        {
            decode_line(line, &mut block.deflated).ok_or_else(|| {
                reader.error(lines::describe_stray(line, "the binary data is damaged"))
            })?;
        }
        Ok(Some(block))
    }

    fn inflate(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match ZlibDecoder::new(self.deflated.as_slice())
            .take(self.size + 1)
            .read_to_end(&mut bytes)
        {
            Ok(size) if size as u64 == self.size && !self.deflated.is_empty() => Ok(bytes),
            _ => Err(self.damaged()),
        }
    }

    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>> {
        let bytes = self.inflate()?;
        if self.is_delta {
            apply_delta(&bytes, old).ok_or_else(|| self.damaged())
        } else {
            Ok(bytes)
        }
    }

    fn damaged(&self) -> Error {
        lines::broken(
            self.line,
            "the binary hunk is damaged, cut short or past the size limit",
        )
    }
}

/// A letter gives the number of bytes, and each five digits after it give four of them.
fn decode_line(line: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    let (length, digits) = match line {
        [letter @ b'A'..=b'Z', digits @ ..] => (usize::from(letter - b'A') + 1, digits),
        [letter @ b'a'..=b'z', digits @ ..] => (usize::from(letter - b'a') + 27, digits),
        _ => return None,
    };
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let end = bytes.len() + length;
    for group in digits.chunks(5) {
        let add_digit = |sum: u32, digit: &u8| {
            sum.checked_mul(85)?
                .checked_add(VALUES[usize::from(*digit)]?.into())
        };
        bytes.extend(group.iter().try_fold(0, add_digit)?.to_be_bytes());
    }
    bytes.truncate(end);
    Some(())
}

/// A delta gives both sizes, then steps that either copy from `old` or insert bytes of their own.
fn apply_delta(mut delta: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let (old_size, new_size) = (read_size(&mut delta)?, read_size(&mut delta)?);
    if old_size != old.len() as u64 || new_size > limits::FILE_BYTES {
        return None;
    }
    let mut new = Vec::new();
    while let Some(&step) = delta.split_off_first() {
        let piece = match step {
            0 => return None,
            1..0x80 => delta.split_off(..usize::from(step))?,
            _ => {
                let offset = read_sparse(&mut delta, step & 0xf)?;
                let length = read_sparse(&mut delta, (step >> 4) & 0x7)?;
                old.get(offset..)?
                    .get(..if length == 0 { 0x10000 } else { length })?
            }
        };
        if (new.len() + piece.len()) as u64 > new_size {
            return None;
        }
        new.extend_from_slice(piece);
    }
    (new.len() as u64 == new_size).then_some(new)
}

/// Seven bits a byte, lowest first, for as long as the top bit is set.
fn read_size(delta: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..63).step_by(7) {
        let byte = delta.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            return Some(size);
        }
    }
    None
}

/// A number of which only the bytes flagged in `present` are written.
fn read_sparse(delta: &mut &[u8], present: u8) -> Option<usize> {
    let mut places = (0..4).filter(|place| present >> place & 1 == 1);
    places.try_fold(0, |number, place| {
        Some(number | usize::from(*delta.split_off_first()?) << (8 * place))
    })
}
