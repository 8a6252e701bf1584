//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and definition levels.

use bytes::{Buf, Bytes};

use crate::varint;

/// Values are packed in groups of this many, so a group ends on a byte.
const GROUP: usize = 8;

/// A stream of values. `None` from any method means that it is damaged or too short.
pub(super) struct Hybrid {
    /// From the start of the current packed run, or else of the next run.
    data: Bytes,
    width: usize,
    /// How many values of the current run are left.
    left: usize,
    run: Run,
}

enum Run {
    Repeated(u32),
    Packed { next: usize, bytes: usize },
}

impl Hybrid {
    pub fn new(data: Bytes, width: u8) -> Option<Self> {
        (width <= 32).then_some(Self { data, width: width.into(), left: 0, run: Run::Repeated(0) })
    }

    /// Skips `count` values if one run shows that they are all `value`.
    pub fn skips_run_of(&mut self, value: u32, count: usize) -> Option<bool> {
        self.start_run()?;
        let is_one_run = matches!(self.run, Run::Repeated(found) if found == value) && self.left >= count;
        self.left -= if is_one_run { count } else { 0 };
        Some(is_one_run)
    }

    pub fn skip(&mut self, mut count: usize) -> Option<()> {
        while count > 0 {
            self.start_run()?;
            let step = count.min(self.left);
            self.advance(step);
            count -= step;
        }
        Some(())
    }

    pub fn read(&mut self, mut values: &mut [u32]) -> Option<()> {
        while !values.is_empty() {
            self.start_run()?;
            let part = values.split_off_mut(..self.left.min(values.len()))?;
            match self.run {
                Run::Repeated(value) => part.fill(value),
                Run::Packed { next, .. } => unpack(&self.data, self.width, next, part)?,
            }
            self.advance(part.len());
        }
        Some(())
    }

    fn advance(&mut self, count: usize) {
        self.left -= count;
        if let Run::Packed { next, .. } = &mut self.run {
            *next += count;
        }
    }

    fn start_run(&mut self) -> Option<()> {
        while self.left == 0 {
            let passed = if let Run::Packed { bytes, .. } = self.run { bytes } else { 0 };
            let mut rest = self.data.get(passed..)?;
            let header = varint::read(&mut rest)?;
            let length = u32::try_from(header >> 1).ok()? as usize;
            (self.left, self.run) = if header & 1 == 1 {
                (length.checked_mul(GROUP)?, Run::Packed { next: 0, bytes: length.checked_mul(self.width)? })
            } else {
                let value = rest.split_off(..self.width.div_ceil(8))?;
                (length, Run::Repeated(value.iter().rev().fold(0, |all, byte| all << 8 | u32::from(*byte))))
            };
            self.data.advance(self.data.len() - rest.len());
        }
        Some(())
    }
}

/// Fills `values` from the packed value at `first` on. `data` may go on past the run.
fn unpack(data: &[u8], width: usize, first: usize, values: &mut [u32]) -> Option<()> {
    if (first + values.len()).checked_mul(width)?.div_ceil(8) > data.len() {
        return None;
    }
    let lead = (first.next_multiple_of(GROUP) - first).min(values.len());
    let aligned = data.get((first + lead) / GROUP * width..)?;
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_groups::<$width>(aligned, &mut values[lead..]),)*
                _ => 0,
            }
        };
    }
    let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    for at in (0..lead).chain(lead + done..values.len()) {
        let bit = (first + at) * width;
        let word = data[bit / 8..].iter().take(5).rev().fold(0, |all, byte| all << 8 | u64::from(*byte));
        values[at] = (word >> (bit % 8) & ((1 << width) - 1)) as u32;
    }
    Some(())
}

/// Unpacks whole groups for as long as a word can be read at each value, and returns how many values that was.
fn unpack_groups<const WIDTH: usize>(mut data: &[u8], values: &mut [u32]) -> usize {
    let mut done = 0;
    for group in values.as_chunks_mut::<GROUP>().0 {
        let Some(bytes) = data.get(..WIDTH + 4) else { break };
        for (at, value) in group.iter_mut().enumerate() {
            let word = bytes[at * WIDTH / 8..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
            *value = word >> (at * WIDTH % 8) & ((1 << WIDTH) - 1);
        }
        data = &data[WIDTH..];
        done += GROUP;
    }
    done
}
