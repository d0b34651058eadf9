// Gives a file's numbers the type that a model takes.
#pragma once

#include "formats/source.hpp"

namespace tenon::formats {

/// A float is rounded to another float. It throws if that would be infinite, or if any other
/// value would change. `part` is `rows` of the whole, which is how an error gives the index.
Tensor converted(const Tensor& part, ElementType type, const Rows& rows);

}  // namespace tenon::formats
