// One attempt to make an object, as tasks: from its entry in the cache, or else from its sources.
#pragma once

#include "prepare/loading/load_context.hpp"
#include "prepare/loading/object.hpp"
#include "prepare/loading/staging.hpp"

namespace tenon::prepare {

class Load : public std::enable_shared_from_this<Load> {
 public:
  /// Chooses the way, and reads nothing.
  Load(LoadContext& context, std::shared_ptr<Prepared> prepared);

  /// Nothing if the entry is in the page cache, and so needs no reader.
  std::optional<Resource> reads() const { return reads_; }
  /// What it takes beside the object itself.
  size_t work_bytes() const {
    return !entry ? object->work_bytes : object->packing.placement ? object->bytes : 0;
  }

  /// Returns the last task, which ends by calling `finish`.
  Task start(Priority priority, bool is_lazy, Staging& staging,
             std::function<void(const Failure&)> finish);

  const std::shared_ptr<Prepared> object;
  std::shared_ptr<Entry> entry;  ///< Null if it is made from its sources.
  std::optional<Label> label;    ///< Once that is known, if it belongs in a cache.
  std::optional<Miss> entry_fault;
  std::optional<Variant> failed_variant;
  std::optional<Tensor> on_host;
  Staging::Loans loans;  ///< It has done with them when it calls `finish`.
  /// Without one, and without a failure, another attempt is called for: the entry had a fault, the
  /// sources' digests have shown that there is an entry, or one of two variants failed.
  std::optional<Tensor> result;

 private:
  void add_reads(Job& last, const std::string& name, size_t bytes,
                 const std::function<void(size_t start, size_t length)>& read);
  void read_source(size_t position, size_t start, size_t length);
  void check_entry();
  void make_from_sources();
  void place();

  LoadContext& context_;
  Variant variant_ = Variant::host;
  std::optional<Resource> reads_;
  std::vector<Tensor> elements_;
  std::vector<BlockDigests> digests_;
};

/// Computes the recipe from its sources' `elements`, and packs it.
Tensor make_object(const Prepared& object, std::span<const Tensor> elements);

/// Reads the blocks of a table's entry that fail their check again, from its source. Returns
/// whether there were any.
bool mend_table(LoadContext& context, const Prepared& table);

}  // namespace tenon::prepare
