// Case analysis over a variant, which does not compile if an alternative has no case.
#pragma once

#include <concepts>
#include <utility>
#include <variant>

namespace tenon {

/// For one case that serves several alternatives: `[](const AnyOf<View, Reshape> auto&) {...}`.
template <class T, class... Alternatives>
concept AnyOf = (std::same_as<T, Alternatives> || ...);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

/// Calls the case that takes the alternative which `value` holds. All cases return the same type.
template <class Variant, class... Cases>
auto match(const Variant& value, Cases... cases) {
  return std::visit(Overloaded<Cases...>{std::move(cases)...}, value);
}

}  // namespace tenon
