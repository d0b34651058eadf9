// The key from which a model draws its random numbers. Its words are whole float32 numbers below
// 2^24, which every back end and every header can hold.
#pragma once

namespace tenon::ops {

/// A run's key, as [1, 5]: two words of the seed, the number of the run, and two words of entropy.
inline constexpr int run_key_size = 5;
/// A header's key, as [samples, 3]: the seed, the number of the run, and the number of the sample.
inline constexpr int sample_key_size = 3;

}  // namespace tenon::ops
