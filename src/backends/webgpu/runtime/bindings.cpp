#include "backends/webgpu/runtime/bindings.hpp"

#include <algorithm>
#include <set>

namespace tenon::webgpu {
namespace {

int64_t words_in(const Reach& tensor) { return tensor.high - tensor.low + 1; }

/// A window reaches into padding, which may lie outside the block, and which no shader reads.
void clamp_to_block(Reach& tensor) {
  if (tensor.start.block == nullptr) return;
  tensor.low = std::max(tensor.low, -tensor.start.word);
  tensor.high = std::min(tensor.high, tensor.start.block->words - 1 - tensor.start.word);
  if (words_in(tensor) <= 0) tensor.start.block = nullptr;
}

/// The first page that the tensor touches, and the page after its last.
std::pair<int64_t, int64_t> pages_of(const Reach& tensor, int64_t page_words) {
  if (tensor.start.block == nullptr) return {0, 0};
  return {(tensor.start.word + tensor.low) / page_words,
          (tensor.start.word + tensor.high) / page_words + 1};
}

int count_pages(const std::vector<Reach>& tensors, const std::vector<Reach*>& left_out,
                int64_t page_words) {
  std::set<std::pair<const Block*, int64_t>> pages;
  for (const Reach& tensor : tensors) {
    if (std::ranges::count(left_out, &tensor) > 0) continue;
    for (auto [page, end] = pages_of(tensor, page_words); page < end; ++page)
      pages.emplace(tensor.start.block, page);
  }
  return static_cast<int>(pages.size());
}

/// Moves tensors into one page, the smallest first, until few enough buffers remain.
bool move_together(std::vector<Reach>& tensors, int most_buffers, const Heap& heap, Scratch& spare,
                   Bindings& bindings) {
  std::vector<Reach*> by_size;
  for (Reach& tensor : tensors) {
    if (tensor.start.block != nullptr) by_size.push_back(&tensor);
  }
  std::ranges::stable_sort(by_size, {}, [](const Reach* tensor) { return words_in(*tensor); });
  std::vector<Reach*> moved;
  int64_t words = 0;
  while (count_pages(tensors, moved, heap.page_words()) + 1 > most_buffers) {
    words += words_in(*moved.emplace_back(by_size[moved.size()]));
    if (words > heap.page_words()) return false;
  }
  Address next = heap.find(spare.reserve(static_cast<size_t>(words) * sizeof(Word)));
  for (Reach* tensor : moved) {
    const Address lowest{tensor->start.block, tensor->start.word + tensor->low};
    heap.for_each_page(lowest, words_in(*tensor), [&](Spot source, int64_t done, int count) {
      const Spot target{next.block->pages[0], static_cast<int>(next.word + done)};
      bindings.copies_in.push_back({source, target, count});
      if (tensor->is_written) bindings.copies_back.push_back({target, source, count});
    });
    tensor->start = {next.block, next.word - tensor->low};
    next.word += words_in(*tensor);
  }
  return true;
}

}  // namespace

std::optional<Bindings> bind(std::vector<Reach> tensors, int most_buffers, const Heap& heap,
                             Scratch& spare) {
  const int64_t page_words = heap.page_words();
  for (Reach& tensor : tensors) {
    clamp_to_block(tensor);
    if (words_in(tensor) + page_words > INT32_MAX) return std::nullopt;
  }
  Bindings bindings;
  if (count_pages(tensors, {}, page_words) > most_buffers &&
      !move_together(tensors, most_buffers, heap, spare, bindings)) {
    return std::nullopt;
  }
  for (const Reach& tensor : tensors) {
    auto [page, end] = pages_of(tensor, page_words);
    Bindings::Tensor& bound = bindings.tensors.emplace_back();
    bound.start = tensor.start.word - page * page_words;
    for (; page < end; ++page) {
      const int buffer = tensor.start.block->pages[static_cast<size_t>(page)];
      const auto position = std::ranges::find(bindings.buffers, buffer) - bindings.buffers.begin();
      if (position == std::ssize(bindings.buffers)) {
        bindings.buffers.push_back(buffer);
        bindings.is_written.push_back(0);
      }
      if (tensor.is_written) bindings.is_written[position] = 1;
      bound.pages.push_back(static_cast<int>(position));
    }
  }
  return bindings;
}

}  // namespace tenon::webgpu
