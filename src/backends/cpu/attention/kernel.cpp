// Chooses how each launch of an attention is computed.
#include "backends/cpu/attention/heads.hpp"
#include "plan/operation_counts.hpp"

namespace tenon::cpu {
namespace {

/// $0 * $1, perhaps capped, and perhaps with $2 added.
ir::Expression logits_of(ElementType type, float cap, bool has_mask) {
  using enum ir::Function;
  ir::Expression expression;
  const auto call = [&](ir::Function function, int a, int b) {
    return expression.append({function, type, {a, b}});
  };
  const int product = expression.append_operand(0, type);
  int logit = call(multiply, product, expression.append_operand(1, type));
  if (cap != 0) {
    const int limit =
        expression.append({.function = literal, .type = type, .literal = to_scalar(cap, type)});
    logit = call(multiply, limit, call(tanh, call(divide, logit, limit), 0));
  }
  if (has_mask) call(add, logit, expression.append_operand(2, type));
  return expression;
}

template <class T>
class AttentionKernel final : public plan::Kernel {
 public:
  explicit AttentionKernel(const Request& request)
      : routines_(request.isa.dense<T>()),
        settings_(*request.node.as<ir::Attention>()),
        has_mask_(literal_of(request.graph, request.node.operands[Heads<T>::mask]) != 0),
        logits_(logits_of(element_type_of<T>(), settings_.cap, has_mask_), 3, routines_) {}

  std::string name() const override { return "attention"; }
  double operations(const Launch& launch) const override {
    return plan::attention_operations(launch);
  }

  void run(const Launch& launch) const override {
    const Heads<T> heads(launch, routines_, logits_, settings_);
    if constexpr (std::is_same_v<T, float>) {
      if (has_few_queries(heads))
        return attend_few_queries(heads, !has_mask_ && settings_.cap == 0);
    }
    attend_in_blocks(heads);
  }

 private:
  const DenseRoutines<T>& routines_;
  ir::Attention settings_;
  bool has_mask_;
  MapProgram<T> logits_;
};

}  // namespace

std::optional<Choice> choose_attention(const Request& request) {
  if (!request.node.is<ir::Attention>()) return std::nullopt;
  return Choice{
      float_kernel<AttentionKernel>(request.type(), request), {Layout::unit}, Layout::unit};
}

}  // namespace tenon::cpu
