// Collects the parts of one value's adjoint, which come from each of the nodes that read it.
#pragma once

#include "derive/changes.hpp"

namespace tenon::derive {

/// `x` at `start` along an axis of `length` positions, with zeros elsewhere.
Value among_zeros(const Value& x, int axis, const Size& start, const Size& length);

class Adjoint {
 public:
  explicit Adjoint(const Value& of) : of_(of) {}

  /// Sums `part` over the axes along which the value was broadcast.
  void add(const Value& part);
  /// For a range of one axis. Ranges that do not overlap are joined, and not padded and summed.
  void add(const Value& part, int axis, const Size& start);
  /// Empty if nothing was added. It leaves this Adjoint empty.
  Value take();

 private:
  /// By axis, start and length.
  using Ranges = std::map<std::tuple<int, int64_t, int64_t>, Value>;

  Value join_some();

  Value of_;
  Value whole_;
  Ranges ranges_;
};

}  // namespace tenon::derive
