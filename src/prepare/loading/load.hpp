// One attempt to make an object, as tasks: from its entry in the cache, or else from its sources.
#pragma once

#include "prepare/loading/load_context.hpp"
#include "prepare/loading/object.hpp"
#include "prepare/loading/staging.hpp"

namespace tenon::prepare {

/// A source that is being read into memory of its own. Other loads may use it too.
struct SharedRead {
  Tensor elements;
  std::vector<Task> tasks;
};
using SharedReads = std::map<Source, SharedRead>;

class Load : public std::enable_shared_from_this<Load> {
 public:
  /// Chooses between the cache entry and the sources, and reads nothing.
  Load(LoadContext& context, std::shared_ptr<Prepared> prepared);

  /// The resource class of its reads. Nothing if a host object's entry is in the page cache.
  std::optional<Resource> reads() const { return reads_; }
  /// The temporary memory that the load needs, in addition to the object's own bytes.
  size_t work_bytes() const {
    return !entry ? object->work_bytes : object->packing.placement ? object->bytes : 0;
  }

  /// Returns the last task, which ends by calling `finish`. It does not read the sources that are
  /// in `shared`, and adds the large ones that it reads.
  Task start(Priority priority, bool is_lazy, Staging& staging, SharedReads& shared,
             std::function<void(const Failure&)> finish);

  const std::shared_ptr<Prepared> object;
  std::shared_ptr<Entry> entry;  ///< Null if the object is made from its sources.
  std::optional<Label> label;    ///< Set once the digests are known, if the object is cached.
  std::optional<Miss> entry_fault;
  std::optional<PackingSite> failed_variant;
  std::optional<Tensor> on_host;
  Staging::Loans loans;  ///< Read buffers, no longer in use when `finish` is called.
  /// The finished object. If this is empty and the load did not fail, another attempt is needed:
  /// the entry was faulty, the sources' new digests revealed an entry, or one of the two ways onto
  /// the device failed.
  std::optional<Tensor> result;

 private:
  void add_reads(Job& last, const std::string& name, size_t bytes,
                 const std::function<void(size_t start, size_t length)>& read);
  void find_memory(size_t position, Staging& staging, const SharedReads& shared);
  void add_source(Job& last, size_t position, SharedReads& shared);
  void read_source(size_t position, size_t start, size_t length);
  void check_entry();
  void make_from_sources();
  void place();

  LoadContext& context_;
  PackingSite variant_ = PackingSite::host;
  std::optional<Resource> reads_;
  std::vector<Tensor> elements_;
  std::vector<std::optional<BlockDigests>> digests_;  // Of the sources that it reads itself.
};

/// Computes the recipe from its sources' `elements`, and packs it, into the slabs if there are any.
Tensor make_object(const Prepared& object, std::span<const Tensor> elements, Folder fold,
                   Slabs* slabs = nullptr);

/// Repairs the blocks of a table's entry that fail their check, by reading them from the source
/// again. Returns whether any block was damaged.
bool mend_table(LoadContext& context, const Prepared& table);

}  // namespace tenon::prepare
