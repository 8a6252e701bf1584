//! Digests, checksums, Spark's own hashes and random identifiers.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, AsArray, BinaryBuilder, Int32Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::{crypto, string};
use datafusion::logical_expr::{ScalarUDF, cast as arrow_cast};
use datafusion_spark::function::hash as spark;

use super::super::arguments::{BYTES, INT, TEXT, args_as, nullable};
use super::super::batch::check_bytes;
use super::super::scalar;
use crate::access::keys::normalized;
use crate::access::lists::{Lists, is_null};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["md5"], "binary", "The MD5 digest, in hexadecimal.", 1..=1, |call| {
        digest(&call, &crypto::md5(), TEXT)
    }),
    scalar(&["sha1", "sha"], "binary", "The SHA-1 digest, in hexadecimal.", 1..=1, |call| {
        digest(&call, &spark::sha1(), TEXT)
    }),
    scalar(
        &["sha2"],
        "binary, bits",
        "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits, in hexadecimal.",
        2..=2,
        |call| digest(&call, &spark::sha2(), TEXT).map(nullable),
    ),
    scalar(&["crc32"], "binary", "The CRC-32 checksum.", 1..=1, |call| {
        digest(&call, &spark::crc32(), SqlType::BigInt)
    }),
    scalar(&["hash"], "value, …", "Spark's 32-bit Murmur3 hash of the values.", 1..=MANY, |call| {
        Ok(MURMUR3.call(call.context, vec![hashed_bytes(call)?], INT))
    }),
    scalar(&["xxhash64"], "value, …", "Spark's 64-bit xxHash of the values.", 1..=MANY, |call| {
        Ok(Typed::new(spark::xxhash64().call(vec![hashed_bytes(call)?.expr]), SqlType::BigInt, false))
    }),
    scalar(&["uuid"], "", "A new random UUID for each row.", 0..=0, |_| {
        Ok(Typed::new(arrow_cast(string::uuid().call(Vec::new()), TEXT.to_arrow()), TEXT, false))
    }),
];

fn digest(call: &Call<'_>, function: &ScalarUDF, result: SqlType) -> Result<Typed> {
    let args = args_as(call, &[BYTES, INT])?;
    let nullable = args.iter().any(|arg| arg.nullable);
    let digest = function.call(args.into_iter().map(|arg| arg.expr).collect());
    Ok(Typed::new(arrow_cast(digest, result.to_arrow()), result, nullable))
}

/// Spark's hashes take each value that is not null as some bytes, with the hash so far as the seed.
fn hashed_bytes(call: Call<'_>) -> Result<Typed> {
    if call.args.iter().any(|arg| !arg.ty.is_orderable()) {
        return Err(Error::new(ErrorClass::HASH_MAP_TYPE, format!("{} does not take a map.", call.name))
            .with_hint("Hash sort_array(map_entries(…)) instead."));
    }
    Ok(Typed { nullable: false, ..HASHED_BYTES.call(call.context, call.args, SqlType::array(BYTES, false)) })
}

static HASHED_BYTES: Kernel = new_kernel!("hashed_bytes", |input| {
    let columns =
        (0..input.values.len()).map(|index| normalized(&input.array(index)?)).collect::<Result<Vec<_>>>()?;
    let (mut pieces, mut lengths) = (BinaryBuilder::new(), Vec::with_capacity(input.rows));
    for row in 0..input.rows {
        let before = pieces.len();
        columns.iter().try_for_each(|column| append(&mut pieces, column, row))?;
        lengths.push(Some(pieces.len() - before));
    }
    Lists::new(lengths, Arc::new(pieces.finish()))?.finish(input.result)
});

static MURMUR3: Kernel = new_kernel!("hash", |input| {
    const SEED: u32 = 42;
    let lists = Lists::of(&input.array(0)?)?;
    let pieces = lists.values.as_binary::<i32>();
    let hashes =
        lists.ranges().map(|range| Some(range?.map(|at| pieces.value(at)).fold(SEED, murmur3).cast_signed()));
    Ok(Arc::new(hashes.collect::<Int32Array>()))
});

fn append(pieces: &mut BinaryBuilder, array: &ArrayRef, row: usize) -> Result<()> {
    let (int, long) = (|value: i32| value.to_le_bytes().to_vec(), |value: i64| value.to_le_bytes().to_vec());
    let bytes = match array.data_type() {
        _ if is_null(array, row) => return Ok(()),
        DataType::Struct(_) => {
            return array.as_struct().columns().iter().try_for_each(|field| append(pieces, field, row));
        }
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            return (0..elements.len()).try_for_each(|at| append(pieces, &elements, at));
        }
        other => match ScalarValue::try_from_array(array, row)? {
            ScalarValue::Utf8View(Some(text)) => text.into_bytes(),
            ScalarValue::Binary(Some(bytes)) => bytes,
            ScalarValue::Boolean(Some(value)) => int(value.into()),
            ScalarValue::Int8(Some(value)) => int(value.into()),
            ScalarValue::Int16(Some(value)) => int(value.into()),
            ScalarValue::Int32(Some(value))
            | ScalarValue::Date32(Some(value))
            | ScalarValue::IntervalYearMonth(Some(value)) => int(value),
            ScalarValue::Int64(Some(value))
            | ScalarValue::TimestampMicrosecond(Some(value), _)
            | ScalarValue::DurationMicrosecond(Some(value)) => long(value),
            ScalarValue::Float32(Some(value)) => int(value.to_bits().cast_signed()),
            ScalarValue::Float64(Some(value)) => long(value.to_bits().cast_signed()),
            ScalarValue::Decimal128(Some(value), ..=18, _) => long(value as i64),
            // The fewest big-endian bytes that hold the value and its sign, as Java's `BigInteger` gives them.
            ScalarValue::Decimal128(Some(value), ..) => {
                let spare = ((value ^ (value >> 127)).leading_zeros() - 1) / 8;
                value.to_be_bytes().into_iter().skip(spare as usize).collect()
            }
            _ => return Err(Error::unsupported(format!("hashing a value of type {other}"))),
        },
    };
    check_bytes(pieces.values_slice().len() + bytes.len())?;
    pieces.append_value(bytes);
    Ok(())
}

/// Spark's variant of Murmur3, in which each byte after the last whole word is mixed as a word of its own.
fn murmur3(seed: u32, bytes: &[u8]) -> u32 {
    let (words, tail) = bytes.as_chunks();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|byte| byte.cast_signed() as u32));
    let mut hash = words.fold(seed, |hash, word| {
        let word = word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
    });
    hash ^= bytes.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
    hash ^ (hash >> 16)
}
