// Strings, sequences, optionals and maps, from Python and for it.
#pragma once

#include "base/function_ref.hpp"
#include "dlpack.hpp"

namespace tenon::python {

/// The value may share the elements of arrays, which are added to `held`.
AnyValue value_from(nb::handle object, const TensorInfo& input, Stream stream,
                    std::vector<HeldArray>& held);

nb::object to_python(const AnyValue& value, FunctionRef<nb::object(Tensor)> to_numbers);

}  // namespace tenon::python
