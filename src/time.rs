//! Wall time, boot time and lengths of time, as types that cannot be mixed up.
//!
//! All count microseconds, and all sums saturate.

use std::fmt::{self, Display};
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MICROS_PER_SECOND: i64 = 1_000_000;

macro_rules! microseconds {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(i64);

        impl $name {
            pub const ZERO: Self = Self(0);
            pub const MAX: Self = Self(i64::MAX);

            pub const fn from_micros(micros: i64) -> Self {
                Self(micros)
            }

            pub const fn from_millis(millis: i64) -> Self {
                Self(millis.saturating_mul(1000))
            }

            pub const fn from_secs(seconds: i64) -> Self {
                Self(seconds.saturating_mul(MICROS_PER_SECOND))
            }

            pub const fn micros(self) -> i64 {
                self.0
            }

            /// Rounded down.
            pub const fn millis(self) -> i64 {
                self.0.div_euclid(1000)
            }

            /// Rounded down.
            pub const fn secs(self) -> i64 {
                self.0.div_euclid(MICROS_PER_SECOND)
            }
        }

        impl Add<Span> for $name {
            type Output = Self;
            fn add(self, span: Span) -> Self {
                Self(self.0.saturating_add(span.0))
            }
        }

        impl Sub for $name {
            type Output = Span;
            fn sub(self, earlier: Self) -> Span {
                Span(self.0.saturating_sub(earlier.0))
            }
        }
    };
}

microseconds! {
    /// A length of time, which may be negative.
    Span
}

microseconds! {
    /// What the calendar clock reads, since 1970. It may be wrong, and may step either way.
    Wall
}

microseconds! {
    /// Time since boot, sleep included. It never steps.
    Uptime
}

impl Sub<Span> for Wall {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub<Span> for Uptime {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Span {
    pub const SECOND: Self = Self::from_secs(1);
    pub const MINUTE: Self = Self::from_secs(60);
    pub const HOUR: Self = Self::from_secs(3600);
    pub const DAY: Self = Self::from_secs(86_400);

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// A negative span is no time at all.
    pub fn to_duration(self) -> Duration {
        Duration::from_micros(self.0.max(0).unsigned_abs())
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX))
    }
}

/// Exact to the millisecond, as a config spells it: `1h30m`, `500ms`, `7d`.
impl Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.abs().millis();
        if left == 0 {
            return out.write_str("0s");
        }
        for (size, unit) in
            [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")]
        {
            if left >= size {
                write!(out, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

/// Both clocks, read together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    pub wall: Wall,
    pub uptime: Uptime,
}

impl Now {
    /// What the wall clock reads at `uptime`, unless it steps.
    pub fn wall_at(self, uptime: Uptime) -> Wall {
        self.wall + (uptime - self.uptime)
    }

    /// The uptime at which the wall clock reads `wall`, unless it steps.
    pub fn uptime_at(self, wall: Wall) -> Uptime {
        self.uptime + (wall - self.wall)
    }
}
