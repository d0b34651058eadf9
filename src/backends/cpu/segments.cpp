#include "backends/cpu/segments.hpp"

#include <numeric>

#include "ir/interpreter.hpp"

namespace tenon::cpu {
namespace {

class SegmentsKernel final : public plan::Kernel {
 public:
  std::string name() const override { return "segments"; }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    find_segments(launch.operands[0], result.size() - 2 * launch.operands[0].size() - 1,
                  result.as<int64_t>());
  }
};

}  // namespace

void find_segments(const TensorView& indices, int64_t count, int64_t* result) {
  const Rows<const int64_t> list{indices.as<int64_t>(), indices.strides[0]};
  const int64_t length = indices.size();
  int64_t* order = result;
  int64_t* sorted = order + length;
  int64_t* starts = sorted + length;
  // Each run is filled from its end, which leaves its counter at its start.
  std::fill_n(starts, count + 1, 0);
  for (int64_t i = 0; i < length; ++i) ++starts[ir::checked_index(*list[i], count)];
  std::partial_sum(starts, starts + count + 1, starts);
  for (int64_t i = length; i-- > 0;) {
    const int64_t index = ir::checked_index(*list[i], count);
    const int64_t place = --starts[index];
    order[place] = i;
    sorted[place] = index;
  }
}

std::optional<Choice> choose_segments(const Request& request) {
  if (!request.node.is<ir::Segments>()) return std::nullopt;
  return Choice{std::make_unique<SegmentsKernel>(), {}, Layout::contiguous};
}

}  // namespace tenon::cpu
