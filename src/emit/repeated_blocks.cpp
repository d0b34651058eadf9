#include "emit/repeated_blocks.hpp"

#include <bit>

#include "sample/vector_layers.hpp"

namespace tenon::emit {
namespace {

using namespace sample;

// A layer takes about 0.2 seconds to compile, and a loop hinders the compiler's scheduling.
constexpr int fewest_spared_layers = 4;
constexpr int longest_block = 64;

/// For each buffer of the first trip, the one that has its role in a later trip.
using Counterparts = std::map<int, int>;

bool have_same_operation(const Statement& a, const Statement& b) {
  if (a.operation.index() != b.operation.index()) return false;
  if (const auto* assign = a.as<Assign>())
    return assign->expression.instructions == b.as<Assign>()->expression.instructions;
  if (const auto* fold = a.as<Fold>()) return fold->kind == b.as<Fold>()->kind;
  const auto* contract = a.as<Contract>();
  return contract != nullptr && contract->continues == b.as<Contract>()->continues;
}

/// Compares the first `length` statements from `first` with the trips that follow them.
class BlockMatcher {
 public:
  BlockMatcher(const Program& program, const std::vector<Uses>& uses, int first, int length)
      : program_(program), uses_(uses), first_(first), length_(length) {}

  /// The one with the most trips.
  std::optional<RepeatedBlock> block() {
    // Only the next trip may read the first one's results. Asking that first keeps the search
    // short.
    if (!is_closed({length_, 1, {}, {}}, first_ + 2 * length_)) return std::nullopt;
    while (std::optional<Counterparts> next = match(trips())) later_.push_back(std::move(*next));
    for (; !later_.empty(); later_.pop_back()) {
      RepeatedBlock found = describe();
      if (is_closed(found, first_ + trips() * length_)) return found;
    }
    return std::nullopt;
  }

 private:
  int trips() const { return 1 + static_cast<int>(later_.size()); }
  int64_t offset_of(int buffer) const { return program_.buffers[buffer].offset; }

  std::optional<Counterparts> match(int trip) const {
    if (first_ + (trip + 1) * length_ > std::ssize(program_.statements)) return std::nullopt;
    Counterparts found;
    for (int i = first_; i < first_ + length_; ++i) {
      const Statement& a = program_.statements[i];
      const Statement& b = program_.statements[i + trip * length_];
      if (!have_same_operation(a, b) || a.extents != b.extents || a.reduced != b.reduced ||
          a.sources.size() != b.sources.size()) {
        return std::nullopt;
      }
      const bool is_layer = as_vector_layer(program_, a).has_value();
      const auto matches = [&](const Access& x, const Access& y) {
        if (x.offset != y.offset || x.strides != y.strides || !are_alike(x.buffer, y.buffer))
          return false;
        // A layer takes its packed weights in turn, wherever they lie among the parameters.
        if (is_layer && program_.buffers[x.buffer].is_stored()) return true;
        return found.emplace(x.buffer, y.buffer).first->second == y.buffer &&
               follows(x.buffer, y.buffer, trip);
      };
      if (!matches(a.target, b.target) || !std::ranges::equal(a.sources, b.sources, matches))
        return std::nullopt;
    }
    return found;
  }

  bool are_alike(int a, int b) const {
    const Buffer& x = program_.buffers[a];
    const Buffer& y = program_.buffers[b];
    const auto bits = [](const Buffer& buffer) {
      return std::bit_cast<uint64_t>(buffer.literal.value_or(0));
    };
    return x.role == y.role && x.type == y.type && x.size() == y.size() &&
           x.is_stored() == y.is_stored() && bits(x) == bits(y);
  }

  /// Whether a loop's variable for `a` would hold `b` in that trip.
  bool follows(int a, int b, int trip) const {
    const Buffer& buffer = program_.buffers[a];
    if (buffer.literal) return true;
    const int second = trip == 1 ? b : later_[0].at(a);
    if (buffer.is_stored())
      return offset_of(b) - offset_of(a) == trip * (offset_of(second) - offset_of(a));
    const std::vector<int>& writers = uses_[a].writers;
    if (second == a) return b == a && (writers.empty() || writers.back() < first_);
    return buffer.role == Buffer::Role::local && writers.size() == 1 &&
           writers[0] >= first_ - length_ &&
           uses_[b].writers == std::vector{writers[0] + trip * length_};
  }

  RepeatedBlock describe() const {
    RepeatedBlock block{length_, trips(), {}, {}};
    for (const auto& [buffer, second] : later_.front()) {
      if (second == buffer || program_.buffers[buffer].literal) continue;
      if (program_.buffers[buffer].is_stored()) {
        block.parameter_steps[buffer] = offset_of(second) - offset_of(buffer);
      } else if (uses_[buffer].writers[0] < first_) {
        block.carried.push_back({buffer, second, later_.back().at(second)});
      }
    }
    return block;
  }

  /// Whether the statements from `end` on read nothing of the block's but its `last` buffers.
  bool is_closed(const RepeatedBlock& block, int end) const {
    for (int i = first_; i < first_ + block.trips * length_; ++i) {
      const int buffer = program_.statements[i].target.buffer;
      const std::vector<int>& readers = uses_[buffer].readers;
      if (!readers.empty() && readers.back() >= end &&
          std::ranges::count(block.carried, buffer, &CarriedBuffer::last) == 0) {
        return false;
      }
    }
    return true;
  }

  const Program& program_;
  const std::vector<Uses>& uses_;
  int first_;
  int length_;
  std::vector<Counterparts> later_;  // For each trip after the first.
};

}  // namespace

std::optional<RepeatedBlock> repeated_block_at(const Program& program,
                                               const std::vector<Uses>& uses, int first) {
  std::optional<RepeatedBlock> best;
  int most_spared = fewest_spared_layers - 1;
  int layers = 0;
  const int64_t longest =
      std::min<int64_t>(longest_block, (std::ssize(program.statements) - first) / 2);
  for (int length = 1; length <= longest; ++length) {
    if (as_vector_layer(program, program.statements[first + length - 1])) ++layers;
    if (layers == 0) continue;
    std::optional<RepeatedBlock> block = BlockMatcher(program, uses, first, length).block();
    if (!block || (block->trips - 1) * layers <= most_spared) continue;
    most_spared = (block->trips - 1) * layers;
    best = std::move(block);
  }
  return best;
}

}  // namespace tenon::emit
