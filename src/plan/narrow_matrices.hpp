// A Dequantise as the matrices of a product, and the packing of their codes that all back ends
// share.
#pragma once

#include "ir/graph.hpp"
#include "prepare/loading/object.hpp"

namespace tenon::plan {

/// Where the codes of one matrix are in their array.
struct CodePlaces {
  static constexpr int64_t padding = INT64_MIN;

  const void* codes;
  int bits;
  int64_t first;
  int64_t column_stride;
  std::span<const int64_t> depth_offsets;  ///< `padding` stands for a code of zero.
  unsigned flipped;                        ///< Each other code is packed with these bits inverted.

  /// A Word takes as many codes of a column as it holds, the first in its lowest bits.
  /// target[word * word_stride + column * column_stride] gets them, for columns from `left` on.
  template <class Word>
  void pack(int64_t left, int64_t columns, Word* target, int64_t word_stride,
            int64_t target_column_stride) const;
};

/// The offset of each position of `shape`, in row-major order.
std::vector<int64_t> offsets_of(const Dims& shape, const Dims& strides);

/// Weights[groups, depth, columns], each of whose columns has a scale for every `block` of its
/// depth.
struct NarrowMatrices {
  /// Smaller blocks would take more memory for their scales than their codes save.
  static constexpr int64_t block_unit = 16;

  /// For the weights of a MatMul or a Conv, or the table of a Gather, whose rows count as columns.
  /// Nothing unless that operand is a constant Dequantise of such a form.
  static std::optional<NarrowMatrices> of(const ir::Graph& graph, const ir::Node& reader);

  const ir::WeightFormat& format() const { return *layout.format; }
  int64_t block_count() const { return ceil_divide(depth, block); }
  int64_t column_words() const { return round_up(depth, block_unit) * format().bits / 32; }
  /// For the name of a packing.
  std::string description() const;

  /// The values of `operands`, while they are packed.
  class Source {
   public:
    Source(const NarrowMatrices& matrices, std::span<const TensorView> values);

    /// Integer codes are made unsigned, and their zero points follow.
    CodePlaces codes_of(int64_t group) const;
    /// Those of one block, for the columns from `left` on.
    void scales(int64_t group, int64_t block, int64_t left, std::span<float> target) const {
      copy_factors(1, group, block, left, 0, target);
    }
    void zeros(int64_t group, int64_t block, int64_t left, std::span<float> target) const {
      copy_factors(2, group, block, left, matrices_.format().sign_bit, target);
    }

   private:
    void copy_factors(size_t operand, int64_t group, int64_t block, int64_t left, unsigned shift,
                      std::span<float> target) const;

    const NarrowMatrices& matrices_;
    std::span<const TensorView> values_;
    Tensor contiguous_;
    std::vector<int64_t> depth_offsets_;
  };

  /// For a GPU, in words, with the groups' columns one after another: codes[column][word] or, with
  /// `columns_adjacent`, codes[word][column]; then the scales and any zero points, with blocks in
  /// the place of words; and then any table.
  prepare::Packing in_words(bool columns_adjacent) const;
  int64_t word_count() const;
  int64_t scales_start() const { return groups * columns * column_words(); }
  int64_t zeros_start() const {
    return scales_start() + (has_scales ? groups * columns * block_count() : 0);
  }
  int64_t table_start() const {
    return zeros_start() + (zero ? 0 : groups * columns * block_count());
  }
  void pack_words(std::span<const TensorView> values, bool columns_adjacent,
                  std::uint32_t* words) const;

  ir::Dequantise layout;
  Dims shape;
  std::vector<ir::NodeId> operands;
  /// The axes of the groups, or -1, and of the columns. The others make up the depth.
  int group_axis;
  int column_axis;
  int block_axis;
  int64_t groups;
  int64_t depth;
  int64_t columns;
  int64_t block;
  bool has_scales;  ///< False only for 16-bit floats.
  std::optional<float>
      zero;  ///< Set if all weights have this zero point, as `Source::zeros` gives it.
};

}  // namespace tenon::plan
