#include "derive/adjoint.hpp"

#include <utility>

namespace tenon::derive {

Value among_zeros(const Value& x, int axis, const Size& start, const Size& length) {
  return pad(x, axis, start, length - start - x.size(axis), 0);
}

void Adjoint::add(const Value& part) {
  if (!part) return;
  Axes broadcast;
  for (int axis = 0; axis < of_.rank(); ++axis) {
    if (of_.size(axis) == 1) broadcast.push_back(axis);
  }
  const Value total = reduce(Reduction::sum, with_rank(part, of_.rank()), broadcast);
  whole_ = sum_of(whole_, broadcast_to(cast(total, of_.type()), of_.shape()));
}

void Adjoint::add(const Value& part, int axis, const Size& start) {
  const Size length = of_.size(axis);
  if (!is_static({start, part.size(axis), length}) || start.constant_term() < 0 ||
      (start + part.size(axis)).constant_term() > length.constant_term()) {
    return add(among_zeros(part, axis, start, length));
  }
  Value& range = ranges_[{axis, start.constant_term(), part.size(axis).constant_term()}];
  range = sum_of(range, part);
}

Value Adjoint::take() {
  while (!ranges_.empty()) add(join_some());
  return std::exchange(whole_, {});
}

/// Takes the first range, and then each one along the same axis that starts after the last.
Value Adjoint::join_some() {
  const int axis = std::get<0>(ranges_.begin()->first);
  Values parts;
  int64_t end = 0;
  const auto fill_to = [&](int64_t position) {
    Shape gap = of_.shape();
    gap[axis] = position - end;
    parts.push_back(broadcast_to(of_.builder().literal(0, of_.type()), gap));
  };
  std::erase_if(ranges_, [&](const Ranges::value_type& range) {
    const auto [along, start, length] = range.first;
    if (along != axis || start < end) return false;
    fill_to(start);
    parts.push_back(range.second);
    end = start + length;
    return true;
  });
  fill_to(of_.size(axis).constant_term());
  return concat(parts, axis);
}

}  // namespace tenon::derive
