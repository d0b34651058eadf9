// The formulas of tenon/embed become WGSL by running on a number type that prints what it does.
#include "emit/wgsl.hpp"

#include "emit/expression_printer.hpp"
#include "tenon/embed/lanes.hpp"

namespace tenon::emit {
namespace {
namespace traced {

/// The function that is being printed.
struct Trace {
  const char* name;
  Source body{1};
  int values = 0;
};

struct Term {
  using Lane = float;

  explicit Term(double value)
      : text(formatted(wgsl_dialect.number, literal_text(static_cast<float>(value),
                                                         ElementType::float32, wgsl_dialect))) {}
  Term(Trace* owner, std::string name) : trace(owner), text(std::move(name)) {}

  Trace* trace = nullptr;  // Null in a constant.
  std::string text;
};

template <class... Terms>
Term step(const std::string& pattern, const Terms&... terms) {
  const std::string text = formatted(pattern, terms.text...);
  Trace* trace = nullptr;
  ((trace = terms.trace != nullptr ? terms.trace : trace), ...);
  if (trace == nullptr) return {nullptr, formatted("({})", text)};
  const std::string name = formatted("t{}", trace->values++);
  trace->body.line(wgsl_dialect.constant, name, text);
  return {trace, name};
}

/// Two variables are compared by their bits; library/reals.wgsl says why.
Term compare(const char* sign, const Term& a, const Term& b) {
  const bool has_constant = a.trace == nullptr || b.trace == nullptr;
  return step(
      formatted(has_constant ? "{{}} {} {{}}"
                             : "are_ordered({{0}}, {{1}}) & (rank_of({{0}}) {} rank_of({{1}}))",
                sign),
      a, b);
}

// What lanes.hpp asks of a number type.
// clang-format off
Term operator+(const Term& a, const Term& b) { return step("{} + {}", a, b); }
Term operator-(const Term& a, const Term& b) { return step("{} - {}", a, b); }
Term operator*(const Term& a, const Term& b) { return step("{} * {}", a, b); }
Term operator/(const Term& a, const Term& b) { return step("{} / {}", a, b); }
Term operator-(const Term& x) { return step("-{}", x); }
Term operator==(const Term& a, const Term& b) { return compare("==", a, b); }
Term operator<(const Term& a, const Term& b) { return compare("<", a, b); }
Term operator<=(const Term& a, const Term& b) { return compare("<=", a, b); }
Term where(const Term& condition, const Term& yes, const Term& no) { return step("select({}, {}, {})", no, yes, condition); }
Term at_least(const Term& x, const Term& limit) { return step("at_least({}, {})", x, limit); }
Term at_most(const Term& x, const Term& limit) { return step("at_most({}, {})", x, limit); }
Term absolute(const Term& x) { return step("abs({})", x); }
Term with_sign_of(const Term& magnitude, const Term& x) { return step("with_sign_of({}, {})", magnitude, x); }
Term square_root(const Term& x) { return step("root_of({})", x); }
Term divide(const Term& a, const Term& b) { return step("quotient_of({}, {})", a, b); }
Term round_down(const Term& x) { return step("floor({})", x); }
Term round_up(const Term& x) { return step("ceil({})", x); }
Term round_even(const Term& x) { return step("round({})", x); }
Term mul_add(const Term& a, const Term& b, const Term& c) { return step("fma({}, {}, {})", a, b, c); }
Term power_of_two(const Term& n) { return step("power_of_two({})", n); }
Term exponent_of(const Term& x) { return step("exponent_of({})", x); }
Term fraction_of(const Term& x) { return step("fraction_of({})", x); }
// clang-format on

/// What C++ takes from the C library, WGSL takes from library/reals.wgsl.
template <class Function, class... More>
Term each_lane(Function /*function*/, const Term& x, const More&... more) {
  constexpr std::array arguments{"{}", "{}, {}", "{}, {}, {}"};
  return step(formatted("plain_{}({})", x.trace->name, arguments[sizeof...(more)]), x, more...);
}

// The formulas are forced inline for kernels, but here each should be compiled once.
#undef TENON_INLINE
#define TENON_INLINE
using math::FloatLayout;
#include "tenon/embed/c_library.inc"
#include "tenon/embed/elementary.inc"
#include "tenon/embed/formulas.inc"

}  // namespace traced

template <int arity, class Formula>
std::string print_formula(const char* name, Formula formula) {
  traced::Trace trace{name};
  const traced::Term a(&trace, "a");
  const traced::Term b(&trace, "b");
  const traced::Term c(&trace, "c");
  std::string result;
  if constexpr (arity == 1) result = formula(a).text;
  if constexpr (arity == 2) result = formula(a, b).text;
  if constexpr (arity == 3) result = formula(a, b, c).text;
  constexpr std::array parameters{"a: f32", "a: f32, b: f32", "a: f32, b: f32, c: f32"};
  return formatted("fn {} -> f32 {{\n{}  return {};\n}}\n",
                   formatted(wgsl_dialect.function, name, parameters[arity - 1]), trace.body.text(),
                   result);
}

bool calls(const std::string& source, const char* name) {
  std::string call = formatted(wgsl_dialect.function, name, "");
  call.pop_back();
  return source.find(call) != std::string::npos;
}

}  // namespace

std::string print_wgsl_formulas(const std::string& source) {
  std::string text;
#define TENON_FLOAT_FUNCTION(name, arity, family) \
  if (calls(source, #name))                       \
    text += print_formula<arity>(#name, [](const auto&... x) { return traced::name(x...); });
#include "ir/float_functions.inc"
  return text;
}

}  // namespace tenon::emit
