// Finds elements among stored keys, through a hash table that is packed with the weights.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"

namespace tenon::cpu {
namespace {

// In a table this sparse, few searches go on to a second slot.
constexpr int64_t slots_a_key = 4;

/// The first slot to try, of a power of two. Fibonacci hashing spreads evenly spaced keys well.
std::uint64_t home_slot(std::uint64_t rank, std::uint64_t slots) {
  return ((rank ^ rank >> 32U) * 0x9E3779B97F4A7C15U) >> (64 - std::countr_zero(slots));
}

/// A slot holds 1 + a key's position, or 0. This gives the key's slot, or the empty one for it.
template <class T>
std::uint64_t find_slot(std::span<const std::uint32_t> table, const T* keys, T key) {
  const auto rank = rank_of(key);
  std::uint64_t slot = home_slot(rank, table.size());
  while (table[slot] != 0 && rank_of(keys[table[slot] - 1]) != rank)
    slot = (slot + 1) & (table.size() - 1);
  return slot;
}

template <class T>
class LookupKernel final : public plan::Kernel {
 public:
  explicit LookupKernel(const Request& request) {
    const int64_t count = request.operand(1).type.shape[0].constant_term();
    if (count >= INT32_MAX) fail_unsupported("it has {} keys, and the most is 2^31", count);
    const auto slots =
        static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(slots_a_key * count)));
    table_ = request.packed(1, {"hashed", ElementType::uint32, {slots}, fill_table});
  }

  std::string name() const override { return "lookup"; }

  void run(const Launch& launch) const override {
    const std::span<const std::uint32_t> table = table_->template values<std::uint32_t>();
    const T* x = launch.operands[0].as<T>();
    const T* keys = launch.operands[1].as<T>();
    auto* result = launch.results[0].as<int64_t>();
    for_each_item(launch.workers, launch.results[0].size(), 6, [=](int64_t i, int /*worker*/) {
      result[i] = table[find_slot(table, keys, x[i])];
    });
  }

 private:
  static void fill_table(std::span<const TensorView> values, const TensorView& packed) {
    const std::span table(packed.as<std::uint32_t>(), static_cast<size_t>(packed.size()));
    const T* keys = values[0].as<T>();
    std::ranges::fill(table, 0);
    for (std::uint32_t i = 0; i < values[0].size(); ++i)
      table[find_slot<T>(table, keys, keys[i])] = i + 1;
  }

  prepare::Object table_;
};

}  // namespace

std::optional<Choice> choose_lookup(const Request& request) {
  if (!request.node.is<ir::Lookup>()) return std::nullopt;
  return Choice{number_kernel<LookupKernel>(request.operand(0).type.element, request),
                {Layout::contiguous, Layout::contiguous},
                Layout::contiguous};
}

}  // namespace tenon::cpu
