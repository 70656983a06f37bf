//! Keeping the runner to the pages that it needs while it waits.
//!
//! The kernel keeps every page that was ever written: the stack of the deepest call, the end of a
//! table at its fullest, a buffer long freed. Left alone, the runner would be as large for years
//! as in its busiest moment.

use std::alloc::{GlobalAlloc, Layout};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use dlmalloc::GlobalDlmalloc;

use super::process::page_bytes;

/// No target has smaller pages.
const SMALLEST_PAGE: usize = 4096;
/// More than the runner's deepest call takes, and far less than the gap below the main stack.
const STACK_REACH: usize = 64 << 10;
/// The main stack is known by its distance from what the kernel put at its top.
const MAIN_STACK_DEPTH: usize = 1 << 20;
/// Room for the calls that `release_stack` itself makes.
const STACK_MARGIN: usize = 256;

/// The binary's allocator. A block larger than a page is a mapping of its own, which costs only the
/// pages that are written and is gone when freed. Smaller ones are packed together by dlmalloc,
/// where musl's allocator would give each size a page.
pub struct Allocator;

fn is_mapped(layout: Layout) -> bool {
    layout.size() > SMALLEST_PAGE && layout.align() <= SMALLEST_PAGE
}

// SAFETY: a block's layout decides where it comes from, and so also where it goes back to. A
// mapping is aligned to a page and overlaps nothing.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_mapped(layout) {
            // SAFETY: the caller's promises are passed on.
            return unsafe { GlobalDlmalloc.alloc(layout) };
        }
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel chooses a free place.
        let block = unsafe { libc::mmap(null_mut(), layout.size(), access, kind, -1, 0) };
        if block == libc::MAP_FAILED { null_mut() } else { block.cast() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a new mapping is all zeros.
        unsafe {
            if is_mapped(layout) { self.alloc(layout) } else { GlobalDlmalloc.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe {
            if is_mapped(layout) {
                libc::munmap(block.cast(), layout.size());
            } else {
                GlobalDlmalloc.dealloc(block, layout);
            }
        }
    }
}

/// Drops the whole pages of a buffer whose content no longer matters.
pub fn release_bytes(bytes: &mut [u8]) {
    let range = bytes.as_mut_ptr_range();
    // SAFETY: the memory is borrowed exclusively, and zero is a valid byte.
    unsafe { discard(range.start.expose_provenance(), range.end.addr()) }
}

/// Drops the whole pages in a table's unused part.
pub fn release<T>(spare: &mut [MaybeUninit<T>]) {
    let range = spare.as_mut_ptr_range();
    // SAFETY: the memory is borrowed exclusively, and may hold anything.
    unsafe { discard(range.start.expose_provenance(), range.end.addr()) }
}

/// Drops the stack below the caller's frame.
#[inline(never)]
pub fn release_stack() {
    let marker = 0_u8;
    let here = std::hint::black_box(&raw const marker).addr().saturating_sub(STACK_MARGIN);
    // SAFETY: no pointers are passed.
    let top = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    if top.wrapping_sub(here) < MAIN_STACK_DEPTH {
        // SAFETY: this is the main stack, so nothing lives just below its last frame, and no
        // signal has a handler that could put something there.
        unsafe { discard(here.saturating_sub(STACK_REACH), here) }
    }
}

/// # Safety
/// Nothing may rely on what lies between the addresses: its whole pages read as zeros afterwards.
unsafe fn discard(start: usize, end: usize) {
    let page = page_bytes() as usize;
    let (start, end) = (start.next_multiple_of(page), end - end % page);
    if start < end {
        let pages = std::ptr::with_exposed_provenance_mut(start);
        // SAFETY: as the caller promises. A part that is not mapped is only an error.
        unsafe { libc::madvise(pages, end - start, libc::MADV_DONTNEED) };
    }
}
