// What each format's reader provides. Errors leave the path to the caller.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tenon/tensor.hpp"

namespace tenon::formats {

/// The indices [first, first + count) along `axis`, with all of every other axis.
struct Rows {
  std::size_t axis = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

using Classes = std::shared_ptr<const std::vector<std::string>>;

struct Contents {
  ElementType type = ElementType::undefined;
  Dims shape;
  std::string name;  ///< Only a .pb or a .npz file can hold one.
  Classes classes;   ///< If set, the tensor is one of strings, and its elements are positions here.

  /// The type to show to users: `text` for labels, although their elements are int64.
  ElementType shown_type() const { return classes ? ElementType::text : type; }
};

/// A tensor that comes in parts along `axis`, which is also the one that CSV rows run along.
struct Batched {
  Contents whole;
  std::size_t axis = 0;
};

/// A scalar is one row.
inline std::int64_t row_count(const Dims& shape, std::size_t axis) {
  return shape.empty() ? 1 : shape[axis];
}

/// The index of a row-major position.
inline Dims index_at(Dims shape, std::int64_t position) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t size = shape[axis];
    shape[axis] = position % size;
    position /= size;
  }
  return shape;
}

class Source {
 public:
  virtual ~Source() = default;

  /// The rows lie within `contents.shape`. A scalar is read whole.
  virtual Tensor read(const Rows& rows) = 0;

  Contents contents;
};

}  // namespace tenon::formats
