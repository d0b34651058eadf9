// A shader with its preamble, and the variants of it that launches have asked for.
#pragma once

#include "backends/webgpu/runtime/queue.hpp"
#include "backends/webgpu/runtime/variant.hpp"

namespace tenon::webgpu {

/// Merges the loops before the last `own_axes` where it can, and drops those of one trip.
void simplify(Work& work, size_t own_axes);

class Routine {
 public:
  /// `node` is the name that an error on the device reports.
  Routine(std::string_view shader, Preamble preamble, std::string node = "");

  /// Records dispatches. Work that is beyond the adapter's limits is halved until it is not.
  void launch(const plan::Launch& launch, Work work, GroupCount count_groups) const;
  /// For a shader that gives `lanes` threads to each element of the work's shape.
  void launch(const plan::Launch& launch, Work work, int64_t lanes = 1) const;

 private:
  void launch_part(Queue& queue, const Work& work, GroupCount count_groups, const Dims& first,
                   const Dims& shape) const;
  void dispatch(Queue& queue, const Variant& variant, std::vector<Word> uniform,
                int64_t groups) const;
  int compiled(const Heap& heap, const Variant& variant, int argument_words) const;

  const Shader& shader_;
  Preamble preamble_;
  std::string node_;
  size_t own_axes_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<int64_t>, int> variants_;
};

}  // namespace tenon::webgpu
