#include "ports.hpp"

#include "base/text.hpp"
#include "conversions.hpp"
#include "values.hpp"

namespace tenon::python {

Ports::Ports(const char* role, const std::vector<TensorInfo>& infos,
             const std::vector<TensorInfo>& optional)
    : role_(role), required_(infos.size()), infos_(infos) {
  infos_.insert(infos_.end(), optional.begin(), optional.end());
  for (const TensorInfo& info : infos_) names_.push_back(to_python(info.name));
  is_bound_.resize(names_.size());
}

void Ports::bind(nb::handle name) {
  for (std::size_t i = 0; i < names_.size(); ++i)
    is_bound_[i] = is_bound_[i] || names_[i].equal(name);
}

template <class Item, class Convert>
std::vector<Item> Ports::take_each(nb::handle mapping, Convert convert) const {
  const nb::dict given = as_dict(mapping);
  std::vector<Item> items;
  items.reserve(required_);
  std::size_t found = 0;
  for (const nb::object& name : names_) {
    if (items.size() >= required_ && found == given.size()) break;
    PyObject* value = PyDict_GetItem(given.ptr(), name.ptr());
    if (value == nullptr) {
      if (is_needed(items.size())) check_names(given);
      items.emplace_back();
      continue;
    }
    ++found;
    try {
      items.push_back(convert(value, infos_[items.size()]));
    } catch (const Error& error) {
      throw error.at(formatted("{} {}", role_, in_quotes(text_from(name))));
    }
  }
  if (found != given.size()) check_names(given);
  return items;
}

std::vector<HeldArray> Ports::take(nb::handle mapping, Stream stream, bool are_written) const {
  return take_each<HeldArray>(mapping, [&](nb::handle value, const TensorInfo& /*info*/) {
    std::optional<HeldArray> shared = shared_array(value, stream, are_written);
    return shared        ? std::move(*shared)
           : are_written ? writable_array(value)
                         : readable_array(value);
  });
}

std::vector<AnyValue> Ports::take_values(nb::handle mapping, Stream stream,
                                         std::vector<HeldArray>& held) const {
  return take_each<AnyValue>(mapping, [&](nb::handle value, const TensorInfo& info) {
    if (value.is_none() && !info.is_optional)
      fail_input("it is None, but the model takes {}", info);
    return value_from(value, info, stream, held);
  });
}

nb::dict Ports::as_dict(nb::handle mapping) const {
  if (PyDict_Check(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys")) {
    fail_input("the {}s must be a dict of arrays by name: {}", role_, listed());
  }
  return nb::borrow<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(mapping));
}

void Ports::check_names(const nb::dict& given) const {
  for (const auto [key, value] : given) {
    const auto is_key = [&, &key = key](nb::handle name) { return name.equal(key); };
    if (std::any_of(names_.begin(), names_.end(), is_key)) continue;
    fail_input("the model has no {0} {1}; its {0}s are {2}", role_,
               in_quotes(text_from(nb::str(key))), listed());
  }
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (!is_needed(i) || given.contains(names_[i])) continue;
    fail_input("{} {} is missing", role_, in_quotes(text_from(names_[i])));
  }
}

std::string Ports::listed() const {
  std::vector<std::string> names;
  for (const nb::object& name : std::span(names_).first(required_))
    names.push_back(in_quotes(text_from(name)));
  return joined(names);
}

}  // namespace tenon::python
