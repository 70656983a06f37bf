//! How many messages to take at once.

use crate::limits::{BATCH_TIME, MAX_BATCH_MESSAGES, QUICK_MESSAGES_PER_STEP};
use crate::time::Span;

/// One at a time, until the handler has shown that it gets through more within [`BATCH_TIME`].
#[derive(Default)]
pub struct Pace {
    /// Messages in a row that were done quickly.
    streak: usize,
    /// A moving average.
    usual_micros: usize,
}

impl Pace {
    pub fn batch_size(&self) -> usize {
        // Half, so that a batch seldom overruns and has to be given back.
        let fitting = BATCH_TIME.micros() as usize / 2 / self.usual_micros.max(1);
        fitting.min(self.streak / QUICK_MESSAGES_PER_STEP).clamp(1, MAX_BATCH_MESSAGES)
    }

    pub fn done(&mut self, took: Span) {
        if took >= BATCH_TIME {
            // Halved, since on a busy device any handler is held up now and then.
            self.streak /= 2;
        } else {
            self.streak = (self.streak + 1).min(MAX_BATCH_MESSAGES * QUICK_MESSAGES_PER_STEP);
            self.usual_micros = (self.usual_micros * 15 + took.micros().max(0) as usize) / 16;
        }
    }

    pub fn reset(&mut self) {
        self.streak = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_after(messages: usize, each: Span) -> usize {
        let mut pace = Pace::default();
        (0..messages).for_each(|_| pace.done(each));
        pace.batch_size()
    }

    #[test]
    fn only_a_handler_proven_quick_gets_batches() {
        assert_eq!(size_after(10, Span::from_micros(5)), 1);
        assert_eq!(size_after(10_000, Span::from_micros(5)), MAX_BATCH_MESSAGES);
        assert_eq!(size_after(10_000, Span::from_millis(1)), 10);
        assert_eq!(size_after(10_000, Span::from_millis(15)), 1);
        assert_eq!(size_after(10_000, Span::SECOND), 1);
    }
}
