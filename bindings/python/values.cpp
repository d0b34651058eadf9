#include "values.hpp"

#include "base/match.hpp"
#include "base/text.hpp"
#include "conversions.hpp"

namespace tenon::python {
namespace {

nb::object numpy_array(nb::handle object, ElementType type) try {
  return nb::module_::import_("numpy").attr("asarray")(object, to_dtype(type));
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  fail_input("it is not an array of {}: {}", type, nb::str(error.value()).c_str());
}

Tensor strings_from(nb::handle object) {
  const nb::object array = numpy_array(object, ElementType::text);
  Dims shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<std::int64_t>(size));
  std::vector<std::string> elements;
  for (const nb::handle element : array.attr("flat")) {
    if (nb::isinstance<nb::bytes>(element)) {
      const auto bytes = nb::borrow<nb::bytes>(element);
      elements.emplace_back(bytes.c_str(), bytes.size());
    } else {
      elements.push_back(text_from(element));
    }
  }
  return Tensor::of_strings(shape, std::move(elements));
}

Tensor tensor_from(nb::handle object, ElementType type, Stream stream,
                   std::vector<HeldArray>& held) {
  const bool is_text = type == ElementType::undefined && is_numpy_array(object) &&
                       std::string_view("OSUT").find(
                           text_from(object.attr("dtype").attr("kind"))) != std::string_view::npos;
  if (type == ElementType::text || is_text) return strings_from(object);
  std::optional<HeldArray> shared = shared_array(object, stream, false);
  const TensorView view =
      held.emplace_back(shared ? std::move(*shared) : readable_array(object)).view;
  if (!view.is_contiguous()) return Tensor::copy_of(view);
  return {view.type, view.shape, {std::shared_ptr<void>(), view.data}, view.location};
}

}  // namespace

AnyValue value_from(nb::handle object, const TensorInfo& input, Stream stream,
                    std::vector<HeldArray>& held) {
  if (object.is_none()) return {};
  const bool is_list = nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
  if (input.container == Container::sequence) {
    if (!is_list) fail_input("it is a sequence, so it needs a list of arrays");
    std::vector<Tensor> items;
    for (const nb::handle item : object)
      items.push_back(tensor_from(item, input.type, stream, held));
    return items;
  }
  if (input.container == Container::tensor) return tensor_from(object, input.type, stream, held);
  // ONNX Runtime takes a list of one dict too.
  if (is_list && nb::len(object) == 1) return value_from(object[0], input, stream, held);
  if (!nb::hasattr(object, "keys")) fail_input("it is a map, so it needs a dict");
  const auto column = [&](const char* part, ElementType type) {
    const nb::list elements(object.attr(part)());
    return tensor_from(
        type == ElementType::text ? nb::object(elements) : numpy_array(elements, type), type,
        stream, held);
  };
  return TensorMap{column("keys", input.key_type), column("values", input.type)};
}

nb::object to_python(const AnyValue& value, FunctionRef<nb::object(Tensor)> to_numbers) {
  const auto to_tensor = [&](const Tensor& tensor) {
    if (tensor.type() != ElementType::text || tensor.location() != Location::host)
      return to_numbers(tensor);
    return to_string_array(Tensor::copy_of(tensor), to_python(tensor.classes()));
  };
  return match(
      value, [](std::monostate) -> nb::object { return nb::none(); }, to_tensor,
      [&](const std::vector<Tensor>& items) -> nb::object {
        nb::list list;
        for (const Tensor& item : items) list.append(to_tensor(item));
        return list;
      },
      [&](const TensorMap& map) -> nb::object {
        const nb::module_ builtins = nb::module_::import_("builtins");
        return builtins.attr("dict")(builtins.attr("zip")(to_tensor(map.keys).attr("tolist")(),
                                                          to_tensor(map.values).attr("tolist")()));
      });
}

}  // namespace tenon::python
