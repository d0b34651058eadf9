// Gives a file's numbers the type that a model takes.
#pragma once

#include "formats/source.hpp"

namespace tenon::formats {

/// Converts `part` to `type`. Floats may round, but it throws if a finite value would become
/// infinite, or if any other conversion would change a value. `rows` says where `part` lies in the
/// whole tensor, for the index in an error.
Tensor converted(const Tensor& part, ElementType type, const Rows& rows);

}  // namespace tenon::formats
