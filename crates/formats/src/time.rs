//! Dates and times in text. The usual spellings are read here, since the library takes
//! longer over them than over all else in a row.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::{NaiveDate, Utc};

/// In microseconds.
pub(crate) const DAY: i64 = 86_400_000_000;

/// The microseconds of ISO 8601, or of the same with the slashes that GDAL writes. A time with no
/// zone is taken as it reads. `None` if it is finer than that.
#[inline]
pub(crate) fn parse_time(cell: &[u8]) -> Option<i64> {
    let &[
        y0,
        y1,
        y2,
        y3,
        b'-' | b'/',
        m0,
        m1,
        b'-' | b'/',
        d0,
        d1,
        ref rest @ ..,
    ] = cell
    else {
        return None;
    };
    let year = number(&[y0, y1, y2, y3])?.cast_signed();
    let date = NaiveDate::from_ymd_opt(year, number(&[m0, m1])?, number(&[d0, d1])?)?;
    let midnight = i64::from(date.to_epoch_days()) * DAY;
    match rest {
        [] => Some(midnight),
        _ => (time_of_day(rest).map(|time| midnight + time)).or_else(|| parse_unusual(cell)),
    }
}

#[inline]
fn time_of_day(text: &[u8]) -> Option<i64> {
    let text = text.strip_suffix(b"Z").unwrap_or(text);
    let &[
        b'T' | b' ',
        h0,
        h1,
        b':',
        m0,
        m1,
        b':',
        s0,
        s1,
        ref fraction @ ..,
    ] = text
    else {
        return None;
    };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => {
            number(digits)? * 10u32.pow(6 - digits.len() as u32)
        }
        _ => return None,
    };
    let (hour, minute, second) = (number(&[h0, h1])?, number(&[m0, m1])?, number(&[s0, s1])?);
    let seconds = i64::from((hour * 60 + minute) * 60 + second);
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * 1_000_000 + i64::from(micros))
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    let add = |sum, &digit: &u8| Some(sum * 10 + char::from(digit).to_digit(10)?);
    digits.iter().try_fold(0, add)
}

fn parse_unusual(cell: &[u8]) -> Option<i64> {
    let mut room = [0; 40];
    let dashed = room.get_mut(..cell.len())?;
    dashed.copy_from_slice(cell);
    (dashed[4], dashed[7]) = (b'-', b'-');
    // The library would take the name of a zone, too.
    let is_plain = (cell[11..].iter()).all(|b| b.is_ascii_digit() || b":.+-Zz ".contains(b));
    let time = string_to_datetime(&Utc, str::from_utf8(dashed).ok()?).ok()?;
    (is_plain && time.timestamp_subsec_nanos().is_multiple_of(1000))
        .then(|| time.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_usual_spellings_mean_what_the_library_says() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let [year, month, day, hour, minute, second, end] =
                [10_000, 14, 33, 26, 62, 62, 7].map(|bound| rng.random_range(0..bound));
            let end = ["", "Z", ".5", ".025Z", ".000001", ".1234567", "+01:00"][end];
            let text =
                format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{end}");
            assert_eq!(
                parse_time(text.as_bytes()),
                parse_unusual(text.as_bytes()),
                "{text}"
            );
        }
    }
}
