// Operators that run on the host: their sizes depend on their data, or no primitive expresses them.
#include <cmath>

#include "base/deadline.hpp"
#include "ir/scalar_evaluation.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Tensor vector_of(const std::vector<int64_t>& values) {
  return tensor_of_integers(ElementType::int64, {std::ssize(values)}, values);
}

/// The positions of the elements that are true, in row-major order.
std::vector<int64_t> true_positions(const TensorView& flags) {
  const Tensor dense = Tensor::copy_of(flags);
  std::vector<int64_t> positions;
  // Any byte but zero is true, which a C++ bool cannot hold.
  const auto* bytes = dense.view().as<std::uint8_t>();
  for (int64_t position = 0; position < dense.size(); ++position) {
    if (bytes[position] != 0) positions.push_back(position);
  }
  return positions;
}

/// The input and its axis. Without the attribute, the input is flattened.
std::pair<Value, int> lines_of(const Node& node) {
  const Value x = node.input(0);
  if (node.has_attribute("axis")) return {x, node.axis(0, x.rank())};
  return {flatten(x, 0, x.rank()), 0};
}

Results non_zero(Node& node) {
  const auto find = [](HostOperands in, const Host&) {
    std::vector<int64_t> positions = true_positions(in[0]);
    const int64_t count = std::ssize(positions);
    const Tensor indices(ElementType::int64, {std::ssize(in[0].shape), count});
    const std::span<int64_t> rows = indices.values<int64_t>();
    for (size_t axis = in[0].rank(); axis-- > 0;) {
      for (int64_t i = 0; i < count; ++i) {
        rows[axis * count + i] = positions[i] % in[0].shape[axis];
        positions[i] /= in[0].shape[axis];
      }
    }
    return std::vector{indices};
  };
  return HostCall{.operands = {cast(node.input(0), ElementType::boolean)},
                  .function = find,
                  .gives_floats = false};
}

Results compress(Node& node) {
  const auto [x, axis] = lines_of(node);
  return HostCall{
      .operands = {cast(node.input(1), ElementType::boolean)},
      .function = [](HostOperands in,
                     const Host&) { return std::vector{vector_of(true_positions(in[0]))}; },
      .finish = [x = x,
                 axis = axis](const Values& found) { return Values{gather(x, found[0], axis)}; },
      .finding_count = 1};
}

/// Unique's last three outputs. `slices` has a row for each position of its axis.
std::vector<Tensor> find_unique(const Tensor& slices, bool sorts, const Heap* strings) {
  const int64_t width = slices.shape()[1];
  const ElementType type = slices.type();
  std::vector<Scalar> values(slices.size());
  load(type, slices.data(), 0, 1, slices.size(), values.data());
  const auto precedes = [&](int64_t i, int64_t j) {
    const auto row = [&](int64_t number) {
      return std::span(values).subspan(number * width, width);
    };
    return std::ranges::lexicographical_compare(row(i), row(j), [&](Scalar a, Scalar b) {
      if (strings != nullptr)
        return a != b && strings->text(a.integer()) < strings->text(b.integer());
      if (is_float(type) && std::isnan(b.real())) return !std::isnan(a.real());
      return evaluate(Function::less, type, a, b).integer() != 0;
    });
  };
  std::map<int64_t, int64_t, decltype(precedes)> counts_by_first(precedes);
  std::vector<int64_t> inverse;
  DeadlinePacer pacer;
  for (int64_t i = 0; i < slices.shape()[0]; ++i) {
    pacer.add(width + 1);
    auto& [first, count] = *counts_by_first.try_emplace(i, 0).first;
    ++count;
    inverse.push_back(first);
  }
  std::vector<std::pair<int64_t, int64_t>> groups(counts_by_first.begin(), counts_by_first.end());
  if (!sorts) std::ranges::sort(groups);
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::vector<int64_t> places(inverse.size());
  for (const auto& [first, count] : groups) {
    places[first] = std::ssize(firsts);
    firsts.push_back(first);
    counts.push_back(count);
  }
  for (int64_t& first : inverse) first = places[first];
  return {vector_of(firsts), vector_of(inverse), vector_of(counts)};
}

Results unique(Node& node) {
  const auto [x, axis] = lines_of(node);
  return HostCall{.operands = {flatten(move_axis(x, axis, 0), 1, x.rank())},
                  .function =
                      [sorts = node.flag("sorted", true),
                       has_strings = node.stated_input(0).type == ElementType::text](
                          HostOperands in, const Host& host) {
                        return find_unique(Tensor::copy_of(in[0]), sorts,
                                           has_strings ? &host.heap : nullptr);
                      },
                  .finish =
                      [x = x, axis = axis](const Values& found) {
                        return Values{gather(x, found[0], axis), found[0], found[1], found[2]};
                      },
                  .finding_count = 3};
}

ContentsList unique_rule(RuleSite& site) {
  const Contents* elements = site.opened(site.take_tensors(0, 1));
  if (elements != nullptr && elements->kind == Kind::narrow)
    site.refuse(
        formatted("unsupported type {} ({} reads one)", elements->type, describe(site.node())));
  return {elements};
}

Results bit_cast(Node& node) {
  const Value x = node.input(0);
  const ElementType type = node.element_type("to", ElementType::undefined);
  if (byte_width(type) != byte_width(x.type()))
    fail_invalid("{} and {} differ in width", x.type(), type);
  // A bool's byte must be 0 or 1.
  if (type == ElementType::boolean) return cast(x, type);
  return HostCall{{x}, [type](HostOperands in, const Host&) {
                    const TensorView same(in[0].data, type, in[0].shape, in[0].strides);
                    return std::vector{Tensor::copy_of(same)};
                  }};
}

}  // namespace

Operators host_operators() {
  return {
      with_way_out("it holds values and not their bits, so use a Cast",
                   on_host({"BitCast", 26, bit_cast})),
      on_host(with_rule(rules::moved, {"Compress", 9, compress})),
      on_host({"NonZero", 9, non_zero}),
      on_host(with_rule(unique_rule, {"Unique", 11, unique})),
  };
}

}  // namespace tenon::ops
