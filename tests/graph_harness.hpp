// Builds IR graphs on seeded data, and runs them on the interpreter and on a back end.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "backends/cpu/backend.hpp"
#include "ir/attention.hpp"
#include "ir/interpreter.hpp"
#include "ir/loops.hpp"
#include "plan/execution.hpp"

namespace tenon::testing {

using namespace ir;

class Harness {
 public:
  explicit Harness(int seed = 0, ElementType type = ElementType::float32)
      : random_(seed), type_(type) {}

  Builder& builder() { return builder_; }
  Facts& facts() { return facts_; }
  const std::vector<TensorView>& inputs() const { return inputs_; }

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  /// A symbolic size, which has `value` on this run.
  Size symbol(int64_t value) {
    symbols_.push_back(value);
    return facts_.add_symbol("n", value);
  }

  Value input(const Shape& shape) { return input(shape, uniform(shape, 1)); }
  Value input(const Shape& shape, const Tensor& data) {
    inputs_.push_back(tensors_.emplace_back(data).view());
    return builder_.input({data.type(), shape});
  }
  /// In [-limit, limit).
  Value indices(const Shape& shape, int64_t limit) {
    const Tensor data(ElementType::int64, evaluate(shape, symbols_));
    for (int64_t& index : data.values<int64_t>()) index = between(-limit, limit - 1);
    return input(shape, data);
  }
  /// Two in three are the lowest or the highest of their type. Some tensors have nothing but one of
  /// those.
  Tensor bytes(const Shape& shape, ElementType type = ElementType::uint8) {
    const Tensor data(type, evaluate(shape, symbols_));
    const int64_t always = between(0, 7);
    for (int64_t i = 0; i < data.size(); ++i) {
      const int64_t kind = always < 2 ? always : between(0, 2);
      const int64_t byte = kind < 2 ? 255 * kind : between(0, 255);
      data.view().as<std::uint8_t>()[i] =
          static_cast<std::uint8_t>(byte ^ (type == ElementType::int8 ? 128 : 0));
    }
    return data;
  }
  Value byte_input(const Shape& shape) { return input(shape, bytes(shape)); }
  /// Scaled so that a sum over `depth` of them is of order one.
  Value weights(const Shape& shape, int64_t depth = 1) {
    return builder_.constant(uniform(shape, 1 / std::sqrt(static_cast<double>(depth))));
  }
  Value dense(const Value& x, int64_t outputs) {
    const Value matrix = weights({x.size(-1), outputs}, x.size(-1).constant_term());
    return matmul(x, matrix, weights({outputs}));
  }

  Graph optimised(const Values& outputs, const passes::Target& target,
                  const std::vector<std::string>& disabled = {}) {
    return passes::optimise(builder_.finish(outputs), facts_, target, disabled);
  }

  plan::Plan plan(const Values& outputs, const plan::Backend& backend,
                  const std::vector<std::string>& disabled = {}) {
    const auto optimise = [&](const passes::Target& target) {
      return optimised(outputs, target, disabled);
    };
    return plan::make_plan(builder_.finish(outputs), optimise, backend, store_);
  }

  std::vector<Tensor> run(const plan::Plan& plan, int threads = 1,
                          plan::Queue* queue = nullptr) const {
    std::vector<Tensor> results;
    std::vector<TensorView> views;
    for (const NodeId output : plan.graph.outputs) {
      const TensorType& type = plan.graph[output].type;
      views.push_back(results.emplace_back(type.element, evaluate(type.shape, symbols_)).view());
      std::fill_n(views.back().as<char>(), results.back().byte_size(), 0x7F);
    }
    Workers workers(threads);
    const plan::QueueScope scope(queue, std::nullopt);
    plan::Resources resources{workers, queue};
    Scratch arena(queue);
    make_runnable(plan, queue)->run(symbols_, inputs_, views, arena, resources);
    return results;
  }

  std::vector<Tensor> interpreted(const Graph& graph) const {
    return interpret(graph, symbols_, inputs_);
  }
  std::vector<Tensor> interpreted(const Values& outputs) const {
    return interpreted(builder_.finish(outputs));
  }

 private:
  Tensor uniform(const Shape& shape, double limit) {
    const Dims dims = evaluate(shape, symbols_);
    std::vector<double> values(element_count(dims));
    for (double& value : values) value = std::uniform_real_distribution(-limit, limit)(random_);
    return tensor_of_reals(type_, dims, values);
  }

  std::mt19937 random_;
  ElementType type_;
  Facts facts_;
  Builder builder_{facts_};
  prepare::Store store_;
  std::vector<int64_t> symbols_;
  std::vector<Tensor> tensors_;
  std::vector<TensorView> inputs_;
};

/// Equal types and shapes, and values within `tolerance`, relative or absolute. NaN matches NaN.
inline ::testing::AssertionResult agree(const std::vector<Tensor>& actual,
                                        const std::vector<Tensor>& expected, double tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i].type() != expected[i].type() || actual[i].shape() != expected[i].shape()) {
      return ::testing::AssertionFailure() << "output " << i << " has the wrong type or shape";
    }
    const std::vector<double> got = to_doubles(actual[i]);
    const std::vector<double> wanted = to_doubles(expected[i]);
    for (size_t k = 0; k < got.size(); ++k) {
      const bool is_close = std::isfinite(wanted[k]) &&
                            std::abs(got[k] - wanted[k]) <= tolerance * (1 + std::abs(wanted[k]));
      if (is_close || got[k] == wanted[k] || (std::isnan(got[k]) && std::isnan(wanted[k])))
        continue;
      return ::testing::AssertionFailure()
             << "output " << i << ", element " << k << " is " << got[k] << ", not " << wanted[k];
    }
  }
  return ::testing::AssertionSuccess();
}

template <class Kind>
int64_t count_of(const Graph& graph) {
  return std::ranges::count_if(
      graph.nodes, [](const Node& node) { return node.is<Kind>() && !node.is_constant(); });
}

}  // namespace tenon::testing
