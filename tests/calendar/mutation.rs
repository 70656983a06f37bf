//! Damaged copies of sound input.

use fastrand::Rng;

/// How many cases to try: `usual`, or more if `ROTA_FUZZ_ROUNDS` asks for them.
pub fn rounds(usual: u64) -> u64 {
    std::env::var("ROTA_FUZZ_ROUNDS").map_or(usual, |text| usual.max(text.parse().unwrap()))
}

/// Makes a few edits, some of which insert one of `tokens`.
pub fn mutate(rng: &mut Rng, sample: &[u8], tokens: &[&str]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..5) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..4));
        let replacement = match rng.u8(..6) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => bytes[start..end].repeat(rng.usize(2..20)),
            _ => rng.choice(tokens).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

pub fn mutate_text(rng: &mut Rng, samples: &[&str], tokens: &[&str]) -> String {
    let sample = rng.choice(samples).unwrap();
    String::from_utf8_lossy(&mutate(rng, sample.as_bytes(), tokens)).into_owned()
}
