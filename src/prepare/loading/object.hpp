// A prepared object: a constant as it is, or weights as a kernel wants them.
#pragma once

#include "prepare/cache/entry.hpp"
#include "prepare/loading/manifest.hpp"
#include "prepare/loading/scheduler.hpp"

namespace tenon::prepare {

/// Where an object that lives on a device is packed.
enum class Variant { host, device };

/// The two ways onto a device, which give the same bytes. Each returns a tensor there once it is
/// whole, or throws; either way, the device is done with the arguments by then.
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

  /// With every setting that affects the bytes: the cache goes by this name. Empty for a constant
  /// as it is, which needs no `pack`.
  std::string layout;
  ElementType type = ElementType::undefined;
  Dims shape;
  Pack pack;
  std::string isa = "any";
  /// Otherwise the values are row-major, which costs a copy if they were transposed.
  bool takes_strides = false;
  std::optional<Placement> placement;  ///< Without one, the object stays on the host.

  /// The part of an entry's label that comes from here.
  Label form() const {
    return {.layout = formatted("{} {}{}", layout.empty() ? "elements" : layout, type, shape),
            .isa = isa};
  }
};

/// What a kernel keeps. The tensor is there only while a Hold on the kernel's step lasts.
using Object = std::shared_ptr<const Tensor>;

struct StepWeights;

/// A smaller entry is copied and not mapped: it would waste much of its pages.
inline constexpr size_t fewest_mapped_bytes = size_t{256} << 10U;

/// An object's identity, which outlasts its elements.
struct Prepared {
  Prepared(Recipe made_by, Packing packed_as, bool is_gathered);

  /// Whether it is worth an entry.
  bool is_cacheable() const;

  const Recipe recipe;
  const Packing packing;
  /// Its entry's blocks are checked as rows are gathered, and not before it is published.
  const bool is_table;
  const size_t bytes;
  /// What making it from its sources takes beside `bytes`.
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
  std::optional<Variant> failed_variant;
  int pins = 0;
  std::uint64_t last_use = 0;
  Task load;
  Task mending;
  Task write;
};

}  // namespace tenon::prepare
