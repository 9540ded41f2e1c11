//! A short queue between a worklist and its consumer. An item's memory is prefetched as it enters,
//! and has arrived by the time it leaves.
#![forbid(unsafe_code)]

const LEN: usize = 32;

pub struct Ring<T> {
    items: [T; LEN],
    pushed: usize,
    popped: usize,
}

impl<T: Copy> Ring<T> {
    #[inline]
    pub fn starting_with(first: T) -> Self {
        Self { items: [first; LEN], pushed: 1, popped: 0 }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.pushed - self.popped < LEN
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.items[self.pushed % LEN] = item;
        self.pushed += 1;
    }

    /// What `pop` would give.
    #[inline]
    pub fn front(&self) -> Option<&T> {
        (self.popped < self.pushed).then(|| &self.items[self.popped % LEN])
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        (self.popped < self.pushed).then(|| {
            self.popped += 1;
            self.items[(self.popped - 1) % LEN]
        })
    }
}
