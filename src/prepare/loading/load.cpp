#include "prepare/loading/load.hpp"

#include <utility>

#include "tensor/strided.hpp"

namespace tenon::prepare {
namespace {

// A piece is hashed right after it is read, while it is in the second-level cache.
constexpr size_t hashed_piece_bytes = 8 * digest_block_bytes;

Tensor row_major_copy(const TensorView& value) {
  Tensor copy = new_tensor(value.type, value.shape);
  copy_elements(value, copy.view());
  return copy;
}

PackingSite choose_variant(const LoadContext& context, const Prepared& object) {
  const std::optional<Placement>& placement = object.packing.placement;
  if (!placement || !placement->pack || object.failed_variant == PackingSite::device)
    return PackingSite::host;
  if (object.failed_variant == PackingSite::host) return PackingSite::device;
  // With a cache, pack on the host: only that result can be saved for the next start.
  const bool is_large =
      static_cast<int64_t>(object.bytes) >= context.settings.tuning.device_pack_bytes;
  return is_large && !context.cache ? PackingSite::device : PackingSite::host;
}

}  // namespace

Load::Load(LoadContext& context, std::shared_ptr<Prepared> prepared)
    : object(std::move(prepared)),
      entry_fault(object->entry_fault),
      failed_variant(object->failed_variant),
      context_(context),
      variant_(choose_variant(context, *object)) {
  if (context.cache && object->is_cacheable() && variant_ == PackingSite::host) {
    label = context.sources.label_for(object->recipe, object->packing.form());
  }
  if (label && !entry_fault) entry = context.cache->find(*label);
  if (entry) {
    const std::string_view bytes = entry->file().bytes();
    // A device's entry takes host memory on its way, so it counts against the read-ahead limit.
    const bool is_at_hand = is_in_page_cache(bytes.data(), bytes.size());
    if (!is_at_hand || object->packing.placement) reads_ = Resource::page_in;
    return;
  }
  const auto is_at_hand = [](const Source& tensor) {
    return !tensor->source() ||
           tensor->source()->is_in_memory(tensor->offset(), tensor->byte_size());
  };
  const bool are_at_hand = std::ranges::all_of(object->recipe.sources(), is_at_hand);
  reads_ = are_at_hand ? Resource::read_cached : Resource::read_storage;
}

Task Load::start(Priority priority, bool is_lazy, Staging& staging, SharedReads& shared,
                 std::function<void(const Failure&)> finish) {
  const std::shared_ptr<Load> self = shared_from_this();
  const std::string& name = object->recipe.name();
  const bool is_for_device = object->packing.placement.has_value();
  Job last{.name = (entry ? "check " : "pack ") + name,
           .priority = priority,
           .is_lazy = is_lazy || !reads_,
           .run = [self] { self->entry ? self->check_entry() : self->make_from_sources(); }};
  if (entry && reads_) {
    add_reads(last, name, entry->file().bytes().size(),
              [self](size_t start, size_t length) { self->entry->file().load(start, length); });
  }
  if (!entry) {
    elements_.resize(object->recipe.sources().size());
    digests_.resize(elements_.size());
    for (size_t i = 0; i < elements_.size(); ++i) find_memory(i, staging, shared);
    for (size_t i = 0; i < elements_.size(); ++i) add_source(last, i, shared);
  }
  if (is_for_device) {
    if (variant_ == PackingSite::host) {
      last.after = {context_.scheduler.submit(last)};
      last.name = "copy " + name;
    }
    last.resource = Resource::device;
    last.run = [self] { self->place(); };
  }
  last.finish = [self, finish = std::move(finish)](const Failure& failure) {
    self->elements_.clear();
    if (!self->object->packing.placement) self->result = self->on_host;
    finish(failure);
  };
  return context_.scheduler.submit(std::move(last));
}

void Load::find_memory(size_t position, Staging& staging, const SharedReads& shared) {
  const Source& tensor = object->recipe.sources()[position];
  if (!tensor->source()) {
    elements_[position] = tensor->read();
  } else if (shared.contains(tensor)) {
    elements_[position] = shared.at(tensor).elements;
  } else {
    // With no packing, the buffer may become the object itself, so it cannot be a staging buffer.
    elements_[position] = object->packing.pack
                              ? staging.lend(tensor->type(), tensor->shape(), loans)
                              : new_tensor(tensor->type(), tensor->shape());
    digests_[position].emplace(context_.cache ? tensor->byte_size() : 0);
  }
}

void Load::add_source(Job& last, size_t position, SharedReads& shared) {
  const Source& tensor = object->recipe.sources()[position];
  if (!tensor->source()) return;
  if (!digests_[position]) {
    std::ranges::copy(shared.at(tensor).tasks, std::back_inserter(last.after));
    return;
  }
  const auto earlier = std::ssize(last.after);
  add_reads(last, object->recipe.name(), tensor->byte_size(),
            [self = shared_from_this(), position](size_t start, size_t length) {
              self->read_source(position, start, length);
            });
  if (tensor->byte_size() > Staging::most_kept_bytes)
    shared[tensor] = {elements_[position], {last.after.begin() + earlier, last.after.end()}};
}

void Load::add_reads(Job& last, const std::string& name, size_t bytes,
                     const std::function<void(size_t start, size_t length)>& read) {
  const auto request = static_cast<size_t>(context_.settings.tuning.of(*reads_).request_bytes);
  for (size_t start = 0; start < bytes; start += request) {
    last.after.push_back(
        context_.scheduler.submit({.name = "read " + name,
                                   .resource = *reads_,
                                   .priority = last.priority,
                                   .is_lazy = last.is_lazy,
                                   .run = [=] { read(start, std::min(request, bytes - start)); }}));
  }
}

void Load::read_source(size_t position, size_t start, size_t length) {
  const StoredTensor& tensor = *object->recipe.sources()[position];
  char* elements = elements_[position].view().as<char>();
  context_.sources.mark(tensor, ReadState::read);
  const size_t piece =
      context_.cache && reads_ == Resource::read_cached ? hashed_piece_bytes : length;
  for (size_t at = start; at < start + length; at += piece) {
    const size_t count = std::min(piece, start + length - at);
    object->manifest->read(tensor, at, count, elements + at);
    context_.counters.source_bytes += static_cast<int64_t>(count);
    if (context_.cache) digests_[position].value().take(at, {elements + at, count});
  }
}

void Load::check_entry() {
  if (!object->is_table && !entry->file().load(0, entry->file().bytes().size())) {
    entry_fault = Miss::truncated;
    return;
  }
  entry_fault = entry->read_label();
  if (!entry_fault) entry_fault = entry->label().compare(*label);
  if (!entry_fault && entry->payload().size() != object->bytes) entry_fault = Miss::wrong_layout;
  if (entry_fault) return;

  const Packing& packing = object->packing;
  const std::string_view payload = entry->payload();
  if (object->bytes < fewest_mapped_bytes) {
    const Tensor copy = new_tensor(packing.type, packing.shape);
    payload.copy(copy.view().as<char>(), payload.size());
    context_.counters.copied_bytes += std::ssize(payload);
    if (entry->matches(0, bytes_of(copy))) on_host = copy;
  } else if (object->is_table || entry->check_all()) {
    on_host.emplace(packing.type, packing.shape,
                    std::shared_ptr<void>(entry, const_cast<char*>(payload.data())));
  }
  if (!on_host) {
    entry_fault = Miss::overwritten;
    return;
  }
  ++context_.counters.hits;
  context_.counters.mapped_bytes += std::ssize(payload);
  for (const Source& tensor : object->recipe.sources())
    context_.sources.mark(*tensor, ReadState::cached);
}

void Load::make_from_sources() {
  if (context_.cache && object->is_cacheable()) {
    const std::vector<Source>& sources = object->recipe.sources();
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i]->source()) continue;
      if (!digests_[i])
        digests_[i].emplace(sources[i]->byte_size()).take(0, bytes_of(elements_[i]));
      context_.sources.add_digest(*sources[i], digests_[i].value().whole());
    }
    if (!label) {
      label = context_.sources.label_for(object->recipe, object->packing.form());
      if (context_.cache->find(label.value())) return;
    }
    const Miss miss = entry_fault ? *entry_fault : context_.cache->explain_absence(*label);
    ++context_.counters.misses[static_cast<int>(miss)];
  }
  const DeadlineScope deadline(context_.settings.timeout, "folding a constant");
  const bool stays = !context_.settings.budget && !object->packing.placement;
  on_host =
      make_object(*object, elements_, context_.settings.fold, stays ? &context_.slabs : nullptr);
  elements_.clear();
  if (!object->is_cacheable()) return;
  ++context_.counters.packs;
  context_.counters.packed_bytes += static_cast<int64_t>(object->bytes);
}

