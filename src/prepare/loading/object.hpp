// A prepared object: an unpacked constant, or weights packed in the layout that a kernel reads.
#pragma once

#include "prepare/cache/entry.hpp"
#include "prepare/loading/manifest.hpp"
#include "prepare/loading/scheduler.hpp"

namespace tenon::prepare {

/// Where an object that lives on a device is packed.
enum class PackingSite { host, device };

/// The two ways to put an object on a device, which give the same bytes: pack on the host and
/// `copy`, or `pack` on the device. Each returns the finished device tensor, or throws. In both
/// cases the device has finished with the arguments by then.
struct Placement {
  std::string device;  ///< "cuda:0"
  std::function<Tensor(const Tensor& packed)> copy;
  /// Copies the values, which may have any strides, and packs them there. It may be null.
  std::function<Tensor(std::span<const TensorView> values)> pack;
};

/// How the values of a recipe become an object.
struct Packing {
  /// Fills every byte of `packed`. It runs later, on any thread, and perhaps more than once, so it
  /// must own what it captures.
  using Pack = std::function<void(std::span<const TensorView> values, const TensorView& packed)>;

  /// The layout's name. It is part of the cache key, so it must include every setting that affects
  /// the bytes. Empty for an unpacked constant, which needs no `pack`.
  std::string layout;
  ElementType type = ElementType::undefined;
  Dims shape;
  Pack pack;
  std::string isa = "any";
  /// Whether `pack` accepts any strides. If not, transposed values are first copied to row-major.
  bool takes_strides = false;
  std::optional<Placement> placement;  ///< If empty, the object stays on the host.

  /// The part of an entry's label that comes from here.
  Label form() const {
    return {.layout = formatted("{} {}{}", layout.empty() ? "elements" : layout, type, shape),
            .isa = isa};
  }
};

/// A kernel's handle to an object. The tensor is valid only during a Hold on the kernel's step.
using Object = std::shared_ptr<const Tensor>;

struct StepWeights;

/// A smaller entry is copied and not mapped: it would waste much of its pages.
inline constexpr size_t fewest_mapped_bytes = size_t{256} << 10U;

/// An object's description and loading state, which remain when its elements are evicted.
struct Prepared {
  Prepared(Recipe made_by, Packing packed_as, bool is_gathered);

  /// Whether a cache entry would save work: the object is packed, or has a source to read.
  bool is_cacheable() const;

  const Recipe recipe;
  const Packing packing;
  /// For a Table, the cache entry's blocks are checked as rows are gathered, and not at loading.
  const bool is_table;
  const size_t bytes;
  /// The temporary memory for making the object from its sources, in addition to `bytes`.
  const size_t work_bytes;
  std::shared_ptr<const Manifest> manifest;

  // These change only while it is not resident, or not pinned.
  Tensor tensor;
  std::shared_ptr<Entry> unchecked_entry;

  std::atomic<bool> has_unchecked_blocks = false;
  std::atomic<bool> was_made = false;

  // These belong to the Residency, under its lock.
  std::vector<const StepWeights*> uses;
  bool is_resident = false;
  bool has_entry = false;
  bool has_failed = false;
  std::optional<Miss> entry_fault;
  std::optional<PackingSite> failed_variant;
  int pins = 0;
  std::uint64_t last_use = 0;
  Task load;
  Task mending;
  Task write;
};

}  // namespace tenon::prepare
