// Memory for packed weights that stay as long as their model does. Most are smaller than a huge
// page, so they share slabs of huge pages, which take less time both to touch first and to read.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "base/function_ref.hpp"
#include "system/memory.hpp"

namespace tenon::prepare {

/// Thread-safe. A slab is freed with the last of its tensors.
class Slabs {
 public:
  using Fill = FunctionRef<void(const TensorView&)>;

  /// A new tensor, which `fill` has written.
  Tensor make(ElementType type, const Dims& shape, Fill fill);

  /// Whether some tensors may be in small pages, because huge ones were slow to come by.
  bool needs_merging() const;
  /// Moves those into huge pages. That takes long, and runs may read them meanwhile.
  void merge();

 private:
  struct Slab {
    std::weak_ptr<void> memory;
    std::size_t bytes = 0;
    std::size_t used = 0;
  };

  mutable std::mutex mutex_;
  std::list<Slab> open_;                  // Those with room, that no thread is filling.
  std::map<const void*, Slab> unmerged_;  // By address. A large tensor counts as a slab.
  std::size_t total_bytes_ = 0;
};

}  // namespace tenon::prepare
