//! The engine's log and the device's own events, kept for one test's thread.

use std::cell::{Cell, RefCell};

use log::{LevelFilter, Log, Metadata, Record};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Off,
    Keep,
    Print,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Off) };
    static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

struct Journal;

impl Log for Journal {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        MODE.get() != Mode::Off
    }

    fn log(&self, record: &Record<'_>) {
        match MODE.get() {
            Mode::Off => {}
            Mode::Keep => {
                LINES
                    .with_borrow_mut(|it| it.push(format!("{} {}", record.level(), record.args())));
            }
            Mode::Print => println!("{} {}", record.level(), record.args()),
        }
    }

    fn flush(&self) {}
}

pub fn open(mode: Mode) {
    // Another thread may have been first.
    let _ = log::set_logger(&Journal);
    log::set_max_level(LevelFilter::Debug);
    MODE.set(mode);
    LINES.take();
}

/// The lines so far that contain `text`.
pub fn count(text: &str) -> usize {
    LINES.with_borrow(|lines| lines.iter().filter(|line| line.contains(text)).count())
}