void Load::place() {
  const Placement& placement = *object->packing.placement;
  const bool is_packed = variant_ == PackingSite::host;
  if (is_packed && !on_host) return;
  try {
    result = is_packed
                 ? placement.copy(*on_host)
                 : placement.pack(object->recipe.evaluate(elements_, context_.settings.fold).views);
  } catch (const Error& error) {
    if (!placement.pack || failed_variant) throw;
    failed_variant = variant_;
    context_.note(formatted("weights are packed on the {} instead: {}",
                            is_packed ? "device" : "host", error.what()));
    return;
  }
  context_.counters.copied_bytes += static_cast<int64_t>(object->bytes);
  context_.counters.device_packs += is_packed ? 0 : 1;
}

Tensor make_object(const Prepared& object, std::span<const Tensor> elements, Folder fold,
                   Slabs* slabs) {
  const Packing& packing = object.packing;
  Recipe::Values values = object.recipe.evaluate(elements, fold);
  if (!packing.pack) {
    return object.recipe.owns_value() ? values.owners[0] : row_major_copy(values.views[0]);
  }
  for (size_t i = 0; i < values.views.size(); ++i) {
    if (packing.takes_strides || values.views[i].is_contiguous()) continue;
    values.owners[i] = row_major_copy(values.views[i]);
    values.views[i] = values.owners[i].view();
  }
  const auto fill = [&](const TensorView& target) { packing.pack(values.views, target); };
  if (slabs != nullptr) return slabs->make(packing.type, packing.shape, fill);
  Tensor packed = new_tensor(packing.type, packing.shape);
  fill(packed.view());
  return packed;
}

bool mend_table(LoadContext& context, const Prepared& table) {
  const Entry& entry = *table.unchecked_entry;
  const StoredTensor& tensor = *table.recipe.sources()[0];
  bool was_damaged = false;
  for (size_t start = 0; start < table.bytes; start += digest_block_bytes) {
    std::string block(std::min(digest_block_bytes, table.bytes - start), '\0');
    if (entry.check(start, block.size())) continue;
    table.manifest->read(tensor, start, block.size(), block.data());
    context.counters.source_bytes += std::ssize(block);
    if (!entry.matches(start, block))
      fail_system("the file changed after it was opened; load it again");
    entry.mend(start, block);
    was_damaged = true;
  }
  if (!was_damaged) return false;
  context.sources.mark(tensor, ReadState::read);
  --context.counters.hits;
  ++context.counters.misses[static_cast<int>(Miss::overwritten)];
  return true;
}

}  // namespace tenon::prepare
