//! How much room a column's numbers need.

use iceberg::spec::PrimitiveType;

use crate::value::{MAX_DIGITS, Number};

/// How many more digits after the point an inferred decimal has than its values need, at least.
pub(crate) const SPARE_SCALE: u32 = 3;
const USUAL_SCALES: [u32; 2] = [9, 18];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    pub whole_digits: u32,
    scale: u32,
    has_fraction: bool,
    has_exponent: bool,
    /// Whether a value needs more than the declared type, or for a new column more than `BIGINT`.
    pub is_wide: bool,
    loses_digits_as_double: bool,
}

impl Numbers {
    /// For a declared type, only what a legal widening would help is recorded.
    pub fn of(number: &Number, declared: Option<&PrimitiveType>) -> Self {
        let wide = |is_wide| Self { is_wide, ..Self::default() };
        match declared {
            None => Self {
                whole_digits: number.whole_digits(),
                scale: number.scale(),
                has_fraction: number.has_fraction || number.scale() > 0,
                has_exponent: number.has_exponent,
                is_wide: number.whole_digits() > 18 && number.integer::<i64>().is_none(),
                loses_digits_as_double: !number.survives_double(),
            },
            Some(PrimitiveType::Int) => wide(
                number.whole_digits() > 9
                    && number.integer::<i32>().is_none()
                    && number.integer::<i64>().is_some(),
            ),
            Some(PrimitiveType::Float) => {
                wide(number.exact_float::<f32>().is_none() && number.double().is_some())
            }
            Some(PrimitiveType::Decimal { scale, .. })
                if number.scale() <= *scale && number.whole_digits() + scale <= MAX_DIGITS =>
            {
                Self { whole_digits: number.whole_digits(), ..Self::default() }
            }
            Some(_) => Self::default(),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.has_fraction |= other.has_fraction;
        self.has_exponent |= other.has_exponent;
        self.is_wide |= other.is_wide;
        self.loses_digits_as_double |= other.loses_digits_as_double;
    }

    pub fn inferred(&self, has_non_finite: bool) -> PrimitiveType {
        let decimal = |scale| PrimitiveType::Decimal { precision: MAX_DIGITS, scale };
        match MAX_DIGITS.checked_sub(self.whole_digits).filter(|room| *room >= self.scale && !has_non_finite)
        {
            Some(_) if !self.has_fraction && !self.is_wide => PrimitiveType::Long,
            Some(_) if !self.has_fraction => decimal(0),
            Some(room) => {
                let wanted = self.scale + SPARE_SCALE;
                decimal(USUAL_SCALES.into_iter().find(|scale| *scale >= wanted).unwrap_or(wanted).min(room))
            }
            None if (has_non_finite || self.has_exponent) && !self.loses_digits_as_double => {
                PrimitiveType::Double
            }
            None => PrimitiveType::String,
        }
    }

    /// Whether an inferred decimal has a scale that no two values could change together, where neither does alone.
    pub fn has_stable_scale(&self, inferred: u32) -> bool {
        !self.has_fraction || (USUAL_SCALES.contains(&inferred) && self.scale + SPARE_SCALE <= inferred)
    }
}
