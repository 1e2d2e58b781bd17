//! Repeatable random numbers, ids and prose.

use uuid::{Builder, Uuid};

const COMMON_WORDS: &str = "the a to in of and for with on after fix add test build now still \
    when from retry parser cache index login timeout review merge branch config error request \
    schema migration deploy flaky refactor rename handler queue token session upload export \
    search layout docs release lock worker memory passes fails remove check update";
const SYLLABLES: [&str; 24] = [
    "an", "ber", "co", "dex", "el", "fi", "gor", "ha", "in", "jo", "ka", "lum", "me", "nor", "o",
    "pra", "qui", "ro", "sta", "tor", "u", "ven", "wi", "zo",
];

/// SplitMix64.
pub struct Dice {
    state: u64,
    common_words: Vec<&'static str>,
}

impl Dice {
    pub fn new(seed: usize) -> Self {
        Self { state: seed as u64, common_words: COMMON_WORDS.split(' ').collect() }
    }

    fn roll(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn uuid(&mut self) -> Uuid {
        let bits = u128::from(self.roll()) << 64 | u128::from(self.roll());
        Builder::from_random_bytes(bits.to_be_bytes()).into_uuid()
    }

    /// About `count` words. As in real prose a few are everywhere and thousands are rare.
    pub fn words(&mut self, count: usize) -> String {
        let count = count / 2 + self.below(count) + 1;
        (0..count).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }

    fn word(&mut self) -> String {
        if self.below(4) == 0 {
            return (0..3).map(|_| self.pick(&SYLLABLES)).collect();
        }
        let among = self.below(self.common_words.len()) + 1;
        let rank = self.below(among);
        self.common_words[rank].into()
    }
}
