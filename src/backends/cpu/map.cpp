// Elementwise work that is not part of a product's epilogue.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"
#include "backends/cpu/quantised/byte_program.hpp"
#include "backends/cpu/wide_program.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

using ir::Expression;

// The elements of one call of the program: enough to hide its set-up, and few enough to share out.
constexpr int64_t elements_a_call = 12 * 1024;
constexpr int64_t fewest_elements_a_call = 512;

template <class Program>
class MapKernel final : public plan::Kernel {
 public:
  MapKernel(const Expression& expression, Program program)
      : expression_(expression), program_(std::move(program)) {}

  std::string name() const override { return "map"; }
  std::string settings() const override { return to_string(expression_); }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.results[0].size());
  }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const size_t count = launch.operands.size();
    std::array<Dims, Expression::most_operands + 1> strides{result.strides};
    for (size_t i = 0; i < count; ++i)
      strides[i + 1] = broadcast_strides(launch.operands[i].shape, launch.operands[i].strides);
    Dims shape = result.shape;
    simplify_loops(shape, std::span(strides).first(count + 1), 2);

    const size_t inner = shape.size() - 1;
    // A small block is mostly set-up, so its rows then follow the longest axis.
    if (shape[inner - 1] * shape[inner] < fewest_elements_a_call) {
      const size_t longest = std::max_element(shape.begin(), shape.begin() + inner) - shape.begin();
      std::swap(shape[longest], shape[inner - 1]);
      for (size_t i = 0; i <= count; ++i) std::swap(strides[i][longest], strides[i][inner - 1]);
    }
    const int64_t rows = shape[inner - 1];
    const int64_t columns = shape[inner];
    const int64_t width =
        block_size(columns, rows >= 16 ? elements_a_call / 16 : elements_a_call, 48);
    const int64_t height = block_size(rows, elements_a_call / std::min(width, columns), 1);
    shape[inner - 1] = ceil_divide(rows, height);
    shape[inner] = ceil_divide(columns, width);

    const double cost = static_cast<double>(height * std::min(width, columns)) * program_.cost();
    for_each_item(launch.workers, element_count(shape), cost, [&](int64_t block, int /*worker*/) {
      const int64_t column = block % shape[inner] * width;
      const int64_t row = block / shape[inner] % shape[inner - 1] * height;
      const int64_t outer = block - block % (shape[inner] * shape[inner - 1]);
      const auto matrix = [&](const TensorView& tensor, const Dims& own) {
        const int64_t offset =
            offset_at(shape, own, outer) + row * own[inner - 1] + column * own[inner];
        return Matrix{tensor.as<std::byte>() + offset * (bit_width(tensor.type) / 8), tensor.type,
                      own[inner - 1], own[inner]};
      };
      std::array<Matrix, Expression::most_operands> operands;
      for (size_t i = 0; i < count; ++i) operands[i] = matrix(launch.operands[i], strides[i + 1]);
      program_.run(std::min(height, rows - row), std::min(width, columns - column),
                   std::span(operands).first(count), matrix(result, strides[0]));
    });
  }

 private:
  Expression expression_;
  Program program_;
};

template <class T>
std::unique_ptr<plan::Kernel> map_in_lanes(const Request& request, const Expression& expression) {
  return std::make_unique<MapKernel<MapProgram<T>>>(
      expression, MapProgram<T>(expression, request.node.operands.size(), request.isa.dense<T>()));
}

}  // namespace

std::unique_ptr<plan::Kernel> make_wide_map(const Isa& isa, const Expression& expression) {
  return std::make_unique<MapKernel<WideProgram>>(expression, WideProgram(expression, isa));
}

std::optional<Choice> choose_map(const Request& request) {
  const auto* map = request.node.as<ir::Map>();
  if (map == nullptr) return std::nullopt;
  const auto lane = lane_type(map->expression);
  if (auto program = lane == ElementType::float32 ? ByteProgram::of(request) : std::nullopt)
    return Choice{std::make_unique<MapKernel<ByteProgram>>(map->expression, std::move(*program))};
  return Choice{!lane                          ? make_wide_map(request.isa, map->expression)
                : lane == ElementType::float32 ? map_in_lanes<float>(request, map->expression)
                                               : map_in_lanes<double>(request, map->expression)};
}

}  // namespace tenon::cpu
