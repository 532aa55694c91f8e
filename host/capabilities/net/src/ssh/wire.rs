//! Reads the encoding that SSH uses for numbers and strings.

/// What is left of a message in SSH's encoding. Each method gives none if it is cut short.
#[derive(Clone, Copy)]
pub(super) struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn count(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    pub fn number(&mut self) -> Option<u64> {
        Some(u64::from_be_bytes(self.take(8)?.try_into().ok()?))
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length as usize)
    }

    /// Reads entries to the end, and says whether one passed the test.
    pub fn holds<T>(
        mut self,
        read: fn(&mut Self) -> Option<T>,
        test: impl Fn(T) -> bool,
    ) -> Option<bool> {
        let mut is_found = false;
        while !self.0.is_empty() {
            is_found |= test(read(&mut self)?);
        }
        Some(is_found)
    }
}
