// A model's inputs or its outputs, with names that are Python strings already.
#pragma once

#include "dlpack.hpp"

namespace tenon::python {

class Ports {
 public:
  Ports(const char* role, const std::vector<TensorInfo>& infos,
        const std::vector<TensorInfo>& optional = {});

  nb::handle name(std::size_t index) const { return names_[index]; }

  void bind(nb::handle name);
  bool is_bound(std::size_t index) const { return is_bound_[index]; }

  /// The arrays of a mapping, in the model's order. An optional or bound array that is left out
  /// gets a view with no type.
  std::vector<HeldArray> take(nb::handle mapping, Stream stream, bool are_written = false) const;
  /// The same for values of any kind, which may share the elements of what is added to `held`.
  std::vector<AnyValue> take_values(nb::handle mapping, Stream stream,
                                    std::vector<HeldArray>& held) const;

 private:
  bool is_needed(std::size_t index) const {
    return index < required_ && !is_bound(index) && !infos_[index].is_optional;
  }
  template <class Item, class Convert>
  std::vector<Item> take_each(nb::handle mapping, Convert convert) const;
  nb::dict as_dict(nb::handle mapping) const;
  void check_names(const nb::dict& given) const;
  std::string listed() const;

  const char* role_;
  std::size_t required_;  // The optional ones follow.
  std::vector<TensorInfo> infos_;
  std::vector<nb::object> names_;
  std::vector<bool> is_bound_;
};

}  // namespace tenon::python
