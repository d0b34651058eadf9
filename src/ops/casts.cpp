// Cast and CastLike, between any two types.
#include "ops/casts.hpp"

#include <cmath>

#include "base/deadline.hpp"
#include "base/numbers.hpp"
#include "ops/narrow_types.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// A float has 8 digits, as in ONNX Runtime.
std::string text_of(Scalar value, ElementType type) {
  if (!is_float(type))
    return is_signed(type) ? std::to_string(value.integer())
                           : std::to_string(static_cast<uint64_t>(value.integer()));
  if (std::isnan(value.real())) return "NaN";
  if (std::isinf(value.real())) return value.real() < 0 ? "-INF" : "INF";
  return formatted("{:.8g}", value.real());
}

Scalar number_of(const std::string& text, ElementType type) {
  if (is_integer(type)) {
    // A float64 would round a long integer.
    if (const auto whole = number_in<int64_t>(text))
      return convert(Scalar::from_integer(*whole), ElementType::int64, type);
    if (const auto whole = number_in<uint64_t>(text))
      return convert(Scalar::from_integer(static_cast<int64_t>(*whole)), ElementType::uint64, type);
  }
  const std::optional<double> real = real_in(text);
  if (!real) fail_input("{} is not a number", in_quotes(text.substr(0, 40)));
  return to_scalar(*real, type);
}

ElementType stated_or_own(const onnx::ValueInfo& stated, ElementType own) {
  return stated.type == ElementType::undefined ? own : stated.type;
}

Results cast_to(const Node& node, ElementType to) {
  const ElementType from = stated_or_own(node.stated_input(0), node.input(0).type());
  if (from == to) return node.input(0);
  const Value x = decoded_input(node, 0);
  if (from != ElementType::text && to != ElementType::text)
    return is_narrow(to) ? encode(node, x, to) : cast(x, to);
  const auto convert_all = [from = is_narrow(from) ? x.type() : from,
                            to = is_narrow(to) ? ElementType::float32 : to](HostOperands in,
                                                                            const Host& host) {
    return Tensors{cast_on_host(in[0], from, to, host.heap)};
  };
  HostCall call = discrete_call({x}, convert_all);
  if (!is_narrow(to)) return call;
  call.finish = [&node, to](const Values& found) { return Values{encode(node, found[0], to)}; };
  call.finding_count = 1;
  return call;
}

/// Before opset 6 the type is given by its name.
ElementType type_by_name(const std::string& name) {
  constexpr std::array names{"",      "FLOAT", "UINT8", "INT8",    "UINT16", "INT16",  "INT32",
                             "INT64", "",      "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  const auto number = std::ranges::find(names, name) - names.begin();
  if (number == std::ssize(names) || name.empty())
    fail_invalid("to is {}, not a type of numbers", in_quotes(name));
  return static_cast<ElementType>(number);
}

Results cast_operator(Node& node) {
  if (node.has_attribute<std::string>("to"))
    return cast_to(node, type_by_name(node.attribute("to", "")));
  const ElementType stated = node.stated_output(0).type;
  return cast_to(node, stated != ElementType::undefined ? stated : node.element_type("to", stated));
}

Results cast_like(Node& node) {
  return cast_to(node, stated_or_own(node.stated_input(1), node.input(1).type()));
}

ContentsList cast_contents(RuleSite& site, ElementType to) {
  const Contents* from = site.take_tensors(0, 1);
  if (to == ElementType::text && from != nullptr && from->kind == Kind::strings) return {from};
  site.opened(from);
  return {site.make_tensor(to)};
}

ContentsList cast_rule(RuleSite& site) {
  return cast_contents(site, type_named_by(site.node(), "to"));
}

ContentsList cast_like_rule(RuleSite& site) {
  const Contents* like = site.take_tensors(1, 2);
  if (like == nullptr) return cast_contents(site, ElementType::undefined);
  return cast_contents(site, like->kind == Kind::strings ? ElementType::text : like->type);
}

}  // namespace

Tensor cast_on_host(const ConstTensorView& x, ElementType from, ElementType to, Heap& heap) {
  const Tensor dense = Tensor::copy_of(x);
  if (from == to) return dense;
  Tensor result(carrier_of(to), x.shape);
  DeadlinePacer pacer;
  for (int64_t i = 0, count = dense.size(); i < count; ++i) {
    pacer.add(16);
    const Scalar value = load(dense.view(), i);
    store(result.view(), i,
          from == ElementType::text ? number_of(heap.text(value.integer()), to)
          : to == ElementType::text ? Scalar::from_integer(heap.add(text_of(value, from)))
                                    : convert(value, from, to));
  }
  return result;
}

Operators cast_operators() {
  return {
      rarely_on_host(with_rule(cast_rule, {"Cast", 1, cast_operator})),
      rarely_on_host(with_rule(cast_like_rule, {"CastLike", 15, cast_like})),
  };
}

}  // namespace tenon::ops
