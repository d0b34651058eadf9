// Floats of 8 bits or fewer, and integers of 4 or 2. In the IR such an element is its code, a
// uint8.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// The words along the last axis as one stream of bits, the lowest first, cut into `count` words of
/// another width. The stream is cropped, or filled with zeros, to fit.
Value regroup_bits(const Value& words, int width, int new_width, const Size& count);

/// A stored tensor as itself, or as its codes if its type is narrow.
Value stored_value(Builder& builder, const std::shared_ptr<const StoredTensor>& tensor);

/// The codes' values, as float32.
Value decode(const Value& codes, ElementType type);
/// An input's values: itself, unless it holds codes.
Value decoded_input(const Node& node, int position);

bool is_narrow_integer(ElementType type);
/// The lowest and the highest value of a narrow integer.
std::pair<double, double> range_of(ElementType type);

/// The codes for x. A narrow float follows the node's `saturate` and `round_mode`. An integer
/// wraps into a narrow one, and a float that does not fit gives 0, as in ml_dtypes.
Value encode(const Node& node, const Value& x, ElementType type);

}  // namespace tenon::ops
