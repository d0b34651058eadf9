// Attention, a head and a block of queries at a time, so that the scores never leave the cache.
#include <numeric>

#include "backends/cpu/attention/heads.hpp"
#include "backends/cpu/panels.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t query_block = 4 * product_rows;

/// One worker's packed keys and values, and its scores.
template <class T>
class BlockWorker {
 public:
  static int64_t size(const Heads<T>& heads) {
    const bool is_narrow = heads.launch.operands[Heads<T>::k].type != element_type_of<T>();
    const int64_t widened = is_narrow ? heads.keys * std::max(heads.depth, heads.width) : 0;
    return packed_size(heads.routines, heads.depth, heads.keys) +
           packed_size(heads.routines, heads.keys, heads.width) +
           std::max(widened, query_block * round_up(heads.keys, heads.routines.lanes));
  }

  BlockWorker(const Heads<T>& heads, int64_t head, T* memory)
      : heads_(heads), routines_(heads.routines) {
    T* values = memory + packed_size(routines_, heads.depth, heads.keys);
    scores_ = {values + packed_size(routines_, heads.keys, heads.width),
               round_up(heads.keys, routines_.lanes)};
    const Unpacked<T> k = widened(heads.cache(Heads<T>::k, head, 0), heads.depth);
    keys_ = pack_panels<T>(routines_, {k.data, k.column_stride, k.depth_stride}, heads.depth,
                           heads.keys, memory);
    values_ = pack_panels(routines_, widened(heads.cache(Heads<T>::v, head, 0), heads.width),
                          heads.keys, heads.width, values);
  }

  void attend(int64_t head, int64_t row, int64_t rows) const {
    const Matrix ends = heads_.ends_of(head);
    KeyRange any{heads_.keys, 0};
    for (int64_t i = row; i < row + rows; ++i) {
      const auto [first, last] = heads_.seen_by(ends, i);
      any = {std::min(any.first, first), std::max(any.last, last)};
    }
    // The products take whole panels of keys, and whole blocks of terms.
    const int64_t first =
        any.first - any.first % std::lcm(routines_.panel_width, embed::block_terms);
    const int64_t count = any.last - first;
    const Matrix result = heads_.matrix(heads_.result, head, row);
    const Rows<T> out{static_cast<T*>(result.data), result.row_stride};
    if (count > 0) {
      const Matrix q = heads_.matrix(Heads<T>::q, head, row);
      multiply<T>(routines_, {.rows = rows,
                              .columns = std::min(round_up(count, routines_.panel_width),
                                                  scores_.stride - first),
                              .depth = heads_.depth,
                              .a = {static_cast<const T*>(q.data), q.row_stride},
                              .panels = keys_.from(first / routines_.panel_width, 0),
                              .c = scores_});
      heads_.make_logits(scores_, rows, count, heads_.matrix(Heads<T>::mask, head, row, first));
      routines_.softmax(scores_, scores_, rows, hide_unseen(ends, row, rows, {first, any.last}));
      for (int64_t i = 0; i < rows && heads_.drops_nan; ++i) {
        if (std::isnan(*scores_[i])) std::fill_n(scores_[i], count, 0);
      }
      routines_.product({.rows = rows,
                         .columns = heads_.width,
                         .depth = count,
                         .a = scores_,
                         .panels = values_,
                         .first_term = first,
                         .c = out});
    }
    for (int64_t i = 0; i < rows; ++i) {
      if (heads_.seen_by(ends, row + i).last == 0) std::fill_n(out[i], heads_.width, 0);
    }
  }

 private:
  /// The rows of a cache as T. If they have 16 bits, they borrow the memory of the scores.
  Unpacked<T> widened(Matrix rows, int64_t length) const {
    if (rows.type != element_type_of<T>()) {
      const Matrix wide{scores_.data, element_type_of<T>(), length, 1};
      copy_matrix(routines_, std::exchange(rows, wide), wide, heads_.keys, length);
    }
    return {static_cast<const T*>(rows.data), rows.row_stride, rows.column_stride};
  }

  /// Returns how many columns the softmax is to take: whole vectors, if the rows have ends.
  int64_t hide_unseen(const Matrix& ends, int64_t row, int64_t rows, KeyRange all) const {
    if (!heads_.has_ends()) return heads_.keys;
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    const int64_t columns = round_up(all.last - all.first, routines_.lanes);
    for (int64_t i = 0; i < rows; ++i) {
      const auto [first, last] = heads_.seen_by(ends, row + i);
      std::fill(scores_[i], scores_[i] + first - all.first, hidden);
      std::fill(scores_[i] + last - all.first, scores_[i] + columns, hidden);
    }
    return columns;
  }

  const Heads<T>& heads_;
  const DenseRoutines<T>& routines_;
  Rows<const T> keys_{};
  Rows<const T> values_{};
  Rows<T> scores_{};
};

}  // namespace

template <class T>
void attend_in_blocks(const Heads<T>& heads) {
  Workers& workers = heads.launch.workers;
  // The blocks of a group of heads are dealt out in turn, as the later ones see more keys.
  const int64_t groups = heads.count / heads.group;
  const int64_t head_blocks = ceil_divide(heads.queries, query_block);
  const int64_t blocks = heads.group * head_blocks;
  const int64_t shares =
      groups >= 4 * workers.count()
          ? 1
          : std::min(blocks, workers.count() / std::gcd<int64_t>(groups, workers.count()));
  const PerWorker<T> memory(heads.launch.scratch, workers.count(), BlockWorker<T>::size(heads));
  const double cost = static_cast<double>(heads.group * heads.queries * heads.keys) *
                      static_cast<double>(heads.depth + heads.width + 32) / 16 /
                      static_cast<double>(shares);
  for_each_item(workers, groups * shares, cost, [&](int64_t task, int worker) {
    const int64_t first_head = task / shares * heads.group;
    const BlockWorker<T> own(heads, first_head, memory[worker]);
    for (int64_t block = task % shares; block < blocks; block += shares) {
      check_for_stop();
      const int64_t row = block / heads.group * query_block;
      own.attend(first_head + block % heads.group, row, std::min(query_block, heads.queries - row));
    }
  });
}

template void attend_in_blocks(const Heads<float>&);
template void attend_in_blocks(const Heads<double>&);

}  // namespace tenon::cpu
