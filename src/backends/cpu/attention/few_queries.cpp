// Attention for a few queries and a long cache, as when a decoder makes one token. Reading the
// cache is all the work, so the heads that share it go through it together, a chunk of keys at a
// time.
#include "backends/cpu/attention/heads.hpp"
#include "backends/cpu/work.hpp"

namespace tenon::cpu {
namespace {

using FloatHeads = Heads<float>;

constexpr int64_t most_few_queries = 4;
// The chunks are the tasks. Their length is fixed, so that threads change no bits.
constexpr int64_t chunk_keys = embed::block_terms;

class ChunkedAttention {
 public:
  ChunkedAttention(const FloatHeads& heads, bool only_scales)
      : heads_(heads),
        only_scales_(only_scales),
        chunks_(ceil_divide(heads.window == 0 || !heads.has_ends()
                                ? heads.keys
                                : std::min(heads.keys, heads.window),
                            chunk_keys)),
        tasks_(heads.count / heads.group * heads.queries * chunks_),
        memory_(heads.launch.scratch, heads.launch.workers.count(),
                chunk_keys * (heads.group + std::max(heads.depth, heads.width)),
                checked_multiply(tasks_ * heads.group,
                                 part_size() * static_cast<int64_t>(sizeof(float)))) {}

  void run() const {
    const auto cost =
        static_cast<double>(chunk_keys * (heads_.depth + heads_.width) * (heads_.group + 4)) / 16;
    for_each_item(heads_.launch.workers, tasks_, cost,
                  [&](int64_t task, int worker) { attend_chunk(task, memory_[worker]); });
    for (int64_t query = 0; query < heads_.count / heads_.group * heads_.queries; ++query)
      merge(query);
  }

 private:
  /// A part is a head's mean of a chunk's values, and then a SoftmaxPart.
  int64_t part_size() const { return round_up(heads_.width + 2, heads_.routines.lanes); }
  Rows<float> parts_of(int64_t task) const {
    return {reinterpret_cast<float*>(memory_.shared()) + task * heads_.group * part_size(),
            part_size()};
  }

  /// The stride between a group's heads in an operand.
  int64_t head_stride(size_t operand) const {
    return heads_.group == 1 || heads_.is_shared(operand)
               ? 0
               : heads_.launch.operands[operand].strides[heads_.last_axis - 2];
  }

  Rows<const float> as_floats(const Matrix& rows, int64_t count, int64_t length,
                              float* room) const {
    if (rows.type == ElementType::float32)
      return {static_cast<const float*>(rows.data), rows.row_stride};
    const bool is_dense = rows.row_stride == length;
    copy_matrix(heads_.routines, rows, {room, ElementType::float32, length, 1},
                is_dense ? 1 : count, is_dense ? count * length : length);
    return {room, length};
  }

  struct Chunk {
    int64_t head;
    int64_t query;
    int64_t first;
    int64_t count;  ///< It may be past the query's end, and then this is not positive.
  };

  Chunk chunk_of(int64_t task) const {
    const int64_t head = task / chunks_ / heads_.queries * heads_.group;
    const int64_t query = task / chunks_ % heads_.queries;
    const KeyRange seen = heads_.seen_by(heads_.ends_of(head), query);
    const int64_t first = seen.first + task % chunks_ * chunk_keys;
    return {head, query, first, std::min(chunk_keys, seen.last - first)};
  }

  /// For prefetching a chunk's keys or values while `during` keys are worked on.
  Lookahead ahead(size_t operand, const Chunk& chunk, int64_t during) const {
    if (chunk.count <= 0) return {};
    const Matrix rows = heads_.cache(operand, chunk.head, chunk.first);
    const int64_t bytes = chunk.count * (operand == FloatHeads::k ? heads_.depth : heads_.width) *
                          static_cast<int64_t>(byte_width(rows.type));
    return {reinterpret_cast<std::uintptr_t>(rows.data),
            static_cast<std::uintptr_t>(bytes / during)};
  }

  void attend_chunk(int64_t task, float* memory) const {
    const DenseRoutines<float>& routines = heads_.routines;
    const Chunk chunk = chunk_of(task);
    const auto [head, query, first, count] = chunk;
    if (count <= 0) return;
    const Rows<float> scores{memory, chunk_keys};
    float* room = scores[heads_.group];

    const Rows<const float> q{
        static_cast<const float*>(heads_.matrix(FloatHeads::q, head, query).data),
        head_stride(FloatHeads::q)};
    routines.score_keys(
        q, heads_.group,
        as_floats(heads_.cache(FloatHeads::k, head, first), count, heads_.depth, room), count,
        heads_.depth, scores, ahead(FloatHeads::v, chunk, count));
    if (!only_scales_) {
      Matrix mask = heads_.matrix(FloatHeads::mask, head, query, first);
      mask.row_stride = head_stride(FloatHeads::mask);
      heads_.make_logits(scores, heads_.group, count, mask);
    }
    const float scale = only_scales_ ? *heads_.launch.operands[FloatHeads::scale].as<float>() : 1;
    const Rows<float> parts = parts_of(task);
    for (int64_t i = 0; i < heads_.group; ++i) {
      const auto [largest, total] = routines.softmax_part(scores[i], count, scale);
      parts[i][heads_.width] = largest;
      parts[i][heads_.width + 1] = total;
    }
    routines.weigh_values(
        scores, heads_.group,
        as_floats(heads_.cache(FloatHeads::v, head, first), count, heads_.width, room), count,
        heads_.width, parts,
        task + 1 < tasks_ ? ahead(FloatHeads::k, chunk_of(task + 1), count) : Lookahead());
  }

  /// Weighs the chunks' means by their shares of the softmax.
  void merge(int64_t number) const {
    const int64_t head = number / heads_.queries * heads_.group;
    const int64_t query = number % heads_.queries;
    const int64_t width = heads_.width;
    const KeyRange seen = heads_.seen_by(heads_.ends_of(head), query);
    const int64_t chunks = ceil_divide(seen.last - seen.first, chunk_keys);
    for (int64_t i = 0; i < heads_.group; ++i) {
      auto* result = static_cast<float*>(heads_.matrix(heads_.result, head + i, query).data);
      const Rows<float> parts{parts_of(number * chunks_)[i], heads_.group * part_size()};
      float largest = -std::numeric_limits<float>::infinity();
      for (int64_t j = 0; j < chunks; ++j) largest = std::max(largest, parts[j][width]);
      float total = 0;
      for (int64_t j = 0; j < chunks; ++j)
        total += parts[j][width + 1] *= std::exp(parts[j][width] - largest);
      if (chunks == 0 || (heads_.drops_nan && !(total > 0))) {
        std::fill_n(result, width, 0);
        continue;
      }
      for (int64_t j = 0; j < chunks; ++j)
        heads_.routines.scale_into(parts[j][width + 1] / total, parts[j], result, width, j > 0);
    }
  }

  const FloatHeads& heads_;
  bool only_scales_;
  int64_t chunks_;  // The most that a query has.
  int64_t tasks_;
  PerWorker<float> memory_;
};

}  // namespace

bool has_few_queries(const FloatHeads& heads) {
  const int lanes = heads.routines.lanes;
  return heads.queries <= most_few_queries && heads.depth % lanes == 0 &&
         heads.width % lanes == 0 && heads.cache(FloatHeads::k, 0, 0).column_stride == 1 &&
         heads.cache(FloatHeads::v, 0, 0).column_stride == 1;
}

void attend_few_queries(const FloatHeads& heads, bool only_scales) {
  ChunkedAttention(heads, only_scales).run();
}

}  // namespace tenon::cpu
